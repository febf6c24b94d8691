package export_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
	"github.com/karrow-go/karrow/offsetrange"
)

func (j job) following(interval time.Duration) job {
	j.options.Follow, j.options.Interval = true, interval
	return j
}

func TestEachRunAddsWhatIsNew(t *testing.T) {
	j, store := newJob(t, 1), newMemory()
	j.fill(10)
	assert.EqualValues(t, 10, j.mustRun(store).Rows)
	before := store.snapshot()
	assert.Zero(t, j.mustRun(store))
	assert.Equal(t, before, store.snapshot())

	j.AddPartitions(j.topic, 2)
	j.fill(5, 7)
	assert.EqualValues(t, 12, j.mustRun(store).Rows)
	requireOnce(t, store, 15, 7)
	assert.Empty(t, testexport.Names(t, store, "_SUCCESS"))
}

func TestStartAtLatestIsFixedByTheFirstRun(t *testing.T) {
	j, store := newJob(t, 1), newMemory()
	j.query.From = offsetrange.AtLatest()
	j.fill(10)
	assert.Zero(t, j.mustRun(store))
	j.fill(1)
	j.mustRun(store)
	assert.Equal(t, []testexport.Place{{Offset: 10}}, testexport.Places(testexport.Rows(t, store)))
}

func TestLossBetweenRunsIsReportedOnce(t *testing.T) {
	j, store := newJob(t, 1), newMemory()
	j.fill(10)
	j.mustRun(store)
	j.RecreateTopic(j.topic, 1)
	j.fill(15)

	var loss *offsetrange.DataLossError
	require.ErrorAs(t, j.failure(store), &loss)
	assert.Equal(t, offsetrange.TopicReplaced, loss.Cause)

	j.query.AllowDataLoss = true
	summary := j.mustRun(store)
	assert.EqualValues(t, 15, summary.Rows)
	assert.Equal(t, []offsetrange.Gap{loss.Gap}, summary.Gaps)
	assert.Zero(t, j.mustRun(store))
}

func TestAbortedRecordsMoveThePositionWithoutAFile(t *testing.T) {
	j, store := newJob(t, 1), newMemory()
	transaction := j.Begin()
	transaction.Produce(j.topic, 0, testbroker.Record{Timestamp: 1})
	transaction.Abort()
	assert.Zero(t, j.mustRun(store))

	j.DeleteRecords(j.topic, 0, 2)
	j.fill(1)
	assert.EqualValues(t, 1, j.mustRun(store).Rows)
}

func values(t *testing.T, store export.Store) (all []any) {
	t.Helper()
	for _, row := range testexport.Rows(t, store) {
		all = append(all, row["value"])
	}
	return all
}

type object = map[string]any

func TestLearntTypesOnlyGainFields(t *testing.T) {
	j, store := newJob(t, 1).inferring(), newMemory()
	j.query.Convert.OnBadRecord = converter.Skip
	j.Produce(j.topic, 0, testbroker.Record{Timestamp: 1})
	j.mustRun(store)
	assert.NotContains(t, testexport.Rows(t, store)[0], "value", "it has no type yet")

	j.ProduceValues(j.topic, 0, `{"a":1}`)
	j.mustRun(store)
	j.ProduceValues(j.topic, 0, `{"b":"x"}`, `{"a":"text"}`)
	assert.EqualValues(t, 1, j.mustRun(store).Rejected)

	assert.Equal(t, []any{nil, object{"a": 1.0}, object{"a": nil, "b": "x"}}, values(t, store))
}

func TestDeclaredSchemaMayGainAndLoseFields(t *testing.T) {
	j, store := newJob(t, 1), newMemory()
	for _, ddl := range []string{"a INT", "b STRING, a INT"} {
		j.ProduceValues(j.topic, 0, `{"a":1,"b":"x"}`)
		j.decoding(ddl, converter.Fail).mustRun(store)
	}
	assert.Equal(t, []any{object{"a": 1.0}, object{"a": 1.0, "b": "x"}}, values(t, store))
	notices := j.noticing()
	j.decoding("a INT", converter.Fail).mustRun(store)
	assert.Equal(t, []string{"this run's schema lacks value.b, which earlier files have"}, *notices)
}

func TestQuietTopicIsPublishedOnTheTimerInOneFileADay(t *testing.T) {
	j, store := newJob(t, 1).following(time.Second), newMemory()
	j.options.PartitionBy = export.ByDate
	j.produce(0, 10_000, 0, func(i int) time.Time { return midnight.Add(time.Duration(i%2*2-1) * time.Minute) })
	published := make(chan struct{}, 1)
	j.options.OnProgress = func(p export.Progress) {
		if p.Committed.Rows == 10_000 {
			published <- struct{}{}
		}
	}

	finish := j.start(store)
	await(t, published)

	assert.Equal(t, map[string][]int{"date=2024-02-29": {5000}, "date=2024-03-01": {5000}}, rowsByFolder(t, store))
	assert.EqualValues(t, 2, finish().Files)
}

func TestFollowPublishesBySizeAndWhenStopped(t *testing.T) {
	j, store := newJob(t, 1).following(time.Hour).sized(16<<10), newMemory()
	j.fill(500)
	read := make(chan struct{}, 100)
	j.options.OnProgress = func(p export.Progress) {
		if p.Done == 500 {
			read <- struct{}{}
		}
	}
	finish := j.start(store)
	await(t, read)
	awaitRows(t, store, 300)

	assert.EqualValues(t, 500, finish().Rows)
	requireOnce(t, store, 500)
}

func TestFollowTakesNewRecordsFieldsAndPartitions(t *testing.T) {
	j, store := newJob(t, 1).following(20*time.Millisecond).inferring(), newMemory()
	finish := j.start(store)
	j.ProduceValues(j.topic, 0, `{"a":1}`)
	awaitRows(t, store, 1)
	j.AddPartitions(j.topic, 2)
	j.ProduceValues(j.topic, 1, `{"b":2}`)
	awaitRows(t, store, 2)
	finish()
	assert.Equal(t, []any{object{"a": 1.0}, object{"a": nil, "b": 2.0}}, values(t, store))
}

func TestRunThatIsUnderWayDoesNotNarrowTheSchema(t *testing.T) {
	j, store := newJob(t, 1), newMemory()
	old, upgraded := j.decoding("a INT", converter.Fail), j.decoding("a INT, b STRING", converter.Fail)
	j.ProduceValues(j.topic, 0, `{"a":1,"b":"x"}`)
	paused, gate := store.gated(t, "create", "_karrow/staging/")
	finish := old.start(paused)
	await(t, gate.reached)
	upgraded.mustRun(store)
	j.ProduceValues(j.topic, 0, `{"a":2,"b":"y"}`)
	gate.open()

	assert.EqualValues(t, 1, finish().Rows)
	requireOnce(t, store, 2)
	require.ErrorContains(t, j.decoding("a INT, b INT", converter.Skip).failure(store), "value.b is INT instead of the stored STRING")
}

func TestRunsThatAddClashingFieldsDoNotBothCommit(t *testing.T) {
	j, store := newJob(t, 1), newMemory()
	j.decoding("a INT", converter.Fail).mustRun(store)
	j.ProduceValues(j.topic, 0, `{"a":1}`)
	paused, gate := store.gated(t, "create", "_karrow/staging/")
	failure := make(chan error, 1)
	go func() { failure <- j.decoding("a INT, x INT", converter.Fail).failure(paused) }()
	await(t, gate.reached)
	j.decoding("a INT, x STRING", converter.Fail).mustRun(store)
	j.ProduceValues(j.topic, 0, `{"a":2}`)
	gate.open()

	err := await(t, failure)
	require.ErrorIs(t, err, export.ErrOtherJob)
	assert.ErrorContains(t, err, "value.x is INT instead of the stored STRING")
	requireOnce(t, store, 1)
}

func TestRunOfBadRecordsIsCommittedAsItGoes(t *testing.T) {
	for name, prepare := range map[string]func(job) job{
		"by size":      func(j job) job { return j.sized(4 << 10) },
		"on the timer": func(j job) job { return j.following(time.Nanosecond) },
	} {
		j, store := prepare(newJob(t, 1).decoding("n INT", converter.Skip)), newMemory()
		j.query.BatchRows = 50
		j.produce(0, 500, 1, every(time.Second))
		var before int
		last := make(chan struct{})
		j.query.Convert.OnSkip = func(bad *converter.BadRecordError) {
			if bad.Offset == 499 {
				before = len(testexport.Names(t, store, "_karrow/rejected/"))
				close(last)
			}
		}
		finish := j.start(store)
		await(t, last)
		finish()
		assert.Positive(t, before, name)
		requireOnce(t, store, 500)
	}
}

func TestRunOfBadRecordsEndsWithTheStore(t *testing.T) {
	j, store := newJob(t, 1).decoding("n INT", converter.Skip).sized(4<<10), newMemory()
	j.produce(0, 500, 1, every(time.Second))
	require.ErrorIs(t, j.failure(store.failing("create", commitName(3))), errStore)
	j.mustRun(store)
	requireOnce(t, store, 500)
}

// hanging is a store whose copies end only with their context.
type hanging struct {
	export.Store
	reached func()
}

func (h hanging) Copy(ctx context.Context, _, _ string) error {
	h.reached()
	<-ctx.Done()
	return ctx.Err()
}

func TestStopThatCutsPublishingShortIsTold(t *testing.T) {
	t.Parallel()
	j, store := newJob(t, 1), newMemory()
	j.fill(5)
	reached := make(chan struct{})
	finish := j.following(time.Millisecond).start(hanging{store, func() { close(reached) }})
	await(t, reached)

	assert.True(t, finish().Unpublished)
	assert.Zero(t, j.mustRun(store))
	requireOnce(t, store, 5)
}

func TestLearningTypesFetchesNothingTwice(t *testing.T) {
	j, store := newJob(t, 1).following(20*time.Millisecond).inferring(), newMemory()
	j.ProduceValues(j.topic, 0, `{"a":1}`, `{"a":1.5}`)
	finish := j.start(store)
	awaitRows(t, store, 2)
	j.ProduceValues(j.topic, 0, `{"a":2}`)
	awaitRows(t, store, 3)
	j.ProduceValues(j.topic, 0, `{"a":3,"b":true}`)
	awaitRows(t, store, 4)
	finish()
	assert.Equal(t, object{"a": 3.0, "b": true}, values(t, store)[3])
	assert.EqualValues(t, 4, j.source.Stats().Cluster.Total.Records)
}
