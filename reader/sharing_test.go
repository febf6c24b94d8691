package reader_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

// Apache Kafka answers only the last of several offsets for one partition in a request.
func TestPiecesOfOnePartitionCanBeOpenTogether(t *testing.T) {
	broker := testbroker.New(t)
	topic := broker.Topic(1)
	want := broker.Fill(topic, 0, 100, 10)
	pool := openPool(t, broker.Config(), consumerpool.Config{})
	planned := open(t, pool, whole(topic), reader.Options{}).Range()

	var readers []*reader.Reader
	for _, piece := range offsetrange.Split([]offsetrange.Range{planned}, 10, 0) {
		readers = append(readers, open(t, pool, piece, reader.Options{}))
	}
	for i, rd := range readers {
		finish(rd, testrows.Set{}).requireComplete(t, want[10*i:10*i+10])
	}
}

func TestPositionInACompactedHoleIsNotTakenForTruncation(t *testing.T) {
	broker := testbroker.Fake(t)
	// Two views of one log, whose second epoch began at offset 10.
	compacted := broker.Script(testbatch.Batch{Records: testbatch.At(0, 1, 2, 3)})
	compacted.Elect(4, testbatch.Batch{Records: testbatch.At(20)})
	history := broker.Script(testbatch.Batch{Records: testbatch.At(0, 1, 2, 3)})
	history.Elect(4, testbatch.Batch{Records: testbatch.At(10)}, testbatch.Batch{Records: testbatch.At(20)})
	pool := openPool(t, broker.Config(), consumerpool.Config{})

	rest := span(history.Topic, 15, latest)
	rest.FromEpoch = read(t, pool, span(compacted.Topic, 0, 15), reader.Options{}).position.Epoch
	read(t, pool, rest, reader.Options{}).requireComplete(t, testbatch.At(20))
}

func TestHalfReadCompressedBatchesStayInTheBudget(t *testing.T) {
	const partitions, budget = 40, 4 << 20
	broker := testbroker.New(t)
	topic := broker.Topic(partitions)
	records := make([]testbatch.Record, 500)
	for i := range records {
		records[i] = testbatch.Record{Value: bytes.Repeat([]byte("a"), 1000), Timestamp: 1}
	}
	byPartition := map[int32][]testbatch.Record{}
	for partition := range int32(partitions) {
		byPartition[partition] = records
	}
	broker.ProduceEach(topic, testbatch.Zstd, byPartition)
	pool := openPool(t, broker.Config(), consumerpool.Config{Memory: budget})

	var readers []*reader.Reader
	for partition := range int32(partitions) {
		r := whole(topic)
		r.Partition = partition
		readers = append(readers, open(t, pool, r, reader.Options{BatchRows: 10}))
		require.True(t, readers[partition].Wait(time.Minute))
	}
	for _, rd := range readers {
		require.True(t, rd.Next())
	}
	require.Less(t, pool.Stats().PeakBytes, int64(budget))
}
