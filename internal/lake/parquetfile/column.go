package parquetfile

import "unsafe"

const (
	// A page ends, between two rows, at either of these.
	pageBytes  = 256 << 10
	pageLevels = 1 << 20
)

// amount is what some part of a row group comes to.
type amount struct {
	memory int64
	// plain and stored are its size before and after compression, or estimates.
	plain, stored int64
}

func (a *amount) add(other amount) {
	a.memory, a.plain, a.stored = a.memory+other.memory, a.plain+other.plain, a.stored+other.stored
}

func (a *amount) subtract(other amount) { a.add(amount{-other.memory, -other.plain, -other.stored}) }

// column is a leaf's chunk of the open row group.
type column struct {
	*leaf
	// content is the open page.
	content
	// fault says why a value could not be written.
	fault error
	// touched says that the column has changed since it came to measured.
	touched  bool
	measured amount

	// While pages are being encoded, the dictionary is theirs. The last of them will close turn.
	dictionary     *dictionary
	dictionaryLeft amount
	turn           chan struct{}
	// Of the content that has been made into pages, so many bytes are still being encoded, and so many are done.
	busyBytes, doneBytes int64
	busyPages            int

	dictionaryPage sealedPage
	pages          []dataPage
	sealed         amount
	levelCount     int64
	nulls          int64
	bounds         bounds
}

func newColumn(l *leaf) *column { return &column{leaf: l, content: l.newContent()} }

func (l *leaf) newContent() content {
	return content{definitions: newLevels(l.maxDefinition), repetitions: newLevels(l.maxRepetition), values: values{width: l.width()}}
}

func (c *column) addAbsent(definition uint8, count int) {
	c.definitions.add(definition, count)
	c.nulls += int64(count)
}

// addRepetitions adds count levels, of which the first is special.
func (c *column) addRepetitions(first, rest uint8, count int) {
	c.repetitions.add(first, 1)
	if count > 1 {
		c.repetitions.add(rest, count-1)
	}
	if first > 0 {
		c.continued++
	}
	if rest > 0 {
		c.continued += count - 1
	}
}

func (c *column) pageIsFull() bool { return c.size() >= pageBytes || c.definitions.count >= pageLevels }

// cutPage gives the open page's content away. The result must come back to addPage, in order.
func (c *column) cutPage(compression *codec, last bool) *page {
	if c.levelCount == 0 && c.physical != booleanType && c.values.count() > 1 {
		c.dictionary = &dictionary{entries: values{width: c.values.width}}
	}
	p := &page{content: c.content, leaf: c.leaf, codec: compression, last: last, dictionary: c.dictionary}
	c.levelCount += int64(c.definitions.count)
	c.content = c.newContent()
	if p.size() >= pageBytes && !last { // The next will fill up too.
		c.values.data = newBuffer(min(cap(p.values.data), 2*pageBytes))
		c.values.ends = newBuffer(min(cap(p.values.ends), 2*pageBytes))
	}
	return p
}

// addPage takes the result of a page whose content had the given size.
func (c *column) addPage(p *page, size int64) {
	if p.data.size > 0 {
		c.pages = append(c.pages, p.data)
	}
	if p.entries.size > 0 {
		c.dictionaryPage = p.entries
	}
	for _, sealed := range []sealedPage{p.data.sealedPage, p.entries} {
		c.sealed.add(amount{memory: int64(cap(sealed.bytes)), plain: sealed.plainBytes, stored: sealed.size})
	}
	c.bounds.cover(c.order, p.data.bounds)
	c.doneBytes += size
	c.dictionaryLeft = p.dictionaryLeft
	if p.dictionaryClosed {
		c.dictionary, c.turn = nil, nil
	}
}

// measure expects the rest of the column to shrink as its finished pages have.
func (c *column) measure() amount {
	rest := int64(c.size()) + c.busyBytes
	total := amount{plain: rest, stored: rest}
	if c.doneBytes > 0 {
		total.stored = int64(float64(rest) * min(float64(c.sealed.stored)/float64(c.doneBytes), 1))
	}
	total.memory = int64(int(unsafe.Sizeof(*c)) + c.memory() + cap(c.pages)*int(unsafe.Sizeof(dataPage{})))
	total.add(c.sealed)
	total.add(c.dictionaryLeft)
	return total
}
