package group

import (
	"cmp"
	"slices"
)

// target is the balanced assignment that moves the least. It favours owners, and
// then the holders of warm-ups, so that it stays the same from round to round
// while they catch up.
func (r *round) target() placement {
	b := balancer{round: r, hands: make([][]partition, len(r.members)), place: map[partition]int{}, warmer: map[partition]int{}}
	for i, member := range slices.Backward(r.members) {
		for tp := range member.warmUps {
			if r.layout.has(tp) && member.wants(tp.Topic) {
				b.warmer[tp] = i
			}
		}
	}
	b.warmed = sorted(b.warmer)

	free, total := b.dealToOwners()
	// Moves that are under way come before the free partitions are dealt, which
	// would otherwise take the room that they are due to fill.
	for b.moveToWarmer(total / max(len(r.members), 1)) { // the condition does the work
	}
	for _, tp := range free {
		b.give(tp, b.leastLoaded(tp.Topic))
	}
	for b.moveToWarmer(0) || b.moveAny() { // the condition does the work
	}

	target := r.emptyPlacement()
	for tp, i := range b.place {
		target[i].active[tp] = true
	}
	return target
}

// balancer moves partitions until no member has two more than another that
// could take one of them. Each move narrows a gap, so it ends.
type balancer struct {
	*round
	// hands has each member's partitions, those that are cheapest to move last.
	hands  [][]partition
	place  map[partition]int
	warmer map[partition]int
	warmed []partition
}

// dealToOwners returns the partitions that nobody owns or warms up, and counts all.
func (b *balancer) dealToOwners() (free []partition, total int) {
	subscribers := map[string]int{}
	for _, member := range b.members {
		for _, topic := range member.topics {
			subscribers[topic]++
		}
	}
	var all []partition
	for topic := range subscribers {
		for number := range b.layout[topic] {
			all = append(all, partition{Topic: topic, Partition: number})
		}
	}
	// By number first, so that what a member gives away is spread over the topics.
	slices.SortFunc(all, func(x, y partition) int { return cmp.Or(cmp.Compare(x.Partition, y.Partition), x.Compare(y)) })
	for _, tp := range all {
		if keeper, kept := b.keeper(tp); kept {
			b.give(tp, keeper)
		} else if warmer, warmed := b.warmer[tp]; warmed {
			b.hands[warmer], b.place[tp] = slices.Insert(b.hands[warmer], 0, tp), warmer
		} else {
			free = append(free, tp)
		}
	}
	// Topics with few subscribers leave the least choice, so they go first.
	slices.SortFunc(free, func(x, y partition) int {
		return cmp.Or(cmp.Compare(subscribers[x.Topic], subscribers[y.Topic]), x.Compare(y))
	})
	return free, len(all)
}

func (b *balancer) give(tp partition, to int) { b.hands[to], b.place[tp] = append(b.hands[to], tp), to }

func (b *balancer) move(from, index, to int) {
	tp := b.hands[from][index]
	b.hands[from] = slices.Delete(b.hands[from], index, index+1)
	b.give(tp, to)
}

func (b *balancer) narrows(from, to int) bool { return len(b.hands[from]) > len(b.hands[to])+1 }

func (b *balancer) leastLoaded(topic string) int {
	least := -1
	for i := range b.members {
		if (least < 0 || len(b.hands[i]) < len(b.hands[least])) && b.members[i].wants(topic) {
			least = i
		}
	}
	return least
}

// moveToWarmer moves one partition to the member that warms it up, from one that has more than keep.
func (b *balancer) moveToWarmer(keep int) bool {
	for _, tp := range b.warmed {
		if from, to := b.place[tp], b.warmer[tp]; b.narrows(from, to) && len(b.hands[from]) > keep {
			b.move(from, slices.Index(b.hands[from], tp), to)
			// It now costs the most to move again.
			b.hands[to] = slices.Insert(b.hands[to][:len(b.hands[to])-1], 0, tp)
			return true
		}
	}
	return false
}

// moveAny moves one partition across the widest gap that can be narrowed.
func (b *balancer) moveAny() bool {
	byLoad := make([]int, len(b.members))
	for i := range byLoad {
		byLoad[i] = i
	}
	slices.SortStableFunc(byLoad, func(x, y int) int { return cmp.Compare(len(b.hands[x]), len(b.hands[y])) })
	for _, from := range slices.Backward(byLoad) {
		for _, to := range byLoad {
			if !b.narrows(from, to) {
				break
			}
			for index, tp := range slices.Backward(b.hands[from]) {
				if b.members[to].wants(tp.Topic) {
					b.move(from, index, to)
					return true
				}
			}
		}
	}
	return false
}
