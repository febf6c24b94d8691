package widening

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

const (
	// LargeKey is in the metadata of an inferred BIGINT that has held a number of over
	// ExactDigits. Readers would round those if the column became a DOUBLE.
	LargeKey = "karrow.large"
	// ExactDigits always fit a DOUBLE.
	ExactDigits = 15
	leastLarge  = 1e15
)

// IsLarge reports whether a field has [LargeKey].
func IsLarge(field arrow.Field) bool { return field.Metadata.FindKey(LargeKey) >= 0 }

// ShowsLarge reports whether a decoded column has a large integer in a field that is not marked so.
func ShowsLarge(column arrow.Array) bool {
	return column != nil && showsLarge(column.Data())
}

func showsLarge(data arrow.ArrayData) bool {
	if data.NullN() == data.Len() {
		return false
	}
	switch t := data.DataType().(type) {
	case *arrow.Int64Type:
		integers := array.NewInt64Data(data)
		defer integers.Release()
		return slices.ContainsFunc(integers.Int64Values(), func(n int64) bool { return n >= leastLarge || n <= -leastLarge })
	case arrow.NestedType:
		for i, field := range t.Fields() {
			if !IsLarge(field) && showsLarge(data.Children()[i]) {
				return true
			}
		}
	}
	return false
}
