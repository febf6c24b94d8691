package typed

import (
	"encoding/binary"
	"unicode/utf8"
)

// Short values are copied and tested as one block, whatever their length, which
// spares two calls and the mispredicted branches in them. The bytes after the
// value come from its spare capacity, and the next value overwrites them.
const blockSize = 48

type block = [blockSize]byte

// highBitsOf has, for each length, the high bit of so many bytes of a block.
var highBitsOf = func() (masks [blockSize + 1][blockSize / 8]uint64) {
	for size := range masks {
		for i := range size {
			masks[size][i/8] |= 0x80 << (i % 8 * 8)
		}
	}
	return masks
}()

// AppendBytes appends to a binary column, or to a utf8 column if v is known to be valid.
func (c *Column) AppendBytes(v []byte) {
	at := len(c.data)
	if len(v) <= blockSize && cap(v) >= blockSize && at+blockSize <= cap(c.data) {
		copyBlock((*block)(c.data[at:at+blockSize]), (*block)(v[:blockSize]))
		c.data = c.data[:at+len(v)]
	} else {
		c.data = append(c.data, v...)
	}
	c.endAt(len(c.data))
}

// AppendText appends to a utf8 column, and reports whether v is valid UTF-8.
func (c *Column) AppendText(v []byte) (valid bool) {
	at := len(c.data)
	if len(v) > blockSize || cap(v) < blockSize || at+blockSize > cap(c.data) {
		c.AppendBytes(v)
		return utf8.Valid(v)
	}
	from, mask, le := (*block)(v[:blockSize]), &highBitsOf[len(v)], binary.LittleEndian
	copyBlock((*block)(c.data[at:at+blockSize]), from)
	c.data = c.data[:at+len(v)]
	beyondASCII := le.Uint64(from[:])&mask[0] | le.Uint64(from[8:])&mask[1] | le.Uint64(from[16:])&mask[2] |
		le.Uint64(from[24:])&mask[3] | le.Uint64(from[32:])&mask[4] | le.Uint64(from[40:])&mask[5]
	c.endAt(at + len(v))
	return beyondASCII == 0 || utf8.Valid(v)
}

// copyBlock moves 16 bytes at a time: for more, the compiler calls memmove.
func copyBlock(to, from *block) {
	*(*[16]byte)(to[:]) = [16]byte(from[:])
	*(*[16]byte)(to[16:]) = [16]byte(from[16:])
	*(*[16]byte)(to[32:]) = [16]byte(from[32:])
}
