package session

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/karrow-go/karrow/internal/base/guard"
	"github.com/karrow-go/karrow/internal/base/handoff"
	"github.com/karrow-go/karrow/tracing"
)

// Read travels in a context, and tells shared machinery whose work it does.
type Read struct {
	// Context is for the read's spans and log records.
	Context context.Context
	*Totals
	session *Session
}

// Totals is the statistics of one read, with its planning.
type Totals struct {
	Rows, Batches, BadRecords             atomic.Int64
	Fetches, FetchedBytes, FetchedRecords atomic.Int64
	DecodeNanos, WaitNanos                atomic.Int64
}

// Begin gives the context of a new read.
func (s *Session) Begin(ctx context.Context) context.Context { return s.with(ctx, &Totals{}) }

// Continue gives the context of a part of the read that ctx belongs to, or else of a new one.
func (s *Session) Continue(ctx context.Context) context.Context {
	if whole := ReadOf(ctx); whole != nil {
		return s.with(ctx, whole.Totals)
	}
	return s.Begin(ctx)
}

func (s *Session) with(ctx context.Context, totals *Totals) context.Context {
	return handoff.With(handoff.With(ctx, s.Logger), &Read{ctx, totals, s})
}

// ReadOf may give nil.
func ReadOf(ctx context.Context) *Read {
	read, _ := handoff.From[*Read](ctx)
	return read
}

// Trace does work within a span, and returns its error, or else the tracer's panic.
func (s *Session) Trace(ctx context.Context, span tracing.Span, work func(context.Context) tracing.Outcome) error {
	tracer := s.Client.Tracer()
	if tracer == nil {
		return work(ctx).Err
	}
	if span.Began.IsZero() {
		span.Began = time.Now()
	}
	return guard.Call(func() error {
		ctx, end := tracer.Start(ctx, span)
		outcome := work(ctx)
		end(outcome)
		return outcome.Err
	})
}

// Decode counts and traces the work on one batch. The read may be nil.
func (r *Read) Decode(ctx context.Context, span tracing.Span, work func(context.Context) tracing.Outcome) error {
	if r == nil {
		return work(ctx).Err
	}
	span.Began = time.Now()
	defer func() { r.DecodeNanos.Add(int64(time.Since(span.Began))) }()
	return r.session.Trace(ctx, span, work)
}

// Fetched counts and traces the read's part of a request that is over. It returns what [Session.Trace] does.
func (r *Read) Fetched(span tracing.Span, outcome tracing.Outcome) error {
	r.Fetches.Add(1)
	r.FetchedBytes.Add(outcome.Bytes)
	r.FetchedRecords.Add(outcome.Records)
	return r.session.Trace(r.Context, span, func(context.Context) tracing.Outcome { return outcome })
}
