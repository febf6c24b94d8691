package take

import (
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// allocate returns a buffer that the caller must fill.
func (t *taker) allocate(size int) *memory.Buffer {
	buffer := memory.NewResizableBuffer(t.mem)
	buffer.Reserve(max(size, 1)) // or an empty value would be a nil slice, which passes for null
	buffer.ResizeNoShrink(size)
	clear(buffer.Buf()[size:])
	return buffer
}

func (t *taker) validity(from arrow.ArrayData, base int, chosen selection) (_ *memory.Buffer, nulls int) {
	var source []byte
	if from.NullN() != 0 {
		source = bytesOf(from, 0)
	}
	if len(source) == 0 && chosen.nulls == 0 {
		return nil, 0
	}
	buffer := t.bits(source, base, chosen)
	return buffer, chosen.length - bitutil.CountSetBits(buffer.Bytes(), 0, chosen.length)
}

// shortRun is the length below which setting up a copy of bits costs more than a loop.
const shortRun = 48

// bits takes from a bitmap. An empty one has every bit set.
func (t *taker) bits(source []byte, base int, chosen selection) *memory.Buffer {
	buffer := t.allocate((chosen.length + 7) / 8)
	out := buffer.Bytes()
	clear(out)
	if len(source) > 0 {
		gatherBits(out, source, base, chosen.scattered)
	} else {
		bitutil.SetBitsTo(out, 0, int64(len(chosen.scattered)), true)
	}
	at := 0
	for _, r := range chosen.runs {
		switch {
		case r.isNull():
		case len(source) == 0:
			bitutil.SetBitsTo(out, int64(at), int64(r.length), true)
		case r.length < shortRun:
			for i := range r.length {
				from, to := base+r.from+i, at+i
				out[to>>3] |= (source[from>>3] >> (from & 7) & 1) << (to & 7)
			}
		default:
			bitutil.CopyBitmap(source, base+r.from, r.length, out, at)
		}
		at += r.length
	}
	return buffer
}

func (t *taker) fixed(source []byte, width, base int, chosen selection) *memory.Buffer {
	buffer := t.allocate(chosen.length * width)
	out, source := buffer.Bytes(), source[base*width:]
	switch width {
	case 4:
		gather(arrow.GetData[uint32](out), arrow.GetData[uint32](source), 1, chosen)
	case 8:
		gather(arrow.GetData[uint64](out), arrow.GetData[uint64](source), 1, chosen)
	default:
		gather(out, source, width, chosen)
	}
	return buffer
}

// gather copies rows of width elements.
func gather[T byte | uint32 | uint64](out, source []T, width int, chosen selection) {
	gatherRows(out, source, width, chosen.scattered)
	at := 0
	for _, r := range chosen.runs {
		length := r.length * width
		switch {
		case r.isNull():
			clear(out[at : at+length])
		case length == 1:
			out[at] = source[r.from]
		default:
			copy(out[at:at+length], source[r.from*width:])
		}
		at += length
	}
}

const tooLarge = "take: the repeated rows outgrow 32-bit offsets"

// takeOffsets also returns the last offset.
func takeOffsets[O int32 | int64](t *taker, offsets []O, chosen selection) (*memory.Buffer, int) {
	buffer := t.allocate((chosen.length + 1) * int(unsafe.Sizeof(O(0))))
	out := arrow.GetData[O](buffer.Bytes())
	out[0] = 0
	if chosen.scattered != nil {
		return buffer, gatherOffsets(out, offsets, chosen.scattered)
	}
	at := 0
	for _, r := range chosen.runs {
		start, ends := out[at], out[at+1:at+1+r.length]
		at += r.length
		if r.isNull() {
			for i := range ends {
				ends[i] = start
			}
			continue
		}
		move := start - offsets[r.from]
		for i, end := range offsets[r.from+1:][:len(ends)] {
			ends[i] = end + move
		}
		if out[at] < start {
			panic(tooLarge)
		}
	}
	return buffer, int(out[at])
}

func takeBytes[O int32 | int64](t *taker, from arrow.ArrayData, base int, chosen selection) []*memory.Buffer {
	offsets, source := offsetsOf[O](from, base), bytesOf(from, 2)
	taken, size := takeOffsets(t, offsets, chosen)
	values := t.allocate(size)
	out, at := values.Bytes(), 0
	gatherBytes(out, source, offsets, chosen.scattered)
	for _, r := range chosen.runs {
		if !r.isNull() {
			at += copy(out[at:], source[offsets[r.from]:offsets[r.from+r.length]])
		}
	}
	return []*memory.Buffer{taken, values}
}

func takeLists[O int32 | int64](t *taker, from arrow.ArrayData, base int, chosen selection) ([]*memory.Buffer, []arrow.ArrayData) {
	offsets := offsetsOf[O](from, base)
	taken, size := takeOffsets(t, offsets, chosen)
	var inner selection
	switch {
	case size == 0:
	case hasShortLists(len(chosen.scattered), size, from.Children()[0].Len()):
		inner = selection{scattered: gatherElements(offsets, chosen.scattered, size), length: size}
	default:
		inner = elements(offsets, chosen)
	}
	return []*memory.Buffer{taken}, []arrow.ArrayData{t.data(from.Children()[0], 0, inner)}
}
