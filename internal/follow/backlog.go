package follow

import (
	"maps"
	"math"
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
	// away is the partitions whose leaders the last look-up could not ask. They have no work to give.
	away partitionSet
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

// unknownGoal is that of a partition that was away. Its first known end takes its place.
var unknownGoal = offsetrange.Position{Offset: math.MaxInt64}

// learn takes the outcome of a look-up.
func (b *backlog) learn(found outlook) {
	followed, knownEnds := b.starts, b.ends
	b.starts, b.ends = make(offsetrange.Positions, len(found.ranges)), make(offsetrange.Positions, len(found.ranges))
	for _, r := range found.ranges {
		b.starts[r.TopicPartition], b.ends[r.TopicPartition] = r.Start(), r.End()
		if b.goal[r.TopicPartition] == unknownGoal {
			b.goal[r.TopicPartition] = r.End()
		}
	}
	b.gaps = append(b.gaps, found.gaps...)
	b.lossSuspected = false
	if b.goal == nil {
		b.goal = maps.Clone(b.ends)
		for _, tp := range found.away.Partitions {
			b.goal[tp] = unknownGoal
		}
	}
	b.away = partitionSet{}
	for _, tp := range found.away.Partitions {
		b.away[tp] = true
		if start, ok := followed[tp]; ok {
			b.starts[tp] = start
		}
		// It must not pass for caught up, so it lags by at least one offset.
		b.ends[tp] = offsetrange.Position{Offset: max(knownEnds[tp].Offset, followed[tp].Offset+1)}
	}
	for tp := range followed {
		if b.ends[tp].Offset < b.goal[tp].Offset && !b.away[tp] { // the log has shrunk, or gone
			b.goal[tp] = b.ends[tp]
		}
	}
}

// missesSome reports whether a partition that is away is short of the goal.
func (b *backlog) missesSome() bool {
	for tp := range b.away {
		if b.starts[tp].Offset < b.goal[tp].Offset {
			return true
		}
	}
	return false
}

// forget drops partitions. Whoever follows them next finds their gaps again, unless they are gone.
func (b *backlog) forget(partitions []offsetrange.TopicPartition) {
	for _, tp := range partitions {
		delete(b.starts, tp)
		delete(b.ends, tp)
		delete(b.away, tp)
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
	if b.away[tp] {
		return offsetrange.Between(tp, b.starts[tp], b.starts[tp])
	}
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

// watched is the starts of the partitions whose new records would be work.
func (b *backlog) watched() offsetrange.Positions {
	if len(b.paused)+len(b.away) == 0 {
		return b.starts
	}
	starts := maps.Clone(b.starts)
	maps.DeleteFunc(starts, func(tp offsetrange.TopicPartition, _ offsetrange.Position) bool { return b.paused[tp] || b.away[tp] })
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
