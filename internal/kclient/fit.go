package kclient

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/planning"
	"github.com/karrow-go/karrow/internal/sleep"
	"github.com/karrow-go/karrow/offsetrange"
)

// Fit resolves ranges, one per partition, against logs from [Client.Logs]. It
// returns what can still be read of each, in the same order, and what cannot.
// It updates the logs that it has to look up again.
func (c *Client) Fit(
	ctx context.Context, ranges []offsetrange.Range, logs map[offsetrange.TopicPartition]planning.Log,
) ([]offsetrange.Range, []offsetrange.Gap, error) {
	if err := c.confirm(ctx, ranges, logs); err != nil {
		return nil, nil, err
	}
	// Only a position from before the last change of leader can have been truncated.
	truncations := func(end func(offsetrange.Range) offsetrange.Position) (map[offsetrange.TopicPartition]int64, error) {
		suspects := offsetrange.Positions{}
		for _, r := range ranges {
			if position := end(r); position.Offset > 0 && position.Epoch.Before(logs[r.TopicPartition].Epoch) {
				suspects[r.TopicPartition] = position
			}
		}
		return c.truncations(ctx, suspects)
	}
	startCuts, err := truncations(offsetrange.Range.Start)
	if err != nil {
		return nil, nil, err
	}
	endCuts, err := truncations(offsetrange.Range.End)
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
	return fitted, gaps, nil
}

// confirm asks other brokers about logs that seem older or shorter than their
// ranges, or to be another topic's. The first answer may have come from a broker that lags.
func (c *Client) confirm(ctx context.Context, ranges []offsetrange.Range, logs map[offsetrange.TopicPartition]planning.Log) error {
	for asked := 1; ; asked++ {
		var doubtful []offsetrange.TopicPartition
		var formerLeader error
		for _, r := range ranges {
			log := logs[r.TopicPartition]
			older := log.Epoch.Before(r.FromEpoch) || log.Epoch.Before(r.UntilEpoch)
			// A former leader's log stops growing, though its epoch may still be the range's.
			shorter := !r.TopicID.IsZero() && log.TopicID == r.TopicID && max(r.From, r.Until) > log.HighWatermark
			if older || shorter || planning.Conflict(log.TopicID, r.TopicID) {
				doubtful = append(doubtful, r.TopicPartition)
			}
			if older && !r.TopicID.IsZero() && log.TopicID == r.TopicID {
				formerLeader = fmt.Errorf("%v: the brokers name a leader from before this range was planned (epoch %v): %w",
					r, log.Epoch, cluster.FencedLeaderEpoch)
			}
		}
		if len(doubtful) == 0 || asked == confirmations {
			return formerLeader
		}
		c.doubt()
		sleep.For(ctx, time.Duration(asked)*confirmationPause)
		fresh, err := c.Logs(ctx, doubtful)
		if err != nil {
			return err
		}
		for _, tp := range doubtful {
			delete(logs, tp)
		}
		maps.Copy(logs, fresh)
	}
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
