package protobuf

import (
	"encoding/binary"
	"math/bits"

	"google.golang.org/protobuf/encoding/protowire"
)

const highBits = 0x8080808080808080

// varint returns the varint at data[at:] and the position after it, which is
// negative if there is none.
func varint(data []byte, at int) (uint64, int) {
	// A word at a time, as a loop's exit is mispredicted when lengths vary.
	// It may reach into spare capacity, as nested messages are often short.
	if at+8 <= cap(data) {
		word := binary.LittleEndian.Uint64(data[at : at+8])
		ends := ^word & highBits
		if next := at + bits.TrailingZeros64(ends)>>3 + 1; ends != 0 && next <= len(data) {
			word &= ends ^ (ends - 1)
			word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
			word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
			word = word&0x000000000fffffff | word&0x0fffffff00000000>>4
			return word, next
		}
	}
	value, size := protowire.ConsumeVarint(data[at:])
	if size < 0 {
		return 0, -1
	}
	return value, at + size
}
