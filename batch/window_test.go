package batch_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

const (
	base                 = testbatch.BaseTimestamp
	second, minute, hour = int64(1000), int64(60_000), int64(3_600_000)
)

func window(topic string, from, until int64) batch.Query {
	return batch.Query{Topics: offsetrange.Topics(topic), From: at(from), Until: at(until)}
}

func exactly(query batch.Query, lateness time.Duration) batch.Query {
	query.ExactTime, query.Lateness = true, lateness
	return query
}

func stampedWithin(records []testbatch.Record, from, until int64) []testbatch.Record {
	return slices.DeleteFunc(slices.Clone(records), func(r testbatch.Record) bool { return r.Timestamp < from || r.Timestamp >= until })
}

// scrambledLog has many segments, whose newest stamps are often those of markers,
// aborted records, deleted records and emptied batches.
func scrambledLog(b *testbroker.Broker, random *rand.Rand) string {
	topic := b.Topic(1, b.SegmentBytes(2048), "min.cleanable.dirty.ratio=0", "retention.ms=-1")
	clock, keys := base, 0
	some := func(count int) []testbatch.Record {
		records := make([]testbatch.Record, count)
		for i := range records {
			clock += random.Int64N(20 * second)
			keys++
			records[i] = testbatch.Record{Timestamp: clock, Key: fmt.Append(nil, keys), Value: make([]byte, 150)}
			if random.IntN(8) == 0 {
				records[i].Timestamp += random.Int64N(20*minute) - 10*minute
			}
		}
		return records
	}
	doomed := func() []testbatch.Record {
		return []testbatch.Record{{Timestamp: clock + random.Int64N(30*minute), Key: []byte("doomed"), Value: []byte{}}}
	}
	b.Produce(topic, 0, some(5)...)
	b.ProduceIdempotent(topic, 0, doomed()...)
	markers := random.IntN(3) > 0 // which answer for every time, and so hide the other faults
	for range 24 {
		switch kind := random.IntN(10); {
		case kind < 2:
			b.ProduceIdempotent(topic, 0, doomed()...)
		case kind < 4 && markers && keys > 30:
			transaction := b.Begin()
			transaction.Produce(topic, 0, some(1+random.IntN(4))...)
			[]func(){transaction.Commit, transaction.Abort}[kind-2]()
		default:
			b.ProduceCompressed(topic, 0, testbatch.Codec(random.IntN(5)), some(1+random.IntN(8))...)
		}
	}
	if random.IntN(3) > 0 {
		b.Produce(topic, 0, testbatch.Record{Timestamp: clock, Key: []byte("doomed"), Value: []byte{}})
		b.Produce(topic, 0, some(8)...)
		b.Produce(topic, 0, some(8)...)
		b.Clean(topic, 0, 5)
	}
	if random.IntN(2) > 0 {
		b.DeleteRecords(topic, 0, 6+random.Int64N(30))
	}
	return topic
}

func requireWindowsMatchAFullScan(t *testing.T, source *batch.Source, topic string, random *rand.Rand) {
	t.Helper()
	partition := tp(topic, 0)
	scanned, err := testrows.Drain(start(t, source, whole(topic)))
	require.NoError(t, err)
	all := scanned[partition]
	firstAt := func(stamp int64) int {
		if i := slices.IndexFunc(all, func(r testbatch.Record) bool { return r.Timestamp >= stamp }); i >= 0 {
			return i
		}
		return len(all)
	}
	times := []int64{0, base + 9*hour, time.Now().UnixMilli() + hour}
	for range 9 {
		times = append(times, all[random.IntN(len(all))].Timestamp+random.Int64N(3)-1)
	}
	slices.Sort(times)
	lost := mustPlan(t, source, whole(topic)).Ranges[0].From > 0
	for i, from := range times[:len(times)-1] {
		query := window(topic, from, times[i+1])
		rows := requireRead(t, source, query, testrows.Set{partition: all[firstAt(from):firstAt(times[i+1])]})
		if firstAt(from) > 0 || !lost {
			assert.Empty(t, rows.Plan().ExpiredStarts)
		} else if from == 0 {
			require.Len(t, rows.Plan().ExpiredStarts, 1)
			assert.Equal(t, all[0].Timestamp, rows.Plan().ExpiredStarts[0].Oldest.UnixMilli())
		}
		for _, lateness := range []time.Duration{0, batch.AnyLateness} {
			requireRead(t, source, exactly(query, lateness), testrows.Set{partition: stampedWithin(all, from, times[i+1])})
		}
	}
}

func TestEveryWindowMatchesAFullScan(t *testing.T) {
	t.Parallel()
	seeds := uint64(8)
	if testbroker.IsReal() { // whose cleaner takes its time
		seeds = 4
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			b, random := testbroker.New(t), rand.New(rand.NewPCG(seed, 13))
			topic := scrambledLog(b, random)
			for _, isolation := range []cluster.Isolation{cluster.ReadCommitted, cluster.ReadUncommitted} {
				config := b.Config()
				config.Isolation = isolation
				requireWindowsMatchAFullScan(t, openSource(t, config), topic, random)
			}
		})
	}
}

func TestWindowsMatchAFullScanWhereKafkaCannotTellItsNewestStamp(t *testing.T) {
	t.Parallel()
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(int16(kmsg.ListOffsets), 6)
	f, random := testbroker.Fake(t, kfake.MaxVersions(versions)), rand.New(rand.NewPCG(1, 13))
	requireWindowsMatchAFullScan(t, openSource(t, f.Config()), scrambledLog(f.Broker, random), random)
}

// everySecond writes a record a second from base on, each stamped so far ahead.
func everySecond(b *testbroker.Broker, topic string, count int64, ahead func(second int64) int64) (written []testbatch.Record) {
	records := make([]testbatch.Record, count)
	for i := range count {
		records[i] = testbatch.Record{Timestamp: base + i*second + ahead(i), Value: make([]byte, 100)}
	}
	for some := range slices.Chunk(records, 200) {
		written = append(written, b.Produce(topic, 0, some...)...)
	}
	return written
}

func aheadIf(lead int64, applies func(int64) bool) func(int64) int64 {
	return func(i int64) int64 {
		if applies(i) {
			return lead
		}
		return 0
	}
}

func TestExactTimeOutlastsAFastClock(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	source := openSource(t, b.Config())
	for name, ahead := range map[string]func(int64) int64{
		"in the first record":     aheadIf(5*hour, func(i int64) bool { return i == 0 }),
		"by centuries":            aheadIf(hour<<30, func(i int64) bool { return i == 1000 }),
		"in nine records of ten":  aheadIf(3*hour, func(i int64) bool { return i%10 != 0 }),
		"by minutes, in half":     aheadIf(10*minute, func(i int64) bool { return i%2 == 0 }),
		"alone for a long while":  aheadIf(3*hour, func(i int64) bool { return 500 <= i && i < 3400 }),
		"alone from the start on": aheadIf(3*hour, func(i int64) bool { return i < 2500 }),
	} {
		topic := b.Topic(1, fmt.Sprint("message.timestamp.after.max.ms=", math.MaxInt64))
		written := everySecond(b, topic, 7200, ahead)
		t.Log(name)
		requireRead(t, source, exactly(window(topic, base, base+hour), 0), testrows.Set{tp(topic, 0): stampedWithin(written, base, base+hour)})
	}
}

func TestOnlyAnyLatenessFindsARecordFarBehindItsWindow(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, source := b.Topic(1), openSource(t, b.Config())
	written := everySecond(b, topic, 3000, aheadIf(-2990*second, func(i int64) bool { return i == 2999 }))
	query := window(topic, base, base+minute)

	requireRead(t, source, exactly(query, time.Minute), testrows.Set{tp(topic, 0): written[:60]})
	requireRead(t, source, exactly(query, batch.AnyLateness), testrows.Set{tp(topic, 0): append(written[:60:60], written[2999])})
}

func TestHealthyTopicCostsOneSmallFetchABound(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	everySecond(b, topic, 7200, func(int64) int64 { return 0 })
	b.DeleteRecords(topic, 0, 100)
	for _, c := range []struct{ from, until, fetches int64 }{{10 * minute, hour, 2}, {0, hour + 1, 2}, {hour, 9 * hour, 1}, {8 * hour, 9 * hour, 0}} {
		source := openSource(t, b.Config())
		plan := mustPlan(t, source, window(topic, base+c.from, base+c.until))
		assert.Empty(t, plan.StrayStamps)
		assert.Equal(t, c.fetches, source.Stats().Cluster.Total.Fetches, c)
		assert.LessOrEqual(t, source.Stats().Cluster.Total.Bytes, c.fetches*64<<10, c)
	}
}

func TestPlanNamesAStrayStampThatEndsItsWindow(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, future := b.Topic(4), time.Now().UnixMilli()+hour
	b.Produce(topic, 0, stamped(base, base+5*hour, base+1)...)
	b.Produce(topic, 1, stamped(base, future)...)
	b.Produce(topic, 2, stamped(base, base+5*hour, base+5*hour-1)...) // merely quiet
	b.Produce(topic, 3, stamped(base, base+hour+1, base+hour-second)...)
	source, query := openSource(t, b.Config()), window(topic, base, base+hour)

	assert.Equal(t, []batch.StrayStamp{
		{TopicPartition: tp(topic, 0), Offset: 1, Stamp: time.UnixMilli(base + 5*hour).UTC(), Behind: time.UnixMilli(base + 1).UTC()},
		{TopicPartition: tp(topic, 1), Offset: 1, Stamp: time.UnixMilli(future).UTC()},
	}, mustPlan(t, source, query).StrayStamps)
	assert.Empty(t, mustPlan(t, source, exactly(query, 0)).StrayStamps)
}

func TestWindowWaitsForATransactionThatHoldsItBack(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, source := b.Topic(1), openSource(t, b.Config())
	stuck := b.Begin()
	stuck.Produce(topic, 0, stamped(base+2*hour)...)
	behind := b.Produce(topic, 0, stamped(base, base+1)...)
	query := window(topic, base, base+hour)

	for _, impatient := range []batch.Query{query, exactly(query, 0), exactly(query, batch.AnyLateness)} {
		impatient.PollTimeout = 200 * time.Millisecond
		_, err := source.Plan(t.Context(), impatient)
		assert.ErrorIs(t, err, consumerpool.ErrOpenTransaction)
		impatient.NoWait = true
		assert.Equal(t, []batch.OpenTransaction{{TopicPartition: tp(topic, 0), HighWatermark: 3}}, mustPlan(t, source, impatient).OpenTransactions)
	}
	assert.Empty(t, mustPlan(t, source, window(topic, 0, base)).OpenTransactions, "all that it holds back is later")

	waiting := openSource(t, b.Config())
	planned := make(chan batch.Plan)
	go func() {
		plan, err := waiting.Plan(t.Context(), query)
		assert.NoError(t, err)
		planned <- plan
	}()
	require.Eventually(t, func() bool { return waiting.Stats().Cluster.Total.Fetches > 0 }, patience, time.Millisecond)
	stuck.Abort()
	plan := <-planned
	assert.Equal(t, []string{fmt.Sprintf("%s-0 [%d, 3)", topic, behind[0].Offset)}, describe(plan))
	assert.Empty(t, plan.OpenTransactions)
}

func TestStreamStartsAtARecordNotAtAMarker(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, source := b.Topic(1), openSource(t, b.Config())
	for i := range int64(3) {
		transaction := b.Begin()
		transaction.Produce(topic, 0, stamped(base+i*hour)...)
		transaction.Commit()
	}
	plan, err := source.PlanFrom(t.Context(), batch.Query{Topics: offsetrange.Topics(topic), From: at(base + 2*hour)}, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{topic + "-0 [4, 6)"}, describe(plan))

	stamps, err := source.Stamps(t.Context(), mustPlan(t, source, whole(topic)))
	require.NoError(t, err)
	assert.Equal(t, []batch.Stamps{{First: time.UnixMilli(base).UTC(), Last: time.UnixMilli(base + 2*hour).UTC()}}, stamps)
}

func TestMinusOneIsNoEndOfALog(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	topic, _ := fill(f.Broker, 10)
	f.DeleteRecords(topic, 0, 4)
	var asked atomic.Int64
	var confusedAbout atomic.Int64
	f.Cluster.ControlKey(int16(kmsg.ListOffsets), func(r kmsg.Request) (kmsg.Response, error, bool) {
		f.Cluster.KeepControl()
		if r.(*kmsg.ListOffsetsRequest).Topics[0].Partitions[0].Timestamp != confusedAbout.Load() || asked.Add(1) > 2 {
			return nil, nil, false
		}
		none := []kmsg.ListOffsetsResponseTopicPartition{{Offset: -1, Timestamp: -1, LeaderEpoch: -1}}
		return &kmsg.ListOffsetsResponse{Version: r.GetVersion(), Topics: []kmsg.ListOffsetsResponseTopic{{Topic: topic, Partitions: none}}}, nil, true
	})
	for _, end := range []int64{offsetrange.Earliest, offsetrange.Latest} {
		asked.Store(0)
		confusedAbout.Store(end)
		assert.Equal(t, []string{topic + "-0 [4, 10)"}, describe(mustPlan(t, openSource(t, f.Config()), whole(topic))))
		assert.Greater(t, asked.Load(), int64(2))
	}
}

func TestStrayStampAtTheEndOfAFetchIsNamed(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.Produce(topic, 0, stamped(base, base+hour+second)...)
	b.Produce(topic, 0, testbatch.Record{Timestamp: base, Value: make([]byte, 100<<10)})
	assert.Len(t, mustPlan(t, openSource(t, b.Config()), window(topic, base, base+hour)).StrayStamps, 1)
}

func TestStartThatIsHeldBackLeavesEarlierRecordsOut(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	backfill, open := b.Begin(), b.Begin()
	backfill.Produce(topic, 0, stamped(base)...)
	backfill.Commit()
	written := open.Produce(topic, 0, stamped(base+hour, base+3*hour)...)
	plan, err := openSource(t, b.Config()).PlanFrom(t.Context(), batch.Query{Topics: offsetrange.Topics(topic), From: at(base + 2*hour)}, nil)
	require.NoError(t, err)
	assert.Equal(t, written[1].Offset, plan.End[tp(topic, 0)].Offset)
}

func TestRecordWithoutAClockDoesNotHideRetention(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	for _, undated := range []int64{-1, 0} {
		topic := b.Topic(1)
		b.Produce(topic, 0, stamped(base, undated, base+1)...)
		b.DeleteRecords(topic, 0, 1)
		assert.Len(t, mustPlan(t, openSource(t, b.Config()), window(topic, base, base+hour)).ExpiredStarts, 1)
	}
}

func TestDamageBeyondAWindowDoesNotFailIt(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	log := f.Script(testbatch.Batch{Records: testbatch.At(0, 1)}, testbatch.Batch{Records: testbatch.At(2), BadCRC: true})
	requireRead(t, openSource(t, f.Config()), window(log.Topic, 0, base+1), testrows.Set{tp(log.Topic, 0): testbatch.At(0)})
}
