package reader_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

func uncommitted(config cluster.Config) cluster.Config {
	config.Isolation = cluster.ReadUncommitted
	return config
}

func TestEmptyPartitionEndsAtOnce(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	got := read(t, openPool(t, b.Config(), consumerpool.Config{}), whole(b.Topic(1)), reader.Options{})
	got.requireComplete(t, nil)
	assert.Zero(t, got.position.Offset)
}

func TestReadEndsPastATrailingCommitMarker(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	tx := b.Begin()
	written := tx.Produce(topic, 0, testbatch.At(0)...)
	tx.Commit()
	pool := openPool(t, b.Config(), consumerpool.Config{})

	got := read(t, pool, whole(topic), reader.Options{})
	got.requireComplete(t, written)
	assert.EqualValues(t, 2, got.position.Offset)

	onlyMarker := read(t, pool, span(topic, 1, 2), reader.Options{})
	onlyMarker.requireComplete(t, nil)
	assert.EqualValues(t, 2, onlyMarker.position.Offset)
}

func TestReadEndsPastATrailingAbortedTransaction(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := b.Fill(topic, 0, 1, 1)
	tx := b.Begin()
	tx.Produce(topic, 0, testbatch.Numbered(1, 4)...)
	tx.Abort()

	got := read(t, openPool(t, b.Config(), consumerpool.Config{}), whole(topic), reader.Options{})
	got.requireComplete(t, written)
	assert.EqualValues(t, 5, got.position.Offset)
}

func TestIsolationDecidesAboutAbortedRecordsWhereverARangeStarts(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	var committed, all []testbatch.Record
	note := func(keep bool, records []testbatch.Record) {
		if all = append(all, records...); keep {
			committed = append(committed, records...)
		}
	}
	doomed, sound := b.Begin(), b.Begin()
	for range 2 {
		note(false, doomed.Produce(topic, 0, testbatch.Numbered(0, 2)...))
		note(true, sound.Produce(topic, 0, testbatch.Numbered(2, 4)...))
		note(true, b.Produce(topic, 0, testbatch.At(4)...))
	}
	doomed.Abort()
	note(true, sound.Produce(topic, 0, testbatch.At(5)...))
	sound.Commit()
	end := b.End(topic, 0)

	for _, poolConfig := range []consumerpool.Config{{}, oneBatchAtATime} {
		strict, lax := openPool(t, b.Config(), poolConfig), openPool(t, uncommitted(b.Config()), poolConfig)
		for from := range end {
			read(t, strict, span(topic, from, end), reader.Options{}).requireComplete(t, testrows.Between(committed, from, end))
			read(t, lax, span(topic, from, end), reader.Options{}).requireComplete(t, testrows.Between(all, from, end))
		}
		for from := range end { // each range goes on from the last one's leftovers
			read(t, strict, span(topic, from, from+1), reader.Options{}).requireComplete(t, testrows.Between(committed, from, from+1))
		}
	}
}

func TestProducerThatAbortedIsReadAgainOnceItCommits(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	log := f.Script(
		testbatch.Batch{Producer: 7, Records: testbatch.At(0, 1)},
		testbatch.Batch{Producer: 7, From: 2, Marker: testbatch.Abort},
		testbatch.Batch{Producer: 7, Records: testbatch.At(3, 4)},
		testbatch.Batch{Producer: 7, From: 5, Marker: testbatch.Commit},
		testbatch.Batch{Producer: 7, Records: testbatch.At(6)},
		testbatch.Batch{Producer: 7, From: 7, Marker: testbatch.Abort},
	)
	for _, poolConfig := range []consumerpool.Config{{}, oneBatchAtATime} {
		read(t, openPool(t, f.Config(), poolConfig), whole(log.Topic), reader.Options{}).requireComplete(t, testbatch.At(3, 4))
	}
}

func TestOpenTransactionHoldsBackLaterRecords(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	before := b.Fill(topic, 0, 2, 2)
	stuck := b.Begin()
	inside := stuck.Produce(topic, 0, testbatch.At(2)...)
	after := b.Fill(topic, 0, 5, 5)
	all := slices.Concat(before, inside, after)
	pool := openPool(t, b.Config(), consumerpool.Config{})

	t.Run("latest is the last stable offset", func(t *testing.T) {
		got := read(t, pool, whole(topic), reader.Options{})
		got.requireComplete(t, before)
		assert.EqualValues(t, 2, got.position.Offset)
	})
	t.Run("read_uncommitted is not held back", func(t *testing.T) {
		read(t, openPool(t, uncommitted(b.Config()), consumerpool.Config{}), whole(topic), reader.Options{}).requireComplete(t, all)
	})
	t.Run("an end behind it is a timeout, not data loss", func(t *testing.T) {
		for _, allowLoss := range []bool{false, true} {
			got := read(t, pool, span(topic, 0, 8), reader.Options{PollTimeout: 2 * shortWait, AllowDataLoss: allowLoss})
			got.requireTimeout(t)
			assert.ErrorIs(t, got.err, consumerpool.ErrOpenTransaction)
			assert.ErrorContains(t, got.err, topic+"-0")
			testrows.RequireRecords(t, before, got.records)
		}
	})
	t.Run("a waiting read goes on when it commits", func(t *testing.T) {
		readWith(t, pool, span(topic, 0, 8), reader.Options{}, stuck.Commit).requireComplete(t, all)
	})
}

func TestCompactionHolesAndEmptyBatchesAreNotLoss(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	log := f.Script(
		testbatch.Batch{From: 0, Until: 10, Records: testbatch.At(0, 3)},
		testbatch.Batch{From: 10, Until: 15},
		testbatch.Batch{From: 15, Until: 17},
		testbatch.Batch{Records: testbatch.At(20)},
		testbatch.Batch{From: 22, Until: 26, Records: testbatch.At(24), Codec: testbatch.LZ4},
		testbatch.Batch{From: 26, Until: 28},
	)
	survivors := testbatch.At(0, 3, 20, 24)

	for _, poolConfig := range []consumerpool.Config{{}, oneBatchAtATime} {
		pool := openPool(t, f.Config(), poolConfig)
		for from := range int64(28) {
			for until := from + 1; until <= 28; until++ {
				got := read(t, pool, span(log.Topic, from, until), reader.Options{})
				got.requireComplete(t, testrows.Between(survivors, from, until))
				require.Equal(t, until, got.position.Offset, "[%d, %d)", from, until)
			}
		}
		for from := range int64(28) {
			read(t, pool, span(log.Topic, from, from+1), reader.Options{}).requireComplete(t, testrows.Between(survivors, from, from+1))
		}
	}
}

func TestTopicCompactedByKafkaIsReadToItsEnd(t *testing.T) {
	t.Parallel()
	b := testbroker.Real(t)
	topic := b.Topic(1, "cleanup.policy=compact", "segment.ms=100", "min.cleanable.dirty.ratio=0")
	keyed := func(keys ...string) (records []testbatch.Record) {
		for _, key := range keys {
			records = append(records, testbatch.Record{Timestamp: testbatch.BaseTimestamp, Key: []byte(key), Value: []byte(key)})
		}
		return records
	}
	first := b.ProduceCompressed(topic, 0, testbatch.Gzip, keyed("a", "x", "x", "b", "x", "x")...)
	committed, aborted := b.Begin(), b.Begin()
	committed.Produce(topic, 0, keyed("x", "x")...)
	committed.Commit()
	aborted.Produce(topic, 0, keyed("a", "b")...)
	aborted.Abort()
	last := b.Produce(topic, 0, keyed("x")...)
	// A later timestamp rolls the segment, and only rolled segments are cleaned.
	active := b.Produce(topic, 0, testbatch.Record{Timestamp: time.Now().Add(time.Minute).UnixMilli(), Key: []byte("z"), Value: []byte("z")})
	survivors := []testbatch.Record{first[0], first[3], last[0], active[0]}
	end := b.End(topic, 0)

	pool := openPool(t, b.Config(), oneBatchAtATime)
	for deadline := time.Now().Add(longWait); ; time.Sleep(100 * time.Millisecond) {
		got := read(t, pool, span(topic, 0, end), reader.Options{DisableConsumerReuse: true})
		require.NoError(t, got.err, "while the cleaner works")
		if len(got.records) <= len(survivors) {
			break
		}
		require.True(t, time.Now().Before(deadline), "Kafka did not compact the topic")
	}
	for from := range end {
		for until := from + 1; until <= end; until++ {
			read(t, pool, span(topic, from, until), reader.Options{}).requireComplete(t, testrows.Between(survivors, from, until))
		}
	}
}

func requireAppendTimes(t *testing.T, rd *reader.Reader, count int, from, until int64) {
	t.Helper()
	for row := range rd.Rows() {
		stamp, ok := row.Timestamp()
		require.True(t, ok)
		assert.GreaterOrEqual(t, stamp.UnixMilli(), from)
		assert.LessOrEqual(t, stamp.UnixMilli(), until)
		assert.EqualValues(t, 1, row.TimestampType())
		count--
	}
	require.NoError(t, rd.Err())
	assert.Zero(t, count)
}

func TestLogAppendTimeReplacesTheProducersTimestamps(t *testing.T) {
	t.Parallel()
	t.Run("scripted", func(t *testing.T) {
		f := testbroker.Fake(t)
		log := f.Script(testbatch.Batch{Records: testbatch.Numbered(0, 3), AppendTime: 42_000})
		requireAppendTimes(t, open(t, openPool(t, f.Config(), consumerpool.Config{}), whole(log.Topic), reader.Options{}), 3, 42_000, 42_000)
	})
	t.Run("Apache Kafka", func(t *testing.T) {
		b := testbroker.Real(t)
		topic := b.Topic(1, "message.timestamp.type=LogAppendTime")
		before := time.Now().UnixMilli()
		b.Fill(topic, 0, 3, 3)
		b.ProduceCompressed(topic, 0, testbatch.Zstd, testbatch.Numbered(3, 6)...)
		after := time.Now().UnixMilli()
		requireAppendTimes(t, open(t, openPool(t, b.Config(), consumerpool.Config{}), whole(topic), reader.Options{}), 6, before, after)
	})
}

func TestResponseMayEndAtAnyByteOfABatch(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	batches := batchesOf(0, 40)
	log := f.Script(batches...)
	size := len(batches[0].Encode())

	for _, extra := range []int{0, 1, 7, 8, 11, 12, 16, 17, 60, 61, 62, size - 1} {
		pool := openPool(t, f.Config(), consumerpool.Config{FetchBytes: size + extra})
		read(t, pool, whole(log.Topic), reader.Options{}).requireComplete(t, testbatch.Numbered(0, 40))
	}
}

func TestDamagedBatchIsAnErrorAndIsNeverSkipped(t *testing.T) {
	t.Parallel()
	const countAt, recordsAt = 57, 61
	setCount := func(count uint32) func([]byte) []byte {
		return func(batch []byte) []byte {
			binary.BigEndian.PutUint32(batch[countAt:], count)
			return testbatch.Seal(batch)
		}
	}
	type damage struct {
		codec testbatch.Codec
		edit  func([]byte) []byte
	}
	damages := map[string]damage{
		"flipped bit":           {edit: func(batch []byte) []byte { batch[len(batch)-2] ^= 1; return batch }},
		"huge record count":     {edit: setCount(1<<31 - 1)},
		"negative record count": {edit: setCount(1 << 31)},
		"too low record count":  {edit: setCount(9)},
		"unknown codec":         {edit: func(batch []byte) []byte { batch[22] |= 7; return testbatch.Seal(batch) }},
		"old message format":    {edit: func(batch []byte) []byte { batch[16] = 1; return batch }},
		"huge record length": {edit: func(batch []byte) []byte {
			return testbatch.Seal(append(binary.AppendVarint(batch[:recordsAt:recordsAt], 1<<31-1), batch[recordsAt+1:]...))
		}},
	}
	for _, codec := range testbatch.Codecs() {
		damages[fmt.Sprint("cut short, ", codec)] = damage{codec, func(batch []byte) []byte { return testbatch.Seal(batch[:len(batch)-20]) }}
	}

	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			f := testbroker.Fake(t)
			log := f.Script(batchesOf(0, 10)...)
			log.AppendEdited(testbatch.Batch{Records: testbatch.Numbered(10, 20), Codec: damage.codec}, damage.edit)
			log.Append(batchesOf(20, 30)...)
			pool := openPool(t, f.Config(), consumerpool.Config{})

			got := read(t, pool, whole(log.Topic), reader.Options{AllowDataLoss: true})
			require.ErrorContains(t, got.err, log.Topic+"-0")
			assert.Regexp(t, `offset 1\d`, got.err.Error())
			assert.Empty(t, got.gaps)
			assert.LessOrEqual(t, got.position.Offset, int64(20))
			testrows.RequireRecords(t, testbatch.Numbered(0, got.position.Offset), got.records)

			// The damage does not spread to its neighbours.
			read(t, pool, span(log.Topic, 20, 30), reader.Options{}).requireComplete(t, testbatch.Numbered(20, 30))
			read(t, pool, span(log.Topic, 0, 10), reader.Options{}).requireComplete(t, testbatch.Numbered(0, 10))
		})
	}
}

func TestBatchOverTheSizeLimitIsRefused(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	for _, codec := range testbatch.Codecs() {
		log := f.Script(testbatch.Batch{Records: testrows.Sized(2, 1<<20), Codec: codec})
		pool := openPool(t, f.Config(), consumerpool.Config{MaxBatchBytes: 1 << 20})
		got := read(t, pool, whole(log.Topic), reader.Options{})
		assert.ErrorContains(t, got.err, "1048576", "%v: the error states the limit", codec)
		assert.Empty(t, testrows.Offsets(got.records))
	}
}

func TestSilenceIsATimeoutAndNeverTheEnd(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := b.Fill(topic, 0, 300, 10)
	proxy, config := b.Proxy()

	options := reader.Options{PollTimeout: 2 * shortWait, AllowDataLoss: true}
	got := readWith(t, openPool(t, config, oneBatchAtATime), whole(topic), options, func() { proxy.SetSilent(true) })

	got.requireTimeout(t)
	assert.NotErrorIs(t, got.err, consumerpool.ErrOpenTransaction)
	assert.ErrorContains(t, got.err, topic+"-0")
	testrows.RequireRecords(t, written[:got.position.Offset], got.records)
}

func TestEndlessEmptyResponsesAreATimeout(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	log := f.Script(batchesOf(0, 10)...)
	log.EditFetches(func(_ *kmsg.FetchRequest, response *kmsg.FetchResponse) {
		response.Topics[0].Partitions[0].RecordBatches = []byte{}
	})

	got := read(t, openPool(t, f.Config(), consumerpool.Config{}), whole(log.Topic), reader.Options{PollTimeout: shortWait, AllowDataLoss: true})
	got.requireTimeout(t)
	assert.Less(t, log.Fetches(), 200, "the client must not spin")
}

func TestPollTimeoutDoesNotCountTheCallersOwnTime(t *testing.T) {
	t.Parallel()
	testbroker.InFakeTime(t, func(t *testing.T, b *testbroker.Broker) {
		topic := b.Topic(1)
		written := b.Fill(topic, 0, 100, 10)

		options := reader.Options{PollTimeout: 3 * shortWait}
		outlastTimeout := func() { time.Sleep(2 * options.PollTimeout) }
		readWith(t, openPool(t, b.Config(), oneBatchAtATime), whole(topic), options, outlastTimeout).requireComplete(t, written)
	})
}

func TestWindowKeepsOnlyRecordsStampedInsideIt(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	var records []testbatch.Record
	for _, stamp := range []int64{999, 1000, 2000, -1, 1999, 2001} {
		records = append(records, testbatch.Record{Timestamp: stamp})
	}
	written := b.Produce(topic, 0, records...)
	r := whole(topic)
	r.Window = offsetrange.TimeWindow{From: time.UnixMilli(1000), Until: time.UnixMilli(2000)}

	got := read(t, openPool(t, b.Config(), consumerpool.Config{}), r, reader.Options{BatchRows: 1})
	got.requireComplete(t, []testbatch.Record{written[1], written[4]})
	assert.EqualValues(t, 6, got.position.Offset)
}
