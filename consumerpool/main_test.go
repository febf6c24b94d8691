package consumerpool_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/kafka/session"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience = 30 * time.Second
	tick     = 2 * time.Millisecond
)

// oneBatchAtATime makes each fetch return a single batch, so that most of a
// range is still on the broker when its first record has been delivered.
var oneBatchAtATime = consumerpool.Config{FetchBytes: 1}

func openPool(t *testing.T, config cluster.Config, poolConfig consumerpool.Config) *consumerpool.Pool {
	t.Helper()
	pool, err := consumerpool.Open(config, poolConfig)
	require.NoError(t, err)
	t.Cleanup(func() { pool.Close() })
	return pool
}

func clientOf(pool *consumerpool.Pool) *kclient.Client { return session.Of(pool).Client }

func span(topic string, partition int32, from, until int64) offsetrange.Range {
	return offsetrange.Range{TopicPartition: offsetrange.TopicPartition{Topic: topic, Partition: partition}, From: from, Until: until}
}

// planned gives the range what planning would, so that opening it needs no look-up.
func planned(r offsetrange.Range, id offsetrange.TopicID) offsetrange.Range {
	r.TopicID, r.UntilEpoch = id, offsetrange.EpochOf(0)
	return r
}

// The pool is tested as it is used: through readers.
func open(t *testing.T, pool *consumerpool.Pool, r offsetrange.Range, options reader.Options) *reader.Reader {
	t.Helper()
	options.Allocator = testrows.Allocator(t)
	if options.PollTimeout == 0 {
		options.PollTimeout = patience
	}
	rd, err := reader.Open(t.Context(), pool, r, options)
	require.NoError(t, err)
	t.Cleanup(func() { rd.Close() })
	return rd
}

// requireRest reads rd to its end and closes it.
func requireRest(t *testing.T, rd *reader.Reader, want []testbatch.Record) {
	t.Helper()
	defer rd.Close()
	got, err := testrows.Drain(rd)
	require.NoError(t, err)
	require.Empty(t, rd.Gaps())
	testrows.RequireRecords(t, want, got[rd.Range().TopicPartition])
}

func requireRead(t *testing.T, pool *consumerpool.Pool, r offsetrange.Range, want []testbatch.Record) {
	t.Helper()
	requireRest(t, open(t, pool, r, reader.Options{}), want)
}

// begin opens a range and reads its first record.
func begin(t *testing.T, pool *consumerpool.Pool, r offsetrange.Range) *reader.Reader {
	t.Helper()
	rd := open(t, pool, r, reader.Options{BatchRows: 1})
	require.True(t, rd.Next(), rd.Err())
	return rd
}

// fillEach appends the same batch to each of a topic's partitions, the given
// number of times, and returns what each partition then holds.
func fillEach(b *testbroker.Broker, topic string, partitions int32, batches int, records []testbatch.Record) map[int32][]testbatch.Record {
	batch, written := map[int32][]testbatch.Record{}, map[int32][]testbatch.Record{}
	for partition := range partitions {
		batch[partition] = records
	}
	for range batches {
		for partition, records := range b.ProduceEach(topic, testbatch.None, batch) {
			written[partition] = append(written[partition], records...)
		}
	}
	return written
}
