package fromjson_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
)

// numbered fills every # in a record with 0, then 1, and so on.
func numbered(count int, record string) []string {
	records := make([]string, count)
	for i := range records {
		records[i] = strings.ReplaceAll(record, "#", fmt.Sprint(i))
	}
	return records
}

// inferred returns the DDL of records, having checked that they all fit it,
// and that it gives the same rows as a schema.
func inferred(t *testing.T, known arrow.DataType, records ...string) string {
	t.Helper()
	learnt := survey(t, known, records...)
	require.NotNil(t, learnt)
	_, rejects := decode(t, withType(t, learnt), records...)
	assert.Empty(t, rejects)
	schema := ddl.Format(learnt)
	assert.Equal(t, rows(t, withType(t, learnt), records...), rows(t, withSchema(t, schema), records...))
	return schema
}

func TestInferenceOfOneField(t *testing.T) {
	for values, want := range map[string]string{
		`1 -9223372036854775808 null`: "BIGINT",
		`1 1.5 NaN 1e300`:             "DOUBLE",
		`42.0`:                        "DOUBLE",
		`0.30000000000000004 0.10000000000000001`: "DOUBLE",
		`1 123456789012345678901`:                 "DECIMAL(38,0)",
		`9007199254740993 1.25`:                   "DECIMAL(38,2)",
		`1234567890123456800 0.5`:                 "DECIMAL(38,1)",
		`0.12345678901234567891`:                  "DECIMAL(38,20)",
		`9007199254740993 NaN`:                    "JSON",
		`1e400`:                                   "JSON",
		strings.Repeat("7", 39):                   "JSON",
		`"007" "42"`:                              "STRING",
		`"2024-03-01T12:00:00Z"`:                  "STRING",
		`true false`:                              "BOOLEAN",
		`1 "1"`:                                   "JSON",
		`[1] {"a":1}`:                             "JSON",
		`[] [1,null] [2.5]`:                       "ARRAY<DOUBLE>",
		`[1,"a"]`:                                 "ARRAY<JSON>",
		`[{"a":1},{}] [{"b":"x","c":null}]`:       "ARRAY<STRUCT<a: BIGINT, b: STRING>>",
		`{"z":1,"a":1} {"z":1,"m":1,"a":1}`:       "STRUCT<z: BIGINT, m: BIGINT, a: BIGINT>",
		`{"200":5} {"404":1}`:                     "MAP<STRING, BIGINT>",
		`{"2024-03-01":{"a":1}} {"7":{"b":true}}`: "MAP<STRING, STRUCT<a: BIGINT, b: BOOLEAN>>",
		`{"1m":1,"5m":2}`:                         "STRUCT<`1m`: BIGINT, `5m`: BIGINT>",
		`{"\ud800":1}`:                            "JSON",
		nested(50):                                strings.Repeat("ARRAY<", 29) + "JSON" + strings.Repeat(">", 29),
	} {
		var records []string
		for value := range strings.FieldsSeq(values) {
			records = append(records, `{"x":`+value+`}`)
		}
		assert.Equal(t, "x "+want, inferred(t, nil, records...), values)
	}
}

func TestInferenceOfWholeRecords(t *testing.T) {
	assert.Equal(t, "id BIGINT, rare BOOLEAN", inferred(t, nil, append(numbered(5000, `{"id":#}`), `{"id":0,"rare":true}`)...))
	assert.Equal(t, "BIGINT", inferred(t, nil, "1", tombstone))
	assert.Equal(t, "ARRAY<STRUCT<a: BIGINT>>", inferred(t, nil, `[{"a":1}]`))
	assert.Equal(t, "ARRAY<JSON>", inferred(t, nil, `[]`))
	assert.Equal(t, "STRING", inferred(t, nil, `1`, `"a"`, `{"a":1}`))
	assert.Nil(t, survey(t, nil, tombstone, "", "not JSON"))
	assert.Equal(t, "_empty BOOLEAN", inferred(t, nil, tombstone, "null", "{}", `{"a":null}`))

	stray := []string{`{"a":1}`, `{"a":2}`, `"ping"`, `{"a":"cut","b":`, "{\"c\":\"\xff\"}"}
	learnt := survey(t, nil, stray...)
	assert.Equal(t, "a BIGINT", ddl.Format(learnt))
	_, rejects := decode(t, withType(t, learnt), stray...)
	assert.Len(t, rejects, 3)
}

func TestInferredNamesDifferBeyondCase(t *testing.T) {
	records := []string{`{"userId":1}`, `{"UserId":2}`, `{"userId":3,"UserId":4}`}
	assert.Equal(t, "userId BIGINT, UserId_2 BIGINT FROM 'UserId'", inferred(t, nil, records...))
	assert.Equal(t, []string{"{userId=1}", "{UserId_2=2}", "{userId=3 UserId_2=4}"}, rows(t, withType(t, survey(t, nil, records...)), records...))
	assert.Equal(t, "a BIGINT, A_3 BIGINT FROM 'A', a_2 BIGINT, _2 BIGINT FROM ''", inferred(t, nil, `{"a":1,"A":2,"a_2":3,"":4}`))
	assert.Equal(t, "ID BIGINT, id_2 BIGINT FROM 'id'", inferred(t, survey(t, nil, `{"ID":1}`), `{"id":1}`))
}

func TestObjectsUsedAsMaps(t *testing.T) {
	assert.Equal(t, "by MAP<STRING, STRUCT<n: BIGINT>>", inferred(t, nil, numbered(150, `{"by":{"user#":{"n":1}}}`)...))
	assert.Equal(t, "by MAP<STRING, MAP<STRING, BIGINT>>", inferred(t, nil, numbered(1500, `{"by":{"u#":{"v#":1}}}`)...))
	assert.Equal(t, "MAP<STRING, JSON>", inferred(t, nil, numbered(1500, `{"id":"x","u#":1}`)...))

	dense := `{` + strings.Join(numbered(300, `"f#":1`), ",") + `}`
	assert.Equal(t, 300, strings.Count(inferred(t, nil, `{"wide":`+dense+`}`), "BIGINT"))
	tooWide := `{` + strings.Join(numbered(20, `"g#":`+dense), ",") + `}`
	assert.Equal(t, 20, strings.Count(inferred(t, nil, tooWide), "MAP<STRING, BIGINT>"))
}

func TestWideningOnlyAddsFields(t *testing.T) {
	first := survey(t, nil, `{"n":1,"later":null,"tags":[],"items":[{"a":1}],"by":{"7":{"a":1}}}`)
	assert.Equal(t, "n BIGINT, items ARRAY<STRUCT<a: BIGINT>>, by MAP<STRING, STRUCT<a: BIGINT>>", ddl.Format(first))
	assert.True(t, arrow.TypeEqual(first, survey(t, first), arrow.CheckMetadata()))

	next := []string{`{"later":true,"tags":["t"],"items":[{"b":"x"}],"by":{"k":{"c":1.5}}}`, `{"n":1.5}`, `{"n":{"x":1}}`}
	second := survey(t, first, next...)
	assert.Equal(t, "n BIGINT, items ARRAY<STRUCT<a: BIGINT, b: STRING>>, by MAP<STRING, STRUCT<a: BIGINT, c: DOUBLE>>, later BOOLEAN, tags ARRAY<STRING>", ddl.Format(second))
	assert.Equal(t, []string{
		"{items=[{b=x}] by={k:{c=1.5}} later=true tags=[t]}",
		"bad n: cannot read 1.5 as BIGINT: digits would be lost",
		"bad n: cannot read an object as BIGINT",
	}, rows(t, withType(t, second), next...))
}

func TestAStructThatTurnsOutToBeAMapStopsGrowing(t *testing.T) {
	known := survey(t, nil, `{"by":{"ann":1}}`)
	const want = "by STRUCT<ann: BIGINT, _others: MAP<STRING, JSON> OTHERS>"
	assert.Equal(t, want, inferred(t, known, numbered(2000, `{"by":{"ann":1,"u#":2}}`)...))

	for batch := range 30 { // a few at a time
		known = survey(t, known, numbered(50, fmt.Sprintf(`{"by":{"u%d_#":2}}`, batch))...)
	}
	assert.LessOrEqual(t, known.(*arrow.StructType).Field(0).Type.(*arrow.StructType).NumFields(), 1001)
	assert.Equal(t, []string{"{by={ann=1 _others={bob:2}}}"}, rows(t, withType(t, known), `{"by":{"ann":1,"bob":2}}`))
}

func TestAStreamCountsNamesAcrossMicroBatches(t *testing.T) {
	for _, size := range []int{1, 5, 50} {
		var known arrow.DataType
		for batch := range slices.Chunk(numbered(300, `{"id":#,"by":{"user_#z":1}}`), size) {
			known = survey(t, known, batch...)
		}
		by := known.(*arrow.StructType).Field(1).Type.(*arrow.StructType)
		require.Equal(t, 101, by.NumFields())
		assert.Equal(t, "_others", by.Field(100).Name)
		assert.Equal(t, []string{"{by={user_7z=1 _others={user_200z:2}}}"}, rows(t, withType(t, known), `{"by":{"user_7z":1,"user_200z":2}}`))
	}

	dense := strings.Join(numbered(150, `"f#":1`), ",")
	known := survey(t, nil, `{"wide":{`+dense+`}}`)
	assert.NotContains(t, inferred(t, known, `{"wide":{`+dense+`,"new":1}}`), "_others")
	assert.NotContains(t, inferred(t, survey(t, nil, `{`+dense+`}`), `{"new":1}`), "_others", "the top level may be sparse")
}

func TestAFixedTypeDropsNothingSilently(t *testing.T) {
	options, log := logged()
	decoder, err := fromjson.Infer(options).WithType(survey(t, nil, `{"items":[{"a":1}]}`))
	require.NoError(t, err)

	assert.Equal(t, []string{"{}", "{}"}, rows(t, decoder, `{"b":null}`, `{"b":{"c":[]}}`))
	assert.Equal(t, 1, strings.Count(log.String(), "only been null or empty"))

	_, _, err = decoder.Decode(t.Context(), input(t, `{"items":[{"a":1}]}`, `{"items":[{"a":1,"b":2}]}`))
	var newField *converter.NewFieldError
	require.ErrorAs(t, err, &newField)
	assert.Equal(t, "items[0].b", newField.Path)
}

func TestSurveysDoNotDependOnOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	records := slices.Concat(numbered(1100, `{"by":{"u#":{"a":#}}}`), numbered(40, `{"few":{"k#":#.5},"A":1}`), numbered(40, `{"a":true}`))
	for range 200 {
		records = append(records, `{"any":`+randomValue(random, 3)+`}`)
	}
	want := ddl.Format(survey(t, nil, records...))
	for range 5 {
		random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
		s := fromjson.Infer(quiet).Survey(nil)
		var group sync.WaitGroup
		for batch := range slices.Chunk(records, 1+random.IntN(300)) {
			group.Go(func() { assert.NoError(t, s.Observe(t.Context(), input(t, batch...))) })
		}
		group.Wait()
		learnt, err := s.Type(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, ddl.Format(learnt))
	}
}
