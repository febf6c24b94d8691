package batch

import (
	"maps"
	"slices"

	"github.com/karrow-go/karrow/internal/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// backlog is what a stream has yet to read. It does no I/O.
type backlog struct {
	// starts is the committed positions, moved past gaps, and with new partitions added.
	starts offsetrange.Positions
	ends   offsetrange.Positions
	// gaps were found while looking the ends up. The next micro-batch reports them.
	gaps []offsetrange.Gap
	// doubted says that the next look-up may find more.
	doubted bool
	// goal is the ends when the stream was opened.
	goal map[offsetrange.TopicPartition]int64
	// stopAtGoal ignores whatever came later.
	stopAtGoal bool
	lastServed offsetrange.TopicPartition
}

// learn takes the outcome of a look-up: each partition's range from its start to its end.
func (b *backlog) learn(ranges []offsetrange.Range, gaps []offsetrange.Gap) {
	b.starts, b.ends = make(offsetrange.Positions, len(ranges)), make(offsetrange.Positions, len(ranges))
	for _, r := range ranges {
		b.starts[r.TopicPartition], b.ends[r.TopicPartition] = r.Start(), r.End()
	}
	b.gaps, b.doubted = append(b.gaps, gaps...), false
	if b.goal == nil {
		b.goal = make(map[offsetrange.TopicPartition]int64, len(ranges))
		for tp, end := range b.ends {
			b.goal[tp] = end.Offset
		}
	}
	for tp, goal := range b.goal {
		b.goal[tp] = min(goal, b.ends[tp].Offset) // the log may have shrunk, or gone
	}
}

// doubt drops the gaps that were found, as the next look-up will find them again.
func (b *backlog) doubt(lossSeen bool) { b.gaps, b.doubted = nil, lossSeen || len(b.gaps) > 0 }

func (b *backlog) caughtUp() bool {
	for tp, goal := range b.goal {
		if b.starts[tp].Offset < goal {
			return false
		}
	}
	return b.goal != nil && len(b.gaps) == 0 && !b.doubted
}

func (b *backlog) waiting(tp offsetrange.TopicPartition) offsetrange.Range {
	r := offsetrange.Between(tp, b.starts[tp], b.ends[tp])
	if b.stopAtGoal {
		r.Until = min(r.Until, b.goal[tp])
	}
	return r
}

func (b *backlog) size() (total int64) {
	for tp := range b.starts {
		total += b.waiting(tp).Size()
	}
	return total
}

// take plans the next micro-batch.
func (b *backlog) take(limit int64) Plan {
	// When the limit is too small for every partition, they take turns.
	var ranges []offsetrange.Range
	partitions := b.starts.Partitions()
	turn, found := slices.BinarySearchFunc(partitions, b.lastServed, offsetrange.TopicPartition.Compare)
	if found {
		turn++
	}
	for _, tp := range slices.Concat(partitions[turn:], partitions[:turn]) {
		ranges = append(ranges, b.waiting(tp))
	}
	plan := Plan{Ranges: planning.Limit(ranges, limit), End: maps.Clone(b.starts), Gaps: b.gaps}
	for _, r := range plan.Ranges {
		plan.End[r.TopicPartition], b.lastServed = r.End(), r.TopicPartition
	}
	slices.SortFunc(plan.Ranges, func(a, b offsetrange.Range) int { return a.Compare(b.TopicPartition) })
	b.gaps = nil
	return plan
}

// lag is how far each of the positions is behind its partition's end.
func (b *backlog) lag(positions offsetrange.Positions) map[offsetrange.TopicPartition]int64 {
	lag := make(map[offsetrange.TopicPartition]int64, len(positions))
	for tp, position := range positions {
		lag[tp] = max(b.ends[tp].Offset-position.Offset, 0)
	}
	return lag
}
