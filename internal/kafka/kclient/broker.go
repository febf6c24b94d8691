package kclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/handoff"
	"github.com/karrow-go/karrow/internal/base/interrupt"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/offsetrange"
)

// broker is the connections to one address.
type broker struct {
	client    *Client
	addr      string
	endpoint  net.Addr
	transport *kafka.Transport
	// versions is forgotten when a connection fails: the broker may come back upgraded.
	versions     atomic.Pointer[offer]
	reached      atomic.Bool  // it has answered a request
	refusedSince atomic.Int64 // nanoseconds since the client started
	// remoteWait is what its tiered storage has turned out to need, beyond [firstRemoteWait].
	remoteWait atomic.Int64
	// ignoresRacks says that it names a replica even to a client without a rack.
	ignoresRacks atomic.Bool
	quota        quota
	sharing
}

func newBroker(c *Client, addr string) *broker {
	// A Transport polls for metadata in the background for as long as its
	// context lasts. We have no use for that, and it would keep idle sockets open.
	ended, end := context.WithCancel(context.Background())
	end()
	b := &broker{client: c, addr: addr, endpoint: kafka.TCP(addr)}
	b.lookUps, b.peeks = make(chan struct{}, lookUpsAtOnce), make(chan struct{}, peeksAtOnce)
	b.transport = &kafka.Transport{
		Context:     ended,
		Dial:        b.dial,
		DialTimeout: c.config.DialTimeout,
		IdleTimeout: c.config.IdleTimeout,
		ClientID:    c.config.ClientID,
		TLS:         c.config.TLS,
	}
	return b
}

// call sends a request that the broker may hold for wait, and decodes the response.
func call[Response kmsg.Response](ctx context.Context, b *broker, request kmsg.Request, wait time.Duration) (Response, error) {
	key := kmsg.Key(request.Key())
	b.awaitQuota(ctx, key)
	version, err := b.negotiate(ctx, key)
	request.SetVersion(version)
	response := request.ResponseKind()
	read := readInto(response)
	if metadata, ok := response.(*kmsg.MetadataResponse); ok {
		read = b.readMetadata(metadata)
	}
	if err == nil {
		err = b.exchangerFor(key)(ctx, request, wait, func(f *frame) error {
			err := read(f)
			if throttling, ok := response.(kmsg.ThrottleResponse); ok && err == nil {
				millis, answeredEarly := throttling.Throttle()
				b.throttled(ctx, f.socket, key, millis, answeredEarly)
			}
			return err
		})
	}
	typed, _ := response.(Response)
	return typed, err
}

func (b *broker) exchange(parent context.Context, request kmsg.Request, wait time.Duration, read func(*frame) error) error {
	c := b.client
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	b.exchanges.Add(1)
	defer b.exchanges.Add(-1)
	var e *exchange
	var err error
	for pauses := 0; c.ctx.Err() == nil; {
		e = &exchange{ctx: ctx, broker: b, request: request, patience: c.config.RequestTimeout + wait, read: read, mustDial: pauses >= reuseTries}
		_, err = b.transport.RoundTrip(handoff.With(ctx, e), b.endpoint, e)
		e.finish()
		if errors.Is(err, errAlmostFree) {
			pauses++
			interrupt.Sleep(ctx, reusePause)
		} else if !errors.Is(err, errSessionEnding) && !errors.Is(err, errMuted) { // Those discard a connection, and a new one always serves.
			break
		}
	}
	switch {
	case c.ctx.Err() != nil:
		b.transport.CloseIdleConnections()
		return cluster.ErrClosed
	case err == nil:
		b.reached.Store(true)
		b.refusedSince.Store(0)
		if !goesToAnyBroker(kmsg.Key(request.Key())) {
			c.followedAdvertisement.Store(true)
		}
		return nil
	case parent.Err() != nil:
		return parent.Err()
	case e.started && errors.Is(e.err, offsetrange.ErrInvalid):
		return e.err
	}
	// Whatever closed this socket has probably closed the idle ones too.
	b.transport.CloseIdleConnections()
	b.versions.Store(nil)
	if rejected, ok := errors.AsType[rejection](err); ok {
		return rejected.error
	}
	switch {
	case !e.started:
		return b.explain(ctx, err, e.dialed.Load())
	case isTimeout(err):
		return connectError(b.addr, cluster.NoAnswer, err)
	case hungUp(err) && c.config.SASL == nil && !c.answered.Load():
		return connectError(b.addr, cluster.SignInExpected, err)
	}
	return connectError(b.addr, cluster.ConnectionLost, err)
}

func goesToAnyBroker(key kmsg.Key) bool {
	return key == kmsg.ApiVersions || key == kmsg.Metadata || key == kmsg.FindCoordinator
}

// exchange is one request and its response. As a [protocol.RawExchanger] it is
// lent a connection by kafka-go's Transport, and speaks on it itself.
type exchange struct {
	ctx     context.Context
	broker  *broker
	request kmsg.Request
	// patience is how long the broker may stay silent.
	patience time.Duration
	read     func(*frame) error
	mustDial bool

	dialed              atomic.Pointer[socket]
	socket              *socket // of the connection that was lent
	authenticateVersion int16
	metadataVersion     int16

	// RoundTrip returns on cancellation while RawExchange may still be running,
	// or be about to. The lock keeps it from outliving the call.
	mu        sync.Mutex
	started   bool
	abandoned bool
	err       error
}

func (e *exchange) ApiKey() protocol.ApiKey { return protocol.ApiKey(e.request.Key()) }

// Required is told the versions that the connection allows, just before RawExchange.
func (e *exchange) Required(versions map[protocol.ApiKey]int16) bool {
	e.authenticateVersion = min(versions[protocol.SaslAuthenticate], 1) // 1 tells the session's lifetime
	e.metadataVersion = versions[protocol.Metadata]
	return true
}

// RawExchange returns an error whenever the connection is unfit for another request.
func (e *exchange) RawExchange(stream io.ReadWriter) (protocol.Message, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	conn, s := socketOf(stream)
	if s == nil {
		return nil, fmt.Errorf("kafka-go lent a %T, not a connection of ours", stream)
	}
	e.socket = s
	if e.abandoned {
		return e, nil
	}
	stop := context.AfterFunc(e.ctx, func() { _ = conn.Close() })
	e.err = e.speak(conn)
	if !stop() {
		return nil, e.ctx.Err()
	}
	return e, errors.Join(e.err, conn.SetDeadline(time.Time{}))
}

func (e *exchange) speak(conn net.Conn) error {
	if e.socket.isMutedFor(kmsg.Key(e.request.Key())) {
		return errMuted
	}
	if err := e.admit(conn); err != nil {
		return err
	}
	e.started = true
	if err := e.identify(conn); err != nil {
		return err
	}
	return e.converse(conn, e.request, e.patience, e.read)
}

func (e *exchange) converse(conn net.Conn, request kmsg.Request, patience time.Duration, read func(*frame) error) error {
	c := e.broker.client
	correlationID := c.correlation.Add(1)
	message := c.formatter.AppendRequest(make([]byte, 0, 512), request, correlationID)
	if message == nil {
		return invalid.Errorf("a field of the %s request is too long", kmsg.NameForKey(request.Key()))
	}
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	if _, err := conn.Write(message); err != nil {
		return err
	}
	response := &frame{conn: conn, socket: e.socket, patience: patience, left: 4, flexible: request.IsFlexible()}
	size := int(response.int32())
	response.left = size
	if id := response.int32(); response.err == nil && id != correlationID {
		return fmt.Errorf("%w: it answers request %d, not %d", errMalformed, id, correlationID)
	}
	if request.Key() != int16(kmsg.ApiVersions) { // whose header never has tags
		response.skipTags()
	}
	if response.err != nil {
		return response.err
	}
	if err := read(response); err != nil {
		return err
	}
	response.skip(response.left)
	return response.err
}

// finish waits for a running RawExchange and disarms a later one.
// After it, started and err no longer change.
func (e *exchange) finish() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.abandoned = true
}
