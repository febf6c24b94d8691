package karrowio_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/transforms/stats"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/contrib/beam/internal/prismtest"
	"github.com/karrow-go/karrow/contrib/beam/karrowio"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
	"github.com/karrow-go/karrow/offsetrange"
)

const patience, tick = time.Minute, 10 * time.Millisecond

func init() {
	beam.RegisterType(reflect.TypeFor[meeting]())
	beam.RegisterType(reflect.TypeFor[folder]())
	beam.RegisterType(reflect.TypeFor[saveSummary]())
	beam.RegisterType(reflect.TypeFor[saveCount]())
	beam.RegisterFunction(stampRows)
}

// meeting is a query with an end, whose reader waits at a bad record until another process is at one too.
type meeting struct {
	Events events
	Place  string
}

func (m meeting) Query(ctx context.Context) (batch.Query, error) {
	query, err := m.Events.Query(ctx)
	query.Until = offsetrange.AtLatest()
	query.Convert.OnSkip = func(*converter.BadRecordError) {
		_ = os.WriteFile(filepath.Join(m.Place, fmt.Sprint(os.Getpid())), nil, 0o600) // The test misses the file.
		for deadline := time.Now().Add(patience); len(m.present()) < 2; time.Sleep(tick) {
			if time.Now().After(deadline) {
				panic(errors.New("no second process is reading"))
			}
		}
	}
	return query, err
}

func (m meeting) present() []os.DirEntry {
	entries, _ := os.ReadDir(m.Place)
	return entries
}

func TestTwoProcessesReadOnePartitionAtOnce(t *testing.T) {
	broker := testbroker.New(t)
	query := meeting{events{Topic: broker.Topic(1)}, t.TempDir()}
	fill(broker, query.Events.Topic, 0, 1000)
	p, out := pipeline(t, karrowio.Brokers{Addresses: broker.Addrs()}, query)

	require.NoError(t, prismtest.RunOnTwoWorkers(t, p))
	assert.ElementsMatch(t, plainRead(t, broker, query.Events), out.lines(t, "rows"))
	assert.Len(t, query.present(), 2)
}

type folder struct{ Path string }

func (f folder) Destination(context.Context) (export.Store, export.Options, error) {
	return export.Dir(f.Path), export.Options{PartitionBy: export.ByTopic}, nil
}

type saveSummary struct{ Sink sink }

func (fn *saveSummary) ProcessElement(summary export.Summary) error {
	return fn.Sink.save("summary", fmt.Sprint(summary.Rows, summary.Rejected, summary.AlreadyComplete))
}

func TestTwoProcessesExportAtOnce(t *testing.T) {
	broker := testbroker.New(t)
	query := meeting{events{Topic: broker.Topic(2), PieceOffsets: 110}, t.TempDir()}
	fill(broker, query.Events.Topic, 0, 300)
	fill(broker, query.Events.Topic, 1, 200)
	to, out := folder{t.TempDir()}, sink(t.TempDir())
	p, s := beam.NewPipelineWithRoot()
	beam.ParDo0(s, &saveSummary{out}, karrowio.Export(s, karrowio.Brokers{Addresses: broker.Addrs()}, query, to))

	require.NoError(t, prismtest.RunOnTwoWorkers(t, p))
	assert.Len(t, query.present(), 2)
	_, err := prismtest.Run(t, p)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"490 10 false", "0 0 true"}, out.lines(t, "summary"))

	alone := folder{t.TempDir()}
	source, err := batch.Open(broker.Config())
	require.NoError(t, err)
	defer source.Close()
	plain, err := query.Query(t.Context())
	require.NoError(t, err)
	store, options, _ := alone.Destination(t.Context())
	_, err = export.Run(t.Context(), source, plain, store, options)
	require.NoError(t, err)
	assert.ElementsMatch(t, testexport.Rows(t, store), testexport.Rows(t, export.Dir(to.Path)))
}

func TestStreamReadsWhatComesLaterAlsoInNewPartitions(t *testing.T) {
	broker := testbroker.New(t)
	query := events{Topic: broker.Topic(1), PieceOffsets: 40, Columns: []string{"partition", "offset"}}
	fill(broker, query.Topic, 0, 100)
	p, s := beam.NewPipelineWithRoot()
	out := sink(t.TempDir())
	options := karrowio.StreamOptions{PollInterval: 5 * tick, DiscoveryInterval: 5 * tick}
	batches, _ := karrowio.Stream(s, karrowio.Brokers{Addresses: broker.Addrs()}, query, options)
	beam.ParDo0(s, &saveRows{Sink: out}, batches)
	prismtest.Start(t, p)

	awaitAll := func() {
		want := plainRead(t, broker, query)
		require.Eventually(t, func() bool { return len(out.lines(t, "rows")) >= len(want) }, patience, tick)
		assert.ElementsMatch(t, want, out.lines(t, "rows"))
	}
	awaitAll()
	broker.AddPartitions(query.Topic, 2)
	fill(broker, query.Topic, 0, 100)
	fill(broker, query.Topic, 1, 100)
	awaitAll()
}

func stampRows(record arrow.Record, emit func(beam.EventTime, int)) {
	stamps := record.Column(0).(*array.Timestamp)
	unit := stamps.DataType().(*arrow.TimestampType).Unit
	for _, stamp := range stamps.TimestampValues() {
		emit(beam.EventTime(stamp.ToTime(unit).UnixMilli()), 1)
	}
}

type saveCount struct{ Sink sink }

func (fn *saveCount) ProcessElement(count int) error {
	return fn.Sink.save("counts", fmt.Sprint(count))
}

func TestWatermarkClosesWindows(t *testing.T) {
	broker := testbroker.New(t)
	query := events{Topic: broker.Topic(1, "retention.ms=-1"), PieceOffsets: 25, Columns: []string{"timestamp"}}
	start := time.Now().Add(-time.Hour).Truncate(time.Minute)
	records := make([]testbroker.Record, 180)
	for i := range records {
		records[i].Timestamp = start.Add(time.Duration(i) * time.Second).UnixMilli()
	}
	broker.Produce(query.Topic, 0, records...)
	p, s := beam.NewPipelineWithRoot()
	out := sink(t.TempDir())
	batches, _ := karrowio.Stream(s, karrowio.Brokers{Addresses: broker.Addrs()}, query, karrowio.StreamOptions{PollInterval: 5 * tick})
	minutes := beam.WindowInto(s, window.NewFixedWindows(time.Minute), beam.ParDo(s, stampRows, batches))
	beam.ParDo0(s, &saveCount{out}, stats.Sum(s, minutes))
	prismtest.Start(t, p)

	// Stamps close the first two, and only idleness the last.
	require.Eventually(t, func() bool { return len(out.lines(t, "counts")) >= 3 }, patience, tick)
	assert.Equal(t, slices.Repeat([]string{"60"}, 3), out.lines(t, "counts"))
}
