package parquetfile

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
)

const magic = "PAR1"

// finishedGroup is what a row group leaves for the end of the file. Its entry in the
// footer cannot be made sooner, as it points to the page index.
type finishedGroup struct {
	rows, offset int64
	total        amount
	// chunks has, for each chunk, the sizes of its two indexes and its metadata, and then that metadata.
	chunks, columnIndexes, offsetIndexes extent
}

func (g *finishedGroup) extents() [3]*extent {
	return [3]*extent{&g.chunks, &g.columnIndexes, &g.offsetIndexes}
}

// describe asks for each chunk in turn, so that it need not hold them all.
func (g *finishedGroup) describe(f *Format, shelf Shelf, chunk func(leaf int) *column) (err error) {
	var chunks, columnIndexes, offsetIndexes, metadata thrift
	for leaf := range f.leaves {
		c, offset := chunk(leaf), g.offset+g.total.stored
		columnIndexAt, offsetIndexAt := len(columnIndexes.bytes), len(offsetIndexes.bytes)
		c.writeColumnIndex(&columnIndexes)
		c.writeOffsetIndex(&offsetIndexes, offset)
		metadata = thrift{bytes: metadata.bytes[:0]}
		c.describe(&metadata, f.codec.id, offset)
		for _, size := range []int{len(columnIndexes.bytes) - columnIndexAt, len(offsetIndexes.bytes) - offsetIndexAt, len(metadata.bytes)} {
			chunks.intElement(int64(size))
		}
		chunks.bytes = append(chunks.bytes, metadata.bytes...)
		g.total.add(c.sealed)
	}
	for i, made := range []thrift{chunks, columnIndexes, offsetIndexes} {
		if err == nil {
			*g.extents()[i], err = keep(shelf, made.bytes)
		}
	}
	return err
}

// entry describes the group in the footer, given its chunks and where its indexes start.
func (g *finishedGroup) entry(leaves int, chunks []byte, columnIndexAt, offsetIndexAt int64) []byte {
	nextSize := func() int64 {
		size, length := binary.Varint(chunks)
		chunks = chunks[length:]
		return size
	}
	var t thrift
	t.structElement(func() {
		t.list(rowGroupColumns, thriftStruct, leaves)
		for range leaves {
			columnIndex, offsetIndex, metadata := nextSize(), nextSize(), nextSize()
			t.structElement(func() {
				t.i64(chunkFileOffset, 0) // required, but no longer used
				t.nested(chunkMetaData, func() { t.bytes = append(t.bytes, chunks[:metadata]...) })
				t.i64(chunkOffsetIndexOffset, offsetIndexAt)
				t.i32(chunkOffsetIndexLength, int32(offsetIndex))
				if columnIndex > 0 {
					t.i64(chunkColumnIndexOffset, columnIndexAt)
					t.i32(chunkColumnIndexLength, int32(columnIndex))
				}
			})
			chunks, columnIndexAt, offsetIndexAt = chunks[metadata:], columnIndexAt+columnIndex, offsetIndexAt+offsetIndex
		}
		t.i64(rowGroupTotalByteSize, g.total.plain)
		t.i64(rowGroupNumRows, g.rows)
		t.i64(rowGroupFileOffset, g.offset)
		t.i64(rowGroupCompressedSize, g.total.stored)
	})
	return t.bytes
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

// footer lacks the groups' entries, which go between its two parts.
func (f *Format) footer(groupCount int, rows int64) (before, after []byte) {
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
	return t.bytes[:gap], t.bytes[gap:]
}

// writeEnd writes all that follows the last row group.
func (w *Writer) writeEnd() {
	columnIndexAt := w.written
	for i := range w.finished {
		w.place(&w.finished[i].columnIndexes)
	}
	offsetIndexAt := w.written
	for i := range w.finished {
		w.place(&w.finished[i].offsetIndexes)
	}
	footerAt := w.written
	before, after := w.format.footer(len(w.finished), w.rows)
	w.write(before)
	for _, g := range w.finished {
		chunks, err := g.chunks.recall(w.shelf)
		if err != nil {
			w.err = cmp.Or(w.err, err)
			return
		}
		w.write(g.entry(len(w.format.leaves), chunks, columnIndexAt, offsetIndexAt))
		chunks.free()
		columnIndexAt, offsetIndexAt = columnIndexAt+g.columnIndexes.size, offsetIndexAt+g.offsetIndexes.size
	}
	w.write(after)
	size := w.written - footerAt
	if size > math.MaxInt32 {
		w.err = cmp.Or(w.err, errors.New("the Parquet file needs a footer of more than 2 GiB"))
	}
	w.write(append(binary.LittleEndian.AppendUint32(nil, uint32(size)), magic...))
}
