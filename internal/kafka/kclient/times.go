package kclient

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// Hints asks Kafka's time index for each partition's first entry stamped at or
// after so many milliseconds. No record before an answer is stamped that late. But
// the entry may be a marker or aborted, and no answer does not mean that there is
// none: Kafka searches one segment only. A partition that does not exist is left out.
func (c *Client) Hints(ctx context.Context, millis map[offsetrange.TopicPartition]int64) (map[offsetrange.TopicPartition]Listed, error) {
	partitions := slices.Collect(maps.Keys(millis))
	return askKnownLeaders(ctx, c, c.lastSeen(partitions), partitions,
		func(ctx context.Context, b *broker, targets []target) (map[offsetrange.TopicPartition]Listed, error) {
			return listOffsets(ctx, b, targets, cluster.ReadUncommitted, func(tp offsetrange.TopicPartition) int64 { return max(millis[tp], 0) })
		})
}

// Newest asks for the entry with each log's greatest stamp (KIP-734). There is no
// answer before Kafka 3.0, nor if compaction has emptied the batch that has it.
func (c *Client) Newest(ctx context.Context, partitions []offsetrange.TopicPartition) (map[offsetrange.TopicPartition]Listed, error) {
	const maxTimestamp, firstVersion = -3, 7
	return askKnownLeaders(ctx, c, c.lastSeen(partitions), partitions,
		func(ctx context.Context, b *broker, targets []target) (map[offsetrange.TopicPartition]Listed, error) {
			if version, err := b.negotiate(ctx, kmsg.ListOffsets); err != nil || version < firstVersion {
				return nil, err
			}
			return listOffsets(ctx, b, targets, cluster.ReadUncommitted, all(maxTimestamp))
		})
}

// Peek sends a fetch of one partition to its leader, and again after passing faults.
// Alone in a request, the partition gets a whole record batch however little it asks
// for. If the topic is gone or is another one, the error matches [planning.ErrLogChanged].
func (c *Client) Peek(ctx context.Context, f Fetch) (PartitionFetch, error) {
	wanted := f.Partitions[0]
	partitions := []offsetrange.TopicPartition{wanted.TopicPartition}
	results, err := askKnownLeaders(ctx, c, c.lastSeen(partitions), partitions,
		func(ctx context.Context, b *broker, targets []target) (map[offsetrange.TopicPartition]PartitionFetch, error) {
			if planning.Conflict(targets[0].topicID, wanted.From.TopicID) {
				return nil, planning.ErrLogChanged
			}
			f.Addr, f.Partitions = b.addr, []PartitionFetch{wanted}
			result := &f.Partitions[0]
			result.LeaderEpoch = targets[0].epoch
			if err := c.fetch(ctx, &f); err != nil {
				return nil, err
			}
			if result.Err != nil && result.Batches == nil {
				return nil, result.Err
			}
			return map[offsetrange.TopicPartition]PartitionFetch{wanted.TopicPartition: *result}, nil
		})
	result, exists := results[wanted.TopicPartition]
	if cluster.CodeOf(err) == cluster.OffsetOutOfRange || err == nil && !exists {
		return result, planning.ErrLogChanged
	}
	return result, err
}

// lastSeen is what the latest metadata said of the partitions' topics, if it had them all.
func (c *Client) lastSeen(partitions []offsetrange.TopicPartition) Metadata {
	topics := map[string]Topic{}
	for _, tp := range partitions {
		topics[tp.Topic] = c.LastSeen(tp.Topic)
		if int(tp.Partition) >= len(topics[tp.Topic].Leaders) {
			return Metadata{}
		}
	}
	return Metadata{Topics: topics}
}
