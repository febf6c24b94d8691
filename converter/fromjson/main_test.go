package fromjson_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
)

// tombstone stands for a null value among the texts of records.
const tombstone = "<tombstone>"

var quiet = fromjson.Options{Logger: slog.New(slog.DiscardHandler)}

func logged() (fromjson.Options, *bytes.Buffer) {
	var log bytes.Buffer
	return fromjson.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}, &log
}

// dirty hands out memory that is not zeroed, as a recycling allocator does.
type dirty struct{ memory.Allocator }

func (d dirty) Allocate(size int) []byte {
	buffer := d.Allocator.Allocate(size)
	memory.Set(buffer, 0xa5)
	return buffer
}

// input is a slice of a larger array, with an allocator that is checked for leaks.
func input(t testing.TB, records ...string) converter.Input {
	t.Helper()
	builder := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	builder.AppendString("before")
	for _, record := range records {
		if record == tombstone {
			builder.AppendNull()
		} else {
			builder.AppendString(record)
		}
	}
	builder.AppendString(`"}]`)
	mem := memory.NewCheckedAllocator(dirty{memory.NewGoAllocator()})
	t.Cleanup(func() { mem.AssertSize(t, 0) })
	return converter.Input{Data: array.NewSlice(builder.NewArray(), 1, int64(1+len(records))).(*array.Binary), Allocator: mem}
}

func withSchema(t testing.TB, schema string) converter.Decoder {
	t.Helper()
	decoder, err := fromjson.New(ddl.MustParse(schema), quiet)
	require.NoError(t, err)
	return decoder
}

func decode(t testing.TB, decoder converter.Decoder, records ...string) (arrow.Array, []converter.Reject) {
	t.Helper()
	column, rejects, err := decoder.Decode(t.Context(), input(t, records...))
	require.NoError(t, err)
	t.Cleanup(column.Release)
	require.Equal(t, len(records), column.Len())
	require.True(t, arrow.TypeEqual(decoder.Type(), column.DataType(), arrow.CheckMetadata()))
	requireEvenLengths(t, column)
	for _, reject := range rejects {
		require.True(t, column.IsNull(reject.Row))
	}
	return column, rejects
}

func requireEvenLengths(t testing.TB, column arrow.Array) {
	t.Helper()
	switch c := column.(type) {
	case *array.Struct:
		for i, child := range c.Data().Children() {
			require.Equal(t, c.Len(), child.Len())
			requireEvenLengths(t, c.Field(i))
		}
	case *array.Map:
		requireEvenLengths(t, c.List)
	case *array.List:
		require.Equal(t, int(c.Offsets()[c.Len()]), c.ListValues().Len())
		requireEvenLengths(t, c.ListValues())
	}
}

// show spells a cell compactly, with the nulls of a struct left out.
func show(column arrow.Array, row int) string {
	if column.IsNull(row) || column.DataType().ID() == arrow.NULL {
		return "null"
	}
	var parts []string
	switch c := column.(type) {
	case *array.Struct:
		for i, field := range c.DataType().(*arrow.StructType).Fields() {
			if cell := show(c.Field(i), row); cell != "null" {
				parts = append(parts, field.Name+"="+cell)
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	case *array.Map:
		for i, end := c.ValueOffsets(row); i < end; i++ {
			parts = append(parts, show(c.Keys(), int(i))+":"+show(c.Items(), int(i)))
		}
		return "{" + strings.Join(parts, " ") + "}"
	case *array.List:
		for i, end := c.ValueOffsets(row); i < end; i++ {
			parts = append(parts, show(c.ListValues(), int(i)))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case *array.Decimal128:
		return c.Value(row).BigInt().String()
	case *array.Decimal256:
		return c.Value(row).BigInt().String()
	case *array.Timestamp:
		return c.Value(row).ToTime(c.DataType().(*arrow.TimestampType).Unit).Format("2006-01-02T15:04:05.999999999")
	}
	return column.ValueStr(row)
}

// rows decodes records, and spells a bad one as its path and cause.
func rows(t testing.TB, decoder converter.Decoder, records ...string) []string {
	t.Helper()
	column, rejects := decode(t, decoder, records...)
	shown := make([]string, column.Len())
	for row := range shown {
		shown[row] = show(column, row)
	}
	for _, reject := range rejects {
		shown[reject.Row] = "bad " + reject.Path + ": " + reject.Err.Error()
	}
	return shown
}

func survey(t testing.TB, known arrow.DataType, records ...string) arrow.DataType {
	t.Helper()
	s := fromjson.Infer(quiet).Survey(known)
	require.NoError(t, s.Observe(t.Context(), input(t, records...)))
	learnt, err := s.Type(t.Context())
	require.NoError(t, err)
	return learnt
}

func withType(t testing.TB, learnt arrow.DataType) converter.Decoder {
	t.Helper()
	decoder, err := fromjson.Infer(quiet).WithType(learnt)
	require.NoError(t, err)
	return decoder
}
