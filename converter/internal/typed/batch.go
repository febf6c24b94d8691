package typed

import (
	"errors"
	"math"

	"github.com/apache/arrow/go/v17/arrow/memory"
)

// ErrBatchFull ends a batch before the record that returns it.
var ErrBatchFull = errors.New("the batch is full")

// Limit says where a batch ends. The zero value decodes all of the input.
type Limit struct {
	// Bytes ends a batch soon after its columns reach this size. Its first record is always taken.
	Bytes int
	// BlankDiscount divides the size of the columns that the batch does not use. They
	// take no memory, until they are copied.
	BlankDiscount int
}

// A batch is what a tree of columns shares.
type batch struct {
	columns ColumnCount
	// widestElement is the most bytes that one element of a list or map adds.
	widestElement int

	limit Limit
	// mem is nil for a trial, whose values stay on the heap.
	mem memory.Allocator
	// rows is the number of records expected, and at the end the number decoded.
	rows int
	// size is as last measured, plus the columns woken since.
	size, reserved int
	// mayEnd says that the batch has a record before the one being decoded.
	mayEnd bool
	blanks blanks
	root   *Column
	rescue rescue
}

func (b *batch) begin(mem memory.Allocator, rows int, limit Limit) {
	if limit.Bytes == 0 {
		limit.Bytes = math.MaxInt / 4
	}
	limit.BlankDiscount = max(limit.BlankDiscount, 1)
	b.limit, b.mem, b.rows = limit, mem, rows
	b.size, b.reserved, b.mayEnd = 0, 0, false
}

// admit counts the nulls that a column starts with, if there is room for them.
func (b *batch) admit(bytes int) bool {
	if b.mayEnd && b.size+bytes > b.limit.Bytes {
		return false
	}
	b.size += bytes
	return true
}

// grant cuts reservations down once they show that the batch will end early.
func (b *batch) grant(size int) int {
	if b.reserved+size > b.limit.Bytes+b.limit.Bytes/4 {
		size = min(size, b.limit.Bytes/int(b.columns)+64)
	}
	b.reserved += size
	return size
}

// measure works out the size that the column would have with so many rows.
func (c *Column) measure(rows int) (used, blank int) {
	used = rows*c.ownBytes + rows/8 + len(c.data)
	blank = rows * (c.rowBytes - c.ownBytes)
	for _, child := range c.awake {
		childRows := child.rows
		if child.Unneeded {
			continue
		}
		if !c.hasOffsets {
			childRows = rows
			blank -= rows * child.rowBytes
		}
		childUsed, childBlank := child.measure(childRows)
		used, blank = used+childUsed, blank+childBlank
	}
	return used, blank
}

func (c *Column) size() int {
	used, blank := c.measure(c.rows)
	return used + blank/c.batch.limit.BlankDiscount
}
