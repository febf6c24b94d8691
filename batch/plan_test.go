package batch_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

func TestAssignSubscribeAndPatternSelectTheirPartitions(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	first, inFirst := fill(b, 3, 4)
	second, inSecond := fill(b, 5)
	both := maps.Clone(inFirst)
	maps.Copy(both, inSecond)
	source := openSource(t, b.Config())

	requireRead(t, source, whole(first), inFirst)
	requireRead(t, source, whole(first, second, first), both)
	requireRead(t, source, batch.Query{Topics: offsetrange.Partitions(tp(first, 1))}, testrows.Set{tp(first, 1): inFirst[tp(first, 1)]})
	requireRead(t, source, batch.Query{Topics: offsetrange.Pattern(first + "|" + second[:10] + ".*")}, both)
	requireRead(t, source, batch.Query{Topics: offsetrange.Pattern(first[:10])}, nil) // only part of a name
}

func TestPlanLeavesOutEmptyRangesButKnowsEveryEnd(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, _ := fill(b, 10, 0, 20, 5)
	b.DeleteRecords(topic, 2, 15)
	b.DeleteRecords(topic, 3, 5)

	plan := mustPlan(t, openSource(t, b.Config()), whole(topic))

	assert.Equal(t, []string{topic + "-0 [0, 10)", topic + "-2 [15, 20)"}, describe(plan))
	assert.EqualValues(t, 15, plan.Offsets())
	assert.Equal(t, map[offsetrange.TopicPartition]int64{tp(topic, 0): 10, tp(topic, 1): 0, tp(topic, 2): 20, tp(topic, 3): 5}, offsetsOf(plan.End))
	for _, position := range plan.End {
		assert.Equal(t, offsetrange.TopicID(b.TopicID(topic)), position.TopicID)
	}
	assert.Empty(t, plan.Gaps)
	assert.Empty(t, plan.OpenTransactions)
}

func TestOffsetsPerPartitionAsSparksJSON(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, written := fill(b, 20, 20, 20)
	b.DeleteRecords(topic, 1, 4)
	parse := func(partitions string) offsetrange.Bound {
		bound, err := offsetrange.ParseBound(fmt.Sprintf(`{%q:%s}`, topic, partitions), time.Now(), time.UTC)
		require.NoError(t, err)
		return bound
	}
	query := whole(topic)
	query.From, query.Until = parse(`{"0":13,"1":-2,"2":7}`), parse(`{"0":-1,"1":6,"2":7}`)

	requireRead(t, openSource(t, b.Config()), query, testrows.Set{
		tp(topic, 0): written[tp(topic, 0)][13:],
		tp(topic, 1): written[tp(topic, 1)][4:6],
	})
}

func TestStartingAtLatestReadsNothingAndSaysWhereThatIs(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, _ := fill(b, 7)
	query := whole(topic)
	query.From = offsetrange.AtLatest()

	rows := requireRead(t, openSource(t, b.Config()), query, nil)
	assert.EqualValues(t, 7, rows.Positions()[tp(topic, 0)].Offset)
}

func TestTimeBoundsWhenTimestampsDoNotFollowOffsets(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(3)
	shuffled, lone, old := tp(topic, 0), tp(topic, 1), tp(topic, 2)
	written := testrows.Set{
		shuffled: b.Produce(topic, 0, stamped(1000, 2100, 900, 1950, 2200)...),
		lone:     b.Produce(topic, 1, stamped(1500)...),
		old:      b.Produce(topic, 2, stamped(100, 200)...),
	}
	source := openSource(t, b.Config())
	window := func(from, until int64) batch.Query {
		query := whole(topic)
		query.From, query.Until = at(from), at(until)
		return query
	}

	t.Run("consecutive windows tile", func(t *testing.T) {
		requireRead(t, source, window(0, 1000), testrows.Set{old: written[old]})
		requireRead(t, source, window(1000, 2000), testrows.Set{shuffled: written[shuffled][:1], lone: written[lone]})
		requireRead(t, source, window(2000, 3000), testrows.Set{shuffled: written[shuffled][1:]})
		requireRead(t, source, window(3000, 4000), nil)
		requireRead(t, source, window(1000, 1000), nil)
	})
	t.Run("exact time keeps what is stamped inside, also behind a later stamp", func(t *testing.T) {
		query := window(1000, 2000)
		query.ExactTime = true
		want := testrows.Set{shuffled: {written[shuffled][0], written[shuffled][3]}, lone: written[lone]}
		requireRead(t, source, query, want)

		query.Lateness = 200 * time.Millisecond
		requireRead(t, source, query, want)
		query.MaxRecordsPerPartition = 1
		requireRead(t, source, query, want)
	})
	t.Run("each partition may have its own time", func(t *testing.T) {
		query := whole(topic)
		query.From = offsetrange.AtTimes(map[offsetrange.TopicPartition]time.Time{
			shuffled: time.UnixMilli(2150), lone: time.UnixMilli(1501), old: time.UnixMilli(200),
		})
		requireRead(t, source, query, testrows.Set{shuffled: written[shuffled][4:], old: written[old][1:]})
	})
	t.Run("a start can be required to match", func(t *testing.T) {
		query := whole(topic)
		query.From = at(1000).MustMatch()
		_, err := source.Plan(t.Context(), query)
		assert.ErrorIs(t, err, offsetrange.ErrInvalid)
		assert.ErrorContains(t, err, old.String())
	})
}

func TestPlanIsSplitBySparksArithmetic(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, _ := fill(b, 5, 21, 40)
	for partition := range int32(3) {
		b.DeleteRecords(topic, partition, 1)
	}
	source := openSource(t, b.Config())
	bounds := func(query batch.Query, partitions ...offsetrange.TopicPartition) (pieces [][3]int64) {
		query.Topics = offsetrange.Partitions(partitions...)
		for _, r := range mustPlan(t, source, query).Ranges {
			pieces = append(pieces, [3]int64{int64(r.Partition), r.From, r.Until})
		}
		return pieces
	}

	assert.Equal(t, [][3]int64{{0, 1, 5}, {1, 1, 7}, {1, 7, 14}, {1, 14, 21}},
		bounds(batch.Query{MinPartitions: 4}, tp(topic, 0), tp(topic, 1)))
	assert.Equal(t, [][3]int64{{0, 1, 3}, {0, 3, 5}},
		bounds(batch.Query{MaxRecordsPerPartition: 3}, tp(topic, 0)))
	assert.Equal(t, [][3]int64{{2, 1, 10}, {2, 10, 20}, {2, 20, 30}, {2, 30, 40}},
		bounds(batch.Query{MinPartitions: 4, MaxRecordsPerPartition: 20}, tp(topic, 2)))
}

func TestPlanSaysWhenAnOpenTransactionHoldsLatestBack(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, written := fill(b, 0, 3)
	stuck, sound := b.Begin(), b.Begin()
	stuck.Produce(topic, 0, testbatch.At(0)...)
	hidden := sound.Produce(topic, 0, testbatch.Numbered(1, 6)...)
	sound.Commit()
	source := openSource(t, b.Config())
	open := []batch.OpenTransaction{{TopicPartition: tp(topic, 0), Offset: 0, HighWatermark: 7}}

	rows := requireRead(t, source, whole(topic), written)
	assert.Equal(t, open, rows.Plan().OpenTransactions)
	assert.Zero(t, rows.Positions()[tp(topic, 0)].Offset)

	lax := b.Config()
	lax.Isolation = cluster.ReadUncommitted
	assert.Empty(t, mustPlan(t, openSource(t, lax), whole(topic)).OpenTransactions)

	explicit := batch.Query{Topics: offsetrange.Partitions(tp(topic, 0)), Until: offsetrange.AtOffset(7)}
	explicit.PollTimeout = time.Second
	rows = start(t, source, explicit)
	assert.Equal(t, open, rows.Plan().OpenTransactions)
	got, err := testrows.Drain(rows)
	assert.ErrorIs(t, err, consumerpool.ErrOpenTransaction)
	assert.Empty(t, got)
	assert.Empty(t, rows.Gaps())

	stuck.Abort()
	written[tp(topic, 0)] = hidden
	assert.Empty(t, requireRead(t, source, whole(topic), written).Plan().OpenTransactions)
}

func TestStoredPlanIsReadElsewhereAsItWasMade(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, written := fill(b, 20, 0, 10)
	b.DeleteRecords(topic, 0, 5)
	b.Begin().Produce(topic, 2, testbatch.At(10)...)
	query := whole(topic)
	query.From = offsetrange.AtOffsets(map[offsetrange.TopicPartition]int64{tp(topic, 0): 0, tp(topic, 1): 0, tp(topic, 2): 0})
	query.MinPartitions, query.AllowDataLoss = 5, true
	made := mustPlan(t, openSource(t, b.Config()), query)
	require.NotEmpty(t, made.Gaps)
	require.NotEmpty(t, made.OpenTransactions)

	stored, err := json.Marshal(made)
	require.NoError(t, err)
	var loaded batch.Plan
	require.NoError(t, json.Unmarshal(stored, &loaded))
	require.Equal(t, made, loaded)

	b.Fill(topic, 0, 10, 10) // not in the plan
	written[tp(topic, 0)] = written[tp(topic, 0)][5:]
	elsewhere := openSource(t, b.Config())
	options := reader.Options{Allocator: testrows.Allocator(t)}

	rows, err := elsewhere.ReadPlan(t.Context(), loaded, options)
	require.NoError(t, err)
	got, err := testrows.Drain(rows)
	require.NoError(t, err)
	testrows.RequireSet(t, written, got)

	rangeByRange := testrows.Set{}
	for _, r := range loaded.Ranges {
		rd, err := reader.Open(t.Context(), elsewhere.Pool(), r, options)
		require.NoError(t, err)
		for rd.Next() {
			rangeByRange.Add(rd.Record())
		}
		require.NoError(t, rd.Err())
	}
	testrows.RequireSet(t, written, rangeByRange)
}

func TestMistakesInAQueryAreNamed(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, _ := fill(b, 10, 10)
	source := openSource(t, b.Config())
	all, one := offsetrange.Topics(topic), offsetrange.Partitions(tp(topic, 0))
	listing := func(partitions ...int32) offsetrange.Bound {
		offsets := map[offsetrange.TopicPartition]int64{}
		for _, partition := range partitions {
			offsets[tp(topic, partition)] = 0
		}
		return offsetrange.AtOffsets(offsets)
	}

	for cause, query := range map[string]batch.Query{
		"no topic":                 {},
		`"a/b"`:                    whole("a/b"),
		`".."`:                     whole(".."),
		"does not exist":           whole(topic + "x"),
		"topic pattern":            {Topics: offsetrange.Pattern("(")},
		"no partition 2":           {Topics: offsetrange.Partitions(tp(topic, 2))},
		"single partition":         {Topics: all, From: offsetrange.AtOffset(3)},
		"missing: " + topic + "-1": {Topics: all, From: listing(0)},
		topic + "-2":               {Topics: all, From: listing(0, 1, 2)},
		"start is after the end":   {Topics: one, From: offsetrange.AtOffset(5), Until: offsetrange.AtOffset(4)},
		"is after the end, 1970":   {Topics: all, From: offsetrange.At(time.Unix(2e5, 0).UTC()), Until: offsetrange.At(time.Unix(1e5, 0).UTC())},
		"end at earliest":          {Topics: all, Until: offsetrange.AtEarliest()},
		"exact time needs":         {Topics: all, ExactTime: true},
		"needs exact time":         {Topics: all, Until: at(1), Lateness: time.Second},
		"minPartitions":            {Topics: all, MinPartitions: -1},
		"poll timeout":             {Topics: all, Options: reader.Options{PollTimeout: -1}},
		"vlaue":                    {Topics: all, Options: reader.Options{Convert: converter.Options{Columns: []string{"vlaue"}}}},
	} {
		_, err := source.Read(t.Context(), query)
		assert.ErrorIs(t, err, offsetrange.ErrInvalid, cause)
		assert.ErrorContains(t, err, cause)
	}
	assert.False(t, b.TopicExists(topic+"x"), "reading never creates a topic")
}
