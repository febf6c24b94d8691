// Package parquetfile writes Arrow records as Parquet files.
//
// It stands in for Arrow v17's writer, which drops write errors, gets several
// statistics wrong, cannot say how much memory it holds, and brings gRPC and
// symbols that clash with later Arrow versions into a binary. The files use only
// version 1 data pages, plain or with a dictionary. Delta encodings would be smaller,
// but widely used versions of Spark and Iceberg refuse them.
//
// The caller's goroutine only copies values into each column's open page. Full
// pages are encoded and compressed in the background.
package parquetfile

import (
	"cmp"
	"errors"
	"io"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
)

// DefaultRowGroupBytes is the default of Options.RowGroupBytes.
const DefaultRowGroupBytes = 32 << 20

const (
	// stepRows is the most rows between two checks of the pages' sizes.
	stepRows = 2048
	// maxGroupRows ends a row group whose rows take no space.
	maxGroupRows = 1 << 30
)

var errClosed = errors.New("the Parquet file is closed")

// Options configure a file. The zero value is ready to use.
type Options struct {
	// Compression defaults to Snappy.
	Compression Compression
	// RowGroupBytes is the size before compression at which a row group ends.
	// The open row group is held in memory, compressed, unless the output is a [Shelf].
	RowGroupBytes int64
}

// Writer writes one file. Its first error is final, and the file is whole only
// if Close returns nil. It is not safe for concurrent use.
type Writer struct {
	format     *Format
	out        io.Writer
	shelf      Shelf // out, or nil
	groupLimit int64
	err        error

	group    *rowGroup // nil unless one is open
	written  int64
	rows     int64
	finished []finishedGroup
	// What those will add to the file, and what they hold until then.
	endBytes, endMemory int64
	metrics             *Metrics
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
	w := &Writer{format: f, out: out, shelf: shelf, groupLimit: cmp.Or(rowGroupBytes, DefaultRowGroupBytes)}
	if f.measures {
		w.metrics = &Metrics{}
	}
	return w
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
	if rows := until - from; rows > stepRows || rows > 1 && w.exceedsPage(arrays, from, until) {
		_ = w.WriteRows(arrays, from, from+rows/2) // an error is final, and comes again
		return w.WriteRows(arrays, from+rows/2, until)
	}
	if w.group == nil {
		w.group = newRowGroup(w.format, w.shelf)
	}
	g := w.group
	for i, field := range w.format.fields {
		field.shred(g, arrays[i], from, until, 0)
	}
	g.rows += int64(until - from)
	g.endFullPages()
	switch {
	case g.err != nil:
		return w.Wait()
	case g.total.plain >= w.groupLimit || g.rows >= maxGroupRows:
		return w.Flush()
	}
	return nil
}

func (w *Writer) exceedsPage(arrays []arrow.Array, from, until int) bool {
	for i, field := range w.format.fields {
		if field.largestColumn(arrays[i], from, until) > pageBytes {
			return true
		}
	}
	return false
}

// Wait returns when no page is left in the background, which frees their memory. Flush
// and Close wait too, and so does any call that fails.
func (w *Writer) Wait() error {
	if w.group != nil {
		w.group.wait()
		w.err = cmp.Or(w.err, w.group.err)
	}
	return w.err
}

// Rows counts the rows so far.
func (w *Writer) Rows() int64 {
	if w.group == nil {
		return w.rows
	}
	return w.rows + w.group.rows
}

// Memory is what the open row group holds, which Flush frees, and what is kept for the footer.
func (w *Writer) Memory() (rowGroup, footer int64) {
	if w.group == nil {
		return 0, w.endMemory
	}
	return w.group.total.memory + w.group.jobMemory, w.endMemory
}

// Size estimates the file's size if it were closed now. It errs on the high
// side, until each column has filled a page.
func (w *Writer) Size() int64 {
	if w.group == nil {
		return w.written + w.endBytes
	}
	return w.written + w.endBytes + w.group.total.stored
}

// Reached reports whether the file has about the given size, or more. If it fails to find out, the next call tells the error.
func (w *Writer) Reached(size int64) bool {
	if w.Size() < size || w.Wait() != nil || w.Size() < size {
		return false
	}
	if w.group != nil {
		w.group.endPages(false) // only compressing tells for sure
	}
	return w.Wait() == nil && w.Size() >= size-size/16
}

// Flush ends the open row group and writes it out. The file still has no
// footer, so it is unreadable until Close.
func (w *Writer) Flush() error {
	g := w.group
	if w.err != nil || g == nil {
		return w.err
	}
	g.endPages(true)
	if err := w.Wait(); err != nil {
		return err
	}
	w.start()
	done := finishedGroup{rows: g.rows, offset: w.written}
	err := done.describe(w.format, w.shelf, func(leaf int) *column {
		c := g.takeChunk(leaf)
		w.metrics.add(leaf, c)
		w.place(&c.dictionaryPage.extent)
		for i := range c.pages {
			w.place(&c.pages[i].extent)
		}
		return c
	})
	w.group, w.rows, w.err = nil, w.rows+g.rows, cmp.Or(w.err, g.err, err)
	w.finished = append(w.finished, done)
	if w.metrics != nil {
		w.metrics.RowGroups = append(w.metrics.RowGroups, done.offset)
	}
	w.endMemory += int64(unsafe.Sizeof(done))
	for _, kept := range done.extents() {
		w.endBytes += kept.size
		w.endMemory += int64(cap(kept.bytes))
	}
	return w.err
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
	w.writeEnd()
	if w.err != nil {
		return w.err
	}
	w.finished, w.endBytes, w.endMemory, w.err = nil, 0, 0, errClosed
	return nil
}

// place adds an extent to the file, and frees its memory.
func (w *Writer) place(e *extent) {
	if e.bytes != nil {
		w.write(e.bytes)
		e.bytes.free()
	} else if e.size > 0 {
		w.shelf.Place(e.shelvedAt, e.size)
		w.written += e.size
	}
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
