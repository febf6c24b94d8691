package stages_test

import (
	"context"
	"encoding/json"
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

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/internal/testkit/testrows"
	"github.com/karrow-go/karrow/offsetrange"
)

var errBad = errors.New("it says so")

// userDecoder is a decoder as a user would write one, on Arrow's builders.
type userDecoder struct{ dataType arrow.DataType }

func (d userDecoder) Type() arrow.DataType { return d.dataType }

func (d userDecoder) Decode(_ context.Context, input converter.Input) (arrow.Array, []converter.Reject, error) {
	builder := array.NewBuilder(input.Allocator, d.dataType)
	defer builder.Release()
	var rejects []converter.Reject
	for row := range input.Data.Len() {
		text := input.Data.ValueString(row)
		if text == "bad" {
			rejects = append(rejects, converter.Reject{Row: row, Path: "id", Err: errBad})
		}
		if text == "bad" || input.Data.IsNull(row) {
			builder.AppendNull()
		} else if err := builder.UnmarshalJSON([]byte("[" + text + "]")); err != nil {
			return nil, nil, err
		}
	}
	return builder.NewArray(), rejects, nil
}

func fields(names ...string) userDecoder {
	var list []arrow.Field
	for _, name := range names {
		list = append(list, arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int64, Nullable: true})
	}
	return userDecoder{arrow.StructOf(list...)}
}

// convert runs records with these values through the options. "tombstone" is a null.
func convert(t *testing.T, options converter.Options, values ...string) (rows []string, skipped []*converter.BadRecordError, err error) {
	t.Helper()
	c, err := stages.New(options)
	require.NoError(t, err)
	mem := testrows.Allocator(t)
	var input []map[string]any
	for offset, value := range values {
		input = append(input, map[string]any{"topic": "t", "partition": 2, "offset": offset, "key": []byte("k"), "value": []byte(value)})
		if value == "tombstone" {
			input[offset]["value"] = nil
		}
	}
	text, err := json.Marshal(input)
	require.NoError(t, err)
	raw, _, err := array.RecordFromJSON(mem, c.InputSchema(), strings.NewReader(string(text)))
	require.NoError(t, err)

	result := c.Run(t.Context(), mem, stages.Step{Record: raw})
	if result.Record != nil {
		defer result.Record.Release()
		require.True(t, c.Schema().Equal(result.Record.Schema()))
		var lines strings.Builder
		require.NoError(t, array.RecordToJSON(result.Record, &lines))
		rows = strings.Split(strings.TrimSpace(lines.String()), "\n")
	}
	return rows, result.Skipped, result.Err
}

func names(t *testing.T, options converter.Options) (names []string) {
	t.Helper()
	c, err := stages.New(options)
	require.NoError(t, err)
	for _, field := range c.Schema().Fields() {
		names = append(names, field.Name)
	}
	return names
}

func TestFailGivesTheRowsBeforeAndNamesThePlace(t *testing.T) {
	options := converter.Options{Value: fields("id"), Columns: []string{"value"}}
	rows, _, err := convert(t, options, `{"id":1}`, "tombstone", "bad", `{"id":4}`, "bad")
	assert.Equal(t, []string{`{"value":{"id":1}}`, `{"value":null}`}, rows)
	require.ErrorIs(t, err, errBad)
	assert.EqualError(t, err, "bad record in t-2 at offset 2: value.id: it says so")
}

func TestKeepAddsTheErrorAndTheBytes(t *testing.T) {
	options := converter.Options{Value: fields("id"), Columns: []string{"value"}, OnBadRecord: converter.Keep}
	rows, _, err := convert(t, options, `{"id":1}`, "bad", "tombstone")
	require.NoError(t, err)
	assert.Equal(t, []string{
		`{"error":null,"raw_value":null,"value":{"id":1}}`,
		`{"error":"value.id: it says so","raw_value":"YmFk","value":null}`,
		`{"error":null,"raw_value":null,"value":null}`,
	}, rows)

	options.Key, options.Columns = converter.String(), []string{"key", "error"}
	assert.Equal(t, []string{"key", "error", "raw_value", "raw_key"}, names(t, options))
}

func TestSkipNeverDisturbsTheNeighbours(t *testing.T) {
	nested := arrow.StructOf(
		arrow.Field{Name: "tags", Type: arrow.ListOf(arrow.StructOf(arrow.Field{Name: "on", Type: arrow.FixedWidthTypes.Boolean, Nullable: true})), Nullable: true},
		arrow.Field{Name: "counts", Type: arrow.MapOf(arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int64), Nullable: true},
		arrow.Field{Name: "price", Type: &arrow.Decimal128Type{Precision: 9, Scale: 2}, Nullable: true},
	)
	options := converter.Options{Value: userDecoder{nested}, OnBadRecord: converter.Skip, OnSkip: func(*converter.BadRecordError) {}}
	random := rand.New(rand.NewPCG(1, 1))
	for range 50 {
		var values, good []string
		var bad []int64
		for row := range 1 + random.IntN(30) {
			value := []string{
				"tombstone", `{}`, `{"tags":[],"counts":[]}`,
				fmt.Sprintf(`{"tags":[{"on":true},null,{}],"counts":[{"key":"k%d","value":%[1]d}],"price":"%[1]d.25"}`, row),
			}[random.IntN(4)]
			if good = append(good, value); random.IntN(3) == 0 {
				value, bad = "bad", append(bad, int64(row))
			}
			values = append(values, value)
		}
		want, _, err := convert(t, options, good...)
		require.NoError(t, err)
		got, skipped, err := convert(t, options, values...)
		require.NoError(t, err)
		require.Len(t, skipped, len(bad))
		for i, offset := range slices.Backward(bad) {
			want = slices.Delete(want, int(offset), int(offset)+1)
			require.Equal(t, []any{offset, "k", "bad"}, []any{skipped[i].Offset, string(skipped[i].Key), string(skipped[i].Value)})
		}
		require.Equal(t, strings.Join(want, "\n"), strings.Join(got, "\n"))
	}
}

func TestFlattenLiftsFieldsAndTellsTombstones(t *testing.T) {
	options := converter.Options{Value: fields("id", "offset"), Flatten: true}
	assert.Equal(t, []string{
		"id", "offset", "kafka_key", "kafka_topic", "kafka_partition", "kafka_offset", "kafka_timestamp", "kafka_timestampType", "kafka_tombstone",
	}, names(t, options))

	options.Columns = []string{"offset", "kafka_offset", "kafka_tombstone"}
	rows, _, err := convert(t, options, `{"offset":7}`, `{}`, "tombstone")
	require.NoError(t, err)
	assert.Equal(t, []string{
		`{"kafka_offset":0,"kafka_tombstone":false,"offset":7}`,
		`{"kafka_offset":1,"kafka_tombstone":false,"offset":null}`,
		`{"kafka_offset":2,"kafka_tombstone":true,"offset":null}`,
	}, rows)
}

func TestSenselessOptionsAreRefused(t *testing.T) {
	for want, options := range map[string]converter.Options{
		`field "Kafka_Offset" has the name`: {Value: fields("Kafka_Offset"), Flatten: true},
		"which has no fields":               {Flatten: true},
		`no column "value"`:                 {Value: fields("id"), Flatten: true, Columns: []string{"value"}},
		"selected twice":                    {Columns: []string{"key", "key"}},
		"unknown bad-record policy":         {OnBadRecord: 9},
	} {
		_, err := stages.New(options)
		require.ErrorIs(t, err, offsetrange.ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
}

func TestTypesSurviveStorageWithTheirMetadata(t *testing.T) {
	note := arrow.NewMetadata([]string{"k"}, []string{"v"})
	noted := arrow.Field{Name: "item", Type: arrow.BinaryTypes.String, Nullable: true, Metadata: note}
	types := converter.Types{Value: arrow.StructOf(
		noted,
		arrow.Field{Name: "list", Type: arrow.ListOfField(noted)},
		arrow.Field{Name: "map", Type: arrow.MapOfWithMetadata(arrow.BinaryTypes.String, arrow.Metadata{}, arrow.StructOf(noted), note)},
		arrow.Field{Name: "empty", Type: arrow.StructOf()},
	)}
	text, err := json.Marshal(types)
	require.NoError(t, err)
	var back converter.Types
	require.NoError(t, json.Unmarshal(text, &back))
	assert.Nil(t, back.Key)
	assert.True(t, arrow.TypeEqual(types.Value, back.Value, arrow.CheckMetadata()), back.Value)
	stored, _ := back.Value.(*arrow.StructType).Field(2).Type.(*arrow.MapType)
	assert.Equal(t, note, stored.ItemField().Metadata)

	require.Error(t, back.UnmarshalText(text[1:41]))
}
