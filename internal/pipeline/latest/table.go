package latest

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"iter"

	"github.com/karrow-go/karrow/internal/base/recycle"
)

// An entry is a mark, a key's length and the key. Other entries may follow it.
type entry []byte

const markBytes, headBytes = 8, 12

func (e entry) mark() mark  { return mark(binary.LittleEndian.Uint64(e)) }
func (e entry) size() int   { return headBytes + int(binary.LittleEndian.Uint32(e[markBytes:])) }
func (e entry) key() []byte { return e[headBytes:e.size()] }

const (
	// An entry's place is its block's number and its position there, in 16 bits each.
	// One that is larger than a block has its own.
	blockBytes, mostBlocks = 1 << 16, 1<<16 - 1
	slotBytes, firstSlots  = 8, 1 << 10
	// freeBytes is what a table has if the budget can spare nothing.
	freeBytes = 256 << 10
	// leastKeys fit whatever their size, so that dividing keys among buckets comes to an end.
	leastKeys = 2
)

// table has the greatest mark of each key. It is a hash table without pointers, whose
// memory is known to the byte, which Go's map is not.
type table struct {
	seed maphash.Seed
	// A slot is 0, or 32 bits of a key's hash above one more than its entry's place.
	slots  []uint64
	blocks [][]byte
	keys   int

	setAside      func(bytes int64) bool
	held, granted int64
}

func newTable(setAside func(bytes int64) bool) *table {
	t := &table{seed: maphash.MakeSeed(), setAside: setAside}
	t.shrink()
	return t
}

// put returns false if the key is new, and there is no room for it.
func (t *table) put(key []byte, m mark) bool {
	hash := uint32(maphash.Bytes(t.seed, key))
	mask := uint32(len(t.slots) - 1)
	for at := hash & mask; t.slots[at] != 0; at = (at + 1) & mask {
		slot := t.slots[at]
		if uint32(slot>>32) != hash {
			continue
		}
		place := uint32(slot) - 1
		if e := entry(t.blocks[place/blockBytes][place%blockBytes:]); bytes.Equal(e.key(), key) {
			binary.LittleEndian.PutUint64(e, uint64(max(m, e.mark())))
			return true
		}
	}
	if !t.growSlots() || !t.growBlocks(headBytes+len(key)) {
		return false
	}
	last := len(t.blocks) - 1
	block := t.blocks[last]
	t.occupy(uint64(hash)<<32 | uint64(last*blockBytes+len(block)+1))
	block = binary.LittleEndian.AppendUint64(block, uint64(m))
	block = binary.LittleEndian.AppendUint32(block, uint32(len(key)))
	t.blocks[last] = append(block, key...)
	t.keys++
	return true
}

func (t *table) occupy(slot uint64) {
	mask := uint32(len(t.slots) - 1)
	at := uint32(slot>>32) & mask
	for t.slots[at] != 0 {
		at = (at + 1) & mask
	}
	t.slots[at] = slot
}

// growSlots makes room for one more key.
func (t *table) growSlots() bool {
	old := t.slots
	if t.keys < len(old)/4*3 {
		return true
	}
	if !t.reserve(len(old) * slotBytes) {
		return false
	}
	t.slots = make([]uint64, 2*len(old))
	for _, slot := range old {
		if slot != 0 {
			t.occupy(slot)
		}
	}
	return true
}

// growBlocks makes room for an entry in the last block.
func (t *table) growBlocks(size int) bool {
	if last := len(t.blocks) - 1; last >= 0 && len(t.blocks[last])+size <= blockBytes {
		return true
	}
	size = max(size, blockBytes)
	if len(t.blocks) == mostBlocks || !t.reserve(size) {
		return false
	}
	t.blocks = append(t.blocks, recycle.Get(size)[:0])
	return true
}

func (t *table) reserve(size int) bool {
	shortage := t.held + int64(size) - freeBytes - t.granted
	switch {
	case shortage <= 0:
	case t.setAside(shortage):
		t.granted += shortage
	case t.keys >= leastKeys:
		return false
	}
	t.held += int64(size)
	return true
}

// entries lends each without what follows it.
func (t *table) entries() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for _, block := range t.blocks {
			for rest := entry(block); len(rest) > 0; rest = rest[rest.size():] {
				if !yield(rest[:rest.size()]) {
					return
				}
			}
		}
	}
}

// reset empties the table, which keeps its part of the budget.
func (t *table) reset() {
	for _, block := range t.blocks {
		recycle.Put(block)
	}
	clear(t.slots)
	t.blocks, t.keys, t.held = nil, 0, int64(len(t.slots))*slotBytes
}

// shrink is reset for fewer keys than before, whose slots may then stay in the CPU's cache.
func (t *table) shrink() {
	t.slots = make([]uint64, firstSlots)
	t.reset()
}

func (t *table) release() {
	t.reset()
	t.setAside(-t.granted)
}
