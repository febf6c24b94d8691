package cluster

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
)

// Client is the connections to one cluster. It is safe for concurrent use, and
// sends nothing unless it is asked to.
type Client struct {
	config      Config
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
	topics map[string]Topic
	// answered says that the cluster has been reached at least once.
	answered bool
}

// Open checks the settings. It does not connect yet.
func Open(config Config) (*Client, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	c := &Client{
		config:    config,
		started:   time.Now(),
		formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(config.ClientID)),
		brokers:   map[string]*broker{},
		sockets:   map[*socket]struct{}{},
		topics:    map[string]Topic{},
		contacts:  slices.Clone(config.Brokers),
	}
	c.counters.stats = Stats{
		ClientID: config.ClientID, Version: Version(),
		Brokers: map[string]Traffic{}, Topics: map[string]Traffic{}, Fetches: map[string]FetchStats{},
	}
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
func (c *Client) Isolation() Isolation { return c.config.Isolation }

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

// retry repeats a look-up while its errors may pass, for [Config.RetryTimeout].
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
		if hopeless || !Retriable(err) {
			return result, backoff.Permanent(err)
		}
		c.doubt()
		c.config.Logger.Debug("retrying a look-up", "error", err)
		return result, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(c.config.RetryTimeout))
}
