package parquetfile

import (
	"cmp"
	"unsafe"

	"github.com/karrow-go/karrow/internal/base/ordered"
)

const (
	// maxJobMemory is what the pages in the background may take, about ten of them. A job's result
	// is taken only when this is exceeded, or on demand, so neither the number of cores nor
	// their timing has any say in where a page, a row group or a file ends.
	maxJobMemory = 6 << 20
	// leastJobBytes is the least that is worth a goroutine, and a place of its own on the shelf.
	leastJobBytes = 4 << 10
)

// rowGroup is the open row group.
type rowGroup struct {
	format *Format
	shelf  Shelf
	rows   int64
	slots  []slot
	// touched is the columns that total does not tell the truth about.
	touched []*column
	total   amount

	jobs      ordered.Queue[job]
	jobMemory int64
	err       error
}

// slot is all that a leaf costs while rows have nothing for it.
type slot struct {
	column *column // nil until it is needed
	// The column has yet to hear of the last rows, which are absent, all with one definition level.
	absent     int32
	definition uint8
}

// job is a page in the background.
type job struct {
	column       *column
	page         *page
	size, memory int64
}

func newRowGroup(format *Format, shelf Shelf) *rowGroup {
	g := &rowGroup{format: format, shelf: shelf, slots: make([]slot, len(format.leaves))}
	g.total.memory = int64(len(g.slots)) * int64(unsafe.Sizeof(slot{}))
	return g
}

// column returns a leaf's column, up to date and ready to be changed.
func (g *rowGroup) column(leaf int) *column {
	s := &g.slots[leaf]
	if s.column == nil || !s.column.touched || s.absent > 0 {
		g.wake(leaf)
	}
	return s.column
}

func (g *rowGroup) wake(leaf int) {
	s := &g.slots[leaf]
	if s.column == nil {
		s.column = newColumn(g.format.leaves[leaf])
	}
	g.touch(s.column)
	if s.absent == 0 {
		return
	}
	s.column.addAbsent(s.definition, int(s.absent))
	if s.column.maxRepetition > 0 {
		s.column.repetitions.add(0, int(s.absent))
	}
	s.absent = 0
}

func (g *rowGroup) touch(c *column) {
	if !c.touched {
		c.touched = true
		g.touched = append(g.touched, c)
	}
}

// addAbsentRows is for whole rows that have nothing for the leaves [from, until).
func (g *rowGroup) addAbsentRows(from, until int, definition uint8, count int) {
	for leaf := from; leaf < until; leaf++ {
		s := &g.slots[leaf]
		if s.definition != definition && s.absent > 0 {
			g.wake(leaf)
		}
		s.absent, s.definition = s.absent+int32(count), definition
	}
}

// endFullPages must come between two rows.
func (g *rowGroup) endFullPages() {
	for _, c := range g.touched {
		if c.fault != nil {
			g.err = cmp.Or(g.err, c.explain(c.fault))
		}
		if c.pageIsFull() {
			g.endPage(c, false)
		}
	}
	g.measure()
}

// endPages ends every page that has values, and waits for the results.
func (g *rowGroup) endPages(last bool) {
	for leaf, s := range g.slots {
		if s.column != nil && (last || s.column.values.count() > 0) {
			g.endPage(g.column(leaf), last)
		}
	}
	g.wait()
}

func (g *rowGroup) endPage(c *column, last bool) {
	if g.err != nil {
		return
	}
	p := c.cutPage(&g.format.codec, last)
	// Encoding holds two of the content, the page and its compressed form at a time.
	j := job{column: c, page: p, size: int64(p.size()), memory: int64(p.memory() + p.size())}
	if c.busyPages == 0 && j.size+c.dictionaryLeft.plain < leastJobBytes {
		p.encode()
		g.finish(j)
		return
	}
	p.shelf = g.shelf
	if p.dictionary != nil {
		p.turn, p.done = c.turn, make(chan struct{})
		c.turn = p.done
	}
	g.count(j, +1)
	g.jobs.Go(func() job {
		p.encode()
		return j
	})
	for g.jobMemory > maxJobMemory {
		g.waitForOldest()
	}
}

func (g *rowGroup) count(j job, sign int64) {
	j.column.busyPages += int(sign)
	j.column.busyBytes += sign * j.size
	g.jobMemory += sign * j.memory
}

func (g *rowGroup) finish(j job) {
	g.err = cmp.Or(g.err, j.page.err)
	j.column.addPage(j.page, j.size)
	g.touch(j.column)
}

func (g *rowGroup) waitForOldest() {
	j := <-g.jobs.Oldest()
	g.jobs.Pop()
	g.count(j, -1)
	g.finish(j)
}

// wait takes the results of all jobs.
func (g *rowGroup) wait() {
	for g.jobs.Len() > 0 {
		g.waitForOldest()
	}
	g.measure()
}

func (g *rowGroup) measure() {
	for _, c := range g.touched {
		g.total.subtract(c.measured)
		c.measured, c.touched = c.measure(), false
		g.total.add(c.measured)
	}
	g.touched = g.touched[:0]
}

// takeChunk comes after the last pages have ended. It lets go of a leaf's column, which
// is made only now if no row had anything for it.
func (g *rowGroup) takeChunk(leaf int) *column {
	if g.slots[leaf].column == nil {
		g.endPage(g.column(leaf), true)
		g.wait()
	}
	c := g.slots[leaf].column
	g.slots[leaf].column = nil
	return c
}
