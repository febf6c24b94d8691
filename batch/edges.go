package batch

import (
	"context"
	"time"

	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// Stamps is the timestamps of a range's first and last record. One is zero if
// there is no such record, or that has none. Those between may be outside them.
type Stamps struct {
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
}

// Stamps looks at the two ends of each of a plan's ranges, with a small fetch for each.
func (s *Source) Stamps(ctx context.Context, plan Plan) ([]Stamps, error) {
	partitions := make([]offsetrange.TopicPartition, len(plan.Ranges))
	for i, r := range plan.Ranges {
		partitions[i] = r.TopicPartition
	}
	logs, err := s.session.Client.Logs(ctx, partitions)
	if err != nil {
		return nil, err
	}
	for _, r := range plan.Ranges {
		if planning.Conflict(r.TopicID, logs[r.TopicPartition].TopicID) {
			delete(logs, r.TopicPartition)
		}
	}
	finder := s.session.Finder(0)
	finder.Logs = logs
	edges, err := finder.Edges(ctx, plan.Ranges)
	if err != nil {
		return nil, err
	}
	found := make([]Stamps, len(plan.Ranges))
	for i, edge := range edges {
		found[i] = Stamps{timeOf(edge[0]), timeOf(edge[1])}
	}
	return found, nil
}
