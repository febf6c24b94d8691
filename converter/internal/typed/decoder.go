package typed

import (
	"context"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/need"
)

// AppendRow appends one payload to the column that it was made for.
type AppendRow = func(row int, payload []byte) error

// Codec says how a [Decoder] reads records.
type Codec struct {
	// Name is for [converter.Named].
	Name string
	// Bind is called for each column that the decoder comes to need.
	Bind func(*Column) (Binding, error)
	// Changes may be nil.
	Changes *Changes
}

// Binding gives the function that appends a batch's records to its column.
type Binding func(context.Context, converter.Input) AppendRow

// Plain is the binding of a format that needs nothing but the payload.
func Plain(appendRow AppendRow) Binding {
	return func(context.Context, converter.Input) AppendRow { return appendRow }
}

// Decoder is a [converter.Decoder] for any format, and any number of goroutines.
type Decoder struct {
	codec          Codec
	source, result arrow.DataType
	needs          need.Fields
	selected       Memo

	mu sync.Mutex
	// idle is no sync.Pool, which would make a worker for each core: one for a wide type is large.
	idle []*worker
}

// A worker serves one call at a time, and is kept for what it has learnt of sizes and key order.
type worker struct {
	column  *Column
	binding Binding
}

// NewDecoder reports a type that cannot be built or bound.
func NewDecoder(codec Codec, dataType arrow.DataType, needs need.Fields) (*Decoder, error) {
	d := &Decoder{codec: codec, source: dataType, needs: needs}
	w, err := d.borrow()
	if err != nil {
		return nil, err
	}
	d.result = w.column.result
	d.giveBack(w)
	return d, nil
}

// Name implements [converter.Named].
func (d *Decoder) Name() string { return d.codec.Name }

// Type implements [converter.Decoder].
func (d *Decoder) Type() arrow.DataType { return d.result }

// Select is how the pipeline gets a decoder of only some fields.
func (d *Decoder) Select(needs need.Fields) (converter.Decoder, error) {
	return d.selected.Decoder(d.source, needs, func() (converter.Decoder, error) { return NewDecoder(d.codec, d.source, needs) })
}

// ForChanges is [Changes.ForChanges].
func (d *Decoder) ForChanges(placeholder string, into arrow.DataType) (converter.Decoder, error) {
	return d.codec.Changes.ForChanges(placeholder, into)
}

// Decode implements [converter.Decoder].
func (d *Decoder) Decode(ctx context.Context, input converter.Input) (arrow.Array, []converter.Reject, error) {
	decoded, rejects, _, err := d.DecodeWithin(ctx, input, 0, 0)
	return decoded, rejects, err
}

// DecodeWithin is how the pipeline calls [Column.DecodeWithin].
func (d *Decoder) DecodeWithin(ctx context.Context, input converter.Input, bytes, blankDiscount int) (arrow.Array, []converter.Reject, int, error) {
	w, err := d.borrow()
	if err != nil {
		return nil, nil, 0, err
	}
	defer d.giveBack(w)
	return w.column.DecodeWithin(ctx, input, Limit{bytes, blankDiscount}, w.binding(ctx, input))
}

func (d *Decoder) giveBack(w *worker) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.idle = append(d.idle, w)
}

func (d *Decoder) takeIdle() (w *worker) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if last := len(d.idle) - 1; last >= 0 {
		w, d.idle = d.idle[last], d.idle[:last]
	}
	return w
}

func (d *Decoder) borrow() (*worker, error) {
	if w := d.takeIdle(); w != nil {
		return w, nil
	}
	column, err := NewSelected(d.source, d.needs)
	if err != nil {
		return nil, err
	}
	binding, err := d.codec.Bind(column)
	return &worker{column, binding}, err
}
