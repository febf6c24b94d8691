package kclient

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// Logs looks up what each partition holds now, with one round of requests per
// leader. A partition that does not exist is left out.
func (c *Client) Logs(ctx context.Context, partitions []offsetrange.TopicPartition) (byPartition[planning.Log], error) {
	return c.logs(ctx, Metadata{}, partitions)
}

// SelectLogs is [Client.Select] and then [Client.Logs], with one metadata request between them.
func (c *Client) SelectLogs(ctx context.Context, selection offsetrange.Selection) ([]offsetrange.TopicPartition, byPartition[planning.Log], error) {
	metadata, err := c.selectedMetadata(ctx, selection)
	if err != nil {
		return nil, nil, err
	}
	partitions := metadata.Partitions(selection)
	logs, err := c.logs(ctx, metadata, partitions)
	return partitions, logs, err
}

func (c *Client) logs(ctx context.Context, fresh Metadata, partitions []offsetrange.TopicPartition) (byPartition[planning.Log], error) {
	return askLeaders(ctx, c, fresh, partitions, c.askLogs)
}

// LogsAtHand is [Client.Logs] for a caller that has other work than to wait for a
// leader. It waits only while it cannot look up the fewest partitions that will do.
func (c *Client) LogsAtHand(ctx context.Context, partitions []offsetrange.TopicPartition, fewest int) (byPartition[planning.Log], Away, error) {
	return askSomeLeaders(ctx, c, Metadata{}, partitions, c.askLogs, fewest)
}

func (c *Client) askLogs(ctx context.Context, b *broker, targets []target) (byPartition[planning.Log], error) {
	var starts, ends, watermarks byPartition[Listed]
	var failures [3]error
	var asking sync.WaitGroup
	asking.Go(func() {
		starts, failures[0] = listOffsets(ctx, b, targets, cluster.ReadUncommitted, all(offsetrange.Earliest))
	})
	watermarks, failures[1] = listOffsets(ctx, b, targets, cluster.ReadUncommitted, all(offsetrange.Latest))
	// The stable offset is asked for last, so that records which arrive in
	// between do not look like an open transaction.
	ends = watermarks
	if c.config.Isolation == cluster.ReadCommitted && len(watermarks) > 0 {
		ends, failures[2] = listOffsets(ctx, b, targets, cluster.ReadCommitted, all(offsetrange.Latest))
	}
	asking.Wait()
	logs := make(byPartition[planning.Log], len(targets))
	for _, t := range targets {
		start, hasStart := starts[t.TopicPartition]
		stable, hasStable := ends[t.TopicPartition]
		watermark, hasWatermark := watermarks[t.TopicPartition]
		if hasStart && hasStable && hasWatermark {
			end := max(stable.Offset, start.Offset)
			logs[t.TopicPartition] = planning.Log{TopicID: t.topicID, Epoch: t.epoch, Start: start.Offset, End: end, HighWatermark: max(watermark.Offset, end)}
		}
	}
	return logs, worst(failures[:]...)
}

func all(timestamp int64) func(offsetrange.TopicPartition) int64 {
	return func(offsetrange.TopicPartition) int64 { return timestamp }
}

// Listed is an answer to ListOffsets. Both fields are -1 where there is none.
type Listed struct{ Offset, Stamp int64 }

func listOffsets(
	ctx context.Context, b *broker, targets []target, isolation cluster.Isolation, timestamp func(offsetrange.TopicPartition) int64,
) (byPartition[Listed], error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.ReplicaID, request.IsolationLevel = -1, isolationLevel(isolation)
	request.Topics = byTopic(targets, func(name string, partitions []kmsg.ListOffsetsRequestTopicPartition) kmsg.ListOffsetsRequestTopic {
		return kmsg.ListOffsetsRequestTopic{Topic: name, Partitions: partitions}
	}, func(t target) kmsg.ListOffsetsRequestTopicPartition {
		return kmsg.ListOffsetsRequestTopicPartition{Partition: t.Partition, CurrentLeaderEpoch: t.epoch.Int32(), Timestamp: timestamp(t.TopicPartition)}
	})
	response, err := call[*kmsg.ListOffsetsResponse](ctx, b, request, 0)
	if err != nil {
		return nil, err
	}
	offsets := replies[Listed]{}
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

// Hints asks Kafka's time index for each partition's first entry stamped at or
// after so many milliseconds. No record before an answer is stamped that late. But
// the entry may be a marker or aborted, and no answer does not mean that there is
// none: Kafka searches one segment only. A partition that does not exist is left out.
func (c *Client) Hints(ctx context.Context, millis byPartition[int64]) (byPartition[Listed], error) {
	partitions := slices.Collect(maps.Keys(millis))
	return askLeaders(ctx, c, c.lastSeen(partitions), partitions,
		func(ctx context.Context, b *broker, targets []target) (byPartition[Listed], error) {
			return listOffsets(ctx, b, targets, cluster.ReadUncommitted, func(tp offsetrange.TopicPartition) int64 { return max(millis[tp], 0) })
		})
}

// Newest asks for the entry with each log's greatest stamp (KIP-734). There is no
// answer before Kafka 3.0, nor if compaction has emptied the batch that has it.
func (c *Client) Newest(ctx context.Context, partitions []offsetrange.TopicPartition) (byPartition[Listed], error) {
	const maxTimestamp, firstVersion = -3, 7
	return askLeaders(ctx, c, c.lastSeen(partitions), partitions,
		func(ctx context.Context, b *broker, targets []target) (byPartition[Listed], error) {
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
	results, err := askLeaders(ctx, c, c.lastSeen(partitions), partitions,
		func(ctx context.Context, b *broker, targets []target) (byPartition[PartitionFetch], error) {
			if planning.Conflict(targets[0].topicID, wanted.From.TopicID) {
				return nil, planning.ErrLogChanged
			}
			f.Addr, f.Partitions = b.addr, []PartitionFetch{wanted}
			result := &f.Partitions[0]
			result.LeaderEpoch = targets[0].epoch
			if err := c.fetchAlone(ctx, b, &f); err != nil {
				return nil, err
			}
			if result.Err != nil && result.Batches == nil {
				return nil, result.Err
			}
			return byPartition[PartitionFetch]{wanted.TopicPartition: *result}, nil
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
