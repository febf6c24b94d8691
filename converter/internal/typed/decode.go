package typed

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/recycle"
)

const (
	rowsPerContextCheck = 1024
	// A batch is measured whenever it may have grown by a part of its limit, and
	// after so many rows, as defaults and empty elements grow from no input at all.
	measuresPerLimit = 4
	rowsPerMeasure   = 128
	// leastGrowth is the bytes that a byte of input may decode to in any type.
	leastGrowth = 16
)

// DecodeWithin fills the column from a batch's first rows, up to a limit. It returns what a
// [converter.Decoder] does, and their size. appendRow is called for each row that is not null,
// and appends one row to c. If it fails, what it wrote is taken back and the row is rejected,
// unless the error is a [Fatal] one or a [converter.NewFieldError], which end the batch.
//
// A column serves one call at a time, and may be used again after any outcome.
func (c *Column) DecodeWithin(ctx context.Context, input converter.Input, limit Limit, appendRow AppendRow) (arrow.Array, []converter.Reject, int, error) {
	mem := input.Allocator
	switch allocator := mem.(type) { // Every byte in use gets written, so none need be cleared.
	case nil, *memory.GoAllocator:
		mem = recycle.Fresh{}
	case recycle.Cleared:
		mem = allocator.Allocator
	}
	c.batch.begin(mem, input.Data.Len(), limit)
	c.batch.rescue.enabled = input.Rescue
	c.wake()
	defer c.end()

	rejects, err := c.fill(ctx, input.Data, appendRow)
	if err != nil {
		return nil, nil, 0, err
	}
	if !c.fitsOffsets() {
		return nil, nil, 0, ErrBatchTooLarge
	}
	size := c.size()
	c.batch.rows = c.rows
	data := c.finish(c.rows)
	defer data.Release()
	return array.MakeFromData(data), rejects, size, nil
}

// Try returns what is wrong with one record, if anything, and keeps none of it.
func (c *Column) Try(appendRow func() error) (*converter.Reject, error) {
	c.batch.begin(nil, 1, Limit{})
	c.wake()
	defer c.end()
	err := appendRow()
	if err == nil {
		return nil, nil
	}
	reject, fatal := judge(0, err)
	return &reject, fatal
}

func (c *Column) end() {
	c.reset()
	c.batch.mem, c.batch.blanks, c.batch.rescue = nil, blanks{}, rescue{}
}

func (c *Column) fill(ctx context.Context, data *array.Binary, appendRow AppendRow) (rejects []converter.Reject, err error) {
	b := c.batch
	hasNulls := data.NullN() > 0
	offsets, payloads := PayloadsOf(data)
	stride := b.limit.Bytes / measuresPerLimit
	perRow, perByte := max(c.rowBytes, stride/rowsPerMeasure), max(b.widestElement, leastGrowth)
	growth := 0 // at the most, since the last measure
	for row := range data.Len() {
		if row%rowsPerContextCheck == 0 && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if growth > stride {
			growth, b.size = 0, c.size()
			if b.size >= b.limit.Bytes {
				break
			}
		}
		payload := payloads[offsets[row]:offsets[row+1]]
		growth += perRow + perByte*len(payload)
		if hasNulls && data.IsNull(row) {
			c.AppendNull()
			continue
		}
		b.mayEnd = row > 0
		err := appendRow(row, payload)
		if err == nil {
			continue
		}
		strays, err := c.rescueRow(row, err, func() error { return appendRow(row, payload) })
		if err == nil {
			rejects = append(rejects, strays...)
			continue
		}
		c.Truncate(row)
		if errors.Is(err, ErrBatchFull) {
			break
		}
		reject, fatal := judge(row, err)
		if fatal != nil {
			return nil, fatal
		}
		rejects = append(rejects, reject)
		c.AppendNull()
	}
	return rejects, nil
}

// PayloadsOf ends the capacity with the last row. Decoders read ahead into a
// payload's spare capacity, and the memory beyond may be someone else's.
func PayloadsOf(data *array.Binary) (offsets []int32, payloads []byte) {
	if data.Len() == 0 {
		return nil, nil
	}
	offsets = data.ValueOffsets()
	if buffer := data.Data().Buffers()[2]; buffer != nil {
		payloads = slices.Clip(buffer.Bytes()[:offsets[data.Len()]])
	}
	return offsets, payloads
}

// judge says whether an error is the row's or the decoder's.
func judge(row int, err error) (converter.Reject, error) {
	if fatal, ok := errors.AsType[fatalError](err); ok {
		return converter.Reject{}, fatal.error
	}
	reject := converter.Reject{Row: row, Err: err}
	if located, ok := err.(*PathError); ok { //nolint:errorlint // unwrapping would drop the outer message
		reject.Path, reject.Err = located.Path, located.Err
	}
	if newField, ok := errors.AsType[*converter.NewFieldError](err); ok {
		return reject, &converter.NewFieldError{Path: joinPath(reject.Path, newField.Path)}
	}
	return reject, nil
}
