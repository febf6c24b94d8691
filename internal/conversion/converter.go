// Package conversion makes the batches that a converter.Options describes.
package conversion

import (
	"context"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/columns"
	"github.com/karrow-go/karrow/internal/invalid"
)

// Converter turns batches of Kafka's own columns into the chosen ones. It is
// safe for concurrent use.
type Converter struct {
	input, output *arrow.Schema
	outputs       []output
	key, value    stage
	policy        converter.Policy
}

// New checks the options. The column of a [converter.Learner] has Arrow's null type until
// [converter.Options.Types] has one for it.
func New(options converter.Options) (c *Converter, err error) {
	if options.OnBadRecord < converter.Fail || options.OnBadRecord > converter.Skip {
		return nil, invalid.Errorf("unknown bad-record policy %d", options.OnBadRecord)
	}
	c = &Converter{policy: options.OnBadRecord}
	key, value := decoders(options)
	if c.key, err = newStage(columns.Key, key, options.Types.Key); err != nil {
		return nil, err
	}
	if c.value, err = newStage(columns.Value, value, options.Types.Value); err != nil {
		return nil, err
	}
	if c.outputs, err = c.layOut(options); err != nil {
		return nil, err
	}
	c.input = kafkaSchema(c.inputsOf(options, c.outputs))
	c.output = c.input
	if key != nil || value != nil || c.policy == converter.Keep {
		fields := make([]arrow.Field, len(c.outputs))
		for i, column := range c.outputs {
			fields[i] = column.field
		}
		c.output = arrow.NewSchema(fields, nil)
	}
	return c, nil
}

// Schema describes the batches that Convert returns.
func (c *Converter) Schema() *arrow.Schema { return c.output }

// InputSchema describes the batches that Convert takes. It is the same pointer
// as Schema if there is nothing to convert.
func (c *Converter) InputSchema() *arrow.Schema { return c.input }

// Result is a converted batch.
type Result struct {
	// Record is owned by the caller, and nil if it would have no rows.
	Record arrow.Record
	// Skipped is the records that [converter.Skip] left out, in order.
	Skipped []*converter.BadRecordError
	// Bad counts the records that were skipped, kept as bad, or failed the batch.
	Bad int
}

// Convert borrows a batch of [Converter.InputSchema]. With a [converter.BadRecordError],
// the result holds the rows before that record.
func (c *Converter) Convert(ctx context.Context, mem memory.Allocator, raw arrow.Record) (Result, error) {
	if c.input == c.output {
		raw.Retain()
		return Result{Record: raw}, nil
	}
	work := conversion{mem: mem, raw: raw}
	defer work.release()
	var err error
	if work.key, err = work.decode(ctx, c.key); err != nil {
		return Result{}, err
	}
	if work.value, err = work.decode(ctx, c.value); err != nil {
		return Result{}, err
	}
	work.sortFaults()

	arrays := make([]arrow.Array, len(c.outputs))
	for i, column := range c.outputs {
		arrays[i] = work.column(column)
	}
	whole := array.NewRecord(c.output, arrays, raw.NumRows())
	if len(work.faults) == 0 || c.policy == converter.Keep {
		return Result{Record: whole, Bad: len(work.faults)}, nil
	}
	defer whole.Release()
	if c.policy == converter.Skip {
		result, err := work.skip(whole)
		result.Bad = len(result.Skipped)
		return result, err
	}
	result := Result{Bad: 1}
	if row := work.faults[0].Row; row > 0 {
		result.Record = whole.NewSlice(0, int64(row))
	}
	return result, work.faults[0].describe(rowsOf(raw))
}

// stage decodes the key or the value, if it has a decoder.
type stage struct {
	column  string
	decoder converter.Decoder
	// untyped says that a Learner has seen no record that shows a type.
	untyped bool
}

func newStage(column string, decoder converter.Decoder, learnt arrow.DataType) (s stage, err error) {
	s = stage{column: column, decoder: decoder}
	if learner, ok := decoder.(converter.Learner); ok {
		if s.untyped = learnt == nil; s.untyped {
			learnt = arrow.StructOf()
		}
		if s.decoder, err = learner.WithType(learnt); err != nil {
			return s, fmt.Errorf("%s: %w", column, err)
		}
	}
	return s, nil
}

func (s stage) dataType(undecoded arrow.DataType) arrow.DataType {
	switch {
	case s.decoder == nil:
		return undecoded
	case s.untyped:
		return arrow.Null
	}
	return s.decoder.Type()
}
