package columns

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// FlatPrefix starts the names of our columns where the value's fields are beside them.
const FlatPrefix = "kafka_"

// Named borrows a batch's column. It is nil if there is none of this name and type.
func Named[A arrow.Array](record arrow.Record, name string) (typed A) {
	if at := record.Schema().FieldIndices(name); len(at) > 0 {
		typed, _ = record.Column(at[0]).(A)
	}
	return typed
}

// BytesAt borrows a cell of a binary or string column. Any other, or a null, gives nil.
func BytesAt(column arrow.Array, index int) []byte {
	binary, ok := column.(array.BinaryLike)
	if !ok || binary.IsNull(index) {
		return nil
	}
	start := binary.ValueOffset64(index)
	end := start + int64(binary.ValueLen(index))
	if start == end {
		return []byte{}
	}
	return binary.Data().Buffers()[2].Bytes()[start:end:end]
}
