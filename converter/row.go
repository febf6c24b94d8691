package converter

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/internal/columns"
)

// Row is one row of a batch. It, and the strings and slices that it returns,
// are borrowed from the batch. A column that the batch lacks reads as zero.
type Row struct {
	batch *rowBatch
	index int
}

// Header is one of a record's headers. A null value is nil.
type Header struct {
	Key   string
	Value []byte
}

type rowBatch struct {
	record                   arrow.Record
	key, value               arrow.Array
	topic                    *array.String
	partition, timestampType *array.Int32
	offset                   *array.Int64
	timestamp                *array.Timestamp
	headers                  *array.List
}

// Rows views one of karrow's batches row by row.
func Rows(record arrow.Record) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		batch := rowsOf(record)
		for index := range int(record.NumRows()) {
			if !yield(batch.at(index)) {
				return
			}
		}
	}
}

func rowsOf(record arrow.Record) *rowBatch {
	prefix := ""
	if slices.ContainsFunc(record.Schema().Fields(), func(field arrow.Field) bool { return strings.HasPrefix(field.Name, flatPrefix) }) {
		prefix = flatPrefix
	}
	return &rowBatch{
		record:        record,
		key:           column[arrow.Array](record, prefix+columns.Key),
		value:         column[arrow.Array](record, prefix+columns.Value),
		topic:         column[*array.String](record, prefix+columns.Topic),
		partition:     column[*array.Int32](record, prefix+columns.Partition),
		offset:        column[*array.Int64](record, prefix+columns.Offset),
		timestamp:     column[*array.Timestamp](record, prefix+columns.Timestamp),
		timestampType: column[*array.Int32](record, prefix+columns.TimestampType),
		headers:       column[*array.List](record, prefix+columns.Headers),
	}
}

func column[A arrow.Array](record arrow.Record, name string) (typed A) {
	if at := record.Schema().FieldIndices(name); len(at) > 0 {
		typed, _ = record.Column(at[0]).(A)
	}
	return typed
}

func (b *rowBatch) at(index int) Row { return Row{b, index} }

// Batch returns the row's batch and its index there, for decoded columns.
func (r Row) Batch() (record arrow.Record, index int) { return r.batch.record, r.index }

// Key is the bytes of a raw or string key, and nil for a null one.
func (r Row) Key() []byte { return bytesAt(r.batch.key, r.index) }

// Value is the bytes of a raw or string value, and nil for a tombstone.
func (r Row) Value() []byte { return bytesAt(r.batch.value, r.index) }

func bytesAt(column arrow.Array, index int) []byte {
	binary, ok := column.(array.BinaryLike)
	if !ok || binary.IsNull(index) {
		return nil
	}
	start := binary.ValueOffset64(index)
	end := start + int64(binary.ValueLen(index))
	if start == end {
		return []byte{}
	}
	return binary.Data().Buffers()[2].Bytes()[start:end:end]
}

// Topic is the record's topic.
func (r Row) Topic() string {
	if r.batch.topic == nil {
		return ""
	}
	return r.batch.topic.Value(r.index)
}

// Partition is the record's partition.
func (r Row) Partition() int32 { return int32At(r.batch.partition, r.index) }

// TimestampType is 0 if the producer stamped the record, and 1 if the broker did.
func (r Row) TimestampType() int32 { return int32At(r.batch.timestampType, r.index) }

func int32At(column *array.Int32, index int) int32 {
	if column == nil {
		return 0
	}
	return column.Value(index)
}

// Offset is the record's offset.
func (r Row) Offset() int64 {
	if r.batch.offset == nil {
		return 0
	}
	return r.batch.offset.Value(r.index)
}

// Timestamp is the record's time in UTC, if it has one.
func (r Row) Timestamp() (time.Time, bool) {
	if r.batch.timestamp == nil || r.batch.timestamp.IsNull(r.index) {
		return time.Time{}, false
	}
	return time.UnixMicro(int64(r.batch.timestamp.Value(r.index))).UTC(), true
}

// Headers lists the record's headers in order, with any duplicates.
func (r Row) Headers() (headers []Header) {
	if r.batch.headers == nil {
		return nil
	}
	pairs, _ := r.batch.headers.ListValues().(*array.Struct)
	keys, _ := pairs.Field(0).(*array.String)
	start, end := r.batch.headers.ValueOffsets(r.index)
	for i := int(start); i < int(end); i++ {
		headers = append(headers, Header{keys.Value(i), bytesAt(pairs.Field(1), i)})
	}
	return headers
}
