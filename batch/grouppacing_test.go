package batch_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
)

func TestGroupStartsSmallUnlessToldASize(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := testrows.Set{tp(topic, 0): b.Fill(topic, 0, 3000, 1000)}
	source := openSource(t, b.Config())
	for maxOffsets, want := range map[int64][]int64{0: {500, 2500}, 2000: {2000, 1000}} {
		options := availableInGroup(testbroker.Name())
		options.MaxOffsets = maxOffsets
		rows, sizes, _ := drainAvailable(t, openStream(t, source, whole(topic), options))
		testrows.RequireSet(t, written, rows)
		assert.Equal(t, want, sizes)
	}

	hourly := inGroup(testbroker.Name())
	hourly.Interval = time.Hour
	follow(t, openStream(t, source, whole(topic), hourly), written)
}

func TestSmallFirstMicroBatchHasTheBacklogsFields(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.ProduceValues(topic, 0, append(slices.Repeat([]string{`{"n":1}`}, 600), `{"n":0.5,"late":true}`)...)
	query := whole(topic)
	query.Convert.Value = fromjson.Infer(fromjson.Options{})
	mb, err := openStream(t, openSource(t, b.Config()), query, inGroup(testbroker.Name())).Next(within(t, patience))
	require.NoError(t, err)
	assert.EqualValues(t, 500, mb.Plan().Offsets())
	assert.ElementsMatch(t, []string{"n float64", "late bool"}, valueFields(mb))
}

func TestGroupTakesLessAfterAnEvictionAndFailsAtOneRecord(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic, written := fill(b, 10)
	source, options := openSource(t, b.Config()), availableInGroup(testbroker.Name())
	options.Group.MaxPollInterval = 1200 * time.Millisecond
	stream := openStream(t, source, whole(topic), options)

	for _, want := range []int64{5, 1, 1} {
		mb, _ := nextBatch(t, stream)
		require.Equal(t, want, mb.Plan().Offsets())
		handedOut := time.Now()
		require.Eventually(t, func() bool {
			return source.Stats().Groups[0].Owned == 0 && time.Since(handedOut) > options.Group.MaxPollInterval
		}, patience, 5*time.Millisecond)
		require.ErrorAs(t, mb.Commit(t.Context()), new(*group.LostError))
	}
	_, err := stream.Next(within(t, patience))
	require.ErrorIs(t, err, batch.ErrPollIntervalTooShort)
	require.ErrorContains(t, err, "max.poll.interval.ms")

	rows, _, _ := drainAvailable(t, stream)
	testrows.RequireSet(t, written, rows)
}
