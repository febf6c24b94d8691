package follow

import (
	"maps"
	"slices"

	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// Work is what a follower hands out.
type Work struct {
	// Ranges has those that are not empty, by partition.
	Ranges []offsetrange.Range
	// End is where each followed partition stands after them.
	End  offsetrange.Positions
	Gaps []offsetrange.Gap
}

// backlog is what a follower has yet to hand out. It does no I/O.
type backlog struct {
	// starts is the keeper's positions, moved past gaps, and with new partitions added.
	starts offsetrange.Positions
	ends   offsetrange.Positions
	// gaps were found while looking the ends up. The next work reports them.
	gaps []offsetrange.Gap
	// lossSuspected says that the next look-up may find more.
	lossSuspected bool
	// goal is the ends when the follower was opened.
	goal offsetrange.Positions
	// stopAtGoal ignores whatever came later.
	stopAtGoal bool
	lastServed offsetrange.TopicPartition
	paused     partitionSet
}

func newBacklog(stopAtGoal bool) backlog {
	return backlog{starts: offsetrange.Positions{}, ends: offsetrange.Positions{}, stopAtGoal: stopAtGoal}
}

// learn takes the outcome of a look-up: each partition's range from its start to its end.
func (b *backlog) learn(ranges []offsetrange.Range, gaps []offsetrange.Gap) {
	followed := b.starts
	b.starts, b.ends = make(offsetrange.Positions, len(ranges)), make(offsetrange.Positions, len(ranges))
	for _, r := range ranges {
		b.starts[r.TopicPartition], b.ends[r.TopicPartition] = r.Start(), r.End()
	}
	b.gaps = append(b.gaps, gaps...)
	b.lossSuspected = false
	if b.goal == nil {
		b.goal = maps.Clone(b.ends)
	}
	for tp := range followed {
		if b.ends[tp].Offset < b.goal[tp].Offset { // the log has shrunk, or gone
			b.goal[tp] = b.ends[tp]
		}
	}
}

// forget drops partitions. Whoever follows them next finds their gaps again, unless they are gone.
func (b *backlog) forget(partitions []offsetrange.TopicPartition) {
	for _, tp := range partitions {
		delete(b.starts, tp)
		delete(b.ends, tp)
		b.gaps = slices.DeleteFunc(b.gaps, func(gap offsetrange.Gap) bool {
			return gap.TopicPartition == tp && gap.Cause != offsetrange.PartitionDeleted
		})
	}
}

func (b *backlog) caughtUp() bool {
	for tp := range b.ends { // After a replay, starts lacks the partitions that are newer than it.
		if b.starts[tp].Offset < b.goal[tp].Offset {
			return false
		}
	}
	return b.goal != nil && len(b.gaps) == 0 && !b.lossSuspected
}

func (b *backlog) waiting(tp offsetrange.TopicPartition) offsetrange.Range {
	r := offsetrange.Between(tp, b.starts[tp], b.ends[tp])
	if b.stopAtGoal {
		r.Until = min(r.Until, b.goal[tp].Offset)
	}
	if b.paused[tp] {
		r.Until = r.From
	}
	return r
}

// holdsBack reports whether a paused partition is short of the goal.
func (b *backlog) holdsBack() bool {
	for tp := range b.paused {
		if start, followed := b.starts[tp]; followed && start.Offset < b.goal[tp].Offset {
			return true
		}
	}
	return false
}

func (b *backlog) unpaused() offsetrange.Positions {
	if len(b.paused) == 0 {
		return b.starts
	}
	starts := maps.Clone(b.starts)
	for tp := range b.paused {
		delete(starts, tp)
	}
	return starts
}

func (b *backlog) size() (total int64) {
	for tp := range b.starts {
		total += b.waiting(tp).Size()
	}
	return total
}

// ranges starts after the partition that was served last. So when a limit is too
// small for every partition, they take turns.
func (b *backlog) ranges() (ranges []offsetrange.Range) {
	partitions := b.starts.Partitions()
	turn, found := slices.BinarySearchFunc(partitions, b.lastServed, offsetrange.TopicPartition.Compare)
	if found {
		turn++
	}
	for _, tp := range slices.Concat(partitions[turn:], partitions[:turn]) {
		ranges = append(ranges, b.waiting(tp))
	}
	return ranges
}

func (b *backlog) take(limit int64) Work {
	work := Work{Ranges: planning.Limit(b.ranges(), limit), End: maps.Clone(b.starts), Gaps: b.gaps}
	for _, r := range work.Ranges {
		work.End[r.TopicPartition] = r.End()
		b.lastServed = r.TopicPartition
	}
	slices.SortFunc(work.Ranges, func(a, b offsetrange.Range) int { return a.Compare(b.TopicPartition) })
	b.gaps = nil
	return work
}
