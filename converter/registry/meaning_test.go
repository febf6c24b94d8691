package registry_test

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/registry"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
)

func logicalType(kind, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, kind, name)
}

func avroLong(value int64) string { return string(binary.AppendVarint(nil, value)) }

// A sample is an Avro type and a value of it.
type sample struct{ schema, value string }

var (
	plainLong = sample{`"long"`, avroLong(1_709_294_400_000)}
	millis    = sample{logicalType("long", "timestamp-millis"), plainLong.value}
	micros    = sample{logicalType("long", "timestamp-micros"), avroLong(1_709_294_400_000_000)}
	local     = sample{logicalType("long", "local-timestamp-millis"), plainLong.value}
	plainRaw  = sample{`"bytes"`, "\x02\x01"}
	decimal   = sample{`{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}`, "\x02\x01"}
)

// versionsOfX gives a record of each sample, in a field x.
func (m *mock) versionsOfX(samples ...sample) (records []testbatch.Record) {
	for _, s := range samples {
		records = append(records, m.record(`{"name":"x","type":`+s.schema+`}`).framed(s.value))
	}
	return records
}

func TestLogicalTypesKeepTheirMeaning(t *testing.T) {
	const noon = `"2024-03-01 12:00:00Z"`
	for _, c := range []struct {
		samples        []sample
		dataType, rows string
	}{
		{
			[]sample{plainRaw, decimal}, "x STRUCT<bytes: BINARY, bytes_2: DECIMAL(9,2) FROM 'bytes'>",
			`[{"x":{"bytes":"AQ==","bytes_2":null}},{"x":{"bytes":null,"bytes_2":"0.01"}}]`,
		},
		{[]sample{plainLong, millis, micros}, "x TIMESTAMP FORMAT 'epoch_millis'", `[{"x":` + noon + `},{"x":` + noon + `},{"x":` + noon + `}]`},
		{
			[]sample{millis, micros, plainLong}, "x STRUCT<long: TIMESTAMP FORMAT 'epoch_millis', long_2: BIGINT FROM 'long'>",
			`[{"x":{"long":` + noon + `,"long_2":null}},{"x":{"long":` + noon + `,"long_2":null}},{"x":{"long":null,"long_2":1709294400000}}]`,
		},
		{
			[]sample{millis, local}, "x STRUCT<long: TIMESTAMP(3), long_2: TIMESTAMP_NTZ(3) FROM 'long'>",
			`[{"x":{"long":` + noon + `,"long_2":null}},{"x":{"long":null,"long_2":` + noon + `}}]`,
		},
	} {
		m := newMock(t)
		client, input := m.client(), inputOf(t, m.versionsOfX(c.samples...)...)
		learnt := learn(t, client, nil, input)
		assert.Equal(t, c.dataType, ddl.Format(learnt))
		rows, _ := decode(t, strict(t, client, learnt), input)
		assert.JSONEq(t, c.rows, rows)

		printed, err := ddl.Parse(ddl.Format(learnt))
		require.NoError(t, err)
		decoder, err := client.DecoderFor(printed)
		require.NoError(t, err)
		rows, _ = decode(t, decoder, input)
		assert.JSONEq(t, c.rows, rows, "with the printed schema")
	}

	m := newMock(t)
	var bare []testbatch.Record
	for _, s := range []sample{plainLong, millis, micros} {
		bare = append(bare, m.add(sr.TypeAvro, s.schema).framed(s.value))
	}
	rows, _ := read(t, m.client(), bare...)
	assert.JSONEq(t, `[{"long":null,"long_2":1709294400000},{"long":`+noon+`,"long_2":null},{"long":`+noon+`,"long_2":null}]`, rows)
}

func TestAStoredColumnRefusesAnotherMeaning(t *testing.T) {
	for _, pair := range [][]sample{{plainLong, micros}, {millis, local}, {local, millis}, {plainRaw, decimal}} {
		m := newMock(t)
		client, records := m.client(), m.versionsOfX(pair...)
		both := inputOf(t, records...)
		_, rejects := decode(t, strict(t, client, learn(t, client, learn(t, client, nil, inputOf(t, records[0])), both)), both)
		require.Len(t, rejects, 1, pair)
		assert.Equal(t, 1, rejects[0].Row)
	}
}

// byBranch has samples, in groups of which a union may hold only one.
var byBranch = [][]sample{
	{{`"int"`, "\x02"}, {logicalType("int", "date"), "\x02"}, {logicalType("int", "time-millis"), "\x02"}},
	{{`"long"`, "\x02"}, {logicalType("long", "time-micros"), "\x02"}, millis, micros, local},
	{plainRaw, decimal, {logicalType("bytes", "big-decimal"), "\x06\x02\x01\x02"}},
	{{`"string"`, "\x02s"}},
	{{`"double"`, strings.Repeat("\x00", 8)}},
	{
		{`{"type":"fixed","name":"N","size":16}`, strings.Repeat("u", 16)},
		{`{"type":"fixed","name":"N","size":2}`, "uu"},
		{`{"type":"fixed","name":"N","size":16,"logicalType":"uuid"}`, strings.Repeat("u", 16)},
		{`{"type":"fixed","name":"N","size":12,"logicalType":"duration"}`, strings.Repeat("d", 12)},
		{`{"type":"fixed","name":"N","size":2,"logicalType":"decimal","precision":4}`, "\x00\x01"},
		{`{"type":"enum","name":"N","symbols":["A"]}`, "\x00"},
		{`{"type":"enum","name":"O","aliases":["N"],"symbols":["A"]}`, "\x00"},
		{`{"type":"record","name":"N","fields":[{"name":"n","type":"int"}]}`, "\x02"},
		{`{"type":"record","name":"N","fields":[{"name":"n","type":["null","N"]}]}`, "\x02\x02\x02\x02\x00"},
	},
}

func randomSample(random *rand.Rand) sample {
	var schemas []string
	var chosen sample
	for _, group := range random.Perm(len(byBranch))[:1+random.IntN(3)] {
		chosen = byBranch[group][random.IntN(len(byBranch[group]))]
		schemas = append(schemas, chosen.schema)
	}
	if len(schemas) == 1 {
		return chosen
	}
	return sample{"[" + strings.Join(schemas, ",") + "]", avroLong(int64(len(schemas)-1)) + chosen.value}
}

// isStable reports whether a replay's survey would leave a type as it is.
func isStable(t *testing.T, client *registry.Client, learnt arrow.DataType, input converter.Input) bool {
	return arrow.TypeEqual(learnt, learn(t, client, learnt, input), arrow.CheckMetadata())
}

func TestAnyLogicalTypesInAnyOrder(t *testing.T) {
	m := newMock(t)
	client, random := m.client(), rand.New(rand.NewPCG(3, 1))
	samples := slices.Concat(byBranch...)
	for range 30 {
		samples = append(samples, randomSample(random))
	}
	random.Shuffle(len(samples), func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
	records := m.versionsOfX(samples...)
	for range 400 {
		var some []testbatch.Record
		var schemas []string
		for _, i := range random.Perm(len(samples))[:2+random.IntN(3)] {
			some, schemas = append(some, records[i]), append(schemas, fmt.Sprint(i, samples[i].schema))
		}
		all := inputOf(t, some...)
		merged := learn(t, client, nil, all)
		_, rejects := decode(t, strict(t, client, merged), all)
		require.Empty(t, rejects, "%s as %s", schemas, ddl.Format(merged))
		require.True(t, isStable(t, client, merged, all), schemas)

		known := learn(t, client, nil, inputOf(t, some[0]))
		widened := learn(t, client, known, all)
		assertOnlyGainsFields(t, known, widened)
		decode(t, strict(t, client, widened), all)
		require.True(t, isStable(t, client, widened, all), schemas)
	}
}

func TestADefaultBelongsToItsRecord(t *testing.T) {
	m := newMock(t)
	event := func(head, status string) testbatch.Record {
		if status == "" {
			return m.add(sr.TypeAvro, `{"type":"record",`+head+`,"fields":[]}`).framed("")
		}
		return m.add(sr.TypeAvro, `{"type":"record",`+head+`,"fields":[{"name":"s","type":"string","default":"`+status+`"}]}`).framed("\x02-")
	}
	rows, _ := read(t, m.client(),
		event(`"name":"a.Made"`, ""), event(`"name":"a.Paid"`, ""), event(`"name":"a.Deleted"`, ""), event(`"name":"b.Created"`, ""),
		event(`"name":"a.Created","aliases":["Made"]`, "NEW"), event(`"name":"a.Paid"`, "PAID"))
	assert.JSONEq(t, `[{"s":"NEW"},{"s":"PAID"},{"s":null},{"s":null},{"s":"-"},{"s":"-"}]`, rows)
}

func TestARootOfBytesHasNoLength(t *testing.T) {
	m := newMock(t)
	bytes := m.add(sr.TypeAvro, `"bytes"`)
	rows, rejects := read(t, m.client(), bytes.framed("\x04hi"), bytes.framed("hello"), bytes.framed(""))
	assert.Empty(t, rejects)
	assert.JSONEq(t, `["BGhp","aGVsbG8=",""]`, rows)
}

func TestAProtobufNumberIsNoTimestamp(t *testing.T) {
	m := newMock(t)
	rows, rejects := read(t, m.client(),
		m.add(sr.TypeProtobuf, `syntax = "proto3"; message M { int64 t = 1; }`).framed("\x00\x08\x05"),
		m.add(sr.TypeProtobuf, `syntax = "proto3"; import "google/protobuf/timestamp.proto"; message M { google.protobuf.Timestamp t = 2; }`).framed("\x00\x12\x00"))
	assert.JSONEq(t, `[{"t":5},null]`, rows, "the older type stays")
	assert.Len(t, rejects, 1)
}

func TestAnyTwoJSONVersionsFitOneColumn(t *testing.T) {
	const connect = `{"type":"integer","title":"org.apache.kafka.connect.data.`
	samples := []sample{
		{connect + `Timestamp"}`, `1`}, {connect + `Date"}`, `1`}, {`{"type":"integer"}`, `1`}, {`{"type":"string"}`, `"s"`},
		{`{"type":"string","format":"date-time"}`, `"2024-03-01T01:00:00Z"`}, {`{"type":"string","format":"date"}`, `"2024-03-01"`},
		{`{"type":"array","items":{"type":"integer"}}`, `[1]`}, {`{"properties":{"a":{"type":"integer"}}}`, `{"a":1}`},
		{`{"type":"object","additionalProperties":{"type":"integer"}}`, `{"a":1}`},
		{"", `{}`}, {"", `[]`}, {"", `[{}]`}, {"", `{"a":[]}`}, {"", `{"a":{},"b":1}`},
	}
	m := newMock(t)
	var records []testbatch.Record
	for i, s := range slices.Concat(samples, samples) {
		if s.schema != "" {
			s.schema = `,"x":` + s.schema
		}
		schema := fmt.Sprintf(`{"title":"v%d","properties":{"id":{"type":"integer"}%s}}`, i, s.schema)
		records = append(records, m.add(sr.TypeJSON, schema).framed(`{"x":`+s.value+`}`))
	}
	client := newClient(t, registry.Config{URL: m.URL(), Logger: slog.New(slog.DiscardHandler)})
	for i, older := range records[:len(samples)] {
		for j, newer := range records[len(samples):] {
			both := inputOf(t, older, newer)
			learnt := learn(t, client, nil, both)
			_, rejects := decode(t, strict(t, client, learnt), both)
			assert.Empty(t, rejects, "%v, then %v", samples[i], samples[j])
			assert.True(t, isStable(t, client, learnt, both), ddl.Format(learnt))
		}
	}
}

const denial = `{"error_code":40403,"message":"Schema not found"}`

func TestADenialIsQuestioned(t *testing.T) {
	lagging, down, m := newMock(t), newMock(t), newMock(t)
	record := m.oneInt()
	down.count(func(int64) (int, string) { return http.StatusBadGateway, "" })
	assert.NoError(t, try(t.Context(), t, registry.Config{URL: lagging.URL() + "," + m.URL()}, record))
	for _, urls := range []string{lagging.URL() + "," + down.URL(), down.URL() + "," + lagging.URL()} {
		assert.ErrorIs(t, try(t.Context(), t, registry.Config{URL: urls, RetryTimeout: time.Millisecond}, record), cluster.ErrUnreachable)
	}

	m.count(func(request int64) (int, string) { return map[int64]int{1: 404, 2: 404}[request], denial })
	rows, _ := decode(t, strict(t, newClient(t, registry.Config{URL: m.URL(), RetryTimeout: time.Minute}), arrow.PrimitiveTypes.Int32), inputOf(t, record))
	assert.JSONEq(t, `[1]`, rows)
}
