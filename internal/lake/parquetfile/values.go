package parquetfile

import (
	"encoding/binary"

	"github.com/apache/arrow/go/v17/arrow"
)

// overrun is how far behind the last value a loop may read or write. Moving a
// fixed number of bytes is much faster than moving the right number.
const overrun = 32

// values are those of a page or a dictionary, none of them null, back to back.
type values struct {
	data buffer
	// width is the size of each value, or 0 for byte arrays.
	width int
	// ends says where each byte array ends in data, in 32 bits.
	ends buffer
}

// extend adds bytes of arbitrary content to data, and returns them.
func (v *values) extend(size int) []byte {
	v.data.spare(size + overrun)
	return v.data.extend(size)
}

func (v *values) add(value []byte) {
	copy(v.extend(len(value)), value)
	if v.width == 0 {
		binary.NativeEndian.PutUint32(v.ends.extend(4), uint32(len(v.data)))
	}
}

func (v *values) count() int {
	if v.width == 0 {
		return len(v.ends) / 4
	}
	return len(v.data) / v.width
}

func (v *values) endOffsets() []uint32 { return arrow.GetData[uint32](v.ends) }

func (v *values) start(i int) int {
	if v.width > 0 || i == 0 {
		return i * v.width
	}
	return int(binary.NativeEndian.Uint32(v.ends[4*i-4:]))
}

func (v *values) at(i int) []byte { return v.data[v.start(i):v.start(i+1)] }

func (v *values) truncate(count int) {
	v.data = v.data[:v.start(count)]
	v.ends = v.ends[:min(4*count, len(v.ends))]
}

// plainBytes is the size of the plain encoding.
func (v *values) plainBytes() int { return len(v.data) + len(v.ends) }

func (v *values) memory() int { return cap(v.data) + cap(v.ends) }

// writePlain puts each byte array behind its length.
func (v *values) writePlain(page *buffer) {
	if v.width > 0 {
		copy(page.extend(len(v.data)), v.data)
		return
	}
	out, data := page.spare(v.plainBytes()+overrun), v.data[:cap(v.data)]
	start := uint32(0)
	for _, end := range v.endOffsets() {
		size := end - start
		binary.LittleEndian.PutUint32(out, size)
		if size <= overrun {
			low, high := [16]byte(data[start:]), [16]byte(data[start+16:])
			*(*[16]byte)(out[4:]), *(*[16]byte)(out[20:]) = low, high
		} else {
			copy(out[4:], data[start:end])
		}
		out, start = out[4+size:], end
	}
	page.extend(v.plainBytes())
}

func (v *values) free() {
	v.data.free()
	v.ends.free()
}

// firstWord is the first eight bytes of one of the values, padded with zeros, the first in the low bits.
func firstWord(value []byte) uint64 {
	return binary.LittleEndian.Uint64(value[:8]) & (1<<(8*min(uint(len(value)), 8)) - 1)
}
