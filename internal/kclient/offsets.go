package kclient

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/planning"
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
		var starts, ends, watermarks map[offsetrange.TopicPartition]int64
		var failures [3]error
		var asking sync.WaitGroup
		asking.Go(func() {
			starts, failures[0] = listOffsets(ctx, b, targets, cluster.ReadUncommitted, all(offsetrange.Earliest))
		})
		watermarks, failures[1] = listOffsets(ctx, b, targets, cluster.ReadUncommitted, all(offsetrange.Latest))
		// The stable offset is asked for last, so that records which arrive in
		// between do not look like an open transaction.
		if ends = watermarks; c.config.Isolation == cluster.ReadCommitted && failures[1] == nil {
			ends, failures[2] = listOffsets(ctx, b, targets, cluster.ReadCommitted, all(offsetrange.Latest))
		}
		asking.Wait()
		if err := worst(failures[:]...); err != nil {
			return nil, err
		}
		logs := make(map[offsetrange.TopicPartition]planning.Log, len(targets))
		for _, t := range targets {
			start := starts[t.TopicPartition]
			end := max(ends[t.TopicPartition], start)
			logs[t.TopicPartition] = planning.Log{
				TopicID: t.topicID, Epoch: t.epoch, Start: start, End: end, HighWatermark: max(watermarks[t.TopicPartition], end),
			}
		}
		return logs, nil
	})
}

// OffsetsAt finds each partition's first offset stamped at or after its time:
// [offsetrange.Latest] if there is none. A partition that does not exist is left out.
func (c *Client) OffsetsAt(ctx context.Context, times map[offsetrange.TopicPartition]time.Time) (map[offsetrange.TopicPartition]int64, error) {
	millis := func(tp offsetrange.TopicPartition) int64 { return max(planning.Millis(times[tp]), 0) }
	return askLeaders(ctx, c, slices.Collect(maps.Keys(times)), func(ctx context.Context, b *broker, targets []target) (map[offsetrange.TopicPartition]int64, error) {
		return listOffsets(ctx, b, targets, c.config.Isolation, millis)
	})
}

func all(timestamp int64) func(offsetrange.TopicPartition) int64 {
	return func(offsetrange.TopicPartition) int64 { return timestamp }
}

func listOffsets(
	ctx context.Context, b *broker, targets []target, isolation cluster.Isolation, timestamp func(offsetrange.TopicPartition) int64,
) (map[offsetrange.TopicPartition]int64, error) {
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
	offsets := newReplies[int64]()
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			offsets.add(topic.Topic, p.Partition, p.ErrorCode, max(p.Offset, offsetrange.Latest))
		}
	}
	return offsets.covering(targets)
}
