package kclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/karrow-go/karrow/cluster"
)

func connectError(addr string, reason cluster.Reason, cause error) *cluster.ConnectError {
	return &cluster.ConnectError{Addr: addr, Reason: reason, Err: cause}
}

// dialError marks a failure of [cluster.Config.Dial].
type dialError struct{ error }

// rejection marks an error that ends a connection for what a sound response said.
type rejection struct{ error }

func isTimeout(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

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
	err, signingIn := errors.AsType[*cluster.ConnectError](cause)
	if !signingIn {
		err = connectError(b.addr, greetingReason(cause, b.client.config.TLS != nil, dialed != nil && dialed.heard.Load()), cause)
	}
	denied := err.Is(cluster.ErrAccessDenied)
	credentialsOutage := err.Reason == cluster.NoCredentials && b.client.answered.Load() && !errors.Is(err.Err, cluster.ErrAccessDenied)
	switch {
	case credentialsOutage, denied && b.forgiveRefusal():
		// Not wrapped, or it would match ErrAccessDenied.
		return connectError(b.addr, cluster.ReconnectFailed, errors.New(strings.TrimPrefix(err.Error(), "broker "+b.addr+": ")))
	case !denied && hungUp(err) && b.reached.Load(): // the settings are right, so it is shutting down
		err.Reason = cluster.ConnectionLost
	}
	return err
}

// greetingReason explains a failure of the TLS handshake, or of the request
// with which kafka-go opens a connection.
func greetingReason(err error, encrypted, heard bool) cluster.Reason {
	network, _ := errors.AsType[*net.OpError](err)
	alert := network != nil && network.Op == "remote error"
	switch {
	case holds[x509.UnknownAuthorityError](err), holds[x509.SystemRootsError](err):
		return cluster.UnknownAuthority
	case holds[x509.HostnameError](err):
		return cluster.WrongHostName
	case holds[*tls.CertificateVerificationError](err):
		return cluster.CertificateInvalid
	case alert && strings.Contains(network.Err.Error(), "certificate"):
		return cluster.ClientCertificateRefused
	case alert:
		return cluster.TLSRefused
	case isTimeout(err):
		return cluster.NoAnswer
	case holds[tls.RecordHeaderError](err), hungUp(err) && encrypted && !heard:
		return cluster.NotTLS
	case hungUp(err) && encrypted: // a reset can overtake the alert
		return cluster.TLSCut
	case hungUp(err):
		return cluster.HandshakeCut
	}
	return cluster.ConnectionLost
}

func holds[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// explainDial tells a wrong advertised.listeners, which is final, from a broker
// that is down. One of the advertised brokers answered at a bootstrap address,
// so if it is still up there, and no advertised address works or ever did, they are wrong.
func (b *broker) explainDial(ctx context.Context, err error) error {
	c := b.client
	if slices.Contains(c.config.Brokers, b.addr) || b.reached.Load() {
		return connectError(b.addr, cluster.DialFailed, err)
	}
	c.mu.Lock()
	advertised := c.members
	proven := slices.ContainsFunc(advertised, func(addr string) bool { return c.brokers[addr] != nil && c.brokers[addr].reached.Load() })
	c.mu.Unlock()
	proven = proven || c.followedAdvertisement.Load()
	if !proven && !c.anyListens(ctx, advertised) && c.anyListens(ctx, c.config.Brokers) {
		return connectError(b.addr, cluster.AdvertisedUnreachable, err)
	}
	return connectError(b.addr, cluster.DialFailed, fmt.Errorf("%w; the address is from this broker's advertised.listeners", err))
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
