package batch_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

// requireLastRecords is part of the property tests on logs with transactions and holes.
func requireLastRecords(
	t *testing.T, rng *rand.Rand, source *batch.Source, topic string, ends map[offsetrange.TopicPartition]int64, committed testrows.Set,
) {
	t.Helper()
	for _, count := range []int64{rng.Int64N(4), rng.Int64N(200), pick[int64](rng, 1, 70, math.MaxInt64)} {
		query, want := whole(topic), testrows.Set{}
		query.From, query.Convert.Headers = offsetrange.Last(count), true
		toLatest := rng.IntN(2) == 0
		if !toLatest {
			query.Until = offsetrange.AtOffsets(ends)
		}
		for partition, records := range committed {
			if !toLatest {
				records = testrows.Between(records, 0, ends[partition])
			}
			want[partition] = records[max(int64(len(records))-count, 0):]
		}
		t.Logf("the last %d before %q", count, query.Until)
		requireRead(t, source, query, want)
	}
}

func TestLastCrossesALongHoleInFewFetches(t *testing.T) {
	t.Parallel()
	const far = 1 << 40
	f := testbroker.Fake(t)
	log := f.Script(testbatch.Batch{Records: testbatch.At(3, 4, 5)}, testbatch.Batch{Records: testbatch.At(far)})
	query := whole(log.Topic)
	query.From = offsetrange.Last(3)

	requireRead(t, openSource(t, f.Config()), query, testrows.Set{tp(log.Topic, 0): testbatch.At(4, 5, far)})
	assert.Less(t, log.Fetches(), 100)
}

func TestLastCountsBackFromTheEndOfTheRead(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1, "retention.ms=-1")
	written := b.Produce(topic, 0, stamped(10, 20, 30, 50, 35, 60, 70)...)
	b.DeleteRecords(topic, 0, 1)
	open := b.Begin()
	open.Produce(topic, 0, stamped(80, 90)...)
	defer open.Abort()
	source := openSource(t, b.Config())
	expect := func(query batch.Query, count int64, offsets ...int) {
		t.Helper()
		var want []testbatch.Record
		for _, offset := range offsets {
			want = append(want, written[offset])
		}
		query.Topics, query.From = offsetrange.Topics(topic), offsetrange.Last(count)
		requireRead(t, source, query, testrows.Set{tp(topic, 0): want})
	}

	expect(batch.Query{}, 2, 5, 6)
	expect(batch.Query{}, 100, 1, 2, 3, 4, 5, 6)
	expect(batch.Query{Until: at(40)}, 1, 2)
	expect(batch.Query{Until: at(40), ExactTime: true, Lateness: batch.AnyLateness}, 2, 2, 4)

	heldBack := batch.Query{Topics: offsetrange.Topics(topic), From: offsetrange.Last(1), Until: offsetrange.AtOffset(9)}
	heldBack.PollTimeout = 100 * time.Millisecond
	_, err := source.Plan(t.Context(), heldBack)
	require.ErrorIs(t, err, consumerpool.ErrOpenTransaction)
}

func TestLastIsOnlyAStart(t *testing.T) {
	topics := offsetrange.Topics("t")
	require.ErrorContains(t, batch.Query{Topics: topics, From: offsetrange.Last(-1)}.Validate(), "must not be negative")
	require.ErrorContains(t, batch.Query{Topics: topics, Until: offsetrange.Last(1)}.Validate(), "a start, not an end")
}
