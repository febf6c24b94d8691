package typed_test

import (
	"bytes"
	"errors"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/typed"
)

func TestTextIsJudgedByItsOwnBytesAtEveryLength(t *testing.T) {
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	defer mem.AssertSize(t, 0)
	builder := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	for size := range 100 {
		plain := bytes.Repeat([]byte{'a' + byte(size%26)}, size)
		builder.Append(plain)
		for at := range size {
			// The last of these ends halfway through a character, which the next row completes.
			for _, odd := range []string{"\xff", "é", "\xc3"} {
				value := bytes.Clone(plain)
				copy(value[at:], odd)
				builder.Append(value)
			}
			builder.Append([]byte("\xa9"))
		}
	}
	input := builder.NewBinaryArray()
	column, err := typed.New(arrow.BinaryTypes.String)
	require.NoError(t, err)

	// The first batch outgrows its buffers, and the second does not.
	for range 2 {
		decoded, _, _, err := column.DecodeWithin(t.Context(), converter.Input{Data: input, Allocator: mem}, typed.Limit{}, func(_ int, value []byte) error {
			if !column.AppendText(value) {
				return errors.New("not UTF-8")
			}
			return nil
		})
		require.NoError(t, err)
		for row := range input.Len() {
			value := input.Value(row)
			require.Equal(t, utf8.Valid(value), decoded.IsValid(row), "%q", value)
			if decoded.IsValid(row) {
				require.Equal(t, string(value), decoded.(*array.String).Value(row))
			}
		}
		decoded.Release()
	}
}
