package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/karrow-go/karrow/offsetrange"
)

// Kinds of error, for [errors.Is].
var (
	ErrUnreachable  = errors.New("cluster unreachable")
	ErrAccessDenied = errors.New("access denied")
	ErrClosed       = errors.New("the connection to Kafka is closed")
)

// Reason says what went wrong with a connection.
type Reason string

// The reasons of a [ConnectError]. Their wording may change.
const (
	DialFailed            Reason = "cannot connect"
	AdvertisedUnreachable Reason = "the cluster answers, but sends clients to this address, which cannot be reached from here; correct the brokers' advertised.listeners, or start from a listener that is meant for this network"
	NoAnswer              Reason = "no answer in time"
	ConnectionLost        Reason = "the connection was lost"
	ReconnectFailed       Reason = "connecting worked before, but not this time"

	HandshakeCut             Reason = "it hung up on a plaintext greeting; if this listener uses TLS, set security.protocol to SSL or SASL_SSL"
	NotTLS                   Reason = "it did not answer the TLS handshake; if this listener is plaintext, set security.protocol to PLAINTEXT or SASL_PLAINTEXT"
	TLSCut                   Reason = "it speaks TLS, but hung up; if it requires a client certificate, give one with ssl.keystore.location or ssl.certificate.location"
	TLSRefused               Reason = "it refused the TLS handshake; check ssl.enabled.protocols, ssl.cipher.suites, and whether it requires a client certificate"
	UnknownAuthority         Reason = "its certificate is from an unknown authority; give the cluster's CA with ssl.truststore.location or ssl.ca.location"
	WrongHostName            Reason = "its certificate is for another host name; connect by a name that the certificate has, or add this one to it"
	CertificateInvalid       Reason = "its certificate is not valid; check its dates and this machine's clock"
	ClientCertificateRefused Reason = "it requires a client certificate from an authority that it trusts; give one with ssl.keystore.location or ssl.certificate.location"

	SignInExpected       Reason = "it hung up on the first request; if this listener uses SASL, set security.protocol to SASL_SSL or SASL_PLAINTEXT, and give credentials"
	NotSASL              Reason = "this listener does not use SASL; set security.protocol to SSL or PLAINTEXT, or use another port"
	MechanismRefused     Reason = "it does not offer this SASL mechanism; set sasl.mechanism to one that it does"
	NoCredentials        Reason = "no credentials could be had to sign in with"
	AuthenticationFailed Reason = "SASL authentication failed; check the user name and password, or the token"
	SignInCut            Reason = "it hung up while signing in; check the user name, password and SASL mechanism"
)

// ConnectError is a failure to reach a broker, or to stay connected. It matches
// [ErrAccessDenied] if credentials were refused, and otherwise [ErrUnreachable].
type ConnectError struct {
	Addr   string
	Reason Reason
	Err    error
}

func (e *ConnectError) Error() string {
	return fmt.Sprintf("broker %s: %s (%v)", e.Addr, e.Reason, e.Err)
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

// dialError marks a failure of [Config.Dial].
type dialError struct{ error }

func isTimeout(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

// Retriable reports whether an error of this package may pass by itself.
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
