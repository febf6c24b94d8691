package batch_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/reader"
)

var quietJSON = fromjson.Options{Logger: slog.New(slog.DiscardHandler)}

func inferring(topic string) batch.Query {
	query := whole(topic)
	query.Convert = converter.Options{Value: fromjson.Infer(quietJSON), Columns: []string{"value"}}
	return query
}

func valueDDL(rows array.RecordReader) string { return ddl.Format(rows.Schema().Field(0).Type) }

// jsonRows reads to the end, and gives each row as an array of its cells.
func jsonRows(t *testing.T, rows array.RecordReader) (lines []string) {
	t.Helper()
	for rows.Next() {
		for row := range int(rows.Record().NumRows()) {
			var cells []any
			for _, column := range rows.Record().Columns() {
				cell := column.GetOneForMarshal(row)
				if raw, ok := cell.([]byte); ok {
					cell = string(raw)
				}
				cells = append(cells, cell)
			}
			line, err := json.Marshal(cells)
			require.NoError(t, err)
			lines = append(lines, string(line))
		}
	}
	return lines
}

// withRareField fills two partitions with 2,000 records each. Only the very last has the field.
func withRareField(b *testbroker.Broker) (topic string) {
	topic = b.Topic(2)
	values := make([]string, 2000)
	for i := range values {
		values[i] = fmt.Sprintf(`{"n":%d}`, i)
	}
	b.ProduceValues(topic, 0, values...)
	values[len(values)-1] = `{"n":0.5,"rare":true}`
	b.ProduceValues(topic, 1, values...)
	return topic
}

func TestInferenceCoversTheWholeRange(t *testing.T) {
	b := testbroker.New(t)
	source, query := openSource(t, b.Config()), inferring(withRareField(b))
	query.BatchRows = 100

	rows := start(t, source, query)
	assert.Equal(t, "n DOUBLE, rare BOOLEAN", valueDDL(rows))
	lines := jsonRows(t, rows)
	require.NoError(t, rows.Err())
	assert.Len(t, lines, 4000)
	assert.Contains(t, lines, `[{"n":0.5,"rare":true}]`)

	// A range that is read elsewhere has the plan's type, whatever it holds itself.
	stored, err := json.Marshal(rows.Plan())
	require.NoError(t, err)
	var plan batch.Plan
	require.NoError(t, json.Unmarshal(stored, &plan))
	query.Convert.Types = plan.Types
	r, err := reader.Open(t.Context(), source.Pool(), plan.Ranges[0], query.Options)
	require.NoError(t, err)
	defer r.Close()
	assert.Equal(t, "n DOUBLE, rare BOOLEAN", valueDDL(r))
	assert.Len(t, jsonRows(t, r), 2000)
}

func TestAReadThatCannotWidenNamesTheField(t *testing.T) {
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.ProduceValues(topic, 0, `{"user":{"id":1}}`, `{"user":{"id":2,"name":"n"}}`)
	for _, policy := range []converter.Policy{converter.Fail, converter.Keep, converter.Skip} {
		query := inferring(topic)
		query.SurveyOffsets, query.Convert.OnBadRecord = 1, policy

		rows := start(t, openSource(t, b.Config()), query)
		assert.Empty(t, jsonRows(t, rows))
		var newField *converter.NewFieldError
		require.ErrorAs(t, rows.Err(), &newField)
		assert.Equal(t, "user.name", newField.Path)
		assert.Zero(t, rows.Positions()[tp(topic, 0)].Offset)
	}
}

func TestAStreamWidensBetweenMicroBatchesAndReplaysTheSame(t *testing.T) {
	b := testbroker.New(t)
	topic, dir := b.Topic(1), t.TempDir()
	query := inferring(topic)
	query.Allocator, query.Convert.OnBadRecord = testrows.Allocator(t), converter.Skip
	// run starts anew, reads one micro-batch, and commits it or not.
	run := func(commit bool, wantType string, want ...string) {
		t.Helper()
		store, err := batch.OpenCheckpointDir(dir)
		require.NoError(t, err)
		defer store.Close()
		stream, err := openSource(t, b.Config()).Stream(t.Context(), query, batch.StreamOptions{Checkpoint: store})
		require.NoError(t, err)
		defer stream.Close()
		micro, err := stream.Next(t.Context())
		require.NoError(t, err)
		assert.Equal(t, wantType, valueDDL(micro))
		assert.Equal(t, want, jsonRows(t, micro))
		if commit {
			require.NoError(t, micro.Commit(t.Context()))
		}
	}

	b.Produce(topic, 0, testbroker.Record{})
	run(true, "VOID", `[null]`)
	b.ProduceValues(topic, 0, `{"n":1}`)
	run(true, "n BIGINT", `[{"n":1}]`)
	b.ProduceValues(topic, 0, `{"a":"x"}`, `{"n":1.5}`) // a stored type never changes
	run(false, "n BIGINT, a STRING", `[{"a":"x","n":null}]`)
	b.ProduceValues(topic, 0, `{"z":true}`)
	run(true, "n BIGINT, a STRING", `[{"a":"x","n":null}]`)
	run(true, "n BIGINT, a STRING, z BOOLEAN", `[{"a":null,"n":null,"z":true}]`)
}

func TestBadRecordPolicies(t *testing.T) {
	b := testbroker.New(t)
	topic := b.Topic(1)
	b.Produce(topic, 0,
		testbroker.Record{Value: []byte(`{"ids":[1]}`)}, testbroker.Record{Key: []byte("k"), Value: []byte(`{"ids":[2,"4x"]}`)},
		testbroker.Record{}, testbroker.Record{Value: []byte{}}, testbroker.Record{Value: []byte(`{"ids":[3]}`)})
	decoder, err := fromjson.New(ddl.MustParse("ids ARRAY<INT>"), quietJSON)
	require.NoError(t, err)
	const reason = `value.ids[1]: cannot read "4x" as INT`

	for _, batchRows := range []int{1, 2, 100} {
		var skipped []*converter.BadRecordError
		read := func(policy converter.Policy) (*batch.Rows, []string) {
			query := whole(topic)
			query.BatchRows, query.Convert = batchRows, converter.Options{
				Value: decoder, Columns: []string{"offset", "value"}, OnBadRecord: policy,
				OnSkip: func(bad *converter.BadRecordError) { skipped = append(skipped, bad) },
			}
			rows := start(t, openSource(t, b.Config()), query)
			return rows, jsonRows(t, rows)
		}

		rows, lines := read(converter.Fail)
		assert.Equal(t, []string{`[0,{"ids":[1]}]`}, lines)
		assert.EqualError(t, rows.Err(), "bad record in "+topic+"-0 at offset 1: "+reason)
		assert.EqualValues(t, 1, rows.Positions()[tp(topic, 0)].Offset)

		rows, lines = read(converter.Keep)
		require.NoError(t, rows.Err())
		assert.Equal(t, []string{
			`[0,{"ids":[1]},null,null]`, fmt.Sprintf(`[1,null,%q,%q]`, reason, `{"ids":[2,"4x"]}`), `[2,null,null,null]`,
			`[3,null,"value: empty, which is not JSON",""]`, `[4,{"ids":[3]},null,null]`,
		}, lines)

		rows, lines = read(converter.Skip)
		require.NoError(t, rows.Err())
		assert.Equal(t, []string{`[0,{"ids":[1]}]`, `[2,null]`, `[4,{"ids":[3]}]`}, lines)
		assert.EqualValues(t, 2, rows.Skipped())
		assert.EqualValues(t, 5, rows.Positions()[tp(topic, 0)].Offset)
		require.Len(t, skipped, 2)
		assert.Equal(t, []any{"k", reason, int64(3)}, []any{string(skipped[0].Key), skipped[0].Reason(), skipped[1].Offset})
	}
}

// overtaken holds back the batch that starts with the value 0 until another is decoded.
type overtaken struct {
	converter.Decoder
	passed context.Context
	pass   func()
}

func (o overtaken) Decode(ctx context.Context, input converter.Input) (arrow.Array, []converter.Reject, error) {
	if input.Data.ValueString(0) == "0" {
		select {
		case <-o.passed.Done():
		case <-time.After(patience):
			return nil, nil, context.DeadlineExceeded
		}
	}
	defer o.pass()
	return o.Decoder.Decode(ctx, input)
}

func TestOnePartitionIsDecodedInParallelAndStaysInOrder(t *testing.T) {
	b := testbroker.New(t)
	topic := b.Topic(1)
	var values, want []string
	for i := range 1000 {
		values, want = append(values, fmt.Sprint(i)), append(want, fmt.Sprintf("[%d,%[1]d]", i))
	}
	b.ProduceValues(topic, 0, values...)
	numbers, err := fromjson.New(ddl.MustParse("BIGINT"), quietJSON)
	require.NoError(t, err)
	passed, pass := context.WithCancel(t.Context())
	defer pass()
	query := whole(topic)
	query.BatchRows, query.Convert = 7, converter.Options{Value: overtaken{numbers, passed, pass}, Columns: []string{"offset", "value"}}

	rows := start(t, openSource(t, b.Config()), query)

	assert.Equal(t, want, jsonRows(t, rows))
	assert.NoError(t, rows.Err())
}
