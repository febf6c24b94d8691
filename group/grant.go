package group

import (
	"maps"

	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/offsetrange"
)

// grant is what a coordinator of KIP-848 has given a member. It does no I/O.
type grant struct {
	partitions kclient.PartitionIDs
	// names has the topics of the latest metadata, and those of the partitions.
	names map[offsetrange.TopicID]string
	// topicIDs has the partitions that are assigned or owned.
	topicIDs map[partition]offsetrange.TopicID
	// unnamed says that some partitions are of a topic which names lacks.
	unnamed bool
	// partial says that more may be due, which others have yet to hand over.
	partial bool
}

func (g *grant) learnNames(metadata kclient.Metadata) {
	names := map[offsetrange.TopicID]string{}
	for p := range g.partitions {
		if name, known := g.names[p.TopicID]; known {
			names[p.TopicID] = name
		}
	}
	for name, topic := range metadata.Topics {
		names[topic.ID] = name
	}
	g.names = names
}

// applyGrant makes the assignment follow the grant, and reports whether it has changed.
func (s *memberState) applyGrant(wants func(partition) bool) (changed bool) {
	g := &s.grant
	next, topicIDs := memberAssignment{active: set{}}, map[partition]offsetrange.TopicID{}
	for tp := range s.owned {
		topicIDs[tp] = g.topicIDs[tp]
	}
	g.unnamed = false
	for p := range g.partitions {
		name, known := g.names[p.TopicID]
		tp := partition{Topic: name, Partition: p.Partition}
		if known && wants(tp) {
			next.active[tp], topicIDs[tp] = true, p.TopicID
		}
		g.unnamed = g.unnamed || !known
	}
	if g.unnamed || g.partial {
		next.flags = flagAwait
	}
	changed = next.flags != s.assigned.flags || !maps.Equal(next.active, s.assigned.active)
	s.assigned, s.claimed, g.topicIDs = next, s.claimed.plus(next.active), topicIDs
	return changed
}

// held is what the coordinator must give to nobody else: the grant, and what the application has yet to let go of.
func (s *memberState) held() kclient.PartitionIDs {
	held := kclient.PartitionIDs{}
	maps.Copy(held, s.grant.partitions)
	for tp := range s.owned {
		held[kclient.PartitionID{TopicID: s.grant.topicIDs[tp], Partition: tp.Partition}] = true
	}
	return held
}

// hasNews reports whether the coordinator waits for a heartbeat.
func (s *memberState) hasNews() bool {
	hasLetGo := !s.claimed.within(s.owned.plus(s.assigned.active))
	return s.phase == joining || s.phase == stable && (s.rejoinWanted || hasLetGo)
}
