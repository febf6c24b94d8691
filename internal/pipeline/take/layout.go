package take

import (
	"github.com/apache/arrow/go/v17/arrow"
)

// layout is how a type's values lie in memory.
type layout int

const (
	otherLayout layout = iota
	bitLayout
	fixedLayout
	bytesLayout
	largeBytesLayout
	listLayout
	largeListLayout
	structLayout
)

func storageOf(dataType arrow.DataType) arrow.DataType {
	if extension, ok := dataType.(arrow.ExtensionType); ok {
		return extension.StorageType()
	}
	return dataType
}

func layoutOf(dataType arrow.DataType) layout {
	dataType = storageOf(dataType)
	switch dataType.ID() {
	case arrow.BOOL:
		return bitLayout
	case arrow.STRING, arrow.BINARY:
		return bytesLayout
	case arrow.LARGE_STRING, arrow.LARGE_BINARY:
		return largeBytesLayout
	case arrow.LIST, arrow.MAP:
		return listLayout
	case arrow.LARGE_LIST:
		return largeListLayout
	case arrow.STRUCT:
		return structLayout
	}
	if _, ok := dataType.(arrow.FixedWidthDataType); ok {
		return fixedLayout
	}
	return otherLayout
}

func widthOf(dataType arrow.DataType) int {
	return storageOf(dataType).(arrow.FixedWidthDataType).BitWidth() / 8
}

func bytesOf(data arrow.ArrayData, buffer int) []byte {
	if data.Buffers()[buffer] == nil {
		return nil
	}
	return data.Buffers()[buffer].Bytes()
}

func offsetsOf[O int32 | int64](data arrow.ArrayData, base int) []O {
	return arrow.GetData[O](bytesOf(data, 1))[base:]
}
