package recordbatch

import (
	"encoding/binary"
	"math"
)

// Record is one record. Its slices are borrowed from the batch; a null key or
// value is nil, and an empty one is not.
type Record struct {
	Offset     int64
	Timestamp  int64 // milliseconds, or -1
	Key, Value []byte
	Headers    Headers
}

// Batch is a cursor over the records of a checked, decompressed batch.
type Batch struct {
	// Data is the records that have not been read. It may be replaced by a copy.
	Data []byte
	// From and Until bound the offsets that Next and Scan yield to [From, Until).
	From, Until int64
	// LogAppendTime says that the broker stamped the records.
	LogAppendTime bool

	remaining     int32   // records in Data
	later         int32   // records that are still compressed
	pieces        *pieces // nil unless the batch is large and compressed
	baseOffset    int64
	endOffset     int64
	nextOffset    int64 // no unread record is before it
	baseTimestamp int64
	err           error
}

// Remaining counts the records in Data, in bounds or not.
func (b *Batch) Remaining() int { return int(b.remaining) }

// Position is the offset up to which the batch has been read, at most Until.
func (b *Batch) Position() int64 {
	if b.remaining == 0 && b.later == 0 {
		return min(b.endOffset, b.Until)
	}
	return min(b.nextOffset, b.Until)
}

// EndOffset is the offset after the last one that the batch covers.
func (b *Batch) EndOffset() int64 { return b.endOffset }

// Err says why Next or Scan stopped, if the batch is malformed.
func (b *Batch) Err() error { return b.err }

// Next reads the next record in bounds. It leaves a record at or after Until
// unread, so that a later range can go on from there. It refills the batch, whatever that takes.
func (b *Batch) Next(r *Record) bool {
	for b.err == nil {
		data, start := b.Data, 0
		s, ok := b.read(data, &start)
		b.Data = data[start:]
		if ok {
			*r = Record{s.offset, s.timestamp, s.key.In(data), s.value.In(data), s.headers.In(data)}
			return true
		}
		if !b.Drained() {
			break
		}
		_, b.err = b.Refill(math.MaxInt)
	}
	return false
}

// span is a record as places in its batch's data.
type span struct {
	offset, timestamp   int64
	key, value, headers Field
}

// read parses data from *start up to and including the next record in bounds,
// and moves *start past what it has consumed.
func (b *Batch) read(data []byte, start *int) (s span, ok bool) {
	for b.remaining > 0 {
		length, at := varint(data, *start)
		if length <= 0 || length > int64(len(data)-at) {
			return s, b.fail("a record's length is out of bounds")
		}
		end := at + int(length)
		record := data[:end]

		timestampDelta, at := varint(record, at+1) // after a byte of unused attributes
		offsetDelta, at := varint(record, at)
		offset := b.baseOffset + offsetDelta
		if offset < b.nextOffset || offset >= b.endOffset {
			return s, b.fail("a record's offset is out of order")
		}
		if offset >= b.Until {
			b.nextOffset = offset
			return s, false
		}
		key, at := nullableField(record, at)
		value, at := nullableField(record, at)
		if at >= end {
			return s, b.fail("a record's fields overrun its length")
		}
		if b.remaining == 1 && end < len(data) {
			return s, b.fail("it holds more records than it counts")
		}
		*start, b.nextOffset = end, offset+1
		b.remaining--
		if offset < b.From {
			continue
		}
		if b.LogAppendTime {
			timestampDelta = 0
		}
		return span{offset, b.baseTimestamp + timestampDelta, key, value, Field{int32(at), int32(end - at)}}, true
	}
	return s, false
}

func (b *Batch) fail(reason string) bool {
	b.err = corruptf(b.baseOffset, "%s", reason)
	return false
}

// overrun is the index that a failed read returns. Every later read fails on
// it too, so one check at the end covers a run of reads.
const overrun = math.MaxInt32

func varint(data []byte, at int) (value int64, next int) {
	if at+1 < len(data) {
		// Nearly every varint of a record has one or two bytes.
		first := int64(data[at])
		if first < 0x80 {
			return first>>1 ^ -(first & 1), at + 1
		}
		if second := int64(data[at+1]); second < 0x80 {
			return (first&0x7f|second<<7)>>1 ^ -(first & 1), at + 2
		}
	}
	if at < len(data) {
		if value, n := binary.Varint(data[at:]); n > 0 {
			return value, at + n
		}
	}
	return 0, overrun
}

// Field is where one part of a record lies.
type Field struct {
	Start int32
	Len   int32 // -1 for null
}

// In returns the field's bytes, nil only if it is null.
func (f Field) In(data []byte) []byte {
	if f.Len < 0 {
		return nil
	}
	return data[f.Start : f.Start+f.Len : f.Start+f.Len]
}

func nullableField(data []byte, at int) (f Field, next int) {
	length, at := varint(data, at)
	if length < -1 || length > int64(len(data)-at) {
		return Field{Len: -1}, overrun
	}
	return Field{Start: int32(at), Len: int32(length)}, at + int(max(length, 0))
}

// Headers is a record's headers, still encoded.
type Headers []byte

// Each calls yield for each header of the record at offset, in order.
func (h Headers) Each(offset int64, yield func(key, value []byte)) error {
	count, at := varint(h, 0)
	for ; count > 0; count-- {
		var key, value Field
		key, at = nullableField(h, at)
		value, at = nullableField(h, at)
		if key.Len < 0 || at == overrun {
			break
		}
		yield(key.In(h), value.In(h))
	}
	if count != 0 || at != len(h) {
		return corruptf(offset, "a record's headers are malformed")
	}
	return nil
}
