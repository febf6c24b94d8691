package karrowio_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/contrib/beam/internal/prismtest"
	"github.com/karrow-go/karrow/contrib/beam/karrowio"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestMain(m *testing.M) { prismtest.Main(m) }

func init() {
	beam.RegisterType(reflect.TypeFor[events]())
	beam.RegisterType(reflect.TypeFor[saveRows]())
	beam.RegisterType(reflect.TypeFor[saveGaps]())
}

// events is a query that infers its types and skips bad records.
type events struct {
	Topic         string
	From          map[int32]int64
	PieceOffsets  int64
	Columns       []string
	AllowDataLoss bool
	// Skips is told of each skipped record. Counters will not do: Prism can lose a
	// count when two bundles that end together are the first to report it.
	Skips sink
}

func (e events) Query(context.Context) (batch.Query, error) {
	query := batch.Query{Topics: offsetrange.Topics(e.Topic), MaxRecordsPerPartition: e.PieceOffsets}
	if e.From != nil {
		offsets := map[offsetrange.TopicPartition]int64{}
		for partition, offset := range e.From {
			offsets[offsetrange.TopicPartition{Topic: e.Topic, Partition: partition}] = offset
		}
		query.From = offsetrange.AtOffsets(offsets)
	}
	query.BatchRows, query.AllowDataLoss = 17, e.AllowDataLoss
	query.ReuseBuffers = true // which Read must overrule
	query.Convert = converter.Options{Value: fromjson.Infer(fromjson.Options{}), OnBadRecord: converter.Skip, Headers: true, Columns: e.Columns}
	if e.Skips != "" {
		query.Convert.OnSkip = func(bad *converter.BadRecordError) {
			_ = e.Skips.save("skips", bad.Error()) // the test misses the line
		}
	}
	return query, nil
}

// fill appends count records, of which every 50th is bad, around an aborted transaction.
func fill(broker *testbroker.Broker, topic string, partition int32, count int) {
	var values []string
	for i := range count {
		// Each partition has a field of its own, so only the plan's types fit them all.
		values = append(values, fmt.Sprintf(`{"id": %d, "tags": ["a", "b%[1]d"], "only%d": true}`, i, partition))
		if i%50 == 49 {
			values[i] = "not JSON"
		}
	}
	broker.ProduceValues(topic, partition, values[:count/3]...)
	aborted := broker.Begin()
	aborted.Produce(topic, partition, testbroker.Record{Value: []byte(`{"id": -1}`)})
	aborted.Abort()
	broker.ProduceValues(topic, partition, values[count/3:]...)
}

func linesOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

// plainRead gives the rows as JSON, read without Beam.
func plainRead(t *testing.T, broker *testbroker.Broker, e events) []string {
	source, err := batch.Open(broker.Config())
	require.NoError(t, err)
	defer source.Close()
	e.Skips = ""
	query, err := e.Query(t.Context())
	require.NoError(t, err)
	rows, err := source.Read(t.Context(), query)
	require.NoError(t, err)
	defer rows.Close()
	var text strings.Builder
	for rows.Next() {
		require.NoError(t, array.RecordToJSON(rows.Record(), &text))
	}
	require.NoError(t, rows.Err())
	require.NotEmpty(t, text.String())
	return linesOf(text.String())
}

// A sink is a folder in which workers leave what they were given.
type sink string

func (s sink) save(kind, text string) error {
	file, err := os.CreateTemp(string(s), kind)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(text)
	return err
}

func (s sink) lines(t testing.TB, kind string) (lines []string) {
	names, err := filepath.Glob(filepath.Join(string(s), kind+"*"))
	require.NoError(t, err)
	for _, name := range names {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		lines = append(lines, linesOf(string(text))...)
	}
	return lines
}

// saveRows keeps its batches until the bundle ends, as Beam's transforms may.
type saveRows struct {
	Sink sink
	kept []arrow.Record
}

func (fn *saveRows) ProcessElement(record arrow.Record) { fn.kept = append(fn.kept, record) }

func (fn *saveRows) FinishBundle() error {
	var text strings.Builder
	for _, record := range fn.kept {
		if err := array.RecordToJSON(record, &text); err != nil {
			return err
		}
	}
	fn.kept = nil
	return fn.Sink.save("rows", text.String())
}

type saveGaps struct{ Sink sink }

func (fn *saveGaps) ProcessElement(gap offsetrange.Gap) error {
	return fn.Sink.save("gaps", gap.String())
}

// pipeline reads into a sink, by way of the given DoFns.
func pipeline(t *testing.T, cluster karrowio.Cluster, query karrowio.Query, between ...any) (*beam.Pipeline, sink) {
	p, s := beam.NewPipelineWithRoot()
	out := sink(t.TempDir())
	batches, gaps := karrowio.Read(s, cluster, query)
	for _, fn := range between {
		batches = beam.ParDo(s, fn, batches)
	}
	beam.ParDo0(s, &saveRows{Sink: out}, batches)
	beam.ParDo0(s, &saveGaps{Sink: out}, gaps)
	return p, out
}
