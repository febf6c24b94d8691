package kclient

import (
	"context"
	"fmt"
	"maps"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// Fit resolves ranges, one per partition, against logs from [Client.Logs]. It
// returns what can still be read of each, in the same order, and what cannot.
// It updates the logs that it has to look up again.
func (c *Client) Fit(
	ctx context.Context, ranges []offsetrange.Range, logs map[offsetrange.TopicPartition]planning.Log,
) ([]offsetrange.Range, []offsetrange.Gap, error) {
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
func (c *Client) confirmLogs(ctx context.Context, ranges []offsetrange.Range, logs map[offsetrange.TopicPartition]planning.Log) error {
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
	_, err := retry(ctx, c, func() (struct{}, error) {
		if err := c.confirm(ctx, lookAgain); err != nil {
			return struct{}{}, err
		}
		proven := c.rolledBack(ctx, ahead)
		for tp, position := range ahead {
			if _, ok := proven[tp]; !ok {
				return struct{}{}, fmt.Errorf("%v: it was read under leader epoch %v, but a broker names epoch %v, and not all confirm that: %w",
					tp, position.Epoch, logs[tp].Epoch, cluster.FencedLeaderEpoch)
			}
		}
		return struct{}{}, nil
	})
	return err
}

// doubts lists the logs that are bad news for their ranges, and the positions from a later epoch than their logs.
func doubts(
	ranges []offsetrange.Range, logs map[offsetrange.TopicPartition]planning.Log,
) (doubtful []offsetrange.TopicPartition, ahead offsetrange.Positions) {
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
	ctx context.Context, ranges []offsetrange.Range, logs map[offsetrange.TopicPartition]planning.Log, end func(offsetrange.Range) offsetrange.Position,
) (map[offsetrange.TopicPartition]int64, error) {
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
func (c *Client) settleEpochs(ctx context.Context, ranges []offsetrange.Range, logs map[offsetrange.TopicPartition]planning.Log) error {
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
func truncate(
	r offsetrange.Range, startCuts, endCuts map[offsetrange.TopicPartition]int64, gaps []offsetrange.Gap,
) (offsetrange.Range, []offsetrange.Gap) {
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
