package stages

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/guard"
	"github.com/karrow-go/karrow/internal/base/invalid"
)

// transform runs a user's functions.
type transform struct {
	converter.Transform
	output *arrow.Schema
	// refusal is the answer to a schema whose types were yet to be learnt.
	refusal error
}

func newTransform(user converter.Transform, input *arrow.Schema, untyped bool) (*transform, error) {
	t := &transform{Transform: user, output: input}
	if user.Schema == nil {
		return t, nil
	}
	t.refusal = t.guard(func() error {
		output, err := user.Schema(input)
		if err == nil && output == nil {
			err = errors.New("it gave no schema")
		}
		if err == nil {
			t.output = output
		}
		return err
	})
	if t.refusal != nil && !untyped {
		return nil, invalid.Errorf("%w", t.refusal)
	}
	return t, nil
}

func (t *transform) guard(call func() error) error {
	if err := guard.Call(call); err != nil {
		return fmt.Errorf("the transform %q: %w", t.Name, err)
	}
	return nil
}

func (t *transform) schema() *arrow.Schema { return t.output }

func (t *transform) run(ctx context.Context, mem memory.Allocator, in arrow.Record) (out result, err error) {
	if t.refusal != nil {
		return result{}, t.refusal
	}
	err = t.guard(func() error {
		record, err := t.Batch(ctx, converter.TransformInput{Record: in, Schema: t.output, Allocator: mem})
		if err != nil || record == nil {
			return err
		}
		defer record.Release()
		if !record.Schema().Equal(t.output) {
			return fmt.Errorf("it gave a batch of %v, and not of %v", record.Schema().Fields(), t.output.Fields())
		}
		if record.NumRows() > 0 {
			record.Retain()
			out.record = record
		}
		return nil
	})
	return out, err
}
