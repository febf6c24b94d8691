// Package arrowv18 hands karrow's Arrow v17 batches to libraries that take
// github.com/apache/arrow-go/v18, such as DuckDB's driver, ADBC and iceberg-go.
//
// No data is copied. Each v18 buffer holds a reference to the v17 buffer whose
// bytes it shows, so the two sides may be released in any order.
package arrowv18

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	arrow17 "github.com/apache/arrow/go/v17/arrow"
	memory17 "github.com/apache/arrow/go/v17/arrow/memory"
)

// Record borrows a batch and returns a v18 batch over the same memory, which the
// caller owns and must release. It fails only where [Schema] does.
func Record(record arrow17.Record) (arrow.RecordBatch, error) {
	schema, err := Schema(record.Schema())
	if err != nil {
		return nil, err
	}
	return shareRecord(record, schema), nil
}

func shareRecord(record arrow17.Record, schema *arrow.Schema) arrow.RecordBatch {
	columns := make([]arrow.Array, record.NumCols())
	for i, column := range record.Columns() {
		data := shareData(column.Data(), schema.Field(i).Type)
		columns[i] = array.MakeFromData(data)
		data.Release()
	}
	defer releaseAll(columns)
	return array.NewRecordBatch(schema, columns, record.NumRows())
}

func shareData(data arrow17.ArrayData, dataType arrow.DataType) *array.Data {
	buffers := make([]*memory.Buffer, len(data.Buffers()))
	for i, buffer := range data.Buffers() {
		if buffer != nil {
			buffer.Retain()
			buffers[i] = memory.NewBufferWithAllocator(buffer.Bytes(), &loan{buffer})
			defer buffers[i].Release()
		}
	}
	if dictionaryType, ok := dataType.(*arrow.DictionaryType); ok {
		dictionary := shareData(data.Dictionary(), dictionaryType.ValueType)
		defer dictionary.Release()
		return array.NewDataWithDictionary(dataType, data.Len(), buffers, data.NullN(), data.Offset(), dictionary)
	}
	var children []arrow.ArrayData
	if nested, ok := dataType.(arrow.NestedType); ok {
		for i, field := range nested.Fields() {
			children = append(children, shareData(data.Children()[i], field.Type))
		}
	}
	defer releaseAll(children)
	return array.NewData(dataType, data.Len(), buffers, children, data.NullN(), data.Offset())
}

func releaseAll[T interface{ Release() }](values []T) {
	for _, value := range values {
		value.Release()
	}
}

// A loan poses as the allocator of one v18 buffer, to learn when that is released.
type loan struct{ owner *memory17.Buffer }

func (*loan) Allocate(size int) []byte { return memory.NewGoAllocator().Allocate(size) }

// Reallocate moves the bytes, as those beyond the loan are not ours to grow into.
func (l *loan) Reallocate(size int, old []byte) []byte {
	moved := l.Allocate(size)
	copy(moved, old)
	return moved
}

func (l *loan) Free([]byte) {
	if l.owner != nil {
		l.owner.Release()
		l.owner = nil
	}
}
