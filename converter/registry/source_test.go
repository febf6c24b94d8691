package registry_test

import (
	"encoding/json"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/registry"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

func openSource(t *testing.T, broker *testbroker.Broker) *batch.Source {
	source, err := batch.Open(broker.Config())
	require.NoError(t, err)
	t.Cleanup(source.Close)
	return source
}

func queryOf(topic string, client *registry.Client) batch.Query {
	query := batch.Query{Topics: offsetrange.Topics(topic)}
	query.Convert = converter.Options{Value: client.Decoder(), Columns: []string{"value"}}
	return query
}

// valuesOf returns the first column of all rows, each as JSON.
func valuesOf(t *testing.T, rows array.RecordReader) (values []string) {
	for rows.Next() {
		column := rows.Record().Column(0)
		for row := range column.Len() {
			text, err := json.Marshal(column.GetOneForMarshal(row))
			require.NoError(t, err)
			values = append(values, string(text))
		}
	}
	require.NoError(t, rows.Err())
	return values
}

func TestARolloutInABoundedRead(t *testing.T) {
	broker, m := testbroker.New(t), newMock(t)
	v1, v2 := m.record(idField), m.record(idField, noteField)
	cycle := []testbatch.Record{v1.avro(`{"id":1}`), v2.avro(`{"id":2,"note":null}`), v1.avro(`{"id":1}`), v2.bare(valueHeader, "", v2.encode(`{"id":2,"note":{"string":"y"}}`))}
	records := make([]testbatch.Record, 5000)
	for i := range records {
		records[i] = cycle[i%len(cycle)]
		records[i].Timestamp = -1
	}
	topic := broker.Topic(2)
	for i := range int32(20) {
		broker.Produce(topic, i%2, records...)
	}

	rows, err := openSource(t, broker).Read(t.Context(), queryOf(topic, m.client()))
	require.NoError(t, err)
	defer rows.Close()
	notes, batches := map[string]int{}, 0
	for ; rows.Next(); batches++ {
		value := rows.Record().Column(0).(*array.Struct)
		for row := range value.Len() {
			notes[value.Field(0).ValueStr(row)+" "+value.Field(1).ValueStr(row)]++
		}
	}
	require.NoError(t, rows.Err())
	assert.Equal(t, map[string]int{"1 x": 50_000, "2 (null)": 25_000, "2 y": 25_000}, notes)
	assert.Less(t, batches, 100, "a change of version must not end a batch")
}

func TestAStreamWidensAndReplaysTheSame(t *testing.T) {
	broker, m := testbroker.New(t), newMock(t)
	v1, v2, v3 := m.record(idField), m.record(idField, noteField), m.record(idField, `{"name":"late","type":"int","default":9}`)
	topic, directory := broker.Topic(1), t.TempDir()
	start := func() (stream *batch.Stream, stop func()) {
		store, err := batch.OpenCheckpointDir(directory)
		require.NoError(t, err)
		stream, err = openSource(t, broker).Stream(t.Context(), queryOf(topic, m.client()), batch.StreamOptions{Checkpoint: store})
		require.NoError(t, err)
		return stream, func() {
			stream.Close()
			assert.NoError(t, store.Close())
		}
	}
	next := func(stream *batch.Stream, want ...string) *batch.MicroBatch {
		micro, err := stream.Next(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, valuesOf(t, micro))
		return micro
	}

	broker.Produce(topic, 0, v1.avro(`{"id":1}`))
	stream, stop := start()
	require.NoError(t, next(stream, `{"id":1}`).Commit(t.Context()))
	broker.Produce(topic, 0, v1.avro(`{"id":2}`), v2.avro(`{"id":3,"note":null}`))
	second := []string{`{"id":2,"note":"x"}`, `{"id":3,"note":null}`}
	schema := next(stream, second...).Schema()
	stop()

	broker.Produce(topic, 0, v3.avro(`{"id":4,"late":0}`), v1.avro(`{"id":5}`))
	stream, stop = start()
	defer stop()
	replay := next(stream, second...)
	assert.True(t, replay.Replayed)
	assert.True(t, schema.Equal(replay.Schema()))
	require.NoError(t, replay.Commit(t.Context()))
	next(stream, `{"id":4,"late":0,"note":"x"}`, `{"id":5,"late":9,"note":"x"}`)
}

func TestSkippingBadRecordsDoesNotSkipAnOutage(t *testing.T) {
	broker, m := testbroker.New(t), newMock(t)
	topic, source := broker.Topic(1), openSource(t, broker)
	broker.Produce(topic, 0, testbatch.Record{Value: prefix(99)}, m.record(idField).avro(`{"id":1}`))
	skipping := func() batch.Query {
		query := queryOf(topic, m.client())
		query.Convert.OnBadRecord = converter.Skip
		return query
	}
	plan, err := source.Plan(t.Context(), skipping())
	require.NoError(t, err)
	rows, err := source.ReadPlan(t.Context(), plan, skipping().Options)
	require.NoError(t, err)
	defer rows.Close()
	assert.Equal(t, []string{`{"id":1}`}, valuesOf(t, rows))
	assert.EqualValues(t, 1, rows.Skipped())

	m.count(func(int64) (int, string) { return 503, "" })
	rows, err = source.ReadPlan(t.Context(), plan, skipping().Options)
	require.NoError(t, err)
	defer rows.Close()
	assert.False(t, rows.Next())
	assert.ErrorIs(t, rows.Err(), cluster.ErrUnreachable)
	assert.Zero(t, rows.Skipped())
}

func TestATopicOfOnlyBadRecords(t *testing.T) {
	broker, m := testbroker.New(t), newMock(t)
	topic := broker.Topic(1)
	broker.Produce(topic, 0, m.record(idField).framed("\xff"))
	rows, err := openSource(t, broker).Read(t.Context(), queryOf(topic, m.client()))
	require.NoError(t, err)
	defer rows.Close()
	assert.False(t, rows.Next())
	var bad *converter.BadRecordError
	assert.ErrorAs(t, rows.Err(), &bad)
}
