package batch

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/conversion"
	"github.com/karrow-go/karrow/internal/recycle"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

// Rows is the batches of a plan. Partitions are read in parallel and arrive
// interleaved; each batch is from one partition, and each partition is in order.
//
// It belongs to one goroutine at a time; cancel its context to interrupt it.
type Rows struct {
	plan   Plan
	schema *arrow.Schema
	onSkip func(*converter.BadRecordError)
	steps  *decoding // nil once the read has ended
	refs   atomic.Int64
	// watched is nil unless the source's statistics include this read.
	watched *watchedRead
	// moving is held to change positions, which the statistics read.
	moving sync.Mutex

	record    arrow.Record
	positions offsetrange.Positions
	gaps      []offsetrange.Gap
	done      atomic.Int64
	skipped   int64
	complete  bool
	err       error
}

var _ array.RecordReader = (*Rows)(nil)

// Read plans a query and starts reading it. The context governs the whole read.
func (s *Source) Read(ctx context.Context, q Query) (*Rows, error) {
	plan, err := s.Plan(ctx, q)
	if err != nil {
		return nil, err
	}
	return s.readSurveyed(ctx, plan, q.Options)
}

// ReadPlan starts reading a plan, which may have been made earlier or elsewhere.
func (s *Source) ReadPlan(ctx context.Context, plan Plan, options reader.Options) (*Rows, error) {
	err := options.Validate()
	if surveyed := plan.typed(options); err == nil {
		if !plan.Types.IsZero() { // The plan may have been made for fewer decoders.
			surveyed.Convert = conversion.Unlearnt(surveyed.Convert)
		}
		plan.Types, err = s.survey(ctx, plan.Ranges, surveyed, 0)
	}
	if err != nil {
		return nil, err
	}
	return s.readSurveyed(ctx, plan, options)
}

func (s *Source) readSurveyed(ctx context.Context, plan Plan, options reader.Options) (*Rows, error) {
	rows, err := s.readUnwatched(ctx, plan, options)
	if err == nil {
		rows.watched = s.watch(rows)
	}
	return rows, err
}

// readUnwatched is for passes of our own, which are neither lag nor a batch.
func (s *Source) readUnwatched(ctx context.Context, plan Plan, options reader.Options) (*Rows, error) {
	convert, err := conversion.New(plan.typed(options).Convert)
	if err != nil {
		return nil, err
	}
	rows := &Rows{plan: plan, schema: convert.Schema(), positions: offsetrange.Positions{}, gaps: slices.Clone(plan.Gaps)}
	maps.Copy(rows.positions, plan.End)
	for _, r := range slices.Backward(plan.Ranges) {
		if err := r.Validate(); err != nil {
			return nil, err
		}
		rows.positions[r.TopicPartition] = r.Start()
	}
	rows.refs.Store(1)
	rows.onSkip, options.Convert = options.Convert.OnSkip, converter.Options{}
	for _, field := range convert.InputSchema().Fields() {
		options.Convert.Columns = append(options.Convert.Columns, field.Name)
	}
	_, mem := recycle.Choose(options.Allocator, options.ReuseBuffers)
	rows.steps = &decoding{fan: startFanIn(ctx, s.pool, plan.Ranges, options), converter: convert, mem: mem, width: s.pool.Parallelism() + 1}
	return rows, nil
}

// Next advances to the next batch, which is never empty. At the end, or on an
// error, it closes the rows and returns false.
func (r *Rows) Next() bool {
	r.releaseRecord()
	for r.steps != nil && r.record == nil && r.err == nil {
		if step, ok := r.steps.next(); ok {
			r.take(step)
		} else {
			r.err = r.steps.fan.err()
			r.complete = r.err == nil
			break
		}
	}
	if r.record == nil {
		r.Close()
	}
	return r.record != nil
}

func (r *Rows) take(s step) {
	r.record, r.err, r.gaps = s.record, s.err, append(r.gaps, s.gaps...)
	if s.err == nil || s.reached {
		r.moving.Lock()
		r.positions[s.partition] = s.position
		r.moving.Unlock()
		r.done.Add(s.offsets)
	}
	r.skipped += int64(len(s.skipped))
	r.steps.fan.pool.CountBadRecords(s.partition.Topic, s.bad)
	for _, bad := range s.skipped {
		if r.onSkip != nil {
			r.onSkip(bad)
		}
	}
}

// Record is the current batch. It is borrowed until the next call of Next or
// Close; Retain it to keep it.
func (r *Rows) Record() arrow.Record { return r.record }

// Schema never changes.
func (r *Rows) Schema() *arrow.Schema { return r.schema }

// Err says why Next returned false, and is nil if that was the end or a Close.
func (r *Rows) Err() error {
	if r.record != nil {
		return nil
	}
	return r.err
}

// Skipped counts the bad records that [converter.Skip] has left out so far.
func (r *Rows) Skipped() int64 { return r.skipped }

// Plan is what is being read.
func (r *Rows) Plan() Plan { return r.plan }

// Gaps lists what AllowDataLoss has let the plan and the read skip so far.
func (r *Rows) Gaps() []offsetrange.Gap { return slices.Clone(r.gaps) }

// Positions is where to go on after the current batch, for each partition of the plan.
func (r *Rows) Positions() offsetrange.Positions { return maps.Clone(r.positions) }

// Progress counts offsets. Any goroutine may call it.
func (r *Rows) Progress() (done, total int64) { return r.done.Load(), r.plan.Offsets() }

// Close stops the read, and waits until its consumers are back in the pool. It
// can be repeated.
func (r *Rows) Close() {
	r.releaseRecord()
	if r.steps != nil {
		r.steps.stop()
		r.steps = nil
	}
	if r.watched != nil {
		r.watched.end()
		r.watched = nil
	}
}

// Retain adds a reference. Read returns the first.
func (r *Rows) Retain() { r.refs.Add(1) }

// Release drops a reference; the last one closes the rows.
func (r *Rows) Release() {
	if r.refs.Add(-1) == 0 {
		r.Close()
	}
}

func (r *Rows) releaseRecord() {
	if r.record != nil {
		r.record.Release()
		r.record = nil
	}
}
