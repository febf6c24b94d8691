package columns

import (
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/internal/recordbatch"
	"github.com/karrow-go/karrow/offsetrange"
)

// Config says what a [Builder] builds.
type Config struct {
	// Schema is some of [Fields], in any order.
	Schema    *arrow.Schema
	Partition offsetrange.TopicPartition
	Window    offsetrange.TimeWindow
	// An Arrow batch ends at MaxRows, or with the record that reaches MaxBytes.
	MaxRows, MaxBytes int
	Allocator         memory.Allocator
}

// Builder turns the records of one partition into Arrow batches. It holds no
// buffers between a Flush and the next Append.
type Builder struct {
	Config
	wants struct{ key, value, offset, timestamp, timestampType, headers bool }
	// The window in milliseconds, both inclusive.
	firstStamp, lastStamp int64

	rows, capacity, bytes int
	keyBytesPerRow        int

	key, value     binaryColumn
	offsets        numbers[int64]
	timestamps     numbers[int64]
	nullTimestamps nullRows
	timestampTypes numbers[int32]
	headers        headersColumn
}

// NewBuilder returns an empty Builder.
func NewBuilder(config Config) *Builder {
	b := &Builder{Config: config, firstStamp: math.MinInt64, lastStamp: math.MaxInt64}
	has := config.Schema.HasField
	b.wants.key, b.wants.value, b.wants.offset = has(Key), has(Value), has(Offset)
	b.wants.timestamp, b.wants.timestampType, b.wants.headers = has(Timestamp), has(TimestampType), has(Headers)
	if window := config.Window; !window.IsZero() {
		b.firstStamp = max(offsetrange.Millis(window.From), 0) // a record without a timestamp is in no window
		if !window.Until.IsZero() {
			b.lastStamp = offsetrange.Millis(window.Until) - 1
		}
	}
	return b
}

// Full reports whether the Arrow batch has reached its limits.
func (b *Builder) Full() bool { return b.capacity > 0 && (b.rows == b.capacity || b.bytes >= b.MaxBytes) }

// Append takes records from batch until it has no more or the builder is full.
func (b *Builder) Append(batch *recordbatch.Batch) error {
	const noTimestamp, maxMillis = -1, math.MaxInt64 / 1000
	var record recordbatch.Record
	mem, firstRow := b.Allocator, b.rows
	for !b.Full() && batch.Next(&record) {
		if record.Timestamp < b.firstStamp || record.Timestamp > b.lastStamp {
			continue
		}
		if b.capacity == 0 {
			b.begin(batch, &record)
		}
		row := b.rows
		if b.wants.headers {
			if err := b.headers.set(mem, row, &record); err != nil {
				return err
			}
			b.bytes += len(record.Headers)
		}
		if b.wants.key {
			b.key.set(mem, row, record.Key)
			b.bytes += len(record.Key)
		}
		if b.wants.value {
			b.value.set(mem, row, record.Value)
			b.bytes += len(record.Value)
		}
		if b.wants.offset {
			b.offsets.values[row] = record.Offset
		}
		if b.wants.timestamp {
			if record.Timestamp == noTimestamp || record.Timestamp > maxMillis || record.Timestamp < -maxMillis {
				b.nullTimestamps, record.Timestamp = append(b.nullTimestamps, int32(row)), 0
			}
			b.timestamps.values[row] = record.Timestamp * 1000
		}
		b.rows++
	}
	if b.wants.timestampType && b.rows > firstRow {
		types := b.timestampTypes.values[firstRow:b.rows]
		types[0] = 0
		if batch.LogAppendTime {
			types[0] = 1
		}
		repeat(types, 1)
	}
	return batch.Err()
}

// begin allocates an Arrow batch, sized on the guess that later records are
// like those of its first Kafka batch.
func (b *Builder) begin(batch *recordbatch.Batch, first *recordbatch.Record) {
	recordBytes := (len(first.Key)+len(first.Value)+len(batch.Data))/(1+batch.Remaining()) + 1
	rows := int(min(int64(b.MaxRows), batch.Until-first.Offset))
	if b.wants.value {
		rows = min(rows, b.MaxBytes/recordBytes+1)
	}
	rows = min(rows, max(b.MaxBytes/len(b.Partition.Topic), 1))
	b.capacity = rows

	mem := b.Allocator
	if b.wants.key {
		keyBytes := max(b.keyBytesPerRow, min(len(first.Key), recordBytes))
		b.key.begin(mem, rows, min(rows*keyBytes, b.MaxBytes))
	}
	if b.wants.value {
		b.value.begin(mem, rows, max(rows*recordBytes, len(first.Value)))
	}
	if b.wants.offset {
		b.offsets.reserve(mem, rows)
	}
	if b.wants.timestamp {
		b.timestamps.reserve(mem, rows)
	}
	if b.wants.timestampType {
		b.timestampTypes.reserve(mem, rows)
	}
	if b.wants.headers {
		b.headers.begin(mem, rows)
	}
}

// Flush returns the rows so far, owned by the caller, or nil if there are none.
func (b *Builder) Flush() arrow.Record {
	if b.capacity == 0 {
		return nil
	}
	rows := b.rows
	b.keyBytesPerRow = (b.key.used + rows - 1) / max(rows, 1)
	b.rows, b.capacity, b.bytes = 0, 0, 0

	arrays := make([]arrow.Array, b.Schema.NumFields())
	for i := range arrays {
		data := b.finish(b.Schema.Field(i), rows)
		arrays[i] = array.MakeFromData(data)
		data.Release()
	}
	record := array.NewRecord(b.Schema, arrays, int64(rows))
	for _, column := range arrays {
		column.Release()
	}
	if rows == 0 {
		record.Release()
		return nil
	}
	return record
}

func (b *Builder) finish(field arrow.Field, rows int) *array.Data {
	mem := b.Allocator
	switch field.Name {
	case Key:
		return b.key.finish(mem, field.Type, rows)
	case Value:
		return b.value.finish(mem, field.Type, rows)
	case Topic:
		return b.topicColumn(rows)
	case Partition:
		var partitions numbers[int32]
		partitions.reserve(mem, max(rows, 1))
		partitions.values[0] = b.Partition.Partition
		repeat(partitions.values, 1)
		return newData(field.Type, rows, 0, nil, nil, partitions.finish(mem, rows))
	case Offset:
		return newData(field.Type, rows, 0, nil, nil, b.offsets.finish(mem, rows))
	case Timestamp:
		bitmap, nullCount := b.nullTimestamps.finish(mem, rows)
		return newData(field.Type, rows, nullCount, nil, bitmap, b.timestamps.finish(mem, rows))
	case TimestampType:
		return newData(field.Type, rows, 0, nil, nil, b.timestampTypes.finish(mem, rows))
	default:
		return b.headers.finish(mem, rows)
	}
}

func (b *Builder) topicColumn(rows int) *array.Data {
	name := b.Partition.Topic
	var topics binaryColumn
	topics.begin(b.Allocator, rows, rows*len(name))
	copy(topics.data, name)
	repeat(topics.data, len(name))
	for row := range topics.offsets.values {
		topics.offsets.values[row] = int32(row * len(name))
	}
	return topics.finish(b.Allocator, arrow.BinaryTypes.String, rows)
}
