package karrowio

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/internal/pipeline"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

// These tests play the runner, to do what Prism cannot be made to: split at
// chosen points, retry a bundle, and lose records between planning and reading.

// planned returns a DoFn, and the part for a topic of 300 records.
func planned(t *testing.T, broker *testbroker.Broker) (*readFn, part) {
	topic := broker.Topic(1)
	broker.Fill(topic, 0, 300, 25)
	source, err := batch.Open(broker.Config())
	require.NoError(t, err)
	t.Cleanup(source.Close)
	query := batch.Query{Topics: offsetrange.Topics(topic)}
	query.BatchRows, query.Convert.Columns = 11, []string{"offset"}

	j := job{source: source, query: query}
	parts, _ := partsOf(t, j)
	require.Len(t, parts, 1)
	return &readFn{j}, parts[0]
}

// shipped is a value after its coder.
func shipped[T any](t *testing.T, value T) T {
	sent, err := encodeJSON(value)
	require.NoError(t, err)
	received, err := decodeJSON(reflect.TypeFor[T](), sent)
	require.NoError(t, err)
	return received.(T)
}

// partsOf runs all that comes before the reading.
func partsOf(t *testing.T, j job) (parts []part, findings []pipeline.Findings) {
	var plan draft
	survey := func(r offsetrange.Range) {
		found, err := (&surveyFn{j}).ProcessElement(t.Context(), shipped(t, r))
		require.NoError(t, err)
		findings = append(findings, shipped(t, found))
	}
	require.NoError(t, (&planFn{j}).ProcessElement(t.Context(), nil, func(d draft) { plan = shipped(t, d) }, survey, nil))
	require.NoError(t, (&partsFn{j}).ProcessElement(t.Context(), plan, findings, func(p part) { parts = append(parts, shipped(t, p)) }))
	return parts, findings
}

// runChaotically counts how often each offset is committed as a row or as lost.
func runChaotically(t *testing.T, fn *readFn, p part, seed uint64) (rows, lost map[int64]int) {
	random := rand.New(rand.NewPCG(seed, 0))
	rows, lost = map[int64]int{}, map[int64]int{}
	p.PieceOffsets = 130
	pending := fn.SplitRestriction(p, fn.CreateInitialRestriction(p))
	require.Len(t, pending, 3)
	for ; len(pending) > 0; pending = pending[1:] {
		tracker := fn.CreateTracker(pending[0])
		var offsets []int64
		var gaps []offsetrange.Gap
		maybeSplit := func() {
			if random.IntN(3) == 0 {
				_, residual, err := tracker.TrySplit(max(0, random.Float64()-0.2))
				require.NoError(t, err)
				if residual != nil {
					pending = append(pending, residual.(offsetrange.Range))
				}
			}
		}
		maybeSplit()
		failed := func() (failed bool) {
			defer func() { failed = recover() == t }() // Beam's emitters panic when a later transform fails
			require.NoError(t, fn.ProcessElement(t.Context(), tracker, p, func(record arrow.Record) {
				offsets = append(offsets, record.Column(0).(*array.Int64).Int64Values()...)
				maybeSplit()
				if random.IntN(10) == 0 {
					panic(t)
				}
			}, func(gap offsetrange.Gap) { gaps = append(gaps, gap) }))
			return false
		}()
		if failed {
			pending = append(pending, tracker.GetRestriction().(offsetrange.Range))
			continue
		}
		require.True(t, tracker.IsDone())
		for _, offset := range offsets {
			rows[offset]++
		}
		for _, gap := range gaps {
			for offset := gap.From; offset < gap.Until; offset++ {
				lost[offset]++
			}
		}
	}
	return rows, lost
}

func onceEach(from, until int64) map[int64]int {
	counts := map[int64]int{}
	for offset := from; offset < until; offset++ {
		counts[offset] = 1
	}
	return counts
}

func TestSplitsAndRetriesAccountForEachOffsetOnce(t *testing.T) {
	for _, deleted := range []int64{0, 140} {
		t.Run(fmt.Sprint(deleted, " deleted"), func(t *testing.T) {
			broker := testbroker.New(t)
			fn, p := planned(t, broker)
			broker.DeleteRecords(p.Range.Topic, 0, deleted)
			fn.Job.query.AllowDataLoss = deleted > 0
			for seed := range uint64(10) {
				rows, lost := runChaotically(t, fn, p, seed)
				assert.Equal(t, onceEach(deleted, 300), rows, "seed %d", seed)
				assert.Equal(t, onceEach(0, deleted), lost, "seed %d", seed)
			}
		})
	}
}

func TestSplitsAndRetriesPassOverFilteredRows(t *testing.T) {
	fn, p := planned(t, testbroker.New(t))
	fn.Job.query.Convert.Where = "offset BETWEEN 100 AND 199"
	for seed := range uint64(10) {
		rows, _ := runChaotically(t, fn, p, seed)
		assert.Equal(t, onceEach(100, 200), rows, "seed %d", seed)
	}
}

func TestTopicReplacedAfterPlanningFailsTheBundle(t *testing.T) {
	broker := testbroker.New(t)
	fn, p := planned(t, broker)
	broker.RecreateTopic(p.Range.Topic, 1)
	broker.Fill(p.Range.Topic, 0, 300, 25)

	err := fn.ProcessElement(t.Context(), fn.CreateTracker(p.Range), p, nil, nil)
	var loss *offsetrange.DataLossError
	require.ErrorAs(t, err, &loss)
	assert.Equal(t, offsetrange.TopicReplaced, loss.Cause)
}

func TestTypeThatThePlanMissedFailsTheBundle(t *testing.T) {
	broker := testbroker.New(t)
	topic := broker.Topic(1)
	broker.Produce(topic, 0, testbroker.Record{}, testbroker.Record{}) // tombstones show no type
	broker.ProduceValues(topic, 0, `{"a": 1}`, `{"b": 2}`)
	source, err := batch.Open(broker.Config())
	require.NoError(t, err)
	defer source.Close()
	query := batch.Query{Topics: offsetrange.Topics(topic), SurveyOffsets: 2, MaxRecordsPerPartition: 2}
	query.Convert.Value = fromjson.Infer(fromjson.Options{})
	j := job{source: source, query: query}
	parts, _ := partsOf(t, j)
	require.Len(t, parts, 2)

	var rows int64
	read := func(p part) error {
		fn := &readFn{j}
		return fn.ProcessElement(t.Context(), fn.CreateTracker(p.Range), p, func(record arrow.Record) { rows += record.NumRows() }, nil)
	}
	require.NoError(t, read(parts[0]))
	require.ErrorContains(t, read(parts[1]), "SurveyOffsets")
	assert.EqualValues(t, 2, rows, "no batch has a schema of its own")
}

func TestTrackerReportsProgressAndKeepsEpochs(t *testing.T) {
	whole := offsetrange.Range{From: 100, Until: 200, FromEpoch: offsetrange.EpochOf(1), UntilEpoch: offsetrange.EpochOf(3)}
	tracker := newTracker(whole)
	progress := func() []float64 {
		done, remaining := tracker.GetProgress()
		return []float64{done, remaining}
	}
	require.True(t, tracker.TryClaim(offsetrange.Position{Offset: 120, Epoch: offsetrange.EpochOf(2)}))
	assert.Equal(t, []float64{20, 80}, progress())

	_, residual, _ := tracker.TrySplit(1)
	assert.Nil(t, residual)
	_, residual, _ = tracker.TrySplit(0.5)
	assert.Equal(t, offsetrange.Range{From: 160, Until: 200, UntilEpoch: whole.UntilEpoch}, residual)
	assert.False(t, tracker.TryClaim(offsetrange.Position{Offset: 161}))
	assert.Equal(t, []float64{20, 40}, progress())

	_, residual, _ = tracker.TrySplit(0)
	assert.Equal(t, offsetrange.Range{From: 120, Until: 160, FromEpoch: offsetrange.EpochOf(2), UntilEpoch: whole.UntilEpoch}, residual)
	assert.True(t, tracker.IsDone())
}

func TestCoderKeepsEverySlice(t *testing.T) {
	dataType, err := ddl.Parse("money DECIMAL(9,2), fixed BINARY(1), at TIMESTAMP FORMAT 'epoch_millis', tags MAP<STRING, INT>, lines ARRAY<STRUCT<sku: STRING, ok: BOOLEAN>>")
	require.NoError(t, err)
	const row = `{"money": "%d.25", "fixed": "YQ==", "at": %[1]d, "tags": [{"key": "k%[1]d", "value": %[1]d}], "lines": [{"sku": "s%[1]d", "ok": true}, null]}`
	whole, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(dataType.(*arrow.StructType).Fields(), nil),
		strings.NewReader("["+fmt.Sprintf(row, 1)+", {}, "+fmt.Sprintf(row, 2)+", "+fmt.Sprintf(row, 3)+"]"))
	require.NoError(t, err)
	for from := range int64(5) {
		for until := from; until < 5; until++ {
			slice := whole.NewSlice(from, until)
			encoded, encodeErr := encodeRecord(slice)
			decoded, decodeErr := decodeRecord(encoded)
			require.NoError(t, cmp.Or(encodeErr, decodeErr))
			assert.True(t, array.RecordEqual(slice, decoded), "rows [%d, %d): %v", from, until, decoded)
			assert.Equal(t, slice.Schema().Field(2).Metadata.ToMap(), decoded.Schema().Field(2).Metadata.ToMap())
			if until > from {
				_, err = decodeRecord(encoded[:len(encoded)-20])
				assert.Error(t, err)
			}
		}
	}
}

func TestLatestOfTheLastRecordsSurvivesCodersAndSplits(t *testing.T) {
	broker := testbroker.New(t)
	fn, _ := planned(t, broker)
	topic := fn.Job.query.Topics.TopicNames()[0]
	want := map[int64]int{}
	for offset := range int64(300) {
		update := testbroker.Record{Key: fmt.Append(nil, offset/3), Value: []byte("v")}
		broker.Produce(topic, 0, update)
		if offset%3 == 2 {
			want[300+offset] = 1
		}
	}
	fn.Job.query.From, fn.Job.query.LatestPerKey = offsetrange.Last(300), true

	parts, _ := partsOf(t, fn.Job)
	require.Len(t, parts, 1)
	for seed := range uint64(5) {
		rows, lost := runChaotically(t, fn, parts[0], seed)
		assert.Equal(t, want, rows)
		assert.Empty(t, lost)
	}
}
