package kclient

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/interrupt"
	"github.com/karrow-go/karrow/offsetrange"
)

// maxResponseBytes bounds every response but a fetch's, which has its own limits.
const maxResponseBytes = 100 << 20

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
}

func newBroker(c *Client, addr string) *broker {
	// A Transport polls for metadata in the background for as long as its
	// context lasts. We have no use for that, and it would keep idle sockets open.
	ended, end := context.WithCancel(context.Background())
	end()
	return &broker{client: c, addr: addr, endpoint: kafka.TCP(addr), transport: &kafka.Transport{
		Context:     ended,
		Dial:        c.dial,
		DialTimeout: c.config.DialTimeout,
		IdleTimeout: c.config.IdleTimeout,
		ClientID:    c.config.ClientID,
		TLS:         c.config.TLS,
	}}
}

// negotiate picks the newest version of a request that both sides speak.
func (b *broker) negotiate(ctx context.Context, key kmsg.Key) (int16, error) {
	offered := b.versions.Load()
	if offered == nil {
		request, response := kmsg.NewPtrApiVersionsRequest(), kmsg.NewPtrApiVersionsResponse()
		if err := b.exchange(ctx, request, 0, readInto(response)); err != nil {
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
		err = b.exchange(ctx, request, wait, read)
	}
	if throttled, ok := response.(kmsg.ThrottleResponse); ok && err == nil {
		millis, _ := throttled.Throttle()
		b.throttle(millis)
	}
	typed, _ := response.(Response)
	return typed, err
}

func readInto(response kmsg.Response) func(*frame) error {
	return func(f *frame) error {
		if f.left > maxResponseBytes {
			return fmt.Errorf("%w: %d bytes is over the limit of %d", errMalformed, f.left, maxResponseBytes)
		}
		body := make([]byte, f.left)
		f.fill(body)
		if f.err != nil {
			return f.err
		}
		if err := response.ReadFrom(body); err != nil {
			return fmt.Errorf("%w: %w", errMalformed, err)
		}
		return nil
	}
}

func (b *broker) exchange(parent context.Context, request kmsg.Request, wait time.Duration, read func(*frame) error) error {
	c := b.client
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	if quiet := time.Duration(b.quietUntil.Load()) - time.Since(c.started); quiet > 0 {
		interrupt.Sleep(ctx, quiet)
	}
	var e *exchange
	err := errSessionEnding
	// Each round discards a connection, and a new one always serves a request.
	for errors.Is(err, errSessionEnding) && c.ctx.Err() == nil {
		e = &exchange{ctx: ctx, broker: b, request: request, patience: c.config.RequestTimeout + wait, read: read}
		_, err = b.transport.RoundTrip(context.WithValue(ctx, dialedKey{}, &e.dialed), b.endpoint, e)
		e.finish()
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
	case hungUp(err) && c.config.SASL == nil && !c.hasAnswered():
		return connectError(b.addr, cluster.SignInExpected, err)
	}
	return connectError(b.addr, cluster.ConnectionLost, err)
}

// throttle holds back further requests, as a broker asks of a client over its quota (KIP-219).
func (b *broker) throttle(millis int32) {
	if millis > 0 {
		pause := time.Duration(millis) * time.Millisecond
		b.quietUntil.Store(int64(time.Since(b.client.started) + pause))
		b.client.config.Logger.Debug("throttled", "broker", b.addr, "pause", pause)
	}
}
