package format

import (
	"io"

	"github.com/apache/arrow/go/v17/arrow"
)

const writeBytes = 256 << 10

// An appender adds the text of one row of the array it was compiled for.
// Compiling happens once a batch, so that a row costs no type switch and no
// allocation.
type appender func(dst []byte, row int) []byte

// lineWriter is a format with one line a row.
type lineWriter struct {
	out     io.Writer
	compile func(arrow.Record) appender
	pending []byte
}

func (w *lineWriter) Write(rec arrow.Record) error {
	appendRow := w.compile(rec)
	for row := range int(rec.NumRows()) {
		w.pending = append(appendRow(w.pending, row), '\n')
		if len(w.pending) >= writeBytes {
			if err := w.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *lineWriter) Flush() error {
	if len(w.pending) == 0 {
		return nil
	}
	_, err := w.out.Write(w.pending)
	w.pending = w.pending[:0]
	return err
}

func (w *lineWriter) Close() error { return w.Flush() }

// orNull makes an appender of valid values write null for the others.
func orNull(arr arrow.Array, null string, valid appender) appender {
	if arr.NullN() == 0 {
		return valid
	}
	if arr.NullN() == arr.Len() { // The null type has no bitmap to ask.
		return func(dst []byte, _ int) []byte { return append(dst, null...) }
	}
	return func(dst []byte, row int) []byte {
		if arr.IsNull(row) {
			return append(dst, null...)
		}
		return valid(dst, row)
	}
}
