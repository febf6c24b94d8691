package format

import (
	"io"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/internal/base/jsontext"
)

func newJSONL(out io.Writer) Writer {
	json := newJSONStyle(jsontext.AppendBase64)
	return &lineWriter{out: out, compile: func(rec arrow.Record) appender {
		return json.object(rec.Schema().Fields(), rec.Column)
	}}
}

// jsonStyle is also how CSV and the table show nested values.
type jsonStyle struct{ style }

func newJSONStyle(binary func(dst, b []byte) []byte) *jsonStyle {
	json := &jsonStyle{style{null: "null", quote: jsontext.Quote, text: jsontext.AppendString, quotesPlainText: true, binary: binary}}
	json.nested = json.container
	return json
}

func (j *jsonStyle) container(arr arrow.Array) appender {
	switch a := arr.(type) {
	case *array.Struct:
		return j.object(a.DataType().(*arrow.StructType).Fields(), a.Field)
	case *array.Map:
		return sequence(a, '{', '}', j.mapEntry(a))
	}
	list := arr.(array.ListLike)
	return sequence(list, '[', ']', j.compile(list.ListValues()))
}

// object copies what lies between two values from the text of an object of nulls, so
// a null costs next to nothing.
func (j *jsonStyle) object(fields []arrow.Field, column func(int) arrow.Array) appender {
	type member struct {
		present bitmap
		value   appender
		at      int // where its null is
	}
	const null = "null"
	var members []member
	nulls := []byte{'{'}
	for i, field := range fields {
		if i > 0 {
			nulls = append(nulls, ',')
		}
		nulls = append(j.text(nulls, field.Name), ':')
		if arr := column(i); !allNull(arr) {
			members = append(members, member{validityOf(arr), j.compileValid(arr), len(nulls)})
		}
		nulls = append(nulls, null...)
	}
	nulls = slices.Grow(append(nulls, '}'), shortText)
	return func(dst []byte, row int) []byte {
		copied := 0
		for i := range members {
			if m := &members[i]; !m.present.isNull(row) {
				dst, copied = m.value(appendPadded(dst, nulls[copied:m.at]), row), m.at+len(null)
			}
		}
		return appendPadded(dst, nulls[copied:])
	}
}

// mapEntry quotes keys of other types, since JSON's keys are strings.
func (j *jsonStyle) mapEntry(m *array.Map) appender {
	key, item := j.compile(m.Keys()), j.compile(m.Items())
	var unquoted []byte
	return func(dst []byte, entry int) []byte {
		start := len(dst)
		dst = key(dst, entry)
		if dst[start] != '"' {
			unquoted = append(unquoted[:0], dst[start:]...)
			dst = j.text(dst[:start], asText(unquoted))
		}
		return item(append(dst, ':'), entry)
	}
}

func sequence(list array.ListLike, opening, closing byte, element appender) appender {
	return func(dst []byte, row int) []byte {
		dst = append(dst, opening)
		start, end := list.ValueOffsets(row)
		for i := start; i < end; i++ {
			if i > start {
				dst = append(dst, ',')
			}
			dst = element(dst, int(i))
		}
		return append(dst, closing)
	}
}
