// Package testrows turns Arrow records back into the Kafka records that a test
// wrote, so that the two can be compared.
package testrows

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/offsetrange"
)

// Set holds each partition's records, in the order in which they came.
type Set map[offsetrange.TopicPartition][]testbatch.Record

// Allocator returns an allocator that fails the test if bytes are still
// allocated when it ends.
func Allocator(t testing.TB) *memory.CheckedAllocator {
	allocator := memory.NewCheckedAllocator(memory.NewGoAllocator())
	t.Cleanup(func() { allocator.AssertSize(t, 0) })
	return allocator
}

// Drain reads to the end, and returns what came before any error.
func Drain(r array.RecordReader) (Set, error) {
	set := Set{}
	for r.Next() {
		set.Add(r.Record())
	}
	return set, r.Err()
}

// Add copies the rows of a record that has Kafka's own columns, undecoded. A
// null timestamp becomes -1.
func (s Set) Add(record arrow.Record) {
	column := func(name string) arrow.Array { return record.Column(record.Schema().FieldIndices(name)[0]) }
	var (
		keys       = column("key").(*array.Binary)
		values     = column("value").(*array.Binary)
		topics     = column("topic").(*array.String)
		partitions = column("partition").(*array.Int32)
		offsets    = column("offset").(*array.Int64)
		timestamps = column("timestamp").(*array.Timestamp)
		headers    *array.List
	)
	if record.Schema().HasField("headers") {
		headers = column("headers").(*array.List)
	}
	for i := range int(record.NumRows()) {
		r := testbatch.Record{Offset: offsets.Value(i), Timestamp: -1, Key: bytesAt(keys, i), Value: bytesAt(values, i)}
		if timestamps.IsValid(i) {
			r.Timestamp = timestamps.Value(i).ToTime(arrow.Microsecond).UnixMilli()
		}
		if headers != nil {
			r.Headers = headersAt(headers, i)
		}
		tp := offsetrange.TopicPartition{Topic: strings.Clone(topics.Value(i)), Partition: partitions.Value(i)}
		s[tp] = append(s[tp], r)
	}
}

func bytesAt(column *array.Binary, i int) []byte {
	if column.IsNull(i) {
		return nil
	}
	return append([]byte{}, column.Value(i)...)
}

func headersAt(column *array.List, i int) (headers []testbatch.Header) {
	entries := column.ListValues().(*array.Struct)
	keys, values := entries.Field(0).(*array.String), entries.Field(1).(*array.Binary)
	from, until := column.ValueOffsets(i)
	for j := int(from); j < int(until); j++ {
		headers = append(headers, testbatch.Header{Key: strings.Clone(keys.Value(j)), Value: bytesAt(values, j)})
	}
	return headers
}

// Offsets lists the records' offsets.
func Offsets(records []testbatch.Record) (offsets []int64) {
	for _, r := range records {
		offsets = append(offsets, r.Offset)
	}
	return offsets
}

// Between returns the records whose offsets are in [from, until).
func Between(records []testbatch.Record, from, until int64) (inside []testbatch.Record) {
	for _, r := range records {
		if from <= r.Offset && r.Offset < until {
			inside = append(inside, r)
		}
	}
	return inside
}

// RequireRecords ends the test at the first difference. It tells null from
// empty, and stays readable where a diff of thousands of records would not.
func RequireRecords(t testing.TB, want, got []testbatch.Record, msgAndArgs ...any) {
	t.Helper()
	require.Equal(t, Offsets(want), Offsets(got), msgAndArgs...)
	for i := range want {
		require.Equal(t, want[i], got[i], msgAndArgs...)
	}
}

// RequireSet is RequireRecords for every partition of either set.
func RequireSet(t testing.TB, want, got Set) {
	t.Helper()
	for tp, records := range want {
		RequireRecords(t, records, got[tp], "partition %v", tp)
	}
	for tp := range got {
		require.Contains(t, want, tp)
	}
}

// Sized returns count records whose values have the given size and differ
// from those of their neighbours.
func Sized(count, valueBytes int) []testbatch.Record {
	records := testbatch.Numbered(0, int64(count))
	for i := range records {
		records[i].Value = bytes.Repeat([]byte{byte('a' + i%26)}, valueBytes)
	}
	return records
}

// Random returns records with null, empty, short and long fields, any number
// of headers, and timestamps in no order.
func Random(rng *rand.Rand, count int) []testbatch.Record {
	field := func(longest int) []byte {
		size := rng.IntN(24)
		switch rng.IntN(10) {
		case 0:
			return nil
		case 1:
			size = 0
		case 2:
			size = rng.IntN(longest)
		}
		data := make([]byte, size)
		for i := range data {
			data[i] = byte(rng.Uint32())
		}
		return data
	}
	records := make([]testbatch.Record, count)
	for i := range records {
		r := testbatch.Record{Timestamp: testbatch.BaseTimestamp + rng.Int64N(100_000), Key: field(200), Value: field(3000)}
		for range max(0, rng.IntN(8)-4) {
			r.Headers = append(r.Headers, testbatch.Header{Key: "trace-é"[:rng.IntN(3)*4], Value: field(200)})
		}
		records[i] = r
	}
	return records
}
