package take

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/internal/base/recycle"
)

// nulls is array.MakeArrayOfNull, but all the columns of a result share their memory.
func (t *taker) nulls(dataType arrow.DataType, length int) arrow.ArrayData {
	shape := layoutOf(dataType)
	if shape == otherLayout || dataType.ID() == arrow.DICTIONARY {
		return dataOf(array.MakeArrayOfNull(clearing{t.mem}, dataType, length))
	}
	buffers := []*memory.Buffer{t.zeroed((length + 7) / 8)}
	var children []arrow.ArrayData
	switch shape {
	case bitLayout:
		buffers = append(buffers, t.zeroed((length+7)/8))
	case fixedLayout:
		buffers = append(buffers, t.zeroed(length*widthOf(dataType)))
	case bytesLayout, listLayout:
		buffers = append(buffers, t.zeroed((length+1)*arrow.Int32SizeBytes))
	case largeBytesLayout, largeListLayout:
		buffers = append(buffers, t.zeroed((length+1)*arrow.Int64SizeBytes))
	}
	switch nested := storageOf(dataType).(type) {
	case arrow.BinaryDataType:
		buffers = append(buffers, t.zeroed(0))
	case arrow.ListLikeType:
		children = append(children, t.nulls(nested.Elem(), 0))
	case *arrow.StructType:
		for i := range nested.NumFields() {
			children = append(children, t.nulls(nested.Field(i).Type, length))
		}
	}
	return recycle.Adopt(dataType, length, length, buffers, children)
}

func (t *taker) zeroed(size int) *memory.Buffer {
	if t.zeros == nil || t.zeros.Len() < size {
		t.release()
		t.zeros = t.allocate(size)
		clear(t.zeros.Bytes())
	}
	return memory.SliceBuffer(t.zeros, 0, size)
}

// clearing gives Arrow's own code the zeroed memory that it counts on.
type clearing struct{ memory.Allocator }

func (c clearing) Allocate(size int) []byte {
	buffer := c.Allocator.Allocate(size)
	clear(buffer)
	return buffer
}

func (c clearing) Reallocate(size int, old []byte) []byte {
	buffer := c.Allocator.Reallocate(size, old)
	clear(buffer[min(len(old), size):])
	return buffer
}
