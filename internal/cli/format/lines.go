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

// shortText is how many bytes a processor moves in one step.
const shortText = 16

// padded has spare bytes behind it, for appendPadded.
func padded(text string) []byte { return append(make([]byte, 0, len(text)+shortText), text...) }

// appendPadded is append, but faster for short text that has spare bytes behind it.
func appendPadded(dst, text []byte) []byte {
	if len(text) > shortText || cap(text) < shortText {
		return append(dst, text...)
	}
	return append(dst, text[:shortText]...)[:len(dst)+len(text)]
}

// bitmap is one of an array's, which spares a call for each row.
type bitmap struct {
	bytes  []byte
	offset int
}

func (b bitmap) bit(row int) byte {
	at := uint(b.offset + row)
	return b.bytes[at/8] >> (at % 8) & 1
}

func (b bitmap) isNull(row int) bool { return b.bytes != nil && b.bit(row) == 0 }

// validityOf is for an array that is not allNull.
func validityOf(arr arrow.Array) bitmap {
	if arr.NullN() == 0 {
		return bitmap{}
	}
	return bitmap{arr.NullBitmapBytes(), arr.Data().Offset()}
}

// allNull also holds for the null type, which has no bitmap to ask, and for an array without rows.
func allNull(arr arrow.Array) bool { return arr.NullN() == arr.Len() }
