// Package latest chooses the last record of each key, in a pass that decodes nothing.
// Keys are compared whole, in a table (table.go). Those that the memory budget has no
// room for wait in an encrypted temporary file (spill.go).
package latest

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/base/offsetset"
	"github.com/karrow-go/karrow/internal/kafka/columns"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/internal/pipeline"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

// A mark is a record's offset, above a bit that says it is a tombstone. So the later is the greater.
type mark uint64

func (m mark) offset() int64     { return int64(m >> 1) }
func (m mark) isTombstone() bool { return m&1 != 0 }

// Choose takes resolved ranges, one for each partition. It gives each the subset of
// the records that are the last of their keys there, and no tombstones, and starts it
// at the first of them. An empty tempDir is the system's.
func Choose(
	ctx context.Context, pool *consumerpool.Pool, ranges []offsetrange.Range, options reader.Options, tempDir string,
) ([]offsetrange.Range, error) {
	options.Convert = converter.Options{Columns: []string{columns.Key, columns.Value, columns.Offset}}
	options.ReuseBuffers = true
	run, err := pipeline.Start(ctx, pool, offsetrange.Split(ranges, 0, 0), options)
	if err != nil {
		return nil, err
	}
	defer run.Close()
	keys := &sorter{table: newTable(session.Of(pool).Consumers.SetAside), tempDir: tempDir}
	defer keys.table.release()
	defer keys.close()
	if err := gather(run, ranges, keys); err != nil {
		return nil, err
	}
	chosen, err := collect(ctx, keys, len(ranges))
	if err != nil {
		return nil, err
	}
	lossy := map[offsetrange.TopicPartition]bool{}
	for _, gap := range run.Gaps {
		lossy[gap.TopicPartition] = true
	}
	ranges = slices.Clone(ranges)
	for i := range ranges {
		r, set := &ranges[i], chosen[i].Finish()
		r.Only = offsetrange.Subset(set)
		if !lossy[r.TopicPartition] { // or the read must meet the loss too, to report it
			narrow(r, set)
		}
	}
	return ranges, nil
}

func narrow(r *offsetrange.Range, set offsetset.Set) {
	first, found := set.First()
	if !found {
		first = r.Until
	}
	if first > r.From {
		r.From, r.FromEpoch = first, offsetrange.Epoch{}
	}
}

// gather puts the index of its range before each key, which keeps the partitions apart.
func gather(run *pipeline.Run, ranges []offsetrange.Range, keys *sorter) error {
	prefixes := make(map[offsetrange.TopicPartition][]byte, len(ranges))
	for i, r := range ranges {
		prefixes[r.TopicPartition] = binary.AppendUvarint(nil, uint64(i))
	}
	for run.Next() {
		if step := run.Step; step.Record != nil {
			if err := gatherBatch(step.Record, step.Partition, prefixes[step.Partition], keys); err != nil {
				return err
			}
		}
	}
	return run.Err
}

func gatherBatch(batch arrow.Record, tp offsetrange.TopicPartition, prefix []byte, keys *sorter) error {
	keyColumn, values := batch.Column(0).(*array.Binary), batch.Column(1).(*array.Binary)
	key := slices.Clone(prefix)
	for row, offset := range batch.Column(2).(*array.Int64).Int64Values() {
		if keyColumn.IsNull(row) {
			return invalid.Errorf("%v: the record at offset %d has no key, and the latest per key needs one in every record of the range", tp, offset)
		}
		m := mark(offset) << 1
		if values.IsNull(row) {
			m |= 1
		}
		key = append(key[:len(prefix)], keyColumn.Value(row)...)
		if err := keys.add(key, m); err != nil {
			return err
		}
	}
	return nil
}

func collect(ctx context.Context, keys *sorter, ranges int) ([]offsetset.Builder, error) {
	const mostLoose = 1 << 17
	chosen, loose := make([]offsetset.Builder, ranges), 0
	err := keys.drain(ctx, func(key []byte, last mark) {
		if last.isTombstone() {
			return
		}
		index, _ := binary.Uvarint(key)
		chosen[index].Add(last.offset())
		loose++
		if loose == mostLoose {
			for i := range chosen {
				chosen[i].Pack()
			}
			loose = 0
		}
	})
	return chosen, err
}
