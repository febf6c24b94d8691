package parquetfile

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/apache/arrow/go/v17/arrow"
)

const (
	// maxEntries leaves 0 in the table to mean empty.
	maxEntries         = math.MaxUint16
	maxDictionaryBytes = 2 * pageBytes
	// From firstTrial entries on, the values must repeat at least as if they were drawn from mostDistinct.
	firstTrial, mostDistinct = 1024, 50_000
	// hashedKey marks a key that is not the value itself.
	hashedKey = 1 << 63
)

// The seeds decide only where an entry is in the table, and not its index.
var hashSeed, spreadSeed = maphash.MakeSeed(), rand.Uint64() | 1

// dictionary numbers the distinct values of a column chunk.
type dictionary struct {
	entries values
	// keys has a word for each entry: a short value itself, or the hash of a long one.
	keys []uint64
	// table is open addressing, and holds indexes plus one.
	table []uint16
	// lookUps counts the values of the pages so far.
	lookUps int
	closed  bool
}

// writeIndexes writes a page's values as indexes, if those and the new entries take no more
// than the values. Otherwise it writes nothing, and all that remains to do is to store the entries.
func (d *dictionary) writeIndexes(page *buffer, v *values) bool {
	start, entries, entryBytes := len(*page), len(d.keys), d.entries.plainBytes()
	scratch := newBuffer(2 * v.count())
	defer scratch.free()
	indexes := arrow.GetData[uint16](scratch.extend(2 * v.count()))
	if d.lookUp(v, indexes) && len(d.keys) > 0 {
		width := max(bits.Len(uint(len(d.keys)-1)), 1)
		page.extend(1)[0] = byte(width)
		writeHybrid(page, indexes, width)
		if len(indexes) == 0 || len(*page)-start+d.entries.plainBytes()-entryBytes <= v.plainBytes() {
			d.lookUps += len(indexes)
			return true
		}
	}
	*page = (*page)[:start]
	d.entries.truncate(entries)
	return false
}

// lookUp gives up if the dictionary does.
func (d *dictionary) lookUp(v *values, indexes []uint16) bool {
	if d.table == nil {
		d.rehash(64)
	}
	if v.width == 0 || v.width > 8 {
		return d.lookUpBytes(v, indexes)
	}
	data, mask := v.data[:cap(v.data)], uint64(1)<<(8*v.width)-1
	for i := range indexes {
		key := binary.LittleEndian.Uint64(data[i*v.width:]) & mask
		slot := d.slot(key)
		if *slot == 0 && !d.add(slot, key, v.at(i), i) {
			return false
		}
		indexes[i] = *slot - 1
	}
	return true
}

func (d *dictionary) lookUpBytes(v *values, indexes []uint16) bool {
	var previous []byte
	start := 0
	for i := range indexes {
		end := v.start(i + 1)
		value := v.data[start:end]
		start = end
		var key uint64
		switch {
		case len(value) < 8:
			key = firstWord(value) | uint64(len(value))<<56
		case bytes.Equal(value, previous):
			indexes[i] = indexes[i-1]
			continue
		default:
			key = maphash.Bytes(hashSeed, value) | hashedKey
		}
		slot := d.slot(key)
		if *slot == 0 && !d.add(slot, key, value, i) {
			return false
		}
		indexes[i], previous = *slot-1, value
		if key >= hashedKey && !bytes.Equal(value, d.entries.at(int(indexes[i]))) {
			return false // Two hashes of 63 bits have collided.
		}
	}
	return true
}

// slot is where the table has the key, or would.
func (d *dictionary) slot(key uint64) *uint16 {
	high, low := bits.Mul64(key^spreadSeed, 0x9e3779b97f4a7c15)
	for at := (high ^ low) * spreadSeed >> 40; ; at++ {
		if slot := &d.table[at&uint64(len(d.table)-1)]; *slot == 0 || d.keys[*slot-1] == key {
			return slot
		}
	}
}

// add fills an empty slot with a page's value at an index, unless the dictionary is full or the values hardly repeat.
func (d *dictionary) add(slot *uint16, key uint64, value []byte, index int) bool {
	entries := int64(len(d.keys))
	repeats := int64(d.lookUps+index) - entries
	// Among n values that are drawn from k, about n²/2k are repeats.
	tooDistinct := entries >= firstTrial && repeats < entries*entries/(2*mostDistinct)
	if tooDistinct || entries == maxEntries || d.entries.plainBytes()+len(value) > maxDictionaryBytes {
		return false
	}
	d.entries.add(value)
	d.keys = append(d.keys, key)
	*slot = uint16(len(d.keys))
	if 4*len(d.keys) > len(d.table) {
		d.rehash(2 * len(d.table))
	}
	return true
}

func (d *dictionary) rehash(slots int) {
	d.table = make([]uint16, slots)
	for index, key := range d.keys {
		*d.slot(key) = uint16(index + 1)
	}
}

func (d *dictionary) memory() int { return d.entries.memory() + 8*cap(d.keys) + 2*len(d.table) }

func (d *dictionary) close() {
	d.entries.free()
	d.keys, d.table, d.closed = nil, nil, true
}
