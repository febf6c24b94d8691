// Package parquetfile writes Arrow records as one Parquet file, around the
// faults of Arrow v17's writer.
package parquetfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
)

const (
	// DefaultRowGroupBytes is the default of Options.RowGroupBytes.
	DefaultRowGroupBytes = 32 << 20
	pageBytes            = 256 << 10 // Arrow regrows its buffers for each page, so small pages make less garbage.
)

var errClosed = errors.New("the Parquet file is closed")

// Options configure a file. The zero value is ready to use.
type Options struct {
	// Compression defaults to Snappy.
	Compression Compression
	// RowGroupBytes is the amount of Arrow data after which a row group ends.
	// The open row group is held in memory, which takes up to twice as much.
	RowGroupBytes int64
}

// Writer writes one file. Its first error is final, and the file is whole only
// if Close returns nil. It is not safe for concurrent use.
type Writer struct {
	file       *pqarrow.FileWriter
	sink       *sink
	given      *arrow.Schema
	stored     *arrow.Schema
	groupLimit int64
	groupBytes int64
	rows       int64
	err        error
}

// New starts a file on out, which the Writer never closes.
func New(out io.Writer, schema *arrow.Schema, opts Options) (*Writer, error) {
	w := &Writer{
		sink:       newSink(out),
		given:      schema,
		stored:     storedSchema(schema),
		groupLimit: cmp.Or(opts.RowGroupBytes, DefaultRowGroupBytes),
	}
	err := w.guard(func() error {
		props, err := writerProperties(w.stored, opts.Compression)
		if err != nil {
			return err
		}
		w.file, err = pqarrow.NewFileWriter(w.stored, w.sink, props, pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema()))
		if err != nil {
			return err
		}
		w.file.NewBufferedRowGroup()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

// Write adds the record's rows. Nothing refers to its buffers afterwards, so
// the caller may reuse them.
func (w *Writer) Write(rec arrow.Record) error {
	return w.guard(func() error {
		if !rec.Schema().Equal(w.given) {
			return errors.New("a record's schema differs from the file's")
		}
		if rec.NumRows() == 0 {
			return nil
		}
		stored, err := storedRecord(rec, w.stored)
		if err != nil {
			return err
		}
		defer stored.Release()
		return w.writeRows(stored, 0, stored.NumRows())
	})
}

// writeRows feeds Arrow about a page at a time. Left alone it would check a
// page's size only every 1,024 values, however large they are.
func (w *Writer) writeRows(rec arrow.Record, from, until int64) error {
	var size int64
	for _, column := range rec.Columns() {
		size += rowBytes(column, from, until)
	}
	if size > pageBytes && until-from > 1 {
		middle := from + (until-from)/2
		if err := w.writeRows(rec, from, middle); err != nil {
			return err
		}
		return w.writeRows(rec, middle, until)
	}

	rows := rec.NewSlice(from, until)
	defer rows.Release()
	if err := w.file.WriteBuffered(rows); err != nil {
		return err
	}
	w.rows += until - from
	if w.groupBytes += size; w.groupBytes >= w.groupLimit {
		w.endRowGroup()
	}
	return w.sink.err
}

func (w *Writer) endRowGroup() {
	if w.groupBytes > 0 {
		w.file.NewBufferedRowGroup()
		w.groupBytes = 0
	}
}

// Flush ends the open row group and writes it out. The file still has no
// footer, so it is unreadable until Close.
func (w *Writer) Flush() error {
	return w.guard(func() error {
		w.endRowGroup()
		return w.sink.flush()
	})
}

// Close writes the footer. It can be repeated.
func (w *Writer) Close() error {
	if errors.Is(w.err, errClosed) {
		return nil
	}
	err := w.guard(func() error {
		w.endRowGroup()
		tail, err := w.sink.divert(w.file.Close)
		if err != nil {
			return err
		}
		if err := writeFooter(w.sink, tail, w.rows); err != nil {
			return err
		}
		return w.sink.flush()
	})
	if err == nil {
		w.err = errClosed
	}
	return err
}

// guard runs a step, and remembers its failure whether Arrow returns the
// error, drops it or panics.
func (w *Writer) guard(step func() error) (err error) {
	if w.err != nil {
		return w.err
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if w.sink.err != nil {
			err = w.sink.err
		} else if err != nil {
			err = fmt.Errorf("encoding Parquet: %w", err)
		}
		w.err = err
	}()
	return step()
}
