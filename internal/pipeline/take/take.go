// Package take copies chosen rows out of Arrow arrays. Arrow's own filter fails on maps.
package take

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/internal/base/recycle"
)

// Rows returns those rows of a, which the caller owns. A row may repeat, and -1 gives a null.
// A caller that repeats rows must keep their [Size] within 2 GiB. The allocator need not clear memory.
func Rows(mem memory.Allocator, a arrow.Array, rows []int32) arrow.Array {
	t := newTaker(mem)
	defer t.release()
	return t.array(a, selectionOf(rows))
}

// Record is [Rows] for each column of a record.
func Record(mem memory.Allocator, record arrow.Record, rows []int32) arrow.Record {
	t := newTaker(mem)
	defer t.release()
	chosen := selectionOf(rows)
	columns := make([]arrow.Array, record.NumCols())
	for i, column := range record.Columns() {
		columns[i] = t.array(column, chosen)
		defer columns[i].Release()
	}
	return array.NewRecord(record.Schema(), columns, int64(len(rows)))
}

// taker makes the arrays of one result.
type taker struct {
	mem memory.Allocator
	// zeros backs every column that is all null.
	zeros *memory.Buffer
}

func newTaker(mem memory.Allocator) *taker {
	if cleared, ok := mem.(recycle.Cleared); ok { // Every byte is about to be written.
		mem = cleared.Allocator
	}
	return &taker{mem: mem}
}

func (t *taker) release() {
	if t.zeros != nil {
		t.zeros.Release()
	}
}

func (t *taker) array(a arrow.Array, chosen selection) arrow.Array {
	if chosen.isWhole(a.Len()) {
		a.Retain()
		return a
	}
	a.NullN() // makes a slice count its nulls
	data := t.data(a.Data(), 0, chosen)
	defer data.Release()
	return array.MakeFromData(data)
}

// data takes rows that count from the row shift, as a sliced struct's children are not sliced themselves.
func (t *taker) data(from arrow.ArrayData, shift int, chosen selection) arrow.ArrayData {
	dataType := from.DataType()
	if from.NullN() == from.Len() || chosen.nulls == chosen.length || dataType.ID() == arrow.NULL {
		return t.nulls(dataType, chosen.length)
	}
	base := from.Offset() + shift
	var buffers []*memory.Buffer
	var children []arrow.ArrayData
	switch layoutOf(dataType) {
	case bitLayout:
		buffers = append(buffers, t.bits(bytesOf(from, 1), base, chosen))
	case fixedLayout:
		buffers = append(buffers, t.fixed(bytesOf(from, 1), widthOf(dataType), base, chosen))
	case bytesLayout:
		buffers = takeBytes[int32](t, from, base, chosen)
	case largeBytesLayout:
		buffers = takeBytes[int64](t, from, base, chosen)
	case listLayout:
		buffers, children = takeLists[int32](t, from, base, chosen)
	case largeListLayout:
		buffers, children = takeLists[int64](t, from, base, chosen)
	case structLayout:
		for _, child := range from.Children() {
			children = append(children, t.data(child, base, chosen))
		}
	default:
		return t.concatenated(from, shift, chosen)
	}
	validity, nulls := t.validity(from, base, chosen)
	data := recycle.Adopt(dataType, chosen.length, nulls, append([]*memory.Buffer{validity}, buffers...), children)
	if dataType.ID() == arrow.DICTIONARY {
		data.SetDictionary(from.Dictionary())
	}
	return data
}

// concatenated serves the rare types.
func (t *taker) concatenated(from arrow.ArrayData, shift int, chosen selection) arrow.ArrayData {
	chosen = chosen.asRuns()
	pieces := make([]arrow.Array, len(chosen.runs))
	for i, r := range chosen.runs {
		var piece arrow.ArrayData
		if r.isNull() {
			piece = t.nulls(from.DataType(), r.length)
		} else {
			piece = array.NewSliceData(from, int64(shift+r.from), int64(shift+r.from+r.length))
		}
		pieces[i] = array.MakeFromData(piece)
		piece.Release()
		defer pieces[i].Release()
	}
	whole, err := array.Concatenate(pieces, clearing{t.mem})
	if err != nil {
		panic(err) // Arrow cannot join arrays of this type, as with unions.
	}
	return dataOf(whole)
}

// dataOf trades an array for its data.
func dataOf(a arrow.Array) arrow.ArrayData {
	defer a.Release()
	a.Data().Retain()
	return a.Data()
}
