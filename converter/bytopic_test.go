package converter_test

import (
	"encoding/json"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
)

func topicInput(t *testing.T, topic string, values ...string) converter.Input {
	builder := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	builder.AppendStringValues(values, nil)
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	t.Cleanup(func() { mem.AssertSize(t, 0) })
	return converter.Input{Topic: topic, Data: builder.NewBinaryArray(), Allocator: mem}
}

func decodeToJSON(t *testing.T, decoder converter.Decoder, input converter.Input) (string, []converter.Reject) {
	column, rejects, err := decoder.Decode(t.Context(), input)
	require.NoError(t, err)
	defer column.Release()
	text, err := json.Marshal(column)
	require.NoError(t, err)
	return string(text), rejects
}

func TestByTopicKeepsASharedType(t *testing.T) {
	decoder := converter.ByTopic(map[string]converter.Decoder{"a": converter.String(), "b": converter.String()})

	rows, _ := decodeToJSON(t, decoder, topicInput(t, "b", "text"))
	assert.JSONEq(t, `["text"]`, rows)
	_, _, err := decoder.Decode(t.Context(), topicInput(t, "c", "text"))
	assert.ErrorContains(t, err, `no decoder is given for the topic "c"`)
}

func TestByTopicLearnsEachTopicApart(t *testing.T) {
	learner, learns := converter.ByTopic(map[string]converter.Decoder{
		"logs": converter.String(), "orders": fromjson.Infer(fromjson.Options{}), converter.OtherTopics: fromjson.Infer(fromjson.Options{}),
	}).(converter.Learner)
	require.True(t, learns)
	orders, clicks := topicInput(t, "orders", `{"id":1}`, `{`), topicInput(t, "clicks", `{"id":"x"}`)
	var known arrow.DataType
	for _, input := range []converter.Input{orders, clicks} {
		survey := learner.Survey(known)
		require.NoError(t, survey.Observe(t.Context(), input))
		var err error
		known, err = survey.Type(t.Context())
		require.NoError(t, err)
	}
	decoder, err := learner.WithType(known)
	require.NoError(t, err)

	assert.Equal(t, "struct<logs: utf8, orders: struct<id: int64>, *: struct<id: utf8>>", known.String())
	rows, rejects := decodeToJSON(t, decoder, orders)
	assert.JSONEq(t, `[{"logs":null,"orders":{"id":1},"*":null},null]`, rows)
	assert.Len(t, rejects, 1)
	rows, _ = decodeToJSON(t, decoder, clicks)
	assert.JSONEq(t, `[{"logs":null,"orders":null,"*":{"id":"x"}}]`, rows)
}
