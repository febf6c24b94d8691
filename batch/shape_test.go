package batch_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
	"github.com/karrow-go/karrow/reader"
)

// squares makes a column of the square of the field n.
var squares = converter.Transform{
	Name: "squares",
	Schema: func(input *arrow.Schema) (*arrow.Schema, error) {
		if !input.HasField("n") {
			return nil, errors.New("there is no n")
		}
		return arrow.NewSchema([]arrow.Field{{Name: "square", Type: arrow.PrimitiveTypes.Int64}}, nil), nil
	},
	Batch: func(_ context.Context, input converter.TransformInput) (arrow.Record, error) {
		builder := array.NewRecordBuilder(input.Allocator, input.Schema)
		defer builder.Release()
		for _, n := range input.Record.Column(0).(*array.Int64).Int64Values() {
			builder.Field(0).(*array.Int64Builder).Append(n * n)
		}
		return builder.NewRecord(), nil
	},
}

func counting(t *testing.T, count int) (*batch.Source, batch.Query) {
	b := testbroker.New(t)
	topic := b.Topic(1)
	values := make([]string, count)
	for n := range values {
		values[n] = fmt.Sprintf(`{"n":%d}`, n)
	}
	b.ProduceValues(topic, 0, values...)
	query := whole(topic)
	query.Convert = converter.Options{Value: fromjson.Infer(quietJSON), Flatten: true}
	query.BatchRows, query.Allocator = 7, testrows.Allocator(t)
	return openSource(t, b.Config()), query
}

func TestWhereAndTransformKeepTheOrderAndCountWhatIsLeftOut(t *testing.T) {
	source, query := counting(t, 300)
	query.Convert.Where, query.Convert.Transform = "n % 2 = 0 AND n NOT BETWEEN 100 AND 199 AND n < 280", &squares
	var want []string
	for n := 0; n < 280; n += 2 {
		if n < 100 || n > 199 {
			want = append(want, fmt.Sprintf("[%d]", n*n))
		}
	}

	rows, err := source.Read(t.Context(), query)
	require.NoError(t, err)
	assert.Equal(t, want, jsonRows(t, rows))
	assert.EqualValues(t, 300-len(want), rows.Filtered())
	planned := rows.Plan().Ranges[0]
	assert.EqualValues(t, 300, rows.Positions()[planned.TopicPartition].Offset)
	assert.Equal(t, map[string]int64{planned.Topic: rows.Filtered()}, source.Stats().Pool.Filtered)

	one, err := reader.Open(t.Context(), source.Pool(), planned, query.Options)
	require.NoError(t, err)
	assert.Equal(t, want, jsonRows(t, one))
	assert.Equal(t, rows.Filtered(), one.Filtered())
}

func TestATransformsFailureFailsTheReadBeforeItsBatch(t *testing.T) {
	source, query := counting(t, 30)
	for cause, fail := range map[string]func(converter.TransformInput) (arrow.Record, error){
		"bad record in": func(converter.TransformInput) (arrow.Record, error) {
			return nil, &converter.BadRecordError{Offset: 25}
		},
		"panic: oops":     func(converter.TransformInput) (arrow.Record, error) { panic("oops") },
		"it gave a batch": func(input converter.TransformInput) (arrow.Record, error) { return input.Record.NewSlice(0, 1), nil },
	} {
		failing := squares
		failing.Batch = func(ctx context.Context, input converter.TransformInput) (arrow.Record, error) {
			if input.Record.Column(0).(*array.Int64).Value(0) == 14 {
				return fail(input)
			}
			return squares.Batch(ctx, input)
		}
		query.Convert.Transform = &failing
		rows, err := source.Read(t.Context(), query)
		require.NoError(t, err)
		for rows.Next() {
		}
		assert.ErrorContains(t, rows.Err(), `the transform "squares": `+cause)
		assert.EqualValues(t, 14, rows.Positions()[rows.Plan().Ranges[0].TopicPartition].Offset)
	}

	query.Convert.Drop = []string{"n"}
	_, err := source.Read(t.Context(), query)
	assert.ErrorContains(t, err, "there is no n")
}

// censor is a learner with another Decode, which rejects the first row of each batch.
type censor struct{ converter.Learner }

func (c censor) Decode(ctx context.Context, input converter.Input) (arrow.Array, []converter.Reject, error) {
	decoded, _, err := c.Learner.Decode(ctx, input)
	return decoded, []converter.Reject{{Err: errors.New("censored")}}, err
}

func TestAWrappedLearnerDecodesThroughItsWrapperOrIsRefused(t *testing.T) {
	source, query := counting(t, 3)
	query.Convert.Value, query.Convert.OnBadRecord, query.Convert.Columns = censor{fromjson.Infer(quietJSON)}, converter.Skip, []string{"n"}
	rows, err := source.Read(t.Context(), query)
	require.NoError(t, err)
	assert.Equal(t, []string{"[1]", "[2]"}, jsonRows(t, rows))

	query.Convert.Value = struct{ converter.Decoder }{fromjson.Infer(quietJSON)}
	assert.ErrorIs(t, query.Validate(), offsetrange.ErrInvalid)
}

func TestExplodedBatchesEndBetweenRecordsAndStaySmall(t *testing.T) {
	b := testbroker.New(t)
	topic := b.Topic(1)
	record := func(padding, elements int) string {
		return fmt.Sprintf(`{"pad":"%s","list":[0%s]}`, strings.Repeat("x", padding), strings.Repeat(",0", elements-1))
	}
	b.ProduceValues(topic, 0, slices.Repeat([]string{record(1000, 100)}, 200)...)
	b.ProduceValues(topic, 0, record(100_000, 10_000), "oops", record(1, 100))
	query := whole(topic)
	query.Convert = converter.Options{Value: fromjson.Infer(quietJSON), Explode: "value.list", Columns: []string{"offset", "value"}}
	query.Allocator = testrows.Allocator(t)
	source := openSource(t, b.Config())

	for policy, badRows := range map[converter.Policy]int{converter.Skip: 0, converter.Keep: 1} {
		query.Convert.OnBadRecord = policy
		rows, err := source.Read(t.Context(), query)
		require.NoError(t, err)
		counts := map[int64]int{}
		for rows.Next() {
			offsets := rows.Record().Column(0).(*array.Int64).Int64Values()
			assert.Less(t, len(offsets), 3000)
			assert.Zero(t, counts[offsets[0]], "a record is in two batches")
			for _, offset := range offsets {
				counts[offset]++
			}
		}
		require.NoError(t, rows.Err())
		assert.Len(t, counts, 201+2*badRows)
		assert.Equal(t, []int{100, badRows, badRows, 100}, []int{counts[199], counts[200], counts[201], counts[202]})
	}
}

// A temporary file has no name, so it shows only in what need not be fetched again.
func TestAStreamSpoolsNothingWhileItConcealsAField(t *testing.T) {
	b := testbroker.New(t)
	topic := b.Topic(1)
	const produced = 2000
	for some := range slices.Chunk(drifting(rand.New(rand.NewPCG(3, 3)), produced), 20) {
		b.ProduceValues(topic, 0, some...)
	}
	fetched := func(drop ...string) int64 {
		source, query := openSized(t, b.Config(), consumerpool.Config{Memory: 2 << 20}), inferring(topic)
		query.Convert.OnBadRecord, query.Convert.Drop, query.BatchBytes = converter.Skip, drop, 32<<10
		stream, err := source.Stream(t.Context(), query, batch.StreamOptions{})
		require.NoError(t, err)
		defer stream.Close()
		micro, err := stream.Next(t.Context())
		require.NoError(t, err)
		require.NotEmpty(t, jsonRows(t, micro))
		return source.Stats().Cluster.Total.Records
	}
	assert.Less(t, fetched(), int64(produced*3/2))
	assert.Greater(t, fetched("value.pad"), int64(produced*3/2))
}
