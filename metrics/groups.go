package metrics

import (
	"maps"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/offsetrange"
)

// groupStats is a source's members of one group: nearly always one.
type groupStats []group.Stats

func byGroup(members []group.Stats) map[string]groupStats {
	groups := map[string]groupStats{}
	for _, member := range members {
		groups[member.Group] = append(groups[member.Group], member)
	}
	return groups
}

func (c *collector) declareGroups() {
	const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue
	summed := func(kind prometheus.ValueType, name, help string, value func(group.Stats) float64) {
		c.declare(kind, "group_"+name, help, func(s *snapshot, add addValue) {
			for id, members := range s.groups {
				var sum float64
				for _, member := range members {
					sum += value(member)
				}
				add(sum, id)
			}
		}, "group")
	}
	summed(counter, "heartbeats_total", "Heartbeats that succeeded.",
		func(m group.Stats) float64 { return float64(m.Heartbeats) })
	summed(counter, "heartbeat_failures_total", "Heartbeats that failed.",
		func(m group.Stats) float64 { return float64(m.HeartbeatFailures) })
	summed(counter, "rebalances_total", "Rebalances completed.",
		func(m group.Stats) float64 { return float64(m.Rebalances) })
	summed(counter, "rebalance_seconds_total", "Time spent in rebalances.",
		func(m group.Stats) float64 { return m.RebalanceTime.Seconds() })
	summed(counter, "commits_total", "Offset commits that succeeded.",
		func(m group.Stats) float64 { return float64(m.Commits) })
	summed(counter, "commit_failures_total", "Offset commits that failed.",
		func(m group.Stats) float64 { return float64(m.CommitFailures) })
	summed(gauge, "partitions", "Partitions owned.",
		func(m group.Stats) float64 { return float64(m.Owned) })
	summed(counter, "partitions_assigned_total", "Partitions gained.",
		func(m group.Stats) float64 { return float64(m.Assigned) })
	summed(counter, "partitions_revoked_total", "Partitions handed over in good order.",
		func(m group.Stats) float64 { return float64(m.Revoked) })
	summed(counter, "partitions_lost_total", "Partitions lost without a hand-over.",
		func(m group.Stats) float64 { return float64(m.Lost) })
	summed(gauge, "warmups", "Partitions whose state is being warmed up.",
		func(m group.Stats) float64 { return float64(m.WarmUps) })
	summed(counter, "warmups_started_total", "Warm-ups started.",
		func(m group.Stats) float64 { return float64(m.WarmUpsStarted) })
	summed(counter, "warmups_promoted_total", "Warm-ups that became owned partitions.",
		func(m group.Stats) float64 { return float64(m.Promotions) })
	summed(counter, "warmup_plans_refused_total", "Rebalances in which the leader gave up its plan for warm-ups, and moved partitions cold.",
		func(m group.Stats) float64 { return float64(m.RefinementsRefused) })

	c.gauge("group_last_heartbeat_timestamp_seconds", "Unix time of the latest heartbeat that succeeded; 0 before the first.", func(s *snapshot, add addValue) {
		for id, members := range s.groups {
			var latest int64
			for _, member := range members {
				latest = max(latest, member.LastHeartbeat.UnixMilli())
			}
			add(float64(latest)/1000, id)
		}
	}, "group")
	c.gauge("group_warmup_lag_offsets", "Offsets between a warm-up and the group's committed position.", func(s *snapshot, add addValue) {
		for id, members := range s.groups {
			lags := map[offsetrange.TopicPartition]int64{}
			for _, member := range members {
				maps.Copy(lags, member.WarmUpLag)
			}
			for tp, lag := range lags {
				add(float64(lag), id, tp.Topic, partitionLabel(tp))
			}
		}
	}, "group", "topic", "partition")
}
