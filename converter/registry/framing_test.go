package registry_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/karrow-go/karrow/internal/testkit/testbatch"
)

const (
	valueHeader = "__value_schema_id"
	nestedProto = `syntax = "proto3"; enum E { ZERO = 0; } message A { int32 a = 1; } message B { int32 b = 1; message C { int32 c = 1; } }`
)

func TestProtobufMessageIndexes(t *testing.T) {
	m := newMock(t)
	v := m.add(sr.TypeProtobuf, nestedProto)
	const body = "\x08\x07"
	rows, rejects := read(t, m.client(),
		v.framed("\x00"+body), v.framed("\x02\x00"+body), v.framed("\x02\x02"+body), v.framed("\x04\x02\x00"+body), v.framed("\x02\x12"+body),
		v.bare(valueHeader, "\x04\x02\x00", body), v.bare(valueHeader, "", body), v.framed(""), v.framed("\x01"+body))
	const a, b, c = `{"a":7,"b":null,"c":null}`, `{"a":null,"b":7,"c":null}`, `{"a":null,"b":null,"c":7}`
	assert.JSONEq(t, "["+a+","+a+","+b+","+c+",null,"+c+","+a+",null,null]", rows)
	require.Len(t, rejects, 3)
	assert.ErrorContains(t, rejects[0].Err, "index 9")
}

func TestSchemaIDInAHeader(t *testing.T) {
	m := newMock(t)
	v := m.record(`{"name":"n","type":"int"}`)
	byNumber := testbatch.Record{Value: []byte(v.encode(`{"n":4}`)), Headers: []testbatch.Header{
		{Key: valueHeader, Value: []byte("overridden")}, {Key: valueHeader, Value: prefix(v.ID)}, {Key: "trace"},
	}}
	nullHeader := v.avro(`{"n":5}`)
	nullHeader.Headers = []testbatch.Header{{Key: valueHeader}, {Key: "__key_schema_id", Value: []byte("the key's")}}
	tombstone := v.bare(valueHeader, "", "")
	tombstone.Value = nil
	rows, rejects := read(t, m.client(),
		v.avro(`{"n":1}`), v.bare(valueHeader, "", v.encode(`{"n":0}`)), v.avro(`{"n":3}`), byNumber, nullHeader, tombstone)
	assert.Empty(t, rejects)
	assert.JSONEq(t, `[{"n":1},{"n":0},{"n":3},{"n":4},{"n":5},null]`, rows)

	keys := inputOf(t, v.bare("__key_schema_id", "", v.encode(`{"n":6}`)))
	keys.IsKey = true
	rows, _ = decode(t, strict(t, m.client(), learn(t, m.client(), nil, keys)), keys)
	assert.JSONEq(t, `[{"n":6}]`, rows)
}

func TestBadFraming(t *testing.T) {
	m := newMock(t)
	v, unrelated := m.record(`{"name":"n","type":"int"}`), m.record(`{"name":"other","type":"string"}`)
	unknownGUID := v
	unknownGUID.GUID = "00000000-0000-0000-0000-000000000001"
	for refusal, record := range map[string]testbatch.Record{
		"0 bytes are too few":          {Value: []byte{}},
		"3 bytes are too few":          {Value: []byte{0, 0, 0}},
		"first byte is 0x7b":           {Value: []byte(`{"n":1}`)},
		"negative":                     {Value: prefix(-1)},
		"has no schema 99":             {Value: prefix(99)},
		"has no schema 00000000-":      unknownGUID.bare(valueHeader, "", "\x02"),
		"header __value_schema_id: no": {Value: []byte{2}, Headers: []testbatch.Header{{Key: valueHeader, Value: []byte{1, 2}}}},
		"1 bytes follow the schema ID": v.bare(valueHeader, "\x00", "\x02"),
		"bytes are left":               v.framed("\x02\x02"),
		"ends early":                   unrelated.framed("\x7e"),
	} {
		rows, rejects := read(t, m.client(), v.avro(`{"n":1}`), record, v.avro(`{"n":2}`))
		assert.JSONEq(t, `[{"n":1},null,{"n":2}]`, rows, refusal)
		require.Len(t, rejects, 1, refusal)
		assert.ErrorContains(t, rejects[0].Err, refusal)
	}
}

func TestReferences(t *testing.T) {
	t.Run("Avro", func(t *testing.T) {
		m := newMock(t)
		unit := m.add(sr.TypeAvro, `{"type":"enum","name":"x.Unit","symbols":["KG","M"]}`)
		weight := m.add(sr.TypeAvro, `{"type":"record","name":"x.Weight","fields":[{"name":"unit","type":"Unit"}]}`, unit.as("x.Unit"))
		length := m.add(sr.TypeAvro, `{"type":"record","name":"x.Length","fields":[{"name":"unit","type":"Unit"}]}`, unit.as("Unit"))
		either := m.add(sr.TypeAvro, `["x.Weight","x.Length"]`, weight.as("x.Weight"), length.as("x.Length"))
		rows, _ := read(t, m.client(), either.framed("\x02\x02"))
		assert.JSONEq(t, `[{"Weight":null,"Length":{"unit":"M"}}]`, rows)
	})
	t.Run("Protobuf", func(t *testing.T) {
		m := newMock(t)
		inner := m.add(sr.TypeProtobuf, `syntax = "proto3"; package x; message Inner { int32 n = 1; }`)
		outer := m.add(sr.TypeProtobuf, `syntax = "proto3"; import "x/inner.proto"; message Outer { x.Inner inner = 1; }`, inner.as("x/inner.proto"))
		rows, _ := read(t, m.client(), outer.framed("\x00\x0a\x02\x08\x07"))
		assert.JSONEq(t, `[{"inner":{"n":7}}]`, rows)
	})
	t.Run("JSON Schema", func(t *testing.T) {
		m := newMock(t)
		inner := m.add(sr.TypeJSON, `{"type":"object","properties":{"n":{"type":"integer"},"unused":{"type":"string"}}}`)
		outer := m.add(sr.TypeJSON, `{"type":"object","properties":{"inner":{"$ref":"inner.json"}}}`, inner.as("inner.json"))
		rows, _ := read(t, m.client(), outer.framed(`{"inner":{"n":7}}`))
		assert.JSONEq(t, `[{"inner":{"n":7,"unused":null}}]`, rows)
	})
}

// Whatever a survey has seen must decode or be a bad record, and never stop the read.
func FuzzFraming(f *testing.F) {
	m := newMock(f)
	first := m.record(`{"name":"n","type":"int"}`)
	versions := []version{
		first, m.record(`{"name":"n","type":["null","string","long"]},{"name":"m","type":{"type":"map","values":"int"},"default":{}}`),
		m.add(sr.TypeProtobuf, nestedProto), m.add(sr.TypeJSON, `{"type":"object","properties":{"n":{"type":"integer"}}}`),
	}
	for i, payload := range []string{"\x02", "\x04\x02\x00", "\x04\x02\x00\x08\x07", `{"n":1,"more":{"x":[1]}}`} {
		f.Add(uint8(i), payload, true)
		f.Add(uint8(i), payload, false)
	}
	client, good := m.client(), first.avro(`{"n":1}`)
	f.Fuzz(func(t *testing.T, choice uint8, payload string, inHeader bool) {
		v := versions[int(choice)%len(versions)]
		record := v.framed(payload)
		if inHeader {
			record.Headers = []testbatch.Header{{Key: valueHeader, Value: record.Value[:5+min(len(payload), int(choice)>>6)]}}
			record.Value = record.Value[len(record.Headers[0].Value):]
		}
		_, rejects := read(t, client, good, record, good)
		for _, reject := range rejects {
			assert.Equal(t, 1, reject.Row)
		}
	})
}
