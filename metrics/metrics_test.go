package metrics_test

import (
	"os"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/metrics"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

func TestTrafficIsCountedByBrokerAndTopic(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	first, second := b.Topic(2), b.Topic(1)
	b.Fill(first, 0, 10, 10)
	b.Fill(first, 1, 10, 10)
	b.Fill(second, 0, 10, 10)
	size := float64(len(testbatch.Batch{Records: testbatch.Numbered(0, 10)}.Encode()))
	w := watch(t, b.Config())

	require.NoError(t, w.read(whole(first, second)))

	assert.Equal(t, map[string]float64{first: 20, second: 10}, w.scrape("topic_records_total"))
	assert.Equal(t, map[string]float64{first: 2 * size, second: size}, w.scrape("topic_bytes_total"))
	assert.EqualValues(t, 30, w.total("broker_records_total"))
	assert.Equal(t, 3*int64(size), w.total("broker_bytes_total"))
	assert.Equal(t, w.scrape("fetches_total"), w.scrape("fetch_duration_seconds"))
	assert.Positive(t, w.total("fetches_total"))
	assert.Zero(t, w.total("fetch_failures_total"))
	assert.Equal(t, map[string]float64{"idle": 3, "loaned": 0}, w.scrape("pool_consumers"))
	assert.EqualValues(t, 3, w.total("pool_misses_total"))
	assert.Equal(t, map[string]float64{runtime.Version() + " " + cluster.Version(): 1}, w.scrape("build_info"))
	assert.Equal(t, map[string]float64{first: 0, second: 0}, w.scrape("data_loss_total"), "an alert needs the zero before the first loss")
}

func TestLagOfAStreamFallsWithEachCommit(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(2)
	b.Fill(topic, 0, 30, 10)
	w := watch(t, b.Config())
	stream, err := w.Stream(t.Context(), whole(topic), batch.StreamOptions{MaxOffsets: 10})
	require.NoError(t, err)
	defer stream.Close()

	for committed := range 3 {
		mb, err := stream.Next(t.Context())
		require.NoError(t, err)
		require.NoError(t, drain(mb.Rows))
		assert.Equal(t, map[string]float64{"0 " + topic: float64(30 - 10*committed), "1 " + topic: 0}, w.scrape("lag_offsets"))
		require.NoError(t, mb.Commit(t.Context()))
	}
	assert.Zero(t, w.total("lag_offsets"))
	assert.EqualValues(t, 3, w.total("batch_duration_seconds"))

	stream.Close()
	assert.Empty(t, w.scrape("lag_offsets"))
}

func TestLagOfABoundedReadIsWhatIsLeftOfIt(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.Fill(topic, 0, 50, 10)
	w := watch(t, b.Config())
	query := whole(topic)
	query.Until, query.MinPartitions, query.BatchRows = offsetrange.AtOffset(40), 2, 5
	rows, err := w.Read(t.Context(), query)
	require.NoError(t, err)
	defer rows.Close()

	var scraping sync.WaitGroup
	defer scraping.Wait()
	for left := 40; left > 10; left -= 5 {
		assert.EqualValues(t, left, w.total("lag_offsets"))
		scraping.Go(func() { w.Stats() }) // for the race detector
		require.True(t, rows.Next(), rows.Err())
	}

	rows.Close()
	assert.Empty(t, w.scrape("lag_offsets"))
	assert.Zero(t, w.total("batch_duration_seconds"), "it was not read to its end")
}

func TestEachGapCountsOnceHoweverOftenItIsMet(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.Fill(topic, 0, 100, 10)
	w := watch(t, b.Config())
	requireLoss := func(gaps, offsets int64) {
		t.Helper()
		require.Equal(t, [2]int64{gaps, offsets}, [2]int64{w.total("data_loss_total"), w.total("lost_offsets_total")})
	}
	query := whole(topic)
	query.From = offsetrange.AtOffset(10)

	b.DeleteRecords(topic, 0, 30)
	require.ErrorAs(t, w.read(query), new(*offsetrange.DataLossError))
	requireLoss(1, 20)

	b.DeleteRecords(topic, 0, 50)
	query.AllowDataLoss = true
	require.NoError(t, w.read(query))
	requireLoss(1, 40)

	// This one is found by a reader, after planning.
	query.From, query.DisableConsumerReuse = offsetrange.AtOffset(50), true
	plan, err := w.Plan(t.Context(), query)
	require.NoError(t, err)
	b.DeleteRecords(topic, 0, 55)
	rows, err := w.ReadPlan(t.Context(), plan, query.Options)
	require.NoError(t, err)
	require.NoError(t, drain(rows))
	requireLoss(2, 45)
}

func TestBadRecordsCountUnderEveryPolicy(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.ProduceValues(topic, 0, `{"n":1}`, `{`, `{"n":2}`, `}`)
	for policy, want := range map[converter.Policy]int64{converter.Fail: 1, converter.Keep: 2, converter.Skip: 2} {
		w := watch(t, b.Config())
		query := whole(topic)
		query.Convert = converter.Options{Value: fromjson.Infer(fromjson.Options{}), OnBadRecord: policy}
		err := w.read(query)
		assert.Equal(t, policy == converter.Fail, err != nil, err)
		assert.Equal(t, want, w.total("bad_records_total"))
		assert.Equal(t, want-1, w.total("batch_duration_seconds"), "neither a survey nor a failed read is a batch")

		all := offsetrange.Range{TopicPartition: offsetrange.TopicPartition{Topic: topic}, Until: 4}
		alone, err := reader.Open(t.Context(), w.Pool(), all, query.Options)
		require.NoError(t, err)
		for alone.Next() { // only the counting matters
		}
		assert.Equal(t, 2*want, w.total("bad_records_total"))
	}
}

func TestConnectionsAreCountedByWhyTheyClosed(t *testing.T) {
	t.Parallel()
	const idle, byPeer, failed = "idle_connections_closed_total", "connections_closed_by_peer_total", "connections_failed_total"
	for _, cause := range []string{idle, byPeer, failed} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			proxy, config := testbroker.Fake(t).Proxy()
			if config.RetryTimeout = time.Nanosecond; cause == idle {
				config.IdleTimeout = 100 * time.Millisecond
			} else if cause == failed {
				config.RequestTimeout = 100 * time.Millisecond
			}
			w := watch(t, config)
			ping := func() bool {
				_, err := w.Topics(t.Context())
				return err == nil
			}
			require.Eventually(t, ping, patience, tick)

			switch cause {
			case byPeer:
				proxy.DropAll()
				ping()
			case failed:
				proxy.SetSilent(true)
				ping()
			}

			require.Eventually(t, func() bool { return w.total(cause) > 0 }, patience, tick)
			for _, other := range []string{idle, byPeer, failed} {
				assert.Equal(t, other == cause, w.total(other) > 0, other)
			}
		})
	}
}

func TestMembersOfAGroupAreAddedUp(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, id := b.Topic(2), testbroker.Name()
	w := watch(t, b.Config())
	var members []*group.Member
	for range 2 {
		member, err := group.Join(t.Context(), w.Pool(), offsetrange.Topics(topic), group.Config{ID: id, HeartbeatInterval: 50 * time.Millisecond})
		require.NoError(t, err)
		defer member.Close()
		members = append(members, member)
	}

	require.Eventually(t, func() bool {
		return !slices.ContainsFunc(members, func(member *group.Member) bool {
			assignment, err := member.Poll(t.Context())
			return err != nil || len(assignment.Owned) != 1 || member.Stats().Heartbeats == 0
		})
	}, patience, tick)

	assert.Equal(t, map[string]float64{id: 2}, w.scrape("group_partitions"))
	assert.GreaterOrEqual(t, w.total("group_heartbeats_total"), int64(2))
	assert.GreaterOrEqual(t, w.total("group_rebalances_total"), int64(3))
	assert.WithinDuration(t, time.Now(), time.Unix(w.total("group_last_heartbeat_timestamp_seconds"), 0), patience)
}

func TestNamesThatAreNotUTF8StayApart(t *testing.T) {
	t.Parallel()
	b := testbroker.Fake(t)
	topic := b.Topic(1)
	w := watch(t, b.Config())
	for _, id := range []string{"caf\xe8", "caf\xe9"} {
		member, err := group.Join(t.Context(), w.Pool(), offsetrange.Topics(topic), group.Config{ID: id})
		require.NoError(t, err)
		defer member.Close()
	}
	assert.Equal(t, map[string]float64{`"caf\xe8"`: 0, `"caf\xe9"`: 0}, w.scrape("group_commits_total"))
}

func TestEveryMetricPassesPromlintAndIsDocumented(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.Fill(topic, 0, 10, 10)
	w := watch(t, b.Config())
	stream, err := w.Stream(t.Context(), whole(topic), batch.StreamOptions{Group: &group.Config{ID: testbroker.Name()}})
	require.NoError(t, err)
	defer stream.Close()
	mb, err := stream.Next(t.Context())
	require.NoError(t, err)
	require.NoError(t, drain(mb.Rows))

	problems, err := testutil.GatherAndLint(w.registry)
	require.NoError(t, err)
	assert.Empty(t, problems)

	families, err := w.registry.Gather()
	require.NoError(t, err)
	gathered := []string{"karrow_group_warmup_lag_offsets"} // it has a series only during a warm-up
	for _, family := range families {
		gathered = append(gathered, family.GetName())
	}
	page, err := os.ReadFile("../docs/metrics.md")
	require.NoError(t, err)
	documented := regexp.MustCompile("(?m)^\\| `karrow_\\w+").FindAllString(string(page), -1)
	for i, row := range documented {
		documented[i] = row[len("| `"):]
	}
	assert.ElementsMatch(t, gathered, documented)
}

func TestSourcesShareARegistryByClientID(t *testing.T) {
	t.Parallel()
	registry := prometheus.NewPedanticRegistry()
	for _, id := range []string{"orders", "payments"} {
		source := watch(t, cluster.Config{Brokers: []string{"127.0.0.1:1"}, ClientID: id}).Source
		require.NoError(t, registry.Register(metrics.NewCollector(source)))
		source.Close()
	}
	count, err := testutil.GatherAndCount(registry, "karrow_build_info")
	require.NoError(t, err)
	assert.Equal(t, 2, count)
}
