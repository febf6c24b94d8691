package batch_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

// ledger is a state that holds every record, so that any hole or repeat shows.
type ledger struct {
	from      offsetrange.Position
	onRestore func() error
	records   testrows.Set
}

func (l *ledger) Open(_ context.Context, partition offsetrange.TopicPartition) (offsetrange.Position, error) {
	if _, open := l.records[partition]; open {
		return l.from, fmt.Errorf("%v is open already", partition)
	}
	l.records[partition] = nil
	return l.from, nil
}

func (l *ledger) Restore(_ context.Context, _ offsetrange.TopicPartition, record arrow.Record) error {
	if l.records.Add(record); l.onRestore != nil {
		return l.onRestore()
	}
	return nil
}

func (l *ledger) Drop(partition offsetrange.TopicPartition) { delete(l.records, partition) }

func withLedger(id string, warmUps bool) (batch.StreamOptions, *ledger) {
	options, state := inGroup(id), &ledger{records: testrows.Set{}}
	options.State, options.Group.WarmUps = state, group.WarmUps{Enabled: warmUps, AcceptableLag: 5}
	return options, state
}

// committedTopic has 20 records that a group has committed, and 5 more.
func committedTopic(t *testing.T) (b *testbroker.Broker, source *batch.Source, id, topic string, written testrows.Set) {
	b = testbroker.New(t)
	source, id, topic, written = committedTopicOn(t, b)
	return b, source, id, topic, written
}

func committedTopicOn(t *testing.T, b *testbroker.Broker) (source *batch.Source, id, topic string, written testrows.Set) {
	id = testbroker.Name()
	topic, written = fill(b, 20)
	source = openSource(t, b.Config())
	stream := openStream(t, source, whole(topic), inGroup(id))
	follow(t, stream, written)
	stream.Close()
	merge(written, testrows.Set{tp(topic, 0): b.Fill(topic, 0, 5, 5)})
	return source, id, topic, written
}

func TestStateIsRestoredToTheCommitAfterEachSetback(t *testing.T) {
	t.Parallel()
	_, source, id, topic, written := committedTopic(t)
	options, state := withLedger(id, false)
	stream := openStream(t, source, whole(topic), options)

	full := errors.New("disk full")
	state.onRestore = func() error { return full }
	_, err := stream.Next(t.Context())
	require.ErrorIs(t, err, full)
	state.onRestore = nil
	for range 2 {
		mb, rows := nextBatch(t, stream)
		merge(state.records, rows)
		testrows.RequireSet(t, written, state.records)
		mb.Abandon()
		assert.Empty(t, state.records)
	}
}

func TestStateStartsWhereItSays(t *testing.T) {
	t.Parallel()
	b, source, id, topic, written := committedTopic(t)
	b.DeleteRecords(topic, 0, 10)
	restore := func(from int64, allowLoss bool) (restored int, gaps []offsetrange.Gap, err error) {
		options, state := withLedger(id, false)
		query := whole(topic)
		state.from.Offset, query.AllowDataLoss = from, allowLoss
		stream, err := source.Stream(t.Context(), query, options)
		if err != nil {
			return 0, nil, err
		}
		defer func() { stream.Close(); assert.Empty(t, state.records) }()
		mb, err := stream.Next(within(t, patience))
		if err != nil {
			return 0, nil, err
		}
		restored = count(state.records)
		testrows.RequireRecords(t, written[tp(topic, 0)][20-restored:20], state.records[tp(topic, 0)])
		return restored, mb.Gaps(), nil
	}
	for from, want := range map[int64]int{offsetrange.Earliest: 10, 15: 5} {
		restored, gaps, err := restore(from, false)
		require.NoError(t, err)
		assert.Equal(t, want, restored)
		assert.Empty(t, gaps)
	}
	_, _, err := restore(21, false)
	assert.ErrorContains(t, err, "past the group's committed offset")
	_, _, err = restore(0, false)
	assert.ErrorAs(t, err, new(*offsetrange.DataLossError))
	_, gaps, err := restore(0, true)
	require.NoError(t, err)
	assert.Equal(t, []offsetrange.Gap{{TopicPartition: tp(topic, 0), Until: 10, Cause: offsetrange.RecordsDeleted}}, gaps)
}

func TestOldOwnerServesUntilTheWarmUpHasCaughtUp(t *testing.T) {
	t.Parallel()
	b, id := testbroker.New(t), testbroker.Name()
	topic, written := fill(b, 50, 50)
	produce := func() testrows.Set {
		more := testrows.Set{tp(topic, 0): b.Fill(topic, 0, 3, 3), tp(topic, 1): b.Fill(topic, 1, 3, 3)}
		merge(written, more)
		return more
	}
	options, _ := withLedger(id, true)
	old := openStream(t, openSource(t, b.Config()), whole(topic), options)
	follow(t, old, written)

	options, state := withLedger(id, true)
	restoring, goOn := make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(goOn) })
	defer release()
	state.onRestore = sync.OnceValue(func() error { close(restoring); <-goOn; return nil })
	source := openSource(t, b.Config())
	promoted := nextInBackground(t, openStream(t, source, whole(topic), options))
	<-restoring
	follow(t, old, produce())
	assert.Zero(t, source.Stats().Groups[0].Commits, "a warm-up never commits")

	release()
	nextInBackground(t, old)
	require.Eventually(t, func() bool { return source.Stats().Groups[0].Owned == 1 }, patience, time.Millisecond)
	produce()
	mb, err := promoted()
	require.NoError(t, err)
	moved := mb.Ranges[0].TopicPartition
	assert.EqualValues(t, 53, mb.Ranges[0].From)
	testrows.RequireSet(t, testrows.Set{moved: written[moved][:53]}, state.records)
	assert.EqualValues(t, 1, source.Stats().Groups[0].Promotions)
}

// output is where the copies of a service put each record's offset.
type output struct {
	mu      sync.Mutex
	offsets map[offsetrange.TopicPartition][]int64
	total   int
}

func (o *output) add(rows testrows.Set) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for partition, records := range rows {
		o.offsets[partition] = append(o.offsets[partition], testrows.Offsets(records)...)
	}
	o.total += count(rows)
}

func (o *output) count() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.total
}

// serve demands that a partition's state is exactly its records before each micro-batch.
func serve(ctx context.Context, stream *batch.Stream, state *ledger, rng *rand.Rand, out *output) error {
	defer stream.Close()
	for mb, err := range stream.All(ctx) {
		if err != nil {
			return err
		}
		for _, r := range mb.Ranges {
			if held := testrows.Offsets(state.records[r.TopicPartition]); int64(len(held)) != r.From || !counts(held) {
				return fmt.Errorf("%v comes to a state of %v", r, held)
			}
		}
		rows, err := testrows.Drain(mb)
		if err != nil {
			return err
		}
		if merge(state.records, rows); rng.IntN(15) == 0 {
			mb.Abandon()
			continue
		}
		out.add(rows)
		if err := mb.Commit(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func counts(offsets []int64) bool {
	for i, offset := range offsets {
		if offset != int64(i) {
			return false
		}
	}
	return true
}

func TestStateAfterAnyHandOverIsThatOfUninterruptedWork(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			const partitions = 6
			b, id, rng := testbroker.New(t), testbroker.Name(), rand.New(rand.NewPCG(seed, 0))
			topic, out, produced := b.Topic(partitions), &output{offsets: map[offsetrange.TopicPartition][]int64{}}, 0
			source := openSource(t, b.Config())
			var stops []func()
			start := func(copySeed uint64) {
				options, state := withLedger(id, seed > 0)
				options.MaxOffsets = 20
				stream := openStream(t, source, whole(topic), options)
				ctx, cancel := context.WithCancel(t.Context())
				var serving sync.WaitGroup
				serving.Go(func() {
					assert.ErrorIs(t, serve(ctx, stream, state, rand.New(rand.NewPCG(seed, copySeed)), out), context.Canceled)
				})
				stops = append(stops, func() { cancel(); serving.Wait() })
				t.Cleanup(stops[len(stops)-1])
			}
			produce := func() {
				b.Fill(topic, rng.Int32N(partitions), 10, 5)
				produced += 10
			}
			for event := range uint64(6) {
				if len(stops) < 2 || len(stops) == 2 && rng.IntN(2) == 0 {
					start(event)
				} else {
					leaver := rng.IntN(len(stops))
					stops[leaver]()
					stops = append(stops[:leaver], stops[leaver+1:]...)
				}
				for deadline := time.Now().Add(patience); !shared(source, partitions) && !t.Failed(); time.Sleep(10 * time.Millisecond) {
					require.True(t, time.Now().Before(deadline), "no balance")
					produce()
				}
				produce()
			}
			require.Eventually(t, func() bool { return out.count() >= produced || t.Failed() }, patience, time.Millisecond)
			for _, stop := range stops {
				stop()
			}
			assert.Equal(t, produced, out.count())
			for partition, offsets := range out.offsets {
				assert.True(t, counts(offsets), "%v: %v", partition, offsets)
			}
		})
	}
}

func shared(source *batch.Source, partitions int) bool {
	members := source.Stats().Groups
	for _, member := range members {
		if member.Owned != partitions/len(members) {
			return false
		}
	}
	return true
}

func TestStateOfADeletedTopicIsDropped(t *testing.T) {
	t.Parallel()
	b, source, id, topic, _ := committedTopic(t)
	options, state := withLedger(id, false)
	options.DiscoveryInterval, options.Group.DiscoveryInterval = quickDiscovery, time.Hour // The stream notices before the group.
	stream := openStream(t, source, tolerant(whole(topic)), options)
	commitNext(t, stream)
	b.DeleteTopic(topic)
	mb, _ := commitNext(t, stream)
	require.Len(t, mb.Gaps(), 1)
	stream.Close()
	assert.Empty(t, state.records)
}
