package group

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var quiet = slog.New(slog.DiscardHandler)

const testLag = 100

func everyPartition(topics partitionCounts) (all []partition) {
	for _, topic := range topics.topics() {
		for number := range topics[topic] {
			all = append(all, partition{Topic: topic, Partition: number})
		}
	}
	return all
}

func randomLayout(rng *rand.Rand) partitionCounts {
	return partitionCounts{"a": 1 + rng.Int32N(12), "b": rng.Int32N(6), "c": rng.Int32N(3)}
}

func randomTopics(rng *rand.Rand, topics partitionCounts, alike bool) []string {
	return slices.DeleteFunc(topics.topics(), func(string) bool { return !alike && rng.IntN(3) == 0 })
}

// randomRound has rival and stale claims, and claims on what does not exist.
func randomRound(rng *rand.Rand) *round {
	topics, alike := randomLayout(rng), rng.IntN(2) == 0
	members := make([]candidate, 1+rng.IntN(6))
	for i := range members {
		members[i] = candidate{fmt.Sprint("m", i), subscription{
			topics: randomTopics(rng, topics, alike), owned: set{}, generation: 5 - rng.Int32N(4)/3, warmUps: map[partition]progress{},
		}, support(rng.IntN(3))}
	}
	reports := []progress{noProgress, {0, 0}, {0, 1000}, {899, 1000}, {900, 1000}, {1001, 1000}, {-1, 5}}
	for _, tp := range append(everyPartition(topics), partition{Topic: "a", Partition: 99}, partition{Topic: "gone"}) {
		for range []int{0, 1, 1, 1, 1, 1, 2, 3}[rng.IntN(8)] {
			members[rng.IntN(1+rng.IntN(len(members)))].owned[tp] = true
		}
		if m := members[rng.IntN(len(members))]; m.support != unsupported && rng.IntN(3) == 0 {
			m.warmUps[tp] = reports[rng.IntN(len(reports))]
		}
	}
	return newRound(members, topics, WarmUps{Enabled: rng.IntN(8) > 0, Max: 1 + rng.IntN(4), AcceptableLag: testLag})
}

func forRandomRounds(t *testing.T, check func(*testing.T, *rand.Rand, *round)) {
	var seed uint64
	defer func() {
		if t.Failed() {
			t.Log("seed", seed)
		}
	}()
	for ; seed < 600 && !t.Failed(); seed++ {
		rng := rand.New(rand.NewPCG(seed, 1))
		check(t, rng, randomRound(rng))
	}
}

func activeIn(p placement) (all []partition) {
	for _, s := range p {
		all = append(all, sorted(s.active)...)
	}
	slices.SortFunc(all, partition.Compare)
	return all
}

func (r *round) assignments(t *testing.T) map[string]memberAssignment {
	assignments, refused := r.assign(refine, quiet)
	require.False(t, refused)
	return assignments
}

func TestRefinementKeepsEachPartitionActiveOnce(t *testing.T) {
	forRandomRounds(t, func(t *testing.T, _ *rand.Rand, r *round) {
		var wanted []partition
		for _, tp := range everyPartition(r.counts) {
			if slices.ContainsFunc(r.members, func(c candidate) bool { return c.wants(tp.Topic) }) {
				wanted = append(wanted, tp)
			}
		}
		assert.Equal(t, wanted, activeIn(r.target()))
		assert.Equal(t, wanted, activeIn(refine(r, r.target())))
	})
}

func TestNothingIsGrantedThatAnotherValidlyClaims(t *testing.T) {
	forRandomRounds(t, func(t *testing.T, _ *rand.Rand, r *round) {
		assignments := r.assignments(t)
		for _, taker := range r.members {
			for tp := range assignments[taker.id].active {
				for _, other := range r.members {
					if other.id != taker.id && other.owned[tp] {
						assert.True(t, taker.owned[tp] && taker.generation > other.generation, "%v goes to %s", tp, taker.id)
					}
				}
			}
		}
	})
}

func TestMembersGetOnlyWhatTheyCanServe(t *testing.T) {
	forRandomRounds(t, func(t *testing.T, _ *rand.Rand, r *round) {
		assignments := r.assignments(t)
		for _, member := range r.members {
			g := assignments[member.id]
			for tp := range g.active.plus(g.warmUps) {
				assert.True(t, member.wants(tp.Topic) && r.counts.has(tp))
				assert.NotEqual(t, g.active[tp], g.warmUps[tp])
			}
		}
	})
}

func TestWarmUpsFitTheBudgetAndTheFacts(t *testing.T) {
	keptByUnknown := 0
	forRandomRounds(t, func(t *testing.T, _ *rand.Rand, r *round) {
		assignments, total := r.assignments(t), 0
		for _, member := range r.members {
			for tp := range assignments[member.id].warmUps {
				total++
				assert.NotEqual(t, unsupported, member.support)
				if member.support == supportUnknown {
					assert.Contains(t, member.warmUps, tp)
					keptByUnknown++
				}
			}
			if member.support == supportUnknown {
				assert.NotZero(t, assignments[member.id].flags&flagRejoin)
			}
		}
		assert.LessOrEqual(t, total, r.rules.budget())
	})
	assert.Positive(t, keptByUnknown)
}

func TestOnlyFreshProgressPromotes(t *testing.T) {
	promotions := 0
	forRandomRounds(t, func(t *testing.T, _ *rand.Rand, r *round) {
		for i, s := range refine(r, r.target()) {
			member := r.members[i]
			for tp := range s.active {
				if validOwner, kept := r.validOwner(tp); kept && validOwner != i && r.rules.Enabled && member.support != unsupported {
					p, reported := member.warmUps[tp]
					assert.True(t, reported && member.support == supported)
					assert.Contains(t, []progress{{0, 0}, {900, 1000}}, p)
					promotions++
				}
			}
		}
	})
	assert.Positive(t, promotions)
}

func TestWithoutWarmUpsRefinementIsTheTarget(t *testing.T) {
	forRandomRounds(t, func(t *testing.T, rng *rand.Rand, r *round) {
		if r.rules.Enabled = rng.IntN(2) == 0; r.rules.Enabled {
			for i := range r.members {
				r.members[i].support, r.members[i].warmUps = unsupported, nil
			}
		}
		assert.Equal(t, r.target(), refine(r, r.target()))
	})
}

// A round does not know its leader, and a leader sees the members in any order.
func TestMemberOrderChangesNothing(t *testing.T) {
	forRandomRounds(t, func(t *testing.T, rng *rand.Rand, r *round) {
		members := slices.Clone(r.members)
		rng.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		assert.Equal(t, r.assignments(t), newRound(members, r.counts, r.rules).assignments(t))
	})
}

func TestFaultyRefinerCostsOneErrorAndGivesTheTarget(t *testing.T) {
	faults := map[string]func(from, to share, taker candidate, tp partition) bool{
		"loses": func(from, _ share, _ candidate, tp partition) bool { delete(from.active, tp); return true },
		"doubles": func(_, to share, _ candidate, tp partition) bool {
			to.active[tp] = true
			return true
		},
		"keeps the count only": func(from, _ share, _ candidate, tp partition) bool {
			delete(from.active, tp)
			from.active[partition{Topic: tp.Topic, Partition: 77}] = true
			return true
		},
		"warms up an unsupported member": func(_, to share, taker candidate, tp partition) bool {
			to.warmUps[tp] = true
			return taker.support == unsupported
		},
		"warms up an unknown member": func(_, to share, taker candidate, tp partition) bool {
			to.warmUps[tp] = true
			return taker.support == supportUnknown && !taker.warms(tp)
		},
	}
	tried := map[string]bool{}
	forRandomRounds(t, func(t *testing.T, _ *rand.Rand, r *round) {
		r.rules.Max = 100 // so that the budget is never what the guard objects to
		want, _ := r.assign(func(_ *round, target placement) placement { return target }, quiet)
		for name, spoil := range faults {
			spoilt, last := refine(r, r.target()), len(r.members)-1
			if last == 0 || len(spoilt[0].active) == 0 || !spoil(spoilt[0], spoilt[last], r.members[last], sorted(spoilt[0].active)[0]) {
				continue
			}
			var log bytes.Buffer
			got, refused := r.assign(func(*round, placement) placement { return spoilt }, slog.New(slog.NewTextHandler(&log, nil)))
			assert.True(t, refused, name)
			assert.Equal(t, want, got, name)
			assert.Equal(t, 1, strings.Count(log.String(), "level=ERROR"), name)
			tried[name] = true
		}
	})
	assert.Len(t, tried, len(faults))
}

func TestSupportIsUnknownForAStaticMemberNotHeardFrom(t *testing.T) {
	const generation = 7
	assert.Equal(t, unsupported, supportOf(subscription{joinedGeneration: 6}, false, generation))
	assert.Equal(t, unsupported, supportOf(subscription{joinedGeneration: 6}, true, generation))
	assert.Equal(t, supported, supportOf(subscription{reports: true, joinedGeneration: noGeneration}, false, generation))
	assert.Equal(t, supported, supportOf(subscription{reports: true, joinedGeneration: 6}, true, generation))
	assert.Equal(t, supportUnknown, supportOf(subscription{reports: true, joinedGeneration: 5}, true, generation))
	assert.Equal(t, supportUnknown, supportOf(subscription{reports: true, joinedGeneration: noGeneration}, true, generation))
}
