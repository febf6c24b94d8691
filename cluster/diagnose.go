package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// refusalGrace is how long a broker that once let us in may refuse before that
// is believed: a token can run out on its way, and a broker that has just
// started may not know all users yet.
const refusalGrace = 3 * time.Second

func (b *broker) forgiveRefusal() bool {
	now := time.Since(b.client.started)
	b.refusedSince.CompareAndSwap(0, int64(now))
	since := time.Duration(b.refusedSince.Load()) // 0 if a request has just succeeded
	return b.reached.Load() && (since == 0 || now-since < refusalGrace)
}

// explain names the cause of an error from before our request was written.
// dialed is the socket that was opened for it, if any.
func (b *broker) explain(ctx context.Context, cause error, dialed *socket) error {
	if dial, ok := errors.AsType[dialError](cause); ok {
		return b.explainDial(ctx, dial.error)
	}
	err, signingIn := errors.AsType[*ConnectError](cause)
	if !signingIn {
		err = &ConnectError{b.addr, greetingReason(cause, b.client.config.TLS != nil, dialed != nil && dialed.heard.Load()), cause}
	}
	switch {
	case err.Reason == NoCredentials && b.client.hasAnswered() && !errors.Is(err.Err, ErrAccessDenied), // an outage of their source
		err.denied() && b.forgiveRefusal():
		// Not wrapped, or it would match ErrAccessDenied.
		return &ConnectError{b.addr, ReconnectFailed, errors.New(string(err.Reason) + ": " + err.Err.Error())}
	case !err.denied() && hungUp(err) && b.reached.Load(): // the settings are right, so it is shutting down
		err.Reason = ConnectionLost
	}
	return err
}

// greetingReason explains a failure of the TLS handshake, or of the request
// with which kafka-go opens a connection.
func greetingReason(err error, encrypted, heard bool) Reason {
	network, _ := errors.AsType[*net.OpError](err)
	alert := network != nil && network.Op == "remote error"
	switch {
	case holds[x509.UnknownAuthorityError](err), holds[x509.SystemRootsError](err):
		return UnknownAuthority
	case holds[x509.HostnameError](err):
		return WrongHostName
	case holds[*tls.CertificateVerificationError](err):
		return CertificateInvalid
	case alert && strings.Contains(network.Err.Error(), "certificate"):
		return ClientCertificateRefused
	case alert:
		return TLSRefused
	case isTimeout(err):
		return NoAnswer
	case holds[tls.RecordHeaderError](err), hungUp(err) && encrypted && !heard:
		return NotTLS
	case hungUp(err) && encrypted: // a reset can overtake the alert
		return TLSCut
	case hungUp(err):
		return HandshakeCut
	}
	return ConnectionLost
}

func holds[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// explainDial tells a wrong advertised.listeners, which is final, from a broker
// that is down. One of the advertised brokers answered at a bootstrap address,
// so if it is still up there, and no advertised address works, they are wrong.
func (b *broker) explainDial(ctx context.Context, err error) error {
	c := b.client
	if slices.Contains(c.config.Brokers, b.addr) || b.reached.Load() {
		return &ConnectError{b.addr, DialFailed, err}
	}
	c.mu.Lock()
	others := slices.DeleteFunc(slices.Clone(c.members), func(addr string) bool { return addr == b.addr })
	proven := slices.ContainsFunc(others, func(addr string) bool { return c.brokers[addr] != nil && c.brokers[addr].reached.Load() })
	c.mu.Unlock()
	if !proven && !c.anyListens(ctx, others) && c.anyListens(ctx, c.config.Brokers) {
		return &ConnectError{b.addr, AdvertisedUnreachable, err}
	}
	return &ConnectError{b.addr, DialFailed, fmt.Errorf("%w; the address is from this broker's advertised.listeners", err)}
}

func (c *Client) anyListens(ctx context.Context, addrs []string) bool {
	ctx, cancel := context.WithTimeout(ctx, c.config.DialTimeout)
	defer cancel()
	var listens atomic.Bool
	var dialing sync.WaitGroup
	for _, addr := range addrs {
		dialing.Go(func() {
			if conn, err := c.config.Dial(ctx, "tcp", addr); err == nil {
				listens.Store(true)
				cancel()
				_ = conn.Close()
			}
		})
	}
	dialing.Wait()
	return listens.Load()
}
