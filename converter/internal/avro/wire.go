package avro

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

var (
	errShort   = discreet.New("the record ends early or holds a malformed number; is this the schema it was written with?")
	errBoolean = discreet.New("a boolean is neither 0 nor 1")
	errUTF8    = discreet.New("the text is not valid UTF-8")
)

// Each reader here takes a position and returns the next. Those without an error
// result return a negative position for [errShort].

func readLong(b []byte, at int) (value int64, next int) {
	if at+8 <= len(b) {
		word := binary.LittleEndian.Uint64(b[at : at+8])
		if ends := ^word & 0x8080808080808080; ends != 0 {
			// Keep the bytes up to the first without a continuation bit, and close the gaps.
			word &= (ends - 1) ^ ends
			word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
			word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
			word = word&0x000000000fffffff | word&0x0fffffff00000000>>4
			return int64(word>>1) ^ -int64(word&1), at + bits.TrailingZeros64(ends)>>3 + 1
		}
	}
	value, size := binary.Varint(b[at:])
	if size <= 0 {
		return 0, -1
	}
	return value, at + size
}

// readSmall reads a length or count that takes one byte, if so many bytes follow it.
func readSmall(b []byte, at int) (value int, ok bool) {
	if uint(at) >= uint(len(b)) {
		return 0, false
	}
	value = int(b[at] >> 1)
	return value, b[at]&0x81 == 0 && at+value < len(b)
}

func readBytes(b []byte, at int) (value []byte, next int) {
	size, at := readLong(b, at)
	if at < 0 || uint64(size) > uint64(len(b)-at) {
		return nil, -1
	}
	return b[at : at+int(size)], at + int(size)
}

func readFixed(b []byte, at, size int) (value []byte, next int) {
	if size > len(b)-at {
		return nil, -1
	}
	return b[at : at+size], at + size
}

// readRaw reads a string, bytes or a fixed.
func readRaw(n *node, b []byte, at int) (value []byte, next int) {
	if n.kind == kindFixed {
		return readFixed(b, at, n.size)
	}
	return readBytes(b, at)
}

// readIndex reads the number of an enum's symbol or of a union's branch.
func readIndex(b []byte, at, choices int, of string) (index, next int, err error) {
	value, at := readLong(b, at)
	if at < 0 {
		return 0, 0, errShort
	}
	if uint64(value) >= uint64(choices) {
		return 0, 0, fmt.Errorf("index %d in the %s, which has %d choices", value, of, choices)
	}
	return int(value), at, nil
}

// readBlock reads how many elements of an array or map follow; 0 ends it.
func readBlock(n *node, b []byte, at int) (count int64, next int, err error) {
	count, at = readLong(b, at)
	if at >= 0 && count < 0 {
		var size int64
		count = -count
		size, at = readLong(b, at)
		if uint64(size) > uint64(len(b)-at) {
			at = -1
		}
	}
	if at < 0 || count < 0 {
		return 0, 0, errShort
	}
	if count > int64(len(b)-at) && !n.elementsTakeNoBytes() {
		return 0, 0, fmt.Errorf("a block claims %d elements, but only %d bytes are left", count, len(b)-at)
	}
	return count, at, nil
}

func (n *node) elementsTakeNoBytes() bool { return n.kind == kindArray && n.element.takesNoBytes }

// skip passes over a value that has no column.
func skip(n *node, b []byte, at, depth int) (next int, err error) {
	if n.takesNoBytes {
		return at, nil
	}
	if depth > typed.MaxDepth {
		return 0, typed.ErrTooDeep
	}
	switch n.kind {
	case kindInt, kindLong, kindEnum:
		_, at = readLong(b, at)
	case kindString, kindBytes:
		_, at = readBytes(b, at)
	case kindBoolean, kindFloat, kindDouble, kindFixed:
		_, at = readFixed(b, at, n.size)
	case kindUnion:
		index, at, err := readIndex(b, at, len(n.branches), kindUnion)
		if err != nil {
			return 0, err
		}
		return skip(n.branches[index], b, at, depth)
	case kindRecord:
		for i := range n.fields {
			if at, err = skip(n.fields[i].node, b, at, depth+1); err != nil {
				return 0, err
			}
		}
	default:
		return skipBlocks(n, b, at, depth+1)
	}
	if at < 0 {
		return 0, errShort
	}
	return at, nil
}

func skipBlocks(n *node, b []byte, at, depth int) (next int, err error) {
	for {
		var count int64
		count, at, err = readBlock(n, b, at)
		if err != nil || count == 0 {
			return at, err
		}
		if n.elementsTakeNoBytes() {
			continue
		}
		for range count {
			if n.kind == kindMap {
				_, at = readBytes(b, at)
				if at < 0 {
					return 0, errShort
				}
			}
			if at, err = skip(n.element, b, at, depth); err != nil {
				return 0, err
			}
		}
	}
}
