package parquetfile

import (
	"encoding/binary"
	"errors"
	"math"
)

const magic = "PAR1"

// describeGroup makes the footer's entry for a row group that starts at offset.
// It asks for each chunk in turn, so that it need not hold them all.
func (f *Format) describeGroup(t *thrift, rows, offset int64, chunk func(leaf int) *column) {
	var total amount
	t.structElement(func() {
		t.list(rowGroupColumns, thriftStruct, len(f.leaves))
		for leaf := range f.leaves {
			c := chunk(leaf)
			t.structElement(func() {
				t.i64(chunkFileOffset, 0) // required, but no longer used
				t.nested(chunkMetaData, func() { c.describe(t, f.codec.id, offset+total.stored) })
			})
			total.add(c.sealed)
		}
		t.i64(rowGroupTotalByteSize, total.plain)
		t.i64(rowGroupNumRows, rows)
		t.i64(rowGroupFileOffset, offset)
		t.i64(rowGroupCompressedSize, total.stored)
	})
}

func (c *column) describe(t *thrift, codecID int32, offset int64) {
	hasDictionary := c.dictionaryPage.size > 0
	encodings := append(make([]int32, 0, 3), plainEncoding, levelEncoding)
	if hasDictionary {
		encodings = append(encodings, dictionaryEncoding)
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
	t.i32(columnCodec, codecID)
	t.i64(columnNumValues, c.levelCount)
	t.i64(columnUncompressedSize, c.sealed.plain)
	t.i64(columnCompressedSize, c.sealed.stored)
	t.i64(columnDataPageOffset, offset+c.dictionaryPage.size)
	if hasDictionary {
		t.i64(columnDictionaryPageOffset, offset)
	}
	if c.maxRepetition > 0 {
		return
	}
	t.nested(columnStatistics, func() {
		t.i64(statisticsNullCount, c.nulls)
		if c.bounds.usable() {
			t.text(statisticsMaxValue, c.bounds.greatest)
			t.text(statisticsMinValue, c.bounds.least)
		}
	})
}

// footer is all that follows the last row group, but for the groups' entries, which go between its two parts.
func (f *Format) footer(groupCount int, groupBytes, rows int64) (before, after []byte, err error) {
	t := thrift{bytes: make([]byte, 0, len(f.elements.bytes)+len(f.arrowSchema)+3*len(f.leaves)+128)}
	var gap int
	t.structElement(func() {
		t.i32(fileVersion, 1)
		t.list(fileSchema, thriftStruct, f.elementCount)
		t.bytes = append(t.bytes, f.elements.bytes...)
		t.i64(fileNumRows, rows)
		t.list(fileRowGroups, thriftStruct, groupCount)
		gap = len(t.bytes)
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
	size := int64(len(t.bytes)) + groupBytes
	if size > math.MaxInt32 {
		return nil, nil, errors.New("the Parquet file needs a footer of more than 2 GiB")
	}
	return t.bytes[:gap], append(binary.LittleEndian.AppendUint32(t.bytes[gap:], uint32(size)), magic...), nil
}
