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
	if len(data)-at >= 8 {
		word := binary.LittleEndian.Uint64(data[at:])
		if ends := ^word & highBits; ends != 0 {
			word &= ends ^ (ends - 1)
			word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
			word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
			word = word&0x000000000fffffff | word&0x0fffffff00000000>>4
			return word, at + bits.TrailingZeros64(ends)>>3 + 1
		}
	}
	value, size := protowire.ConsumeVarint(data[at:])
	if size < 0 {
		return 0, -1
	}
	return value, at + size
}

// isASCII is a quick test of data[from:until] that may miss, but never errs.
func isASCII(data []byte, from, until int) bool {
	if until < 8 {
		return false
	}
	// The last word reaches back over earlier bytes, which are shifted out.
	seen := binary.LittleEndian.Uint64(data[until-8:]) >> (8 * uint(max(8-(until-from), 0)))
	for ; until-from > 8; from += 8 {
		seen |= binary.LittleEndian.Uint64(data[from:])
	}
	return seen&highBits == 0
}
