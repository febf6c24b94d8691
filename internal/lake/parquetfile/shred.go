package parquetfile

import (
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
)

var errNullKey = errors.New("a map's key is null")

// shred takes the values [from, until) of an array apart into the columns under
// n, a run of present or null values at a time.
//
// A column's repetition levels come from the innermost list around it, or from whatever
// is absent above that. So first, the level of the first value, matters only to lists below n.
func (n *node) shred(g *rowGroup, values arrow.Array, from, until int, first uint8) {
	nulls := values.NullN()
	switch {
	case nulls == 0:
		n.shredPresent(g, values, from, until, first)
		return
	case nulls == values.Len(): // as in Arrow's null type, which has no bitmap
		n.shredNulls(g, until-from, first)
		return
	}
	validity, offset := values.NullBitmapBytes(), values.Data().Offset()
	for present := bitutil.BitIsSet(validity, offset+from); from < until; present = !present {
		end := endOfRun(validity, present, offset+from, offset+until) - offset
		if present {
			n.shredPresent(g, values, from, end, first)
		} else {
			n.shredNulls(g, end-from, first)
		}
		from, first = end, n.repetition
	}
}

// endOfRun finds the first of the bits [from, until) that differs from set, or until.
func endOfRun(bitmap []byte, set bool, from, until int) int {
	var flip uint64
	if set {
		flip = ^flip
	}
	for from < until {
		word, size := uint64(bitmap[from/8]), 8
		if from/8+8 <= len(bitmap) {
			word, size = binary.LittleEndian.Uint64(bitmap[from/8:]), 64
		}
		same, left := bits.TrailingZeros64((word^flip)>>(from&7)), size-from&7
		if same < left {
			return min(from+same, until)
		}
		from += left
	}
	return until
}

func (n *node) shredNulls(g *rowGroup, count int, first uint8) {
	if n.required {
		g.column(n.firstLeaf).fault = errNullKey
		return
	}
	n.addAbsent(g, n.definition-1, count, first)
}

// addAbsent tells each column under n how far down its path exists.
func (n *node) addAbsent(g *rowGroup, definition uint8, count int, first uint8) {
	if n.repetition == 0 {
		g.addAbsentRows(n.firstLeaf, n.endLeaf, definition, count)
		return
	}
	for leaf := n.firstLeaf; leaf < n.endLeaf; leaf++ {
		c := g.column(leaf)
		c.addAbsent(definition, count)
		if c.maxRepetition > n.repetition {
			c.addRepetitions(first, n.repetition, count)
		}
	}
}

func (n *node) shredPresent(g *rowGroup, values arrow.Array, from, until int, first uint8) {
	switch n.shape {
	case leafShape:
		c := g.column(n.firstLeaf)
		c.definitions.add(c.maxDefinition, until-from)
		c.add(c, values, from, until)
	case structShape:
		parent, _ := values.(*array.Struct)
		for i, child := range n.children {
			child.shred(g, parent.Field(i), from, until, first)
		}
	case listShape:
		lists, _ := values.(array.ListLike)
		n.shredLists(g, lists, from, until, first)
	case dictionaryShape:
		encoded, _ := values.(*array.Dictionary)
		for entries := encoded.Dictionary(); from < until; from, first = from+1, n.repetition {
			index := encoded.GetValueIndex(from)
			n.children[0].shred(g, entries, index, index+1, first)
		}
	}
}

// shredLists takes the elements of neighbouring lists in one go, unless they have lists in them.
func (n *node) shredLists(g *rowGroup, lists array.ListLike, from, until int, first uint8) {
	child := n.children[0]
	var space [128]int
	for from < until {
		start, end := lists.ValueOffsets(from)
		from++
		lengths := append(space[:0], int(end-start))
		for ; from < until && len(lengths) < len(space) && !child.hasLists; from++ {
			nextStart, nextEnd := lists.ValueOffsets(from)
			if (nextStart == nextEnd) != (start == end) {
				break
			}
			lengths, end = append(lengths, int(nextEnd-nextStart)), nextEnd
		}
		if start == end {
			n.addAbsent(g, n.definition, len(lengths), first)
		} else {
			n.addRepetitions(g, lengths, first)
			child.shred(g, lists.ListValues(), int(start), int(end), first)
		}
		first = n.repetition
	}
}

// addRepetitions serves the columns for which n is the innermost list.
func (n *node) addRepetitions(g *rowGroup, lengths []int, first uint8) {
	for leaf := n.firstLeaf; leaf < n.endLeaf; leaf++ {
		c, level := g.column(leaf), first
		if c.maxRepetition != n.repetition+1 {
			continue
		}
		for _, length := range lengths {
			c.addRepetitions(level, c.maxRepetition, length)
			level = n.repetition
		}
	}
}

// largestColumn is about the most bytes that any one column gets from the values [from, until) of an array.
func (n *node) largestColumn(values arrow.Array, from, until int) (size int64) {
	rows := int64(until - from)
	if n.valueBytes > 0 || rows == 0 || values.NullN() == values.Len() {
		return rows * max(n.valueBytes, 1)
	}
	switch n.shape {
	case leafShape:
		a, _ := values.(array.BinaryLike)
		size = 4*rows + a.ValueOffset64(until-1) + int64(a.ValueLen(until-1)) - a.ValueOffset64(from)
	case structShape:
		parent, _ := values.(*array.Struct)
		for i, child := range n.children {
			size = max(size, child.largestColumn(parent.Field(i), from, until))
		}
	case listShape:
		lists, _ := values.(array.ListLike)
		start, _ := lists.ValueOffsets(from)
		_, end := lists.ValueOffsets(until - 1)
		size = rows + n.children[0].largestColumn(lists.ListValues(), int(start), int(end))
	case dictionaryShape:
		encoded, _ := values.(*array.Dictionary)
		for row := from; row < until; row++ {
			if encoded.IsValid(row) {
				index := encoded.GetValueIndex(row)
				size += n.children[0].largestColumn(encoded.Dictionary(), index, index+1)
			}
		}
	}
	return size
}
