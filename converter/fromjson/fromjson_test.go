package fromjson_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
)

func TestIntegersBeyond64Bits(t *testing.T) {
	const record = `{"id":9007199254740993,"big":123456789012345678901}`
	for schema, want := range map[string]string{
		"id BIGINT":                    "{id=9007199254740993}",
		"id BIGINT, big DECIMAL(38,0)": "{id=9007199254740993 big=123456789012345678901}",
		"id BIGINT, big BIGINT":        "bad big: cannot read 123456789012345678901 as BIGINT: it is out of range",
	} {
		assert.Equal(t, []string{want}, rows(t, withSchema(t, schema), record))
	}
}

func TestNamesMatchExactlyWithOneWarning(t *testing.T) {
	options, log := logged()
	decoder, err := fromjson.New(ddl.MustParse("userId INT"), options)
	require.NoError(t, err)
	for range 3 {
		assert.Equal(t, []string{"{userId=1}", "{}", "{userId=3}"},
			rows(t, decoder, `{"userId":1,"other":0}`, `{"UserId":2}`, `{"userId":3,"UserId":4}`))
	}
	assert.Equal(t, 1, strings.Count(log.String(), "level=WARN"))
	assert.Contains(t, log.String(), "field=UserId schema=userId")
}

func TestOnlyATombstoneIsNull(t *testing.T) {
	assert.Equal(t, []string{"{a=1}", "null", "bad : empty, which is not JSON", "{}", "{}"},
		rows(t, withSchema(t, "a INT"), `{"a":1}`, tombstone, "", "null", "{}"))
	assert.Equal(t, []string{"[1]", "null", "bad : the record is a bare null, which would look like a tombstone"},
		rows(t, withSchema(t, "ARRAY<INT>"), `[1]`, tombstone, "null"))
}

func TestWholeRecords(t *testing.T) {
	decoder := withSchema(t, "a INT")
	for record, want := range map[string]string{
		"\ufeff{\"a\":1}":               "{a=1}",
		" {\r\n\t\"a\" : 1\r\n}\r\n":    "{a=1}", //nolint:gocritic // the blanks are the test
		`{"a":1}{"a":2}`:                `bad : not JSON: "{" at byte 7, where the end of the record should be`,
		"{\"a\":1}\x00":                 `bad : not JSON: "\x00" at byte 7, where the end of the record should be`,
		`{"a":1`:                        "bad : not JSON: it ends where a comma or } should be",
		`{"b":"x`:                       "bad b: not JSON: it ends where a closing quote should be",
		"hello":                         `bad : not JSON: "h" at byte 0, where a value should be`,
		"\x00\x00\x00\x00\x01{\"a\":1}": "bad : not JSON: it starts with a zero byte, as records framed for a schema registry do",
		`{"b":"\ud800","c":NaN,"a":1}`:  "{a=1}",
		`{"a":"` + strings.Repeat("x", 99) + `"}`: `bad a: cannot read "` + strings.Repeat("x", 60) + `"... as INT`,
	} {
		assert.Equal(t, []string{want}, rows(t, decoder, record))
	}
}

func TestRejectsNameThePath(t *testing.T) {
	_, rejects := decode(t, withSchema(t, "user STRUCT<tags: ARRAY<MAP<STRING, STRUCT<n: INT>>>>"),
		`{"user":{"tags":[{},{"k":{"n":1}},{"k":{"n":"x"}}]}}`)
	require.Len(t, rejects, 1)
	assert.Equal(t, `user.tags[2]["k"].n`, rejects[0].Path)
}

func TestSimilarAndOddNames(t *testing.T) {
	names := []string{"", "a", "a\x00", `a":`, `a\`, "é", "abcdefgh", "abcdefghi", "abcdefgh_1_ijklmnopq", "abcdefgh_2_ijklmnopq", "abcdefghijklmn_1", "abcdefghijklmn_2"}
	var fields []arrow.Field
	var records, want []string
	for i, name := range names {
		fields = append(fields, arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int32})
		record := strings.ReplaceAll(fmt.Sprintf("{%q:%d}", name, i), `\x00`, `\u0000`)
		records, want = append(records, record, record), append(want, fmt.Sprintf("{%s=%d}", name, i), fmt.Sprintf("{%s=%d}", name, i))
	}
	for i := range 500 { // more names to skip than are remembered
		records, want = append(records, fmt.Sprintf(`{"skip%d":0,"a":1}`, i)), append(want, "{a=1}")
	}
	decoder, err := fromjson.New(arrow.StructOf(fields...), quiet)
	require.NoError(t, err)
	assert.Equal(t, want, rows(t, decoder, records...))
}

func TestArrowSchemas(t *testing.T) {
	decoder, err := fromjson.New(arrow.StructOf(arrow.Field{
		Name: "at", Type: &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "Asia/Tokyo"},
		Metadata: arrow.MetadataFrom(map[string]string{ddl.FormatKey: "epoch_millis", ddl.SourceKey: "@timestamp"}),
	}), quiet)
	require.NoError(t, err)
	assert.Equal(t, "struct<at: timestamp[us, tz=UTC]>", decoder.Type().String())
	assert.True(t, decoder.Type().(*arrow.StructType).Field(0).Nullable)
	assert.Equal(t, []string{"{at=" + noon + "}"}, rows(t, decoder, `{"@timestamp":1709294400000}`))

	number := arrow.Field{Name: "a", Type: arrow.PrimitiveTypes.Int32}
	for want, fields := range map[string][]arrow.Field{
		"a: cannot decode into a column of type duration": {{Name: "a", Type: arrow.FixedWidthTypes.Duration_s}},
		"a: a struct needs at least one field":            {{Name: "a", Type: arrow.StructOf()}},
		`two fields are read from "a"`:                    {number, number},
		`a: the format "json" does not apply to int32`:    {{Name: "a", Type: number.Type, Metadata: arrow.MetadataFrom(map[string]string{ddl.FormatKey: "json"})}},
	} {
		_, err := fromjson.New(arrow.StructOf(fields...), quiet)
		assert.ErrorContains(t, err, want)
	}
}

func nested(depth int) string { return strings.Repeat("[", depth) + "1" + strings.Repeat("]", depth) }

func TestLimits(t *testing.T) {
	got := rows(t, withSchema(t, "a JSON"), `{"a":`+nested(59)+`}`, `{"a":`+nested(60)+`}`, `{"b":`+strings.Repeat("[", 1<<20))
	assert.Equal(t, []string{"{a=" + nested(59) + "}", "bad a: nested more than 60 levels deep", "bad b: nested more than 60 levels deep"}, got)

	var wide []string
	for i := range 500 {
		wide = append(wide, fmt.Sprintf("f%d: BIGINT", i))
	}
	_, rejects := decode(t, withSchema(t, "ARRAY<STRUCT<"+strings.Join(wide, ",")+">>"), "[{},{}]", "["+strings.Repeat("{},", 200)+"{}]")
	require.Len(t, rejects, 1)
	assert.Equal(t, 1, rejects[0].Row)
	assert.ErrorContains(t, rejects[0].Err, "1024 times its size")
}

func TestBatchesOfAnySizeOnManyGoroutines(t *testing.T) {
	decoder := withSchema(t, "n INT, ok BOOLEAN, tags ARRAY<STRING>")
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for _, size := range []int{3, 0, 500, 1, 70} {
				records, want := []string{}, []string{}
				for n := range size {
					tag := strings.Repeat("x", 1+worker*n%50)
					records = append(records, fmt.Sprintf(`{"n":%d,"ok":%t,"tags":["%s"]}`, n, n%3 == 0, tag))
					want = append(want, fmt.Sprintf("{n=%d ok=%t tags=[%s]}", n, n%3 == 0, tag))
				}
				assert.Equal(t, want, rows(t, decoder, records...))
			}
		})
	}
	group.Wait()
}

func TestCancelling(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err := withSchema(t, "a INT").Decode(ctx, input(t, "{}"))
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorIs(t, fromjson.Infer(quiet).Survey(nil).Observe(ctx, input(t, "{}")), context.Canceled)
}
