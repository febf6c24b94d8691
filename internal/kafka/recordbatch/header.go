// Package recordbatch reads Kafka's record batches (message format 2) in
// place: a record is a few slices into the fetched bytes.
package recordbatch

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Errors that this package's errors wrap.
var (
	ErrCorrupt   = errors.New("corrupt record batch")
	ErrOldFormat = errors.New("unsupported message format")
	ErrTooLarge  = errors.New("record batch too large")
)

func corruptf(baseOffset int64, format string, args ...any) error {
	return fmt.Errorf("%w at offset %d: %s", ErrCorrupt, baseOffset, fmt.Sprintf(format, args...))
}

// Where each field of a batch starts.
const (
	lengthAt          = 8
	epochAt           = 12
	magicAt           = 16
	crcAt             = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	baseTimestampAt   = 27
	maxTimestampAt    = 35
	producerIDAt      = 43
	countAt           = 57
	headerSize        = 61
)

// The bits of a batch's attributes.
const (
	codecMask        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

// Raw is one whole batch as it was fetched. Only its framing has been checked.
type Raw []byte

// Cut splits the first batch off data. It returns no batch if data ends within
// it, as the last batch of a fetch often does.
func Cut(data []byte) (batch Raw, rest []byte, err error) {
	if len(data) <= magicAt {
		return nil, data, nil
	}
	base := Raw(data).BaseOffset()
	if magic := data[magicAt]; magic < 2 {
		return nil, data, fmt.Errorf("%w at offset %d: format %d dates from before Kafka 0.11", ErrOldFormat, base, magic)
	} else if magic > 2 {
		return nil, data, corruptf(base, "unknown format %d", magic)
	}
	size := epochAt + int64(Raw(data).int32(lengthAt))
	if size < headerSize {
		return nil, data, corruptf(base, "a length of %d bytes is too short", size)
	}
	if size > int64(len(data)) {
		return nil, data, nil
	}
	batch = Raw(data[:size:size])
	if base < 0 || base >= math.MaxInt64-math.MaxInt32 || batch.int32(lastOffsetDeltaAt) < 0 || batch.Count() < 0 {
		return nil, data, corruptf(base, "impossible offsets or record count")
	}
	return batch, data[size:], nil
}

func (r Raw) int32(at int) int32 { return int32(binary.BigEndian.Uint32(r[at:])) }
func (r Raw) int64(at int) int64 { return int64(binary.BigEndian.Uint64(r[at:])) }
func (r Raw) attributes() byte   { return r[attributesAt+1] }

// BaseOffset is the first offset that the batch covers.
func (r Raw) BaseOffset() int64 { return r.int64(0) }

// EndOffset is the offset after the last one that the batch covers. Compaction
// does not change it, even when it removes every record.
func (r Raw) EndOffset() int64 { return r.BaseOffset() + int64(r.int32(lastOffsetDeltaAt)) + 1 }

// LeaderEpoch is the epoch of the leader that appended the batch, or -1.
func (r Raw) LeaderEpoch() int32 { return r.int32(epochAt) }

// Count is the number of records in the batch.
func (r Raw) Count() int32 { return r.int32(countAt) }

// IsControl reports whether the batch is a transaction marker.
func (r Raw) IsControl() bool { return r.attributes()&controlBit != 0 }

// Summary describes the whole batches at the start of fetched bytes.
type Summary struct {
	Bytes     int
	Records   int64 // without transaction markers
	EndOffset int64
	LastEpoch int32
}

// Summarize walks the batch headers of data. With an error, the summary covers
// the sound batches before it.
func Summarize(data []byte) (Summary, error) {
	var s Summary
	for {
		batch, rest, err := Cut(data)
		if batch == nil {
			return s, err
		}
		// The checksum does not cover the base offset.
		if batch.BaseOffset() < s.EndOffset {
			return s, corruptf(batch.BaseOffset(), "it follows a batch that ends at %d", s.EndOffset)
		}
		s.Bytes += len(batch)
		s.EndOffset, s.LastEpoch = batch.EndOffset(), batch.LeaderEpoch()
		if !batch.IsControl() {
			s.Records += int64(batch.Count())
		}
		data = rest
	}
}

// AbortedTransaction is an entry of a fetch response's list.
type AbortedTransaction struct {
	ProducerID  int64
	FirstOffset int64
}

// Filter tells which batches of one fetch hold records to deliver.
type Filter struct {
	upcoming []AbortedTransaction // by first offset
	aborting map[int64]struct{}   // producers that are inside an aborted transaction
}

// NewFilter takes over the aborted transactions of a fetch.
func NewFilter(aborted []AbortedTransaction) Filter {
	if len(aborted) == 0 {
		return Filter{}
	}
	slices.SortFunc(aborted, func(a, b AbortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return Filter{upcoming: aborted, aborting: map[int64]struct{}{}}
}

// Admits reports whether the batch is neither a marker nor aborted. It must see
// every batch of the fetch, in order.
func (f *Filter) Admits(raw Raw) bool {
	if f.aborting == nil {
		return !raw.IsControl()
	}
	for len(f.upcoming) > 0 && f.upcoming[0].FirstOffset < raw.EndOffset() {
		f.aborting[f.upcoming[0].ProducerID] = struct{}{}
		f.upcoming = f.upcoming[1:]
	}
	producer := raw.int64(producerIDAt)
	if raw.IsControl() {
		if isAbortMarker(raw) {
			delete(f.aborting, producer)
		}
		return false
	}
	_, aborted := f.aborting[producer]
	return !aborted || raw.attributes()&transactionalBit == 0
}

// isAbortMarker reads the marker's key: a version, then a type, where 0 is abort.
func isAbortMarker(raw Raw) bool {
	batch := Batch{Data: raw[headerSize:], Until: 1, endOffset: 1, remaining: raw.Count()}
	var marker Record
	return batch.Next(&marker) && len(marker.Key) >= 4 && binary.BigEndian.Uint16(marker.Key[2:]) == 0
}
