package karrowio

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/converter/registry"
	"github.com/karrow-go/karrow/internal/pipeline"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/karrowtest"
	"github.com/karrow-go/karrow/offsetrange"
)

func open(t *testing.T, broker *testbroker.Broker) *batch.Source {
	source, err := batch.Open(broker.Config())
	require.NoError(t, err)
	t.Cleanup(source.Close)
	return source
}

// leftToOneWorker demands the types of one survey from pieces of five records, and counts the pieces that did not travel.
func leftToOneWorker(t *testing.T, broker *testbroker.Broker, convert converter.Options, values []string) int {
	topic := broker.Topic(1)
	broker.ProduceValues(topic, 0, values...)
	j := job{source: open(t, broker), query: batch.Query{Topics: offsetrange.Topics(topic), MaxRecordsPerPartition: 5}}
	j.query.Convert = convert
	whole, err := j.source.Plan(t.Context(), j.query)
	require.NoError(t, err)
	require.NotNil(t, whole.Types.Value)

	parts, findings := partsOf(t, j)
	require.Len(t, findings, (len(values)+4)/5)
	assert.True(t, whole.Types.Equal(parts[0].Types), "%v\n%v", whole.Types.Value, parts[0].Types.Value)
	return len(slices.DeleteFunc(findings, func(f pipeline.Findings) bool { return !f.Left }))
}

func TestSharedSurveyOfJSONEqualsOne(t *testing.T) {
	// Which type these get together does not follow from the types that they get apart.
	rare := []string{`1.5`, `9007199254740993`, `123456789012345678901`, `"text"`, `null`, `[]`, `[1]`, `{}`, `{"Id": 1}`, `{"id": true}`, `1e400`}
	broker := testbroker.New(t)
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		values := make([]string, 60)
		for i := range values {
			fields := []string{fmt.Sprintf(`"sparse": {"a%d": 1, "b%[1]d": 2}`, i), fmt.Sprintf(`"f%d": %d`, random.IntN(30), i)}
			if random.IntN(2) == 0 {
				fields = append(fields, fmt.Sprintf(`"f%d": %s`, random.IntN(30), rare[random.IntN(len(rare))]))
			}
			values[i] = "{" + strings.Join(fields, ",") + "}"
		}
		copy(values[5:], []string{"1", "2", "3", "4", "not JSON"})
		convert := converter.Options{Value: fromjson.Infer(fromjson.Options{}), OnBadRecord: converter.Skip}
		if seed%2 == 1 {
			convert.Drop = []string{"value.sparse"}
		}
		assert.Zero(t, leftToOneWorker(t, broker, convert, values), "seed %d", seed)
	}
}

func TestSharedSurveyOfRegisteredSchemasEqualsOne(t *testing.T) {
	schemas := karrowtest.NewRegistry(t)
	const record = `{"type": "record", "name": "r", "fields": [{"name": "%s", "type": "%s"}]}`
	five := func(schema karrowtest.Schema, payload string) []string {
		return slices.Repeat([]string{string(schema.Frame([]byte(payload)))}, 5)
	}
	avro := slices.Concat(
		five(schemas.Avro("a", fmt.Sprintf(record, "n", "int")), "\x02"), five(schemas.Avro("b", fmt.Sprintf(record, "n", "string")), "\x02x"),
		five(schemas.Avro("c", fmt.Sprintf(record, "unproven", "string")), "\x7e"),
	)
	protobuf := slices.Concat(
		five(schemas.Protobuf("d", `syntax = "proto3"; message M { int32 a = 1; }`), "\x08\x01"),
		five(schemas.Protobuf("e", `syntax = "proto3"; message M { int32 b = 2; }`), "\x10\x01"),
	)
	loose := schemas.JSON("f", `{"type": "object", "properties": {"a": {"type": "integer"}}}`)
	timed := schemas.JSON("g", `{"type": "object", "properties": {"at": {"type": "string", "format": "date-time"}}}`)
	json := slices.Concat(five(loose, `{"a": 1, "x": 1}`), five(loose, `{"x": 1.5}`), five(timed, `{"at": "2025-01-01T00:00:00Z"}`))

	broker := testbroker.New(t)
	decoder, err := schemas.Client().NewDecoder(registry.DecoderOptions{})
	require.NoError(t, err)
	convert := converter.Options{Value: decoder}
	assert.Zero(t, leftToOneWorker(t, broker, convert, avro))
	assert.Zero(t, leftToOneWorker(t, broker, convert, protobuf))
	assert.Equal(t, 1, leftToOneWorker(t, broker, convert, json))
}

func TestSurveyThatCannotTravelIsLeftToOneWorker(t *testing.T) {
	type own struct{ converter.Survey }
	learner := wrappingLearner{fromjson.Infer(fromjson.Options{}), func(s converter.Survey) converter.Survey { return own{s} }}
	values := append(slices.Repeat([]string{`{"a": 1}`}, 5), `{"a": 1.5}`)
	assert.Equal(t, 2, leftToOneWorker(t, testbroker.New(t), converter.Options{Value: learner}, values))
}

type wrappingLearner struct {
	converter.Learner
	wrap func(converter.Survey) converter.Survey
}

func (l wrappingLearner) Survey(known arrow.DataType) converter.Survey {
	return l.wrap(l.Learner.Survey(known))
}
