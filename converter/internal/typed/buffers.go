package typed

import (
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// reservation is memory from the allocator that a column appends to. Appends
// are Go's own, so that they inline; one that outgrows the reservation moves to
// the heap, and seal copies it back. The next batch then reserves enough.
type reservation struct {
	buffer   *memory.Buffer
	lastSize int
}

func (r *reservation) reserve(mem memory.Allocator, size int) []byte {
	r.buffer = allocate(mem, size)
	return r.buffer.Bytes()[:0:size]
}

// seal returns a buffer that holds written, for the caller to release.
func (r *reservation) seal(mem memory.Allocator, written []byte) *memory.Buffer {
	buffer := r.buffer
	r.buffer, r.lastSize = nil, len(written)
	if unsafe.SliceData(written) == unsafe.SliceData(buffer.Bytes()) {
		buffer.ResizeNoShrink(len(written))
		return buffer
	}
	buffer.Release()
	buffer = allocate(mem, len(written))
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

// begin starts a batch. batchRows is the root's length, and rows the column's
// own, or 0 under a list, where only the last batch gives a hint.
func (c *Column) begin(mem memory.Allocator, batchRows, rows int) {
	expect := func(r reservation) int {
		size := int(int64(r.lastSize) * int64(batchRows) / int64(max(c.lastBatchRows, 1)))
		return min(size+size/8, maxGuess) + 64
	}
	if width := max(c.Width, 4*btoi(c.hasOffsets)); width > 0 {
		size := (rows + 1) * width
		if rows == 0 {
			size = expect(c.valuesMemory)
		}
		c.setValues(c.valuesMemory.reserve(mem, size))
	}
	if c.hasOffsets {
		c.int32s, rows = append(c.int32s, 0), 0
		if c.Children == nil {
			c.data = c.dataMemory.reserve(mem, expect(c.dataMemory))
		}
	}
	c.lastBatchRows = batchRows
	for _, child := range c.Children {
		child.begin(mem, batchRows, rows)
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

// reset drops whatever the batch still holds.
func (c *Column) reset() {
	c.valuesMemory.release()
	c.dataMemory.release()
	c.int64s, c.int32s, c.bytes, c.data = nil, nil, nil, nil
	c.nulls, c.rows, c.overflowed = c.nulls[:0], 0, false
	for _, child := range c.Children {
		child.reset()
	}
}

func (c *Column) fitsOffsets() bool {
	c.noteOverflow()
	for _, child := range c.Children {
		if !child.fitsOffsets() {
			return false
		}
	}
	return !c.overflowed
}

// finish hands the batch's buffers over to Arrow.
func (c *Column) finish(mem memory.Allocator) arrow.ArrayData {
	buffers := append(make([]*memory.Buffer, 0, 3), c.validity(mem))
	if c.ID == arrow.BOOL {
		c.bytes = packBits(c.bytes)
	}
	if c.valuesMemory.buffer != nil {
		buffers = append(buffers, c.valuesMemory.seal(mem, c.values()))
	}
	if c.dataMemory.buffer != nil {
		buffers = append(buffers, c.dataMemory.seal(mem, c.data))
	}
	children := make([]arrow.ArrayData, len(c.Children))
	for i, child := range c.Children {
		children[i] = child.finish(mem)
	}
	if mapType, ok := c.Type.(*arrow.MapType); ok {
		children = []arrow.ArrayData{adopt(mapType.Elem(), children[0].Len(), []*memory.Buffer{nil}, children, 0)}
	}
	return adopt(c.Type, c.rows, buffers, children, len(c.nulls))
}

// adopt makes array data that takes over the caller's references.
func adopt(dataType arrow.DataType, rows int, buffers []*memory.Buffer, children []arrow.ArrayData, nulls int) arrow.ArrayData {
	data := array.NewData(dataType, rows, buffers, children, nulls, 0)
	for _, buffer := range buffers {
		if buffer != nil {
			buffer.Release()
		}
	}
	for _, child := range children {
		child.Release()
	}
	return data
}

func (c *Column) validity(mem memory.Allocator) *memory.Buffer {
	if len(c.nulls) == 0 || c.ID == arrow.NULL {
		return nil
	}
	buffer := allocate(mem, int(bitutil.BytesForBits(int64(c.rows))))
	bits := buffer.Bytes()
	memory.Set(bits, 0xff)
	for _, row := range c.nulls {
		bits[row>>3] &^= 1 << (row & 7)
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
