package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/offsetrange"
)

// exchange is one request and its response. As a [protocol.RawExchanger] it is
// lent an authenticated connection by kafka-go's Transport, and speaks on it itself.
type exchange struct {
	ctx           context.Context
	formatter     *kmsg.RequestFormatter
	request       kmsg.Request
	correlationID int32
	// patience is how long the broker may stay silent.
	patience time.Duration
	read     func(*frame) error

	// RoundTrip returns on cancellation while RawExchange may still be running,
	// or be about to. The lock keeps it from outliving the call.
	mu        sync.Mutex
	started   bool
	abandoned bool
	err       error
}

func (e *exchange) ApiKey() protocol.ApiKey { return protocol.ApiKey(e.request.Key()) }

func (*exchange) Required(map[protocol.ApiKey]int16) bool { return true }

// RawExchange returns an error whenever the connection is unfit for another request.
func (e *exchange) RawExchange(stream io.ReadWriter) (protocol.Message, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	conn, ok := stream.(net.Conn)
	if !ok {
		return nil, fmt.Errorf("kafka-go lent a %T, not a connection", stream)
	}
	if e.abandoned {
		return e, nil
	}
	e.started = true
	stop := context.AfterFunc(e.ctx, func() { _ = conn.Close() })
	e.err = e.converse(conn)
	if !stop() {
		return nil, e.ctx.Err()
	}
	return e, errors.Join(e.err, conn.SetDeadline(time.Time{}))
}

func (e *exchange) converse(conn net.Conn) error {
	message := e.formatter.AppendRequest(make([]byte, 0, 512), e.request, e.correlationID)
	if message == nil {
		return offsetrange.Invalidf("a field of the %s request is too long", kmsg.NameForKey(e.request.Key()))
	}
	if err := conn.SetDeadline(time.Now().Add(e.patience)); err != nil {
		return err
	}
	if _, err := conn.Write(message); err != nil {
		return err
	}
	response := &frame{conn: conn, patience: e.patience, left: 4, flexible: e.request.IsFlexible()}
	size := int(response.int32())
	response.left = size
	if id := response.int32(); response.err == nil && id != e.correlationID {
		return fmt.Errorf("%w: it answers request %d, not %d", errMalformed, id, e.correlationID)
	}
	if e.request.Key() != int16(kmsg.ApiVersions) { // whose header never has tags
		response.skipTags()
	}
	if response.err != nil {
		return response.err
	}
	if err := e.read(response); err != nil {
		return err
	}
	response.skip(response.left)
	return response.err
}

// finish waits for a running RawExchange and disarms a later one.
func (e *exchange) finish() (started bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.abandoned = true
	return e.started, e.err
}
