package recordbatch

import (
	"cmp"
	"encoding/binary"
	"slices"
)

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
