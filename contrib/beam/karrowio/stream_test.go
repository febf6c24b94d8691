package karrowio

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

// A checkpoint is all that a runner keeps of a DoFn without an end.
type checkpoint struct {
	Cursor    cursor
	Watermark int64
}

// following plays the runner for one partition.
type following struct {
	*followFn
	checkpoint
	t       *testing.T
	topic   string
	offsets []int64
	gaps    []offsetrange.Gap
	schema  *arrow.Schema
}

func discover(t *testing.T, fn *discoverFn, from *checkpoint) (found []cursor) {
	tracker, w := fn.CreateTracker(from.Cursor), fn.CreateWatermarkEstimator(from.Watermark)
	_, err := fn.ProcessElement(t.Context(), w, tracker, nil, func(at beam.EventTime, c cursor) {
		assert.Equal(t, from.Watermark, at.Milliseconds())
		found = append(found, shipped(t, c))
	}, nil)
	require.NoError(t, err)
	*from = takeCheckpoint(t, tracker, w)
	return found
}

func takeCheckpoint(t *testing.T, tracker *cursorTracker, w *watermark) checkpoint {
	_, residual, err := tracker.TrySplit(0)
	require.NoError(t, err)
	require.True(t, tracker.IsDone())
	return shipped(t, checkpoint{residual.(cursor), w.CurrentWatermark().UnixMilli()})
}

func follows(t *testing.T, broker *testbroker.Broker) *following {
	topic := broker.Topic(1, "retention.ms=-1")
	j := job{source: open(t, broker), query: batch.Query{Topics: offsetrange.Topics(topic), MaxRecordsPerPartition: 30}}
	j.query.BatchRows, j.query.Convert.Columns = 7, []string{"offset", "value"}
	found := discover(t, &discoverFn{Job: j}, &checkpoint{})
	require.Len(t, found, 1)
	options := StreamOptions{Lateness: time.Second, IdleAfter: time.Hour, PollInterval: time.Second}
	return &following{followFn: &followFn{j, options}, checkpoint: checkpoint{Cursor: found[0]}, t: t, topic: topic}
}

// round keeps a bundle's output and its checkpoint together, or neither.
func (f *following) round(keep bool) (hasMore bool, err error) {
	tracker, w := f.CreateTracker(f.Cursor), f.CreateWatermarkEstimator(f.Watermark)
	after := *f
	next, err := f.ProcessElement(f.t.Context(), w, tracker, cursor{}, func(at beam.EventTime, record arrow.Record) {
		assert.Equal(f.t, f.Watermark, at.Milliseconds())
		_, residual, _ := tracker.TrySplit(0)
		assert.Nil(f.t, residual, "a round is not split")
		after.offsets, after.schema = append(after.offsets, record.Column(0).(*array.Int64).Int64Values()...), record.Schema()
	}, func(_ beam.EventTime, gap offsetrange.Gap) { after.gaps = append(after.gaps, gap) })
	if err != nil || !keep {
		return true, err
	}
	after.checkpoint = takeCheckpoint(f.t, tracker, w)
	*f = after
	return next.ResumeDelay() == 0, nil
}

func (f *following) catchUp() {
	for hasMore := true; hasMore; {
		var err error
		hasMore, err = f.round(true)
		require.NoError(f.t, err)
	}
}

func offsetsIn(from, until int64) (offsets []int64) {
	for offset := from; offset < until; offset++ {
		offsets = append(offsets, offset)
	}
	return offsets
}

func TestStreamGoesOnFromCheckpointsThroughFailedBundles(t *testing.T) {
	broker := testbroker.New(t)
	f, random := follows(t, broker), rand.New(rand.NewPCG(1, 0))
	for range 10 {
		broker.Fill(f.topic, 0, 50, 25)
		for range 3 {
			_, err := f.round(random.IntN(2) == 0)
			require.NoError(t, err)
		}
	}
	f.catchUp()
	assert.Equal(t, offsetsIn(0, 500), f.offsets)

	f.Cursor.Ended = true
	_, err := f.round(true)
	require.ErrorContains(t, err, "would be missing")
}

func TestWatermarkFollowsStampsAndThenTheClock(t *testing.T) {
	broker := testbroker.New(t)
	f := follows(t, broker)
	stamp := time.Now().Add(-24 * time.Hour).UnixMilli()
	broker.Produce(f.topic, 0, testbroker.Record{Timestamp: stamp}, testbroker.Record{Timestamp: stamp - 5000})
	transaction := broker.Begin()
	transaction.Produce(f.topic, 0, testbroker.Record{Timestamp: stamp + 7000})
	for range 2 {
		f.catchUp()
		assert.Equal(t, stamp-1000, f.Watermark, "a partition with an open transaction is not idle")
	}

	transaction.Commit()
	f.catchUp()
	assert.Equal(t, stamp+6000, f.Watermark)
	f.catchUp()
	assert.WithinDuration(t, time.Now().Add(-time.Hour), time.UnixMilli(f.Watermark), time.Minute)

	broker.Produce(f.topic, 0, testbroker.Record{Timestamp: time.Now().Add(30 * time.Minute).UnixMilli()})
	f.catchUp()
	assert.WithinDuration(t, time.Now(), time.UnixMilli(f.Watermark), time.Minute, "never ahead of the clock")
}

func TestStreamNoticesLossBetweenCheckpoints(t *testing.T) {
	broker := testbroker.New(t)
	f := follows(t, broker)
	broker.Fill(f.topic, 0, 10, 10)
	f.catchUp()
	broker.RecreateTopic(f.topic, 1)
	broker.Fill(f.topic, 0, 10, 10)
	_, err := f.round(true)
	var loss *offsetrange.DataLossError
	require.ErrorAs(t, err, &loss)

	f.Job.query.AllowDataLoss = true
	f.catchUp()
	broker.DeleteTopic(f.topic)
	f.catchUp()
	f.catchUp()
	broker.CreateTopic(f.topic, 1)
	broker.Fill(f.topic, 0, 10, 10)
	broker.DeleteRecords(f.topic, 0, 4)
	f.catchUp()
	assert.Equal(t, append(append(offsetsIn(0, 10), offsetsIn(0, 10)...), offsetsIn(4, 10)...), f.offsets)
	var causes []offsetrange.Cause
	for _, gap := range f.gaps {
		causes = append(causes, gap.Cause)
	}
	assert.Equal(t, []offsetrange.Cause{offsetrange.TopicReplaced, offsetrange.PartitionDeleted, offsetrange.RecordsDeleted}, causes)
}

func TestLearntTypesGrowAndSurviveCheckpoints(t *testing.T) {
	broker := testbroker.New(t)
	f := follows(t, broker)
	f.Job.query.Convert.Value = fromjson.Infer(fromjson.Options{})
	for _, value := range []string{`{"a": 1}`, `{"b": "x"}`} {
		broker.ProduceValues(f.topic, 0, value)
		f.catchUp()
	}
	assert.Equal(t, "struct<a: int64, b: utf8>", fmt.Sprint(f.schema.Field(1).Type))
}

func TestOnlyTheFirstPartitionsStartAtLatest(t *testing.T) {
	broker := testbroker.New(t)
	topic := broker.Topic(1)
	broker.Fill(topic, 0, 10, 10)
	fn := &discoverFn{Job: job{source: open(t, broker), query: batch.Query{Topics: offsetrange.Topics(topic), From: offsetrange.AtLatest()}}}
	var known checkpoint
	found := discover(t, fn, &known)
	assert.Empty(t, discover(t, fn, &known))
	broker.AddPartitions(topic, 2)
	broker.Fill(topic, 1, 5, 5)
	found = append(found, discover(t, fn, &known)...)
	require.Len(t, found, 2)

	fn.Job.query.Convert.Columns = []string{"offset"}
	for i, want := range [][]int64{nil, offsetsIn(0, 5)} {
		f := following{followFn: &followFn{fn.Job, StreamOptions{PollInterval: time.Second}}, checkpoint: checkpoint{Cursor: found[i]}, t: t}
		f.catchUp()
		assert.Equal(t, want, f.offsets)
	}
}
