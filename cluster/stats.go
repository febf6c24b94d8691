package cluster

import "time"

// Stats is a snapshot of one client's counters.
type Stats struct {
	ClientID string
	Version  string
	Total    Traffic
	// Brokers is keyed by host:port, and Topics by name. A topic that is found deleted is dropped.
	Brokers, Topics map[string]Traffic
	// Fetches and Throttles are keyed by host:port.
	Fetches     map[string]FetchStats
	Throttles   map[string]ThrottleStats
	Connections ConnectionStats
}

// FetchStats says how a broker has served fetch requests.
type FetchStats struct {
	// Durations run to the response's last byte. They leave out the long polls of
	// readers that have caught up, which time the producers and not the broker.
	Durations Durations
	// Failures counts requests that failed as a whole.
	Failures int64
}

// ThrottleStats says how a broker has held the client to its quota.
type ThrottleStats struct {
	// Count is the responses that asked for a pause.
	Count int64
	// Time is the pauses' length. Those that overlap count once.
	Time time.Duration
}

// Traffic counts what was fetched, including what was prefetched and never read.
type Traffic struct {
	// Bytes is record batches as they were sent, so compressed.
	Bytes int64
	// Records includes aborted records, but not transaction markers.
	Records int64
	// Fetches counts answered fetch requests.
	Fetches int64
}

// ConnectionStats counts sockets. Closed includes the four causes below it;
// the rest were closed by karrow for another reason.
type ConnectionStats struct {
	Opened int64
	Closed int64
	// ClosedIdle went unused for [Config.IdleTimeout].
	ClosedIdle int64
	// ClosedByPeer were closed or reset by the broker.
	ClosedByPeer int64
	// Failed timed out or had another network error.
	Failed int64
	// Retired were replaced because their SASL session was about to end.
	Retired int64
}

// Durations is a histogram.
type Durations struct {
	Count int64
	Sum   time.Duration
	// Buckets has rising bounds, at present from a millisecond to five minutes.
	Buckets []Bucket
}

// Bucket counts all the durations that are at or below a bound.
type Bucket struct {
	UpTo  time.Duration
	Count int64
}
