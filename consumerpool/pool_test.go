package consumerpool_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

func TestPrefetchedBytesSurviveFromOneRangeToTheNext(t *testing.T) {
	t.Parallel()
	for _, codec := range []testbatch.Codec{testbatch.None, testbatch.Zstd} {
		t.Run(codec.String(), func(t *testing.T) {
			b := testbroker.New(t)
			topic := b.Topic(1)
			written := b.ProduceCompressed(topic, 0, codec, testbatch.Numbered(0, 45)...)
			written = append(written, b.ProduceCompressed(topic, 0, codec, testbatch.Numbered(45, 100)...)...)
			pool := openPool(t, b.Config(), consumerpool.Config{})

			for from := int64(0); from < 100; from += 10 {
				requireRead(t, pool, span(topic, 0, from, from+10), written[from:from+10])
			}

			assert.EqualValues(t, 100, clientOf(pool).Stats().Total.Records, "no record is fetched twice")
			assert.EqualValues(t, 1, pool.Stats().Misses)
			assert.EqualValues(t, 9, pool.Stats().Hits)
		})
	}
}

func TestReusedConsumerSeeksBothWays(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := b.Fill(topic, 0, 100, 10)
	pool := openPool(t, b.Config(), consumerpool.Config{FetchBytes: 600})

	for _, from := range []int64{40, 47, 44, 0, 95, 21, 21, 60} {
		requireRead(t, pool, span(topic, 0, from, from+5), written[from:from+5])
	}
}

func TestConsumerAtTheEndOfTheLogSeesLaterRecords(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	pool := openPool(t, b.Config(), consumerpool.Config{})

	for from := int64(0); from < 50; from += 10 {
		written := b.Fill(topic, 0, 10, 10)
		requireRead(t, pool, span(topic, 0, from, offsetrange.Latest), written)
	}
	assert.EqualValues(t, 4, pool.Stats().Hits)
}

func TestLoansAreExclusive(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := b.Fill(topic, 0, 100, 10)
	pool := openPool(t, b.Config(), oneBatchAtATime)

	first, second, third := begin(t, pool, span(topic, 0, 0, 100)), begin(t, pool, span(topic, 0, 0, 100)), begin(t, pool, span(topic, 0, 50, 100))
	assert.Equal(t, 3, pool.Stats().Loaned)

	requireRest(t, third, written[51:])
	requireRest(t, first, written[1:])
	requireRest(t, second, written[1:])
	assert.Zero(t, pool.Stats().Loaned)
}

// Kafka answers once for a partition that a fetch names twice, from the later
// offset. To the other reader that would look like a compacted stretch.
func TestReadersOfOnePartitionNeverGetEachOthersBytes(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := b.Fill(topic, 0, 200, 10)
	proxy, config := b.Proxy()
	proxy.SetLatency(2 * time.Millisecond) // so that the readers' wishes pile up
	pool := openPool(t, config, consumerpool.Config{})

	id := b.TopicID(topic)
	var readers []*reader.Reader
	for from := int64(0); from < 200; from += 10 {
		readers = append(readers, open(t, pool, planned(span(topic, 0, from, 200), id), reader.Options{}))
	}
	for _, rd := range readers {
		requireRest(t, rd, written[rd.Range().From:])
	}
}

func TestDisabledReuseLeavesNothingInThePool(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := b.Fill(topic, 0, 20, 20)
	pool := openPool(t, b.Config(), consumerpool.Config{})

	for _, from := range []int64{0, 10} {
		requireRest(t, open(t, pool, span(topic, 0, from, from+10), reader.Options{DisableConsumerReuse: true}), written[from:from+10])
	}

	assert.Zero(t, pool.Stats().Hits)
	assert.Zero(t, pool.Stats().Idle)
	require.Eventually(t, func() bool { return pool.Stats().HeldBytes == 0 }, patience, tick)
}

func TestIdleConsumersAreEvictedWithTheirBytes(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(2)
	written := fillEach(b, topic, 2, 1, testbatch.Numbered(0, 20))
	pool := openPool(t, b.Config(), consumerpool.Config{IdleTimeout: 50 * time.Millisecond})
	busy := begin(t, pool, span(topic, 1, 0, 20))

	requireRead(t, pool, span(topic, 0, 0, 10), written[0][:10])
	require.Eventually(t, func() bool { return pool.Stats().Evictions == 1 }, patience, tick)
	assert.Zero(t, pool.Stats().Idle)

	requireRest(t, busy, written[1][1:]) // a consumer on loan is never idle
	requireRead(t, pool, span(topic, 0, 10, 20), written[0][10:])
	assert.Zero(t, pool.Stats().Hits)
	require.Eventually(t, func() bool { return pool.Stats().Evictions == 3 && pool.Stats().HeldBytes == 0 }, patience, tick)
}

func TestMaxIdleEvictsTheLongestIdle(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(3)
	written := fillEach(b, topic, 3, 1, testbatch.Numbered(0, 20))
	pool := openPool(t, b.Config(), consumerpool.Config{MaxIdle: 2})

	for partition := range int32(3) {
		requireRead(t, pool, span(topic, partition, 0, 10), written[partition][:10])
	}
	assert.Equal(t, 2, pool.Stats().Idle)
	assert.EqualValues(t, 1, pool.Stats().Evictions)

	requireRead(t, pool, span(topic, 1, 10, 20), written[1][10:])
	requireRead(t, pool, span(topic, 2, 10, 20), written[2][10:])
	assert.EqualValues(t, 2, pool.Stats().Hits)
}

func TestConsumerThatFailedIsNotReused(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	topic := f.Topic(1)
	written := f.Fill(topic, 0, 10, 10)
	pool := openPool(t, f.Config(), consumerpool.Config{})
	fault := f.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed, Count: -1})

	rd := open(t, pool, span(topic, 0, 0, 10), reader.Options{})
	assert.False(t, rd.Next())
	assert.ErrorIs(t, rd.Err(), cluster.TopicAuthorizationFailed)
	assert.ErrorIs(t, rd.Err(), cluster.ErrAccessDenied)
	assert.Equal(t, 1, fault.Hits(), "a final error is not retried")
	rd.Close()
	assert.Zero(t, pool.Stats().Idle)
	assert.EqualValues(t, 1, pool.Stats().Discards)

	fault.Remove()
	requireRead(t, pool, span(topic, 0, 0, 10), written)
	assert.Zero(t, pool.Stats().Hits)
}

func TestOnePartitionsErrorDoesNotReachTheOthers(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	topic := f.Topic(3)
	written := fillEach(f.Broker, topic, 3, 5, testbatch.Numbered(0, 10))
	pool := openPool(t, f.Config(), oneBatchAtATime)
	f.Cluster.Fault(
		kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Partitions: []int32{0}, Err: kerr.KafkaStorageError, Count: -1},
		kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Partitions: []int32{1}, Err: kerr.InvalidRequest, Count: -1},
	)
	retrying := open(t, pool, span(topic, 0, 0, 50), reader.Options{PollTimeout: 500 * time.Millisecond})
	failing := open(t, pool, span(topic, 1, 0, 50), reader.Options{})

	var others sync.WaitGroup
	others.Go(func() { retrying.Next() })
	others.Go(func() { failing.Next() })
	requireRead(t, pool, span(topic, 2, 0, 50), written[2])
	others.Wait()

	assert.ErrorIs(t, failing.Err(), cluster.ErrorCode(kerr.InvalidRequest.Code))
	var timeout *consumerpool.TimeoutError
	assert.ErrorAs(t, retrying.Err(), &timeout)
	assert.ErrorIs(t, retrying.Err(), cluster.ErrorCode(kerr.KafkaStorageError.Code), "a timeout names what was being retried")
}

func TestConsumersOnOneBrokerShareRequestsAndConnections(t *testing.T) {
	t.Parallel()
	const partitions = 100
	b := testbroker.New(t)
	topic := b.Topic(partitions)
	written := fillEach(b, topic, partitions, 1, testbatch.Numbered(0, 10))
	proxy, config := b.Proxy()
	pool := openPool(t, config, consumerpool.Config{})
	var readers []*reader.Reader
	id := b.TopicID(topic)
	proxy.SetLatency(5 * time.Millisecond)
	for partition := range int32(partitions) {
		readers = append(readers, open(t, pool, planned(span(topic, partition, 0, 10), id), reader.Options{}))
	}

	got := make([]testrows.Set, partitions)
	var reading sync.WaitGroup
	for i, rd := range readers {
		reading.Go(func() {
			var err error
			got[i], err = testrows.Drain(rd)
			assert.NoError(t, err)
		})
	}
	reading.Wait()

	for i, rd := range readers {
		testrows.RequireRecords(t, written[int32(i)], got[i][rd.Range().TopicPartition])
	}
	assert.Less(t, clientOf(pool).Stats().Total.Fetches, int64(partitions/2))
	assert.LessOrEqual(t, proxy.Stats().Peak, 8*len(b.Addrs()))
}

func TestNextFetchRunsWhileTheCallerIsBusy(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := b.Fill(topic, 0, 100, 10)
	pool := openPool(t, b.Config(), oneBatchAtATime)

	rd := begin(t, pool, span(topic, 0, 0, 100))

	require.Eventually(t, func() bool { return clientOf(pool).Stats().Total.Records > 10 }, patience, tick)
	requireRest(t, rd, written[1:])
}

func TestReaderNeverQueuesBehindAnothersLongPoll(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	blocked, flowing := f.Topic(1), f.Topic(1)
	f.Begin().Produce(blocked, 0, testbatch.At(0)...)
	written := f.Fill(flowing, 0, 50, 10)

	// The broker holds each long poll for the blocked topic until the test ends.
	var polling atomic.Bool
	blockedID := f.TopicID(blocked)
	f.Cluster.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fetch := request.(*kmsg.FetchRequest)
		if fetch.MaxWaitMillis > 0 && len(fetch.Topics) == 1 && fetch.Topics[0].TopicID == blockedID {
			polling.Store(true)
			f.Cluster.SleepControl(func() { <-t.Context().Done() })
		}
		return nil, nil, false
	})
	pool := openPool(t, f.Config(), oneBatchAtATime)
	waiter := open(t, pool, span(blocked, 0, 0, 1), reader.Options{PollTimeout: time.Hour})
	var waiting sync.WaitGroup
	waiting.Go(func() { waiter.Next() })
	t.Cleanup(waiting.Wait)
	require.Eventually(t, polling.Load, patience, tick)

	requireRest(t, open(t, pool, span(flowing, 0, 0, 50), reader.Options{PollTimeout: 10 * time.Second}), written)
}

func TestIdlePoolSendsNothing(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := b.Fill(topic, 0, 10, 10)
	proxy, config := b.Proxy()
	pool := openPool(t, config, consumerpool.Config{})
	assert.Zero(t, proxy.Stats().Opened, "opening a pool does not connect")

	requireRead(t, pool, span(topic, 0, 0, 10), written)

	before := proxy.Stats()
	assert.Never(t, func() bool {
		now := proxy.Stats()
		return now.Sent != before.Sent || now.Opened != before.Opened
	}, 1200*time.Millisecond, 20*time.Millisecond)
}

func TestClosingThePoolEndsItsReadersAndConnections(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.Fill(topic, 0, 300, 10)
	proxy, config := b.Proxy()
	pool := openPool(t, config, oneBatchAtATime)
	rd := begin(t, pool, span(topic, 0, 0, 300))
	proxy.SetSilent(true)

	var reading sync.WaitGroup
	reading.Go(func() {
		_, err := testrows.Drain(rd)
		assert.ErrorIs(t, err, cluster.ErrClosed)
	})
	pool.Close()
	pool.Close()
	reading.Wait()
	rd.Close()

	require.Eventually(t, func() bool { return proxy.Stats().Open == 0 }, patience, tick)
	assert.Zero(t, pool.Stats().HeldBytes)
	_, err := reader.Open(t.Context(), pool, span(topic, 0, 0, 10), reader.Options{})
	assert.ErrorIs(t, err, cluster.ErrClosed)
}

func TestNegativeSettingsAreRefused(t *testing.T) {
	t.Parallel()
	for _, config := range []consumerpool.Config{{Memory: -1}, {FetchBytes: -1}, {MaxBatchBytes: -1}, {IdleTimeout: -1}, {MaxIdle: -1}} {
		_, err := consumerpool.Open(cluster.Config{Brokers: []string{"127.0.0.1:9092"}}, config)
		assert.ErrorIs(t, err, offsetrange.ErrInvalid, "%+v", config)
	}
}
