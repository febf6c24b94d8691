package batch_test

import (
	"context"
	"encoding/json"
	"io"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

// quickDiscovery makes a stream notice changes to its topics without a long wait.
const quickDiscovery = 50 * time.Millisecond

func openStream(t *testing.T, source *batch.Source, query batch.Query, options batch.StreamOptions) *batch.Stream {
	t.Helper()
	query.Allocator, query.PollTimeout = testrows.Allocator(t), patience
	stream, err := source.Stream(t.Context(), query, options)
	require.NoError(t, err)
	t.Cleanup(stream.Close)
	return stream
}

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

// nextBatch reads the next micro-batch to its end, and does not commit it.
func nextBatch(t *testing.T, stream *batch.Stream) (*batch.MicroBatch, testrows.Set) {
	t.Helper()
	mb, err := stream.Next(within(t, patience))
	require.NoError(t, err)
	rows, err := testrows.Drain(mb)
	require.NoError(t, err)
	return mb, rows
}

func commitNext(t *testing.T, stream *batch.Stream) (*batch.MicroBatch, testrows.Set) {
	t.Helper()
	mb, rows := nextBatch(t, stream)
	require.NoError(t, mb.Commit(t.Context()))
	return mb, rows
}

func merge(into, more testrows.Set) {
	for partition, records := range more {
		into[partition] = append(into[partition], records...)
	}
}

func count(rows testrows.Set) (total int) {
	for _, records := range rows {
		total += len(records)
	}
	return total
}

// follow commits micro-batches until it has as many rows as want, and demands exactly those.
func follow(t *testing.T, stream *batch.Stream, want testrows.Set) (gaps []offsetrange.Gap) {
	t.Helper()
	got := testrows.Set{}
	for count(got) < count(want) {
		mb, rows := commitNext(t, stream)
		merge(got, rows)
		gaps = append(gaps, mb.Gaps()...)
	}
	testrows.RequireSet(t, want, got)
	return gaps
}

// drainAvailable runs a stream until it ends, and gives each micro-batch's offset count.
func drainAvailable(t *testing.T, stream *batch.Stream) (got testrows.Set, sizes []int64, gaps []offsetrange.Gap) {
	t.Helper()
	got = testrows.Set{}
	for mb, err := range stream.All(within(t, patience)) {
		require.NoError(t, err)
		rows, err := testrows.Drain(mb)
		require.NoError(t, err)
		require.NoError(t, mb.Commit(t.Context()))
		merge(got, rows)
		sizes, gaps = append(sizes, mb.Plan().Offsets()), append(gaps, mb.Gaps()...)
	}
	return got, sizes, gaps
}

func requireNoBatch(t *testing.T, stream *batch.Stream) {
	t.Helper()
	_, err := stream.Next(within(t, 300*time.Millisecond))
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func isCaughtUp(stream *batch.Stream) bool {
	select {
	case <-stream.CaughtUp():
		return true
	default:
		return false
	}
}

func TestStreamHandsOutWhatArrivesOnce(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, written := fill(broker, 25, 0, 5)
	source := openSource(t, broker.Config())
	stream := openStream(t, source, whole(topic), batch.StreamOptions{DiscoveryInterval: time.Hour})
	assert.False(t, isCaughtUp(stream))
	require.Empty(t, follow(t, stream, written))
	assert.True(t, isCaughtUp(stream))

	// With no look-up for an hour, only a long poll can bring these.
	requireNoBatch(t, stream)
	for round := range 9 {
		partition := int32(round % 3)
		want := testrows.Set{tp(topic, partition): broker.Fill(topic, partition, 3, 3)}
		mb, rows := commitNext(t, stream)
		assert.EqualValues(t, round+1, mb.ID)
		testrows.RequireSet(t, want, rows)
	}
	assert.EqualValues(t, 30+27, source.Stats().Cluster.Total.Records, "something was fetched twice")
}

func TestWaitingStreamDoesNotSpin(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	source := openSource(t, broker.Config())
	stream := openStream(t, source, whole(broker.Topic(6)), batch.StreamOptions{})
	assert.True(t, isCaughtUp(stream), "empty partitions have nothing to catch up on")
	started := time.Now()
	requireNoBatch(t, stream)
	// Each of up to three brokers answers a long poll twice a second.
	assert.LessOrEqual(t, source.Stats().Cluster.Total.Fetches, 3*(2+int64(time.Since(started)/(500*time.Millisecond))))
}

func TestCommitNeedsTheWholeBatch(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, written := fill(broker, 30)
	query := whole(topic)
	query.BatchRows = 10
	stream := openStream(t, openSource(t, broker.Config()), query, batch.StreamOptions{})

	first, err := stream.Next(t.Context())
	require.NoError(t, err)
	require.True(t, first.Next())
	require.ErrorIs(t, first.Commit(t.Context()), batch.ErrIncomplete)
	_, err = stream.Next(t.Context())
	require.ErrorIs(t, err, batch.ErrNotCommitted)
	first.Close()
	require.ErrorIs(t, first.Commit(t.Context()), batch.ErrIncomplete)
	first.Abandon()

	ctx, cancel := context.WithCancel(t.Context())
	failed, err := stream.Next(ctx)
	require.NoError(t, err)
	cancel()
	_, err = testrows.Drain(failed)
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, failed.Commit(t.Context()), batch.ErrIncomplete)
	failed.Abandon()

	broker.Fill(topic, 0, 5, 5)
	again, rows := commitNext(t, stream)
	assert.Equal(t, []any{first.ID, first.Ranges, true}, []any{again.ID, again.Ranges, again.Replayed})
	testrows.RequireSet(t, written, rows)
	require.Error(t, again.Commit(t.Context()), "a second commit")
	stream.Close()
	_, err = stream.Next(t.Context())
	require.ErrorIs(t, err, batch.ErrStreamClosed)
}

func TestAvailableNowStopsAtTheEndItStartedWith(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, written := fill(broker, 15)
	options := batch.StreamOptions{AvailableNow: true, MaxOffsets: 5, MinOffsets: 5, Interval: time.Hour}
	stream := openStream(t, openSource(t, broker.Config()), whole(topic), options)
	broker.Fill(topic, 0, 10, 10)

	got, sizes, _ := drainAvailable(t, stream)
	testrows.RequireSet(t, written, got)
	assert.Equal(t, []int64{5, 5, 5}, sizes)
	_, err := stream.Next(t.Context())
	assert.Equal(t, io.EOF, err)
}

func TestMaxOffsetsIsExactAndReportsLag(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, written := fill(broker, 101, 11, 1)
	source := openSource(t, broker.Config())
	stream := openStream(t, source, whole(topic), batch.StreamOptions{AvailableNow: true, MaxOffsets: 10})
	lag := func(a, b, c int64) map[offsetrange.TopicPartition]int64 {
		return map[offsetrange.TopicPartition]int64{tp(topic, 0): a, tp(topic, 1): b, tp(topic, 2): c}
	}
	assert.Equal(t, lag(101, 11, 1), stream.Lag())
	first, got := commitNext(t, stream)
	assert.Equal(t, lag(93, 10, 0), first.Lag)
	assert.Equal(t, first.Lag, stream.Lag())

	rest, sizes, _ := drainAvailable(t, stream)
	merge(got, rest)
	testrows.RequireSet(t, written, got)
	assert.Equal(t, []int64{10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 3}, sizes)
	assert.EqualValues(t, 113, source.Stats().Cluster.Total.Records, "something was fetched twice")

	unlimited := openStream(t, source, whole(topic), batch.StreamOptions{MaxOffsets: math.MaxInt64})
	mb, _ := commitNext(t, unlimited)
	assert.Equal(t, lag(0, 0, 0), mb.Lag)
}

func TestPartitionsTakeTurnsUnderATinyLimit(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, _ := fill(broker, 100, 10, 10, 10, 10)
	stream := openStream(t, openSource(t, broker.Config()), whole(topic), batch.StreamOptions{MaxOffsets: 2})
	got := testrows.Set{}
	for range 5 {
		_, rows := commitNext(t, stream)
		merge(got, rows)
	}
	for partition := range int32(5) {
		assert.Len(t, got[tp(topic, partition)], 2)
	}
}

func TestMinOffsetsWaitsForEnoughOrForTheDelay(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, _ := fill(broker, 1)
	source := openSource(t, broker.Config())
	patient := openStream(t, source, whole(topic), batch.StreamOptions{MinOffsets: 10, MaxOffsets: 12})
	hurried := openStream(t, source, whole(topic), batch.StreamOptions{MinOffsets: 10, MaxDelay: 200 * time.Millisecond})
	commitNext(t, patient)
	before := time.Now()
	commitNext(t, hurried)

	broker.Fill(topic, 0, 9, 9)
	_, rows := commitNext(t, hurried)
	assert.Equal(t, 9, count(rows))
	assert.GreaterOrEqual(t, time.Since(before), 200*time.Millisecond)
	requireNoBatch(t, patient)

	broker.Fill(topic, 0, 6, 6)
	_, rows = commitNext(t, patient)
	assert.Equal(t, 12, count(rows))
}

func TestIntervalSpacesBatches(t *testing.T) {
	t.Parallel()
	const interval = 100 * time.Millisecond
	broker := testbroker.New(t)
	topic, written := fill(broker, 9)
	started := time.Now()
	stream := openStream(t, openSource(t, broker.Config()), whole(topic), batch.StreamOptions{Interval: interval, MaxOffsets: 3})
	follow(t, stream, written)
	assert.GreaterOrEqual(t, time.Since(started), 2*interval)
	requireNoBatch(t, stream)
	follow(t, stream, testrows.Set{tp(topic, 0): broker.Fill(topic, 0, 2, 2)})
}

func TestStreamStepsOverMarkersAndWaitsBehindAnOpenTransaction(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic := broker.Topic(1)
	committed, aborted, open := broker.Begin(), broker.Begin(), broker.Begin()
	want := committed.Produce(topic, 0, testbatch.Numbered(0, 2)...)
	committed.Commit()
	aborted.Produce(topic, 0, testbatch.Numbered(0, 3)...)
	aborted.Abort()
	want = append(want, broker.Fill(topic, 0, 2, 2)...)
	held := open.Produce(topic, 0, testbatch.Numbered(0, 1)...)

	// One offset at a time, a batch ends before, on and after each marker.
	stream := openStream(t, openSource(t, broker.Config()), whole(topic), batch.StreamOptions{MaxOffsets: 1})
	follow(t, stream, testrows.Set{tp(topic, 0): want})
	assert.True(t, isCaughtUp(stream))
	requireNoBatch(t, stream)
	open.Commit()
	follow(t, stream, testrows.Set{tp(topic, 0): held})
}

func TestCallerCanStorePositionsItself(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, written := fill(broker, 20, 20)
	source := openSource(t, broker.Config())
	mb, got := nextBatch(t, openStream(t, source, whole(topic), batch.StreamOptions{MaxOffsets: 15}))
	stored, err := json.Marshal(mb.Positions())
	require.NoError(t, err)

	options := batch.StreamOptions{AvailableNow: true}
	require.NoError(t, json.Unmarshal(stored, &options.Resume))
	query := whole(topic)
	query.From = offsetrange.AtLatest()
	rest, _, _ := drainAvailable(t, openStream(t, source, query, options))
	merge(got, rest)
	testrows.RequireSet(t, written, got)
}

func TestSplitStreamKeepsEveryOffset(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, written := fill(broker, 40, 3)
	query := whole(topic)
	query.MinPartitions = 5
	mb, got := commitNext(t, openStream(t, openSource(t, broker.Config()), query, batch.StreamOptions{}))
	assert.Len(t, mb.Ranges, 5)
	testrows.RequireSet(t, written, got)
}

func TestStreamRefusesSenselessOptions(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic := broker.Topic(1)
	source := openSource(t, broker.Config())
	for want, open := range map[string]struct {
		batch.Query
		batch.StreamOptions
	}{
		"above the maximum": {whole(topic), batch.StreamOptions{MinOffsets: 2, MaxOffsets: 1}},
		"negative":          {whole(topic), batch.StreamOptions{Interval: -1}},
		"has no end":        {Query: batch.Query{Topics: offsetrange.Topics(topic), Until: offsetrange.AtLatest()}},
		"does not exist":    {whole(topic, topic+"x"), batch.StreamOptions{Resume: offsetrange.Positions{tp(topic, 0): {}}}},
	} {
		_, err := source.Stream(t.Context(), open.Query, open.StreamOptions)
		require.ErrorIs(t, err, offsetrange.ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
}

func TestReplayDoesNotCatchUpWithANewPartition(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t)
	topic, _ := fill(broker, 5)
	dir, err := batch.OpenCheckpointDir(t.TempDir())
	require.NoError(t, err)
	defer dir.Close()
	source, options := openSource(t, broker.Config()), batch.StreamOptions{Checkpoint: dir}
	stream := openStream(t, source, whole(topic), options)
	nextBatch(t, stream)
	stream.Close()

	broker.AddPartitions(topic, 2)
	added := testrows.Set{tp(topic, 1): broker.Fill(topic, 1, 3, 3)}
	stream = openStream(t, source, whole(topic), options)
	commitNext(t, stream)
	assert.False(t, isCaughtUp(stream))
	follow(t, stream, added)
	assert.True(t, isCaughtUp(stream))
}
