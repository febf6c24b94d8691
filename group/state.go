package group

import (
	"maps"
	"slices"
	"time"

	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/offsetrange"
)

// announcePause is the least time from a rebalance to the next one that a
// warm-up asks for, so that warm-ups which catch up together share a round.
const announcePause = 250 * time.Millisecond

type phase int

const (
	unjoined phase = iota
	joining        // awaiting JoinGroup
	syncing        // awaiting SyncGroup
	stable
)

// memberState is a member's phase, generation and partitions. It has no clock and does no I/O.
type memberState struct {
	self  kclient.GroupMember
	phase phase
	// joinedGeneration is the generation that was last joined, and syncedGeneration the last that was synced.
	joinedGeneration, syncedGeneration int32
	assignedAt                         time.Time
	assigned                           memberAssignment
	// claimed is what the last subscription said that we own.
	claimed set
	// owned is what the application owns. It follows the assignment inside Poll.
	owned set
	// lost is what the application has yet to be told that it no longer holds.
	lost     set
	progress map[partition]progress
	// grant is what assigned is made from, with the [Consumer] protocol.
	grant grant

	// migrated says that the last join found a group of KIP-848, in which the coordinator assigns.
	migrated     bool
	rejoinWanted bool
	// pollExpired says that the application stopped polling, so there is nobody to join for.
	pollExpired bool
}

// subscribe starts a join.
func (s *memberState) subscribe(topics []string, reports bool) subscription {
	s.phase, s.rejoinWanted, s.claimed = joining, false, s.owned.plus(s.assigned.active)
	return subscription{
		topics: topics, owned: s.claimed, generation: s.syncedGeneration, dialect: userDataAndNotes,
		reports: reports, joinedGeneration: s.joinedGeneration, warmUps: s.progress,
	}
}

// accept takes an assignment, less what this process cannot serve: a static member is
// given the assignment of the process before it, whose settings may have differed.
func (s *memberState) accept(now time.Time, g memberAssignment, wants func(partition) bool, warms bool) {
	for tp := range g.active {
		if !wants(tp) {
			delete(g.active, tp)
			g.flags |= flagRejoin
		}
	}
	reported := s.progress
	s.progress = map[partition]progress{}
	for tp := range g.warmUps {
		if !warms || !wants(tp) || g.active[tp] {
			delete(g.warmUps, tp)
			g.flags |= flagRejoin
		} else if p, continued := reported[tp]; continued {
			s.progress[tp] = p
		} else {
			s.progress[tp] = noProgress
		}
	}
	s.phase, s.assigned, s.syncedGeneration, s.assignedAt = stable, g, s.self.Generation, now
}

// loseAll gives up every partition and warm-up at once.
func (s *memberState) loseAll() {
	s.lost = s.lost.plus(s.owned)
	s.owned, s.claimed, s.assigned, s.progress, s.syncedGeneration = nil, nil, memberAssignment{}, nil, noGeneration
	s.grant = grant{names: s.grant.names}
}

// owesRound reports whether the group waits for this member to rejoin, now or
// once it has released partitions.
func (s *memberState) owesRound() bool {
	return s.assigned.flags&flagRejoin != 0 || !s.claimed.within(s.assigned.active)
}

// nextJoin is when to join again, if there is a reason.
func (s *memberState) nextJoin(rules WarmUps) (at time.Time, wanted bool) {
	switch {
	case s.pollExpired:
		return at, false
	case s.phase != stable, s.rejoinWanted, s.owesRound() && s.owned.within(s.assigned.active):
		return at, true
	}
	for tp, p := range s.progress {
		if p.caughtUp(rules.AcceptableLag) && !s.assigned.promoted[tp] {
			return s.assignedAt.Add(min(announcePause, rules.ProbeInterval)), true
		}
	}
	if s.assigned.flags&flagProbe != 0 {
		return s.assignedAt.Add(rules.ProbeInterval), true
	}
	return at, false
}

func (s *memberState) assignment() Assignment {
	rebalancing := s.phase != stable || s.rejoinWanted || s.owesRound() || s.assigned.flags&(flagStandBy|flagAwait) != 0
	arriving := len(s.assigned.warmUps) > 0 || !s.assigned.active.within(s.owned)
	return Assignment{Owned: sorted(s.owned), WarmUps: sorted(s.assigned.warmUps), Settled: !rebalancing && !arriving}
}

type partition = offsetrange.TopicPartition

// set is partitions. Its methods leave their operands alone.
type set map[partition]bool

func (s set) plus(other set) set {
	union := make(set, len(s))
	maps.Copy(union, s)
	maps.Copy(union, other)
	return union
}

func (s set) minus(other set) set {
	rest := maps.Clone(s)
	maps.DeleteFunc(rest, func(tp partition, _ bool) bool { return other[tp] })
	return rest
}

func (s set) within(other set) bool { return len(s.minus(other)) == 0 }

func sorted[V any](byPartition map[partition]V) []partition {
	return slices.SortedFunc(maps.Keys(byPartition), partition.Compare)
}
