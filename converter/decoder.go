package converter

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/offsetrange"
)

// Decoder turns a binary column into a typed one. It must be safe for
// concurrent use.
type Decoder interface {
	// Type is the type of every column that Decode returns.
	Type() arrow.DataType
	// Decode returns a column of the input's length, which the caller owns. Null
	// stays null. Rows that cannot be decoded are null too, and are listed in
	// order. An error is a failure of the decoder, never of a record.
	Decode(ctx context.Context, input Input) (arrow.Array, []Reject, error)
}

// Input is what a [Decoder] works on. It is borrowed for the call.
type Input struct {
	Data      *array.Binary
	Allocator memory.Allocator
}

// Reject is a row that a [Decoder] could not decode.
type Reject struct {
	Row int
	Err error
}

// BadRecordError reports a record whose key or value could not be decoded.
type BadRecordError struct {
	offsetrange.TopicPartition
	Offset int64
	// Column is "key" or "value".
	Column string
	Err    error
}

func (e *BadRecordError) Error() string {
	return fmt.Sprintf("bad record in %v at offset %d: %s: %v", e.TopicPartition, e.Offset, e.Column, e.Err)
}

func (e *BadRecordError) Unwrap() error { return e.Err }

func badRecord(raw arrow.Record, column string, reject Reject) *BadRecordError {
	row := rowsOf(raw).at(reject.Row)
	return &BadRecordError{
		TopicPartition: offsetrange.TopicPartition{Topic: strings.Clone(row.Topic()), Partition: row.Partition()},
		Offset:         row.Offset(), Column: column, Err: reject.Err,
	}
}
