package typed

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"
	"sort"
)

// fewEntries is the size up to which comparing all pairs of keys beats hashing them.
const fewEntries = 8

var keySeed = maphash.MakeSeed()

// EndMap is [Column.EndList] for a map whose keys may repeat, which Arrow's must
// not. Of entries with the same key, the last is kept.
func (c *Column) EndMap() {
	keys, first := c.Children[0], c.offset(c.rows)
	if count := keys.rows - first; count > fewEntries || count > 1 && keys.repeatsKey(first) {
		c.dropRepeats(first)
	}
	c.EndList()
}

func (c *Column) keyAt(row int) []byte {
	if c.hasOffsets {
		return c.BytesAt(row)
	}
	return c.FixedAt(row)
}

func (c *Column) repeatsKey(first int) bool {
	var earlier [fewEntries][]byte
	for i := range c.rows - first {
		key := c.keyAt(first + i)
		for _, other := range earlier[:i] {
			// Most keys differ in length or at the end, which spares a call.
			if last := len(key) - 1; len(other) == len(key) && (last < 0 || other[last] == key[last] && bytes.Equal(other, key)) {
				return true
			}
		}
		earlier[i] = key
	}
	return false
}

// dropRepeats takes out the entries, from first on, whose key comes again.
func (c *Column) dropRepeats(first int) {
	keys := c.Children[0]
	size := 2 << bits.Len(uint(keys.rows-first))
	c.keySlots = slices.Grow(c.keySlots[:0], size)[:size]
	clear(c.keySlots)
	distinct := 0
	for row := first; row < keys.rows; row++ {
		key := keys.keyAt(row)
		slot := int(maphash.Bytes(keySeed, key) & uint64(size-1))
		for c.keySlots[slot] != 0 && !bytes.Equal(key, keys.keyAt(c.keySlots[slot]-1)) {
			slot = (slot + 1) & (size - 1)
		}
		distinct += btoi(c.keySlots[slot] == 0)
		c.keySlots[slot] = row + 1
	}
	if distinct == keys.rows-first {
		return
	}
	kept := slices.DeleteFunc(c.keySlots, func(slot int) bool { return slot == 0 })
	for i := range kept {
		kept[i]--
	}
	slices.Sort(kept)
	for _, child := range c.Children {
		child.keep(first, kept)
	}
}

// keep leaves, of the rows from first on, only those listed, in rising order.
func (c *Column) keep(first int, kept []int) {
	if len(kept) == 0 {
		c.Truncate(first)
		return
	}
	c.padTo(kept[len(kept)-1] + 1)
	var nulls []span
	for i, row := range kept {
		if c.isNull(row) {
			nulls = append(nulls, span{int32(first + i), int32(first + i + 1)})
		}
	}
	c.dropNulls(first)
	c.nulls = append(c.nulls, nulls...)

	childFirst, childKept := first, kept
	if c.hasOffsets {
		childFirst, childKept = c.offset(first), c.keepOffsets(first, kept)
	} else if c.Width > 0 {
		for i, row := range kept {
			copy(c.FixedAt(first+i), c.FixedAt(row))
		}
	}
	for _, child := range c.awake {
		child.keep(childFirst, childKept)
	}
	c.Truncate(first + len(kept))
}

func (c *Column) isNull(row int) bool {
	at := sort.Search(len(c.nulls), func(i int) bool { return int(c.nulls[i].until) > row })
	return at < len(c.nulls) && int(c.nulls[at].from) <= row
}

// keepOffsets moves the kept rows' bytes together, or returns their elements.
func (c *Column) keepOffsets(first int, kept []int) (elements []int) {
	end := c.offset(first)
	for i, row := range kept {
		from, until := c.offset(row), c.offset(row+1)
		if c.Children == nil {
			copy(c.data[end:], c.data[from:until])
		} else {
			for element := from; element < until; element++ {
				elements = append(elements, element)
			}
		}
		end += until - from
		c.int32s[first+i+1] = int32(end)
	}
	return elements
}
