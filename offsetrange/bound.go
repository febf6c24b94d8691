package offsetrange

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/karrow-go/karrow/internal/base/bounds"
)

// Bound is one end of a read, for all its partitions. The zero value is the
// default: earliest as a start, latest as an end.
type Bound bounds.Sealed[TopicPartition]

type spec = bounds.Spec[TopicPartition]

func boundOf(s spec) Bound { return Bound(bounds.Seal(s)) }
func (b Bound) spec() spec { return bounds.Sealed[TopicPartition](b).Spec() }

func offsetPoint(offset int64) bounds.Point { return bounds.Point{Offset: offset} }

// timePoint keeps Go's zero time from reading as no time. No record is stamped before 1970.
func timePoint(t time.Time) bounds.Point {
	if epoch := time.UnixMilli(0); t.Before(epoch) {
		t = epoch
	}
	return bounds.Point{Time: t}
}

// AtEarliest is the first offset that each partition still holds.
func AtEarliest() Bound { return AtOffset(Earliest) }

// AtLatest is the end of each partition.
func AtLatest() Bound { return AtOffset(Latest) }

// AtOffset is one offset, for a read of a single partition.
func AtOffset(offset int64) Bound { return boundOf(spec{All: new(offsetPoint(offset))}) }

// At is each partition's first offset stamped at or after t, or its end if
// there is none. Consecutive windows therefore tile, whatever the order of
// the timestamps.
func At(t time.Time) Bound { return boundOf(spec{All: new(timePoint(t))}) }

// Last is a start that lies n records before the read's end in each partition, or
// at earliest if there are fewer. It counts the records that a read delivers, and so
// neither markers, aborted records nor the offsets that compaction has emptied.
func Last(n int64) Bound { return boundOf(spec{All: new(offsetPoint(Earliest)), Last: &n}) }

// AtOffsets gives an offset, [Earliest] or [Latest] for each selected partition.
func AtOffsets(offsets map[TopicPartition]int64) Bound { return perPartition(offsets, offsetPoint) }

// AtTimes gives a time, as for [At], for each selected partition.
func AtTimes(times map[TopicPartition]time.Time) Bound { return perPartition(times, timePoint) }

func perPartition[V any](values map[TopicPartition]V, point func(V) bounds.Point) Bound {
	b := spec{ByPartition: make(map[TopicPartition]bounds.Point, len(values))}
	for tp, value := range values {
		b.ByPartition[tp] = point(value)
	}
	return boundOf(b)
}

// MustMatch returns a bound for which it is an error if a partition has no
// record at or after its time, like Spark's
// startingOffsetsByTimestampStrategy=error.
func (b Bound) MustMatch() Bound {
	s := b.spec()
	s.MustMatch = true
	return boundOf(s)
}

// IsZero reports whether the bound is the default.
func (b Bound) IsZero() bool {
	s := b.spec()
	return s.All == nil && s.ByTopic == nil && s.ByPartition == nil
}

// String describes the bound, and is empty for the default. Equal bounds give
// equal text, and so do equal ages from [ParseBound], whenever they were parsed.
func (b Bound) String() string {
	s := b.spec()
	switch {
	case s.Age != nil:
		return s.Age.String() + " ago"
	case s.Last != nil:
		return "last " + strconv.FormatInt(*s.Last, 10)
	case s.All != nil:
		return pointText(*s.All)
	}
	var points []string
	for _, topic := range slices.Sorted(maps.Keys(s.ByTopic)) {
		points = append(points, topic+": "+pointText(s.ByTopic[topic]))
	}
	for _, tp := range slices.SortedFunc(maps.Keys(s.ByPartition), TopicPartition.Compare) {
		points = append(points, tp.String()+": "+pointText(s.ByPartition[tp]))
	}
	return strings.Join(points, ", ")
}

func pointText(p bounds.Point) string {
	if p.Time.IsZero() {
		return offsetName(p.Offset)
	}
	return p.Time.UTC().Format(time.RFC3339Nano)
}

// Time returns the time of a bound made by [At].
func (b Bound) Time() (time.Time, bool) {
	s := b.spec()
	if s.All == nil {
		return time.Time{}, false
	}
	return s.All.Time, !s.All.Time.IsZero()
}
