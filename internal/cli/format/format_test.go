package format_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal256"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/mattn/go-runewidth"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/cli/format"
	"github.com/karrow-go/karrow/internal/cli/safetext"
)

var (
	text    = arrow.BinaryTypes.String
	binary  = arrow.BinaryTypes.Binary
	integer = arrow.PrimitiveTypes.Int64
	headers = arrow.ListOf(arrow.StructOf(field("key", text), field("value", binary)))

	allFormats = []format.Name{format.Table, format.JSONL, format.CSV, format.Arrow, format.Parquet}
)

func field(name string, t arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: t, Nullable: true}
}

func recordOf(name string, column arrow.Array) arrow.Record {
	schema := arrow.NewSchema([]arrow.Field{field(name, column.DataType())}, nil)
	return array.NewRecord(schema, []arrow.Array{column}, int64(column.Len()))
}

// parsed is a record whose one column, v, holds the values of a JSON array.
func parsed(tb testing.TB, t arrow.DataType, values string) arrow.Record {
	tb.Helper()
	column, _, err := array.FromJSON(memory.DefaultAllocator, t, strings.NewReader(values), array.WithUseNumber())
	require.NoError(tb, err)
	return recordOf("v", column)
}

func texts(name string, values ...string) arrow.Record {
	b := array.NewStringBuilder(memory.DefaultAllocator)
	b.AppendValues(values, nil)
	return recordOf(name, b.NewArray())
}

func encode(tb testing.TB, name format.Name, opts format.Options, records ...arrow.Record) string {
	tb.Helper()
	var out bytes.Buffer
	w, err := format.New(name, &out, records[0].Schema(), opts)
	require.NoError(tb, err)
	for _, rec := range records {
		require.NoError(tb, w.Write(rec))
	}
	require.NoError(tb, w.Close())
	return out.String()
}

func lines(s string) []string { return strings.Split(strings.TrimSuffix(s, "\n"), "\n") }

var typeCases = []struct {
	dataType         arrow.DataType
	value, json, csv string
}{
	{arrow.FixedWidthTypes.Boolean, `true`, `true`, `true`},
	{arrow.PrimitiveTypes.Int8, `-128`, `-128`, `-128`},
	{integer, `-9007199254740993`, `-9007199254740993`, `-9007199254740993`},
	{arrow.PrimitiveTypes.Uint64, `18446744073709551615`, `18446744073709551615`, `18446744073709551615`},
	{arrow.PrimitiveTypes.Float32, `0.1`, `0.1`, `0.1`},
	{arrow.PrimitiveTypes.Float64, `1e300`, `1e+300`, `1e+300`},
	{arrow.PrimitiveTypes.Float64, `"NaN"`, `"NaN"`, `NaN`},
	{arrow.PrimitiveTypes.Float64, `"-Inf"`, `"-Infinity"`, `-Infinity`},
	{&arrow.Decimal128Type{Precision: 10, Scale: 3}, `"-0.05"`, `-0.050`, `-0.050`},
	{&arrow.Decimal128Type{Precision: 10, Scale: 2}, `"0"`, `0.00`, `0.00`},
	{&arrow.Decimal128Type{Precision: 38}, `"123456789012345678901"`, `123456789012345678901`, `123456789012345678901`},
	{text, `""`, `""`, `""`},
	{text, `"a,\"é\"\\"`, `"a,\"é\"\\"`, `"a,""é""\"`},
	{binary, `""`, `""`, `""`},
	{binary, `"+/8="`, `"+/8="`, `+/8=`},
	{&arrow.FixedSizeBinaryType{ByteWidth: 2}, `"AAE="`, `"AAE="`, `AAE=`},
	{arrow.FixedWidthTypes.Date32, `"1969-12-31"`, `"1969-12-31"`, `1969-12-31`},
	{arrow.FixedWidthTypes.Time32s, `"23:59:01"`, `"23:59:01"`, `23:59:01`},
	{arrow.FixedWidthTypes.Time64us, `"01:02:03.000004"`, `"01:02:03.000004"`, `01:02:03.000004`},
	{arrow.FixedWidthTypes.Timestamp_us, `-1000`, `"1969-12-31T23:59:59.999Z"`, `1969-12-31T23:59:59.999Z`},
	{&arrow.TimestampType{Unit: arrow.Nanosecond}, `1`, `"1970-01-01T00:00:00.000000001"`, `1970-01-01T00:00:00.000000001`},
	{arrow.FixedWidthTypes.Duration_ms, `-1500`, `"-PT1.500S"`, `-PT1.500S`},
	{&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: text}, `"red"`, `"red"`, `red`},
	{arrow.Null, `null`, `null`, ``},
	{arrow.ListOf(integer), `[]`, `[]`, `[]`},
	{arrow.FixedSizeListOf(2, integer), `[1,null]`, `[1,null]`, `"[1,null]"`},
	{arrow.StructOf(field("a", integer)), `{"a":null}`, `{"a":null}`, `"{""a"":null}"`},
	{arrow.MapOf(integer, text), `[{"key":1,"value":"x"}]`, `{"1":"x"}`, `"{""1"":""x""}"`},
	{headers, `[{"key":"k","value":"dg=="}]`, `[{"key":"k","value":"dg=="}]`, `"[{""key"":""k"",""value"":""dg==""}]"`},
}

func TestEveryTypeAndItsNull(t *testing.T) {
	for _, c := range typeCases {
		t.Run(c.dataType.String(), func(t *testing.T) {
			rec := parsed(t, c.dataType, fmt.Sprintf("[%s,null,%[1]s]", c.value)).NewSlice(1, 3)

			assert.Equal(t, `{"v":null}`+"\n"+`{"v":`+c.json+"}\n", encode(t, format.JSONL, format.Options{}, rec))
			assert.Equal(t, "v\n\n"+c.csv+"\n", encode(t, format.CSV, format.Options{}, rec))
			assert.Equal(t, "NULL", strings.TrimSpace(lines(encode(t, format.Table, format.Options{}, rec))[2]))
			assert.True(t, strings.HasSuffix(encode(t, format.Parquet, format.Options{}, rec), "PAR1"))
		})
	}
}

func TestRowsCostNoAllocation(t *testing.T) {
	for _, name := range []format.Name{format.JSONL, format.CSV} {
		for _, c := range typeCases {
			rec := parsed(t, c.dataType, "["+strings.Repeat(c.value+",", 1000)+"null]")
			w, err := format.New(name, io.Discard, rec.Schema(), format.Options{})
			require.NoError(t, err)
			allocations := testing.AllocsPerRun(3, func() { err = errors.Join(w.Write(rec), w.Flush()) })
			require.NoError(t, err)
			assert.Less(t, allocations, 50.0, "%s of 1,001 %s", name, c.dataType)
		}
	}
}

func TestDecimalsAgreeWithBigRat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		n := new(big.Int)
		for range random.IntN(76) {
			n.Mul(n, big.NewInt(10)).Add(n, big.NewInt(random.Int64N(10)*random.Int64N(2)))
		}
		if random.IntN(2) == 0 {
			n.Neg(n)
		}
		scale := random.Int32N(77)
		b := array.NewDecimal256Builder(memory.DefaultAllocator, &arrow.Decimal256Type{Precision: 76, Scale: scale})
		b.Append(decimal256.FromBigInt(n))
		want := new(big.Rat).SetFrac(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))

		require.Equal(t, want.FloatString(int(scale)), lines(encode(t, format.CSV, format.Options{}, recordOf("v", b.NewArray())))[1])
	}
}

func TestTimestampsAgreeWithPackageTime(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	b := array.NewTimestampBuilder(memory.DefaultAllocator, &arrow.TimestampType{Unit: arrow.Millisecond, TimeZone: "UTC"})
	want := []string{"v"}
	for range 2000 {
		millis := int64(random.Uint64()) >> random.IntN(64)
		b.Append(arrow.Timestamp(millis))
		want = append(want, time.UnixMilli(millis).UTC().Format("2006-01-02T15:04:05.000Z"))
	}
	assert.Equal(t, want, lines(encode(t, format.CSV, format.Options{}, recordOf("v", b.NewArray()))))
}

const hostile = "\x1b]0;title\a\x1b[2J\u009b31m\x9b\r\n\x7f\u202egnp.exe\u2066\u2028"

func TestTextCannotControlATerminal(t *testing.T) {
	quoted, err := json.Marshal(hostile)
	require.NoError(t, err)
	records := []arrow.Record{texts(hostile, hostile), parsed(t, headers, `[[{"key":`+string(quoted)+`,"value":"G1sySps="}]]`)}
	for _, name := range []format.Name{format.Table, format.JSONL, format.CSV} {
		for _, rec := range records {
			for _, line := range lines(encode(t, name, format.Options{Terminal: true}, rec)) {
				assert.Equal(t, safetext.String(line), line, name)
			}
		}
	}
}

func FuzzTextReadsBack(f *testing.F) {
	for _, seed := range []string{hostile, "", `"`, " a,b ", "=1+1", "''@x", "日本語\\", "\xff\ufffd"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		var row struct{ V string }
		require.NoError(t, json.Unmarshal([]byte(encode(t, format.JSONL, format.Options{}, texts("v", s))), &row))
		assert.Equal(t, string([]rune(s)), row.V)

		rows, err := csv.NewReader(strings.NewReader(encode(t, format.CSV, format.Options{VerbatimCSV: true}, texts("v", s)))).ReadAll()
		require.NoError(t, err)
		assert.Equal(t, [][]string{{"v"}, {strings.ReplaceAll(s, "\r\n", "\n")}}, rows) // The reader drops that CR.
	})
}

func TestCSVKeepsFormulasAsText(t *testing.T) {
	rec := texts("=name", "=1+1", "@SUM(A1)", "-2+3", "'=x", "a;=1", "-12.5", "+4915112345", "it's")
	guarded := 0

	got := encode(t, format.CSV, format.Options{OnFormula: func() { guarded++ }}, rec)

	assert.Equal(t, []string{`"'=name"`, `"'=1+1"`, `"'@SUM(A1)"`, `"'-2+3"`, `"''=x"`, `"a;=1"`, `-12.5`, `+4915112345`, `it's`}, lines(got))
	assert.Equal(t, 5, guarded)
	assert.Equal(t, "=1+1", lines(encode(t, format.CSV, format.Options{VerbatimCSV: true}, rec))[1])
}

func TestTableLayout(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{field("key", binary), field("value", text), field("n", integer)}, nil)
	rec, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[
		{"key":"aP8=", "value":"日本語のとても長い文章がここに続きます", "n":1234},
		{"key":"", "value":"NULL", "n":5},
		{"key":null, "value":"a\nb", "n":null}]`))
	require.NoError(t, err)

	got := lines(encode(t, format.Table, format.Options{Width: 30}, rec))

	assert.Equal(t, []string{
		`key    value                 n`,
		`─────  ─────────────────  ────`,
		`h\xff  日本語のとても長…  1234`,
		`""     "NULL"                5`,
		`NULL   a\nb               NULL`,
	}, got)
	assert.Equal(t, 30, runewidth.StringWidth(got[2]))
}

func TestTablePrintsAsItGoes(t *testing.T) {
	var out bytes.Buffer
	rec := parsed(t, integer, "["+strings.Repeat("1,", 999)+"1]")
	w, err := format.New(format.Table, &out, rec.Schema(), format.Options{})
	require.NoError(t, err)

	require.NoError(t, w.Write(rec))
	assert.Len(t, lines(out.String()), 1002, "one header, and no row held back")

	require.NoError(t, w.Write(parsed(t, integer, fmt.Sprintf("[%d]", math.MaxInt64))))
	require.NoError(t, w.Close())
	assert.Equal(t, []string{"                  v", strings.Repeat("─", 19), "9223372036854775807"}, lines(out.String())[1002:])
}

func TestFlushHandsOverEveryRow(t *testing.T) {
	for _, name := range allFormats {
		var out bytes.Buffer
		rec := texts("v", "marker")
		w, err := format.New(name, &out, rec.Schema(), format.Options{})
		require.NoError(t, err)
		require.NoError(t, w.Write(rec))
		require.NoError(t, w.Flush())
		assert.Contains(t, out.String(), "marker", name)
	}
}

func TestArrowReadsBack(t *testing.T) {
	rec := parsed(t, headers, `[[{"key":"k","value":""}],null,[]]`)
	empty := rec.NewSlice(1, 1)

	stream, err := ipc.NewReader(strings.NewReader(encode(t, format.Arrow, format.Options{}, empty, rec)))
	require.NoError(t, err)
	require.True(t, stream.Next())
	assert.True(t, array.RecordEqual(rec, stream.Record()))
	assert.False(t, stream.Next())
	require.NoError(t, stream.Err())

	file, err := ipc.NewFileReader(strings.NewReader(encode(t, format.Arrow, format.Options{ArrowFile: true}, empty, rec)))
	require.NoError(t, err)
	got, err := file.Record(0)
	require.NoError(t, err)
	assert.True(t, array.RecordEqual(rec, got))
}

var errFull = errors.New("disk full")

type fullAfter struct{ room int }

func (w *fullAfter) Write(p []byte) (int, error) {
	if w.room -= len(p); w.room < 0 {
		return 0, errFull
	}
	return len(p), nil
}

func TestLosingTheLastByteIsAnError(t *testing.T) {
	rec := texts("v", "a", "b")
	for _, name := range allFormats {
		opts := format.Options{ArrowFile: true}
		w, err := format.New(name, &fullAfter{len(encode(t, name, opts, rec)) - 1}, rec.Schema(), opts)
		require.NoError(t, err)
		require.NoError(t, w.Write(rec))
		assert.ErrorIs(t, w.Close(), errFull, name)
	}
}

func BenchmarkWrite(b *testing.B) {
	const rows = 8192
	schema := arrow.NewSchema([]arrow.Field{
		field("key", binary), field("value", text), field("topic", text),
		field("offset", integer), field("timestamp", arrow.FixedWidthTypes.Timestamp_us),
	}, nil)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	random := rand.New(rand.NewPCG(5, 6))
	for i := range int64(rows) {
		builder.Field(0).(*array.BinaryBuilder).Append(fmt.Appendf(nil, "user-%d", random.IntN(1e6)))
		builder.Field(1).(*array.StringBuilder).Append(fmt.Sprintf(`{"id":%d,"page":"/products/%x","agent":"Mozilla/5.0 (X11; Linux x86_64)"}`, i, random.Uint64()))
		builder.Field(2).(*array.StringBuilder).Append("clicks")
		builder.Field(3).(*array.Int64Builder).Append(i)
		builder.Field(4).(*array.TimestampBuilder).Append(arrow.Timestamp(1.7e15 + i*1000))
	}
	rec := builder.NewRecord()
	for _, name := range allFormats {
		b.Run(string(name), func(b *testing.B) {
			w, err := format.New(name, io.Discard, schema, format.Options{})
			require.NoError(b, err)
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, w.Write(rec))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}
