package where_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/internal/base/fieldpath"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/pipeline/where"
)

func recordOf(t testing.TB, fields string, lines ...string) arrow.Record {
	t.Helper()
	dataType, err := ddl.Parse(fields)
	require.NoError(t, err)
	decoder, err := fromjson.New(dataType, fromjson.Options{})
	require.NoError(t, err)
	builder := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	builder.AppendStringValues(lines, nil)
	decoded, rejects, err := decoder.Decode(t.Context(), converter.Input{Data: builder.NewBinaryArray(), Allocator: memory.DefaultAllocator})
	require.NoError(t, err)
	require.Empty(t, rejects)
	return array.RecordFromStructArray(decoded.(*array.Struct), nil)
}

func bind(text string, record arrow.Record, options where.Options) (*where.Filter, error) {
	condition, err := where.Parse(text)
	if err != nil {
		return nil, err
	}
	return condition.Bind(record.Schema().Fields(), options)
}

func selected(t *testing.T, text string, record arrow.Record, options where.Options) []int32 {
	t.Helper()
	filter, err := bind(text, record, options)
	require.NoError(t, err, text)
	return filter.Select(record)
}

func orders(t testing.TB) arrow.Record {
	return recordOf(t, "id BIGINT, amount DECIMAL(60,2), country STRING, at TIMESTAMP(9), raw BINARY, `in` BOOLEAN, "+
		"user STRUCT<age: INT, `e-mail`: STRING>, tags ARRAY<STRING>, attrs MAP<STRING, INT>, byDay MAP<DATE, INT>",
		`{"id":9223372036854775807,"amount":0.1,"country":"DE","at":"2026-12-24T08:00:00.000000001Z","raw":"w6k=","in":true,
		  "user":{"age":30,"e-mail":"a@b"},"tags":["x","y"],"attrs":{"k":1},"byDay":{"2026-12-24":5}}`,
		`{"id":0,"amount":1e50,"country":"fr","at":"2026-12-24T08:00:00Z","user":{},"tags":[],"attrs":{}}`,
		`{}`)
}

func TestSelects(t *testing.T) {
	record := orders(t)
	for text, want := range map[string][]int32{
		"country = 'DE' or upper(country) = 'FR'":       {0, 1},
		"NOT country = 'DE'":                            {1},
		"country NOT IN ('DE', NULL)":                   {},
		"country IS DISTINCT FROM 'DE' -- and a note":   {1, 2},
		"id + 1 > id":                                   {0, 1},
		"id * id % 10 = 9":                              {0},
		"id = 9223372036854775806":                      {},
		"amount + 0.2 = 0.3":                            {0},
		"amount - 0.01 < amount AND amount > id":        {1},
		"1 / id IS NULL AND 1 % id IS NULL":             {1, 2},
		"at > '2026-12-24T09:00+01'":                    {0},
		"at < '9999-12-31'":                             {0, 1},
		"raw = 'é' AND length(raw) = 2":                 {0},
		"`in` AND user.\"e-mail\" LIKE '%@_'":           {0},
		"user IS NOT NULL AND user['age'] IS NULL":      {1},
		"tags[-1] = 'y' AND tags[3] IS NULL":            {0},
		"coalesce(attrs['k'], length(attrs)) = 0":       {1},
		"byDay['2026-12-24'] = 5":                       {0},
		"id IN (" + strings.Repeat("-1, ", 5000) + "0)": {1},
	} {
		assert.Equal(t, want, selected(t, text, record, where.Options{}), text)
	}
}

func TestMistakesHaveAPositionAndAdvice(t *testing.T) {
	record := orders(t)
	for text, want := range map[string]string{
		" ":                       "the condition is empty",
		"id > 1 AND":              "character 11: it ends too early, after AND",
		"(id > 1":                 "character 8: it ends too early",
		"id > 1 && id < 5":        "character 8: unexpected &&; write AND",
		"id > > 1":                "character 6: unexpected >",
		"id NOT 5":                "character 8: unexpected 5",
		"country = 'DE":           "character 11: unexpected '; the quote is not closed",
		"country IN 'DE'":         "character 12: unexpected 'DE'; a list goes in round brackets",
		"country 'DE'":            "character 9: unexpected 'DE'; is an operator missing after country?",
		"'é' = contry":            "character 7: there is no field contry; did you mean country?",
		"age > 1":                 "did you mean user.age?",
		"user.agee > 1":           "character 5: there is no field user.agee; did you mean user.age?",
		`country = "Germany"`:     "text goes in single quotes",
		"id = '42'":               "character 6: id is a number, but '42' is text; write 42 without quotes",
		"country = 49":            "write '49' to compare text",
		"at > 5":                  "write a time as text",
		"at > '24.12.2026'":       "character 6: '24.12.2026' is not a date or a time such as",
		"id":                      "id is a number, but true or false is needed here",
		"country + 1 = 2":         "country is text, but + needs numbers",
		"id LIKE '1%'":            "LIKE needs text",
		"at > now()":              "there is no function now; the functions are",
		"coalesce()":              "coalesce needs an argument",
		"lengtt(country) = 2":     "did you mean length?",
		"lower(country, 1) = 'a'": "lower takes one argument",
		"tags = 'x'":              "tags is a list, but only single values can be compared",
		"tags[0] = 'x'":           "a list's first element is [1]",
		"tags.name = 'x'":         "as in tags[1].name",
		"attrs.k = 1":             "write attrs['k']",
		"attrs[1] = 1":            "1 is a number, but a key of attrs is text",

		strings.Repeat("(", 30000):                 "character 51: brackets are nested more than 50 deep",
		strings.Repeat(" ", where.MaxLength+1):     "the limit is 65536",
		strings.Repeat("id = 1 OR ", 400) + "true": "more than 1000 names, values and operators",
		strings.Repeat("id * ", 30) + "id = 1":     "more than 500 digits",
	} {
		_, err := bind(text, record, where.Options{})
		assert.ErrorIs(t, err, invalid.Err, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestAFieldThatMayAppearIsNull(t *testing.T) {
	record := orders(t)
	const text = "user.home.city IS NULL AND coalesce(later[1].x, '2030-01-01') > at"
	filter, err := bind(text, record, where.Options{MayAppear: func(fieldpath.Path) bool { return true }})
	require.NoError(t, err)
	assert.Equal(t, []int32{0, 1}, filter.Select(record))
	assert.Equal(t, []fieldpath.Path{{"user", "home", "city"}, {"later"}}, filter.Missing())
}

func TestPathsAndCanonicalText(t *testing.T) {
	condition, err := where.Parse("a.b>1  and\n m [ k.in ].x in(1 ,2) -- why")
	require.NoError(t, err)
	assert.Equal(t, "a.b > 1 AND m[k.in].x IN (1, 2)", condition.String())
	assert.Equal(t, []fieldpath.Path{{"a", "b"}, {"m"}, {"k", "in"}}, condition.Paths())
}

func FuzzCondition(f *testing.F) {
	f.Add("-id * 2.5 / amount BETWEEN 1e3 AND length(tags) OR NOT `in` IS TRUE")
	f.Add("coalesce(tags[id], lower(country), NULL) ILIKE '%a_!%' ESCAPE '!' AND at IN ('2026-12-24', NULL)")
	f.Add("byDay[at] = attrs[raw] % user['age'] AND (user).age IS DISTINCT FROM NULL[1].x")
	record := orders(f)
	f.Fuzz(func(t *testing.T, text string) {
		filter, err := bind(text, record, where.Options{})
		if err != nil {
			require.ErrorIs(t, err, invalid.Err)
			return
		}
		condition, _ := where.Parse(text)
		require.Equal(t, filter.Select(record), selected(t, condition.String(), record, where.Options{}))
	})
}
