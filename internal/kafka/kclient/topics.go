package kclient

import (
	"maps"
	"slices"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/offsetrange"
)

// topicMemory is how long a topic is remembered that no metadata has named.
// Nobody may ever ask about it again, and so learn that it is gone.
const topicMemory = time.Hour

type seenTopic struct {
	Topic
	at time.Time
}

// LastSeen is a topic as the latest metadata with it described it, without
// asking anyone. It is only a hint.
func (c *Client) LastSeen(name string) Topic {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.topics[name].Topic
}

// seenAhead gives the epochs that the client has seen, and that view is behind.
func (c *Client) seenAhead(view Metadata) offsetrange.Positions {
	c.mu.Lock()
	defer c.mu.Unlock()
	ahead := offsetrange.Positions{}
	for name, topic := range view.Topics {
		known := c.topics[name]
		if !topic.continues(known.Topic) {
			continue
		}
		for partition := range min(len(topic.Leaders), len(known.Leaders)) {
			epoch := known.Leaders[partition].Epoch
			if topic.Leaders[partition].Epoch.Before(epoch) {
				ahead[offsetrange.TopicPartition{Topic: name, Partition: int32(partition)}] = offsetrange.Position{Epoch: epoch, TopicID: topic.ID}
			}
		}
	}
	return ahead
}

// remember corrects view by what the client knows, except for the topics of
// partitions that were rolled back, and keeps the result.
func (c *Client) remember(view Metadata, rolledBack offsetrange.Positions, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for tp := range rolledBack {
		delete(c.topics, tp.Topic)
	}
	for name, topic := range view.Topics {
		if topic.Err == nil {
			topic = topic.notBehind(c.topics[name].Topic)
			view.Topics[name], c.topics[name] = topic, seenTopic{topic, now}
		}
	}
	if now.Sub(c.topicsSwept) > topicMemory {
		c.topicsSwept = now
		maps.DeleteFunc(c.topics, func(_ string, seen seenTopic) bool { return now.Sub(seen.at) > topicMemory })
	}
}

// continues reports whether the epochs of the two can be compared: they start again in a re-created topic.
func (t Topic) continues(known Topic) bool { return !t.ID.IsZero() && t.ID == known.ID }

// notBehind corrects the view of a broker that lags. A former leader that wakes
// from a pause names itself, and its shorter log would look like data loss.
func (t Topic) notBehind(known Topic) Topic {
	if !t.continues(known) {
		return t
	}
	for partition, leader := range known.Leaders {
		if partition == len(t.Leaders) {
			t.Leaders = append(t.Leaders, leader)
		} else if t.Leaders[partition].Epoch.Before(leader.Epoch) {
			t.Leaders[partition] = leader
		}
	}
	return t
}

// vanished lists the topics that the client has seen, and that an answer about names lacks.
func (c *Client) vanished(names []string, metadata Metadata) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	candidates := slices.Values(names)
	if names == nil {
		candidates = maps.Keys(c.topics)
	}
	var gone []string
	for name := range candidates {
		_, seen := c.topics[name]
		_, exists := metadata.Topics[name]
		if seen && !exists {
			gone = append(gone, name)
		}
	}
	return gone
}

// forget drops topics that are proven to be gone, with their counters.
func (c *Client) forget(names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range names {
		delete(c.topics, name)
		c.counters.update(func(stats *cluster.Stats) { delete(stats.Topics, name) })
	}
}
