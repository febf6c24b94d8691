package typed

import (
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/internal/base/recycle"
)

// reservation is memory from the allocator that a column appends to. Appends
// are Go's own, so that they inline; one that outgrows the reservation moves to
// the heap, and seal copies it back. The next batch then reserves enough.
type reservation struct {
	buffer *memory.Buffer
	// lastSize is what was written for a batch of lastRows records.
	lastSize, lastRows int
}

func (r *reservation) reserve(b *batch, size int) []byte {
	size = b.grant(size)
	r.buffer = allocate(b.mem, size)
	return r.buffer.Bytes()[:0:size]
}

// guess is the size to reserve where only the last batch gives a hint.
func (r *reservation) guess(b *batch) int {
	size := int(int64(r.lastSize) * int64(b.rows) / int64(max(r.lastRows, 1)))
	return min(size+size/8, maxGuess) + 64
}

// seal returns a buffer that holds written, for the caller to release.
func (r *reservation) seal(b *batch, written []byte) *memory.Buffer {
	buffer := r.buffer
	r.buffer, r.lastSize, r.lastRows = nil, len(written), b.rows
	if unsafe.SliceData(written) == unsafe.SliceData(buffer.Bytes()) {
		buffer.ResizeNoShrink(len(written))
		return buffer
	}
	buffer.Release()
	buffer = allocate(b.mem, len(written))
	copy(buffer.Bytes(), written)
	return buffer
}

func (r *reservation) release() {
	if r.buffer != nil {
		r.buffer.Release()
		r.buffer = nil
	}
}

func allocate(mem memory.Allocator, size int) *memory.Buffer {
	buffer := memory.NewResizableBuffer(mem)
	buffer.Resize(size)
	return buffer
}

// wake readies a column for its first value in a batch.
func (c *Column) wake() {
	b := c.batch
	c.rows = 0
	if c.ownBytes > 0 && b.mem != nil {
		size := (b.rows + 1) * c.ownBytes
		if c.inList {
			size = c.valuesMemory.guess(b)
		}
		c.setValues(c.valuesMemory.reserve(b, size))
	}
	if !c.hasOffsets {
		return
	}
	c.int32s = append(c.int32s, 0)
	if c.Children == nil && b.mem != nil {
		c.data = c.dataMemory.reserve(b, c.dataMemory.guess(b))
	}
	for _, child := range c.Children {
		c.awake = append(c.awake, child)
		child.wake()
	}
}

func (c *Column) setValues(room []byte) {
	switch c.unit {
	case 8:
		c.int64s = cast[int64](room)
	case 4:
		c.int32s = cast[int32](room)
	default:
		c.bytes = room
	}
}

// values is the fixed-width values or the offsets, as bytes.
func (c *Column) values() []byte {
	switch c.unit {
	case 8:
		return cast[byte](c.int64s)
	case 4:
		return cast[byte](c.int32s)
	}
	return c.bytes
}

// cast gives the same memory, with its spare capacity, as elements of another width.
func cast[To, From byte | int32 | int64](s []From) []To {
	from, to := int(unsafe.Sizeof(From(0))), int(unsafe.Sizeof(To(0)))
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), cap(s)*from/to)[:len(s)*from/to]
}

// maxGuess bounds what is reserved because one earlier batch had huge rows.
const maxGuess = 4 << 20

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

// maxKeptSpans bounds the room for nulls that a tree of columns keeps between batches.
const maxKeptSpans = 1 << 17

// reset drops whatever the batch still holds.
func (c *Column) reset() {
	c.valuesMemory.release()
	c.dataMemory.release()
	c.int64s, c.int32s, c.bytes, c.data = nil, nil, nil, nil
	c.nulls, c.rows, c.overflowed, c.filler = c.nulls[:0], asleep, false, nil
	if cap(c.nulls) > maxKeptSpans/int(c.batch.columns) {
		c.nulls = nil
	}
	for _, child := range c.awake {
		child.reset()
	}
	c.awake = c.awake[:0]
}

func (c *Column) fitsOffsets() bool {
	c.noteOverflow()
	for _, child := range c.awake {
		if !child.fitsOffsets() {
			return false
		}
	}
	return !c.overflowed
}

// finish hands the batch's buffers over to Arrow, as an array of so many rows.
func (c *Column) finish(rows int) arrow.ArrayData {
	b, nulls := c.batch, rows-max(c.rows, 0)
	for _, run := range c.nulls {
		nulls += int(run.until - run.from)
	}
	if nulls == rows {
		return b.blanks.of(c.result, rows)
	}
	c.padTo(rows)
	buffers := append(make([]*memory.Buffer, 0, 3), c.validity(b.mem))
	if c.ID == arrow.BOOL {
		c.bytes = packBits(c.bytes)
	}
	if c.valuesMemory.buffer != nil {
		buffers = append(buffers, c.valuesMemory.seal(b, c.values()))
	}
	if c.dataMemory.buffer != nil {
		buffers = append(buffers, c.dataMemory.seal(b, c.data))
	}
	childRows := rows
	if c.hasOffsets {
		childRows = c.offset(rows)
	}
	children := make([]arrow.ArrayData, 0, len(c.Children))
	for _, child := range c.Children {
		if !child.Unneeded {
			children = append(children, child.finish(childRows))
		}
	}
	if mapType, ok := c.result.(*arrow.MapType); ok {
		children = []arrow.ArrayData{recycle.Adopt(mapType.Elem(), childRows, 0, []*memory.Buffer{nil}, children)}
	}
	return recycle.Adopt(c.result, rows, nulls, buffers, children)
}

func (c *Column) validity(mem memory.Allocator) *memory.Buffer {
	if len(c.nulls) == 0 || c.ID == arrow.NULL {
		return nil
	}
	buffer := allocate(mem, int(bitutil.BytesForBits(int64(c.rows))))
	bits := buffer.Bytes()
	memory.Set(bits, 0xff)
	for _, run := range c.nulls {
		if run.until == run.from+1 {
			bits[run.from>>3] &^= 1 << (run.from & 7)
		} else {
			bitutil.SetBitsTo(bits, int64(run.from), int64(run.until-run.from), false)
		}
	}
	return buffer
}

// packBits turns a byte a value into a bit a value, in place.
func packBits(values []byte) []byte {
	for start := 0; start < len(values); start += 8 {
		var packed byte
		for bit, value := range values[start:min(start+8, len(values))] {
			packed |= value << (bit & 7)
		}
		values[start/8] = packed
	}
	return values[:(len(values)+7)/8]
}
