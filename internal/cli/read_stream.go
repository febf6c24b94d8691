package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/base/interrupt"
	"github.com/karrow-go/karrow/internal/cli/format"
)

// finishGrace is how long the micro-batch in hand may take after a signal. If
// it is committed by then, the next run repeats nothing.
const finishGrace = stopGrace * 3 / 5

type streamFlags struct {
	Follow     bool           `help:"Keep reading as records arrive, until Ctrl-C or SIGTERM."`
	Trigger    *time.Duration `placeholder:"INTERVAL" help:"With --follow, make a micro-batch at most this often (1s, 5m). Default: as soon as records arrive."`
	MaxOffsets *int64         `placeholder:"N" help:"The most offsets in one micro-batch. Default: no limit, or with --group what fits in max.poll.interval.ms."`
	// A pointer, so that an empty shell variable is an error, not a read from the start.
	Checkpoint *string `placeholder:"DIR" help:"Keep the positions in DIR, and go on from those it holds. Without --follow, read what is new, then exit."`
	Group      *string `short:"G" placeholder:"ID" help:"Share the partitions with the other members of a consumer group, and commit to it. Without --follow, read what is new, then exit."`
}

// keeper names the flag that stores positions between runs, if there is one.
func (f *streamFlags) keeper() string {
	switch {
	case f.Checkpoint != nil:
		return "--checkpoint"
	case f.Group != nil:
		return "--group"
	}
	return ""
}

func (f *streamFlags) isStream() bool { return f.Follow || f.keeper() != "" }

func (f *streamFlags) apply(options *batch.StreamOptions) error {
	options.AvailableNow = !f.Follow
	if f.Trigger != nil {
		switch {
		case !f.Follow:
			return Usagef("--trigger needs --follow")
		case *f.Trigger < 0:
			return Usagef("--trigger must not be negative")
		}
		options.Interval = *f.Trigger
	}
	if f.MaxOffsets != nil {
		switch {
		case !f.isStream():
			return Usagef("--max-offsets sizes a stream's micro-batches, and needs --follow, --checkpoint or --group; -n limits rows")
		case *f.MaxOffsets <= 0:
			return Usagef("--max-offsets must be positive")
		}
		options.MaxOffsets = *f.MaxOffsets
	}
	return nil
}

// checkStream refuses what a stream cannot do.
func (c *ReadCommand) checkStream() error {
	switch keeper := c.Stream.keeper(); {
	case !c.Stream.isStream():
		return nil
	case c.Stream.Checkpoint != nil && c.Stream.Group != nil:
		return Usagef("--checkpoint cannot be used with --group, which keeps the positions in Kafka")
	case c.Output.Output != "" && c.Output.Output != "-":
		return Usagef("a stream cannot use -o, whose file appears only at the end: redirect stdout, or use karrow export")
	case c.Output.choose(false) == format.Parquet:
		return Usagef("a stream cannot be one Parquet file, which is unreadable until it ends: use karrow export")
	case keeper != "" && c.Output.Limit != nil:
		return Usagef("%s cannot be used with --limit, which would stop inside a micro-batch", keeper)
	case c.Query.Range.Until != nil:
		return Usagef("%s cannot be used with --until: a stream has no end", cmp.Or(keeper, "--follow"))
	case c.Query.Range.LatestPerKey:
		return Usagef("%s cannot be used with --latest-per-key: a stream has no end, so any record may yet be replaced", cmp.Or(keeper, "--follow"))
	}
	return nil
}

// stream writes micro-batches until the stream ends or a signal stops it.
func (c *ReadCommand) stream(ctx context.Context, proc *Process, source *batch.Source, job Job, out *output) error {
	if c.Stream.Checkpoint != nil {
		dir, err := batch.OpenCheckpointDir(*c.Stream.Checkpoint)
		if err != nil {
			return err
		}
		defer dir.Close()
		job.Stream.Checkpoint = dir
	}

	r := relay{proc: proc, sink: streamOutput{out: out}, keeps: c.Stream.keeper() != "", rowsLeft: c.Output.rowLimit()}
	err := r.run(ctx, source, job)
	if c.Stream.Follow && interrupt.Only(ctx, err) {
		err = nil
	}
	if err != nil {
		return err
	}
	out.warnOfFormulas(proc)
	if r.schema == nil { // the stream was not opened, or its stored types lack a column
		if r.schema, err = (batch.Plan{}).Schema(job.Query.Options); err != nil {
			return err
		}
	}
	return r.sink.close(r.schema)
}

// relay moves micro-batches from a stream to the output.
type relay struct {
	proc     *Process
	sink     streamOutput
	keeps    bool // commits outlive the process
	rowsLeft int64
	skips    skipCounter
	schema   *arrow.Schema // for an output without micro-batches
	busy     atomic.Bool   // with a micro-batch
}

func (r *relay) run(ctx context.Context, source *batch.Source, job Job) error {
	job.Query.Convert.OnSkip = r.skips.add
	stream, err := source.Stream(ctx, job.Query, job.Stream)
	if err != nil {
		return withSuggestion(ctx, source, err)
	}
	defer stream.Close()
	for _, expired := range stream.ExpiredStarts() {
		r.proc.Warnf("%v", expired)
	}
	r.sink.mayFollowCrash = job.Stream.Group != nil && stream.Resumed() // A group keeps no trace of an open micro-batch.
	r.schema, _ = stream.Schema()                                       // Columns may name a field that only the next micro-batch brings.
	matchesPatternItself := job.Query.Topics.TopicNames() == nil && job.Stream.Group == nil
	if matchesPatternItself && len(stream.Lag()) == 0 {
		r.proc.Warnf("no topic matches the pattern yet, which must match a whole name")
	}

	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if r.keeps && r.busy.Load() {
			time.AfterFunc(finishGrace, cancel)
		} else {
			cancel()
		}
	})()
	for r.rowsLeft > 0 && ctx.Err() == nil {
		mb, err := stream.Next(work)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if mb.Replayed {
			r.sink.mayFollowCrash = true
		}
		// Set first: a signal then either finds us busy, or is seen here.
		r.busy.Store(true)
		if ctx.Err() != nil {
			break
		}
		err = r.deliver(work, mb)
		if _, lost := errors.AsType[*group.LostError](err); lost {
			r.proc.Warnf("%v; the rows of its last micro-batch will be written again", err)
		} else if err != nil {
			if r.keeps && work.Err() != nil {
				r.proc.Warnf("stopped inside micro-batch %d, which the next run will write again", mb.ID)
			}
			return err
		}
		r.busy.Store(false)
	}
	return ctx.Err()
}

// deliver commits a micro-batch once all its rows have left the process.
func (r *relay) deliver(ctx context.Context, mb *batch.MicroBatch) error {
	writer, err := r.sink.writerFor(mb.Schema())
	if err != nil {
		return err
	}
	count, err := copyRows(writer, &gapTeller{MicroBatch: mb, proc: r.proc}, r.rowsLeft)
	r.skips.tell(r.proc)
	if err != nil {
		return err
	}
	r.rowsLeft -= count
	if err := writer.Flush(); err != nil || r.rowsLeft == 0 {
		return err
	}
	if r.keeps {
		if err := r.sink.out.Confirm(ctx); err != nil {
			return err
		}
	}
	return mb.Commit(ctx)
}

// gapTeller warns of each gap before the rows that follow it.
type gapTeller struct {
	*batch.MicroBatch
	proc *Process
	told int
}

func (g *gapTeller) Next() bool {
	more := g.MicroBatch.Next()
	for _, gap := range g.Gaps()[g.told:] {
		g.proc.Warnf("%v", gap)
		g.told++
	}
	return more
}
