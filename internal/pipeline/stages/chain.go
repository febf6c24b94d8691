// Package stages is what happens to a batch between Kafka's columns and its
// delivery. It does no I/O of its own. A reader runs the stages in line, and
// package pipeline on all cores.
package stages

import (
	"context"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/guard"
	"github.com/karrow-go/karrow/internal/kafka/columns"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/tracing"
)

// stage is one link of a [Chain]. It is safe for concurrent use.
type stage interface {
	schema() *arrow.Schema
	// run borrows a batch of the stage before. With a [converter.BadRecordError],
	// the result holds the rows before that record.
	run(ctx context.Context, mem memory.Allocator, in arrow.Record) (result, error)
}

type result struct {
	record   arrow.Record // owned; nil if it would have no rows
	skipped  []*converter.BadRecordError
	bad      int
	filtered int64
	// passedOver is as in [Step].
	passedOver []string
	teaches    bool
	// left counts the rows at the input's end that there was no room for.
	left int64
}

// Chain is the stages that a set of options asks for. It is safe for concurrent use.
type Chain struct {
	input  *arrow.Schema
	decode *decode
	stages []stage
}

// New checks the options. The column of a [converter.Learner] has Arrow's null type until
// [converter.Options.Types] has one for it.
func New(options converter.Options) (*Chain, error) {
	r, err := requestOf(options)
	if err != nil {
		return nil, err
	}
	decode, err := newDecode(r)
	if err != nil {
		return nil, err
	}
	chain := &Chain{input: decode.input, decode: decode}
	if decode.output != decode.input {
		chain.stages = append(chain.stages, decode)
	}
	for e := decode.explode; e != nil; e = e.inner {
		chain.stages = append(chain.stages, e)
	}
	if decode.explode != nil || len(decode.key.wrapping)+len(decode.value.wrapping) > 0 {
		chain.LimitBatches(0)
	}
	shape, err := newShape(r, chain.Schema(), decode.outputs)
	if err != nil {
		return nil, err
	}
	if shape != nil {
		chain.stages = append(chain.stages, shape)
	}
	if marked := columns.AsFlat(chain.Schema()); r.Flatten && marked != chain.Schema() {
		chain.stages = append(chain.stages, label{marked})
	}
	if r.Transform != nil {
		transform, err := newTransform(*r.Transform, chain.Schema(), decode.key.untyped || decode.value.untyped)
		if err != nil {
			return nil, err
		}
		chain.stages = append(chain.stages, transform)
	}
	return chain, nil
}

// LimitBatches keeps decoded batches near reader.Options.BatchBytes. It comes before any run.
// The caller must then see to [Step.Rest].
func (c *Chain) LimitBatches(batchBytes int) {
	if !c.Empty() {
		c.decode.sizer = c.decode.newSizer(batchBytes)
	}
}

// Divide cuts a step down to the rows that are likely to fit a decoded batch, and
// returns the others, or nil. [Chain.Run] does that too, but parts that are cut
// beforehand can run side by side.
func (c *Chain) Divide(step *Step) (rest *Step) {
	if c.decode.sizer == nil || step.Record == nil || step.Ahead != nil {
		return nil
	}
	return step.cut(c.decode.sizer.share(step.Record.NumRows()))
}

// TellMissing tells the options' OnMissingField, which may be nil, of the fields that count as null.
func (c *Chain) TellMissing(tell func(converter.MissingField)) {
	if tell == nil {
		return
	}
	for _, field := range c.decode.missing {
		tell(field)
	}
}

// Confidential reports whether the chain's input must stay off the disk.
func (c *Chain) Confidential() bool { return c.decode.confidential }

// InputSchema is the columns of Kafka's that the chain needs.
func (c *Chain) InputSchema() *arrow.Schema { return c.input }

// Schema describes the batches that leave the chain.
func (c *Chain) Schema() *arrow.Schema {
	if c.Empty() {
		return c.input
	}
	return c.stages[len(c.stages)-1].schema()
}

// Takes reports whether batches that were read for another chain suit this one.
func (c *Chain) Takes(other *Chain) bool {
	lacking := func(field arrow.Field) bool { return !other.input.HasField(field.Name) }
	return !slices.ContainsFunc(c.input.Fields(), lacking)
}

// Empty reports whether batches leave as they came.
func (c *Chain) Empty() bool { return len(c.stages) == 0 }

// Run takes a step through the stages, and replaces its batch. The rows before a
// bad record are sound, and go on to the next stage.
func (c *Chain) Run(ctx context.Context, mem memory.Allocator, step Step) Step {
	if step.Ahead != nil {
		step.Record.Release()
		return *step.Ahead
	}
	if rest := c.Divide(&step); rest != nil {
		step.Rest = rest
	}
	if c.Empty() || step.Record == nil {
		return step
	}
	span, records := tracing.Span{Kind: tracing.Decode, Partition: step.Partition}, step.Record.NumRows()
	var stagesErr error
	err := session.ReadOf(ctx).Decode(ctx, span, func(ctx context.Context) tracing.Outcome {
		step = c.runStages(ctx, mem, step)
		stagesErr = step.Err
		return tracing.Outcome{Records: records, Err: step.Err}
	})
	if tracerFailed := err != nil && stagesErr == nil; tracerFailed {
		step.Release()
		step.undo(err)
	}
	return step
}

func (c *Chain) runStages(ctx context.Context, mem memory.Allocator, step Step) Step {
	for _, stage := range c.stages {
		if step.Record == nil {
			break
		}
		out, err := guard.Value(func() (result, error) { return stage.run(ctx, mem, step.Record) })
		if out.left > 0 {
			step.Rest = step.cut(step.Record.NumRows() - out.left)
		}
		step.Record.Release()
		step.Record = out.record
		step.Skipped = append(step.Skipped, out.skipped...)
		step.Bad += out.bad
		step.PassedOver = append(step.PassedOver, out.passedOver...)
		step.Teaches = step.Teaches || out.teaches
		step.Filtered += out.filtered
		if err != nil {
			step.fail(err)
		}
	}
	return step
}
