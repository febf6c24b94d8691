package columns

import (
	"github.com/apache/arrow/go/v17/arrow"
)

// Size is the bytes in a batch's buffers. A nil batch has none.
func Size(batch arrow.Record) (bytes int64) {
	if batch != nil {
		for _, column := range batch.Columns() {
			bytes += sizeOf(column.Data())
		}
	}
	return bytes
}

func sizeOf(data arrow.ArrayData) (bytes int64) {
	for _, buffer := range data.Buffers() {
		if buffer != nil {
			bytes += int64(buffer.Cap())
		}
	}
	for _, child := range data.Children() {
		bytes += sizeOf(child)
	}
	return bytes
}

// AltersHeaderKeys reports whether a copy of a batch would lack what [RawHeaderKey] gives.
func AltersHeaderKeys(batch arrow.Record) bool {
	built, ok := batch.(*record)
	return ok && len(built.rawHeaderKeys) > 0
}
