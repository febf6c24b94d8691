package fromjson_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/internal/base/need"
	"github.com/karrow-go/karrow/internal/testkit/testdecode"
)

// learnOnly surveys for some fields, and gives the type and a decoder of those.
func learnOnly(t *testing.T, needs need.Fields, known arrow.DataType, records ...string) (arrow.DataType, converter.Decoder) {
	t.Helper()
	learner := testdecode.Select(t, fromjson.Infer(quiet), needs)
	s := learner.Survey(known)
	require.NoError(t, s.Observe(t.Context(), input(t, records...)))
	learnt, err := s.Type(t.Context())
	require.NoError(t, err)
	decoder, err := learner.WithType(learnt)
	require.NoError(t, err)
	return learnt, decoder
}

func TestSomeFieldsAgreeWithAll(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 2))
		shape := random.Uint64()
		records, payloads := make([]string, 20), make([][]byte, 20)
		for i := range records {
			records[i] = fmt.Sprintf(`{"row":%d,"x":%s,"y":%s}`, i, randomLike(random, shape, 3), randomLike(random, 7, 3))
			payloads[i] = []byte(records[i])
		}
		whole := survey(t, nil, records...)
		testdecode.RequirePartsAgree(t, random, withType(t, whole), payloads...)

		// Whatever a survey skips, decoding must not miss, from nothing or from a type.
		needs := testdecode.RandomNeeds(random, whole)
		for _, known := range []arrow.DataType{nil, survey(t, nil, records[0])} {
			learnt, decoder := learnOnly(t, needs, known, records...)
			column, _, err := decoder.Decode(t.Context(), input(t, records...))
			require.NoError(t, err, "seed %d: %v in %s", seed, needs, ddl.Format(learnt))
			column.Release()
			again, _ := learnOnly(t, needs, learnt, records...)
			require.Equal(t, ddl.Format(learnt), ddl.Format(again), "seed %d", seed)
		}
	}
}

func TestAnUnneededFieldCannotMakeARecordBad(t *testing.T) {
	const record = `{"id":1,"user":{"age":7,"name":"Jos` + "\xe9" + `"},"tags":{"a":1}}`
	only := need.Nothing().With("id").With("user", "age")
	allBut := need.Fields{}.Without("user", "name").Without("tags")
	declared := withSchema(t, "id INT, user STRUCT<age: INT, name: STRING>, tags ARRAY<INT>")
	assert.Contains(t, rows(t, declared, record)[0], "bad user.name")
	for want, needs := range map[string]need.Fields{
		"id BIGINT, user STRUCT<age: BIGINT>":                            only,
		"id BIGINT, user STRUCT<age: BIGINT, name: STRING>, tags STRING": allBut,
	} {
		learnt, inferring := learnOnly(t, needs, nil, record)
		assert.Equal(t, ddl.Format(ddl.MustParse(want)), ddl.Format(learnt))
		for _, decoder := range []converter.Decoder{inferring, testdecode.Select(t, declared, needs)} {
			got := rows(t, decoder, record, `{"id":2,"tags":[}`)
			assert.Equal(t, "{id=1 user={age=7}}", got[0])
			assert.Contains(t, got[1], "not JSON")
		}
	}
}

func TestOnlyANeededFieldIsNew(t *testing.T) {
	_, decoder := learnOnly(t, need.Nothing().With("id").With("user", "age"), nil, `{"id":1}`)
	assert.Equal(t, []string{"{id=2}"}, rows(t, decoder, `{"id":2,"late":1,"user":{"name":"x","age":null}}`))
	_, _, err := decoder.Decode(t.Context(), input(t, `{"id":2,"user":{"name":"x","age":7}}`))
	assert.Equal(t, &converter.NewFieldError{Path: "user"}, err)
}

func TestADroppedNameIsNotAmongTheOthers(t *testing.T) {
	decoder := withSchema(t, "id INT, rest MAP<STRING, JSON> OTHERS")
	const record = `{"id":1,"secret":2,"more":3}`
	assert.Equal(t, []string{"{id=1 rest={more:3}}"}, rows(t, testdecode.Select(t, decoder, need.Fields{}.Without("secret")), record))
	assert.Equal(t, []string{"{rest={secret:2 more:3}}"}, rows(t, testdecode.Select(t, decoder, need.Nothing().With("rest")), record))
}
