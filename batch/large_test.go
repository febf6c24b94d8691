package batch_test

import (
	"bytes"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

const largeRecord = 3 << 20

// peakAllocator notes the most that was out at once.
type peakAllocator struct {
	*memory.CheckedAllocator
	mu   sync.Mutex
	peak int
}

func (a *peakAllocator) Allocate(size int) []byte { return a.note(a.CheckedAllocator.Allocate(size)) }

func (a *peakAllocator) Reallocate(size int, buffer []byte) []byte {
	return a.note(a.CheckedAllocator.Reallocate(size, buffer))
}

func (a *peakAllocator) note(buffer []byte) []byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.peak = max(a.peak, a.CurrentAlloc())
	return buffer
}

// largeTopics has a topic for each codec, with large records alone in a batch and among others.
func largeTopics(t *testing.T) (source *batch.Source, topics []string, records []testbatch.Record) {
	records = testbatch.Numbered(0, 6)
	for _, i := range []int{0, 2, 5} {
		records[i].Value = bytes.Repeat([]byte{byte(i)}, largeRecord)
	}
	b := testbroker.New(t)
	for _, codec := range testbatch.Codecs() {
		topic := b.Topic(1, "max.message.bytes=16777216")
		for _, group := range [][]testbatch.Record{records[:1], records[1:4], records[4:]} {
			b.ProduceCompressed(topic, 0, codec, group...)
		}
		topics = append(topics, topic)
	}
	pool, err := consumerpool.Open(b.Config(), consumerpool.Config{Memory: 32 << 20})
	require.NoError(t, err)
	source = batch.NewSource(pool)
	t.Cleanup(source.Close)
	return source, topics, records
}

func TestRecordsTooLargeForTheBudgetGoOneAtATime(t *testing.T) {
	t.Parallel()
	source, topics, records := largeTopics(t)
	mem := &peakAllocator{CheckedAllocator: memory.NewCheckedAllocator(memory.DefaultAllocator)}
	rows, err := source.Read(t.Context(), batch.Query{Topics: offsetrange.Topics(topics...), Options: reader.Options{Allocator: mem}})
	require.NoError(t, err)
	got, err := testrows.Drain(rows)
	require.NoError(t, err)

	for _, topic := range topics {
		testrows.RequireRecords(t, records, got[offsetrange.TopicPartition{Topic: topic}])
	}
	mem.AssertSize(t, 0)
	assert.Less(t, mem.peak, 2*largeRecord)
	assert.LessOrEqual(t, source.Pool().Stats().PeakBytes, int64(32<<20))
}

func TestAReadThatStallsOnALargeRecordHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	source, topics, records := largeTopics(t)
	stalled, err := source.Read(t.Context(), batch.Query{Topics: offsetrange.Topics(topics...)})
	require.NoError(t, err)
	defer stalled.Close()
	require.True(t, stalled.Next())

	rows, err := source.Read(t.Context(), batch.Query{Topics: offsetrange.Topics(topics[0])})
	require.NoError(t, err)
	got, err := testrows.Drain(rows)
	require.NoError(t, err)
	testrows.RequireRecords(t, records, got[offsetrange.TopicPartition{Topic: topics[0]}])
}

func TestLargeRecordsComeBackFromTheTemporaryFileOneAtATime(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	const count = 12
	b := testbroker.New(t)
	topic := b.Topic(1, "max.message.bytes=16777216")
	for range count {
		b.ProduceValues(topic, 0, `{"s":"`+strings.Repeat("x", largeRecord)+`"}`)
	}
	mem := &peakAllocator{CheckedAllocator: memory.NewCheckedAllocator(memory.DefaultAllocator)}
	query := inferring(topic)
	query.Allocator = mem
	stream, err := openSized(t, b.Config(), consumerpool.Config{Memory: 16 << 20}).Stream(t.Context(), query, batch.StreamOptions{})
	require.NoError(t, err)
	defer stream.Close()
	micro, err := stream.Next(t.Context())
	require.NoError(t, err)
	require.Len(t, jsonRows(t, micro), count)
	require.NoError(t, micro.Commit(t.Context()))

	mem.AssertSize(t, 0)
	assert.Less(t, mem.peak, 4*largeRecord)
}
