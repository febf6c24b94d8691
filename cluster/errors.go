package cluster

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/karrow-go/karrow/offsetrange"
)

// Kinds of error, for [errors.Is].
var (
	ErrUnreachable  = errors.New("cluster unreachable")
	ErrAccessDenied = errors.New("access denied")
	ErrClosed       = errors.New("the connection to Kafka is closed")
)

// Reason says what went wrong with a connection. Its values never change, but
// there may be more of them.
type Reason string

// The reasons of a [ConnectError]. Its message explains each, and names the fix.
const (
	DialFailed            Reason = "dial-failed"
	AdvertisedUnreachable Reason = "advertised-unreachable"
	NoAnswer              Reason = "no-answer"
	ConnectionLost        Reason = "connection-lost"
	ReconnectFailed       Reason = "reconnect-failed"
	NotReady              Reason = "not-ready"

	HandshakeCut             Reason = "handshake-cut"
	NotTLS                   Reason = "not-tls"
	TLSCut                   Reason = "tls-cut"
	TLSRefused               Reason = "tls-refused"
	UnknownAuthority         Reason = "unknown-authority"
	WrongHostName            Reason = "wrong-host-name"
	CertificateInvalid       Reason = "certificate-invalid"
	ClientCertificateRefused Reason = "client-certificate-refused"

	SignInExpected       Reason = "sign-in-expected"
	NotSASL              Reason = "not-sasl"
	MechanismRefused     Reason = "mechanism-refused"
	NoCredentials        Reason = "no-credentials"
	AuthenticationFailed Reason = "authentication-failed"
	SignInCut            Reason = "sign-in-cut"
)

var advice = map[Reason]string{
	DialFailed:               "cannot connect",
	AdvertisedUnreachable:    "the cluster answers, but sends clients to this address, which cannot be reached from here; correct the brokers' advertised.listeners, or start from a listener that is meant for this network",
	NoAnswer:                 "no answer in time",
	ConnectionLost:           "the connection was lost",
	ReconnectFailed:          "connecting worked before, but not this time",
	NotReady:                 "it answers, but does not know its cluster yet, as happens just after a start; if this lasts, check that it can reach its controller",
	HandshakeCut:             "it hung up on a plaintext greeting; if this listener uses TLS, set security.protocol to SSL or SASL_SSL",
	NotTLS:                   "it did not answer the TLS handshake; if this listener is plaintext, set security.protocol to PLAINTEXT or SASL_PLAINTEXT",
	TLSCut:                   "it speaks TLS, but hung up; if it requires a client certificate, give one with ssl.keystore.location or ssl.certificate.location",
	TLSRefused:               "it refused the TLS handshake; check ssl.enabled.protocols, ssl.cipher.suites, and whether it requires a client certificate",
	UnknownAuthority:         "its certificate is from an unknown authority; give the cluster's CA with ssl.truststore.location or ssl.ca.location",
	WrongHostName:            "its certificate is for another host name; connect by a name that the certificate has, or add this one to it",
	CertificateInvalid:       "its certificate is not valid; check its dates and this machine's clock",
	ClientCertificateRefused: "it requires a client certificate from an authority that it trusts; give one with ssl.keystore.location or ssl.certificate.location",
	SignInExpected:           "it hung up on the first request; if this listener uses SASL, set security.protocol to SASL_SSL or SASL_PLAINTEXT, and give credentials",
	NotSASL:                  "this listener does not use SASL; set security.protocol to SSL or PLAINTEXT, or use another port",
	MechanismRefused:         "it does not offer this SASL mechanism; set sasl.mechanism to one that it does",
	NoCredentials:            "no credentials could be had to sign in with",
	AuthenticationFailed:     "SASL authentication failed; check the user name and password, or the token",
	SignInCut:                "it hung up while signing in; check the user name, password and SASL mechanism",
}

// ConnectError is a failure to reach a broker, or to stay connected. It matches
// [ErrAccessDenied] if credentials were refused, and otherwise [ErrUnreachable].
type ConnectError struct {
	Addr   string
	Reason Reason
	Err    error
}

func (e *ConnectError) Error() string {
	return fmt.Sprintf("broker %s: %s (%v)", e.Addr, advice[e.Reason], e.Err)
}
func (e *ConnectError) Unwrap() error { return e.Err }

// Is implements the matching that [ConnectError] describes.
func (e *ConnectError) Is(target error) bool {
	if e.denied() {
		return target == ErrAccessDenied
	}
	return target == ErrUnreachable
}

func (e *ConnectError) denied() bool {
	switch e.Reason {
	case TLSRefused, UnknownAuthority, WrongHostName, CertificateInvalid, ClientCertificateRefused,
		NotSASL, MechanismRefused, NoCredentials, AuthenticationFailed:
		return true
	}
	return false
}

// Retriable reports whether a [ConnectError] or an [ErrorCode] in err may pass by itself.
func Retriable(err error) bool {
	if connect, ok := errors.AsType[*ConnectError](err); ok {
		return !connect.denied() && connect.Reason != AdvertisedUnreachable
	}
	return CodeOf(err).Retriable()
}

// UnknownTopicError reports a selected topic that does not exist. It matches
// [UnknownTopicOrPartition] and [offsetrange.ErrInvalid].
type UnknownTopicError struct{ Topic string }

func (e *UnknownTopicError) Error() string { return fmt.Sprintf("topic %q does not exist", e.Topic) }

// Is implements the matching that [UnknownTopicError] describes.
func (*UnknownTopicError) Is(target error) bool {
	return target == offsetrange.ErrInvalid || target == error(UnknownTopicOrPartition)
}

// OtherClusterError reports that the brokers belong to another cluster than the
// one that a client first reached, or that stored offsets came from. Offsets
// mean nothing there, so it is not data loss, and no option steps over it.
type OtherClusterError struct {
	// Expected and Found are cluster IDs.
	Expected, Found string
}

func (e *OtherClusterError) Error() string {
	return fmt.Sprintf("the brokers belong to cluster %q, but reading began on cluster %q, and offsets do not carry over; "+
		"check bootstrap.servers and where its names lead", e.Found, e.Expected)
}

// ErrorCode is an error code of Kafka's protocol. Every code is an error that
// [errors.Is] can find, also those without a constant here: ErrorCode(87).
type ErrorCode int16

// The codes that a reader is most likely to meet.
const (
	UnknownServerError         ErrorCode = -1
	OffsetOutOfRange           ErrorCode = 1
	CorruptMessage             ErrorCode = 2
	UnknownTopicOrPartition    ErrorCode = 3
	LeaderNotAvailable         ErrorCode = 5
	NotLeaderOrFollower        ErrorCode = 6
	RequestTimedOut            ErrorCode = 7
	TopicAuthorizationFailed   ErrorCode = 29
	GroupAuthorizationFailed   ErrorCode = 30
	ClusterAuthorizationFailed ErrorCode = 31
	UnsupportedSASLMechanism   ErrorCode = 33
	IllegalSASLState           ErrorCode = 34
	UnsupportedVersion         ErrorCode = 35
	SASLAuthenticationFailed   ErrorCode = 58
	FencedLeaderEpoch          ErrorCode = 74
	UnknownLeaderEpoch         ErrorCode = 75
	OffsetNotAvailable         ErrorCode = 78
	UnknownTopicID             ErrorCode = 100
	InconsistentTopicID        ErrorCode = 103
)

// The codes that a group's coordinator answers with.
const (
	CoordinatorLoadInProgress ErrorCode = 14
	CoordinatorNotAvailable   ErrorCode = 15
	NotCoordinator            ErrorCode = 16
	IllegalGeneration         ErrorCode = 22
	InconsistentGroupProtocol ErrorCode = 23
	InvalidGroupID            ErrorCode = 24
	UnknownMemberID           ErrorCode = 25
	InvalidSessionTimeout     ErrorCode = 26
	RebalanceInProgress       ErrorCode = 27
	GroupIDNotFound           ErrorCode = 69
	MemberIDRequired          ErrorCode = 79
	FencedInstanceID          ErrorCode = 82
	FencedMemberEpoch         ErrorCode = 110
	UnreleasedInstanceID      ErrorCode = 111
	UnsupportedAssignor       ErrorCode = 112
	StaleMemberEpoch          ErrorCode = 113
)

// ErrorOf gives the error for a code, and nil for 0.
func ErrorOf(code int16) error {
	if code == 0 {
		return nil
	}
	return ErrorCode(code)
}

// CodeOf gives the code that err wraps: 0 for nil, and [UnknownServerError] if
// there is none.
func CodeOf(err error) ErrorCode {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[ErrorCode](err); ok {
		return code
	}
	return UnknownServerError
}

var aclAdvice = map[ErrorCode]string{
	TopicAuthorizationFailed: " This user needs ACLs that allow Describe and Read on the topic",
	GroupAuthorizationFailed: " This user needs an ACL that allows Read on the group",
}

// Error gives Kafka's name and description for the code.
func (c ErrorCode) Error() string {
	if known := kerr.TypedErrorForCode(int16(c)); known != nil && known.Code == int16(c) {
		return known.Error() + aclAdvice[c]
	}
	return fmt.Sprintf("Kafka error code %d", int16(c))
}

// Retriable reports whether the same request may succeed later, perhaps at
// another broker.
func (c ErrorCode) Retriable() bool {
	// A fenced epoch only means that our metadata is old.
	return c == FencedLeaderEpoch || kerr.IsRetriable(kerr.ErrorForCode(int16(c)))
}

// Is makes the codes for refused access match [ErrAccessDenied].
func (c ErrorCode) Is(target error) bool {
	switch c {
	case TopicAuthorizationFailed, GroupAuthorizationFailed, ClusterAuthorizationFailed,
		UnsupportedSASLMechanism, IllegalSASLState, SASLAuthenticationFailed:
		return target == ErrAccessDenied
	}
	return false
}
