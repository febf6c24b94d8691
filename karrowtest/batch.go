package karrowtest

import (
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/offsetrange"
)

// Topic is that of the records in a [Batch] or a [MicroBatch].
const Topic = "test"

// MicroBatch is what a stream with these options hands out for the records, whose offsets
// count from 0 in each partition. It can be read, committed and abandoned like any other.
func MicroBatch(t testing.TB, options converter.Options, records ...Record) *batch.MicroBatch {
	t.Helper()
	if len(records) == 0 {
		t.Fatal("karrowtest: a batch needs a record")
	}
	var partitions int32
	for _, r := range records {
		partitions = max(partitions, r.Partition+1)
	}
	// Nothing but the real path of a record would behave the same in every case.
	private := New(t)
	private.CreateTopic(Topic, partitions)
	private.Produce(Topic, records...)
	query := batch.Query{Topics: offsetrange.Topics(Topic)}
	query.Convert = options
	stream, err := private.Source().Stream(t.Context(), query, batch.StreamOptions{})
	must(t, "opening a stream", err)
	t.Cleanup(stream.Close)
	mb, err := stream.Next(t.Context())
	must(t, "making a micro-batch", err)
	return mb
}

// Batch is the rows that a read with these options gives for the records, as one batch.
// Several partitions come in any order. It is released at the test's end.
func Batch(t testing.TB, options converter.Options, records ...Record) arrow.Record {
	t.Helper()
	mb := MicroBatch(t, options, records...)
	parts := make([][]arrow.Array, mb.Schema().NumFields())
	var rows int64
	for mb.Next() {
		record := mb.Record()
		record.Retain()
		defer record.Release()
		rows += record.NumRows()
		for i, column := range record.Columns() {
			parts[i] = append(parts[i], column)
		}
	}
	must(t, "reading the records", mb.Err())
	columns := make([]arrow.Array, len(parts))
	for i, part := range parts {
		columns[i] = join(t, mb.Schema().Field(i).Type, part)
		defer columns[i].Release()
	}
	record := array.NewRecord(mb.Schema(), columns, rows)
	t.Cleanup(record.Release)
	return record
}

func join(t testing.TB, dataType arrow.DataType, parts []arrow.Array) arrow.Array {
	t.Helper()
	switch len(parts) {
	case 0:
		return array.MakeArrayOfNull(memory.DefaultAllocator, dataType, 0)
	case 1:
		parts[0].Retain()
		return parts[0]
	}
	joined, err := array.Concatenate(parts, memory.DefaultAllocator)
	must(t, "joining batches", err)
	return joined
}
