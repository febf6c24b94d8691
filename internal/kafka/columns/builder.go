package columns

import (
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/internal/base/offsetset"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/internal/kafka/recordbatch"
	"github.com/karrow-go/karrow/offsetrange"
)

// Config says what a [Builder] builds.
type Config struct {
	// Schema is some of [Fields], in any order.
	Schema    *arrow.Schema
	Partition offsetrange.TopicPartition
	Window    offsetrange.TimeWindow
	// Sieve, if set, chooses the records.
	Sieve *offsetset.Sieve
	// An Arrow batch ends at MaxRows, or with the record that reaches MaxBytes.
	MaxRows, MaxBytes int
	Allocator         memory.Allocator
	// Newest, if set, is raised to the stamp of each record.
	Newest *Newest
}

// Newest is the greatest of some records' stamps, in milliseconds. It is 0 if none is after that.
type Newest int64

// Builder turns the records of one partition into Arrow batches. It holds none of
// its allocator's memory between a Flush and the next Append.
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
	constants      constants
}

// NewBuilder returns an empty Builder.
func NewBuilder(config Config) *Builder {
	b := &Builder{Config: config, firstStamp: math.MinInt64, lastStamp: math.MaxInt64}
	b.constants = constants{partition: config.Partition, mem: config.Allocator}
	has := config.Schema.HasField
	b.wants.key, b.wants.value, b.wants.offset = has(Key), has(Value), has(Offset)
	b.wants.timestamp, b.wants.timestampType, b.wants.headers = has(Timestamp), has(TimestampType), has(Headers)
	if window := config.Window; !window.IsZero() {
		b.firstStamp = max(planning.Millis(window.From), 0) // a record without a timestamp is in no window
		if !window.Until.IsZero() {
			b.lastStamp = planning.Millis(window.Until) - 1
		}
	}
	return b
}

// Full reports whether the Arrow batch has reached its limits.
func (b *Builder) Full() bool {
	return b.capacity > 0 && (b.rows == b.capacity || b.bytes >= b.MaxBytes)
}

// Append takes records from batch until it has no more or the builder is full.
// After an error it has taken those before the batch's position.
func (b *Builder) Append(batch *recordbatch.Batch) error {
	var chunk recordbatch.Chunk
	// The first record comes alone, to size the Arrow batch.
	for !b.Full() && batch.Scan(&chunk, max(b.capacity-b.rows, 1), b.MaxBytes-b.bytes) {
		if b.Sieve != nil {
			chunk.KeepAdmitted(b.Sieve)
		}
		if b.firstStamp != math.MinInt64 {
			chunk.KeepStamped(b.firstStamp, b.lastStamp)
		}
		if chunk.Len == 0 {
			continue
		}
		if b.capacity == 0 {
			b.begin(batch, &chunk)
		}
		err := b.appendHeaders(&chunk)
		b.appendRows(&chunk, batch.LogAppendTime)
		if err != nil {
			batch.Until = chunk.Offsets[chunk.Len] // so that its position is that of the bad record
			return err
		}
	}
	return batch.Err()
}

// appendHeaders cuts the chunk off before a record whose headers are malformed.
func (b *Builder) appendHeaders(chunk *recordbatch.Chunk) error {
	if !b.wants.headers {
		return nil
	}
	for i, headers := range chunk.Headers[:chunk.Len] {
		if err := b.headers.set(b.Allocator, b.rows+i, chunk.Offsets[i], headers.In(chunk.Data)); err != nil {
			chunk.Len = i
			return err
		}
		b.bytes += int(headers.Len)
	}
	return nil
}

func (b *Builder) appendRows(chunk *recordbatch.Chunk, logAppendTime bool) {
	count := chunk.Len
	if b.wants.key {
		b.bytes += b.key.gather(b.Allocator, b.rows, chunk.Data, chunk.Keys[:count])
	}
	if b.wants.value {
		b.bytes += b.value.gather(b.Allocator, b.rows, chunk.Data, chunk.Values[:count])
	}
	if b.wants.offset {
		copy(b.offsets.values[b.rows:], chunk.Offsets[:count])
	}
	if b.wants.timestamp {
		b.appendTimestamps(chunk.Timestamps[:count])
	}
	if b.Newest != nil && count > 0 {
		*b.Newest = max(*b.Newest, Newest(slices.Max(chunk.Timestamps[:count])))
	}
	if b.wants.timestampType {
		types := b.timestampTypes.values[b.rows:][:count]
		clear(types)
		if logAppendTime {
			for i := range types {
				types[i] = 1
			}
		}
	}
	b.rows += count
}

func (b *Builder) appendTimestamps(stamps []int64) {
	const noTimestamp, maxMillis = -1, math.MaxInt64 / 1000
	micros := b.timestamps.values[b.rows:][:len(stamps)]
	for i, millis := range stamps {
		if millis == noTimestamp || millis > maxMillis || millis < -maxMillis {
			b.nullTimestamps, millis = append(b.nullTimestamps, int32(b.rows+i)), 0
		}
		micros[i] = millis * 1000
	}
}

// begin allocates an Arrow batch, sized on the guess that later records are
// like those of its first Kafka batch.
func (b *Builder) begin(batch *recordbatch.Batch, first *recordbatch.Chunk) {
	firstKey, firstValue := int(max(first.Keys[0].Len, 0)), int(max(first.Values[0].Len, 0))
	recordBytes := (firstKey+firstValue+len(batch.Data))/(1+batch.Remaining()) + 1
	rows := int(min(int64(b.MaxRows), batch.Until-first.Offsets[0]))
	if b.wants.value {
		rows = min(rows, b.MaxBytes/recordBytes+1)
	}
	rows = min(rows, max(b.MaxBytes/len(b.Partition.Topic), 1))
	b.capacity = rows

	mem := b.Allocator
	if b.wants.key {
		keyBytes := max(b.keyBytesPerRow, min(firstKey, recordBytes))
		b.key.begin(mem, rows, min(rows*keyBytes, b.MaxBytes))
	}
	if b.wants.value {
		b.value.begin(mem, rows, max(rows*recordBytes, firstValue))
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

	parts := new(recordParts)
	record := &parts.record
	record.schema, record.rows, record.columns = b.Schema, int64(rows), parts.columns[:0]
	for i := range b.Schema.NumFields() {
		record.columns = append(record.columns, b.finish(parts, b.Schema.Field(i), rows))
	}
	record.columns, record.rawHeaderKeys = slices.Clip(record.columns), b.headers.rawKeys
	b.constants.shareFromNowOn()
	record.Retain()
	if rows == 0 {
		record.Release()
		return nil
	}
	return record
}

func (b *Builder) finish(parts *recordParts, field arrow.Field, rows int) arrow.Array {
	mem := b.Allocator
	switch field.Name {
	case Key:
		return parts.key.hold(array.NewBinaryData(b.key.finish(&parts.key.dataParts, mem, field.Type, rows)))
	case Value:
		return parts.value.hold(array.NewBinaryData(b.value.finish(&parts.value.dataParts, mem, field.Type, rows)))
	case Topic:
		return parts.topic.hold(array.NewStringData(b.constants.topicColumn(&parts.topic.dataParts, rows)))
	case Partition:
		return parts.partition.hold(array.NewInt32Data(b.constants.partitionColumn(&parts.partition.dataParts, rows)))
	case Offset:
		b.offsets.finish(&parts.offset.dataParts, mem, rows)
		return parts.offset.hold(array.NewInt64Data(parts.offset.seal(field.Type, rows)))
	case Timestamp:
		b.nullTimestamps.finish(&parts.timestamp.dataParts, mem, rows)
		b.timestamps.finish(&parts.timestamp.dataParts, mem, rows)
		return parts.timestamp.hold(array.NewTimestampData(parts.timestamp.seal(field.Type, rows)))
	case TimestampType:
		b.timestampTypes.finish(&parts.timestampType.dataParts, mem, rows)
		return parts.timestampType.hold(array.NewInt32Data(parts.timestampType.seal(field.Type, rows)))
	default:
		data := b.headers.finish(mem, rows)
		defer data.Release()
		return array.NewListData(data)
	}
}
