package consumerpool_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/testkit/realkafka"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

// requireReadDespite reads a partition from offset 0, and calls disturb after every 50 records.
func requireReadDespite(t *testing.T, pool *consumerpool.Pool, topic string, want []testbatch.Record, disturb func(round int)) {
	t.Helper()
	rd := open(t, pool, span(topic, 0, 0, int64(len(want))), reader.Options{BatchRows: 10})
	got, round := testrows.Set{}, 0
	for rd.Next() {
		got.Add(rd.Record())
		if rd.Position().Offset >= int64(round+1)*50 {
			disturb(round)
			round++
		}
	}
	require.NoError(t, rd.Err())
	require.Empty(t, rd.Gaps())
	testrows.RequireRecords(t, want, got[rd.Range().TopicPartition])
}

func TestDroppedConnectionsAreRetried(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := b.Fill(topic, 0, 300, 10)
	proxy, config := b.Proxy()
	pool := openPool(t, config, oneBatchAtATime)

	requireReadDespite(t, pool, topic, written, func(int) { proxy.DropAll() })

	assert.Positive(t, clientOf(pool).Stats().Connections.ClosedByPeer)
}

func TestConnectionThatGoesSilentIsReplaced(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := b.Fill(topic, 0, 300, 10)
	proxy, config := b.Proxy()
	config.RequestTimeout, config.DialTimeout = 500*time.Millisecond, time.Second
	pool := openPool(t, config, oneBatchAtATime)
	rd := begin(t, pool, span(topic, 0, 0, 300))

	proxy.SetSilent(true)
	var healing sync.WaitGroup
	defer healing.Wait()
	healing.Go(func() {
		assert.Eventually(t, func() bool { return clientOf(pool).Stats().Connections.Failed > 0 }, patience, tick)
		proxy.SetSilent(false)
	})

	requireRest(t, rd, written[1:])
}

func TestEachRequestMayFailInTurn(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	topic := f.Topic(1)
	written := f.Fill(topic, 0, 30, 10)
	var countdown atomic.Int64
	f.Cluster.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		f.Cluster.KeepControl()
		if countdown.Add(-1) == 0 {
			return nil, errors.New("hang up"), true
		}
		return nil, nil, false
	})

	// The loop ends with the first read that needs fewer than nth requests.
	for nth := int64(1); countdown.Load() <= 0; nth++ {
		countdown.Store(nth)
		pool := openPool(t, f.Config(), oneBatchAtATime)
		requireRead(t, pool, span(topic, 0, 0, offsetrange.Latest), written)
		pool.Close()
	}
}

func TestRetriableErrorsAreRetried(t *testing.T) {
	t.Parallel()
	for _, code := range []*kerr.Error{
		kerr.NotLeaderForPartition, kerr.LeaderNotAvailable, kerr.ReplicaNotAvailable, kerr.KafkaStorageError,
		kerr.FencedLeaderEpoch, kerr.UnknownLeaderEpoch, kerr.OffsetNotAvailable,
		// These three claim a loss that a look-up then fails to confirm.
		kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.OffsetOutOfRange,
	} {
		t.Run(code.Message, func(t *testing.T) {
			t.Parallel()
			f := testbroker.Fake(t)
			topic := f.Topic(1)
			written := f.Fill(topic, 0, 10, 10)
			fault := f.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: code, Count: 2})

			requireRead(t, openPool(t, f.Config(), consumerpool.Config{}), span(topic, 0, 0, 10), written)
			assert.Equal(t, 2, fault.Hits())
		})
	}
}

func TestLeaderIsFollowedEvenToANewBroker(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t, kfake.NumBrokers(2))
	topic := f.Topic(1)
	written := f.Fill(topic, 0, 300, 10)
	pool := openPool(t, f.Config(), oneBatchAtATime)

	requireReadDespite(t, pool, topic, written, func(round int) {
		old := f.Cluster.LeaderFor(topic, 0)
		added, _, err := f.Cluster.AddNode(int32(10+round), 0)
		require.NoError(t, err)
		require.NoError(t, f.Cluster.MoveTopicPartition(topic, 0, added))
		if old >= 10 {
			require.NoError(t, f.Cluster.RemoveNode(old))
		}
	})

	assert.Greater(t, len(clientOf(pool).Stats().Brokers), 2)
}

func TestThrottlingIsObeyedAndIsNotTheEnd(t *testing.T) {
	t.Parallel()
	const pause = 150 * time.Millisecond
	f := testbroker.Fake(t)
	written := testbatch.Numbered(0, 10)
	log := f.Script(testbatch.Batch{Records: written})
	arrivals := make(chan time.Time, 3)
	log.EditFetches(func(_ *kmsg.FetchRequest, response *kmsg.FetchResponse) {
		if len(arrivals) < 2 { // over its quota, a client gets no topics at all
			response.ThrottleMillis, response.Topics = int32(pause.Milliseconds()), nil
		}
		if len(arrivals) < cap(arrivals) {
			arrivals <- time.Now()
		}
	})

	requireRead(t, openPool(t, f.Config(), consumerpool.Config{}), span(log.Topic, 0, 0, 10), written)

	first, second, third := <-arrivals, <-arrivals, <-arrivals
	assert.GreaterOrEqual(t, second.Sub(first), pause)
	assert.GreaterOrEqual(t, third.Sub(second), pause)
}

// throttleWatch is a log that notes whether throttling was mentioned.
type throttleWatch struct{ seen atomic.Bool }

func (w *throttleWatch) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "throttled") {
		w.seen.Store(true)
	}
	return len(line), nil
}

func TestClientOverItsKafkaQuotaStillReadsEverything(t *testing.T) {
	t.Parallel()
	b := testbroker.Real(t)
	topic := b.Topic(1)
	written := fillEach(b, topic, 1, 20, testrows.Sized(10, 1<<10))[0]

	var watch throttleWatch
	config := b.Config()
	config.ClientID = testbroker.Name()
	config.Logger = slog.New(slog.NewTextHandler(&watch, &slog.HandlerOptions{Level: slog.LevelDebug}))
	setQuota := func(op kadm.AlterClientQuotaOp) {
		op.Key = "consumer_byte_rate"
		results, err := b.Admin().AlterClientQuotas(context.WithoutCancel(t.Context()), []kadm.AlterClientQuotaEntry{{
			Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &config.ClientID}},
			Ops:    []kadm.AlterClientQuotaOp{op},
		}})
		require.NoError(t, err)
		require.NoError(t, results[0].Err)
	}
	setQuota(kadm.AlterClientQuotaOp{Value: 100 << 10})
	defer setQuota(kadm.AlterClientQuotaOp{Remove: true})
	pool := openPool(t, config, consumerpool.Config{FetchBytes: 32 << 10})

	// Kafka averages over ten seconds, so the first few passes are free.
	for pass := 0; !watch.seen.Load(); pass++ {
		require.Less(t, pass, 1000, "Kafka never throttled")
		requireRead(t, pool, span(topic, 0, 0, 200), written)
	}
}

func TestReadOutlivesTheRestartOfARealBroker(t *testing.T) {
	t.Parallel()
	b := testbroker.Own(t, realkafka.Config{})
	topic := b.Topic(1)
	written := b.Fill(topic, 0, 200, 10)
	pool := openPool(t, b.Config(), oneBatchAtATime)
	rd := open(t, pool, span(topic, 0, 0, 200), reader.Options{BatchRows: 1, PollTimeout: 2 * time.Minute})
	require.True(t, rd.Next(), rd.Err())

	b.Cluster.Stop(0)
	var restarting sync.WaitGroup
	defer restarting.Wait()
	restarting.Go(func() { assert.NoError(t, b.Cluster.Restart(t.Context(), 0)) })

	requireRest(t, rd, written[1:])
}

func TestReadOutlivesTheCrashOfARealLeader(t *testing.T) {
	t.Parallel()
	b := testbroker.Own(t, realkafka.Config{Nodes: 2, Properties: map[string]string{
		"default.replication.factor":   "2",
		"broker.session.timeout.ms":    "3000",
		"broker.heartbeat.interval.ms": "500",
	}})
	// Node 0 is the only controller, so the victim must be node 1.
	const victim = 1
	topic := b.Topic(2)
	written := fillEach(b.Broker, topic, 2, 20, testbatch.Numbered(0, 10))
	pool := openPool(t, b.Config(), oneBatchAtATime)
	readers := []*reader.Reader{begin(t, pool, span(topic, 0, 0, 200)), begin(t, pool, span(topic, 1, 0, 200))}
	require.Contains(t, clientOf(pool).Stats().Brokers, b.Addrs()[victim], "each node leads one partition")

	b.Cluster.Kill(victim)

	for partition, rd := range readers {
		requireRest(t, rd, written[int32(partition)][1:])
	}
}
