package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/ordered"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

// parallel runs the stages on several of a fanIn's batches at once, also of one
// partition, and keeps their order.
type parallel struct {
	fan *fanIn
	// work is nil if there are no stages.
	work func(context.Context, stages.Step) stages.Step
	// divide may be nil. See [stages.Chain.Divide].
	divide func(*stages.Step) *stages.Step
	// width is one more than the cores, so that none idles while the caller works.
	width int
	jobs  ordered.Queue[stages.Step]
	// unstarted is the rest of a step that is being divided among jobs, or nil.
	unstarted *stages.Step
	drained   bool
}

// startParallel starts readers that stop at those of Kafka's columns which the chains need.
func startParallel(
	ctx context.Context, pool *consumerpool.Pool, ranges []offsetrange.Range, options reader.Options, shelf *Shelf, chains ...*stages.Chain,
) *parallel {
	options.Convert = converter.Options{}
	for _, chain := range chains {
		for _, field := range chain.InputSchema().Fields() {
			if !slices.Contains(options.Convert.Columns, field.Name) {
				options.Convert.Columns = append(options.Convert.Columns, field.Name)
			}
		}
	}
	return &parallel{fan: startFanIn(ctx, pool, ranges, options, shelf), width: session.Of(pool).Consumers.Parallelism() + 1}
}

// next returns false once the fanIn has ended and all its steps have been given.
func (p *parallel) next() (stages.Step, bool) {
	for {
		step, ok := p.nextInOrder()
		if step.Claim == nil {
			return step, ok
		}
		step.Release()
	}
}

func (p *parallel) nextInOrder() (stages.Step, bool) {
	if p.work == nil {
		step, ok := <-p.fan.steps
		return step, ok
	}
	for !p.drained || p.jobs.Len() > 0 {
		for p.unstarted != nil && p.jobs.Len() < p.width {
			p.start(*p.unstarted, true)
		}
		incoming := p.fan.steps
		if p.drained || p.jobs.Len() >= p.width {
			incoming = nil
		}
		// Starting a job comes before finishing one, or the queue would run dry.
		select {
		case step, ok := <-incoming:
			p.start(step, ok)
			continue
		default:
		}
		select {
		case step, ok := <-incoming:
			p.start(step, ok)
		case step := <-p.jobs.Oldest():
			p.jobs.Pop()
			if rest := step.TakeRest(); rest != nil {
				p.jobs.GoFirst(p.job(*rest))
			}
			return step, true
		}
	}
	return stages.Step{}, false
}

func (p *parallel) start(step stages.Step, ok bool) {
	if !ok {
		p.drained = true
		return
	}
	if p.divide != nil {
		p.unstarted = p.divide(&step)
	}
	p.jobs.Go(p.job(step))
}

func (p *parallel) job(step stages.Step) func() stages.Step {
	return func() stages.Step {
		step := p.work(p.fan.ctx, step)
		_, badRecord := errors.AsType[*converter.BadRecordError](step.Err)
		if step.Err != nil && !badRecord && p.fan.ctx.Err() != nil {
			step.Err = context.Cause(p.fan.ctx) // whatever ended the read also interrupted the stage
		}
		return step
	}
}

func (p *parallel) stop() {
	p.fan.stop()
	if p.unstarted != nil {
		p.unstarted.Release()
	}
	for p.jobs.Len() > 0 {
		step := <-p.jobs.Oldest()
		p.jobs.Pop()
		step.Release()
	}
}
