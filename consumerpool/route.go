package consumerpool

import (
	"errors"
	"slices"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// routeByHint saves a metadata request where planning has just made one.
func (c *consumer) routeByHint(r offsetrange.Range) {
	c.leader = c.pool.hintedLeader(r)
	if c.leader.Epoch.Before(r.UntilEpoch) || c.leader.Epoch.Before(r.FromEpoch) {
		c.leader = kclient.Leader{}
	}
}

// hintedLeader is the zero value if the client knows none.
func (p *Pool) hintedLeader(r offsetrange.Range) kclient.Leader {
	topic := p.client.LastSeen(r.Topic)
	if topic.ID != r.TopicID || int(r.Partition) >= len(topic.Leaders) {
		return kclient.Leader{}
	}
	return topic.Leaders[r.Partition]
}

// refreshRoutes looks up the leaders of consumers, all in one request.
func (p *Pool) refreshRoutes(consumers []*consumer) {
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

func (c *consumer) findLeader(metadata kclient.Metadata) (kclient.Leader, error) {
	leader, err := metadata.Leader(c.partition)
	id := metadata.Topics[c.partition.Topic].ID
	gone := errors.Is(err, cluster.UnknownTopicOrPartition) || planning.Conflict(id, c.fetchFrom.TopicID)
	// A former leader, or a cluster that was rolled back: the reader finds out which.
	older := slices.ContainsFunc([]offsetrange.Epoch{c.checkedUnder, c.fetchFrom.Epoch, c.untilEpoch}, leader.Epoch.Before)
	if gone || older {
		return kclient.Leader{}, planning.ErrLogChanged
	}
	return leader, err
}
