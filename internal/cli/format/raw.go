package format

import (
	"errors"
	"io"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/internal/base/jsontext"
	"github.com/karrow-go/karrow/internal/cli/safetext"
)

// RawColumn is the only column that [Raw] writes.
const RawColumn = "value"

// newRaw writes bytes and text as they are, null as nothing, and any other type as JSON.
func newRaw(out io.Writer, schema *arrow.Schema, terminal bool) (Writer, error) {
	indices := schema.FieldIndices(RawColumn)
	if len(indices) == 0 {
		return nil, errors.New("raw output is the column value, which is left out")
	}
	text := func(dst []byte, s string) []byte { return append(dst, s...) }
	if terminal {
		text = safetext.Append
	}
	raw := style{
		text:   text,
		binary: func(dst, b []byte) []byte { return text(dst, asText(b)) },
		nested: newJSONStyle(jsontext.AppendBase64).container,
	}
	return &lineWriter{out: out, compile: func(rec arrow.Record) appender { return raw.compile(rec.Column(indices[0])) }}, nil
}
