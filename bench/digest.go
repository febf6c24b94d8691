package main

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// A digest hashes every cell of Kafka's seven columns. It depends on the order
// within each partition, but not on how partitions interleave or where batches end.
type digest struct {
	partitions map[int32]hash.Hash
	row        []byte
	// unordered sums the hashes of values that know no partition.
	unordered uint64
}

func newDigest() *digest { return &digest{partitions: map[int32]hash.Hash{}} }

func (d *digest) add(rec arrow.Record) {
	partitions := rec.Column(partitionColumn).(*array.Int32)
	for i, partition := range partitions.Int32Values() {
		d.row = d.row[:0]
		for _, column := range rec.Columns() {
			d.row = appendCell(d.row, column, i)
		}
		if d.partitions[partition] == nil {
			d.partitions[partition] = sha256.New()
		}
		d.partitions[partition].Write(d.row)
	}
}

func appendCell(row []byte, column arrow.Array, i int) []byte {
	if column.IsNull(i) {
		return append(row, 0)
	}
	row = append(row, 1)
	switch column := column.(type) {
	case *array.Binary:
		return append(binary.AppendVarint(row, int64(column.ValueLen(i))), column.Value(i)...)
	case *array.String:
		return append(binary.AppendVarint(row, int64(column.ValueLen(i))), column.Value(i)...)
	case *array.Int32:
		return binary.AppendVarint(row, int64(column.Value(i)))
	case *array.Int64:
		return binary.AppendVarint(row, column.Value(i))
	case *array.Timestamp:
		return binary.AppendVarint(row, int64(column.Value(i)))
	}
	panic(fmt.Sprintf("none of Kafka's columns has type %s", column.DataType()))
}

func (d *digest) sum() string {
	total := sha256.New()
	total.Write(binary.BigEndian.AppendUint64(nil, d.unordered))
	for _, partition := range slices.Sorted(maps.Keys(d.partitions)) {
		total.Write(d.partitions[partition].Sum(nil))
	}
	return hex.EncodeToString(total.Sum(nil))
}
