package stages

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// label gives batches a schema that differs only in its metadata.
type label struct{ output *arrow.Schema }

func (l label) schema() *arrow.Schema { return l.output }

func (l label) run(_ context.Context, _ memory.Allocator, in arrow.Record) (result, error) {
	return result{record: array.NewRecord(l.output, in.Columns(), in.NumRows())}, nil
}
