// Package kclient talks to Kafka brokers: connections, metadata, offset
// look-ups, fetches and a group's coordinator.
//
// kafka-go dials, does TLS, and pools the sockets. The requests are our
// own, because its consumer calls hide what a reader needs in order to
// prove that it missed nothing: aborted transactions, topic IDs, leader epochs.
package kclient

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/histogram"
)

// Client is the connections to one cluster. It is safe for concurrent use, and
// sends nothing unless it is asked to.
type Client struct {
	config      cluster.Config
	ctx         context.Context // ends on Close
	cancel      context.CancelFunc
	started     time.Time
	formatter   *kmsg.RequestFormatter
	correlation atomic.Int32
	counters    counters

	mu      sync.Mutex
	brokers map[string]*broker
	sockets map[*socket]struct{}
	// contacts is whom to ask for metadata, the best first.
	contacts []string
	// members is the addresses that the cluster advertises.
	members []string
	// topics is the latest metadata seen.
	topics      map[string]seenTopic
	topicsSwept time.Time
	// clusterID is the first that a broker told.
	clusterID string
	// answered says that the cluster has been reached at least once.
	answered bool
}

// Open checks the settings. It does not connect yet.
func Open(config cluster.Config) (*Client, error) {
	config, err := withDefaults(config)
	if err != nil {
		return nil, err
	}
	c := &Client{
		config:    config,
		started:   time.Now(),
		formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(config.ClientID)),
		brokers:   map[string]*broker{},
		sockets:   map[*socket]struct{}{},
		topics:    map[string]seenTopic{},
		contacts:  slices.Clone(config.Brokers),
	}
	c.counters.stats = cluster.Stats{
		ClientID: config.ClientID, Version: cluster.Version(),
		Brokers: map[string]cluster.Traffic{}, Topics: map[string]cluster.Traffic{}, Fetches: map[string]cluster.FetchStats{},
	}
	c.counters.fetchTimes = map[string]histogram.Histogram{}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

// Close ends all requests and closes all connections. It can be repeated.
func (c *Client) Close() {
	c.mu.Lock()
	c.cancel()
	brokers, sockets := slices.Collect(maps.Values(c.brokers)), slices.Collect(maps.Keys(c.sockets))
	c.mu.Unlock()
	for _, b := range brokers {
		b.transport.CloseIdleConnections()
	}
	for _, s := range sockets {
		_ = s.Close() // we only read, so nothing can be lost
	}
}

// Logger is the configured logger, or a silent one.
func (c *Client) Logger() *slog.Logger { return c.config.Logger }

// Isolation is the configured isolation level.
func (c *Client) Isolation() cluster.Isolation { return c.config.Isolation }

func (c *Client) broker(addr string) *broker {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.brokers[addr] == nil {
		c.brokers[addr] = newBroker(c, addr)
	}
	return c.brokers[addr]
}

func (c *Client) hasAnswered() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.answered
}

// retry repeats a look-up while its errors may pass, for [cluster.Config.RetryTimeout].
func retry[T any](ctx context.Context, c *Client, lookUp func() (T, error)) (T, error) {
	const triesBeforeFirstAnswer = 3
	tries := 0
	pauses := &backoff.ExponentialBackOff{
		InitialInterval: 25 * time.Millisecond, MaxInterval: time.Second, Multiplier: 2, RandomizationFactor: 0.2,
	}
	return backoff.Retry(ctx, func() (T, error) {
		result, err := lookUp()
		if err == nil {
			return result, nil
		}
		tries++
		hopeless := !c.hasAnswered() && (tries >= triesBeforeFirstAnswer || isTimeout(err))
		if hopeless || !cluster.Retriable(err) {
			return result, backoff.Permanent(err)
		}
		c.doubt()
		c.config.Logger.Debug("retrying a look-up", "error", err)
		return result, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(c.config.RetryTimeout))
}
