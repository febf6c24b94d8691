// Package parquetfile writes Arrow records as Parquet files.
//
// It stands in for Arrow v17's writer, which drops write errors, gets several
// statistics wrong, cannot say how much memory it holds, and brings gRPC and
// symbols that clash with later Arrow versions into a binary. The files use only
// what every reader knows: version 1 data pages, plain or with a dictionary.
package parquetfile

import (
	"cmp"
	"errors"
	"io"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/internal/base/recycle"
)

// DefaultRowGroupBytes is the default of Options.RowGroupBytes.
const DefaultRowGroupBytes = 32 << 20

// stepRows is the most rows between two checks of the pages' sizes.
const stepRows = 2048

var errClosed = errors.New("the Parquet file is closed")

// Options configure a file. The zero value is ready to use.
type Options struct {
	// Compression defaults to Snappy.
	Compression Compression
	// RowGroupBytes is the size before compression at which a row group ends.
	// The open row group is held in memory, compressed, unless the output is a [Shelf].
	RowGroupBytes int64
}

// Shelf is an output that takes pages before their turn. All columns fill pages
// at once, but a file has them column by column.
type Shelf interface {
	io.Writer
	// Shelve keeps a copy of data, which is not part of the file yet, and says where.
	Shelve(data []byte) (at int64, err error)
	// Place adds shelved bytes to the file, as Write would.
	Place(at, size int64)
}

// Writer writes one file. Its first error is final, and the file is whole only
// if Close returns nil. It is not safe for concurrent use.
type Writer struct {
	format     *Format
	out        io.Writer
	shelf      Shelf // out, or nil
	groupLimit int64
	err        error

	// The open row group; columns is nil if there is none.
	columns   []column
	groupRows int64
	// What it amounts to, as of the last write.
	memory, plainBytes, storedBytes int64

	written    int64
	rows       int64
	groups     thrift // for the footer
	groupCount int
}

// New starts a file on out, which the Writer never closes.
func New(out io.Writer, schema *arrow.Schema, opts Options) (*Writer, error) {
	format, err := NewFormat(schema, opts.Compression)
	if err != nil {
		return nil, err
	}
	return format.NewWriter(out, opts.RowGroupBytes), nil
}

// NewWriter is [New] at next to no cost.
func (f *Format) NewWriter(out io.Writer, rowGroupBytes int64) *Writer {
	shelf, _ := out.(Shelf)
	return &Writer{format: f, out: out, shelf: shelf, groupLimit: cmp.Or(rowGroupBytes, DefaultRowGroupBytes)}
}

// Write adds the record's rows. Nothing refers to its buffers afterwards, so
// the caller may reuse them.
func (w *Writer) Write(rec arrow.Record) error {
	if w.err == nil && !rec.Schema().Equal(w.format.schema) {
		w.err = errors.New("a record's schema differs from the Parquet file's")
	}
	return w.WriteRows(rec.Columns(), 0, int(rec.NumRows()))
}

// WriteRows adds the rows [from, until) of arrays, which must have the types of
// the format's schema.
func (w *Writer) WriteRows(arrays []arrow.Array, from, until int) error {
	if w.err != nil || from == until {
		return w.err
	}
	if rows := until - from; rows > stepRows || rows > 1 && exceedsPage(arrays, from, until) {
		_ = w.WriteRows(arrays, from, from+rows/2) // an error is final, and comes again
		return w.WriteRows(arrays, from+rows/2, until)
	}
	if w.columns == nil {
		w.columns = make([]column, len(w.format.leaves))
		for i, l := range w.format.leaves {
			w.columns[i] = newColumn(l, &w.format.codec)
		}
	}
	for i, field := range w.format.fields {
		field.shred(w.columns, arrays[i], from, until, 0)
	}
	w.groupRows += int64(until - from)
	w.settle(false)
	if w.plainBytes >= w.groupLimit {
		return w.Flush()
	}
	return w.err
}

func exceedsPage(arrays []arrow.Array, from, until int) bool {
	for _, values := range arrays {
		if rowBytes(values, int64(from), int64(until)) > pageBytes {
			return true
		}
	}
	return false
}

// settle ends the pages that are full, or all, and measures the open row group.
func (w *Writer) settle(endAll bool) {
	w.memory, w.plainBytes, w.storedBytes = 0, 0, 0
	for i := range w.columns {
		c := &w.columns[i]
		ending := c.fault == "" && (endAll || c.pageIsFull())
		if ending {
			c.endPage()
		}
		if err := c.err(); err != nil {
			w.err = err
			return
		}
		if ending && w.shelf != nil && w.err == nil {
			w.err = c.shelve(w.shelf)
		}
		open := c.openBytes()
		w.memory += c.memory()
		w.plainBytes += c.plainBytes + open
		if c.hasPages() {
			open = open * c.storedBytes / c.plainBytes
		}
		w.storedBytes += c.storedBytes + open
	}
}

// Rows counts the rows so far.
func (w *Writer) Rows() int64 { return w.rows + w.groupRows }

// Memory is what the open row group holds, which Flush frees, and what is kept for the footer.
func (w *Writer) Memory() (rowGroup, footer int64) { return w.memory, int64(cap(w.groups.bytes)) }

// Size estimates the file's size if it were closed now. It errs on the high
// side, until each column has filled a page.
func (w *Writer) Size() int64 { return w.written + w.storedBytes + int64(len(w.groups.bytes)) }

// Reached reports whether the file has about the given size, or more.
func (w *Writer) Reached(size int64) bool {
	if w.Size() < size {
		return false
	}
	w.settle(true) // only compressing tells for sure
	return w.Size() >= size-size/16
}

// Flush ends the open row group and writes it out. The file still has no
// footer, so it is unreadable until Close.
func (w *Writer) Flush() error {
	if w.err != nil || w.columns == nil {
		return w.err
	}
	w.start()
	offset := w.written
	for i := range w.columns {
		w.writeChunk(&w.columns[i])
	}
	describeGroup(&w.groups, w.columns, w.groupRows, offset)
	w.rows, w.groupCount = w.rows+w.groupRows, w.groupCount+1
	w.columns, w.groupRows = nil, 0
	w.settle(false)
	return w.err
}

func (w *Writer) writeChunk(c *column) {
	c.end()
	if c.fault != "" {
		w.err = cmp.Or(w.err, c.err())
		return
	}
	if c.dictionaryPage != nil {
		w.write(c.dictionaryPage)
		recycle.Put(c.dictionaryPage)
	}
	for _, page := range c.shelved {
		w.shelf.Place(page.at, page.size)
		w.written += page.size
	}
	for _, page := range c.pages {
		w.write(page)
		recycle.Put(page)
	}
}

// Close writes the footer. It can be repeated.
func (w *Writer) Close() error {
	if errors.Is(w.err, errClosed) {
		return nil
	}
	if err := w.Flush(); err != nil {
		return err
	}
	w.start()
	w.write(w.format.footer(w.groups.bytes, w.groupCount, w.rows))
	if w.err != nil {
		return w.err
	}
	w.groups, w.err = thrift{}, errClosed
	return nil
}

func (w *Writer) start() {
	if w.written == 0 {
		w.write([]byte(magic))
	}
}

func (w *Writer) write(data []byte) {
	if w.err == nil {
		_, w.err = w.out.Write(data)
		w.written += int64(len(data))
	}
}
