package offsetrange

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/karrow-go/karrow/internal/bounds"
	"github.com/karrow-go/karrow/internal/invalid"
)

// Everything in this file is about to be removed.

// Invalidf has become invalid.Errorf.
func Invalidf(format string, args ...any) error { return invalid.Errorf(format, args...) }

// Millis has become planning.Millis.
func Millis(t time.Time) int64 { return t.Add(time.Millisecond - 1).UnixMilli() }

// Conflicts has become planning.Conflict.
func (id TopicID) Conflicts(other TopicID) bool {
	return !id.IsZero() && !other.IsZero() && id != other
}

// Points gives the bound's value for each selected partition; the default
// bound gives fallback. A bound that lists partitions must list exactly these.
func (bound Bound) Points(selected []TopicPartition, fallback int64) (map[TopicPartition]bounds.Point, error) {
	b := bound.spec()
	if bound.IsZero() {
		b.All = &bounds.Point{Offset: fallback}
	}
	if b.All != nil && b.All.Time.IsZero() && b.All.Offset >= 0 && len(selected) > 1 {
		return nil, invalid.Errorf("the bare offset %d needs a single partition, but %d are selected", b.All.Offset, len(selected))
	}
	points := make(map[TopicPartition]bounds.Point, len(selected))
	var missing []TopicPartition
	unusedTopics, unused := maps.Clone(b.ByTopic), maps.Clone(b.ByPartition)
	for _, tp := range selected {
		point, ok := pointOf(b, tp)
		if !ok {
			missing = append(missing, tp)
		} else if point.Offset < Earliest {
			return nil, invalid.Errorf("offset %d for %v is negative; -2 means earliest and -1 latest", point.Offset, tp)
		}
		points[tp] = point
		delete(unusedTopics, tp.Topic)
		delete(unused, tp)
	}
	const most = 5
	switch {
	case len(missing) > 0:
		return nil, invalid.Errorf("every selected partition must be listed; missing: %s", listPartitions(missing, most))
	case len(unused) > 0:
		extra := slices.SortedFunc(maps.Keys(unused), TopicPartition.Compare)
		return nil, invalid.Errorf("listed, but not among the selected partitions: %s", listPartitions(extra, most))
	case len(unusedTopics) > 0:
		return nil, invalid.Errorf("listed, but not among the selected topics: %q", slices.Sorted(maps.Keys(unusedTopics)))
	}
	return points, nil
}

func pointOf(b spec, tp TopicPartition) (bounds.Point, bool) {
	if b.All != nil {
		return *b.All, true
	}
	if point, ok := b.ByTopic[tp.Topic]; ok {
		return point, true
	}
	point, ok := b.ByPartition[tp]
	return point, ok
}

func listPartitions(partitions []TopicPartition, most int) string {
	var names []string
	for _, tp := range partitions[:min(most, len(partitions))] {
		names = append(names, tp.String())
	}
	if rest := len(partitions) - most; rest > 0 {
		names = append(names, fmt.Sprintf("and %d more", rest))
	}
	return strings.Join(names, ", ")
}
