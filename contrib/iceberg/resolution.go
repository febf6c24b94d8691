package iceberg

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/iceberg-go/table/dv"
)

// positions is some rows, by the IDs of their files.
type positions map[int64]*dv.RoaringPositionBitmap

func (p positions) add(s spot) {
	if p[s.file] == nil {
		p[s.file] = dv.NewRoaringPositionBitmap()
	}
	p[s.file].Set(uint64(s.position))
}

func (p positions) has(s spot) bool {
	return p[s.file] != nil && p[s.file].Contains(uint64(s.position))
}

// truncate is part of the stored format.
type truncate struct {
	Order  int64  `json:"order"`
	Source source `json:"source"`
}

// resolution applies one commit's events to the index.
type resolution struct {
	*upserts
	deleted   positions
	truncates map[uint32]truncate
	// partial is the rows that lack values. before has the row that each takes them from, if that is known.
	partial []event
	before  map[spot]spot
}

// apply takes the events between two that concern several keys together.
func (r *resolution) apply(ctx context.Context, events []event) error {
	for len(events) > 0 {
		count := slices.IndexFunc(events, func(e event) bool { return e.operation > remove })
		var err error
		if count == 0 {
			count, err = 1, r.removeMany(ctx, events[0])
		} else {
			count = cmp.Or(max(count, 0), len(events))
			err = r.applyByKey(ctx, events[:count])
		}
		if err != nil {
			return err
		}
		events = events[count:]
	}
	return nil
}

func (r *resolution) removeMany(ctx context.Context, e event) error {
	switch e.operation {
	case removeOwned:
		return r.index.remove(ctx, r.deleted.add, "owner = ? AND owner != 0", e.owner)
	case removeAll:
		if r.truncates == nil {
			r.truncates = map[uint32]truncate{}
		}
		r.truncates[e.source.topic()] = truncate{e.order, e.source}
		// Within its partition the offset decides, and beyond it the database's order.
		return r.index.remove(ctx, r.deleted.add, "source IN (0, ?1) OR source >> 32 = ?1 >> 32 AND place < ?2", e.source, e.order)
	}
	return nil
}

func (r *resolution) applyByKey(ctx context.Context, events []event) error {
	sortByKey(events)
	for len(events) > 0 {
		// The first and the last event of each of so many keys. Sorted keys visit each page of the index once.
		var runs [][]event
		for len(events) > 0 && len(runs) < keysAtOnce {
			count := 1
			for count < len(events) && events[count].key == events[0].key {
				count++
			}
			runs, events = append(runs, events[:count]), events[count:]
		}
		if err := r.applyRuns(ctx, runs); err != nil {
			return err
		}
	}
	return nil
}

// sortByKey keeps the order of each key's events.
func sortByKey(events []event) {
	for i := range events {
		events[i].serial = int32(i)
	}
	slices.SortFunc(events, func(a, b event) int { return cmp.Or(a.key.compare(b.key), cmp.Compare(a.serial, b.serial)) })
}

func (r *resolution) applyRuns(ctx context.Context, runs [][]event) error {
	keys := make([]digest, len(runs))
	for i, run := range runs {
		keys[i] = run[0].key
	}
	known := map[digest]event{}
	err := r.index.take(ctx, keys, func(old event) {
		r.deleted.add(old.spot)
		if other := known[old.key]; old.file >= other.file { // Any other has been deleted by another writer.
			known[old.key] = old
		}
	})
	if err != nil {
		return err
	}
	var latest []event
	for _, run := range runs {
		row := known[run[0].key]
		for _, e := range run {
			row = r.step(row, e)
		}
		if row.file != 0 {
			latest = append(latest, row)
		}
	}
	return r.index.add(ctx, latest)
}

// step gives a key's row after an event. The file of no row is 0.
func (r *resolution) step(row, e event) event {
	if row.file != 0 {
		r.deleted.add(row.spot)
		if row.source != e.source && row.source != 0 {
			r.d.layout.Warn("a key has records in several partitions, which have no order: its row is that of the one that was read last")
		}
	}
	last, hasTruncate := r.truncates[e.source.topic()]
	switch {
	case e.operation == remove:
		if r.isCDC && row.file != 0 && len(r.departing) < 4*mostPartial {
			r.departing[e.order] = row.spot
		}
		return event{}
	case hasTruncate && e.source != last.Source && e.order < last.Order:
		r.deleted.add(e.spot)
		return event{}
	case e.operation != put:
		r.partial = append(r.partial, e)
		if e.operation == putPartial && row.file != 0 {
			r.before[e.spot] = row.spot
		}
	}
	return e
}
