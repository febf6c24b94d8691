package columns

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// Memory from the allocator may hold anything: every byte in use is written.

// seal hands the first used bytes of an allocation over to Arrow. A mostly
// empty allocation is swapped for a smaller one, since callers may keep batches.
func seal(mem memory.Allocator, allocation []byte, used int) *memory.Buffer {
	const tolerated = 4 << 10
	if len(allocation) > 2*used+tolerated {
		smaller := mem.Allocate(max(used, 1))
		copy(smaller, allocation[:used])
		mem.Free(allocation)
		allocation = smaller
	}
	buffer := memory.NewBufferWithAllocator(allocation, mem)
	buffer.ResizeNoShrink(used)
	return buffer
}

// newData takes over the buffers and children.
func newData(dataType arrow.DataType, rows, nullCount int, children []arrow.ArrayData, buffers ...*memory.Buffer) *array.Data {
	data := array.NewData(dataType, rows, buffers, children, nullCount, 0)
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

// nullRows lists the null rows of a column. Most columns have none, and then
// get no bitmap.
type nullRows []int32

func (n *nullRows) finish(mem memory.Allocator, rows int) (bitmap *memory.Buffer, count int) {
	if len(*n) == 0 {
		return nil, 0
	}
	bits := mem.Allocate(int(bitutil.BytesForBits(int64(rows))))
	memory.Set(bits, 0xff)
	for _, row := range *n {
		bitutil.ClearBit(bits, int(row))
	}
	count, *n = len(*n), (*n)[:0]
	return seal(mem, bits, len(bits)), count
}

// numbers is a fixed-width buffer.
type numbers[T int32 | int64] struct {
	allocation []byte
	values     []T
}

func (n *numbers[T]) width() int {
	var one [1]T
	return len(arrow.GetBytes(one[:]))
}

// reserve makes room for count values, keeping those already written.
func (n *numbers[T]) reserve(mem memory.Allocator, count int) {
	if n.allocation == nil {
		n.allocation = mem.Allocate(count * n.width())
	} else {
		n.allocation = mem.Reallocate(count*n.width(), n.allocation)
	}
	n.values = arrow.GetData[T](n.allocation)
}

func (n *numbers[T]) finish(mem memory.Allocator, count int) *memory.Buffer {
	buffer := seal(mem, n.allocation, count*n.width())
	*n = numbers[T]{}
	return buffer
}

// repeat fills values with its first period elements.
func repeat[T any](values []T, period int) {
	for done := period; done < len(values); done *= 2 {
		copy(values[done:], values[:done])
	}
}

// binaryColumn is a column of bytes or text.
type binaryColumn struct {
	offsets numbers[int32]
	data    []byte
	used    int
	nulls   nullRows
}

func (c *binaryColumn) begin(mem memory.Allocator, rows, bytes int) {
	c.offsets.reserve(mem, rows+1)
	c.offsets.values[0] = 0
	c.data, c.used = mem.Allocate(max(bytes, 1)), 0
}

func (c *binaryColumn) set(mem memory.Allocator, row int, value []byte) {
	if value == nil {
		c.nulls = append(c.nulls, int32(row))
	}
	end := c.used + len(value)
	if end > len(c.data) {
		c.data = mem.Reallocate(max(end, len(c.data)*3/2), c.data)
	}
	copy(c.data[c.used:end], value)
	c.used = end
	c.offsets.values[row+1] = int32(end)
}

// push is set for a column whose number of rows is not known beforehand.
func (c *binaryColumn) push(mem memory.Allocator, row int, value []byte) {
	if row+1 >= len(c.offsets.values) {
		c.offsets.reserve(mem, 2*(row+1))
	}
	c.set(mem, row, value)
}

func (c *binaryColumn) finish(mem memory.Allocator, dataType arrow.DataType, rows int) *array.Data {
	used := int(c.offsets.values[rows])
	c.nulls = slices.DeleteFunc(c.nulls, func(row int32) bool { return int(row) >= rows })
	bitmap, nullCount := c.nulls.finish(mem, rows)
	data := seal(mem, c.data, used)
	c.data = nil
	return newData(dataType, rows, nullCount, nil, bitmap, c.offsets.finish(mem, rows+1), data)
}
