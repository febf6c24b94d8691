package follow

import (
	"context"
	"maps"
	"sync"

	"github.com/karrow-go/karrow/offsetrange"
)

type partitionSet = map[offsetrange.TopicPartition]bool

// Pauses is the partitions that a follower is to leave waiting. It is safe for concurrent use.
type Pauses struct {
	mu sync.Mutex
	// paused is replaced, never changed. Then current ends.
	paused  partitionSet
	current context.Context
	outdate context.CancelFunc
}

// Set pauses partitions, or lets them go on. A follower that is waiting takes notice.
func (p *Pauses) Set(partitions []offsetrange.TopicPartition, paused bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	next := partitionSet{}
	maps.Copy(next, p.paused)
	for _, tp := range partitions {
		if paused {
			next[tp] = true
		} else {
			delete(next, tp)
		}
	}
	if len(next) != len(p.paused) && p.current != nil {
		p.outdate()
		p.current = nil
	}
	p.paused = next
}

// snapshot also gives a context that ends at the next change.
func (p *Pauses) snapshot() (partitionSet, context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current == nil {
		p.current, p.outdate = context.WithCancel(context.Background())
	}
	return p.paused, p.current
}

// notePauses has the ends looked up after a change, as no long poll has watched a paused partition.
func (f *Follower) notePauses() {
	if f.pausesHold != nil && f.pausesHold.Err() != nil {
		f.LookAgain()
	}
	f.backlog.paused, f.pausesHold = f.Pauses.snapshot()
}
