package consumerpool_test

import (
	"sync"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/reader"
)

const budget = 4 << 20

func TestCallerMayRetainEveryBatch(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := fillEach(b, topic, 1, 128, testrows.Sized(10, 10<<10))[0] // three budgets
	pool := openPool(t, b.Config(), consumerpool.Config{Memory: budget})
	rd := open(t, pool, span(topic, 0, 0, int64(len(written))), reader.Options{ReuseBuffers: true})

	var kept []arrow.Record
	for rd.Next() {
		rd.Record().Retain()
		kept = append(kept, rd.Record())
	}
	require.NoError(t, rd.Err())

	got := testrows.Set{}
	for _, record := range kept {
		got.Add(record)
		record.Release()
	}
	testrows.RequireRecords(t, written, got[rd.Range().TopicPartition])
	assert.LessOrEqual(t, pool.Stats().PeakBytes, int64(budget))
}

func TestLastOfAThousandOpenReadersIsNotStarved(t *testing.T) {
	t.Parallel()
	const partitions, readers = 10, 1000
	b := testbroker.New(t)
	topic := b.Topic(partitions)
	written := fillEach(b, topic, partitions, 10, testrows.Sized(10, 2<<10))
	pool := openPool(t, b.Config(), consumerpool.Config{Memory: budget})

	id := b.TopicID(topic)
	var last *reader.Reader
	for i := range int32(readers) {
		last = open(t, pool, planned(span(topic, i%partitions, 0, 100), id), reader.Options{})
	}

	requireRest(t, last, written[partitions-1])
	assert.LessOrEqual(t, pool.Stats().PeakBytes, int64(budget))
}

func TestReadersThatStallHalfwayDoNotBlockOthersOrLoseTheirPlace(t *testing.T) {
	t.Parallel()
	for _, codec := range []testbatch.Codec{testbatch.None, testbatch.LZ4} {
		t.Run(codec.String(), func(t *testing.T) {
			b := testbroker.New(t)
			topic := b.Topic(1)
			var written []testbatch.Record
			for range 3 {
				written = append(written, b.ProduceCompressed(topic, 0, codec, testrows.Sized(10, 10<<10)...)...)
			}
			pool := openPool(t, b.Config(), consumerpool.Config{Memory: budget})

			var stalled []*reader.Reader
			for range 60 { // each in the middle of a batch of 100 KiB
				stalled = append(stalled, begin(t, pool, span(topic, 0, 0, 30)))
			}
			assert.Positive(t, pool.Stats().DroppedBytes)

			for _, rd := range stalled {
				requireRest(t, rd, written[1:])
			}
			assert.LessOrEqual(t, pool.Stats().PeakBytes, int64(budget))
		})
	}
}

func TestBudgetHoldsWhileManyPartitionsAreReadAtOnce(t *testing.T) {
	t.Parallel()
	const partitions = 40
	b := testbroker.New(t)
	topic := b.Topic(partitions)
	written := fillEach(b, topic, partitions, 8, testrows.Sized(10, 5<<10)) // four budgets
	pool := openPool(t, b.Config(), consumerpool.Config{Memory: budget})

	got := make([]testrows.Set, partitions)
	var reading sync.WaitGroup
	for partition := range int32(partitions) {
		rd := open(t, pool, span(topic, partition, 0, 80), reader.Options{BatchRows: 7})
		reading.Go(func() {
			defer rd.Close()
			var err error
			got[partition], err = testrows.Drain(rd)
			assert.NoError(t, err)
		})
	}
	reading.Wait()

	for partition := range int32(partitions) {
		testrows.RequireRecords(t, written[partition], got[partition][span(topic, partition, 0, 0).TopicPartition])
	}
	assert.LessOrEqual(t, pool.Stats().PeakBytes, int64(budget))
}

// Kafka lets only the first partition of a fetch exceed its size limit.
func TestEveryPartitionGetsItsOversizedBatches(t *testing.T) {
	t.Parallel()
	const partitions = 6
	b := testbroker.New(t)
	topic := b.Topic(partitions)
	written := fillEach(b, topic, partitions, 3, testrows.Sized(1, 100<<10))
	pool := openPool(t, b.Config(), consumerpool.Config{FetchBytes: 1 << 10})

	var readers []*reader.Reader
	for partition := range int32(partitions) {
		readers = append(readers, open(t, pool, span(topic, partition, 0, 3), reader.Options{}))
	}
	for partition := int32(partitions - 1); partition >= 0; partition-- {
		requireRest(t, readers[partition], written[partition])
	}
}

func TestBatchLargerThanTheWholeBudgetIsRead(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	records := testrows.Sized(3, budget+1)
	log := f.Script(
		testbatch.Batch{Records: records[:1]},
		testbatch.Batch{Records: records[1:2], Codec: testbatch.Snappy},
		testbatch.Batch{Records: records[2:]},
	)
	pool := openPool(t, f.Config(), consumerpool.Config{Memory: budget})

	requireRead(t, pool, span(log.Topic, 0, 0, 3), records)
}
