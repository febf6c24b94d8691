package kclient

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/recycle"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// epochEnd is a leader's answer about an epoch: the latest one up to it that its
// log has, and where that ends. A leader that knows no such thing says -1.
type epochEnd struct {
	epoch  offsetrange.Epoch
	offset int64
}

// A cut is the first offset at which a log may differ from the one that led to a position.
const (
	noCut      int64 = math.MaxInt64
	unknownCut       = offsetrange.Earliest // the logs differ, and nothing shows since where
)

// truncations checks positions against their leaders' history (KIP-320), and
// gives the cut of each log that no longer leads up to its position. Positions
// without an epoch, or of another topic ID, pass.
func (c *Client) truncations(ctx context.Context, positions offsetrange.Positions) (map[offsetrange.TopicPartition]int64, error) {
	cuts, err := askLeaders(ctx, c, positions.Partitions(), func(ctx context.Context, b *broker, targets []target) (map[offsetrange.TopicPartition]int64, error) {
		targets = slices.DeleteFunc(targets, func(t target) bool {
			position := positions[t.TopicPartition]
			return !position.Epoch.Before(t.epoch) || planning.Conflict(position.TopicID, t.topicID)
		})
		cuts, err := findCuts(ctx, b, targets, positions)
		if err != nil {
			return nil, err
		}
		return cuts.covering(targets)
	})
	maps.DeleteFunc(cuts, func(_ offsetrange.TopicPartition, cut int64) bool { return cut == noCut })
	return cuts, err
}

// findCuts asks one leader about positions from before its epoch.
func findCuts(ctx context.Context, b *broker, targets []target, positions offsetrange.Positions) (cuts replies[int64], err error) {
	ends, err := epochEnds(ctx, b, targets, func(t target) offsetrange.Epoch { return positions[t.TopicPartition].Epoch })
	if err != nil {
		return cuts, err
	}
	cuts = newReplies[int64]()
	for _, t := range targets {
		cut := noCut
		position := positions[t.TopicPartition]
		end, err := ends.of(t.TopicPartition)
		switch {
		case err != nil || end.offset < 0:
		case end.offset < position.Offset:
			cut = end.offset
		case end.epoch.Before(position.Epoch) && position.Offset > 0 && position.Offset < end.offset:
			cut, err = cutWithoutEpoch(ctx, b, t, position)
		}
		if err != nil {
			cuts.errs[t.TopicPartition] = err
		} else {
			cuts.answers[t.TopicPartition] = cut
		}
	}
	return cuts, nil
}

// cutWithoutEpoch looks into a log that lacks the position's epoch, and has an
// older one reach past it. Records of the older one there show a replica that
// ran ahead, missed the epoch, and leads again. Without any, it may only have
// copied a log from which compaction had taken the epoch's records.
func cutWithoutEpoch(ctx context.Context, b *broker, t target, position offsetrange.Position) (int64, error) {
	f := &Fetch{Addr: b.addr, MaxBytes: 1, MaxBatchBytes: maxResponseBytes, Uncommitted: true, Partitions: []PartitionFetch{
		{TopicPartition: t.TopicPartition, From: position, LeaderEpoch: t.epoch, Checked: true, MaxBytes: 1},
	}}
	if err := b.client.fetch(ctx, f); err != nil {
		return 0, err
	}
	next := &f.Partitions[0]
	defer recycle.Put(next.Batches)
	switch {
	case errors.Is(next.Err, cluster.OffsetOutOfRange): // retention has passed it, which is reported as such
		return noCut, nil
	case next.Batches == nil && (next.Err != nil || !next.Answered):
		return 0, cmp.Or(next.Err, error(cluster.LeaderNotAvailable))
	case next.Next.Epoch.Before(position.Epoch):
		return unknownCut, nil
	}
	return noCut, nil
}

// lastWrittenEpochs gives, for each log's end under a leader that has written
// nothing, the epoch of the records before it. Such a leader leaves
// no trace in its successor's log, which must not look like a lost epoch.
func (c *Client) lastWrittenEpochs(ctx context.Context, ends offsetrange.Positions) (map[offsetrange.TopicPartition]epochEnd, error) {
	partitions := ends.Partitions()
	before, err := askKnownLeaders(ctx, c, c.lastSeen(partitions), partitions, func(ctx context.Context, b *broker, targets []target) (map[offsetrange.TopicPartition]epochEnd, error) {
		before, err := epochEnds(ctx, b, targets, func(t target) offsetrange.Epoch {
			return offsetrange.EpochOf(ends[t.TopicPartition].Epoch.Int32() - 1)
		})
		if err != nil {
			return nil, err
		}
		// Before Kafka 2.3 the question takes a right on the cluster, which a read must not need.
		answers, err := before.covering(targets)
		if errors.Is(err, cluster.ClusterAuthorizationFailed) {
			return answers, nil
		}
		return answers, err
	})
	maps.DeleteFunc(before, func(tp offsetrange.TopicPartition, end epochEnd) bool {
		return end.epoch.IsZero() || end.offset < ends[tp].Offset
	})
	return before, err
}

// epochEnds asks where a leader epoch of each partition ended.
func epochEnds(ctx context.Context, b *broker, targets []target, epoch func(target) offsetrange.Epoch) (ends replies[epochEnd], err error) {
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
			Partition: t.Partition, CurrentLeaderEpoch: t.epoch.Int32(), LeaderEpoch: epoch(t).Int32(),
		})
	}
	response, err := call[*kmsg.OffsetForLeaderEpochResponse](ctx, b, request, 0)
	if err != nil {
		return ends, err
	}
	ends = newReplies[epochEnd]()
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			ends.add(topic.Topic, p.Partition, p.ErrorCode, epochEnd{offsetrange.EpochOf(p.LeaderEpoch), p.EndOffset})
		}
	}
	return ends, nil
}
