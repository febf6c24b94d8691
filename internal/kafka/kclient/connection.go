package kclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/guard"
	"github.com/karrow-go/karrow/internal/base/handoff"
)

// socket is a connection that counts why it was closed, which kafka-go does not tell.
type socket struct {
	net.Conn
	client   *Client
	broker   *broker
	lastUsed atomic.Int64 // nanoseconds since the client started
	failure  atomic.Pointer[error]
	heard    atomic.Bool // the peer has sent something
	retired  atomic.Bool // its SASL session was about to end
	closing  sync.Once

	// These belong to the exchange that has the connection.
	signedIn   bool
	identified bool // as leading to our cluster
	retireAt   time.Time
	mutedUntil time.Time
}

// socketAddr leads back to a socket from the connection that kafka-go lends,
// which wraps it, and passes on nothing else of ours.
type socketAddr struct {
	net.Addr
	socket *socket
}

func (s *socket) LocalAddr() net.Addr { return socketAddr{s.Conn.LocalAddr(), s} }

// socketOf gives no socket for a stream that [broker.dial] did not open.
func socketOf(stream io.ReadWriter) (net.Conn, *socket) {
	conn, ok := stream.(net.Conn)
	if !ok {
		return nil, nil
	}
	addr, _ := conn.LocalAddr().(socketAddr)
	return conn, addr.socket
}

func (b *broker) dial(ctx context.Context, network, address string) (net.Conn, error) {
	c := b.client
	e, isOurs := handoff.From[*exchange](ctx)
	if !isOurs || ctx.Err() != nil {
		return nil, cmp.Or(ctx.Err(), context.Canceled)
	}
	if err := b.countDial(e.mustDial); err != nil {
		return nil, err
	}
	conn, err := c.config.Dial(ctx, network, address)
	if err != nil {
		b.sockets.Add(-1)
		return nil, dialError{err}
	}
	s := &socket{Conn: conn, client: c, broker: b}
	s.note(nil)
	e.dialed.Store(s)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return nil, errors.Join(cluster.ErrClosed, conn.Close())
	}
	c.sockets[s] = struct{}{}
	c.counters.update(func() { c.counters.connections.Opened++ })
	c.config.Logger.DebugContext(ctx, "connection opened", "broker", address)
	return s, nil
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 && !s.heard.Load() {
		s.heard.Store(true)
	}
	s.note(err)
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	s.note(err)
	return n, err
}

func (s *socket) note(err error) {
	s.lastUsed.Store(int64(time.Since(s.client.started)))
	if err != nil {
		failure := err // copied, so that only this branch allocates
		s.failure.CompareAndSwap(nil, &failure)
	}
}

func (s *socket) Close() (err error) {
	s.closing.Do(func() {
		c := s.client
		c.counters.update(func() { s.count(&c.counters.connections) })
		err = s.Conn.Close()
		s.broker.sockets.Add(-1)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.sockets, s)
	})
	return err
}

func (s *socket) count(stats *cluster.ConnectionStats) {
	stats.Closed++
	c := s.client
	switch failure := s.failure.Load(); {
	case c.ctx.Err() != nil:
	case s.retired.Load():
		stats.Retired++
	case failure == nil:
		if time.Since(c.started)-time.Duration(s.lastUsed.Load()) >= c.config.IdleTimeout {
			stats.ClosedIdle++
		}
	case errors.Is(*failure, net.ErrClosed): // we cancelled a request
	case hungUp(*failure):
		stats.ClosedByPeer++
	default:
		stats.Failed++
	}
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// We carry SASL's messages ourselves, because kafka-go drops what the broker says
// in them: how long the session lasts, and which mechanisms it offers.

// errSessionEnding retires a connection. A new one takes its place, since
// signing in again on the old one (KIP-368) is refused if the principal has
// changed, as it does with AWS's generated session names.
var errSessionEnding = errors.New("the SASL session is about to end")

// admit signs a new connection in, and retires one whose session is nearly over.
func (e *exchange) admit(conn net.Conn) error {
	c := e.broker.client
	if c.config.SASL == nil {
		return nil
	}
	s := e.socket
	began := time.Now()
	if s.signedIn {
		if !s.retireAt.IsZero() && began.After(s.retireAt) {
			s.retired.Store(true)
			return errSessionEnding
		}
		return nil
	}
	lifetime, err := e.signIn(conn)
	if err != nil {
		return err
	}
	s.signedIn = true
	if lifetime > 0 {
		s.retireAt = began.Add(lifetime - lifetime/7)
	}
	c.config.Logger.DebugContext(e.ctx, "signed in", "broker", e.broker.addr, "mechanism", c.config.SASL.Name(), "session", lifetime)
	return nil
}

// signIn returns the session's lifetime, or 0 if it has no end.
func (e *exchange) signIn(conn net.Conn) (time.Duration, error) {
	addr, config := e.broker.addr, &e.broker.client.config
	host, portText, _ := net.SplitHostPort(addr)
	port, _ := strconv.Atoi(portText)
	ctx, cancel := context.WithTimeout(sasl.WithMetadata(e.ctx, &sasl.Metadata{Host: host, Port: port}), config.RequestTimeout)
	defer cancel()

	if err := e.chooseMechanism(conn, config.SASL.Name()); err != nil {
		return 0, err
	}
	var machine sasl.StateMachine
	var message []byte
	err := guard.Call(func() (err error) {
		machine, message, err = config.SASL.Start(ctx)
		return err
	})
	if err != nil {
		return 0, connectError(addr, cluster.NoCredentials, err)
	}
	for {
		request, response := kmsg.NewPtrSASLAuthenticateRequest(), kmsg.NewPtrSASLAuthenticateResponse()
		request.Version, request.SASLAuthBytes = e.authenticateVersion, message
		if err := e.saslRoundTrip(conn, request, response); err != nil {
			return 0, err
		}
		if err := cluster.ErrorOf(response.ErrorCode); err != nil {
			if token, ok := machine.(interface{ Refused() }); ok { // so that the next try has a new one
				token.Refused()
			}
			if response.ErrorMessage != nil {
				err = fmt.Errorf("%w The broker says %.300q", err, *response.ErrorMessage)
			}
			return 0, connectError(addr, cluster.AuthenticationFailed, err)
		}
		done, err := guard.Value(func() (done bool, err error) {
			done, message, err = machine.Next(ctx, response.SASLAuthBytes)
			return done, err
		})
		if err != nil {
			return 0, connectError(addr, cluster.AuthenticationFailed, err)
		}
		if done {
			const longest = 365 * 24 * time.Hour
			return time.Duration(min(response.SessionLifetimeMillis, longest.Milliseconds())) * time.Millisecond, nil
		}
	}
}

func (e *exchange) chooseMechanism(conn net.Conn, name string) error {
	request, response := kmsg.NewPtrSASLHandshakeRequest(), kmsg.NewPtrSASLHandshakeResponse()
	request.Version, request.Mechanism = 1, name
	if err := e.saslRoundTrip(conn, request, response); err != nil {
		return err
	}
	switch code := cluster.ErrorCode(response.ErrorCode); code {
	case 0:
		return nil
	case cluster.UnsupportedSASLMechanism:
		offered := strings.Join(response.SupportedMechanisms, ", ")
		return connectError(e.broker.addr, cluster.MechanismRefused, fmt.Errorf("it offers %.200q, not %s: %w", offered, name, code))
	case cluster.IllegalSASLState:
		return connectError(e.broker.addr, cluster.NotSASL, code)
	default:
		return connectError(e.broker.addr, cluster.AuthenticationFailed, code)
	}
}

func (e *exchange) saslRoundTrip(conn net.Conn, request kmsg.Request, response kmsg.Response) error {
	response.SetVersion(request.GetVersion())
	err := e.converse(conn, request, e.broker.client.config.DialTimeout, readInto(response))
	switch {
	case err == nil:
		return nil
	case isTimeout(err):
		return connectError(e.broker.addr, cluster.NoAnswer, err)
	case hungUp(err):
		return connectError(e.broker.addr, cluster.SignInCut, err)
	}
	return connectError(e.broker.addr, cluster.ConnectionLost, err)
}

var errEmptyMetadata = errors.New("its metadata lacks the brokers or the cluster's ID")

// ConfirmCluster gives the cluster's ID, which is empty if its brokers tell none.
// It fails with a [cluster.OtherClusterError] if storedID is another cluster's.
func (c *Client) ConfirmCluster(ctx context.Context, storedID string) (id string, err error) {
	metadata, err := c.Metadata(ctx, []string{})
	if err != nil {
		return "", err
	}
	return metadata.ClusterID, sameCluster(storedID, metadata.ClusterID)
}

// sameCluster lets an unknown ID pass.
func sameCluster(expected, found string) error {
	if expected == "" || found == "" || expected == found {
		return nil
	}
	return &cluster.OtherClusterError{Expected: expected, Found: found}
}

// identify asks a new connection whom it leads to. Only metadata names the
// cluster, and an address may lead elsewhere each time that it is dialled.
func (e *exchange) identify(conn net.Conn) error {
	key := kmsg.Key(e.request.Key())
	if e.socket.identified || key == kmsg.ApiVersions || key == kmsg.Metadata {
		return nil
	}
	request := metadataRequest([]string{})
	request.Version = e.metadataVersion
	return e.converse(conn, request, e.broker.client.config.RequestTimeout, e.broker.readMetadata(&kmsg.MetadataResponse{Version: request.Version}))
}

// readMetadata reads a response, which vouches for its connection or ends it.
func (b *broker) readMetadata(response *kmsg.MetadataResponse) func(*frame) error {
	return func(f *frame) error {
		if err := readInto(response)(f); err != nil {
			return err
		}
		if err := b.checkMembership(response); err != nil {
			return rejection{err}
		}
		f.socket.identified = true
		return nil
	}
}

// checkMembership pins the first cluster ID that the client sees. It also refuses a
// broker that its controller has told nothing yet: that one denies every topic.
func (b *broker) checkMembership(response *kmsg.MetadataResponse) error {
	id := orEmpty(response.ClusterID)
	c := b.client
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answered.Store(true)
	c.clusterID = cmp.Or(c.clusterID, id)
	if err := sameCluster(c.clusterID, id); err != nil {
		return err
	}
	if len(response.Brokers) == 0 || id != c.clusterID {
		return connectError(b.addr, cluster.NotReady, errEmptyMetadata)
	}
	return nil
}

// orEmpty reads a nullable string of the protocol.
func orEmpty(text *string) string { return *cmp.Or(text, new("")) }

// orNull writes one.
func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
