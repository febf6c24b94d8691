package columns_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/kafka/columns"
	"github.com/karrow-go/karrow/internal/kafka/recordbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestARetainedColumnOutlivesItsRecord(t *testing.T) {
	// The keys outgrow the room that the first one suggests; sizes straddle the short copy's.
	records := testbatch.Numbered(0, 200)
	for i := range records {
		records[i].Key = bytes.Repeat([]byte{byte(i)}, i%40)
	}
	records[70].Key = nil
	records[71].Headers = []testbatch.Header{{Key: "h", Value: []byte("x")}}

	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	defer mem.AssertSize(t, 0)
	record := build(t, mem, records)
	keys := record.Column(0).(*array.Binary)
	keys.Retain()
	defer keys.Release()
	record.Release()

	buffers := keys.Data().Buffers()
	require.Equal(t, buffers[0].Cap()+buffers[1].Cap()+buffers[2].Cap(), mem.CurrentAlloc(), "only the keys are still held")
	require.Equal(t, len(records), keys.Len())
	for i, want := range records {
		require.Equal(t, want.Key == nil, keys.IsNull(i))
		require.Equal(t, string(want.Key), keys.ValueString(i))
	}
}

func TestARecordBehavesAsArrowsOwn(t *testing.T) {
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	defer mem.AssertSize(t, 0)
	ours := build(t, mem, testbatch.Numbered(0, 5))
	defer ours.Release()
	theirs := array.NewRecord(ours.Schema(), ours.Columns(), ours.NumRows())
	defer theirs.Release()

	describe := func(record arrow.Record) string {
		slice := record.NewSlice(1, 3)
		defer slice.Release()
		swapped, err := record.SetColumn(0, record.Column(1))
		require.NoError(t, err)
		defer swapped.Release()
		text, err := record.MarshalJSON()
		require.NoError(t, err)
		return fmt.Sprint(record, slice, swapped, string(text), record.NumCols(), record.ColumnName(2))
	}
	require.Equal(t, describe(theirs), describe(ours))
}

func build(t *testing.T, mem memory.Allocator, records []testbatch.Record) arrow.Record {
	t.Helper()
	builder := columns.NewBuilder(columns.Config{
		Schema:    arrow.NewSchema(columns.Fields(), nil),
		Partition: offsetrange.TopicPartition{Topic: "orders"},
		MaxRows:   1000, MaxBytes: 1 << 20, Allocator: mem,
	})
	var batch recordbatch.Batch
	require.NoError(t, recordbatch.NewOpener(1<<20).Open(testbatch.Batch{Records: records}.Encode(), &batch))
	require.NoError(t, builder.Append(&batch))
	return builder.Flush()
}
