package group

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// actor is a member without goroutines.
type actor struct {
	memberState
	topics          []string
	static, reports bool
}

// simulation is a coordinator that passes real bytes between actors.
type simulation struct {
	t               *testing.T
	rng             *rand.Rand
	partitionCounts partitionCounts
	rules           WarmUps
	actors          []*actor
	generation      int32
	now             time.Time
	// moves counts the partitions that were taken from a live member.
	moves int
}

func (s *simulation) add(alike bool) {
	a := &actor{topics: randomTopics(s.rng, s.partitionCounts, alike), static: s.rng.IntN(3) == 0, reports: s.rng.IntN(4) > 0}
	a.self.ID, a.joinedGeneration, a.syncedGeneration = fmt.Sprint(s.rng.Uint32()), noGeneration, noGeneration
	s.actors = append(s.actors, a)
}

func (s *simulation) round() {
	s.generation++
	var members []candidate
	for _, a := range s.actors {
		decoded := decodeSubscription(a.subscribe(a.topics, a.reports).encode())
		members = append(members, candidate{a.self.ID, decoded, supportOf(decoded, a.static, s.generation)})
	}
	assignments := newRound(members, s.partitionCounts, s.rules).assignments(s.t)
	for _, a := range s.actors {
		g, err := decodeAssignment(assignments[a.self.ID].encode())
		require.NoError(s.t, err)
		a.self.Generation, a.joinedGeneration = s.generation, s.generation
		a.accept(s.now, g, func(tp partition) bool { return slices.Contains(a.topics, tp.Topic) }, a.reports)
	}
}

// work lets some of the applications poll and warm up, or all if it is thorough.
func (s *simulation) work(thorough bool) {
	holders := set{}
	for _, a := range s.actors {
		if thorough || s.rng.IntN(2) == 0 {
			s.moves += len(a.owned.minus(a.assigned.active))
			a.owned = a.assigned.active.plus(nil)
		}
		for _, tp := range sorted(a.progress) {
			if a.progress[tp] = (progress{0, 1000}); thorough || s.rng.IntN(2) == 0 {
				a.progress[tp] = progress{1000, 1000}
			}
		}
		for tp := range a.owned {
			require.False(s.t, holders[tp], "%v has two holders", tp)
			holders[tp] = true
		}
	}
}

// settle must not need the probe, which is only a backstop.
func (s *simulation) settle() {
	for range 4 * (2 + len(everyPartition(s.partitionCounts))) {
		s.work(true)
		s.now = s.now.Add(time.Second)
		if !slices.ContainsFunc(s.actors, func(a *actor) bool {
			at, wanted := a.nextJoin(s.rules)
			return wanted && !at.After(s.now)
		}) {
			return
		}
		s.round()
	}
	s.t.Fatal("the group keeps rebalancing")
}

func (s *simulation) requireBalance() {
	for _, a := range s.actors {
		_, wanted := a.nextJoin(s.rules)
		require.False(s.t, wanted)
		require.True(s.t, a.assignment().Settled)
		for _, tp := range everyPartition(s.partitionCounts) {
			if slices.Contains(a.topics, tp.Topic) {
				holder := slices.IndexFunc(s.actors, func(other *actor) bool { return other.owned[tp] })
				require.NotEqual(s.t, -1, holder, "%v has no holder", tp)
				require.LessOrEqual(s.t, len(s.actors[holder].owned), len(a.owned)+1)
			}
		}
	}
}

func TestGroupReachesBalanceAndRests(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 2))
			s := &simulation{t: t, rng: rng, partitionCounts: randomLayout(rng), rules: WarmUps{Enabled: seed%5 > 0, Max: 1 + rng.IntN(3), AcceptableLag: testLag, ProbeInterval: time.Hour}}
			alike := seed%2 == 0
			for range 12 {
				switch event := rng.IntN(6); {
				case event < 2 || len(s.actors) < 2:
					s.add(alike)
				case event == 2:
					leaver := rng.IntN(len(s.actors))
					s.actors = slices.Delete(s.actors, leaver, leaver+1)
				case event == 3:
					s.partitionCounts["b"]++
				}
				s.round()
				s.work(false)
			}
			s.settle()
			s.requireBalance()

			s.moves = 0
			s.round()
			s.settle()
			require.Zero(t, s.moves, "a needless rebalance moves nothing")
			if alike {
				s.add(alike)
				s.round()
				s.settle()
				s.requireBalance()
				require.Len(t, s.actors[len(s.actors)-1].owned, s.moves, "only the newcomer's share moves")
			}
		})
	}
}

func TestMemberInLineForAWarmUpIsNotSettled(t *testing.T) {
	s := &simulation{t: t, partitionCounts: partitionCounts{"a": 3}, rules: WarmUps{Enabled: true, Max: 1, AcceptableLag: testLag, ProbeInterval: time.Hour}}
	for _, id := range []string{"owner", "second", "third"} {
		a := &actor{topics: []string{"a"}, reports: true}
		a.self.ID, a.joinedGeneration, a.syncedGeneration = id, noGeneration, noGeneration
		s.actors = append(s.actors, a)
		s.round()
		a.owned = a.assigned.active.plus(nil)
	}
	second, third := s.actors[1].assignment(), s.actors[2].assignment()
	require.Len(t, slices.Concat(second.WarmUps, third.WarmUps), 1)
	require.False(t, second.Settled)
	require.False(t, third.Settled)
	s.settle()
	s.requireBalance()
}
