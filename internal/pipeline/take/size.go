package take

import "github.com/apache/arrow/go/v17/arrow"

// Size is about the bytes that a copy of one row takes. It tells a caller how often it may repeat the row.
func Size(a arrow.Array, row int) int { return size(a.Data(), row, 1) }

func size(data arrow.ArrayData, from, length int) (bytes int) {
	if length == 0 {
		return 0
	}
	base := data.Offset() + from
	switch layoutOf(data.DataType()) {
	case fixedLayout:
		return length * widthOf(data.DataType())
	case bytesLayout, listLayout:
		return sizeWithOffsets(data, offsetsOf[int32](data, base), length)
	case largeBytesLayout, largeListLayout:
		return sizeWithOffsets(data, offsetsOf[int64](data, base), length)
	case structLayout:
		for _, child := range data.Children() {
			bytes += size(child, base, length)
		}
	}
	return bytes + length
}

func sizeWithOffsets[O int32 | int64](data arrow.ArrayData, offsets []O, length int) int {
	inner := int(offsets[length] - offsets[0])
	if len(data.Children()) > 0 {
		inner = size(data.Children()[0], int(offsets[0]), inner)
	}
	return length*arrow.Int32SizeBytes + inner
}
