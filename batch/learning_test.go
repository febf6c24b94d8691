package batch_test

import (
	"bytes"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/converter/registry"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/reader"
)

// restarts runs one stream again and again, each time with other options.
type restarts struct {
	*testbroker.Broker
	t          *testing.T
	source     *batch.Source
	topic, dir string
}

func newRestarts(t *testing.T) restarts {
	b := testbroker.New(t)
	return restarts{b, t, openSource(t, b.Config()), b.Topic(1), t.TempDir()}
}

func (r restarts) produce(values ...string) { r.ProduceValues(r.topic, 0, values...) }

// run reads one micro-batch, and commits it if it can.
func (r restarts) run(options converter.Options) ([]string, error) {
	store, err := batch.OpenCheckpointDir(r.dir)
	require.NoError(r.t, err)
	defer store.Close()
	query := whole(r.topic)
	query.Convert = options
	stream, err := r.source.Stream(r.t.Context(), query, batch.StreamOptions{Checkpoint: store, AvailableNow: true})
	require.NoError(r.t, err)
	defer stream.Close()
	micro, err := stream.Next(r.t.Context())
	if err != nil {
		return nil, err
	}
	lines := jsonRows(r.t, micro)
	return lines, micro.Commit(r.t.Context())
}

func (r restarts) expect(options converter.Options, want ...string) {
	r.t.Helper()
	lines, err := r.run(options)
	require.NoError(r.t, err)
	assert.Equal(r.t, want, lines)
}

func TestADecoderThatIsAddedLaterIsSurveyed(t *testing.T) {
	r := newRestarts(t)
	r.Produce(r.topic, 0, testbroker.Record{Key: []byte("7"), Value: []byte(`{"a":1}`)}, testbroker.Record{Key: []byte("8"), Value: []byte("oops")})
	query := whole(r.topic)
	query.Convert = converter.Options{Value: fromjson.Infer(quietJSON), Columns: []string{"key", "value"}}
	_, err := r.run(query.Convert)
	require.ErrorContains(t, err, "bad record")
	plan, err := r.source.Plan(t.Context(), query)
	require.NoError(t, err)

	want := []string{`[7,{"a":1}]`}
	query.Convert.Key, query.Convert.OnBadRecord = fromjson.Infer(quietJSON), converter.Skip
	r.expect(query.Convert, want...)

	rows, err := r.source.ReadPlan(t.Context(), plan, query.Options)
	require.NoError(t, err)
	assert.Equal(t, want, jsonRows(t, rows))

	query.Convert.Types = plan.Types
	one, err := reader.Open(t.Context(), r.source.Pool(), plan.Ranges[0], query.Options)
	require.NoError(t, err)
	assert.Equal(t, want, jsonRows(t, one))
}

func TestTypesThatCannotBeUsedAreNotStored(t *testing.T) {
	r := newRestarts(t)
	options := converter.Options{Value: fromjson.Infer(quietJSON), Flatten: true, Columns: []string{"a", "b"}}
	r.produce(`{"a":1}`)
	_, err := r.run(options)
	require.ErrorContains(t, err, `there is no column "b"`)
	r.produce(`{"a":2,"b":3}`)
	r.expect(options, `[1,null]`, `[2,3]`)
}

func TestAStrayFirstRecord(t *testing.T) {
	r := newRestarts(t)
	flat := converter.Options{Value: fromjson.Infer(quietJSON), Flatten: true, Columns: []string{"a"}, OnBadRecord: converter.Skip}
	r.produce(`42`)
	r.expect(flat)
	r.produce(`{"a":1}`)
	r.expect(flat, `[1]`)

	r = newRestarts(t)
	var log bytes.Buffer
	whole := converter.Options{Value: fromjson.Infer(fromjson.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}), Columns: []string{"value"}}
	r.produce(`42`)
	r.expect(whole, `[42]`)
	assert.Empty(t, log.String())
	r.produce(`{"a":1}`)
	_, err := r.run(whole)
	require.ErrorContains(t, err, "bad record")
	assert.Contains(t, log.String(), "give a schema")
	whole.Value, err = fromjson.New(ddl.MustParse("a INT"), quietJSON)
	require.NoError(t, err)
	r.expect(whole, `[{"a":1}]`)
}

func TestEmptyObjectsAreNoTombstones(t *testing.T) {
	for _, empty := range []string{`{}`, `{"a":null}`, `null`} {
		r := newRestarts(t)
		options := converter.Options{Value: fromjson.Infer(quietJSON), Columns: []string{"value"}}
		r.Produce(r.topic, 0, testbroker.Record{Value: []byte(empty)}, testbroker.Record{})
		r.expect(options, `[{"_empty":null}]`, `[null]`)
		r.produce(`{"a":1}`)
		r.expect(options, `[{"_empty":null,"a":1}]`)
	}
}

func TestAReplayGainsNoFieldFromTheSameRecords(t *testing.T) {
	r := newRestarts(t)
	r.produce(`{"a":1,"2024":null}`, `oops`)
	for range 2 {
		lines, err := r.run(inferring(r.topic).Convert)
		require.ErrorContains(t, err, "bad record")
		assert.Equal(t, []string{`[{"a":1}]`}, lines)
	}
}

func TestAStreamGoesOnOnceTheRegistryHasTheSchema(t *testing.T) {
	r, schemas := newRestarts(t), srfake.New()
	defer schemas.Close()
	register := func(field string) {
		_, _, err := schemas.RegisterSchema(field, sr.Schema{Schema: `{"type":"record","name":"R","fields":[{"name":"` + field + `","type":"int"}]}`})
		require.NoError(t, err)
	}
	options := func() converter.Options {
		client, err := registry.New(registry.Config{URL: schemas.URL(), RetryTimeout: time.Millisecond})
		require.NoError(t, err)
		return converter.Options{Value: client.Decoder(), Columns: []string{"value"}}
	}
	register("a")
	r.produce("\x00\x00\x00\x00\x01\x02", "\x00\x00\x00\x00\x02\x04")
	_, err := r.run(options())
	require.ErrorContains(t, err, "the registry has no schema 2")
	register("b")
	r.expect(options(), `[{"a":1,"b":null}]`, `[{"a":null,"b":2}]`)
}
