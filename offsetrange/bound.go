package offsetrange

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Bound is one end of a read, for all its partitions. The zero value is the
// default: earliest as a start, latest as an end.
type Bound struct {
	all         *Point
	byTopic     map[string]Point
	byPartition map[TopicPartition]Point
	mustMatch   bool
	// age is set if the time was counted back from the present.
	age *time.Duration
}

// Point is a bound's value for one partition: a time if Time is set, and
// otherwise a position, whose offset may be [Earliest] or [Latest].
type Point struct {
	Position
	Time time.Time
}

func offsetPoint(offset int64) Point { return Point{Position: Position{Offset: offset}} }

// timePoint keeps Go's zero time from reading as no time. No record is stamped before 1970.
func timePoint(t time.Time) Point {
	if epoch := time.UnixMilli(0); t.Before(epoch) {
		t = epoch
	}
	return Point{Time: t}
}

// AtEarliest is the first offset that each partition still holds.
func AtEarliest() Bound { return AtOffset(Earliest) }

// AtLatest is the end of each partition.
func AtLatest() Bound { return AtOffset(Latest) }

// AtOffset is one offset, for a read of a single partition.
func AtOffset(offset int64) Bound { return Bound{all: new(offsetPoint(offset))} }

// At is each partition's first offset stamped at or after t, or its end if
// there is none. Consecutive windows therefore tile, whatever the order of
// the timestamps.
func At(t time.Time) Bound { return Bound{all: new(timePoint(t))} }

// AtOffsets gives an offset, [Earliest] or [Latest] for each selected partition.
func AtOffsets(offsets map[TopicPartition]int64) Bound { return perPartition(offsets, offsetPoint) }

// AtTimes gives a time, as for [At], for each selected partition.
func AtTimes(times map[TopicPartition]time.Time) Bound { return perPartition(times, timePoint) }

func perPartition[V any](values map[TopicPartition]V, point func(V) Point) Bound {
	b := Bound{byPartition: make(map[TopicPartition]Point, len(values))}
	for tp, value := range values {
		b.byPartition[tp] = point(value)
	}
	return b
}

// MustMatch returns a bound for which it is an error if a partition has no
// record at or after its time, like Spark's
// startingOffsetsByTimestampStrategy=error.
func (b Bound) MustMatch() Bound {
	b.mustMatch = true
	return b
}

// RequiresMatch reports whether the bound came from [Bound.MustMatch].
func (b Bound) RequiresMatch() bool { return b.mustMatch }

// IsZero reports whether the bound is the default.
func (b Bound) IsZero() bool { return b.all == nil && b.byTopic == nil && b.byPartition == nil }

// String describes the bound, and is empty for the default. Equal bounds give
// equal text, and so do equal ages from [ParseBound], whenever they were parsed.
func (b Bound) String() string {
	switch {
	case b.age != nil:
		return b.age.String() + " ago"
	case b.all != nil:
		return b.all.text()
	}
	var points []string
	for _, topic := range slices.Sorted(maps.Keys(b.byTopic)) {
		points = append(points, topic+": "+b.byTopic[topic].text())
	}
	for _, tp := range slices.SortedFunc(maps.Keys(b.byPartition), TopicPartition.Compare) {
		points = append(points, tp.String()+": "+b.byPartition[tp].text())
	}
	return strings.Join(points, ", ")
}

func (p Point) text() string {
	if p.Time.IsZero() {
		return offsetName(p.Offset)
	}
	return p.Time.UTC().Format(time.RFC3339Nano)
}

// Has reports whether the bound gives any partition the placeholder [Earliest] or [Latest].
func (b Bound) Has(placeholder int64) bool {
	points := slices.AppendSeq(slices.Collect(maps.Values(b.byTopic)), maps.Values(b.byPartition))
	if b.all != nil {
		points = append(points, *b.all)
	}
	return slices.ContainsFunc(points, func(p Point) bool { return p.Offset == placeholder })
}

// Time returns the time of a bound made by [At].
func (b Bound) Time() (time.Time, bool) {
	if b.all == nil {
		return time.Time{}, false
	}
	return b.all.Time, !b.all.Time.IsZero()
}

// Points gives the bound's value for each selected partition; the default
// bound gives fallback. A bound that lists partitions must list exactly these.
func (b Bound) Points(selected []TopicPartition, fallback int64) (map[TopicPartition]Point, error) {
	if b.IsZero() {
		b = AtOffset(fallback)
	}
	if b.all != nil && b.all.Time.IsZero() && b.all.Offset >= 0 && len(selected) > 1 {
		return nil, Invalidf("the bare offset %d needs a single partition, but %d are selected", b.all.Offset, len(selected))
	}
	points := make(map[TopicPartition]Point, len(selected))
	var missing []TopicPartition
	unusedTopics, unused := maps.Clone(b.byTopic), maps.Clone(b.byPartition)
	for _, tp := range selected {
		point, ok := b.point(tp)
		if !ok {
			missing = append(missing, tp)
		} else if point.Offset < Earliest {
			return nil, Invalidf("offset %d for %v is negative; -2 means earliest and -1 latest", point.Offset, tp)
		}
		points[tp] = point
		delete(unusedTopics, tp.Topic)
		delete(unused, tp)
	}
	const most = 5
	switch {
	case len(missing) > 0:
		return nil, Invalidf("every selected partition must be listed; missing: %s", listPartitions(missing, most))
	case len(unused) > 0:
		extra := slices.SortedFunc(maps.Keys(unused), TopicPartition.Compare)
		return nil, Invalidf("listed, but not among the selected partitions: %s", listPartitions(extra, most))
	case len(unusedTopics) > 0:
		return nil, Invalidf("listed, but not among the selected topics: %q", slices.Sorted(maps.Keys(unusedTopics)))
	}
	return points, nil
}

func (b Bound) point(tp TopicPartition) (Point, bool) {
	if b.all != nil {
		return *b.all, true
	}
	if point, ok := b.byTopic[tp.Topic]; ok {
		return point, true
	}
	point, ok := b.byPartition[tp]
	return point, ok
}
