package parquetfile

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
)

// shred takes the values [from, until) of an array apart into the columns under
// n, a run of present or null values at a time. The first value has the
// repetition level first.
func (n *node) shred(columns []column, values arrow.Array, from, until int, first uint8) {
	nulls := values.NullN()
	switch {
	case nulls == 0:
		n.shredPresent(columns, values, from, until, first)
		return
	case nulls == values.Len(): // as in Arrow's null type, which has no bitmap
		n.shredNulls(columns, until-from, first)
		return
	}
	validity, offset := values.NullBitmapBytes(), values.Data().Offset()
	for from < until {
		present, end := bitutil.BitIsSet(validity, offset+from), from+1
		for end < until && bitutil.BitIsSet(validity, offset+end) == present {
			end++
		}
		if present {
			n.shredPresent(columns, values, from, end, first)
		} else {
			n.shredNulls(columns, end-from, first)
		}
		from, first = end, n.repetition
	}
}

func (n *node) shredNulls(columns []column, count int, first uint8) {
	if n.required {
		columns[n.firstLeaf].fault = "a map's key is null"
		return
	}
	n.addAbsent(columns, n.definition-1, count, first)
}

// addAbsent tells each column under n how far down its path exists.
func (n *node) addAbsent(columns []column, definition uint8, count int, first uint8) {
	for i := n.firstLeaf; i < n.endLeaf; i++ {
		columns[i].addLevels(definition, first, n.repetition, count)
		columns[i].nulls += int64(count)
	}
}

func (n *node) shredPresent(columns []column, values arrow.Array, from, until int, first uint8) {
	switch n.shape {
	case leafShape:
		columns[n.firstLeaf].addValues(values, from, until, first)
	case structShape:
		parent, _ := values.(*array.Struct)
		for i, child := range n.children {
			child.shred(columns, parent.Field(i), from, until, first)
		}
	case listShape:
		lists, _ := values.(array.ListLike)
		for elements := lists.ListValues(); from < until; from, first = from+1, n.repetition {
			if start, end := lists.ValueOffsets(from); start < end {
				n.children[0].shred(columns, elements, int(start), int(end), first)
			} else {
				n.addAbsent(columns, n.definition, 1, first)
			}
		}
	case dictionaryShape:
		encoded, _ := values.(*array.Dictionary)
		for entries := encoded.Dictionary(); from < until; from, first = from+1, n.repetition {
			index := encoded.GetValueIndex(from)
			n.children[0].shred(columns, entries, index, index+1, first)
		}
	}
}

// rowBytes is the size of the rows [from, until) of an array, and at least a
// byte a row. Arrow's own measure counts whole buffers, even for a slice.
func rowBytes(values arrow.Array, from, until int64) int64 {
	rows := until - from
	if rows == 0 {
		return 0
	}
	switch a := values.(type) {
	case array.BinaryLike:
		return 4*rows + a.ValueOffset64(int(until)-1) + int64(a.ValueLen(int(until)-1)) - a.ValueOffset64(int(from))
	case array.ListLike:
		start, _ := a.ValueOffsets(int(from))
		_, end := a.ValueOffsets(int(until) - 1)
		return 4*rows + rowBytes(a.ListValues(), start, end)
	case *array.Struct:
		size := rows
		for i := range a.NumField() {
			size += rowBytes(a.Field(i), from, until)
		}
		return size
	}
	if fixed, ok := values.DataType().(arrow.FixedWidthDataType); ok {
		return rows * int64(max(fixed.BitWidth()/8, 1))
	}
	return rows
}
