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

const rowsPerContextCheck = 1024

// Decode fills the column from a batch, and returns what a [converter.Decoder]
// does. appendRow is called for each row that is not null, and appends one row
// to c. If it fails, what it wrote is taken back and the row is rejected, unless
// the error is a [Fatal] one or a [converter.NewFieldError], which end the batch.
//
// A column serves one call at a time, and may be used again after any outcome.
func (c *Column) Decode(ctx context.Context, input converter.Input, appendRow AppendRow) (arrow.Array, []converter.Reject, error) {
	mem := input.Allocator
	switch allocator := mem.(type) {
	case nil:
		mem = memory.DefaultAllocator
	case recycle.Cleared:
		mem = allocator.Allocator // every byte in use gets written
	}
	rows := input.Data.Len()
	c.begin(mem, rows, rows)
	defer c.reset()

	var rejects []converter.Reject
	hasNulls := input.Data.NullN() > 0
	offsets, payloads := payloadsOf(input.Data)
	for row := range rows {
		if row%rowsPerContextCheck == 0 && ctx.Err() != nil {
			return nil, nil, context.Cause(ctx)
		}
		if hasNulls && input.Data.IsNull(row) {
			c.AppendNull()
			continue
		}
		err := appendRow(row, payloads[offsets[row]:offsets[row+1]])
		if err == nil {
			continue
		}
		reject, fatal := judge(row, err)
		if fatal != nil {
			return nil, nil, fatal
		}
		rejects = append(rejects, reject)
		c.Truncate(row)
		c.AppendNull()
	}
	if !c.fitsOffsets() {
		return nil, nil, ErrBatchTooLarge
	}
	data := c.finish(mem)
	defer data.Release()
	return array.MakeFromData(data), rejects, nil
}

// payloadsOf ends the capacity with the last row. Decoders read ahead into a
// payload's spare capacity, and the memory beyond may be someone else's.
func payloadsOf(data *array.Binary) (offsets []int32, payloads []byte) {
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
