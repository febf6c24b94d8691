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

type versionRange struct{ min, max int16 }

// spoken is the versions that we can use of each request. The minimums are
// Kafka 2.1's, the first with leader epochs in them.
var spoken = map[kmsg.Key]versionRange{
	kmsg.Fetch:                {9, 13},
	kmsg.ListOffsets:          {4, 7},
	kmsg.Metadata:             {7, 12},
	kmsg.OffsetForLeaderEpoch: {2, 4},

	kmsg.FindCoordinator: {1, 3},
	kmsg.JoinGroup:       {2, 9},
	kmsg.SyncGroup:       {1, 5},
	kmsg.Heartbeat:       {1, 4},
	kmsg.LeaveGroup:      {1, 5},
	kmsg.OffsetCommit:    {6, 8},
	kmsg.OffsetFetch:     {5, 7},
}

// broker is the connections to one address.
type broker struct {
	client    *Client
	addr      string
	endpoint  net.Addr
	transport *kafka.Transport
	// versions is forgotten when a connection fails: the broker may come back upgraded.
	versions                 atomic.Pointer[map[kmsg.Key]versionRange]
	reached                  atomic.Bool  // it has answered a request
	refusedSince, quietUntil atomic.Int64 // nanoseconds since the client started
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

// negotiate picks the newest version of a request that both sides speak.
func (b *broker) negotiate(ctx context.Context, key kmsg.Key) (int16, error) {
	offered := b.versions.Load()
	if offered == nil {
		request, response := kmsg.NewPtrApiVersionsRequest(), kmsg.NewPtrApiVersionsResponse()
		if err := b.lookUp(ctx, request, 0, readInto(response)); err != nil {
			return 0, err
		}
		if err := cluster.ErrorOf(response.ErrorCode); err != nil {
			return 0, fmt.Errorf("broker %s: %w", b.addr, err)
		}
		offered = &map[kmsg.Key]versionRange{}
		for _, api := range response.ApiKeys {
			(*offered)[kmsg.Key(api.ApiKey)] = versionRange{api.MinVersion, api.MaxVersion}
		}
		b.versions.Store(offered)
	}
	theirs, ours := (*offered)[key], spoken[key]
	version := min(theirs.max, ours.max)
	if version < max(theirs.min, ours.min) {
		return 0, fmt.Errorf("broker %s offers %s versions %d to %d, but karrow needs one of %d to %d (Kafka 2.1 or later): %w",
			b.addr, key.Name(), theirs.min, theirs.max, ours.min, ours.max, cluster.UnsupportedVersion)
	}
	return version, nil
}

// call sends a request that the broker may hold for wait, and decodes the response.
func call[Response kmsg.Response](ctx context.Context, b *broker, request kmsg.Request, wait time.Duration) (Response, error) {
	version, err := b.negotiate(ctx, kmsg.Key(request.Key()))
	request.SetVersion(version)
	response := request.ResponseKind()
	read := readInto(response)
	if metadata, ok := response.(*kmsg.MetadataResponse); ok {
		read = b.readMetadata(metadata)
	}
	if err == nil {
		err = b.exchangerFor(kmsg.Key(request.Key()))(ctx, request, wait, read)
	}
	if throttled, ok := response.(kmsg.ThrottleResponse); ok && err == nil {
		millis, _ := throttled.Throttle()
		b.throttle(ctx, millis)
	}
	typed, _ := response.(Response)
	return typed, err
}

func (b *broker) exchange(parent context.Context, request kmsg.Request, wait time.Duration, read func(*frame) error) error {
	c := b.client
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	if quiet := time.Duration(b.quietUntil.Load()) - time.Since(c.started); quiet > 0 {
		interrupt.Sleep(ctx, quiet)
	}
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
		} else if !errors.Is(err, errSessionEnding) { // That discards a connection, and a new one always serves.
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

// throttle holds back further requests, as a broker asks of a client over its quota (KIP-219).
func (b *broker) throttle(ctx context.Context, millis int32) {
	if millis > 0 {
		pause := time.Duration(millis) * time.Millisecond
		b.quietUntil.Store(int64(time.Since(b.client.started) + pause))
		b.client.config.Logger.DebugContext(ctx, "throttled", "broker", b.addr, "pause", pause)
	}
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
