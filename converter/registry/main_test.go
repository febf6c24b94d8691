package registry_test

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"go.uber.org/goleak"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/registry"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A mock is a registry on loopback.
type mock struct {
	*srfake.Registry
	t        testing.TB
	subjects int
}

func newMock(t testing.TB, options ...srfake.Option) *mock {
	m := &mock{Registry: srfake.New(options...), t: t}
	t.Cleanup(m.Close)
	return m
}

func (m *mock) client() *registry.Client {
	return newClient(m.t, registry.Config{URL: m.URL()})
}

func newClient(t testing.TB, config registry.Config) *registry.Client {
	if config.RetryTimeout == 0 {
		config.RetryTimeout = 200 * time.Millisecond
	}
	client, err := registry.New(config)
	require.NoError(t, err)
	return client
}

// A version is a registered schema.
type version struct {
	sr.SubjectSchema
	t testing.TB
}

func (m *mock) add(format sr.SchemaType, text string, references ...sr.SchemaReference) version {
	m.subjects++
	subject := fmt.Sprint("subject/", m.subjects)
	_, number, err := m.RegisterSchema(subject, sr.Schema{Schema: text, Type: format, References: references})
	require.NoError(m.t, err)
	registered, _ := m.GetSchema(subject, number)
	return version{registered, m.t}
}

// record registers an Avro record of the given fields.
func (m *mock) record(fields ...string) version {
	return m.add(sr.TypeAvro, `{"type":"record","name":"R","fields":[`+strings.Join(fields, ",")+`]}`)
}

func (v version) as(name string) sr.SchemaReference {
	return sr.SchemaReference{Name: name, Subject: v.Subject, Version: v.Version}
}

func prefix(id int) []byte { return binary.BigEndian.AppendUint32([]byte{0}, uint32(id)) }

func (v version) framed(payload string) testbatch.Record {
	return testbatch.Record{Value: append(prefix(v.ID), payload...)}
}

// bare puts the schema's GUID, and any message indexes, into the named header.
func (v version) bare(header, indexes, payload string) testbatch.Record {
	id, err := hex.DecodeString("01" + strings.ReplaceAll(v.GUID, "-", ""))
	require.NoError(v.t, err)
	return testbatch.Record{Value: []byte(payload), Headers: []testbatch.Header{{Key: header, Value: append(id, indexes...)}}}
}

// encode turns Avro's JSON encoding into its binary one.
func (v version) encode(text string) string {
	schema := avro.MustParse(v.Schema.Schema)
	var value any
	require.NoError(v.t, schema.DecodeJSON([]byte(text), &value))
	encoded, err := schema.Encode(value)
	require.NoError(v.t, err)
	return string(encoded)
}

func (v version) avro(text string) testbatch.Record { return v.framed(v.encode(text)) }

func inputOf(t testing.TB, records ...testbatch.Record) converter.Input {
	values := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	headers := array.NewListBuilder(memory.DefaultAllocator, arrow.StructOf(
		arrow.Field{Name: "key", Type: arrow.BinaryTypes.String}, arrow.Field{Name: "value", Type: arrow.BinaryTypes.Binary, Nullable: true}))
	entries := headers.ValueBuilder().(*array.StructBuilder)
	for _, record := range records {
		values.AppendValues([][]byte{record.Value}, []bool{record.Value != nil})
		headers.Append(true)
		for _, header := range record.Headers {
			entries.Append(true)
			entries.FieldBuilder(0).(*array.StringBuilder).Append(header.Key)
			entries.FieldBuilder(1).(*array.BinaryBuilder).AppendValues([][]byte{header.Value}, []bool{header.Value != nil})
		}
	}
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	t.Cleanup(func() { mem.AssertSize(t, 0) })
	return converter.Input{Data: values.NewBinaryArray(), Headers: headers.NewListArray(), Allocator: mem}
}

// learn surveys the inputs, and returns the type as a restarted process would load it.
func learn(t testing.TB, client *registry.Client, known arrow.DataType, inputs ...converter.Input) arrow.DataType {
	survey := client.Decoder().Survey(known)
	for _, input := range inputs {
		require.NoError(t, survey.Observe(t.Context(), input))
	}
	learnt, err := survey.Type(t.Context())
	require.NoError(t, err)
	text, err := converter.Types{Value: learnt}.MarshalText()
	require.NoError(t, err)
	var stored converter.Types
	require.NoError(t, stored.UnmarshalText(text))
	return stored.Value
}

func strict(t testing.TB, client *registry.Client, learnt arrow.DataType) converter.Decoder {
	decoder, err := client.Decoder().WithType(learnt)
	require.NoError(t, err)
	return decoder
}

// decode returns the column as JSON.
func decode(t testing.TB, decoder converter.Decoder, input converter.Input) (string, []converter.Reject) {
	column, rejects, err := decoder.Decode(t.Context(), input)
	require.NoError(t, err)
	defer column.Release()
	text, err := json.Marshal(column)
	require.NoError(t, err)
	return string(text), rejects
}

// read surveys and decodes, as a bounded read does.
func read(t testing.TB, client *registry.Client, records ...testbatch.Record) (string, []converter.Reject) {
	input := inputOf(t, records...)
	return decode(t, strict(t, client, learn(t, client, nil, input)), input)
}
