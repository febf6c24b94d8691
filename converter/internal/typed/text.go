package typed

import (
	"encoding/binary"
	"unicode/utf8"
)

// Short values are copied and tested as one block, whatever their length, which
// spares two calls and the mispredicted branches in them. The bytes after the
// value come from its spare capacity, and the next value overwrites them.
const blockSize = 32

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

// fitsBlock reports whether v is short, and it and the column have room for a whole block.
func (c *Column) fitsBlock(v []byte) bool {
	return len(v) <= blockSize && cap(v) >= blockSize && len(c.data)+blockSize <= cap(c.data) && len(c.int32s) < cap(c.int32s)
}

// AppendBytes appends to a binary column, or to a utf8 column if v is known to be valid.
func (c *Column) AppendBytes(v []byte) {
	if !c.fitsBlock(v) {
		c.appendLong(v)
		return
	}
	at := len(c.data)
	copyBlock((*block)(c.data[at:at+blockSize]), (*block)(v[:blockSize]))
	c.endWithin(at + len(v))
}

// AppendText appends to a utf8 column, and reports whether v is valid UTF-8.
func (c *Column) AppendText(v []byte) (valid bool) {
	if !c.fitsBlock(v) {
		return c.appendLongText(v)
	}
	at, from, mask, le := len(c.data), (*block)(v[:blockSize]), &highBitsOf[len(v)], binary.LittleEndian
	copyBlock((*block)(c.data[at:at+blockSize]), from)
	c.endWithin(at + len(v))
	return le.Uint64(from[:])&mask[0]|le.Uint64(from[8:])&mask[1]|le.Uint64(from[16:])&mask[2]|le.Uint64(from[24:])&mask[3] == 0 || utf8.Valid(v)
}

// endWithin ends a row within the capacity of both buffers.
func (c *Column) endWithin(offset int) {
	c.data = c.data[:offset]
	c.int32s = c.int32s[:len(c.int32s)+1]
	c.int32s[len(c.int32s)-1] = int32(offset)
	c.rows++
}

//go:noinline
func (c *Column) appendLong(v []byte) {
	c.data = append(c.data, v...)
	c.endAt(len(c.data))
}

func (c *Column) appendLongText(v []byte) (valid bool) {
	c.data = append(c.data, v...)
	c.endAt(len(c.data))
	return isASCII(v) || utf8.Valid(v)
}

// isASCII has fewer branches than utf8.Valid. It takes nothing shorter than a block for ASCII.
func isASCII(v []byte) bool {
	if len(v) < blockSize {
		return false
	}
	le, last := binary.LittleEndian, (*block)(v[len(v)-blockSize:])
	seen := le.Uint64(last[:]) | le.Uint64(last[8:]) | le.Uint64(last[16:]) | le.Uint64(last[24:])
	for ; len(v) > blockSize; v = v[blockSize:] {
		seen |= le.Uint64(v) | le.Uint64(v[8:]) | le.Uint64(v[16:]) | le.Uint64(v[24:])
	}
	return seen&highBitsOf[8][0] == 0
}

// copyBlock moves 16 bytes at a time: for more, the compiler calls memmove.
func copyBlock(to, from *block) {
	*(*[16]byte)(to[:]) = [16]byte(from[:])
	*(*[16]byte)(to[16:]) = [16]byte(from[16:])
}
