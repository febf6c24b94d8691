package kclient

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/handoff"
)

// However many reads there are, they share a few connections to each broker. The pool's
// fetches have six. A group's requests wait for nothing, as they may be held for minutes.
const (
	maxConnections = 16
	lookUpsAtOnce  = 10
	// peeksAtOnce is a part of those. A peek may be a long poll, so it is not all.
	peeksAtOnce = 8

	// lingerTime is how long an answer is awaited that nobody wants any more, to save its connection.
	lingerTime = 2 * time.Second
	// finishTime is how long a cancelled caller waits for the rest of an answer that has begun.
	finishTime = 100 * time.Millisecond

	// A dial is put off so long, and so often, for a connection that is about to be free.
	reusePause, reuseTries = time.Millisecond, 50
)

// sharing is a broker's account of its connections.
type sharing struct {
	lookUps, peeks chan struct{}
	// sockets includes those being dialled.
	sockets, exchanges atomic.Int32
}

var errAlmostFree = errors.New("another connection is about to be free")

// countDial refuses a connection that is not needed: kafka-go hands out an answer
// before it takes the connection back.
func (s *sharing) countDial(insists bool) error {
	if s.sockets.Add(1) > max(maxConnections, s.exchanges.Load()) && !insists {
		s.sockets.Add(-1)
		return errAlmostFree
	}
	return nil
}

// exchanger sends a request that the broker may hold for wait, and gives the response to read.
type exchanger = func(ctx context.Context, request kmsg.Request, wait time.Duration, read func(*frame) error) error

func (b *broker) exchangerFor(key kmsg.Key) exchanger {
	if key == kmsg.Metadata || key == kmsg.ListOffsets || key == kmsg.OffsetForLeaderEpoch {
		return b.lookUp
	}
	return b.exchange
}

type urgent struct{}

// Urgent gives a context whose look-ups do not queue behind those of reads. A whole group waits for its leader's.
func Urgent(ctx context.Context) context.Context { return handoff.With(ctx, urgent{}) }

// lookUp is [broker.exchange] for the requests that each read makes for itself.
func (b *broker) lookUp(ctx context.Context, request kmsg.Request, wait time.Duration, read func(*frame) error) error {
	if _, isUrgent := handoff.From[urgent](ctx); isUrgent {
		return b.exchange(ctx, request, wait, read)
	}
	if err := b.queue(ctx, b.lookUps); err != nil {
		return err
	}
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	// Whoever takes it first decides whether the answer is read, or skipped.
	var answer sync.Mutex
	done := make(chan error, 1)
	go func() {
		defer cancel()
		err := b.exchange(lingering, request, wait, func(f *frame) error {
			if answer.TryLock() {
				return read(f)
			}
			return nil
		})
		<-b.lookUps
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	if answer.TryLock() {
		time.AfterFunc(lingerTime, cancel)
	} else {
		time.AfterFunc(finishTime, cancel)
		<-done
	}
	return ctx.Err()
}

// peek is [broker.lookUp] for a fetch.
func (b *broker) peek(ctx context.Context, request kmsg.Request, wait time.Duration, read func(*frame) error) error {
	if err := b.queue(ctx, b.peeks); err != nil {
		return err
	}
	defer func() { <-b.peeks }()
	return b.lookUp(ctx, request, wait, read)
}

// queue takes a place. Waiting for as long as a request may take is the broker's silence.
func (b *broker) queue(ctx context.Context, places chan<- struct{}) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case places <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(b.client.config.RequestTimeout):
		return connectError(b.addr, cluster.NoAnswer, os.ErrDeadlineExceeded)
	}
}
