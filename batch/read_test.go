package batch_test

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/testkit/realkafka"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

func TestPositionsAndProgressFollowTheDeliveredRows(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, _ := fill(b, 35, 0, 20)
	query := whole(topic)
	query.BatchRows, query.MaxRecordsPerPartition = 4, 15
	rows := start(t, openSource(t, b.Config()), query)

	delivered := testrows.Set{}
	for more := true; more; {
		var sum int64
		for partition, position := range rows.Positions() {
			require.EqualValues(t, len(delivered[partition]), position.Offset, "%v", partition)
			sum += position.Offset
		}
		done, total := rows.Progress()
		require.Equal(t, [2]int64{sum, 55}, [2]int64{done, total})
		if more = rows.Next(); more {
			delivered.Add(rows.Record())
		}
	}
	require.NoError(t, rows.Err())
	assert.Equal(t, rows.Plan().End, rows.Positions())
}

func TestReadEndsWhateverEndsEachPartition(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(3)
	committed, aborted := b.Begin(), b.Begin()
	written := committed.Produce(topic, 0, testbatch.At(0)...)
	aborted.Produce(topic, 1, testbatch.At(0, 1)...)
	committed.Commit()
	aborted.Abort()

	rows := requireRead(t, openSource(t, b.Config()), whole(topic), testrows.Set{tp(topic, 0): written})

	assert.Equal(t, map[offsetrange.TopicPartition]int64{tp(topic, 0): 2, tp(topic, 1): 3, tp(topic, 2): 0}, offsetsOf(rows.Positions()))
	done, total := rows.Progress()
	assert.Equal(t, [2]int64{5, 5}, [2]int64{done, total})
}

func TestEmptyReadStillHasItsSchema(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	rows := requireRead(t, openSource(t, b.Config()), whole(b.Topic(2)), nil)
	assert.Equal(t, 7, rows.Schema().NumFields())
}

func TestEvidentLossFailsThePlanOrBecomesItsGaps(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, written := fill(b, 100, 10)
	deleted, short := tp(topic, 0), tp(topic, 1)
	b.DeleteRecords(topic, 0, 50)
	var log bytes.Buffer
	config := b.Config()
	config.Logger = slog.New(slog.NewTextHandler(&log, nil))
	source := openSource(t, config)
	query := whole(topic)
	query.From = offsetrange.AtOffsets(map[offsetrange.TopicPartition]int64{deleted: 10, short: 0})
	query.Until = offsetrange.AtOffsets(map[offsetrange.TopicPartition]int64{deleted: 100, short: 25})
	gaps := []offsetrange.Gap{
		{TopicPartition: deleted, From: 10, Until: 50, Cause: offsetrange.RecordsDeleted},
		{TopicPartition: short, From: 10, Until: 25, Cause: offsetrange.PastLogEnd},
	}

	_, err := source.Read(t.Context(), query)
	var loss *offsetrange.DataLossError
	require.ErrorAs(t, err, &loss)
	assert.Equal(t, gaps[0], loss.Gap)

	query.AllowDataLoss = true
	rows := start(t, source, query)
	got, err := testrows.Drain(rows)
	require.NoError(t, err)
	testrows.RequireSet(t, testrows.Set{deleted: written[deleted][50:], short: written[short]}, got)
	assert.Equal(t, gaps, rows.Gaps(), "each gap is reported once")
	assert.Contains(t, log.String(), "level=WARN")
}

func TestLossBetweenPlanningAndReadingIsNoticed(t *testing.T) {
	t.Parallel()
	for cause, tc := range map[offsetrange.Cause]struct {
		damage    func(b *testbroker.Broker, topic string)
		survivors int64 // from this offset
	}{
		offsetrange.RecordsDeleted:   {func(b *testbroker.Broker, topic string) { b.DeleteRecords(topic, 0, 25) }, 25},
		offsetrange.PartitionDeleted: {func(b *testbroker.Broker, topic string) { b.DeleteTopic(topic) }, 30},
		offsetrange.TopicReplaced: {func(b *testbroker.Broker, topic string) {
			b.RecreateTopic(topic, 1)
			b.Fill(topic, 0, 50, 50)
		}, 30},
	} {
		t.Run(string(cause), func(t *testing.T) {
			t.Parallel()
			b := testbroker.New(t)
			topic, written := fill(b, 30)
			other, want := fill(b, 30)
			source := openSource(t, b.Config())
			plan := mustPlan(t, source, whole(topic, other))
			tc.damage(b, topic)
			lost := offsetrange.Gap{TopicPartition: tp(topic, 0), From: 0, Until: tc.survivors, Cause: cause}
			options := reader.Options{Allocator: testrows.Allocator(t), PollTimeout: patience}

			rows, err := source.ReadPlan(t.Context(), plan, options)
			require.NoError(t, err)
			got, err := testrows.Drain(rows)
			var loss *offsetrange.DataLossError
			require.ErrorAs(t, err, &loss)
			assert.Equal(t, lost, loss.Gap)
			assert.Empty(t, got[tp(topic, 0)])
			assert.Zero(t, rows.Positions()[tp(topic, 0)].Offset)
			assert.Zero(t, source.Stats().Pool.Loaned)

			options.AllowDataLoss = true
			rows, err = source.ReadPlan(t.Context(), plan, options)
			require.NoError(t, err)
			got, err = testrows.Drain(rows)
			require.NoError(t, err)
			want[tp(topic, 0)] = written[tp(topic, 0)][tc.survivors:]
			testrows.RequireSet(t, want, got)
			assert.Equal(t, []offsetrange.Gap{lost}, rows.Gaps())
			done, total := rows.Progress()
			assert.Equal(t, total, done)
		})
	}
}

func TestTruncationBetweenPlanningAndReadingIsNoticed(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	log := f.Script(testbatch.Batch{Records: testbatch.Numbered(0, 10)}, testbatch.Batch{Records: testbatch.Numbered(10, 20)})
	plan := mustPlan(t, openSource(t, f.Config()), whole(log.Topic))
	log.Elect(10, testbatch.Batch{Records: testbatch.Numbered(10, 30)})

	rows, err := openSource(t, f.Config()).ReadPlan(t.Context(), plan, reader.Options{Allocator: testrows.Allocator(t)})
	require.NoError(t, err)
	got, err := testrows.Drain(rows)

	var loss *offsetrange.DataLossError
	require.ErrorAs(t, err, &loss)
	assert.Equal(t, offsetrange.Gap{TopicPartition: tp(log.Topic, 0), From: 10, Until: 20, Cause: offsetrange.LogTruncated}, loss.Gap)
	assert.LessOrEqual(t, len(got[tp(log.Topic, 0)]), 10)
}

func TestReadThatStopsEarlyResumesFromItsPositions(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, written := fill(b, 50, 30, 0, 40)
	source := openSized(t, b.Config(), oneBatchAtATime)
	query := whole(topic)
	query.BatchRows = 7

	got := testrows.Set{}
	for more := true; more; {
		rows := start(t, source, query)
		for range 3 {
			if more = rows.Next(); more {
				got.Add(rows.Record())
			}
		}
		require.NoError(t, rows.Err())
		rows.Close()
		rows.Close()
		require.False(t, rows.Next())
		require.Zero(t, source.Stats().Pool.Loaned)
		query.From = offsetrange.AtOffsets(offsetsOf(rows.Positions()))
	}
	testrows.RequireSet(t, written, got)
}

func TestLastReleaseEndsTheRead(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, _ := fill(b, 100, 100)
	source := openSized(t, b.Config(), oneBatchAtATime)
	rows := start(t, source, whole(topic))

	rows.Retain()
	rows.Release()
	require.True(t, rows.Next(), rows.Err())
	rows.Release()
	assert.Zero(t, source.Stats().Pool.Loaned)
}

func TestInterruptedReadIsAnErrorAndNeverAShortSuccess(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]error{"cancel": context.Canceled, "close the source": cluster.ErrClosed} {
		t.Run(name, func(t *testing.T) {
			b := testbroker.New(t)
			topic, written := fill(b, 200, 200)
			proxy, config := b.Proxy()
			source := openSized(t, config, oneBatchAtATime)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			query := whole(topic)
			query.Allocator, query.PollTimeout = testrows.Allocator(t), time.Hour
			rows, err := source.Read(ctx, query)
			require.NoError(t, err)

			proxy.SetSilent(true)
			time.AfterFunc(50*time.Millisecond, map[string]func(){"cancel": cancel, "close the source": source.Close}[name])
			got, err := testrows.Drain(rows)

			assert.ErrorIs(t, err, want)
			for partition, position := range rows.Positions() {
				testrows.RequireRecords(t, written[partition][:position.Offset], got[partition])
			}
			assert.Zero(t, source.Stats().Pool.Loaned)
		})
	}
}

func TestUnreachableClusterIsAnErrorAndNotAnEmptyRead(t *testing.T) {
	t.Parallel()
	closed, err := realkafka.FreeAddrs(1)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()

	_, err = openSource(t, cluster.Config{Brokers: closed}).Read(ctx, batch.Query{Topics: offsetrange.Pattern(".*")})
	assert.ErrorIs(t, err, cluster.ErrUnreachable)
	assert.ErrorContains(t, err, closed[0])
}

func TestConcurrentReadsShareOneSource(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, written := fill(b, 100, 50, 70)
	source := openSized(t, b.Config(), oneBatchAtATime)

	got := make([]testrows.Set, 6)
	var reading sync.WaitGroup
	for i := range got {
		query := whole(topic)
		query.BatchRows, query.MinPartitions = 1+3*i, 2*i
		rows := start(t, source, query)
		reading.Go(func() {
			var err error
			got[i], err = testrows.Drain(rows)
			assert.NoError(t, err)
		})
	}
	reading.Wait()
	for _, rows := range got {
		testrows.RequireSet(t, written, rows)
	}
}

func TestThousandSmallPartitionsTakeFewRequestsAndConnections(t *testing.T) {
	t.Parallel()
	const partitions = 1000
	b := testbroker.New(t)
	topic := b.Topic(partitions)
	records, written := map[int32][]testbatch.Record{}, testrows.Set{}
	for partition := range int32(partitions) {
		records[partition] = testbatch.Numbered(0, 10)
		written[tp(topic, partition)] = records[partition]
	}
	b.ProduceEach(topic, testbatch.None, records)
	proxy, config := b.Proxy()
	proxy.SetLatency(10 * time.Millisecond)
	source := openSource(t, config)

	requireRead(t, source, whole(topic), written)

	assert.LessOrEqual(t, proxy.Stats().Peak, 8*len(b.Addrs()))
	assert.Less(t, source.Stats().Cluster.Total.Fetches, int64(partitions/10))
}

func TestOlderBrokersGiveTheSameRows(t *testing.T) {
	t.Parallel()
	for name, versions := range map[string]*kversion.Versions{
		"2.1": kversion.V2_1_0(), "2.4": kversion.V2_4_0(), "2.8": kversion.V2_8_0(), "3.1": kversion.V3_1_0(),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := testbroker.Fake(t, kfake.MaxVersions(versions))
			topic, written := fill(f.Broker, 25, 5)
			aborted := f.Begin()
			aborted.Produce(topic, 1, testbatch.At(5)...)
			aborted.Abort()
			requireRead(t, openSource(t, f.Config()), whole(topic), written)
		})
	}
}

func TestStatsCountBytesAndRecordsByBrokerAndTopic(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	first, _ := fill(b, 10, 10, 10)
	second, _ := fill(b, 10)
	batchBytes := int64(len(testbatch.Batch{Records: testbatch.Numbered(0, 10)}.Encode()))
	config := b.Config()
	config.ClientID = "nightly-job"
	source := openSource(t, config)
	earlier := source.Stats()

	_, err := testrows.Drain(start(t, source, whole(first, second)))
	require.NoError(t, err)
	stats := source.Stats()

	bytesAndRecords := func(traffic cluster.Traffic) [2]int64 { return [2]int64{traffic.Bytes, traffic.Records} }
	assert.Equal(t, "nightly-job", stats.Cluster.ClientID)
	assert.Equal(t, cluster.Version(), stats.Cluster.Version)
	assert.NotEmpty(t, stats.Cluster.Version)
	assert.Equal(t, [2]int64{4 * batchBytes, 40}, bytesAndRecords(stats.Cluster.Total))
	assert.Equal(t, [2]int64{3 * batchBytes, 30}, bytesAndRecords(stats.Cluster.Topics[first]))
	assert.Equal(t, [2]int64{batchBytes, 10}, bytesAndRecords(stats.Cluster.Topics[second]))
	var sum cluster.Traffic
	for addr, traffic := range stats.Cluster.Brokers {
		assert.Contains(t, b.Addrs(), addr)
		sum = cluster.Traffic{Bytes: sum.Bytes + traffic.Bytes, Records: sum.Records + traffic.Records, Fetches: sum.Fetches + traffic.Fetches}
	}
	assert.Equal(t, stats.Cluster.Total, sum)
	assert.Positive(t, stats.Cluster.Connections.Opened)
	assert.EqualValues(t, 4, stats.Pool.Misses)
	assert.Empty(t, earlier.Cluster.Topics, "a snapshot does not change")

	source.Close()
	connections := source.Stats().Cluster.Connections
	assert.Equal(t, connections.Opened, connections.Closed)
}

func TestReadingSendsNothingThatChangesTheCluster(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	topic, written := fill(f.Broker, 20, 20)
	reads := []kmsg.Key{kmsg.ApiVersions, kmsg.Metadata, kmsg.ListOffsets, kmsg.Fetch}
	f.Cluster.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		assert.True(t, slices.Contains(reads, kmsg.Key(request.Key())), kmsg.NameForKey(request.Key()))
		if metadata, ok := request.(*kmsg.MetadataRequest); ok {
			assert.False(t, metadata.AllowAutoTopicCreation)
		}
		return nil, nil, false
	})

	requireRead(t, openSource(t, f.Config()), whole(topic), written)
}

// Not parallel, as it replaces the process's default logger.
func TestLoggingIsSilentByDefault(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	b := testbroker.New(t)
	topic, _ := fill(b, 10)
	query := whole(topic)
	query.Until, query.AllowDataLoss = offsetrange.AtOffset(20), true

	rows := start(t, openSource(t, b.Config()), query)
	_, err := testrows.Drain(rows)

	require.NoError(t, err)
	require.NotEmpty(t, rows.Gaps())
	assert.Empty(t, log.String())
}
