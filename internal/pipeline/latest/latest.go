// Package latest chooses the last record of each key, in a pass that decodes nothing
// but the outlines of change events (changes.go).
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

// A mark is a record's offset, above bits that say what it is. So the later is the greater.
type mark uint64

const (
	// gone is for a tombstone, and for a change event that leaves no row.
	gone mark = 1 << iota
	// partial is for a change event that lacks unchanged values.
	partial

	markBits = iota
)

func markAt(offset int64) mark { return mark(offset) << markBits }

func (m mark) offset() int64 { return int64(m >> markBits) }

// Choice is the last records of keys.
type Choice struct {
	// Ranges has each one's subset, and starts it at the first of those.
	Ranges []offsetrange.Range
	// Carried says which earlier records have the values that change events lack.
	Carried []offsetrange.Carry
	// Needed is Ranges with those records too, for a survey.
	Needed []offsetrange.Range
}

// Choose takes resolved ranges, one for each partition. It chooses the records that are
// the last of their keys there, and no tombstones. An empty tempDir is the system's.
func Choose(ctx context.Context, pool *consumerpool.Pool, ranges []offsetrange.Range, options reader.Options, tempDir string) (Choice, error) {
	c := &chooser{pool: pool, ranges: ranges, options: options, tempDir: tempDir, lossy: map[offsetrange.TopicPartition]bool{}}
	if options.Convert.CDC != "" {
		return c.chooseChanges(ctx)
	}
	c.options.Convert = converter.Options{Columns: []string{columns.Key, columns.Value, columns.Offset}}
	chosen, err := c.lastOfEach(ctx, gatherBatch, nil)
	if err != nil {
		return Choice{}, err
	}
	ranges = c.narrowed(chosen)
	return Choice{Ranges: ranges, Needed: ranges}, nil
}

type chooser struct {
	pool    *consumerpool.Pool
	ranges  []offsetrange.Range
	options reader.Options
	tempDir string
	lossy   map[offsetrange.TopicPartition]bool
}

// A part is a batch of one of the ranges.
type part struct {
	arrow.Record
	offsetrange.TopicPartition
	index int
}

// keyOf puts the index of its range before a key, which keeps the partitions apart.
func (p part) keyOf(buffer, key []byte) []byte {
	return append(binary.AppendUvarint(buffer[:0], uint64(p.index)), key...)
}

func (p part) errNoKey(offset int64) error {
	return invalid.Errorf("%v: the record at offset %d has no key, and the latest per key needs one in every record of the range", p.TopicPartition, offset)
}

// pass reads all the ranges.
func (c *chooser) pass(ctx context.Context, visit func(part) error) error {
	options := c.options
	options.ReuseBuffers = true
	run, err := pipeline.Start(ctx, c.pool, offsetrange.Split(c.ranges, 0, 0), options)
	if err != nil {
		return err
	}
	defer run.Close()
	indexes := make(map[offsetrange.TopicPartition]int, len(c.ranges))
	for i, r := range c.ranges {
		indexes[r.TopicPartition] = i
	}
	for run.Next() {
		if step := run.Step; step.Record != nil {
			if err := visit(part{step.Record, step.Partition, indexes[step.Partition]}); err != nil {
				return err
			}
		}
	}
	for _, gap := range run.Gaps {
		c.lossy[gap.TopicPartition] = true
	}
	return run.Err
}

// lastOfEach gives each range's offsets. It lends onPartial the keys whose last record is that.
func (c *chooser) lastOfEach(
	ctx context.Context, gather func(part, *sorter) error, onPartial func(key []byte, offset int64),
) ([]offsetset.Builder, error) {
	keys := &sorter{table: newTable(session.Of(c.pool).Consumers.SetAside), tempDir: c.tempDir}
	defer keys.table.release()
	defer keys.close()
	if err := c.pass(ctx, func(p part) error { return gather(p, keys) }); err != nil {
		return nil, err
	}
	const mostLoose = 1 << 17
	chosen, loose := make([]offsetset.Builder, len(c.ranges)), 0
	err := keys.drain(ctx, func(key []byte, last mark) {
		if last&gone != 0 {
			return
		}
		if last&partial != 0 {
			onPartial(key, last.offset())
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

func (c *chooser) narrowed(chosen []offsetset.Builder) []offsetrange.Range {
	ranges := slices.Clone(c.ranges)
	for i := range ranges {
		r, set := &ranges[i], chosen[i].Finish()
		r.Only = offsetrange.Subset(set)
		if !c.lossy[r.TopicPartition] { // or the read must meet the loss too, to report it
			narrow(r, set)
		}
	}
	return ranges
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

func gatherBatch(p part, keys *sorter) error {
	keyColumn, values := p.Column(0).(*array.Binary), p.Column(1).(*array.Binary)
	var key []byte
	for row, offset := range p.Column(2).(*array.Int64).Int64Values() {
		if keyColumn.IsNull(row) {
			return p.errNoKey(offset)
		}
		m := markAt(offset)
		if values.IsNull(row) {
			m |= gone
		}
		key = p.keyOf(key, keyColumn.Value(row))
		if err := keys.add(key, m); err != nil {
			return err
		}
	}
	return nil
}
