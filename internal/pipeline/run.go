// Package pipeline reads ranges on all cores. A reader for each partition gives
// Kafka's columns (fanin.go), the stages work on those batches (parallel.go), and
// a [Run] delivers them in each partition's order. Bounded reads, streams, exports
// and surveys differ only in where their ranges come from and where batches go.
package pipeline

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/recycle"
	"github.com/karrow-go/karrow/internal/kafka/columns"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

// Run is one reading of some ranges. It belongs to one goroutine at a time;
// cancel its context to interrupt it. Its fields must not be changed.
type Run struct {
	// Step is the current step. Its batch is borrowed until the next call of Next or Close.
	Step stages.Step
	// Positions is where to go on after it, for each partition of the ranges.
	Positions offsetrange.Positions
	// Gaps, Skipped and Filtered sum up the steps so far, as does Done, which any goroutine may load.
	Gaps     []offsetrange.Gap
	Skipped  int64
	Filtered int64
	Done     atomic.Int64
	// Err is why there are no more steps, and Complete says that they reached the end.
	Err      error
	Complete bool
	Schema   *arrow.Schema
	// Newest is of the steps so far, for each partition that has had a stamp.
	Newest map[offsetrange.TopicPartition]columns.Newest
	// Totals are those of the read that the run is a part of.
	Totals *session.Totals

	ctx     context.Context
	session *session.Session
	convert converter.Options
	steps   *parallel // nil once the run has ended
	// meter is nil for a pass of our own, which is neither lag nor a batch.
	meter   *session.LagMeter
	started time.Time
}

// Start begins to read. The options must hold the types of any learning decoders.
func Start(ctx context.Context, pool *consumerpool.Pool, ranges []offsetrange.Range, options reader.Options) (*Run, error) {
	return start(ctx, pool, ranges, options, &Shelf{})
}

func start(ctx context.Context, pool *consumerpool.Pool, ranges []offsetrange.Range, options reader.Options, shelf *Shelf) (*Run, error) {
	chain, err := stages.New(options.Convert)
	if err != nil {
		return nil, err
	}
	chain.LimitBatches(options.BatchBytes)
	ctx = session.Of(pool).Continue(ctx)
	run := &Run{ctx: ctx, Positions: offsetrange.Positions{}, Schema: chain.Schema(), session: session.Of(pool), convert: options.Convert}
	run.Totals, run.Newest = session.ReadOf(ctx).Totals, map[offsetrange.TopicPartition]columns.Newest{}
	for _, r := range slices.Backward(ranges) {
		if err := r.Validate(); err != nil {
			return nil, err
		}
		run.Positions[r.TopicPartition] = r.Start()
	}
	if len(ranges) > 0 {
		chain.TellMissing(options.Convert.OnMissingField)
	}
	run.steps = startParallel(ctx, pool, ranges, options, shelf.handOver(chain), chain)
	if !chain.Empty() {
		_, mem := recycle.Choose(options.Allocator, options.ReuseBuffers)
		run.steps.divide = chain.Divide
		run.steps.work = func(ctx context.Context, step stages.Step) stages.Step { return chain.Run(ctx, mem, step) }
	}
	return run, nil
}

// StartWatched is Start for a read that the source's statistics include. It takes
// what a survey of the same ranges has left on the shelf.
func StartWatched(ctx context.Context, pool *consumerpool.Pool, ranges []offsetrange.Range, options reader.Options, shelf *Shelf) (*Run, error) {
	run, err := start(ctx, pool, ranges, options, shelf)
	if err != nil {
		return nil, err
	}
	sizes := offsetrange.Positions{}
	for _, r := range ranges {
		sizes[r.TopicPartition] = offsetrange.Position{Offset: sizes[r.TopicPartition].Offset + r.Size()}
	}
	run.meter, run.started = &session.LagMeter{}, time.Now()
	run.meter.SetEnds(sizes)
	run.session.Meters.Add(run.meter)
	return run, nil
}

// Next takes a step, which may have no batch. After the last, it closes the run and returns false.
func (r *Run) Next() bool {
	r.Step.Release()
	if r.steps != nil && r.Err == nil {
		r.Err = r.session.Client.TakeLogPanic()
	}
	if r.steps == nil || r.Err != nil {
		r.Close()
		return false
	}
	asked := time.Now()
	step, ok := r.steps.next()
	waited := time.Since(asked)
	if !ok {
		r.Err = r.steps.fan.err()
		r.Complete = r.Err == nil
		r.Close()
		return false
	}
	r.Step = step // so that Close releases it after a callback's panic
	r.Step.Report(r.ctx, r.session, &r.convert)
	step, r.Err = r.Step, r.Step.Err
	r.Positions[step.Partition] = step.Until
	r.Gaps = append(r.Gaps, step.Gaps...)
	r.Skipped += int64(len(step.Skipped))
	r.Filtered += step.Filtered
	r.Done.Add(step.Offsets)
	if r.meter != nil {
		r.count(step, waited)
	}
	return true
}

func (r *Run) count(step stages.Step, waited time.Duration) {
	r.meter.Advance(step.Partition, step.Offsets)
	if step.Newest > r.Newest[step.Partition] && step.Err == nil {
		r.Newest[step.Partition] = step.Newest
	}
	r.Totals.WaitNanos.Add(int64(waited))
	r.Totals.BadRecords.Add(int64(step.Bad))
	if step.Record != nil {
		r.Totals.Batches.Add(1)
		r.Totals.Rows.Add(step.Record.NumRows())
	}
}

// Drain takes all steps, for a run whose batches nobody wants.
func (r *Run) Drain() error {
	for r.Next() {
	}
	return r.Err
}

// Close stops the run, and waits until its consumers are back in the pool. It can be repeated.
func (r *Run) Close() {
	r.Step.Release()
	if r.steps == nil {
		return
	}
	r.steps.stop()
	r.steps = nil
	r.session.Meters.Remove(r.meter)
	if r.meter != nil && r.Complete {
		r.session.CountRead(time.Since(r.started))
	}
}
