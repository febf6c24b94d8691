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
	// From and Until bound the offsets that Next yields to [From, Until).
	From, Until int64
	// LogAppendTime says that the broker stamped the records.
	LogAppendTime bool

	remaining     int32
	baseOffset    int64
	endOffset     int64
	nextOffset    int64 // no unread record is before it
	baseTimestamp int64
	err           error
}

// Remaining counts the records that have not been read, in bounds or not.
func (b *Batch) Remaining() int { return int(b.remaining) }

// Position is the offset up to which the batch has been read, at most Until.
func (b *Batch) Position() int64 {
	if b.remaining == 0 {
		return min(b.endOffset, b.Until)
	}
	return min(b.nextOffset, b.Until)
}

// EndOffset is the offset after the last one that the batch covers.
func (b *Batch) EndOffset() int64 { return b.endOffset }

// Err says why Next stopped, if the batch is malformed.
func (b *Batch) Err() error { return b.err }

// Next reads the next record in bounds. It leaves a record at or after Until
// unread, so that a later range can go on from there.
func (b *Batch) Next(r *Record) bool {
	for b.remaining > 0 {
		data := b.Data
		length, at := varint(data, 0)
		if length <= 0 || length > int64(len(data)-at) {
			return b.fail("a record's length is out of bounds")
		}
		end := at + int(length)
		record := data[:end]

		timestampDelta, at := varint(record, at+1) // after a byte of unused attributes
		offsetDelta, at := varint(record, at)
		offset := b.baseOffset + offsetDelta
		if offset < b.nextOffset || offset >= b.endOffset {
			return b.fail("a record's offset is out of order")
		}
		if offset >= b.Until {
			b.nextOffset = offset
			return false
		}
		r.Key, at = nullableBytes(record, at)
		r.Value, at = nullableBytes(record, at)
		if at >= end {
			return b.fail("a record's fields overrun its length")
		}
		b.Data, b.nextOffset = data[end:], offset+1
		b.remaining--
		if b.remaining == 0 && len(b.Data) > 0 {
			return b.fail("it holds more records than it counts")
		}
		if offset < b.From {
			continue
		}
		r.Offset, r.Timestamp, r.Headers = offset, b.baseTimestamp, record[at:]
		if !b.LogAppendTime {
			r.Timestamp += timestampDelta
		}
		return true
	}
	return false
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

func nullableBytes(data []byte, at int) (value []byte, next int) {
	length, at := varint(data, at)
	switch {
	case length == -1:
		return nil, at
	case length < 0 || length > int64(len(data)-at):
		return nil, overrun
	}
	next = at + int(length)
	return data[at:next:next], next
}

// Headers is a record's headers, still encoded.
type Headers []byte

// Each calls yield for each header of the record at offset, in order.
func (h Headers) Each(offset int64, yield func(key, value []byte)) error {
	count, at := varint(h, 0)
	for ; count > 0; count-- {
		var key, value []byte
		key, at = nullableBytes(h, at)
		value, at = nullableBytes(h, at)
		if key == nil || at == overrun {
			break
		}
		yield(key, value)
	}
	if count != 0 || at != len(h) {
		return corruptf(offset, "a record's headers are malformed")
	}
	return nil
}
