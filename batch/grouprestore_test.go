package batch_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

// pollInterval is the group's limit in the tests of slow states.
const pollInterval = 2 * time.Second

// slowOpener takes a fifth of pollInterval to open a partition.
type slowOpener struct {
	*ledger
	opens int
}

func (s *slowOpener) Open(ctx context.Context, partition offsetrange.TopicPartition) (offsetrange.Position, error) {
	s.opens++
	time.Sleep(pollInterval / 5)
	return s.ledger.Open(ctx, partition)
}

func TestSlowOpensTogetherMayExceedThePollInterval(t *testing.T) {
	t.Parallel()
	testbroker.InFakeTime(t, func(t *testing.T, b *testbroker.Broker) {
		topic, written := fill(b, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)
		options, state := withLedger(testbroker.Name(), false)
		slow := &slowOpener{ledger: state}
		options.State, options.Group.MaxPollInterval = slow, pollInterval
		follow(t, openStream(t, openSource(t, b.Config()), whole(topic), options), written)
		assert.Equal(t, len(written), slow.opens)
	})
}

func TestSlowSliceMayExceedThePollInterval(t *testing.T) {
	t.Parallel()
	testbroker.InFakeTime(t, func(t *testing.T, b *testbroker.Broker) {
		source, id, topic, written := committedTopicOn(t, b)
		options, state := withLedger(id, false)
		options.Group.MaxPollInterval = pollInterval
		state.onRestore = func() error { time.Sleep(pollInterval / 10); return nil } // 20 records take twice the interval
		query := whole(topic)
		query.BatchRows = 1
		_, rows := commitNext(t, openStream(t, source, query, options))
		merge(state.records, rows)
		testrows.RequireSet(t, written, state.records)
		assert.Zero(t, source.Stats().Groups[0].Lost)
	})
}

func TestEarliestStateWhoseCommitWasOvertaken(t *testing.T) {
	t.Parallel()
	b, source, id, topic, written := committedTopic(t)
	b.DeleteRecords(topic, 0, 22)
	want := offsetrange.Gap{TopicPartition: tp(topic, 0), From: 20, Until: 22, Cause: offsetrange.RecordsDeleted}
	options, state := withLedger(id, false)
	state.from.Offset = offsetrange.Earliest
	query := whole(topic)
	strict := openStream(t, source, query, options)
	_, err := strict.Next(within(t, patience))
	assert.Equal(t, &offsetrange.DataLossError{Gap: want}, err)
	strict.Close()

	query.AllowDataLoss = true
	gaps := follow(t, openStream(t, source, query, options), testrows.Set{tp(topic, 0): written[tp(topic, 0)][22:]})
	assert.Equal(t, []offsetrange.Gap{want}, gaps)
}

func TestEarliestWarmUpWhoseCommitWasOvertakenIsPromoted(t *testing.T) {
	t.Parallel()
	b, id := testbroker.New(t), testbroker.Name()
	topic, written := fill(b, 10, 10)
	options, _ := withLedger(id, true)
	old := openStream(t, openSource(t, b.Config()), whole(topic), options)
	follow(t, old, written)
	for partition := range int32(2) {
		b.Fill(topic, partition, 10, 1)
		b.DeleteRecords(topic, partition, 15)
	}
	options, state := withLedger(id, true)
	state.from.Offset = offsetrange.Earliest
	source, query := openSource(t, b.Config()), whole(topic)
	query.AllowDataLoss = true
	promoted := nextInBackground(t, openStream(t, source, query, options))
	// The old owner does not poll, so its commits stay behind the log's start.
	require.Eventually(t, func() bool { return source.Stats().Groups[0].Rebalances > 1 }, patience, time.Millisecond)
	old.Close()
	mb, err := promoted()
	require.NoError(t, err)
	require.NotEmpty(t, mb.Gaps())
	assert.EqualValues(t, 10, mb.Gaps()[0].From)
}

func TestEarliestStateFollowsRetention(t *testing.T) {
	t.Parallel()
	for _, midway := range []bool{false, true} {
		for _, allowLoss := range []bool{false, true} {
			t.Run(fmt.Sprint("midway ", midway, " allowed ", allowLoss), func(t *testing.T) {
				t.Parallel()
				testbroker.InFakeTime(t, func(t *testing.T, b *testbroker.Broker) {
					source, id, topic, written := committedTopicOn(t, b)
					options, state := withLedger(id, false)
					state.from.Offset = offsetrange.Earliest
					query := whole(topic)
					query.AllowDataLoss, query.BatchRows, query.DisableConsumerReuse = allowLoss, 1, true
					stream := openStream(t, source, query, options)
					if midway {
						state.onRestore = func() error {
							state.onRestore = nil
							b.DeleteRecords(topic, 0, 5)
							time.Sleep(pollInterval) // which ends any slice
							return nil
						}
					} else {
						b.DeleteRecords(topic, 0, 5)
					}
					mb, _ := nextBatch(t, stream)
					assert.Empty(t, mb.Gaps())
					testrows.RequireRecords(t, written[tp(topic, 0)][5:20], state.records[tp(topic, 0)])
				})
			})
		}
	}
}

func TestStreamInLineForAWarmUpWaitsForItsPartition(t *testing.T) {
	t.Parallel()
	b, id := testbroker.New(t), testbroker.Name()
	topic, written := fill(b, 10, 10, 10)
	open := func(availableNow bool) *batch.Stream {
		options, _ := withLedger(id, true)
		options.AvailableNow, options.Group.WarmUps.Max = availableNow, 1
		return openStream(t, openSource(t, b.Config()), whole(topic), options)
	}
	old := open(false)
	follow(t, old, written)
	warming, queued := open(false), open(true)
	requireNoBatch(t, queued)
	assert.False(t, isCaughtUp(queued))

	nextInBackground(t, old)
	nextInBackground(t, warming)
	_, err := queued.Next(within(t, patience))
	require.ErrorIs(t, err, io.EOF)
	assert.Len(t, queued.Lag(), 1)
}
