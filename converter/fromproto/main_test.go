package fromproto_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromproto"
	"github.com/karrow-go/karrow/internal/testkit/testdecode"
)

// A subject is a message type of the test schema, and its decoder.
type subject struct {
	converter.Decoder
	message protoreflect.MessageDescriptor
}

func newSubject(t testing.TB, name string, options fromproto.Options) subject {
	t.Helper()
	message, err := fromproto.Load("testdata/everything.proto", name)
	require.NoError(t, err)
	decoder, err := fromproto.New(message, options)
	require.NoError(t, err)
	return subject{decoder, message}
}

// encode takes Protobuf's text format.
func (s subject) encode(t testing.TB, text string) []byte {
	t.Helper()
	message := dynamicpb.NewMessage(s.message)
	require.NoError(t, prototext.UnmarshalOptions{AllowPartial: true}.Unmarshal([]byte(text), message))
	return marshal(t, message)
}

func marshal(t testing.TB, message proto.Message) []byte {
	t.Helper()
	encoded, err := proto.MarshalOptions{AllowPartial: true, Deterministic: true}.MarshalAppend([]byte{}, message)
	require.NoError(t, err)
	return encoded
}

func (s subject) decode(t testing.TB, records ...[]byte) (arrow.Array, []converter.Reject) {
	t.Helper()
	return testdecode.Column(t, s.Decoder, records...)
}

// rows decodes records, and spells a bad one as its path and cause.
func (s subject) rows(t testing.TB, records ...[]byte) []string {
	t.Helper()
	column, rejects := s.decode(t, records...)
	shown := make([]string, len(records))
	for row := range shown {
		shown[row] = show(cell(column, row))
	}
	for _, reject := range rejects {
		require.True(t, column.IsNull(reject.Row))
		shown[reject.Row] = "bad " + reject.Path + ": " + reject.Err.Error()
	}
	return shown
}

// An object is a struct without its nulls, or a map.
type object = map[string]any

// cell gives nil, an object, a slice, or a scalar's text.
func cell(column arrow.Array, row int) any {
	if column.IsNull(row) {
		return nil
	}
	switch c := column.(type) {
	case *array.Struct:
		fields := object{}
		for i, field := range c.DataType().(*arrow.StructType).Fields() {
			if value := cell(c.Field(i), row); value != nil {
				fields[field.Name] = value
			}
		}
		return fields
	case *array.Map:
		entries := object{}
		for i, end := c.ValueOffsets(row); i < end; i++ {
			key := cell(c.Keys(), int(i)).(string)
			if entries[key] != nil {
				return "a map that repeats " + key
			}
			entries[key] = cell(c.Items(), int(i))
		}
		return entries
	case *array.List:
		elements := []any{}
		for i, end := c.ValueOffsets(row); i < end; i++ {
			elements = append(elements, cell(c.ListValues(), int(i)))
		}
		return elements
	case *array.Binary:
		return c.ValueString(row)
	case *array.Decimal128:
		return c.Value(row).BigInt().String()
	case *array.Timestamp:
		return fmt.Sprint(c.Value(row))
	}
	return column.ValueStr(row)
}

func show(value any) string {
	var parts []string
	switch v := value.(type) {
	case nil:
		return "null"
	case object:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, name+"="+show(v[name]))
		}
		return "{" + strings.Join(parts, " ") + "}"
	case []any:
		for _, element := range v {
			parts = append(parts, show(element))
		}
		return "[" + strings.Join(parts, " ") + "]"
	}
	return value.(string)
}
