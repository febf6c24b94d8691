package metrics

import (
	"maps"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
)

func (c *collector) declareProgress() {
	c.gauge("lag_offsets", "Offsets after the committed position, as last seen, or left in a bounded read.", func(s *snapshot, add addValue) {
		for tp, lag := range s.Lag {
			add(float64(lag), tp.Topic, partitionLabel(tp))
		}
	}, "topic", "partition")
	c.histogram("batch_duration_seconds", "Time to read a micro-batch or a bounded read to its end.", func(s *snapshot, add addDurations) {
		add(s.Batches)
	})
	c.counter("data_loss_total", "Gaps: runs of offsets that were to be read, and that Kafka no longer holds.",
		each(faults, func(f consumerpool.Faults) int64 { return f.Gaps }), "topic")
	c.counter("lost_offsets_total", "Offsets in the gaps whose end is known.",
		each(faults, func(f consumerpool.Faults) int64 { return f.LostOffsets }), "topic")
	c.counter("bad_records_total", "Records that could not be decoded, whether they were skipped, kept or fatal.",
		each(faults, func(f consumerpool.Faults) int64 { return f.BadRecords }), "topic")
}

// faults has zeros for sound topics. A counter that first appears as 1 never
// increases in Prometheus's eyes, and so raises no alert.
func faults(s *snapshot) map[string]consumerpool.Faults {
	all := map[string]consumerpool.Faults{}
	for topic := range s.Cluster.Topics {
		all[topic] = consumerpool.Faults{}
	}
	for tp := range s.Lag {
		all[tp.Topic] = consumerpool.Faults{}
	}
	maps.Copy(all, s.Pool.Faults)
	return all
}

func (c *collector) declareTraffic() {
	brokers := func(s *snapshot) map[string]cluster.Traffic { return s.Cluster.Brokers }
	topics := func(s *snapshot) map[string]cluster.Traffic { return s.Cluster.Topics }
	bytes := func(t cluster.Traffic) int64 { return t.Bytes }
	records := func(t cluster.Traffic) int64 { return t.Records }
	c.counter("broker_bytes_total", "Bytes of record batches fetched from a broker, as they were sent.", each(brokers, bytes), "broker")
	c.counter("broker_records_total", "Records fetched from a broker.", each(brokers, records), "broker")
	c.counter("topic_bytes_total", "Bytes of record batches fetched from a topic, as they were sent.", each(topics, bytes), "topic")
	c.counter("topic_records_total", "Records fetched from a topic.", each(topics, records), "topic")

	fetches := func(s *snapshot) map[string]cluster.FetchStats { return s.Cluster.Fetches }
	c.counter("fetches_total", "Fetch requests that were answered.",
		each(brokers, func(t cluster.Traffic) int64 { return t.Fetches }), "broker")
	c.counter("fetch_failures_total", "Fetch requests that failed as a whole.",
		each(fetches, func(f cluster.FetchStats) int64 { return f.Failures }), "broker")
	c.histogram("fetch_duration_seconds", "Time from a fetch request to the end of its response, long polls aside.", func(s *snapshot, add addDurations) {
		for broker, f := range fetches(s) {
			add(f.Durations, broker)
		}
	}, "broker")
}

func (c *collector) declareConnections() {
	c.gauge("connections", "Open connections to brokers.",
		single(func(s *snapshot) int64 { return s.Cluster.Connections.Opened - s.Cluster.Connections.Closed }))
	c.counter("connections_opened_total", "Connections opened.",
		single(func(s *snapshot) int64 { return s.Cluster.Connections.Opened }))
	c.counter("idle_connections_closed_total", "Connections that karrow closed because they went unused.",
		single(func(s *snapshot) int64 { return s.Cluster.Connections.ClosedIdle }))
	c.counter("connections_closed_by_peer_total", "Connections that the broker closed or reset.",
		single(func(s *snapshot) int64 { return s.Cluster.Connections.ClosedByPeer }))
	c.counter("connections_failed_total", "Connections that timed out or had another network error.",
		single(func(s *snapshot) int64 { return s.Cluster.Connections.Failed }))
	c.counter("connections_retired_total", "Connections that karrow replaced because their SASL session was about to end.",
		single(func(s *snapshot) int64 { return s.Cluster.Connections.Retired }))
}

func (c *collector) declarePool() {
	c.gauge("pool_consumers", "Consumers in the pool, loaned to a reader or idle.", func(s *snapshot, add addValue) {
		add(float64(s.Pool.Loaned), "loaned")
		add(float64(s.Pool.Idle), "idle")
	}, "state")
	c.gauge("pool_held_bytes", "Fetched data in memory.",
		single(func(s *snapshot) int64 { return s.Pool.HeldBytes }))
	c.gauge("pool_limit_bytes", "The share of the memory budget that fetched data may take.",
		single(func(s *snapshot) int64 { return s.Pool.LimitBytes }))
	c.counter("pool_dropped_bytes_total", "Prefetched data that was evicted unread to make room.",
		single(func(s *snapshot) int64 { return s.Pool.DroppedBytes }))
	c.counter("pool_hits_total", "Ranges that went on where an idle consumer stood.",
		single(func(s *snapshot) int64 { return s.Pool.Hits }))
	c.counter("pool_misses_total", "Ranges that needed a new consumer.",
		single(func(s *snapshot) int64 { return s.Pool.Misses }))
	c.counter("pool_evictions_total", "Consumers that were idle for too long, or too many.",
		single(func(s *snapshot) int64 { return s.Pool.Evictions }))
	c.counter("pool_discards_total", "Consumers that failed, or were not to be reused.",
		single(func(s *snapshot) int64 { return s.Pool.Discards }))
}
