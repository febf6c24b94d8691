package parquetfile

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
)

const (
	// maxEntries leaves the index 0 of the table to mean empty.
	maxEntries = math.MaxUint16
	// From firstTrial distinct values on, a hundredth of all values must have been
	// repeats, and from secondTrial on an eighth.
	firstTrial, secondTrial = 512, 2048
)

var hashSeed = maphash.MakeSeed()

// dictionary numbers the distinct values of a column chunk.
type dictionary struct {
	// page is the entries as they are written: each behind its length.
	page buffer
	// starts is where each entry begins in page, and then where the last ends.
	starts []uint32
	// table is open addressing, and holds indexes plus one.
	table   []uint16
	last    uint16
	lookUps int
}

func newDictionary() *dictionary {
	return &dictionary{starts: make([]uint32, 1, 8), table: make([]uint16, 16)}
}

func (d *dictionary) entries() int { return len(d.starts) - 1 }

func (d *dictionary) entry(index uint16) []byte {
	return d.page[d.starts[index]+4 : d.starts[int(index)+1]]
}

// takes reports whether so many more values are sure to fit, and the values so far have repeated.
func (d *dictionary) takes(count int) bool {
	entries := d.entries()
	switch repeats := d.lookUps - entries; {
	case entries+count > maxEntries || len(d.page) >= 2*pageBytes:
		return false
	case entries >= secondTrial || len(d.page) >= pageBytes/4:
		return 8*repeats > d.lookUps
	default:
		return entries < firstTrial || 100*repeats > d.lookUps
	}
}

func (d *dictionary) index(value []byte) uint16 {
	d.lookUps++
	if d.lookUps > 1 && bytes.Equal(value, d.entry(d.last)) {
		return d.last
	}
	slot := d.slot(value)
	if *slot != 0 {
		d.last = *slot - 1
		return d.last
	}
	added := d.page.extend(4 + len(value))
	binary.LittleEndian.PutUint32(added, uint32(len(value)))
	copy(added[4:], value)
	d.last, d.starts = uint16(d.entries()), append(d.starts, uint32(len(d.page)))
	*slot = d.last + 1
	if 2*d.entries() > len(d.table) {
		d.table = make([]uint16, 4*len(d.table))
		for index := range uint16(d.entries()) {
			*d.slot(d.entry(index)) = index + 1
		}
	}
	return d.last
}

// slot is where the table has the value, or would.
func (d *dictionary) slot(value []byte) *uint16 {
	mask := uint64(len(d.table) - 1)
	for at := maphash.Bytes(hashSeed, value); ; at++ {
		if slot := &d.table[at&mask]; *slot == 0 || bytes.Equal(value, d.entry(*slot-1)) {
			return slot
		}
	}
}

func (d *dictionary) memory() int { return cap(d.page) + 4*cap(d.starts) + 2*len(d.table) }
