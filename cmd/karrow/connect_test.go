package main

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

func connectJSON(fields, payload string) string {
	return `{"schema":{"type":"struct","fields":[` + fields + `]},"payload":` + payload + `}`
}

// lines gives the rows of a run that succeeded without a word.
func (u topicUnderTest) lines(flags ...string) []string {
	u.t.Helper()
	return strings.Split(strings.TrimSpace(u.read(flags...).ok(u.t)), "\n")
}

func TestConnectsTypes(t *testing.T) {
	const connect, debezium = `"name":"org.apache.kafka.connect.data.`, `"name":"io.debezium.`
	for _, c := range []struct{ schema, payload, ddl, want string }{
		{`"type":"int8"`, `-1`, "TINYINT", `-1`},
		{`"type":"bytes","name":7,"parameters":[]`, `"CSo="`, "BINARY", `"CSo="`},
		{`"type":"string","default":"x"`, `null`, "STRING", `null`},
		{`"type":"int32",` + connect + `Date"`, `19000`, "DATE", `"2022-01-08"`},
		{`"type":"int32",` + connect + `Time"`, `80000123`, "TIME(3)", `"22:13:20.123"`},
		{`"type":"int64",` + connect + `Timestamp"`, `1700000000123`, "TIMESTAMP(3)", `"2023-11-14T22:13:20.123Z"`},
		{`"type":"bytes",` + connect + `Decimal","parameters":{"scale":"4"}`, `"CSo="`, "DECIMAL(38,4)", `0.2346`},
		{`"type":"bytes",` + connect + `Decimal","parameters":{"scale":"2"}`, `1234567890123456.78`, "DECIMAL(38,2)", `1234567890123456.78`},
		{`"type":"int64",` + debezium + `time.NanoTimestamp"`, `1700000000123456789`, "TIMESTAMP_NTZ(9)", `"2023-11-14T22:13:20.123456789"`},
		{`"type":"string",` + debezium + `time.IsoDate"`, `"2022-01-08Z"`, "DATE", `"2022-01-08"`},
		{`"type":"bytes",` + debezium + `data.Bits","parameters":{"length":"9"}`, `"BQE="`, "BIGINT", `261`},
		{`"type":"array","items":{"type":"int32",` + debezium + `time.Date"}`, `[0,null]`, "ARRAY<DATE>", `["1970-01-01",null]`},
		{`"type":"map","keys":{"type":"int32"},"values":{"type":"string"}`, `[[1,"a"]]`, "MAP<INT, STRING>", `{"1":"a"}`},
		{
			`"type":"struct",` + debezium + `data.VariableScaleDecimal","fields":[{"field":"scale","type":"int32"},{"field":"value","type":"bytes"}]`,
			`{"scale":2,"value":"B88="}`, "STRING", `"19.99"`,
		},
	} {
		topic := topicOf(t, connectJSON(`{"field":"x",`+c.schema+`}`, `{"x":`+c.payload+`}`))
		want := []string{`{"value":{"x":` + c.want + `}}`}
		assert.Equal(t, "x "+c.ddl, strings.TrimSpace(topic.plannedSchema("--value", "connect")))
		assert.Equal(t, want, topic.values("--value", "connect"))
		assert.Equal(t, want, topic.values("--value", "connect", "--schema", "x "+c.ddl))
	}
}

func TestConnectsSchemasMergeAndItsFaultsAreBadRecords(t *testing.T) {
	const id, stamp = `{"field":"id","type":"int%d"},`, `{"field":"at","type":"int64","name":"io.debezium.time.%sTimestamp"}`
	older, newer := fmt.Sprintf(id+stamp, 16, ""), fmt.Sprintf(id+stamp+`,{"field":"new","type":"boolean"}`, 64, "Micro")
	topic := topicOf(t, connectJSON(older, `{"id":1,"at":1,"undeclared":1}`), connectJSON(newer, `{"id":2,"at":1,"new":true}`),
		` { "payload" : {"id":3} , "schema" : {"type":"struct","fields":[`+older+`]} } `, `{"schema":null,"payload":{"id":4}}`, `{"schema":null,"payload":null}`)
	topic.Produce(topic.name, 0, testbroker.Record{Key: []byte(`{"schema":{"type":"int32"},"payload":7}`)})

	assert.Equal(t, []string{"1,1970-01-01T00:00:00.001,,", "2,1970-01-01T00:00:00.000001,true,", "3,,,", "4,,,", ",,,", ",,,7"},
		topic.csv("id,at,new,kafka_key", "--value", "connect", "--key", "connect", "--flatten"))
	for record, cause := range map[string]string{
		`{"id":1}`: "only schema and payload", `{"schema":{"type":"int3"},"payload":1}`: `no type "int3"`,
		connectJSON(older, `{"id":"x"}`): `value.id: cannot read "x"`, `{"schema":{"type":"string"},"payload":"stray"}`: "as STRUCT",
	} {
		topicOf(t, connectJSON(older, `{}`), record).read("--value", "connect").fails(t, exitBadRecord, cause)
	}
}

const (
	connectAvro = `{"type":"record","name":"V","fields":[
		{"name":"d","type":{"type":"int","connect.name":"io.debezium.time.Date"}},
		{"name":"t","type":["null",{"type":"long","connect.name":"io.debezium.time.Timestamp"}]},
		{"name":"z","type":"string","connect.name":"io.debezium.time.ZonedTimestamp"},
		{"name":"p","type":{"type":"record","name":"VariableScaleDecimal","fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}}]}`
	connectAvroRecord = "\xf0\xa8\x02" + "\x02\xf6\xa1\xab\xfe\xf9\x62" + "\x282023-11-14T22:13:20Z" + "\x04\x04\x07\xcf"

	connectProto = `syntax = "proto3"; import "confluent/meta.proto"; import "confluent/type/decimal.proto"; import "google/type/date.proto";
		message V {
			google.type.Date d = 1;
			int64 t = 2 [(confluent.field_meta) = {params: [{key: "connect.name", value: "io.debezium.time.Timestamp"}]}];
			string z = 3 [(confluent.field_meta) = {params: [{key: "connect.name", value: "io.debezium.time.ZonedTimestamp"}]}];
			confluent.type.Decimal p = 4;
		}`
	connectProtoRecord = "\x0a\x07\x08\xe6\x0f\x10\x01\x18\x08" + "\x10\xfb\xd0\x95\xff\xbc\x31" + "\x1a\x142023-11-14T22:13:20Z" + "\x22\x06\x0a\x02\x07\xcf\x18\x02"

	connectJSONSchema = `{"type":"object","properties":{
		"d":{"type":"integer","title":"io.debezium.time.Date"},
		"t":{"oneOf":[{"type":"null"},{"type":"integer","title":"io.debezium.time.Timestamp"}]},
		"z":{"type":"string","title":"io.debezium.time.ZonedTimestamp"},
		"p":{"type":"object","title":"io.debezium.data.VariableScaleDecimal","properties":{"scale":{"type":"integer"},"value":{"type":"string"}}}}}`
	connectJSONRecord = `{"d":19000,"t":1700000000123,"z":"2023-11-14T22:13:20Z","p":{"scale":2,"value":"B88="}}`
)

func TestConnectTypesInEveryFormat(t *testing.T) {
	registry := registryOf(t, connectAvro, connectProto, connectJSONSchema)
	for _, c := range []struct {
		record string
		flags  []string
	}{
		{framed(1, connectAvroRecord), registry},
		{framed(2, "\x00"+connectProtoRecord), registry},
		{framed(3, connectJSONRecord), registry},
		{connectAvroRecord, []string{"--value", "avro", "--schema", writeFile(t, "v.avsc", connectAvro)}},
		{connectProtoRecord, []string{"--value", "protobuf", "--schema", writeFile(t, "v.proto", connectProto)}},
	} {
		topic, with := topicOf(t, c.record), func(more ...string) []string { return append(more, c.flags...) }
		want := []string{"2022-01-08,2023-11-14T22:13:20.123,2023-11-14T22:13:20.000Z,19.99"}
		assert.Equal(t, want, topic.csv("d,t,z,p", with("--flatten", "--connect-types")...))
		asReleased := topic.read(with("--columns", "value")...)
		asReleased.warns(t, "--connect-types")
		assert.Contains(t, asReleased.stdout, `"t":1700000000123,"z":"2023-11-14T22:13:20Z","p":{`)
		if c.flags[1] != "registry" {
			continue
		}
		assert.Equal(t, []string{"2022-01-08,2023-11-14T22:13:20.123,19.990"},
			topic.csv("d,t,p", with("--flatten", "--schema", "d DATE, t TIMESTAMP_NTZ, p DECIMAL(9,3)")...), "the writer's unit counts")

		stream := with("--columns", "value", "--checkpoint", t.TempDir())
		topic.read(stream...).warns(t, "--connect-types")
		topic.ProduceValues(topic.name, 0, c.record)
		assert.Equal(t, asReleased.stdout, topic.read(append(stream, "--connect-types")...).ok(t), "stored types go on")
	}
}

func TestConnectsDecimalsInJSONSchemaAreExact(t *testing.T) {
	const schema = `{"type":"object","properties":{"p":{"type":%q,"title":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"2"}}}}`
	flags := registryOf(t, fmt.Sprintf(schema, "number"), fmt.Sprintf(schema, "string"))
	topic := topicOf(t, framed(1, `{"p":1234567890123456.78}`), framed(2, `{"p":"BNI="}`), framed(2, `{"p":"1234"}`))
	want := []string{"1234567890123456.78", "12.34", "-26588.24"}
	assert.Equal(t, want, topic.csv("p", append(flags, "--flatten")...))
	assert.Equal(t, want, topic.csv("p", append(flags, "--flatten", "--schema", "p DECIMAL(18,2)")...))
}

func TestATimeBeyondADayNeedsAnotherType(t *testing.T) {
	flags := append(registryOf(t, `{"type":"record","name":"V","fields":[{"name":"t","type":{"type":"long","connect.name":"io.debezium.time.MicroTime"}}]}`), "--flatten")
	topic := topicOf(t, framed(1, string(binary.AppendVarint(nil, 90e9))), framed(1, string(binary.AppendVarint(nil, -3600e6))))
	topic.read(append(flags, "--connect-types")...).fails(t, exitBadRecord, "a STRING or a BIGINT holds it")
	assert.Equal(t, []string{"25:00:00", "-01:00:00"}, topic.csv("t", append(flags, "--schema", "t STRING", "--csv-verbatim")...))
}

func TestDDLReadsInsideTheStringsOfAvroAndProtobuf(t *testing.T) {
	flags := registryOf(t, `{"type":"record","name":"V","fields":[{"name":"s","type":"string"}]}`, `syntax = "proto3"; message V { string s = 1; }`)
	topic := topicOf(t, framed(1, "\x0e{\"a\":1}"), framed(2, "\x00\x0a\x07{\"a\":2}"), framed(1, "\x02-"), framed(2, "\x00"))
	assert.Equal(t, []string{`{"value":{"s":{"a":1}}}`, `{"value":{"s":{"a":2}}}`, `{"value":{"s":null}}`, `{"value":{"s":null}}`},
		topic.values(append(flags, "--schema", "s STRUCT<a: INT> FORMAT 'json' NULL IF '-'")...))
}

func TestAlteredColumnsKeepTheirValues(t *testing.T) {
	const decimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"9"}`
	const date, stamp = `"type":"int32","name":"io.debezium.time.Date"`, `"type":"int64","name":"io.debezium.time.Timestamp"`
	for _, c := range []struct{ older, olderValue, newer, newerValue, want string }{
		{`"type":"int32"`, `5`, decimal, `"B88="`, "5.00 19.99"},
		{`"type":"double"`, `0.5`, decimal, `"B88="`, "0.5 19.99"},
		{date, `1`, stamp, `1`, "1970-01-02 1970-01-01T00:00:00.001"},
	} {
		record := func(schema, value string) string { return connectJSON(`{"field":"x",`+schema+`}`, `{"x":`+value+`}`) }
		topic := topicOf(t, record(c.older, c.olderValue), record(c.newer, c.newerValue))
		assert.Equal(t, strings.Fields(c.want), topic.csv("x", "--value", "connect", "--flatten"))
	}
}
