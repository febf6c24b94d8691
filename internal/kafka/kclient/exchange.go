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

	"github.com/segmentio/kafka-go/protocol"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/internal/base/invalid"
)

// exchange is one request and its response. As a [protocol.RawExchanger] it is
// lent a connection by kafka-go's Transport, and speaks on it itself.
type exchange struct {
	ctx     context.Context
	broker  *broker
	request kmsg.Request
	// patience is how long the broker may stay silent.
	patience time.Duration
	read     func(*frame) error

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
