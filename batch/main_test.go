package batch_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 30 * time.Second

// oneBatchAtATime makes each fetch return a single batch, so that most of a
// range is still on the broker when its first record has been delivered.
var oneBatchAtATime = consumerpool.Config{FetchBytes: 1}

func openSource(t *testing.T, config cluster.Config) *batch.Source {
	t.Helper()
	source, err := batch.Open(config)
	require.NoError(t, err)
	t.Cleanup(source.Close)
	return source
}

func openSized(t *testing.T, config cluster.Config, poolConfig consumerpool.Config) *batch.Source {
	t.Helper()
	pool, err := consumerpool.Open(config, poolConfig)
	require.NoError(t, err)
	source := batch.NewSource(pool)
	t.Cleanup(source.Close)
	return source
}

func tp(topic string, partition int32) offsetrange.TopicPartition {
	return offsetrange.TopicPartition{Topic: topic, Partition: partition}
}

func whole(topics ...string) batch.Query { return batch.Query{Topics: offsetrange.Topics(topics...)} }

func mustPlan(t *testing.T, source *batch.Source, query batch.Query) batch.Plan {
	t.Helper()
	plan, err := source.Plan(t.Context(), query)
	require.NoError(t, err)
	return plan
}

// describe lists a plan's ranges as "orders-0 [10, 50)".
func describe(plan batch.Plan) (ranges []string) {
	for _, r := range plan.Ranges {
		ranges = append(ranges, r.String())
	}
	return ranges
}

func offsetsOf(positions offsetrange.Positions) map[offsetrange.TopicPartition]int64 {
	offsets := map[offsetrange.TopicPartition]int64{}
	for partition, position := range positions {
		offsets[partition] = position.Offset
	}
	return offsets
}

func start(t *testing.T, source *batch.Source, query batch.Query) *batch.Rows {
	t.Helper()
	if !query.ReuseBuffers {
		query.Allocator = testrows.Allocator(t)
	}
	query.PollTimeout = cmp.Or(query.PollTimeout, patience)
	rows, err := source.Read(t.Context(), query)
	require.NoError(t, err)
	t.Cleanup(rows.Close)
	return rows
}

// requireRead demands exactly these rows with no gap, and returns the ended read.
func requireRead(t *testing.T, source *batch.Source, query batch.Query, want testrows.Set) *batch.Rows {
	t.Helper()
	rows := start(t, source, query)
	got, err := testrows.Drain(rows)
	require.NoError(t, err)
	require.Empty(t, rows.Gaps())
	testrows.RequireSet(t, want, got)
	return rows
}

// fill creates a topic with the given number of records in each partition.
func fill(b *testbroker.Broker, counts ...int) (string, testrows.Set) {
	topic, written := b.Topic(int32(len(counts))), testrows.Set{}
	for partition, count := range counts {
		written[tp(topic, int32(partition))] = b.Fill(topic, int32(partition), count, 10)
	}
	return topic, written
}

func stamped(millis ...int64) (records []testbatch.Record) {
	for _, stamp := range millis {
		records = append(records, testbatch.Record{Timestamp: stamp})
	}
	return records
}

func at(millis int64) offsetrange.Bound { return offsetrange.At(time.UnixMilli(millis)) }
