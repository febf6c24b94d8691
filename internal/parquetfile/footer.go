package parquetfile

import "encoding/binary"

const magic = "PAR1"

// describeGroup adds a row group that starts at offset to the footer's list.
func describeGroup(t *thrift, columns []column, rows, offset int64) {
	var plainBytes, storedBytes int64
	t.structElement(func() {
		t.list(1, thriftStruct, len(columns))
		for i := range columns {
			c := &columns[i]
			t.structElement(func() {
				t.i64(2, 0) // required, but no longer used
				t.nested(3, func() { c.describe(t, offset+storedBytes) })
			})
			plainBytes, storedBytes = plainBytes+c.plainBytes, storedBytes+c.storedBytes
		}
		t.i64(2, plainBytes)
		t.i64(3, rows)
		t.i64(5, offset)
		t.i64(6, storedBytes)
	})
}

func (c *column) describe(t *thrift, offset int64) {
	encodings := []int32{plainEncoding, levelEncoding, dictionaryEncoding}
	if c.dictionaryPage == nil {
		encodings = encodings[:2]
	}
	t.i32(1, c.physical)
	t.list(2, thriftI32, len(encodings))
	for _, encoding := range encodings {
		t.intElement(int64(encoding))
	}
	t.list(3, thriftBinary, len(c.path))
	for _, name := range c.path {
		t.textElement(name)
	}
	t.i32(4, c.codec.id)
	t.i64(5, c.levelCount)
	t.i64(6, c.plainBytes)
	t.i64(7, c.storedBytes)
	t.i64(9, offset+int64(len(c.dictionaryPage)))
	if c.dictionaryPage != nil {
		t.i64(11, offset)
	}
	if c.maxRepetition > 0 {
		return
	}
	t.nested(12, func() {
		if t.i64(3, c.nulls); c.bounds.known && !c.bounds.spoilt {
			t.text(5, string(c.bounds.greatest))
			t.text(6, string(c.bounds.least))
		}
	})
}

// footer is all that follows the last row group.
func (f *Format) footer(groups []byte, groupCount int, rows int64) []byte {
	t := thrift{bytes: make([]byte, 0, len(f.elements.bytes)+len(groups)+len(f.arrowSchema)+3*len(f.leaves)+128)}
	t.structElement(func() {
		t.i32(1, 1)
		t.list(2, thriftStruct, f.elementCount)
		t.bytes = append(t.bytes, f.elements.bytes...)
		t.i64(3, rows)
		t.list(4, thriftStruct, groupCount)
		t.bytes = append(t.bytes, groups...)
		t.list(5, thriftStruct, 1)
		t.structElement(func() {
			t.text(1, "ARROW:schema")
			t.text(2, f.arrowSchema)
		})
		t.text(6, "karrow version 1")
		// Without this, readers may not trust the bounds.
		t.list(7, thriftStruct, len(f.leaves))
		for range f.leaves {
			t.structElement(func() { t.marker(1) })
		}
	})
	return append(binary.LittleEndian.AppendUint32(t.bytes, uint32(len(t.bytes))), magic...)
}
