package parquetfile

import (
	"errors"
	"hash/crc32"
	"math"
)

// headerRoom is more than any page's header.
const headerRoom = 64

var errPageTooLarge = errors.New("a row needs a page of more than 2 GiB")

// content is what a page is made from.
type content struct {
	definitions, repetitions levels
	values                   values
	// continued counts the levels that start no row.
	continued int
}

func (c *content) size() int {
	return c.values.plainBytes() + len(c.definitions.encoded) + len(c.repetitions.encoded)
}

func (c *content) memory() int {
	return c.values.memory() + cap(c.definitions.encoded) + cap(c.repetitions.encoded)
}

// page is the job of encoding and compressing some content. It can run beside the writer
// and beside other pages, even of its own column.
type page struct {
	content
	leaf  *leaf
	codec *codec
	shelf Shelf // nil if the result is to stay in memory
	// last closes the dictionary.
	last bool

	// A column's pages take turns with its dictionary, which is nil if it has none. This page
	// has it from when turn is closed until it closes done. A nil channel means nobody waits.
	dictionary *dictionary
	turn       <-chan struct{}
	done       chan struct{}

	// The results.
	data    dataPage
	entries sealedPage
	// dictionaryLeft is what the dictionary amounts to after this page.
	dictionaryLeft   amount
	dictionaryClosed bool
	err              error
}

// sealedPage is compressed, and behind its header. The zero value is no page.
type sealedPage struct {
	extent
	plainBytes int64
}

// dataPage has what the page index tells too.
type dataPage struct {
	sealedPage
	rows, values, nulls int32
	bounds              bounds
}

func (p *page) encode() {
	count, present := p.definitions.count, p.values.count()
	p.data = dataPage{rows: int32(count - p.continued), values: int32(present), nulls: int32(count - present), bounds: boundsOf(p.leaf.order, &p.values)}
	body := newBuffer(p.size() + headerRoom + overrun)
	defer body.free()
	if count > 0 {
		p.repetitions.moveTo(&body)
		p.definitions.moveTo(&body)
	}
	encoding := p.writeValues(&body)
	p.values.free()
	if count == 0 {
		return
	}
	p.data.sealedPage = p.seal(body, dataPageType, func(t *thrift) {
		t.nested(pageDataHeader, func() {
			t.i32(dataPageNumValues, int32(count))
			t.i32(dataPageEncoding, encoding)
			t.i32(dataPageDefinitionEncoding, levelEncoding)
			t.i32(dataPageRepetitionEncoding, levelEncoding)
		})
	})
}

func (p *page) writeValues(body *buffer) (encoding int32) {
	if p.dictionary != nil && p.writeIndexes(body) {
		return dictionaryEncoding
	}
	if p.leaf.physical == booleanType {
		writePacked(body, p.values.data, 1)
	} else {
		p.values.writePlain(body)
	}
	return plainEncoding
}

// writeIndexes uses the dictionary if that is the smallest way. Once a page has not, no later one does.
func (p *page) writeIndexes(body *buffer) (written bool) {
	if p.turn != nil {
		<-p.turn
	}
	if p.done != nil {
		defer close(p.done)
	}
	d := p.dictionary
	written = !d.closed && d.writeIndexes(body, &p.values)
	if p.last || !written {
		p.sealEntries()
		d.close()
	}
	size := int64(d.entries.plainBytes())
	p.dictionaryLeft, p.dictionaryClosed = amount{memory: int64(d.memory()), plain: size, stored: size}, d.closed
	return written
}

func (p *page) sealEntries() {
	entries := &p.dictionary.entries
	if entries.count() == 0 {
		return
	}
	var body buffer
	defer body.free()
	entries.writePlain(&body)
	p.entries = p.seal(body, dictionaryPageType, func(t *thrift) {
		t.nested(pageDictionaryHeader, func() {
			t.i32(dictionaryPageNumValues, int32(entries.count()))
			t.i32(dictionaryPageEncoding, plainEncoding)
		})
	})
}

func (p *page) seal(body []byte, kind int32, details func(*thrift)) sealedPage {
	if !p.fits(body) {
		return sealedPage{}
	}
	scratch := newBuffer(2*headerRoom + len(body) + len(body)/6)
	defer scratch.free()
	compressed := p.codec.compress(scratch[headerRoom:cap(scratch)], body)
	if !p.fits(compressed) {
		return sealedPage{}
	}
	header := thrift{bytes: scratch[:0:headerRoom]}
	header.structElement(func() {
		header.i32(pageType, kind)
		header.i32(pageUncompressedSize, int32(len(body)))
		header.i32(pageCompressedSize, int32(len(compressed)))
		header.i32(pageCRC, int32(crc32.ChecksumIEEE(compressed)))
		details(&header)
	})
	// The header moves up to the compressed bytes, which are in place already.
	start := headerRoom - len(header.bytes)
	stored := append(append(scratch[start:start], header.bytes...), compressed...)
	sealed := sealedPage{plainBytes: int64(len(header.bytes) + len(body))}
	sealed.extent, p.err = keep(p.shelf, stored)
	return sealed
}

// fits reports whether a page's header can tell this size, and nothing has failed before.
func (p *page) fits(body []byte) bool {
	if len(body) > math.MaxInt32 {
		p.err = p.leaf.explain(errPageTooLarge)
	}
	return p.err == nil
}
