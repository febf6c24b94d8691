package parquetfile

import (
	"encoding/binary"
	"math/bits"
)

// maxGroups is the most bit-packed groups that a header of one byte can count.
const maxGroups = 63

// ones has eight levels of 1, for each width in bits.
var ones = func() (ones [9]uint64) {
	for width := range ones {
		for i := range groupValues {
			ones[width] |= 1 << (i * width)
		}
	}
	return ones
}()

// levels is a page's definition or repetition levels. They are encoded as they
// come, so that a run costs the same time and memory whatever its length.
type levels struct {
	encoded buffer
	count   int
	// The last levels are a run, which may go on.
	run   int
	level uint8
	// Before the run, fewer than eight wait to be packed.
	group   uint64
	grouped uint8
	// groups counts those at the end of encoded, which share a header.
	groups uint8
	// width is in bits, and 0 if the column has no such levels.
	width uint8
}

func newLevels(highest uint8) levels { return levels{width: uint8(bits.Len8(highest))} }

func (l *levels) add(level uint8, count int) {
	if level != l.level {
		l.endRun()
		l.level = level
	}
	l.run += count
	l.count += count
}

func (l *levels) endRun() {
	width, eight := uint(l.width), uint64(l.level)*ones[l.width]
	for l.run > 0 {
		if l.grouped == 0 && l.run >= shortestRun {
			l.writeRun()
			return
		}
		taken := min(uint(l.run), groupValues-uint(l.grouped))
		l.group |= eight >> ((groupValues - taken) * width & 63) << (uint(l.grouped) * width & 63)
		l.grouped += uint8(taken)
		l.run -= int(taken)
		if l.grouped == groupValues {
			l.writeGroup()
		}
	}
}

func (l *levels) writeRun() {
	l.encoded.spare(binary.MaxVarintLen64 + 1)
	l.encoded = append(binary.AppendUvarint(l.encoded, uint64(l.run)<<1), l.level)
	l.run, l.groups = 0, 0
}

func (l *levels) writeGroup() {
	if l.groups == 0 {
		l.encoded.extend(1)
	}
	binary.LittleEndian.PutUint64(l.encoded.spare(8), l.group)
	l.encoded.extend(int(l.width))
	l.groups++
	l.encoded[len(l.encoded)-1-int(l.groups)*int(l.width)] = l.groups<<1 | 1
	l.group, l.grouped, l.groups = 0, 0, l.groups%maxGroups
}

// moveTo puts the levels behind their length, unless the column has none.
func (l *levels) moveTo(page *buffer) {
	if l.width == 0 {
		return
	}
	l.endRun()
	if l.grouped > 0 {
		l.writeGroup()
	}
	binary.LittleEndian.PutUint32(page.extend(4), uint32(len(l.encoded)))
	copy(page.extend(len(l.encoded)), l.encoded)
	l.encoded.free()
}
