package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/segmentio/kafka-go"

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

// The reasons of a [ConnectError].
const (
	DialFailed           Reason = "cannot connect"
	NoAnswer             Reason = "no answer in time"
	ConnectionLost       Reason = "the connection was lost"
	HandshakeCut         Reason = "it hung up on a plaintext greeting; if this listener uses TLS, turn TLS on"
	NotTLS               Reason = "it did not answer the TLS handshake; if this listener is plaintext, turn TLS off"
	SignInCut            Reason = "it hung up while signing in; check the user name, password and SASL mechanism, and whether this listener uses TLS"
	SignInExpected       Reason = "it hung up on the first request; if this listener uses SASL, give credentials"
	CertificateRejected  Reason = "the TLS certificate was not accepted"
	AuthenticationFailed Reason = "SASL authentication failed; check the user name and password"
	MechanismRefused     Reason = "it does not offer this SASL mechanism"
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
	return e.Reason == AuthenticationFailed || e.Reason == MechanismRefused || e.Reason == CertificateRejected
}

// dialError marks a failure of [Config.Dial].
type dialError struct{ error }

// explainHandshake names the cause of an error from before our request was written.
func explainHandshake(addr string, config *Config, err error) *ConnectError {
	if dial, ok := errors.AsType[dialError](err); ok {
		return &ConnectError{addr, DialFailed, dial.error}
	}
	if code, ok := errors.AsType[kafka.Error](err); ok {
		if ErrorCode(code) == UnsupportedSASLMechanism || ErrorCode(code) == IllegalSASLState {
			return &ConnectError{addr, MechanismRefused, ErrorCode(code)}
		}
		return &ConnectError{addr, AuthenticationFailed, ErrorCode(code)}
	}
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	network, _ := errors.AsType[*net.OpError](err)
	reason := ConnectionLost
	switch {
	case unverified, network != nil && network.Op == "remote error": // a TLS alert
		reason = CertificateRejected
	case isTimeout(err):
		reason = NoAnswer
	case hungUp(err) && config.SASL != nil:
		reason = SignInCut
	case notTLS, hungUp(err) && config.TLS != nil:
		reason = NotTLS
	case hungUp(err):
		reason = HandshakeCut
	}
	return &ConnectError{addr, reason, err}
}

func isTimeout(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

// Retriable reports whether an error of this package may pass by itself.
func Retriable(err error) bool {
	if connect, ok := errors.AsType[*ConnectError](err); ok {
		return !connect.denied()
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
