package parquetfile

import (
	"io"
	"math"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/require"
)

func TestPageThatItsHeaderCannotDescribeFailsTheFile(t *testing.T) {
	size := int64(math.MaxInt32) + 1
	if size > math.MaxInt {
		t.Skip("no slice is that long")
	}
	w, err := New(io.Discard, arrow.NewSchema([]arrow.Field{{Name: "v", Type: arrow.Null, Nullable: true}}, nil), Options{})
	require.NoError(t, err)
	require.NoError(t, w.WriteRows([]arrow.Array{array.NewNull(1)}, 0, 1))

	c := w.group.column(0)
	p := c.cutPage(&w.format.codec, false)
	require.Nil(t, p.seal(make([]byte, size), 0, nil).bytes) // Memory that is never touched costs nothing.
	w.group.finish(job{column: c, page: p})

	require.ErrorContains(t, w.Close(), "more than 2 GiB")
}
