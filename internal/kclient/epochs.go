package kclient

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/internal/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// truncations checks positions against their leaders' history (KIP-320). For
// each log that no longer leads up to its position, it gives the first offset
// that differs. Positions without an epoch, or of another topic ID, pass.
func (c *Client) truncations(ctx context.Context, positions offsetrange.Positions) (map[offsetrange.TopicPartition]int64, error) {
	ends, err := askLeaders(ctx, c, positions.Partitions(), func(ctx context.Context, b *broker, targets []target) (map[offsetrange.TopicPartition]int64, error) {
		targets = slices.DeleteFunc(targets, func(t target) bool {
			position := positions[t.TopicPartition]
			return !position.Epoch.Before(t.epoch) || planning.Conflict(position.TopicID, t.topicID)
		})
		ends, err := epochEnds(ctx, b, targets, func(tp offsetrange.TopicPartition) offsetrange.Epoch { return positions[tp].Epoch })
		if err != nil {
			return nil, err
		}
		return ends.covering(targets)
	})
	maps.DeleteFunc(ends, func(tp offsetrange.TopicPartition, end int64) bool { return !truncates(end, positions[tp].Offset) })
	return ends, err
}

// truncates reports whether an epoch that ends at end cannot have reached
// offset. A leader that has no record of the epoch answers -1, which proves nothing.
func truncates(end, offset int64) bool { return end >= 0 && end < offset }

// epochEnds asks where an earlier leader epoch of each partition ended.
func epochEnds(
	ctx context.Context, b *broker, targets []target, epoch func(offsetrange.TopicPartition) offsetrange.Epoch,
) (ends replies[int64], err error) {
	if len(targets) == 0 {
		return ends, nil
	}
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	slices.SortFunc(targets, func(a, b target) int { return a.Compare(b.TopicPartition) })
	for i, t := range targets {
		if i == 0 || t.Topic != targets[i-1].Topic {
			request.Topics = append(request.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: t.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
			Partition: t.Partition, CurrentLeaderEpoch: t.epoch.Int32(), LeaderEpoch: epoch(t.TopicPartition).Int32(),
		})
	}
	response, err := call[*kmsg.OffsetForLeaderEpochResponse](ctx, b, request, 0)
	if err != nil {
		return ends, err
	}
	ends = newReplies[int64]()
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			ends.add(topic.Topic, p.Partition, p.ErrorCode, p.EndOffset)
		}
	}
	return ends, nil
}
