package kclient

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// Logs looks up what each partition holds now, with one round of requests per
// leader. A partition that does not exist is left out.
func (c *Client) Logs(ctx context.Context, partitions []offsetrange.TopicPartition) (map[offsetrange.TopicPartition]planning.Log, error) {
	return c.logs(ctx, Metadata{}, partitions)
}

// SelectLogs is [Client.Select] and then [Client.Logs], with one metadata request between them.
func (c *Client) SelectLogs(
	ctx context.Context, selection offsetrange.Selection,
) ([]offsetrange.TopicPartition, map[offsetrange.TopicPartition]planning.Log, error) {
	metadata, err := c.selectedMetadata(ctx, selection)
	if err != nil {
		return nil, nil, err
	}
	partitions := metadata.Partitions(selection)
	logs, err := c.logs(ctx, metadata, partitions)
	return partitions, logs, err
}

func (c *Client) logs(ctx context.Context, fresh Metadata, partitions []offsetrange.TopicPartition) (map[offsetrange.TopicPartition]planning.Log, error) {
	return askKnownLeaders(ctx, c, fresh, partitions, func(ctx context.Context, b *broker, targets []target) (map[offsetrange.TopicPartition]planning.Log, error) {
		var starts, ends, watermarks map[offsetrange.TopicPartition]Listed
		var failures [3]error
		var asking sync.WaitGroup
		asking.Go(func() {
			starts, failures[0] = listOffsets(ctx, b, targets, cluster.ReadUncommitted, all(offsetrange.Earliest))
		})
		watermarks, failures[1] = listOffsets(ctx, b, targets, cluster.ReadUncommitted, all(offsetrange.Latest))
		// The stable offset is asked for last, so that records which arrive in
		// between do not look like an open transaction.
		ends = watermarks
		if c.config.Isolation == cluster.ReadCommitted && failures[1] == nil {
			ends, failures[2] = listOffsets(ctx, b, targets, cluster.ReadCommitted, all(offsetrange.Latest))
		}
		asking.Wait()
		if err := worst(failures[:]...); err != nil {
			return nil, err
		}
		logs := make(map[offsetrange.TopicPartition]planning.Log, len(targets))
		for _, t := range targets {
			start := starts[t.TopicPartition].Offset
			end := max(ends[t.TopicPartition].Offset, start)
			logs[t.TopicPartition] = planning.Log{
				TopicID: t.topicID, Epoch: t.epoch, Start: start, End: end, HighWatermark: max(watermarks[t.TopicPartition].Offset, end),
			}
		}
		return logs, nil
	})
}

func all(timestamp int64) func(offsetrange.TopicPartition) int64 {
	return func(offsetrange.TopicPartition) int64 { return timestamp }
}

// Listed is an answer to ListOffsets. Both fields are -1 where there is none.
type Listed struct{ Offset, Stamp int64 }

func listOffsets(
	ctx context.Context, b *broker, targets []target, isolation cluster.Isolation, timestamp func(offsetrange.TopicPartition) int64,
) (map[offsetrange.TopicPartition]Listed, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.ReplicaID, request.IsolationLevel = -1, isolationLevel(isolation)
	for i, t := range targets {
		if i == 0 || t.Topic != targets[i-1].Topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: t.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{
			Partition: t.Partition, CurrentLeaderEpoch: t.epoch.Int32(), Timestamp: timestamp(t.TopicPartition),
		})
	}
	response, err := call[*kmsg.ListOffsetsResponse](ctx, b, request, 0)
	if err != nil {
		return nil, err
	}
	offsets := newReplies[Listed]()
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			asked := timestamp(offsetrange.TopicPartition{Topic: topic.Topic, Partition: p.Partition})
			isEnd := asked == offsetrange.Earliest || asked == offsetrange.Latest
			if isEnd && p.Offset < 0 && p.ErrorCode == 0 { // every log has two ends, so this broker cannot tell yet
				p.ErrorCode = int16(cluster.OffsetNotAvailable)
			}
			offsets.add(topic.Topic, p.Partition, p.ErrorCode, Listed{p.Offset, p.Timestamp})
		}
	}
	return offsets.covering(targets)
}
