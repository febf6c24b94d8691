package kclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/base/recycle"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// Fit resolves ranges, one per partition, against logs from [Client.Logs]. It
// returns what can still be read of each, in the same order, and what cannot.
// It updates the logs that it has to look up again.
func (c *Client) Fit(ctx context.Context, ranges []offsetrange.Range, logs byPartition[planning.Log]) ([]offsetrange.Range, []offsetrange.Gap, error) {
	if err := c.confirmLogs(ctx, ranges, logs); err != nil {
		return nil, nil, err
	}
	startCuts, err := c.cuts(ctx, ranges, logs, offsetrange.Range.Start)
	if err != nil {
		return nil, nil, err
	}
	endCuts, err := c.cuts(ctx, ranges, logs, offsetrange.Range.End)
	if err != nil {
		return nil, nil, err
	}

	fitted := make([]offsetrange.Range, len(ranges))
	var gaps []offsetrange.Gap
	for i, r := range ranges {
		var lost []offsetrange.Gap
		if log, exists := logs[r.TopicPartition]; exists {
			r, gaps = truncate(r, startCuts, endCuts, gaps)
			fitted[i], lost = log.Clip(r)
		} else {
			fitted[i], lost = planning.Lose(r, offsetrange.PartitionDeleted)
		}
		gaps = append(gaps, lost...)
	}
	if err := c.settleEpochs(ctx, fitted, logs); err != nil {
		return nil, nil, err
	}
	return fitted, gaps, nil
}

// confirmLogs asks other brokers about logs that seem older or shorter than their
// ranges, or to be another topic's. It leaves a log older only if the cluster was rolled back.
func (c *Client) confirmLogs(ctx context.Context, ranges []offsetrange.Range, logs byPartition[planning.Log]) error {
	doubtful, ahead := doubts(ranges, logs)
	if len(doubtful) == 0 {
		return nil
	}
	lookAgain := func() (badNews bool, err error) {
		fresh, err := c.Logs(ctx, doubtful)
		if err != nil {
			return false, err
		}
		for _, tp := range doubtful {
			delete(logs, tp)
		}
		maps.Copy(logs, fresh)
		doubtful, ahead = doubts(ranges, logs)
		return len(doubtful) > 0, nil
	}
	return c.retry(ctx, func() error {
		if err := c.confirm(ctx, lookAgain); err != nil {
			return err
		}
		proven := c.rolledBack(ctx, ahead)
		for tp, position := range ahead {
			if _, ok := proven[tp]; !ok {
				return fmt.Errorf("%v: it was read under leader epoch %v, but a broker names epoch %v, and not all confirm that: %w",
					tp, position.Epoch, logs[tp].Epoch, cluster.FencedLeaderEpoch)
			}
		}
		return nil
	})
}

// doubts lists the logs that are bad news for their ranges, and the positions from a later epoch than their logs.
func doubts(ranges []offsetrange.Range, logs byPartition[planning.Log]) (doubtful []offsetrange.TopicPartition, ahead offsetrange.Positions) {
	ahead = offsetrange.Positions{}
	for _, r := range ranges {
		log := logs[r.TopicPartition]
		replaced := planning.Conflict(log.TopicID, r.TopicID)
		newest := r.End()
		if newest.Epoch.IsZero() || newest.Epoch.Before(r.FromEpoch) {
			newest = r.Start()
		}
		older := !replaced && log.Epoch.Before(newest.Epoch)
		// A former leader's log stops growing, though its epoch may still be the range's.
		shorter := !r.TopicID.IsZero() && log.TopicID == r.TopicID && max(r.From, r.Until) > log.HighWatermark
		if replaced || older || shorter {
			doubtful = append(doubtful, r.TopicPartition)
		}
		if older {
			ahead[r.TopicPartition] = newest
		}
	}
	return doubtful, ahead
}

// cuts finds where confirmed logs part from those that led to one end of each range.
func (c *Client) cuts(
	ctx context.Context, ranges []offsetrange.Range, logs byPartition[planning.Log], end func(offsetrange.Range) offsetrange.Position,
) (byPartition[int64], error) {
	// Only a position from before the last change of leader can have been truncated.
	suspects := offsetrange.Positions{}
	for _, r := range ranges {
		if position := end(r); position.Offset > 0 && position.Epoch.Before(logs[r.TopicPartition].Epoch) {
			suspects[r.TopicPartition] = position
		}
	}
	cuts, err := c.truncations(ctx, suspects)
	if err != nil {
		return nil, err
	}
	for _, r := range ranges {
		log, position := logs[r.TopicPartition], end(r)
		// A restored cluster uses its epochs a second time, so they cannot show where the snapshot ended.
		rolledBack := position.Offset >= 0 && log.Epoch.Before(position.Epoch) && !planning.Conflict(log.TopicID, r.TopicID)
		if rolledBack || cuts[r.TopicPartition] == unknownCut {
			cuts[r.TopicPartition] = min(log.Start, position.Offset)
		}
	}
	return cuts, nil
}

// settleEpochs ends each range under an epoch that has records; see [Client.lastWrittenEpochs].
func (c *Client) settleEpochs(ctx context.Context, ranges []offsetrange.Range, logs byPartition[planning.Log]) error {
	unsure := offsetrange.Positions{}
	for _, r := range ranges {
		log := logs[r.TopicPartition]
		underLaterLeader := r.UntilEpoch == log.Epoch && log.Epoch.Int32() > 0
		// A position at the log's end is where the next epoch will begin, which is never taken for loss.
		caughtUp := r.From == log.HighWatermark && r.FromEpoch == log.Epoch
		if underLaterLeader && !caughtUp && r.Until > 0 {
			unsure[r.TopicPartition] = offsetrange.Position{Offset: max(log.HighWatermark, r.Until), Epoch: log.Epoch}
		}
	}
	written, err := c.lastWrittenEpochs(ctx, unsure)
	for i, r := range ranges {
		last, ok := written[r.TopicPartition]
		if !ok {
			continue
		}
		ranges[i].UntilEpoch = last.epoch
		if last.epoch.Before(r.FromEpoch) {
			ranges[i].FromEpoch = last.epoch
		}
	}
	return err
}

// truncate takes off r what a new leader discarded. The offsets from the cut on
// now belong to other records: a range that was planned before ends there, and
// one planned after goes back to read them.
func truncate(r offsetrange.Range, startCuts, endCuts byPartition[int64], gaps []offsetrange.Gap) (offsetrange.Range, []offsetrange.Gap) {
	startCut, startLost := startCuts[r.TopicPartition]
	endCut, endLost := endCuts[r.TopicPartition]
	gap := offsetrange.Gap{TopicPartition: r.TopicPartition, Cause: offsetrange.LogTruncated}
	if startLost {
		gap.From, gap.Until = startCut, r.From
		r.From, r.FromEpoch, endCut = startCut, offsetrange.Epoch{}, startCut
	}
	if endLost {
		gap.From, gap.Until = max(endCut, r.From), r.Until
		r.Until, r.UntilEpoch = gap.From, offsetrange.Epoch{}
	}
	if gap.From < gap.Until {
		gaps = append(gaps, gap)
	}
	return r, gaps
}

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
func (c *Client) truncations(ctx context.Context, positions offsetrange.Positions) (byPartition[int64], error) {
	cuts, err := askLeaders(ctx, c, Metadata{}, positions.Partitions(), func(ctx context.Context, b *broker, targets []target) (byPartition[int64], error) {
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
	cuts = replies[int64]{}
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
		cuts[t.TopicPartition] = reply[int64]{cut, err}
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
	if err := b.client.fetchAlone(ctx, b, f); err != nil {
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
func (c *Client) lastWrittenEpochs(ctx context.Context, ends offsetrange.Positions) (byPartition[epochEnd], error) {
	partitions := ends.Partitions()
	before, err := askLeaders(ctx, c, c.lastSeen(partitions), partitions, func(ctx context.Context, b *broker, targets []target) (byPartition[epochEnd], error) {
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
	offered, err := b.offer(ctx)
	if err != nil {
		return ends, err
	}
	ends = replies[epochEnd]{}
	if !offered.hasEpochs() { // though the broker that gave the metadata has
		for _, t := range targets {
			ends.add(t.Topic, t.Partition, 0, epochEnd{offset: -1})
		}
		return ends, nil
	}
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	slices.SortFunc(targets, func(a, b target) int { return a.Compare(b.TopicPartition) })
	request.Topics = byTopic(targets, func(name string, partitions []kmsg.OffsetForLeaderEpochRequestTopicPartition) kmsg.OffsetForLeaderEpochRequestTopic {
		return kmsg.OffsetForLeaderEpochRequestTopic{Topic: name, Partitions: partitions}
	}, func(t target) kmsg.OffsetForLeaderEpochRequestTopicPartition {
		return kmsg.OffsetForLeaderEpochRequestTopicPartition{Partition: t.Partition, CurrentLeaderEpoch: t.epoch.Int32(), LeaderEpoch: epoch(t).Int32()}
	})
	response, err := call[*kmsg.OffsetForLeaderEpochResponse](ctx, b, request, 0)
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			ends.add(topic.Topic, p.Partition, p.ErrorCode, epochEnd{offsetrange.EpochOf(p.LeaderEpoch), p.EndOffset})
		}
	}
	return ends, nil
}
