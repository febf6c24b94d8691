package format

import (
	"io"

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
	json := &jsonStyle{style{null: "null", quote: jsontext.Quote, text: jsontext.AppendString, binary: binary}}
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

func (j *jsonStyle) object(fields []arrow.Field, column func(int) arrow.Array) appender {
	type member struct {
		label []byte
		value appender
	}
	members := make([]member, len(fields))
	for i, field := range fields {
		var label []byte
		if i > 0 {
			label = append(label, ',')
		}
		members[i] = member{append(jsontext.AppendString(label, field.Name), ':'), j.compile(column(i))}
	}
	return func(dst []byte, row int) []byte {
		dst = append(dst, '{')
		for _, m := range members {
			dst = m.value(append(dst, m.label...), row)
		}
		return append(dst, '}')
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
			dst = jsontext.AppendString(dst[:start], asText(unquoted))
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
