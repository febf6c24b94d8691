package batch_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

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

// latestOf is the reference.
func latestOf(records []testbatch.Record) []testbatch.Record {
	last := map[string]int64{}
	for _, r := range records {
		last[string(r.Key)] = r.Offset
	}
	return slices.DeleteFunc(slices.Clone(records), func(r testbatch.Record) bool { return r.Value == nil || last[string(r.Key)] != r.Offset })
}

func latestQuery(topics ...string) batch.Query {
	return batch.Query{Topics: offsetrange.Topics(topics...), LatestPerKey: true}
}

// keyed makes a record with a value for each key.
func keyed(keys ...string) (records []testbatch.Record) {
	for _, key := range keys {
		records = append(records, testbatch.Record{Timestamp: testbatch.BaseTimestamp, Key: []byte(key), Value: []byte("v")})
	}
	return records
}

// randomUpdates has long keys that differ only at their ends, an empty key, empty values and tombstones.
func randomUpdates(rng *rand.Rand, count, keys int) []testbatch.Record {
	records := make([]testbatch.Record, count)
	for i := range records {
		key := []byte{}
		if number := rng.IntN(keys); number%1000 == 1 {
			key = fmt.Append(bytes.Repeat([]byte("long"), 20_000), number)
		} else if number > 0 {
			key = fmt.Append(bytes.Repeat([]byte("k"), number%200), number)
		}
		value := fmt.Append(nil, rng.Int())
		records[i] = testbatch.Record{Timestamp: testbatch.BaseTimestamp + rng.Int64N(100), Key: key, Value: pick(rng, nil, []byte{}, value, value)}
	}
	return records
}

func TestLatestPerKeyIsWhatAMapWouldHold(t *testing.T) {
	t.Parallel()
	forEachSeed(t, func(t *testing.T, rng *rand.Rand) {
		b := testbroker.New(t)
		topics := []string{b.Topic(2, "retention.ms=-1"), b.Topic(2, "retention.ms=-1")}
		committed, aborted := testrows.Set{}, b.Begin()
		for _, topic := range topics {
			for number := range int32(2) {
				keys := pick(rng, 300, 3000, 100_000)
				for range 10 {
					written := b.ProduceCompressed(topic, number, pick(rng, testbatch.Codecs()...), randomUpdates(rng, 1+rng.IntN(600), keys)...)
					committed[tp(topic, number)] = append(committed[tp(topic, number)], written...)
				}
				aborted.Produce(topic, number, randomUpdates(rng, 20, keys)...)
			}
		}
		aborted.Abort()

		for _, memory := range []int64{1 << 20, 1 << 20, 0} { // The small budget sends keys to a file.
			source := openSized(t, b.Config(), consumerpool.Config{Memory: memory})
			from, until, want := map[offsetrange.TopicPartition]int64{}, map[offsetrange.TopicPartition]int64{}, testrows.Set{}
			for _, topic := range topics {
				for number := range int32(2) {
					partition, end := tp(topic, number), b.End(topic, number)
					from[partition] = pick(rng, 0, 0, rng.Int64N(end))
					until[partition] = pick(rng, end, end, from[partition]+rng.Int64N(end-from[partition]))
					want[partition] = latestOf(testrows.Between(committed[partition], from[partition], until[partition]))
				}
			}
			query := latestQuery(topics...)
			query.From, query.Until = offsetrange.AtOffsets(from), offsetrange.AtOffsets(until)
			query.MinPartitions, query.BatchRows = pick(rng, 0, 30), pick(rng, 0, 50)
			rows := requireRead(t, source, query, want)
			require.Equal(t, until, offsetsOf(rows.Positions()))
			testrows.RequireSet(t, want, readAsStored(t, source, rows.Plan()))
		}
	})
}

// readAsStored reads a plan's ranges one by one, as another process would.
func readAsStored(t *testing.T, source *batch.Source, plan batch.Plan) testrows.Set {
	t.Helper()
	text, err := json.Marshal(plan)
	require.NoError(t, err)
	var stored batch.Plan
	require.NoError(t, json.Unmarshal(text, &stored))
	got := testrows.Set{}
	for _, r := range stored.Ranges {
		one, err := reader.Open(t.Context(), source.Pool(), r, reader.Options{})
		require.NoError(t, err)
		rows, err := testrows.Drain(one)
		require.NoError(t, err)
		require.Len(t, rows[r.TopicPartition], int(r.Only.Count(r.From, r.Until)))
		got[r.TopicPartition] = append(got[r.TopicPartition], rows[r.TopicPartition]...)
	}
	return got
}

func TestLatestPerKeyNamesWhatIsLostAfterPlanning(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1, b.SegmentBytes(200), "retention.ms=-1", "min.cleanable.dirty.ratio=0")
	written := b.Produce(topic, 0, keyed("a", "a", "b", "c", "d")...)
	source := openSource(t, b.Config())
	plan := mustPlan(t, source, latestQuery(topic))
	read := func(allowLoss bool) ([]testbatch.Record, []offsetrange.Gap, error) {
		rows, err := source.ReadPlan(t.Context(), plan, reader.Options{AllowDataLoss: allowLoss, DisableConsumerReuse: true, Allocator: testrows.Allocator(t)})
		require.NoError(t, err)
		got, err := testrows.Drain(rows)
		return got[tp(topic, 0)], rows.Gaps(), err
	}

	b.DeleteRecords(topic, 0, 1)
	got, _, err := read(false)
	require.NoError(t, err, "a replaced record is no loss")
	testrows.RequireRecords(t, written[1:], got)

	for _, key := range []string{"c", "x", "y", "z", "w"} { // which roll the segments
		b.Produce(topic, 0, keyed(key)...)
	}
	b.Clean(topic, 0, 3)
	compacted := offsetrange.Gap{TopicPartition: tp(topic, 0), From: 3, Until: 4, Cause: offsetrange.Compacted}
	got, _, err = read(false)
	require.Equal(t, &offsetrange.DataLossError{Gap: compacted}, err)
	assert.NotContains(t, testrows.Offsets(got), int64(4))

	b.DeleteRecords(topic, 0, 2)
	got, gaps, err := read(true)
	require.NoError(t, err)
	assert.Equal(t, []int64{2, 4}, testrows.Offsets(got))
	assert.Equal(t, []offsetrange.Gap{{TopicPartition: tp(topic, 0), From: 1, Until: 2, Cause: offsetrange.RecordsDeleted}, compacted}, gaps)
}

func TestLatestPerKeyRefusals(t *testing.T) {
	b := testbroker.New(t)
	topic := b.Topic(1, "retention.ms=-1")
	b.ProduceCompressed(topic, 0, testbatch.Zstd, randomUpdates(rand.New(rand.NewPCG(1, 0)), 4000, 1000_000)...)
	b.ProduceValues(topic, 0, "keyless")
	source := openSource(t, b.Config())

	_, err := source.Read(t.Context(), latestQuery(topic))
	require.ErrorIs(t, err, offsetrange.ErrInvalid)
	require.ErrorContains(t, err, topic+"-0: the record at offset 4000 has no key")
	_, err = source.Stream(t.Context(), latestQuery(topic), batch.StreamOptions{AvailableNow: true})
	require.ErrorContains(t, err, "a stream has no end")
	_, err = source.PlanFrom(t.Context(), latestQuery(topic), nil)
	require.ErrorContains(t, err, "needs a bounded read")

	missing := filepath.Join(t.TempDir(), "missing")
	t.Setenv("TMPDIR", missing)
	t.Setenv("TMP", missing)
	query := latestQuery(topic)
	query.Until = offsetrange.AtOffset(4000)
	mustPlan(t, source, query)
	_, err = openSized(t, b.Config(), consumerpool.Config{Memory: 1 << 20}).Plan(t.Context(), query)
	require.ErrorContains(t, err, "need room in the temporary directory")
}
