package typed

import (
	"context"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
)

// AppendRow appends one payload to the column that it was made for.
type AppendRow = func(row int, payload []byte) error

// Workers decodes batches into one type, for any number of goroutines.
type Workers struct {
	dataType arrow.DataType
	bind     func(*Column) (AppendRow, error)
	idle     sync.Pool
}

// A worker serves one call at a time, and is kept for what it has learnt of sizes and key order.
type worker struct {
	column    *Column
	appendRow AppendRow
}

// NewWorkers calls bind for each column that it comes to need.
func NewWorkers(dataType arrow.DataType, bind func(*Column) (AppendRow, error)) *Workers {
	return &Workers{dataType: dataType, bind: bind}
}

// Check reports a type that cannot be built or bound, ahead of the first batch.
func (ws *Workers) Check() error {
	w, err := ws.borrow()
	if err == nil {
		ws.idle.Put(w)
	}
	return err
}

// Type implements [converter.Decoder].
func (ws *Workers) Type() arrow.DataType { return ws.dataType }

// Decode implements [converter.Decoder].
func (ws *Workers) Decode(ctx context.Context, input converter.Input) (arrow.Array, []converter.Reject, error) {
	w, err := ws.borrow()
	if err != nil {
		return nil, nil, err
	}
	defer ws.idle.Put(w)
	return w.column.Decode(ctx, input, w.appendRow)
}

func (ws *Workers) borrow() (*worker, error) {
	if w, ok := ws.idle.Get().(*worker); ok {
		return w, nil
	}
	column, err := New(ws.dataType)
	if err != nil {
		return nil, err
	}
	appendRow, err := ws.bind(column)
	return &worker{column, appendRow}, err
}
