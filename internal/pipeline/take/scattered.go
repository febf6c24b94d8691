package take

import "math"

// Short runs of random lengths have the processor guess wrong at each of them, in every
// column. So scattered rows are taken one by one, in loops without such decisions.

// longRun is the mean length from which runs are the quicker way.
const longRun = 12

func gatherBits(out, source []byte, base int, rows []int32) {
	for i, row := range rows {
		from := base + int(row)
		out[i>>3] |= (source[from>>3] >> (from & 7) & 1) << (i & 7)
	}
}

func gatherRows[T byte | uint32 | uint64](out, source []T, width int, rows []int32) {
	if width == 1 {
		for i, row := range rows {
			out[i] = source[row]
		}
		return
	}
	for i, row := range rows {
		copy(out[i*width:][:width], source[int(row)*width:])
	}
}

func gatherOffsets[O int32 | int64](out, offsets []O, rows []int32) (last int) {
	for i, row := range rows {
		last += int(offsets[row+1] - offsets[row])
		out[i+1] = O(last)
	}
	if last != int(O(last)) {
		panic(tooLarge)
	}
	return last
}

// block is what one instruction copies.
type block [16]byte

// gatherBytes copies whole blocks, whose excess the values that follow overwrite.
func gatherBytes[O int32 | int64](out, source []byte, offsets []O, rows []int32) {
	const one, four = len(block{}), 4 * len(block{})
	reach := four
	if len(out) <= len(rows)*one {
		reach = one
	}
	at := 0
	for _, row := range rows {
		from, length := int(offsets[row]), int(offsets[row+1]-offsets[row])
		to, value := out[at:], source[from:]
		at += length
		switch {
		case length > reach || len(to) < four || len(value) < four:
			copy(to, value[:length])
		case reach == one:
			*(*block)(to) = block(value)
		default:
			*(*block)(to), *(*block)(to[one:]) = block(value), block(value[one:])
			*(*block)(to[2*one:]), *(*block)(to[3*one:]) = block(value[2*one:]), block(value[3*one:])
		}
	}
}

// gatherElements lists the rows of some lists' elements, of which there are so many.
func gatherElements[O int32 | int64](offsets []O, rows []int32, count int) []int32 {
	const short = 4
	inner, at := make([]int32, count+short), 0
	for _, row := range rows {
		from, length := int32(offsets[row]), int(offsets[row+1]-offsets[row])
		*(*[short]int32)(inner[at:]) = [short]int32{from, from + 1, from + 2, from + 3}
		for i := short; i < length; i++ {
			inner[at+i] = from + int32(i)
		}
		at += length
	}
	return inner[:count]
}

// hasShortLists reports whether the elements of scattered lists count as scattered too.
func hasShortLists(lists, elements, childRows int) bool {
	return elements < longRun*lists && childRows <= math.MaxInt32
}
