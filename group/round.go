package group

import (
	"cmp"
	"log/slog"
	"slices"
)

// support is the one fact that the refiner is told about a member. It is worked
// out in each round and never stored, so it cannot outlive the member.
type support int

const (
	supportUnknown support = iota
	unsupported
	supported
)

// supportOf judges a subscription in a generation. A coordinator keeps a static
// member that missed the join, and passes its old subscription on as if it were new.
func supportOf(s subscription, static bool, generation int32) support {
	switch {
	case !s.reports:
		return unsupported
	case !static || s.stamp == generation-1:
		return supported
	}
	return supportUnknown
}

// candidate is a member in one round.
type candidate struct {
	id string
	subscription
	support support
}

func (c *candidate) warms(tp partition) bool {
	_, held := c.warmUps[tp]
	return held
}

// round is all that one assignment depends on. Members go by their index.
type round struct {
	members []candidate // by ID
	layout  layout
	rules   WarmUps
	// owners has the valid claims. A contested partition has none.
	owners    map[partition]int
	contested set
}

func newRound(members []candidate, topics layout, rules WarmUps) *round {
	r := &round{
		members: slices.SortedFunc(slices.Values(members), func(a, b candidate) int { return cmp.Compare(a.id, b.id) }),
		layout:  topics, rules: rules, owners: map[partition]int{}, contested: set{},
	}
	for i, member := range r.members {
		for tp := range member.owned {
			switch rival, claimed := r.owners[tp]; {
			case !topics.has(tp):
			case !claimed || r.members[rival].generation < member.generation:
				r.owners[tp] = i
				delete(r.contested, tp)
			case r.members[rival].generation == member.generation:
				r.contested[tp] = true
			}
		}
	}
	for tp := range r.contested {
		delete(r.owners, tp)
	}
	return r
}

// keeper is the owner of a partition, if it may go on owning it.
func (r *round) keeper(tp partition) (int, bool) {
	owner, owned := r.owners[tp]
	return owner, owned && r.members[owner].wants(tp.Topic)
}

// placement is each member's share.
type placement []share

type share struct{ active, warmUps set }

func (r *round) emptyPlacement() placement {
	p := make(placement, len(r.members))
	for i := range p {
		p[i] = share{set{}, set{}}
	}
	return p
}

// A refiner postpones some of the target's moves. It must not change its arguments.
type refiner func(r *round, target placement) placement

// assign gives each member's grant by its ID, and reports whether the guard refused the refinement.
func (r *round) assign(refine refiner, logger *slog.Logger) (grants map[string]grant, refused bool) {
	target := r.target()
	chosen := refine(r, target)
	if err := r.guard(target, chosen); err != nil {
		logger.Error("the refined assignment is faulty, so the target assignment is used", "error", err)
		chosen, refused = target, true
	}
	list := r.withhold(chosen)
	if prober := slices.IndexFunc(r.members, func(c candidate) bool { return c.support == supported }); prober >= 0 && postpones(target, chosen) {
		list[prober].orders |= orderProbe
	}
	grants = make(map[string]grant, len(list))
	for i, member := range r.members {
		if member.support == supportUnknown {
			list[i].orders |= orderRejoin
		}
		if !target[i].active.within(chosen[i].active) {
			list[i].orders |= orderAwait
		}
		list[i].layout = r.layout.checksum(member.topics)
		grants[member.id] = list[i]
	}
	return grants, refused
}

func postpones(target, chosen placement) bool {
	for i := range target {
		if !target[i].active.within(chosen[i].active) {
			return true
		}
	}
	return false
}

// withhold gives nobody a partition that another still claims. That one lets go
// and rejoins, and the next round completes the move.
func (r *round) withhold(chosen placement) []grant {
	slots := r.rules.budget()
	for _, s := range chosen {
		slots -= len(s.warmUps)
	}
	grants := make([]grant, len(chosen))
	var everyone orders
	for i, member := range r.members {
		g := grant{active: set{}, warmUps: chosen[i].warmUps.plus(nil), promoted: set{}}
		for _, tp := range sorted(chosen[i].active) {
			if owner, owned := r.owners[tp]; owned && owner == i || !owned && !r.contested[tp] {
				g.active[tp] = true
				continue
			}
			everyone = orderStandBy
			if member.support == supported && member.warms(tp) && slots > 0 {
				g.warmUps[tp], g.promoted[tp] = true, true
				slots--
			}
		}
		if !member.owned.within(g.active) {
			// It would rejoin unasked, but a static member that restarts now would not know.
			g.orders = orderRejoin
		}
		grants[i] = g
	}
	for i := range grants {
		grants[i].orders |= everyone
	}
	return grants
}
