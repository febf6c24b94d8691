package registry_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromavro"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
)

const (
	idField   = `{"name":"id","type":"long"}`
	noteField = `{"name":"note","type":["string","null"],"default":"x"}`
)

func TestAvroVersionsMerge(t *testing.T) {
	x := func(schema string) string { return `{"name":"x","type":` + schema + `}` }
	inner := func(name, fields string) string {
		return `{"type":"record","name":"` + name + `","fields":[` + fields + `]}`
	}
	for _, c := range []struct {
		name, older, newer, olderValue, newerValue string
		// together is one bounded read. inTurn is a stream that stored the older type first.
		together, inTurn string
	}{
		{"added", idField, idField + "," + noteField, `{"id":1}`, `{"id":2,"note":null}`, `[{"id":1,"note":"x"},{"id":2,"note":null}]`, ""},
		{"removed", idField + "," + x(`"int"`), idField, `{"id":1,"x":5}`, `{"id":2}`, `[{"id":1,"x":5},{"id":2,"x":null}]`, ""},
		{"promoted", x(`"int"`), x(`"long"`), `{"x":1}`, `{"x":4294967296}`, `[{"x":1},{"x":4294967296}]`, `[{"x":1},null]`},
		{"made nullable", x(`"int"`), x(`["null","long"]`), `{"x":1}`, `{"x":{"long":2}}`, `[{"x":1},{"x":2}]`, ""},
		{
			"renamed", x(`"int"`), `{"name":"y","aliases":["x"],"type":"int"}`, `{"x":1}`, `{"y":2}`,
			`[{"y":1},{"y":2}]`, `[{"x":1},{"x":2}]`,
		},
		{"recased", x(`"int"`), `{"name":"X","type":"int"}`, `{"x":1}`, `{"X":2}`, `[{"x":1,"X_2":null},{"x":null,"X_2":2}]`, ""},
		{
			"made a union", x(`"int"`), x(`["string","int"]`), `{"x":1}`, `{"x":{"string":"s"}}`,
			`[{"x":{"int":1,"string":null}},{"x":{"int":null,"string":"s"}}]`, `[{"x":1},null]`,
		},
		{
			"in conflict", x(`"int"`), x(`"string"`), `{"x":1}`, `{"x":"s"}`,
			`[{"x":{"int":1,"string":null}},{"x":{"int":null,"string":"s"}}]`, `[{"x":1},null]`,
		},
		{
			"new branch", x(`["int","string"]`), x(`["boolean","int"]`), `{"x":{"int":1}}`, `{"x":{"boolean":true}}`,
			`[{"x":{"int":1,"string":null,"boolean":null}},{"x":{"int":null,"string":null,"boolean":true}}]`, "",
		},
		{
			"new symbol", x(`{"type":"enum","name":"E","symbols":["A"],"default":"A"}`), x(`{"type":"enum","name":"E","symbols":["B","A"]}`),
			`{"x":"A"}`, `{"x":"B"}`, `[{"x":"A"},{"x":"B"}]`, "",
		},
		{
			"added within a map", x(`{"type":"map","values":` + inner("I", idField) + `}`), x(`{"type":"map","values":` + inner("I", idField+","+noteField) + `}`),
			`{"x":{"k":{"id":1}}}`, `{"x":{}}`, `[{"x":[{"key":"k","value":{"id":1,"note":"x"}}]},{"x":[]}]`, "",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newMock(t)
			older, newer := m.record(c.older).avro(c.olderValue), m.record(c.newer).avro(c.newerValue)
			client, both := m.client(), inputOf(t, older, newer)

			together := learn(t, client, nil, inputOf(t, newer), inputOf(t, older))
			assert.Equal(t, learn(t, client, nil, both), together)
			rows, _ := decode(t, strict(t, client, together), both)
			assert.JSONEq(t, c.together, rows)

			if c.inTurn == "" {
				c.inTurn = c.together
			}
			rows, _ = decode(t, strict(t, m.client(), learn(t, client, learn(t, client, nil, inputOf(t, older)), inputOf(t, newer))), both)
			assert.JSONEq(t, c.inTurn, rows)
		})
	}
}

func TestFormatsShareAColumn(t *testing.T) {
	m := newMock(t)
	rows, rejects := read(t, m.client(),
		m.record(idField).avro(`{"id":1}`),
		m.add(sr.TypeProtobuf, `syntax = "proto3"; message M { int32 id = 1; bool p = 2; }`).framed("\x00\x08\x02\x10\x01"),
		m.add(sr.TypeJSON, `{"type":"object","properties":{"id":{"type":"integer"},"j":{"type":"string"}}}`).framed(`{"id":3,"j":"s"}`))
	assert.Empty(t, rejects)
	assert.JSONEq(t, `[{"id":1,"p":null,"j":null},{"id":2,"p":true,"j":null},{"id":3,"p":null,"j":"s"}]`, rows)
}

func TestProtobufFieldsThatDifferInCase(t *testing.T) {
	m := newMock(t)
	rows, _ := read(t, m.client(),
		m.add(sr.TypeProtobuf, `syntax = "proto3"; message M { int32 userid = 1; }`).framed("\x00\x08\x01"),
		m.add(sr.TypeProtobuf, `syntax = "proto3"; message M { int32 userId = 2; }`).framed("\x00\x10\x02"))
	assert.JSONEq(t, `[{"userid":1,"userId_2":null},{"userid":null,"userId_2":2}]`, rows)
}

func TestJSONKeepsUndeclaredAndConflictingFields(t *testing.T) {
	m := newMock(t)
	older := m.add(sr.TypeJSON, `{"type":"object","properties":{"x":{"type":"integer"}}}`)
	newer := m.add(sr.TypeJSON, `{"type":"object","properties":{"x":{"type":"array"}}}`)
	rows, rejects := read(t, m.client(), older.framed(`{"x":1}`), older.framed(`{"x":2,"extra":{"deep":true}}`), newer.framed(`{"x":[3]}`))
	assert.Empty(t, rejects)
	assert.JSONEq(t, `[{"x":"1","extra":null},{"x":"2","extra":{"deep":true}},{"x":"[3]","extra":null}]`, rows)
}

func TestDeclaredNamesDoNotMakeAnObjectAMap(t *testing.T) {
	properties := `"f0":{"type":"integer"}`
	for i := 1; i < 150; i++ {
		properties += fmt.Sprintf(`,"f%d":{"type":"integer"}`, i)
	}
	m := newMock(t)
	sparse := m.add(sr.TypeJSON, `{"type":"object","properties":{"x":{"type":"object","properties":{`+properties+`}}}}`)
	learnt := learn(t, m.client(), nil, inputOf(t, sparse.framed(`{"x":{"f1":1,"extra":true}}`)))
	assert.Contains(t, ddl.Format(learnt), "extra: BOOLEAN")
}

func TestAFixedTypeNamesTheNewField(t *testing.T) {
	m := newMock(t)
	user := func(fields string) version {
		return m.record(`{"name":"user","type":{"type":"record","name":"U","fields":[` + fields + `]}}`)
	}
	client := m.client()
	decoder := strict(t, client, learn(t, client, nil, inputOf(t, user(idField).avro(`{"user":{"id":1}}`))))
	_, _, err := decoder.Decode(t.Context(), inputOf(t, user(idField+","+noteField).avro(`{"user":{"id":1,"note":null}}`)))
	var newField *converter.NewFieldError
	require.ErrorAs(t, err, &newField)
	assert.Equal(t, "user.note", newField.Path)
}

func TestAGivenSchemaSkipsOtherFields(t *testing.T) {
	m := newMock(t)
	input := inputOf(t,
		m.record(`{"name":"extra","type":"string"}`, idField).avro(`{"extra":"e","id":1}`),
		m.add(sr.TypeProtobuf, `syntax = "proto3"; message M { int32 id = 1; bool extra = 2; }`).framed("\x00\x08\x02\x10\x01"),
		m.add(sr.TypeJSON, `{"type":"object"}`).framed(`{"id":3,"extra":[]}`))
	fromDDL, err := ddl.Parse("id BIGINT, note STRING")
	require.NoError(t, err)
	fromAvsc, err := fromavro.TypeOf(`{"type":"record","name":"R","fields":[` + idField + "," + noteField + `]}`)
	require.NoError(t, err)
	for note, dataType := range map[string]arrow.DataType{`null`: fromDDL, `"x"`: fromAvsc} {
		decoder, err := m.client().DecoderFor(dataType)
		require.NoError(t, err)
		rows, _ := decode(t, decoder, input)
		assert.JSONEq(t, `[{"id":1,"note":`+note+`},{"id":2,"note":null},{"id":3,"note":null}]`, rows)
	}
}

// randomField returns an Avro field from so few names and types that versions
// often rename, promote and contradict each other, and a value for it.
func randomField(random *rand.Rand, name string, depth int, records *int) (schema, value string) {
	choices := [][2]string{
		{`"int"`, "\x02"}, {`"long"`, "\x02"}, {`"string"`, "\x02s"}, {`"null"`, ""}, {`["null","float"]`, "\x00"},
		{`["int","string"]`, "\x02\x00"}, {`["boolean","long"]`, "\x00\x01"}, {`{"type":"array","items":["int","bytes"]}`, "\x02\x02\x00\x00"},
	}
	choice := choices[random.IntN(len(choices))]
	if depth > 0 && random.IntN(2) == 0 {
		choice[0], choice[1] = randomRecord(random, depth-1, records)
		if random.IntN(2) == 0 {
			choice = [2]string{`["int",` + choice[0] + `]`, "\x02" + choice[1]}
		}
	}
	aliases := ""
	if random.IntN(3) == 0 {
		aliases = fmt.Sprintf(`"aliases":["%c"],`, "abcA"[random.IntN(4)])
	}
	return fmt.Sprintf(`{"name":%q,%s"type":%s}`, name, aliases, choice[0]), choice[1]
}

func randomRecord(random *rand.Rand, depth int, records *int) (schema, value string) {
	*records++
	name := fmt.Sprintf("n%d.%c", *records, "PQ"[random.IntN(2)])
	var fields []string
	for _, i := range random.Perm(4)[:random.IntN(4)] {
		fieldSchema, fieldValue := randomField(random, "abcA"[i:i+1], depth, records)
		fields, value = append(fields, fieldSchema), value+fieldValue
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ",")), value
}

func assertOnlyGainsFields(t *testing.T, before, after arrow.DataType) {
	require.Equal(t, before.ID(), after.ID())
	nested, ok := before.(arrow.NestedType)
	if !ok {
		require.True(t, arrow.TypeEqual(before, after), "%v became %v", before, after)
		return
	}
	for i, field := range nested.Fields() {
		grown := after.(arrow.NestedType).Fields()[i]
		require.Equal(t, field.Name, grown.Name)
		require.True(t, field.Metadata.Equal(grown.Metadata))
		assertOnlyGainsFields(t, field.Type, grown.Type)
	}
}

func TestAnyVersionsInAnyOrder(t *testing.T) {
	m := newMock(t)
	client := m.client()
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var records []testbatch.Record
		var inputs []converter.Input
		for len(records) < 3 {
			schema, value := randomRecord(random, 2, new(int))
			if _, err := avro.Parse(schema); err == nil { // an alias may clash with a name
				records = append(records, m.add(sr.TypeAvro, schema).framed(value))
				inputs = append(inputs, inputOf(t, records[len(records)-1]))
			}
		}
		all, merged := inputOf(t, records...), learn(t, client, nil, inputs...)
		require.Equal(t, merged, learn(t, client, nil, inputs[2], inputs[0], inputs[1]), "seed %d", seed)
		_, rejects := decode(t, strict(t, client, merged), all)
		require.Empty(t, rejects, "seed %d", seed)

		known := learn(t, client, nil, inputs[0])
		widened := learn(t, client, known, all)
		assertOnlyGainsFields(t, known, widened)
		decode(t, strict(t, client, widened), all)
		require.Equal(t, widened, learn(t, client, widened, all), "seed %d", seed)
	}
}
