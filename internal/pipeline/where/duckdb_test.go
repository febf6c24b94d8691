package where_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/pipeline/where"
	"github.com/karrow-go/karrow/internal/testkit/pyenv"
)

var seed = flag.Uint64("seed", 1, "of the conditions and rows that are compared with DuckDB")

var (
	someTexts = []string{`""`, `"a"`, `"ab"`, `"Ab"`, `"aab"`, `"abab"`, `"b"`, `"é"`, `"Éa"`, `"a%"`, `"a_b"`, `"it's"`, `"日本語"`}
	someInts  = []string{"0", "1", "-1", "2", "3", "-3", "7", "100"}
	someTimes = []string{`"2026-03-28 23:00:00"`, `"2026-03-29 00:00:00"`, `"2026-03-29 12:30:00.5"`, `"1969-12-31 23:59:59.999"`, `"2026-07-01 00:00:00"`}
)

// randomColumns has each column's type, and the JSON of its values.
var randomColumns = []struct {
	ddl    string
	values []string
}{
	{"tiny TINYINT", someInts},
	{"i INT", someInts},
	{"big BIGINT", append([]string{"9223372036854775807", "-9223372036854775808", "9007199254740993"}, someInts...)},
	{"huge UBIGINT", []string{"0", "1", "7", "9223372036854775807", "9223372036854775808", "18446744073709551615"}},
	{"price DECIMAL(9,2)", []string{"0", "0.1", "0.10", "1", "-1.5", "2.25", "7", "99.99"}},
	{"fine DECIMAL(30,10)", []string{"0", "0.1", "1", "1.0000000001", "-1.5", "9007199254740993", "9223372036854775807.5"}},
	{"f FLOAT", []string{"0", "0.1", "1", "-1.5", "7", `"NaN"`}},
	{"d DOUBLE", []string{"0", "-0.0", "0.1", "1", "2.25", "1e300", `"NaN"`, `"Infinity"`, `"-Infinity"`}},
	{"s STRING", someTexts},
	{"t STRING", someTexts},
	{"ok BOOLEAN", []string{"true", "false"}},
	{"born DATE", []string{`"2026-03-29"`, `"1969-12-31"`, `"2026-07-01"`}},
	{"seen TIMESTAMP", someTimes},
	{"wall TIMESTAMP_NTZ(3)", someTimes},
	{"clock TIME", []string{`"00:00:00"`, `"08:00:00"`, `"08:00:30.5"`}},
	{"who STRUCT<age: INT, home: STRUCT<city: STRING>>", []string{`{}`, `{"age":1}`, `{"age":7,"home":{}}`, `{"home":{"city":"ab"}}`}},
	{"ints ARRAY<INT>", []string{`[]`, `[1]`, `[null,2]`, `[3,1,7]`}},
	{"items ARRAY<STRUCT<sku: STRING>>", []string{`[]`, `[null]`, `[{"sku":"a"},{}]`, `[{"sku":"b"},{"sku":"ab"}]`}},
	{"counts MAP<STRING, INT>", []string{`{}`, `{"a":1}`, `{"b":2,"a":null}`, `{"é":3,"ab":7,"a":0}`}},
	{"names MAP<INT, STRING>", []string{`{}`, `{"1":"a"}`, `{"2":"ab","7":null,"-1":"b"}`}},
}

type generator struct{ *rand.Rand }

func (g generator) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) record(t *testing.T, rows int) arrow.Record {
	fields, lines := []string{"id INT"}, make([]string, rows)
	for _, column := range randomColumns {
		fields = append(fields, column.ddl)
	}
	for row := range lines {
		line := fmt.Sprintf(`{"id":%d`, row)
		for _, column := range randomColumns {
			if g.IntN(6) > 0 {
				line += fmt.Sprintf(",%q:%s", strings.Fields(column.ddl)[0], g.oneOf(column.values...))
			}
		}
		lines[row] = line + "}"
	}
	return recordOf(t, strings.Join(fields, ", "), lines...)
}

// productions has the forms of each kind of value: first those that end the recursion.
// Floats meet only small exact numbers, as DuckDB does not give the nearest float to the others.
// Nor do two large ones meet in coalesce, where DuckDB rounds to 38 digits.
var productions = map[string][2][]string{
	"bool": {{"ok", "ok", "TRUE", "false", "NULL", "who IS NULL", "ints IS NOT NULL", "who.home IS NULL", "items[1] IS NULL"}, {
		"{bool} AND {bool}", "{bool} or {bool}", "NOT {bool}", "({bool})", "({bool}) IS {not}{truth}", "({bool}) {compare} ({bool})",
		"{exact} {compare} {exact}", "{exact} {compare} {exact}", "{float} {compare} {float}", "{float} {compare} {small}",
		"{text} {compare} {text}", "{moment} {compare} {moment}", "{moment} {compare} {when}", "clock {compare} {clock}",
		"{exact} {not}BETWEEN {exact} AND {exact}", "{text} {not}between {text} and {text}", "seen {not}BETWEEN {when} AND {when}",
		"{exact} {not}IN ({exact}, {exact}, {digit})", "{text} {not}IN ({text}, 'a', 'é')", "{float} {not}IN ({small}, 0.1, 1)",
		"{exact} {not}IN (9, 8, 7, 3, 0, -1, 100)", "{text} IN ('b', 'é', 'a', 'x', 'y', 'ab', '')",
		"{small} {not}IN (1, NULL, 7)", "born IN ('2026-03-29', '1969-12-31')", "coalesce({bool}, {bool})",
		"{text} {not}LIKE {pattern}", "{text} {not}ILIKE {pattern}", "{text} LIKE {text}", "{text} LIKE 'a!%' ESCAPE '!'",
		"{exact} IS {not}NULL", "{text} IS {not}NULL", "{exact} IS {not}DISTINCT FROM {exact}", "{float} IS {not}DISTINCT FROM {float}",
	}},
	"exact": {{"big", "huge", "fine", "{small}", "{small}", "9223372036854775807", "9007199254740992", "1.0000000001", "18446744073709551615"}, {
		"{small}", "{exact} + {exact}", "{exact} - {small}", "{small} * {exact}", "({exact}) % 7", "({exact})",
		"coalesce({exact}, {small})", "coalesce(big, fine, huge)",
	}},
	"small": {{"price", "{int}", "{int}", "0.1", "2.25", "-1.5"}, {"{int}", "{small} + {small}", "{small} * {int}", "- ({small})", "price % 0.4"}},
	"int": {{"tiny", "i", "who.age", "ints[1]", "ints[-1]", "counts['a']", "length(ints)", "{digit}"}, {
		"{int} - {int}", "{int} * {int}", "{int} % 3", "({int})", "length({text})", "ints[i]", "ints[tiny + {digit}]", "counts[{text}]",
		"coalesce({int}, {int}, 0)",
	}},
	"float": {{"f", "d", "1e0", "2.5e-1"}, {
		"{float} + {float}", "{float} * ({small})", "{float} - d", "({int}) / 4", "{float} / 3", "- ({float})", "coalesce({float}, {small})",
	}},
	"text": {{"s", "t", "who.home.city", "items[2].sku", "names[1]", "'a'", "'ab'", "'it''s'", "''"}, {
		"lower({text})", "UPPER({text})", "coalesce({text}, {text})", "names[i]", "items[i].sku", `"s"`,
	}},
	"moment":  {{"born", "seen", "wall", "DATE '2026-03-29'", "TIMESTAMP '2026-03-29 12:30:00.5'"}, {"coalesce(seen, wall)", "coalesce(wall, born)", "seen"}},
	"when":    {{"'2026-03-29'", "'2026-07-01'", "TIMESTAMP '2026-03-28 23:00:00'", "TIMESTAMPTZ '2026-03-29T00:00:00+01:00'"}},
	"clock":   {{"'08:00'", "'08:00:30.5'", "TIME '00:00:00'"}},
	"pattern": {{"'a%'", "'%b'", "'%a%'", "'_'", "'_b'", "'a_%'", "'%a_b%'", "'%_a%b'", "'%'", "''", "'é%'", "'__語'", "'a%b%'", "'%ab%ab'"}},
	"compare": {{"=", "<>", "!=", "<", "<=", ">", ">="}},
	"digit":   {{"0", "1", "2", "3", "7"}},
	"truth":   {{"TRUE", "FALSE", "NULL"}},
	"not":     {{"", "NOT "}},
}

var placeholder = regexp.MustCompile(`\{\w+\}`)

func (g generator) expand(kind string, depth int) string {
	forms := productions[kind][0]
	if deeper := productions[kind][1]; deeper != nil && g.IntN(4) < depth {
		forms = deeper
	}
	return placeholder.ReplaceAllStringFunc(g.oneOf(forms...), func(inner string) string {
		return g.expand(strings.Trim(inner, "{}"), depth-1)
	})
}

func TestAgreesWithDuckDB(t *testing.T) {
	const zoneName = "Europe/Berlin"
	dir := t.TempDir()
	rowsFile, conditionsFile := filepath.Join(dir, "rows.arrows"), filepath.Join(dir, "conditions.json")
	peer := pyenv.Command(t, "testdata/peer.py", rowsFile, conditionsFile, zoneName)
	zone, err := time.LoadLocation(zoneName)
	require.NoError(t, err)

	g := generator{rand.New(rand.NewPCG(*seed, 0))}
	const cutOff = 3
	whole := g.record(t, 1100)
	record := whole.NewSlice(cutOff, whole.NumRows())
	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(record.Schema()))
	require.NoError(t, writer.Write(whole))
	require.NoError(t, writer.Close())
	require.NoError(t, os.WriteFile(rowsFile, stream.Bytes(), 0o600))
	conditions := make([]string, 1000)
	for i := range conditions {
		conditions[i] = fmt.Sprintf("id >= %d AND (%s)", cutOff, g.expand("bool", 4+i%2))
	}
	text, err := json.Marshal(conditions)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(conditionsFile, text, 0o600))

	peer.Stderr = os.Stderr
	output, err := peer.Output()
	require.NoError(t, err)
	var answers []struct {
		Rows  []int32
		Error string
	}
	require.NoError(t, json.Unmarshal(output, &answers))
	require.Len(t, answers, len(conditions))

	overflows := regexp.MustCompile(`(?i)overflow|out of range|could not cast value`)
	compared := 0
	for i, answer := range answers {
		got := selected(t, conditions[i], record, where.Options{Zone: zone})
		if answer.Error != "" {
			assert.Regexp(t, overflows, answer.Error, conditions[i])
			continue
		}
		for j := range got {
			got[j] += cutOff
		}
		assert.Equal(t, fmt.Sprint(answer.Rows), fmt.Sprint(got), conditions[i])
		compared++
	}
	t.Logf("%d of %d conditions compared; in the others DuckDB overflows", compared, len(conditions))
	assert.Greater(t, compared, len(conditions)*8/10)
}
