package karrowio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/lake/spread"
	"github.com/karrow-go/karrow/internal/pipeline"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
	"github.com/karrow-go/karrow/offsetrange"
)

// These tests play a runner that retries bundles, which Prism does not.

// newExporter has two partitions of 120 records, of which every 40th is bad.
func newExporter(t *testing.T, broker *testbroker.Broker) exporter {
	topic := broker.Topic(2)
	for partition := range int32(2) {
		values := make([]string, 120)
		for i := range values {
			values[i] = fmt.Sprintf(`{"n": %d, "only%d": true}`, i, partition)
			if i%40 == 39 {
				values[i] = "not JSON"
			}
		}
		broker.ProduceValues(topic, partition, values...)
	}
	query := batch.Query{Topics: offsetrange.Topics(topic), Until: offsetrange.AtLatest(), MaxRecordsPerPartition: 60}
	query.Convert = converter.Options{Value: fromjson.Infer(fromjson.Options{}), OnBadRecord: converter.Skip}
	return exporter{Job: job{source: open(t, broker), query: query}, store: export.Dir(t.TempDir())}
}

// A runner runs a bundle, and returns once an attempt has succeeded.
type runner func(bundle func() error)

func once(t *testing.T) runner { return func(bundle func() error) { require.NoError(t, bundle()) } }

// stageAll runs all that comes before the commit. Only a bundle's last attempt counts.
func stageAll(t *testing.T, e exporter, run runner) (window spread.Window, staged []spread.Staged) {
	ctx := t.Context()
	var plan spread.Draft
	var ranges []offsetrange.Range
	run(func() error {
		ranges = nil
		return (&draftFn{e}).ProcessElement(ctx, nil, func(d spread.Draft) { plan = shipped(t, d) }, func(r offsetrange.Range) { ranges = append(ranges, r) })
	})
	var findings []pipeline.Findings
	for _, r := range ranges {
		found, err := (&surveyFn{e.Job}).ProcessElement(ctx, r)
		require.NoError(t, err)
		findings = append(findings, found)
	}
	var pieces []spread.Piece
	run(func() error {
		pieces = nil
		emitPiece := func(p spread.Piece) { pieces = append(pieces, shipped(t, p)) }
		return (&beginFn{e}).ProcessElement(ctx, plan, findings, func(w spread.Window) { window = shipped(t, w) }, emitPiece)
	})
	for _, piece := range pieces {
		var last spread.Staged
		run(func() (err error) {
			last, err = (&stageFn{e}).ProcessElement(ctx, piece)
			return err
		})
		staged = append(staged, shipped(t, last))
	}
	return window, staged
}

func commit(t *testing.T, e exporter, window spread.Window, staged []spread.Staged) (export.Summary, error) {
	return (&commitFn{e}).ProcessElement(t.Context(), window, staged)
}

func exportAll(t *testing.T, e exporter) export.Summary {
	window, staged := stageAll(t, e, once(t))
	summary, err := commit(t, e, window, staged)
	require.NoError(t, err)
	return summary
}

func requireEachOnce(t *testing.T, store export.Store) {
	t.Helper()
	require.Equal(t, testexport.FirstOffsets(120, 120), testexport.Places(slices.Concat(testexport.Rows(t, store), testexport.DeadLetters(t, store))))
	require.Empty(t, testexport.Names(t, store, "_karrow/staging/"))
	require.Equal(t, []string{"_SUCCESS"}, testexport.Names(t, store, "_SUCCESS"))
}

// flaky fails one write in twelve, before or after it takes effect.
type flaky struct {
	export.Store
	mu     sync.Mutex
	random *rand.Rand
}

var errFlaky = errors.New("the store is flaky")

func (f *flaky) write(effect func() error) error {
	f.mu.Lock()
	luck := f.random.IntN(24)
	f.mu.Unlock()
	switch luck {
	case 0:
		return errFlaky
	case 1:
		_ = effect() // Its answer is lost.
		return errFlaky
	}
	return effect()
}

func (f *flaky) Create(ctx context.Context, name string, content *io.SectionReader) error {
	return f.write(func() error { return f.Store.Create(ctx, name, content) })
}

func (f *flaky) Copy(ctx context.Context, from, to string) error {
	return f.write(func() error { return f.Store.Copy(ctx, from, to) })
}

func TestExportHasEachRecordOnceHoweverBundlesAreRetried(t *testing.T) {
	e := newExporter(t, testbroker.New(t))
	var failures int
	for seed := range uint64(8) {
		store, random := export.Dir(t.TempDir()), rand.New(rand.NewPCG(seed, 0))
		e.store = &flaky{Store: store, random: rand.New(rand.NewPCG(seed, 1))}
		retrying := func(bundle func() error) {
			for {
				err := bundle()
				isResultLost := random.IntN(3) == 0
				if err != nil {
					require.ErrorIs(t, err, errFlaky)
					failures++
				} else if !isResultLost {
					return
				}
			}
		}
		window, staged := stageAll(t, e, retrying)
		require.Empty(t, testexport.Rows(t, store), "readers see nothing before the commit")
		var summary export.Summary
		retrying(func() (err error) {
			summary, err = commit(t, e, window, staged)
			return err
		})
		requireEachOnce(t, store)
		assert.Equal(t, []int64{234, 6, 4}, []int64{summary.Rows, summary.Rejected, summary.Files}, "seed %d", seed)
	}
	assert.Positive(t, failures)
}

func TestTwoAttemptsAtTheCommitMayRunAtOnce(t *testing.T) {
	e := newExporter(t, testbroker.New(t))
	window, staged := stageAll(t, e, once(t))
	var attempts sync.WaitGroup
	for range 2 {
		attempts.Go(func() {
			_, err := commit(t, e, window, slices.Concat(staged, staged))
			assert.NoError(t, err)
		})
	}
	attempts.Wait()
	requireEachOnce(t, e.store)
}

func TestMissingPieceCommitsNothingAndRunCompletesTheWindow(t *testing.T) {
	e := newExporter(t, testbroker.New(t))
	window, staged := stageAll(t, e, once(t))
	_, err := commit(t, e, window, staged[1:])
	require.ErrorContains(t, err, "piece 1 of the window's 4")
	assert.Empty(t, testexport.Rows(t, e.store))

	_, err = export.Run(t.Context(), e.Job.source, e.Job.query, e.store, e.options)
	require.NoError(t, err)
	requireEachOnce(t, e.store)
	assert.True(t, exportAll(t, e).AlreadyComplete)
	requireEachOnce(t, e.store)
}

func TestJobWhoseFilesWereSweptCannotCommit(t *testing.T) {
	e := newExporter(t, testbroker.New(t))
	window, staged := stageAll(t, e, once(t))
	laterWindow, laterStaged := stageAll(t, e, once(t))

	_, err := commit(t, e, window, staged)
	require.ErrorContains(t, err, "revoked")
	_, err = commit(t, e, laterWindow, laterStaged)
	require.NoError(t, err)
	requireEachOnce(t, e.store)
}

func TestExportRecordsLossAfterPlanningAndSendsDeadLettersElsewhere(t *testing.T) {
	broker := testbroker.New(t)
	e := newExporter(t, broker)
	topic := e.Job.query.Topics.TopicNames()[0]
	e.Job.query.AllowDataLoss, e.options.RejectedTo = true, export.Dir(t.TempDir())
	stageAll(t, e, once(t))
	broker.DeleteRecords(topic, 0, 50)

	summary := exportAll(t, e)
	lost := offsetrange.Gap{TopicPartition: offsetrange.TopicPartition{Topic: topic}, Until: 50, Cause: offsetrange.RecordsDeleted}
	assert.Equal(t, []offsetrange.Gap{lost}, summary.Gaps)
	assert.Len(t, testexport.Rows(t, e.store), 240-50-5)
	assert.Len(t, testexport.Names(t, e.options.RejectedTo, "part-"), 3)
	assert.Empty(t, testexport.Names(t, e.options.RejectedTo, "_karrow/staging/"))
}

func TestExportOfTheLatestPerKey(t *testing.T) {
	broker := testbroker.New(t)
	topic := broker.Topic(1)
	records := make([]testbroker.Record, 100)
	for i := range records {
		records[i] = testbroker.Record{Key: fmt.Append(nil, i/4), Value: []byte("v")}
	}
	broker.Produce(topic, 0, records...)
	query := batch.Query{Topics: offsetrange.Topics(topic), Until: offsetrange.AtLatest(), MaxRecordsPerPartition: 30, LatestPerKey: true}
	e := exporter{Job: job{source: open(t, broker), query: query}, store: export.Dir(t.TempDir())}
	assert.EqualValues(t, 25, exportAll(t, e).Rows)
}

func TestExportCarriesUnchangedValuesAcrossPieces(t *testing.T) {
	broker := testbroker.New(t)
	topic := broker.Topic(1)
	event := func(id int, op, text string) testbroker.Record {
		const envelope = `{"before": null, "after": {"id": %d, "text": %q}, "op": %q, "ts_ms": 1, "source": {"ts_ms": 1}}`
		return testbroker.Record{Key: fmt.Append(nil, id), Value: fmt.Appendf(nil, envelope, id, text, op)}
	}
	broker.Produce(topic, 0, event(1, "c", "long"), event(2, "c", "other"), event(1, "u", "__debezium_unavailable_value"))
	query := batch.Query{Topics: offsetrange.Topics(topic), Until: offsetrange.AtLatest(), MaxRecordsPerPartition: 1, LatestPerKey: true}
	query.Convert = converter.Options{Value: fromjson.Infer(fromjson.Options{}), CDC: "debezium"}
	e := exporter{Job: job{source: open(t, broker), query: query}, store: export.Dir(t.TempDir())}
	assert.EqualValues(t, 2, exportAll(t, e).Rows)
	assert.Contains(t, fmt.Sprint(testexport.Rows(t, e.store)), "long")
}

// oneCommit takes no commit after the first that has files.
type oneCommit struct{ export.Store }

func (s oneCommit) Create(ctx context.Context, name string, content *io.SectionReader) error {
	if strings.HasSuffix(name, "0002.json") {
		return errFlaky
	}
	return s.Store.Create(ctx, name, content)
}

func TestExportCompletesWhatRunHasBegun(t *testing.T) {
	broker := testbroker.New(t)
	topic, random := broker.Topic(2), rand.NewChaCha8([32]byte{})
	for partition := range int32(2) {
		records := make([]testbroker.Record, 120)
		for i := range records {
			records[i].Value = make([]byte, 200)
			_, _ = random.Read(records[i].Value) // It never fails.
		}
		broker.Produce(topic, partition, records...)
	}
	query := batch.Query{Topics: offsetrange.Topics(topic), Until: offsetrange.AtLatest(), MaxRecordsPerPartition: 50}
	e := exporter{Job: job{source: open(t, broker), query: query}, store: export.Dir(t.TempDir())}
	first, err := export.Run(t.Context(), e.Job.source, query, oneCommit{e.store}, export.Options{FileSize: 4 << 10})
	require.ErrorIs(t, err, errFlaky)
	require.Positive(t, first.Rows)

	assert.Equal(t, 240-first.Rows, exportAll(t, e).Rows)
	requireEachOnce(t, e.store)
}

func TestExportWithoutAnEndIsRefused(t *testing.T) {
	e := newExporter(t, testbroker.New(t))
	e.Job.query.Until = offsetrange.Bound{}
	require.ErrorContains(t, (&draftFn{e}).ProcessElement(t.Context(), nil, nil, nil), "needs an end")
}
