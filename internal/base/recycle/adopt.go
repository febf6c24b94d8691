package recycle

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// Adopt makes array data that takes over the caller's references, so that its release frees them.
func Adopt(dataType arrow.DataType, rows, nulls int, buffers []*memory.Buffer, children []arrow.ArrayData) *array.Data {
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
