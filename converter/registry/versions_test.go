package registry_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/need"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testdecode"
)

// There are enough versions and fields for them to share their steps.
func TestManyVersionsEachKeepTheirValues(t *testing.T) {
	kinds := []struct {
		schema, written string
		read, absent    any
	}{
		{`"long","default":7`, `1`, 1, 7},
		{`["null","string"],"default":null`, `{"string":"x"}`, "x", nil},
		{`"double"`, `2.5`, 2.5, nil},
		{`{"type":"array","items":"int"},"default":[]`, `[3]`, []int{3}, []int{}},
	}
	const versions = 90
	m, random := newMock(t), rand.New(rand.NewPCG(9, 9))
	var records []testbatch.Record
	var want []map[string]any
	for count := 1; count <= versions; count++ {
		var fields []string
		written, row := map[string]json.RawMessage{}, map[string]any{}
		removed := 1 + random.IntN(4*versions)
		for i := range versions {
			name, kind := fmt.Sprint("f", i), kinds[i%len(kinds)]
			row[name] = kind.absent
			if i < count && i != removed {
				fields = append(fields, `{"name":"`+name+`","type":`+kind.schema+`}`)
				written[name], row[name] = json.RawMessage(kind.written), kind.read
			}
		}
		text, err := json.Marshal(written)
		require.NoError(t, err)
		records, want = append(records, m.record(fields...).avro(string(text))), append(want, row)
	}
	text, err := json.Marshal(want)
	require.NoError(t, err)
	client := m.client()
	rows, rejects := read(t, client, records...)
	assert.Empty(t, rejects)
	assert.JSONEq(t, string(text), rows)

	var payloads [][]byte
	for _, i := range random.Perm(versions) {
		payloads = append(payloads, records[i].Value, records[i].Value[:len(records[i].Value)-1])
	}
	testdecode.RequirePartsAgree(t, random, strict(t, client, learn(t, client, nil, inputOf(t, records...))), payloads...)
}

func TestAnUnneededFieldCannotMakeARecordBad(t *testing.T) {
	m := newMock(t)
	for _, record := range []testbatch.Record{
		m.record(idField, `{"name":"name","type":"string"}`).framed("\x02\x02\xff"),
		m.message(`int64 id = 1; string name = 2;`).framed("\x00\x08\x01\x12\x01\xff"),
		m.add(sr.TypeJSON, `{"properties":{"id":{"type":"integer"},"name":{"type":"string"}}}`).framed(`{"id":1,"name":{}}`),
	} {
		for _, needs := range []need.Fields{need.Nothing().With("id"), need.Fields{}.Without("name")} {
			learner := testdecode.Select[converter.Learner](t, m.client().Decoder(), needs)
			survey := learner.Survey(nil)
			require.NoError(t, survey.Observe(t.Context(), inputOf(t, record)))
			learnt, err := survey.Type(t.Context())
			require.NoError(t, err)
			decoder, err := learner.WithType(learnt)
			require.NoError(t, err)
			rows, rejects := decode(t, decoder, inputOf(t, record))
			assert.Empty(t, rejects)
			assert.JSONEq(t, `[{"id":1}]`, rows)
		}
	}
}
