package typed

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/internal/base/recycle"
)

// sharedZeros is never written, so it takes no memory but its addresses.
var sharedZeros [4 << 20 / 8]int64

// blanks makes a batch's arrays of nothing but nulls. Their buffers are all the same
// zeros, which belong to no allocator, so that releasing them does nothing.
type blanks struct {
	zeros []byte
	made  map[blank]arrow.ArrayData
}

type blank struct {
	dataType arrow.DataType
	rows     int
}

// of returns array data for the caller to release.
func (b *blanks) of(dataType arrow.DataType, rows int) arrow.ArrayData {
	data := b.made[blank{dataType, rows}]
	if data == nil {
		data = b.make(dataType, rows)
		if b.made == nil {
			b.made = map[blank]arrow.ArrayData{}
		}
		b.made[blank{dataType, rows}] = data
	}
	data.Retain()
	return data
}

func (b *blanks) make(dataType arrow.DataType, rows int) arrow.ArrayData {
	buffers := []*memory.Buffer{b.buffer(int(bitutil.BytesForBits(int64(rows))))}
	var children []arrow.ArrayData
	switch t := dataType.(type) {
	case *arrow.NullType:
		return array.NewData(t, rows, []*memory.Buffer{nil}, nil, rows, 0)
	case *arrow.StructType:
		for i := range t.NumFields() {
			children = append(children, b.of(t.Field(i).Type, rows))
		}
	case arrow.ListLikeType:
		buffers, children = append(buffers, b.buffer(4*(rows+1))), append(children, b.of(t.Elem(), 0))
	case arrow.FixedWidthDataType:
		buffers = append(buffers, b.buffer(int(bitutil.BytesForBits(int64(rows)*int64(t.BitWidth())))))
	default:
		buffers = append(buffers, b.buffer(4*(rows+1)), b.buffer(0))
	}
	if rows == 0 {
		buffers[0] = nil
	}
	return recycle.Adopt(dataType, rows, rows, buffers, children)
}

func (b *blanks) buffer(size int) *memory.Buffer {
	if b.zeros == nil {
		b.zeros = cast[byte](sharedZeros[:])
	}
	if size > len(b.zeros) {
		b.zeros = make([]byte, size)
	}
	return memory.NewBufferBytes(b.zeros[:size:size])
}
