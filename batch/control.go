package batch

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/karrow-go/karrow/internal/base/interrupt"
	"github.com/karrow-go/karrow/internal/follow"
	"github.com/karrow-go/karrow/offsetrange"
)

// ErrNoBatch says that [Stream.NextWithin] has waited in vain.
var ErrNoBatch = errors.New("no micro-batch came in time")

// NextWithin is Next, but stops waiting for records after the timeout, with [ErrNoBatch].
// The timeout does not apply to reading the micro-batch, and lets a request to the
// brokers, or a step of restoring a [State], finish.
func (s *Stream) NextWithin(ctx context.Context, timeout time.Duration) (*MicroBatch, error) {
	return s.next(ctx, time.Now().Add(timeout))
}

// Stop ends the stream gracefully: an open micro-batch can still be read and committed, and
// then Next returns [io.EOF], as does one that is waiting. Any goroutine may call it.
func (s *Stream) Stop() { s.stop() }

// Pause leaves partitions out of the micro-batches that are planned from now on, also
// if a group assigns them later. They stay this member's. Any goroutine may call it.
func (s *Stream) Pause(partitions ...offsetrange.TopicPartition) {
	s.follower.Pauses.Set(partitions, true)
}

// Unpause undoes Pause. Any goroutine may call it.
func (s *Stream) Unpause(partitions ...offsetrange.TopicPartition) {
	s.follower.Pauses.Set(partitions, false)
}

// takeUnlessStopped returns [io.EOF] once the stream is stopped.
func (s *Stream) takeUnlessStopped(ctx context.Context) (follow.Work, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.running, cancel)()
	work, err := s.take(ctx)
	if s.running.Err() != nil && interrupt.Only(ctx, err) {
		return work, io.EOF
	}
	return work, err
}

// idle is a [follow.Idle].
func (s *Stream) idle(ctx context.Context) (again time.Time, err error) {
	s.publish()
	if s.group != nil {
		again, err = s.group.restorer.idle(ctx)
	}
	switch {
	case err != nil || s.waitUntil.IsZero():
	case !time.Now().Before(s.waitUntil):
		s.follower.LookAgain() // A caller that never waits gets no long poll.
		s.observe(nil)
		err = ErrNoBatch
	case again.IsZero() || s.waitUntil.Before(again):
		again = s.waitUntil
	}
	return again, err
}
