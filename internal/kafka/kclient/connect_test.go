package kclient_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/testkit/realkafka"
	"github.com/karrow-go/karrow/internal/testkit/tcpproxy"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

// syncedText collects a log.
type syncedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *syncedText) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *syncedText) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func TestClosedPortFailsUnlessAnotherAddressWorks(t *testing.T) {
	t.Parallel()
	live := testbroker.New(t).Addrs()
	closed, err := realkafka.FreeAddrs(1)
	require.NoError(t, err)

	var failure *cluster.ConnectError
	require.ErrorAs(t, ping(t, open(t, cluster.Config{Brokers: closed})), &failure)
	assert.Equal(t, cluster.DialFailed, failure.Reason)
	assert.Equal(t, closed[0], failure.Addr)
	assert.ErrorIs(t, failure, cluster.ErrUnreachable)
	assert.NoError(t, ping(t, open(t, cluster.Config{Brokers: append(closed, live...)})))
}

func TestWrongAdvertisementIsFinalButADeadBrokerIsNot(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t, kfake.NumBrokers(3))
	topic := f.Topic(1)
	metadata, err := open(t, f.Config()).Metadata(t.Context(), []string{topic})
	require.NoError(t, err)
	leader := metadata.Topics[topic].Leaders[0].Addr

	lookUp := func(blocked ...string) error {
		const front = "front.test:9092"
		_, err := open(t, cluster.Config{
			Brokers: []string{front}, RetryTimeout: 100 * time.Millisecond,
			Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
				if slices.Contains(blocked, addr) {
					return nil, errors.New("no route")
				}
				return new(net.Dialer).DialContext(ctx, network, strings.Replace(addr, front, f.Addrs()[0], 1))
			},
		}).Logs(t.Context(), partitionsOf(topic, 0))
		assert.ErrorIs(t, err, cluster.ErrUnreachable)
		assert.ErrorContains(t, err, leader)
		assert.ErrorContains(t, err, "advertised.listeners")
		return err
	}
	assert.False(t, cluster.Retriable(lookUp(f.Addrs()...)))
	assert.True(t, cluster.Retriable(lookUp(leader)))
}

func TestPrintingSettingsShowsNoSecret(t *testing.T) {
	for _, broker := range []string{"alice:s3cret@a:1", "a:1 sasl.password=s3cret"} {
		_, err := kclient.Open(cluster.Config{Brokers: []string{broker}})
		require.ErrorContains(t, err, "not host:port")
		assert.NotContains(t, err.Error(), "s3cret")
	}
	config := cluster.Config{Brokers: []string{"a:1"}, SASL: plain.Mechanism{Username: "alice", Password: "s3cret"}}
	text := fmt.Sprintf("%v %+[1]v %#[1]v %v %+v", config, &config, struct{ Cluster cluster.Config }{config})
	assert.Contains(t, text, "PLAIN")
	assert.NotContains(t, text, "s3cret")
}

func TestListenerThatNeverAnswersIsATimeout(t *testing.T) {
	t.Parallel()
	proxy, config := testbroker.New(t).Proxy()
	config.Brokers, config.DialTimeout = config.Brokers[:1], 200*time.Millisecond
	proxy.SetSilent(true)

	var failure *cluster.ConnectError
	require.ErrorAs(t, ping(t, open(t, config)), &failure)
	assert.Equal(t, cluster.NoAnswer, failure.Reason)
	assert.ErrorIs(t, failure, cluster.ErrUnreachable)
}

func TestSilentAddressDoesNotHideALiveOne(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	proxy, _ := b.Proxy()
	proxy.SetSilent(true)
	silent, err := proxy.Addr(b.Addrs()[0])
	require.NoError(t, err)

	assert.NoError(t, ping(t, open(t, cluster.Config{Brokers: []string{silent, b.Addrs()[0]}, DialTimeout: time.Hour})))
}

func TestCancellationAndCloseEndARequestAndFreeItsSocket(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]error{"cancel": context.Canceled, "close": cluster.ErrClosed} {
		t.Run(name, func(t *testing.T) {
			proxy, config := testbroker.New(t).Proxy()
			config.RequestTimeout = time.Hour
			client := open(t, config)
			require.NoError(t, ping(t, client))
			proxy.SetSilent(true)
			sent := proxy.Stats().Sent

			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var asking sync.WaitGroup
			asking.Go(func() {
				_, err := client.Metadata(ctx, nil)
				assert.ErrorIs(t, err, want)
			})
			require.Eventually(t, func() bool { return proxy.Stats().Sent > sent }, patience, tick)
			map[string]func(){"cancel": cancel, "close": client.Close}[name]()
			asking.Wait()

			require.Eventually(t, func() bool { return proxy.Stats().Open == 0 }, patience, tick)
		})
	}
}

func TestBrokerTooOldIsSaidToBeSo(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t, kfake.MaxVersions(kversion.V0_10_2()))
	err := ping(t, open(t, f.Config()))
	assert.ErrorIs(t, err, cluster.UnsupportedVersion)
	assert.ErrorContains(t, err, "Kafka 0.11")
}

// kafka-go's Transport polls for metadata in the background unless it is kept
// from doing so. This fails if a later version of it no longer can be.
func TestClientSendsOnlyWhatItIsAskedTo(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	var polls atomic.Int32
	f.Cluster.ControlKey(int16(kmsg.Metadata), func(kmsg.Request) (kmsg.Response, error, bool) {
		polls.Add(1)
		return nil, nil, false
	})
	proxy, config := f.Proxy()
	client := open(t, config)
	require.NoError(t, ping(t, client))

	before := proxy.Stats()
	assert.Never(t, func() bool { return proxy.Stats() != before }, time.Second, 20*time.Millisecond)
	assert.Equal(t, 1, before.Opened)
	assert.EqualValues(t, 1, polls.Load())
}

func TestConnectionsAreCountedByWhyTheyClosed(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, idleTimeout time.Duration) (*tcpproxy.Proxy, *kclient.Client) {
		t.Helper()
		proxy, config := testbroker.New(t).Proxy()
		config.IdleTimeout = idleTimeout
		client := open(t, config)
		require.NoError(t, ping(t, client))
		return proxy, client
	}

	t.Run("idle", func(t *testing.T) {
		proxy, client := start(t, 50*time.Millisecond)
		require.Eventually(t, func() bool { return proxy.Stats().Open == 0 }, patience, tick)
		opened := int64(proxy.Stats().Opened)
		assert.Equal(t, cluster.ConnectionStats{Opened: opened, Closed: opened, ClosedIdle: opened}, client.Stats().Connections)
		assert.NoError(t, ping(t, client), "the next request reconnects")
	})
	t.Run("by the broker", func(t *testing.T) {
		proxy, client := start(t, time.Hour)
		proxy.DropAll()
		require.NoError(t, ping(t, client))
		// kafka-go closes the socket after it has told of the failure.
		require.Eventually(t, func() bool { return client.Stats().Connections.Closed > 0 }, patience, tick)
		stats := client.Stats().Connections
		assert.EqualValues(t, 1, stats.ClosedByPeer)
		assert.Zero(t, stats.ClosedIdle)
	})
	t.Run("by Close", func(t *testing.T) {
		proxy, client := start(t, time.Hour)
		client.Close()
		client.Close()
		opened := int64(proxy.Stats().Opened)
		assert.Equal(t, cluster.ConnectionStats{Opened: opened, Closed: opened}, client.Stats().Connections)
		assert.ErrorIs(t, ping(t, client), cluster.ErrClosed)
	})
}
