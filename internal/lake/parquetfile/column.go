package parquetfile

import (
	"fmt"
	"hash/crc32"
	"math"
	"math/bits"
	"strings"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/internal/base/recycle"
)

const (
	// A page ends, between two rows, at either of these.
	pageBytes  = 256 << 10
	pageLevels = 64 << 10
	// spelledBytes ends a page of indexes by the size of the values that they stand for,
	// which is what abandoning the dictionary takes.
	spelledBytes = 4 * pageBytes
)

// column is a leaf's chunk of the open row group.
type column struct {
	*leaf
	codec *codec

	// The open page. With a dictionary, its values are indexes of 16 bits.
	definitions, repetitions levels
	values                   buffer
	dictionary               *dictionary
	spelled                  int

	// The finished pages, compressed and behind their headers.
	dictionaryPage []byte
	shelved        []shelvedPage // they come before pages
	pages          [][]byte
	pageMemory     int
	levelCount     int64
	plainBytes     int64
	storedBytes    int64

	nulls  int64
	bounds bounds
	// fault says why a value could not be written.
	fault string
}

type shelvedPage struct{ at, size int64 }

func newColumn(l *leaf, compression *codec) column {
	c := column{leaf: l, codec: compression}
	if l.physical == byteArrayType {
		c.dictionary = newDictionary()
	}
	return c
}

// addLevels adds count entries. The first has its own repetition level.
func (c *column) addLevels(definition, first, rest uint8, count int) {
	c.definitions.add(definition, count)
	if c.maxRepetition > 0 {
		c.repetitions.add(first, 1)
		c.repetitions.add(rest, count-1)
	}
}

func (c *column) addValues(values arrow.Array, from, until int, first uint8) {
	if c.dictionary != nil && !c.dictionary.takes(until-from) {
		c.abandonDictionary()
	}
	c.addLevels(c.maxDefinition, first, c.maxRepetition, until-from)
	c.add(c, values, from, until)
}

// abandonDictionary spells the open page's values out. Finished pages keep their dictionary.
func (c *column) abandonDictionary() {
	indexes, d := c.values, c.dictionary
	c.values = nil
	for _, index := range arrow.GetData[uint16](indexes) {
		entry := d.page[d.starts[index]:d.starts[int(index)+1]]
		copy(c.values.extend(len(entry)), entry)
	}
	indexes.free()
	c.endDictionary()
}

func (c *column) endDictionary() {
	if d := c.dictionary; c.hasPages() {
		c.bounds.cover(c.order, d.page)
		c.dictionaryPage = c.seal(d.page, dictionaryPageType, func(t *thrift) {
			t.nested(pageDictionaryHeader, func() {
				t.i32(dictionaryPageNumValues, int32(d.entries()))
				t.i32(dictionaryPageEncoding, plainEncoding)
			})
		})
	}
	c.dictionary.page.free()
	c.dictionary = nil
}

func (c *column) hasPages() bool { return c.levelCount > 0 }

func (c *column) pageIsFull() bool {
	return len(c.values) >= pageBytes || c.definitions.count >= pageLevels || c.spelled >= spelledBytes
}

func (c *column) endPage() {
	count := c.definitions.count
	if count == 0 {
		return
	}
	d := c.dictionary
	savesNothing := d != nil && (d.entries() == 0 || d.entries() == d.lookUps)
	if savesNothing && !c.hasPages() {
		c.abandonDictionary()
	}
	scratch := recycle.Get(len(c.values) + 2*count + 64)
	defer recycle.Put(scratch)
	page := c.definitions.moveTo(c.repetitions.moveTo(scratch[:0], c.maxRepetition), c.maxDefinition)
	encoding := plainEncoding
	switch {
	case c.dictionary != nil:
		width := max(bits.Len(uint(c.dictionary.entries()-1)), 1)
		page, encoding = appendHybrid(append(page, byte(width)), arrow.GetData[uint16](c.values), width), dictionaryEncoding
	case c.physical == booleanType:
		page = appendPacked(page, c.values, 1)
	default:
		c.bounds.cover(c.order, c.values)
		page = append(page, c.values...)
	}
	c.values, c.spelled, c.levelCount = c.values[:0], 0, c.levelCount+int64(count)
	c.pages = append(c.pages, c.seal(page, dataPageType, func(t *thrift) {
		t.nested(pageDataHeader, func() {
			t.i32(dataPageNumValues, int32(count))
			t.i32(dataPageEncoding, encoding)
			t.i32(dataPageDefinitionEncoding, levelEncoding)
			t.i32(dataPageRepetitionEncoding, levelEncoding)
		})
	}))
}

// seal compresses a page, and puts its header in front.
func (c *column) seal(page []byte, kind int32, details func(*thrift)) []byte {
	if !c.fits(page) {
		return nil
	}
	scratch := recycle.Get(len(page) + len(page)/6 + 64)
	defer recycle.Put(scratch)
	compressed := c.codec.compress(scratch, page)
	if !c.fits(compressed) {
		return nil
	}
	header := thrift{bytes: make([]byte, 0, 48)}
	header.structElement(func() {
		header.i32(pageType, kind)
		header.i32(pageUncompressedSize, int32(len(page)))
		header.i32(pageCompressedSize, int32(len(compressed)))
		header.i32(pageCRC, int32(crc32.ChecksumIEEE(compressed)))
		details(&header)
	})
	sealed := append(append(recycle.Get(len(header.bytes) + len(compressed))[:0], header.bytes...), compressed...)
	c.plainBytes += int64(len(header.bytes) + len(page))
	c.storedBytes += int64(len(sealed))
	c.pageMemory += cap(sealed)
	return sealed
}

// fits reports whether a page's header can tell its size, and sets the fault if not.
func (c *column) fits(page []byte) bool {
	if len(page) > math.MaxInt32 {
		c.fault = "a row needs a page of more than 2 GiB"
	}
	return c.fault == ""
}

// err tells the fault, after which the column's pages must not be used.
func (c *column) err() error {
	if c.fault == "" {
		return nil
	}
	return fmt.Errorf("column %q: %s", strings.Join(c.path, "."), c.fault)
}

// openBytes is at least what has yet to be compressed.
func (c *column) openBytes() int64 {
	size := len(c.values) + len(c.definitions.each) + len(c.repetitions.each)
	if c.dictionary != nil {
		size += len(c.dictionary.page)
	}
	return int64(size)
}

func (c *column) memory() int64 {
	size := int(unsafe.Sizeof(*c)) + c.pageMemory + cap(c.values) + cap(c.definitions.each) + cap(c.repetitions.each)
	if c.dictionary != nil {
		size += c.dictionary.memory()
	}
	return int64(size)
}

// shelve moves the finished pages out of memory.
func (c *column) shelve(shelf Shelf) error {
	for _, page := range c.pages {
		at, err := shelf.Shelve(page)
		if err != nil {
			return err
		}
		c.shelved, c.pageMemory = append(c.shelved, shelvedPage{at, int64(len(page))}), c.pageMemory-cap(page)
		recycle.Put(page)
	}
	c.pages = nil
	return nil
}

// end finishes the chunk's pages.
func (c *column) end() {
	c.endPage()
	if c.dictionary != nil {
		c.endDictionary()
	}
	c.values.free()
	c.definitions.each.free()
	c.repetitions.each.free()
}
