package reader_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

var tolerant = reader.Options{AllowDataLoss: true}

// requireSurvivors demands a read that ended well, with exactly these records and gaps.
func (o outcome) requireSurvivors(t *testing.T, want []testbatch.Record, gaps ...offsetrange.Gap) {
	t.Helper()
	require.NoError(t, o.err)
	require.Equal(t, gaps, o.gaps)
	testrows.RequireRecords(t, want, o.records)
}

func TestRecordsDeletedBeforeTheRead(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := b.Fill(topic, 0, 100, 20)
	b.DeleteRecords(topic, 0, 50) // inside a batch, which the broker still sends whole
	pool := openPool(t, b.Config(), consumerpool.Config{})
	lost := gap(topic, 10, 50, offsetrange.RecordsDeleted)

	t.Run("fail by default", func(t *testing.T) {
		got := read(t, pool, span(topic, 10, 100), reader.Options{})
		assert.Equal(t, lost, got.requireLoss(t))
		assert.ErrorContains(t, got.err, topic+"-0")
		assert.ErrorContains(t, got.err, "[10, 50)")
		assert.Empty(t, got.records)
	})
	t.Run("resume at the first survivor on request", func(t *testing.T) {
		read(t, pool, span(topic, 10, 100), tolerant).requireSurvivors(t, written[50:], lost)
		read(t, pool, span(topic, 10, latest), tolerant).requireSurvivors(t, written[50:], lost)
	})
	t.Run("a gap never reaches outside the range", func(t *testing.T) {
		got := read(t, pool, span(topic, 10, 30), tolerant)
		got.requireSurvivors(t, nil, gap(topic, 10, 30, offsetrange.RecordsDeleted))
		assert.EqualValues(t, 30, got.position.Offset)
	})
	t.Run("ranges that miss nothing are not loss", func(t *testing.T) {
		read(t, pool, span(topic, 50, 100), reader.Options{}).requireComplete(t, written[50:])
		read(t, pool, span(topic, 20, 20), reader.Options{}).requireComplete(t, nil)
	})
}

func TestRecordsDeletedDuringTheRead(t *testing.T) {
	t.Parallel()
	overtake := func(t *testing.T, options reader.Options) (string, []testbatch.Record, outcome) {
		t.Helper()
		b := testbroker.New(t)
		topic := b.Topic(1)
		written := b.Fill(topic, 0, 300, 10)
		return topic, written, readWith(t, openPool(t, b.Config(), oneBatchAtATime), span(topic, 10, 300), options, func() {
			b.DeleteRecords(topic, 0, 255)
		})
	}

	t.Run("fail by default", func(t *testing.T) {
		topic, written, got := overtake(t, reader.Options{})
		reached := got.position.Offset
		assert.Equal(t, gap(topic, reached, 255, offsetrange.RecordsDeleted), got.requireLoss(t))
		testrows.RequireRecords(t, written[10:reached], got.records)
	})
	t.Run("resume at the first survivor on request", func(t *testing.T) {
		topic, written, got := overtake(t, tolerant)
		require.Len(t, got.gaps, 1, got.err)
		reached := got.gaps[0].From
		got.requireSurvivors(t, slices.Concat(written[10:reached], written[255:]), gap(topic, reached, 255, offsetrange.RecordsDeleted))
	})
}

func TestEachOfSeveralGapsIsReported(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	log := f.Script(batchesOf(0, 300)...)
	log.SetStart(20)

	got := readWith(t, openPool(t, f.Config(), oneBatchAtATime), span(log.Topic, 0, 350), tolerant, func() { log.SetStart(250) })

	require.NoError(t, got.err)
	reached := 20 + int64(len(got.records)) - 50
	assert.ElementsMatch(t, []offsetrange.Gap{
		gap(log.Topic, 0, 20, offsetrange.RecordsDeleted),
		gap(log.Topic, reached, 250, offsetrange.RecordsDeleted),
		gap(log.Topic, 300, 350, offsetrange.PastLogEnd),
	}, got.gaps)
	testrows.RequireRecords(t, append(testbatch.Numbered(20, reached), testbatch.Numbered(250, 300)...), got.records)
}

func TestRangePastTheEndOfTheLogIsLossWithoutWaiting(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	written := b.Fill(topic, 0, 10, 10)
	pool := openPool(t, b.Config(), consumerpool.Config{})

	for _, from := range []int64{0, 10, 15} {
		lost := gap(topic, max(from, 10), 20, offsetrange.PastLogEnd)
		assert.Equal(t, lost, read(t, pool, span(topic, from, 20), reader.Options{}).requireLoss(t))
		read(t, pool, span(topic, from, 20), tolerant).requireSurvivors(t, testrows.Between(written, from, 20), lost)
	}
	assert.Equal(t, offsetrange.PastLogEnd, read(t, pool, span(topic, 15, latest), reader.Options{}).requireLoss(t).Cause)
}

func resumeAt(topic string, position offsetrange.Position) offsetrange.Range {
	return offsetrange.Between(partition0(topic), position, offsetrange.Position{Offset: latest})
}

func TestRecreatedTopicIsNoticedHoweverLongItIs(t *testing.T) {
	t.Parallel()
	for name, count := range map[string]int{"shorter": 20, "as long": 100, "longer": 150} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := testbroker.New(t)
			topic := b.Topic(1)
			b.Fill(topic, 0, 100, 50)
			warm := openPool(t, b.Config(), consumerpool.Config{})
			saved := read(t, warm, whole(topic), reader.Options{}).position
			b.RecreateTopic(topic, 1)
			fresh := b.Produce(topic, 0, testrows.Sized(count, 3)...)

			for _, pool := range []*consumerpool.Pool{warm, openPool(t, b.Config(), consumerpool.Config{})} {
				got := read(t, pool, resumeAt(topic, saved), reader.Options{})
				assert.Equal(t, offsetrange.TopicReplaced, got.requireLoss(t).Cause)
				assert.Empty(t, got.records)

				got = read(t, pool, resumeAt(topic, saved), tolerant)
				got.requireSurvivors(t, fresh, gap(topic, 100, latest, offsetrange.TopicReplaced))
				assert.Equal(t, offsetrange.TopicID(b.TopicID(topic)), got.position.TopicID)
			}
		})
	}
}

func TestPrefetchOfADeletedTopicIsNotServedForItsSuccessor(t *testing.T) {
	t.Parallel()
	b := testbroker.New(t)
	topic := b.Topic(1)
	old := b.Fill(topic, 0, 100, 100)
	pool := openPool(t, b.Config(), consumerpool.Config{})
	read(t, pool, span(topic, 0, 10), reader.Options{}).requireComplete(t, old[:10])

	b.RecreateTopic(topic, 1)
	fresh := b.Produce(topic, 0, testrows.Sized(100, 3)...)

	read(t, pool, span(topic, 10, latest), reader.Options{}).requireComplete(t, fresh[10:])
}

func TestTopicThatVanishesDuringTheRead(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		recreate, tolerate bool
	}{
		"deleted":               {false, false},
		"deleted, tolerated":    {false, true},
		"re-created":            {true, false},
		"re-created, tolerated": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := testbroker.New(t)
			topic := b.Topic(1)
			written := b.Fill(topic, 0, 300, 10)
			cause := offsetrange.PartitionDeleted

			options := reader.Options{AllowDataLoss: tc.tolerate}
			got := readWith(t, openPool(t, b.Config(), oneBatchAtATime), span(topic, 0, 300), options, func() {
				if b.DeleteTopic(topic); tc.recreate {
					cause = offsetrange.TopicReplaced
					b.CreateTopic(topic, 1)
					b.Produce(topic, 0, testrows.Sized(400, 3)...)
				}
			})

			reached := int64(len(got.records))
			testrows.RequireRecords(t, written[:reached], got.records)
			if lost := gap(topic, reached, 300, cause); tc.tolerate {
				got.requireSurvivors(t, written[:reached], lost)
			} else {
				assert.Equal(t, lost, got.requireLoss(t))
			}
		})
	}
}

// rewritten returns a batch for [from, until) that differs from batchesOf's.
func rewritten(from, until int64) testbatch.Batch {
	records := testbatch.Numbered(from, until)
	for i := range records {
		records[i].Value = []byte("rewritten")
	}
	return testbatch.Batch{Records: records}
}

func TestLogTruncatedBelowASavedPosition(t *testing.T) {
	t.Parallel()
	for name, newEnd := range map[string]int64{"still shorter": 40, "grown past it again": 80} {
		t.Run(name, func(t *testing.T) {
			f := testbroker.Fake(t)
			log := f.Script(batchesOf(0, 50)...)
			warm := openPool(t, f.Config(), consumerpool.Config{})
			saved := read(t, warm, whole(log.Topic), reader.Options{}).position
			tail := rewritten(30, newEnd)
			log.Elect(30, tail)
			lost := gap(log.Topic, 30, 50, offsetrange.LogTruncated)

			for _, pool := range []*consumerpool.Pool{warm, openPool(t, f.Config(), consumerpool.Config{})} {
				got := read(t, pool, resumeAt(log.Topic, saved), reader.Options{})
				assert.Equal(t, lost, got.requireLoss(t))
				assert.Empty(t, got.records)

				read(t, pool, resumeAt(log.Topic, saved), tolerant).requireSurvivors(t, tail.Records, lost)
			}
		})
	}
}

func TestLogTruncatedDuringTheRead(t *testing.T) {
	t.Parallel()
	for name, keep := range map[string]int64{"behind the reader": 0, "ahead of the reader": 250} {
		t.Run(name, func(t *testing.T) {
			f := testbroker.Fake(t)
			log := f.Script(batchesOf(0, 300)...)

			got := readWith(t, openPool(t, f.Config(), oneBatchAtATime), whole(log.Topic), reader.Options{}, func() {
				log.Elect(keep, rewritten(keep, 400))
			})

			lost := got.requireLoss(t)
			assert.Equal(t, offsetrange.LogTruncated, lost.Cause)
			assert.Equal(t, keep, lost.From)
			testrows.RequireRecords(t, testbatch.Numbered(0, int64(len(got.records))), got.records)
		})
	}
}

func TestToleratedTruncationEndsTheRangeWhereTheLogsPart(t *testing.T) {
	t.Parallel()
	for name, keep := range map[string]int64{"behind the reader": 0, "ahead of the reader": 250} {
		t.Run(name, func(t *testing.T) {
			f := testbroker.Fake(t)
			log := f.Script(batchesOf(0, 300)...)
			tail := rewritten(keep, 400)
			pool := openPool(t, f.Config(), oneBatchAtATime)

			got := readWith(t, pool, whole(log.Topic), tolerant, func() { log.Elect(keep, tail) })

			delivered := testbatch.Numbered(0, max(keep, int64(len(got.records))))
			got.requireSurvivors(t, delivered, gap(log.Topic, keep, 300, offsetrange.LogTruncated))
			read(t, pool, resumeAt(log.Topic, got.position), reader.Options{}).requireComplete(t, tail.Records)
		})
	}
}

func TestCleanElectionIsNotLoss(t *testing.T) {
	t.Parallel()
	f := testbroker.Fake(t)
	log := f.Script(batchesOf(0, 100)...)
	pool := openPool(t, f.Config(), oneBatchAtATime)

	first := readWith(t, pool, whole(log.Topic), reader.Options{}, func() { log.Elect(100, batchesOf(100, 120)...) })
	first.requireComplete(t, testbatch.Numbered(0, 100))

	log.Elect(120)
	log.Elect(120, batchesOf(120, 130)...)
	read(t, pool, resumeAt(log.Topic, first.position), reader.Options{}).requireComplete(t, testbatch.Numbered(100, 130))
}
