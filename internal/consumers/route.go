package consumers

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kclient"
	"github.com/karrow-go/karrow/internal/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// routeByHint saves a metadata request where planning has just made one.
func (c *Consumer) routeByHint(r offsetrange.Range) {
	c.leader = kclient.Leader{}
	topic := c.pool.client.LastSeen(r.Topic)
	if topic.ID == r.TopicID && int(r.Partition) < len(topic.Leaders) {
		if leader := topic.Leaders[r.Partition]; !leader.Epoch.Before(r.UntilEpoch) {
			c.leader = leader
		}
	}
}

// refreshRoutes looks up the leaders of consumers, all in one request.
func (p *Pool) refreshRoutes(consumers []*Consumer) {
	if len(consumers) == 0 || p.refreshing {
		return
	}
	p.refreshing = true
	topics := make([]string, len(consumers))
	for i, c := range consumers {
		topics[i] = c.partition.Topic
	}
	slices.Sort(topics)
	p.tasks.Go(func() {
		metadata, err := p.client.Refresh(p.ctx, slices.Compact(topics))
		now := time.Now()
		p.mu.Lock()
		defer p.mu.Unlock()
		defer p.signal()
		p.refreshing = false
		for _, c := range consumers {
			failure := err
			if failure == nil {
				c.leader, failure = c.findLeader(metadata)
			}
			if failure != nil {
				c.fail(failure, now)
			}
		}
	})
}

func (c *Consumer) findLeader(metadata kclient.Metadata) (kclient.Leader, error) {
	leader, err := metadata.Leader(c.partition)
	id := metadata.Topics[c.partition.Topic].ID
	switch {
	case errors.Is(err, cluster.UnknownTopicOrPartition), planning.Conflict(id, c.fetchFrom.TopicID):
		return kclient.Leader{}, ErrLogChanged
	case err == nil && !id.IsZero() && leader.Epoch.Before(c.checkedUnder):
		return kclient.Leader{}, fmt.Errorf("the metadata names a former leader: %w", cluster.FencedLeaderEpoch)
	}
	return leader, err
}
