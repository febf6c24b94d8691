package pipeline

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/recycle"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

// Survey reads ranges to learn their types, starting from those in the options.
func Survey(ctx context.Context, pool *consumerpool.Pool, ranges []offsetrange.Range, options reader.Options) (converter.Types, error) {
	return stages.Survey(session.Of(pool).Continue(ctx), options.Convert, func(surveying converter.Options) error {
		return observe(ctx, pool, ranges, options, surveying)
	})
}

func observe(ctx context.Context, pool *consumerpool.Pool, ranges []offsetrange.Range, options reader.Options, surveying converter.Options) error {
	options.Convert, options.ReuseBuffers = surveying, true
	run, err := Start(ctx, pool, ranges, options)
	if err != nil {
		return err
	}
	return run.Drain()
}

// SurveyKeeping is Survey for resolved ranges that are read next. It puts what it
// fetches on a shelf, which that read takes instead of fetching it again.
//
// Where the options have types already, it first tries to decode with them. A batch
// that fits them has nothing to teach, and is kept decoded.
func SurveyKeeping(
	ctx context.Context, pool *consumerpool.Pool, ranges []offsetrange.Range, options reader.Options, shelf *Shelf,
) (converter.Types, error) {
	known, err := stages.New(options.Convert)
	if err != nil { // More fields may mend that.
		return Survey(ctx, pool, ranges, options)
	}
	known.LimitBatches(options.BatchBytes)
	types, err := stages.Survey(session.Of(pool).Continue(ctx), options.Convert, func(surveying converter.Options) error {
		shelf.Release() // A second survey starts again.
		observing, err := stages.New(surveying)
		if err != nil {
			return err
		}
		e := examiner{shelf: shelf, observing: observing}
		if stages.DecodingProvesFit(options.Convert, surveying) {
			e.decoding = known
		}
		shelf.consumers, shelf.cutFor = session.Of(pool).Consumers, known
		shelf.mem, e.mem = recycle.Choose(options.Allocator, options.ReuseBuffers)
		steps := startParallel(ctx, pool, ranges, options, &Shelf{}, known, observing)
		steps.work = e.examine
		defer steps.stop()
		return shelf.fill(steps)
	})
	if !types.Equal(options.Convert.Types) {
		shelf.dropAhead()
	}
	return types, err
}

type examiner struct {
	shelf               *Shelf
	observing, decoding *stages.Chain // decoding may be nil
	mem                 memory.Allocator
}

// examine leaves the step's batch as it is.
func (e examiner) examine(ctx context.Context, step stages.Step) stages.Step {
	if step.Record == nil {
		return step
	}
	raw := step
	if e.decoding != nil && !e.shelf.memoryFull.Load() {
		raw.Record.Retain()
		step.Ahead = new(e.decoding.Run(ctx, e.mem, raw))
		if step.Ahead.Err != nil || step.Ahead.Rest != nil {
			step.DropAhead()
		} else if step.Ahead.Bad == 0 && !step.Ahead.Teaches { // A bad record may have a new field behind its fault.
			return step
		}
	}
	raw.Record.Retain()
	observed := e.observing.Run(ctx, e.mem, raw)
	observed.Release()
	step.Err = observed.Err
	return step
}
