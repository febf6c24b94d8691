package main

import (
	"math/bits"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

const (
	keyColumn = iota
	valueColumn
	topicColumn
	partitionColumn
	offsetColumn
	timestampColumn
	timestampTypeColumn
)

var kafkaSchema = arrow.NewSchema([]arrow.Field{
	keyColumn:           {Name: "key", Type: arrow.BinaryTypes.Binary, Nullable: true},
	valueColumn:         {Name: "value", Type: arrow.BinaryTypes.Binary, Nullable: true},
	topicColumn:         {Name: "topic", Type: arrow.BinaryTypes.String},
	partitionColumn:     {Name: "partition", Type: arrow.PrimitiveTypes.Int32},
	offsetColumn:        {Name: "offset", Type: arrow.PrimitiveTypes.Int64},
	timestampColumn:     {Name: "timestamp", Type: arrow.FixedWidthTypes.Timestamp_us, Nullable: true},
	timestampTypeColumn: {Name: "timestampType", Type: arrow.PrimitiveTypes.Int32},
}, nil)

// A peer's Arrow records are small enough to stay in the processor's cache.
const (
	builderRows  = 8192
	builderBytes = 1 << 20
)

// A rowBuilder is how the peers make Arrow records: Arrow's own builders, with
// room reserved and buffers recycled, as karrow's are with ReuseBuffers.
type rowBuilder struct {
	meter *meter
	topic topic
	rows  int
	limit int

	record                    *array.RecordBuilder
	keys, values, topics      *array.BinaryBuilder
	partitions, timestampType *array.Int32Builder
	offsets                   *array.Int64Builder
	timestamps                *array.TimestampBuilder
}

func newRowBuilder(t topic, m *meter) *rowBuilder {
	record := array.NewRecordBuilder(new(recycler), kafkaSchema)
	return &rowBuilder{
		meter:         m,
		topic:         t,
		limit:         min(builderRows, builderBytes/(keyBytes+t.ValueBytes)),
		record:        record,
		keys:          record.Field(keyColumn).(*array.BinaryBuilder),
		values:        record.Field(valueColumn).(*array.BinaryBuilder),
		topics:        record.Field(topicColumn).(*array.StringBuilder).BinaryBuilder,
		partitions:    record.Field(partitionColumn).(*array.Int32Builder),
		offsets:       record.Field(offsetColumn).(*array.Int64Builder),
		timestamps:    record.Field(timestampColumn).(*array.TimestampBuilder),
		timestampType: record.Field(timestampTypeColumn).(*array.Int32Builder),
	}
}

func (b *rowBuilder) add(key, value []byte, partition int32, offset int64, timestamp time.Time, timestampType int32) {
	if b.rows == 0 {
		b.record.Reserve(b.limit)
		b.keys.ReserveData(b.limit * keyBytes)
		b.values.ReserveData(b.limit * b.topic.ValueBytes)
		b.topics.ReserveData(b.limit * len(b.topic.Name))
	}
	appendNullable(b.keys, key)
	appendNullable(b.values, value)
	b.topics.AppendString(b.topic.Name)
	b.partitions.UnsafeAppend(partition)
	b.offsets.UnsafeAppend(offset)
	b.timestamps.UnsafeAppend(arrow.Timestamp(timestamp.UnixMicro()))
	b.timestampType.UnsafeAppend(timestampType)
	if b.rows++; b.rows == b.limit {
		b.flush()
	}
}

func appendNullable(b *array.BinaryBuilder, data []byte) {
	if data == nil {
		b.AppendNull()
		return
	}
	b.Append(data)
}

func (b *rowBuilder) flush() {
	rec := b.record.NewRecord()
	defer rec.Release()
	b.rows = 0
	b.meter.take(rec)
}

// A recycler is an Arrow allocator for one goroutine that keeps freed buffers,
// by power of two. It does not clear them: builders write or clear what they use.
type recycler struct {
	free [bits.UintSize][][]byte
}

func sizeClass(size int) int { return bits.Len(uint(max(size, 1) - 1)) }

func (r *recycler) Allocate(size int) []byte {
	class := sizeClass(size)
	free := r.free[class]
	if len(free) == 0 {
		return memory.DefaultAllocator.Allocate(1 << class)[:size]
	}
	r.free[class] = free[:len(free)-1]
	return free[len(free)-1][:size]
}

func (r *recycler) Reallocate(size int, old []byte) []byte {
	if size <= cap(old) {
		return old[:size]
	}
	grown := r.Allocate(size)
	copy(grown, old)
	r.Free(old)
	return grown
}

func (r *recycler) Free(buf []byte) {
	if cap(buf) > 0 {
		class := sizeClass(cap(buf))
		r.free[class] = append(r.free[class], buf)
	}
}
