// Package testdecode runs a decoder on payloads that a test wrote.
package testdecode

import (
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
)

// Column returns a column that lasts as long as the test, and then must leave
// nothing allocated. A nil payload is null.
func Column(t testing.TB, decoder converter.Decoder, payloads ...[]byte) (arrow.Array, []converter.Reject) {
	t.Helper()
	column, rejects, err := decoder.Decode(t.Context(), inputOf(t, payloads))
	require.NoError(t, err)
	t.Cleanup(column.Release)
	require.Equal(t, len(payloads), column.Len())
	require.True(t, arrow.TypeEqual(decoder.Type(), column.DataType()))
	return column, rejects
}

func inputOf(t testing.TB, payloads [][]byte) converter.Input {
	builder := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	for _, payload := range payloads {
		builder.AppendValues([][]byte{payload}, []bool{payload != nil})
	}
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	t.Cleanup(func() { mem.AssertSize(t, 0) })
	return converter.Input{Data: builder.NewBinaryArray(), Allocator: mem}
}
