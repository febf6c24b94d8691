package testdecode

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/need"
)

// Select narrows one of karrow's decoders, as the pipeline does.
func Select[D converter.Decoder](t testing.TB, decoder D, needs need.Fields) D {
	t.Helper()
	selector, ok := converter.Decoder(decoder).(interface {
		Select(needs need.Fields) (converter.Decoder, error)
	})
	require.True(t, ok)
	selected, err := selector.Select(needs)
	require.NoError(t, err)
	narrowed, ok := selected.(D)
	require.True(t, ok)
	return narrowed
}

// RandomNeeds adds and takes away a few of a type's fields.
func RandomNeeds(random *rand.Rand, dataType arrow.DataType) (needs need.Fields) {
	if random.IntN(2) == 0 {
		needs = need.Nothing()
	}
	for range 1 + random.IntN(6) {
		path := randomPath(random, dataType)
		if random.IntN(3) > 0 == needs.Closed() {
			needs = needs.With(path...)
		} else {
			needs = needs.Without(path...)
		}
	}
	return needs
}

func randomPath(random *rand.Rand, dataType arrow.DataType) []string {
	switch t := dataType.(type) {
	case *arrow.MapType:
		return randomPath(random, t.ItemType())
	case *arrow.ListType:
		return randomPath(random, t.Elem())
	case *arrow.StructType:
		field := t.Field(random.IntN(t.NumFields()))
		if random.IntN(4) == 0 {
			return []string{field.Name}
		}
		return append([]string{field.Name}, randomPath(random, field.Type)...)
	}
	return nil
}

// RequirePartsAgree checks that decoding only some fields, and only a few rows at a
// time, gives those parts of what decoding all at once does.
func RequirePartsAgree(t testing.TB, random *rand.Rand, decoder converter.Decoder, payloads ...[]byte) {
	t.Helper()
	whole, _ := Column(t, decoder, payloads...)
	needs := RandomNeeds(random, decoder.Type())
	selected, ok := Select(t, decoder, needs).(interface {
		DecodeWithin(ctx context.Context, input converter.Input, bytes, blankDiscount int) (arrow.Array, []converter.Reject, int, error)
	})
	require.True(t, ok)
	for from := 0; from < len(payloads); {
		part, _, _, err := selected.DecodeWithin(t.Context(), inputOf(t, payloads[from:]), 1<<random.IntN(14), 1)
		require.NoError(t, err)
		require.Positive(t, part.Len())
		for row := range part.Len() {
			if whole.IsValid(from + row) { // what was bad may not be without the other fields
				require.Equal(t, Cell(whole, from+row, needs), Cell(part, row, need.Fields{}), "row %d of %v", from+row, needs)
			}
		}
		from += part.Len()
		part.Release()
	}
}

// Cell is what is needed of a row: nil, a struct's fields by name, a slice, or a scalar's text.
func Cell(column arrow.Array, row int, needs need.Fields) any {
	if column.IsNull(row) {
		return nil
	}
	elements := []any{}
	switch c := column.(type) {
	case *array.Struct:
		fields := map[string]any{}
		structType, _ := c.DataType().(*arrow.StructType)
		for i, field := range structType.Fields() {
			if inner := needs.Field(field.Name); inner.Any() {
				fields[field.Name] = Cell(c.Field(i), row, inner)
			}
		}
		return fields
	case *array.Map:
		for i, end := c.ValueOffsets(row); i < end; i++ {
			elements = append(elements, c.Keys().ValueStr(int(i)), Cell(c.Items(), int(i), needs))
		}
	case *array.List:
		for i, end := c.ValueOffsets(row); i < end; i++ {
			elements = append(elements, Cell(c.ListValues(), int(i), needs))
		}
	default:
		return column.ValueStr(row)
	}
	return elements
}
