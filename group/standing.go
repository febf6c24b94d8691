package group

import (
	"time"

	"github.com/karrow-go/karrow/internal/kafka/kclient"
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

// standing is where a member stands in its group. It has no clock and does no I/O.
type standing struct {
	self  kclient.GroupMember
	phase phase
	// stamp is the generation that was last joined, and grantedIn the last that was synced.
	stamp, grantedIn int32
	grantedAt        time.Time
	grant            grant
	// claimed is what the last subscription said that we own.
	claimed set
	// held is what the application owns. It follows the grant inside Poll.
	held set
	// lost is what the application has yet to be told that it no longer holds.
	lost     set
	progress map[partition]progress

	rejoinWanted bool
	// dormant says that the application stopped polling, so there is nobody to join for.
	dormant bool
}

// subscribe starts a join.
func (s *standing) subscribe(topics []string, reports bool) subscription {
	s.phase, s.rejoinWanted, s.claimed = joining, false, s.held.plus(s.grant.active)
	return subscription{topics: topics, owned: s.claimed, generation: s.grantedIn, reports: reports, stamp: s.stamp, warmUps: s.progress}
}

// accept takes a grant, less what this process cannot serve: a static member is
// given the grant of the process before it, whose settings may have differed.
func (s *standing) accept(now time.Time, g grant, wants func(partition) bool, warms bool) {
	for tp := range g.active {
		if !wants(tp) {
			delete(g.active, tp)
			g.orders |= orderRejoin
		}
	}
	reported := s.progress
	s.progress = map[partition]progress{}
	for tp := range g.warmUps {
		if !warms || !wants(tp) || g.active[tp] {
			delete(g.warmUps, tp)
			g.orders |= orderRejoin
		} else if p, continued := reported[tp]; continued {
			s.progress[tp] = p
		} else {
			s.progress[tp] = noProgress
		}
	}
	s.phase, s.grant, s.grantedIn, s.grantedAt = stable, g, s.self.Generation, now
}

// dispossess gives up every partition and warm-up at once.
func (s *standing) dispossess() {
	s.lost = s.lost.plus(s.held)
	s.held, s.claimed, s.grant, s.progress, s.grantedIn = nil, nil, grant{}, nil, noGeneration
}

// owesRound reports whether the group waits for this member to rejoin, now or
// once it has released partitions.
func (s *standing) owesRound() bool {
	return s.grant.orders&orderRejoin != 0 || !s.claimed.within(s.grant.active)
}

// nextJoin is when to join again, if there is a reason.
func (s *standing) nextJoin(rules WarmUps) (at time.Time, wanted bool) {
	switch {
	case s.dormant:
		return at, false
	case s.phase != stable, s.rejoinWanted, s.owesRound() && s.held.within(s.grant.active):
		return at, true
	}
	for tp, p := range s.progress {
		if p.caughtUp(rules.AcceptableLag) && !s.grant.promoted[tp] {
			return s.grantedAt.Add(min(announcePause, rules.ProbeInterval)), true
		}
	}
	if s.grant.orders&orderProbe != 0 {
		return s.grantedAt.Add(rules.ProbeInterval), true
	}
	return at, false
}

func (s *standing) assignment() Assignment {
	return Assignment{
		Owned: sorted(s.held), WarmUps: sorted(s.grant.warmUps),
		Settled: s.phase == stable && !s.rejoinWanted && !s.owesRound() && s.grant.orders&(orderStandBy|orderAwait) == 0 &&
			len(s.grant.warmUps) == 0 && s.grant.active.within(s.held),
	}
}
