package parquetfile

import "encoding/binary"

const magic = "PAR1"

// describeGroup adds a row group that starts at offset to the footer's list.
func describeGroup(t *thrift, columns []column, rows, offset int64) {
	var plainBytes, storedBytes int64
	t.structElement(func() {
		t.list(rowGroupColumns, thriftStruct, len(columns))
		for i := range columns {
			c := &columns[i]
			t.structElement(func() {
				t.i64(chunkFileOffset, 0) // required, but no longer used
				t.nested(chunkMetaData, func() { c.describe(t, offset+storedBytes) })
			})
			plainBytes, storedBytes = plainBytes+c.plainBytes, storedBytes+c.storedBytes
		}
		t.i64(rowGroupTotalByteSize, plainBytes)
		t.i64(rowGroupNumRows, rows)
		t.i64(rowGroupFileOffset, offset)
		t.i64(rowGroupCompressedSize, storedBytes)
	})
}

func (c *column) describe(t *thrift, offset int64) {
	encodings := []int32{plainEncoding, levelEncoding, dictionaryEncoding}
	if c.dictionaryPage == nil {
		encodings = encodings[:2]
	}
	t.i32(columnType, c.physical)
	t.list(columnEncodings, thriftI32, len(encodings))
	for _, encoding := range encodings {
		t.intElement(int64(encoding))
	}
	t.list(columnPath, thriftBinary, len(c.path))
	for _, name := range c.path {
		t.textElement(name)
	}
	t.i32(columnCodec, c.codec.id)
	t.i64(columnNumValues, c.levelCount)
	t.i64(columnUncompressedSize, c.plainBytes)
	t.i64(columnCompressedSize, c.storedBytes)
	t.i64(columnDataPageOffset, offset+int64(len(c.dictionaryPage)))
	if c.dictionaryPage != nil {
		t.i64(columnDictionaryPageOffset, offset)
	}
	if c.maxRepetition > 0 {
		return
	}
	t.nested(columnStatistics, func() {
		t.i64(statisticsNullCount, c.nulls)
		if c.bounds.known && !c.bounds.spoilt {
			t.text(statisticsMaxValue, string(c.bounds.greatest))
			t.text(statisticsMinValue, string(c.bounds.least))
		}
	})
}

// footer is all that follows the last row group.
func (f *Format) footer(groups []byte, groupCount int, rows int64) []byte {
	t := thrift{bytes: make([]byte, 0, len(f.elements.bytes)+len(groups)+len(f.arrowSchema)+3*len(f.leaves)+128)}
	t.structElement(func() {
		t.i32(fileVersion, 1)
		t.list(fileSchema, thriftStruct, f.elementCount)
		t.bytes = append(t.bytes, f.elements.bytes...)
		t.i64(fileNumRows, rows)
		t.list(fileRowGroups, thriftStruct, groupCount)
		t.bytes = append(t.bytes, groups...)
		t.list(fileKeyValues, thriftStruct, 1)
		t.structElement(func() {
			t.text(keyValueKey, "ARROW:schema")
			t.text(keyValueValue, f.arrowSchema)
		})
		t.text(fileCreatedBy, "karrow version 1")
		// Without this, readers may not trust the bounds.
		t.list(fileColumnOrders, thriftStruct, len(f.leaves))
		for range f.leaves {
			t.structElement(func() { t.marker(columnOrderTypeDefined) })
		}
	})
	return append(binary.LittleEndian.AppendUint32(t.bytes, uint32(len(t.bytes))), magic...)
}
