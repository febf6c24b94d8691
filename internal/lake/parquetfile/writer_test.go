package parquetfile_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/lake/parquetfile"
)

var (
	text    = arrow.BinaryTypes.String
	integer = arrow.PrimitiveTypes.Int64
)

func field(name string, t arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: t, Nullable: true}
}

// record is released with the test, which then checks that nothing kept it.
func record(t *testing.T, rows string, fields ...arrow.Field) arrow.Record {
	t.Helper()
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	rec, _, err := array.RecordFromJSON(mem, arrow.NewSchema(fields, nil), strings.NewReader(rows))
	require.NoError(t, err)
	t.Cleanup(func() {
		rec.Release()
		mem.AssertSize(t, 0)
	})
	return rec
}

func write(out io.Writer, opts parquetfile.Options, records ...arrow.Record) error {
	w, err := parquetfile.New(out, records[0].Schema(), opts)
	if err != nil {
		return err
	}
	for _, rec := range records {
		if err := w.Write(rec); err != nil {
			return err
		}
	}
	return w.Close()
}

func open(t *testing.T, data []byte) *file.Reader {
	t.Helper()
	f, err := file.NewParquetReader(bytes.NewReader(data))
	require.NoError(t, err)
	return f
}

func written(t *testing.T, opts parquetfile.Options, records ...arrow.Record) *file.Reader {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, write(&out, opts, records...))
	return open(t, out.Bytes())
}

// asJSON returns a file's rows, one a line.
func asJSON(t *testing.T, f *file.Reader) string {
	t.Helper()
	r, err := pqarrow.NewFileReader(f, pqarrow.ArrowReadProperties{BatchSize: 1000}, memory.DefaultAllocator)
	require.NoError(t, err)
	table, err := r.ReadTable(t.Context())
	require.NoError(t, err)
	var rows strings.Builder
	for batches := array.NewTableReader(table, 0); batches.Next(); {
		require.NoError(t, array.RecordToJSON(batches.Record(), &rows))
	}
	return rows.String()
}

func recordJSON(t *testing.T, rec arrow.Record) string {
	t.Helper()
	var rows strings.Builder
	require.NoError(t, array.RecordToJSON(rec, &rows))
	return rows.String()
}

func chunk(t *testing.T, f *file.Reader, column int) *metadata.ColumnChunkMetaData {
	t.Helper()
	c, err := f.MetaData().RowGroup(0).ColumnChunk(column)
	require.NoError(t, err)
	return c
}

func TestNestedRowsReadBackFromSlices(t *testing.T) {
	rec := record(t, `[
		{"key":"", "headers":[{"k":"a","v":null},{"k":"","v":"b"}], "value":{"price":"1.50","tags":[{"key":"x","value":1}],"ok":true}},
		{"key":null, "headers":null, "value":null},
		{"key":"AAE=", "headers":[], "value":{"price":null,"tags":[],"ok":null}},
		{"key":"", "headers":[null,{"k":"c","v":""}], "value":{"price":"-7.25","tags":[{"key":"y","value":null}],"ok":false}}]`,
		field("key", arrow.BinaryTypes.Binary),
		field("headers", arrow.ListOf(arrow.StructOf(field("k", text), field("v", text)))),
		field("value", arrow.StructOf(
			field("price", &arrow.Decimal128Type{Precision: 9, Scale: 2}),
			field("tags", arrow.MapOf(text, integer)),
			field("ok", arrow.FixedWidthTypes.Boolean))))

	for _, codec := range []parquetfile.Compression{parquetfile.Snappy, parquetfile.Zstd, parquetfile.Gzip} {
		for at := range rec.NumRows() + 1 {
			head, tail := rec.NewSlice(0, at), rec.NewSlice(at, rec.NumRows())
			f := written(t, parquetfile.Options{Compression: codec}, head, tail)
			head.Release()
			tail.Release()
			assert.Equal(t, recordJSON(t, rec), asJSON(t, f), "%s, cut at %d", codec, at)
		}
	}
}

func TestTypesThatParquetLacksAreConverted(t *testing.T) {
	colour := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: text}
	rec := record(t, `[{"s":{"colour":"red","wait":1500}, "required":null}, {"s":{"colour":null,"wait":null}, "required":1}]`,
		field("s", arrow.StructOf(field("colour", colour), field("wait", arrow.FixedWidthTypes.Duration_ms))),
		arrow.Field{Name: "required", Type: integer})

	rows := strings.Fields(asJSON(t, written(t, parquetfile.Options{}, rec)))

	assert.JSONEq(t, `[{"s":{"colour":"red","wait":1500}, "required":null}, {"s":{"colour":null,"wait":null}, "required":1}]`,
		"["+strings.Join(rows, ",")+"]")
}

func TestRefusals(t *testing.T) {
	rec := record(t, `[{"n":1}]`, field("n", integer))
	require.ErrorContains(t, write(io.Discard, parquetfile.Options{Compression: "lz4"}, rec), `"lz4"`)
	require.ErrorContains(t, write(io.Discard, parquetfile.Options{}, rec, record(t, `[{"n":"a"}]`, field("n", text))), "schema differs")
	require.ErrorContains(t, write(io.Discard, parquetfile.Options{}, record(t, `[]`, field("n", arrow.FixedWidthTypes.MonthInterval))), `column "n"`)
}

func TestFileWithoutRows(t *testing.T) {
	f := written(t, parquetfile.Options{}, record(t, `[]`, field("n", integer)))
	assert.Zero(t, f.NumRowGroups())
	assert.Equal(t, "n", f.MetaData().Schema.Column(0).Name())
}

func TestFooterHoldsOnlyTrueStatistics(t *testing.T) {
	number := arrow.PrimitiveTypes.Float64
	f := written(t, parquetfile.Options{}, record(t, `[
		{"offset":7, "topic":"", "zero":0, "u":1, "x":"NaN", "long":"`+strings.Repeat("z", 200)+`", "list":[5]},
		{"offset":-2, "topic":"é", "x":1, "long":"a"}, {"topic":"z"}, {"topic":"z"}]`,
		field("offset", integer), field("topic", text), field("zero", number),
		field("u", arrow.PrimitiveTypes.Uint32), field("x", number), field("long", text), field("none", text), field("list", arrow.ListOf(integer))))

	stats, err := chunk(t, f, 0).Statistics()
	require.NoError(t, err)
	offsets := stats.(*metadata.Int64Statistics)
	assert.Equal(t, []int64{-2, 7, 2}, []int64{offsets.Min(), offsets.Max(), offsets.NullCount()})
	columns := f.MetaData().RowGroups[0].Columns
	topics, zeros := columns[1].MetaData.Statistics, columns[2].MetaData.Statistics
	assert.Equal(t, [][]byte{{}, []byte("é")}, [][]byte{topics.MinValue, topics.MaxValue})
	assert.Equal(t, [][]byte{{0, 0, 0, 0, 0, 0, 0, 0x80}, make([]byte, 8)}, [][]byte{zeros.MinValue, zeros.MaxValue})
	for _, column := range columns[3:7] {
		assert.Nil(t, column.MetaData.Statistics.MaxValue, column.MetaData.PathInSchema)
	}
	assert.EqualValues(t, 4, *columns[6].MetaData.Statistics.NullCount)
	assert.Nil(t, columns[7].MetaData.Statistics)

	assert.Equal(t, parquet.Repetitions.Required, f.MetaData().Schema.Root().RepetitionType())
	assert.Equal(t, compress.Codecs.Snappy, chunk(t, f, 0).Compression())
	assert.Equal(t, []bool{false, true, false},
		[]bool{chunk(t, f, 0).HasDictionaryPage(), chunk(t, f, 1).HasDictionaryPage(), chunk(t, f, 5).HasDictionaryPage()})
}

func TestNullListsMaySpanElements(t *testing.T) {
	lists := record(t, `[{"l":[1]}, {"l":[2,3]}, {"l":[4]}]`, field("l", arrow.LargeListOf(integer)))
	data := lists.Column(0).Data()
	masked := array.NewData(data.DataType(), 3, []*memory.Buffer{memory.NewBufferBytes([]byte{0b101}), data.Buffers()[1]}, data.Children(), 1, 0)
	defer masked.Release()
	column := array.MakeFromData(masked)
	defer column.Release()
	rec := array.NewRecord(lists.Schema(), []arrow.Array{column}, 3)
	defer rec.Release()

	assert.Equal(t, []string{`{"l":[1]}`, `{"l":null}`, `{"l":[4]}`}, strings.Fields(asJSON(t, written(t, parquetfile.Options{}, rec))))
}

func randomText(name string, rows, size int) arrow.Record {
	random := rand.NewChaCha8([32]byte{})
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{field(name, text)}, nil))
	raw := make([]byte, size/2)
	for range rows {
		_, _ = random.Read(raw)
		b.Field(0).(*array.StringBuilder).Append(fmt.Sprintf("%x", raw))
	}
	return b.NewRecord()
}

func TestBuffersMayBeReusedAfterWrite(t *testing.T) {
	for _, rows := range []int{10, 20_000} { // The larger outgrows its dictionary.
		rec := randomText("name", rows, 64)
		want := recordJSON(t, rec)
		var out bytes.Buffer
		w, err := parquetfile.New(&out, rec.Schema(), parquetfile.Options{})
		require.NoError(t, err)
		require.NoError(t, w.Write(rec))

		clear(rec.Column(0).Data().Buffers()[2].Bytes())

		require.NoError(t, w.Close())
		require.NoError(t, w.Close())
		assert.Equal(t, want, asJSON(t, open(t, out.Bytes())))
	}
}

func TestPagesAndRowGroupsEndByBytes(t *testing.T) {
	f := written(t, parquetfile.Options{RowGroupBytes: 4 << 20}, randomText("value", 32, 256<<10))

	assert.EqualValues(t, 32, f.NumRows())
	require.Equal(t, 2, f.NumRowGroups())
	pages, err := f.RowGroup(0).GetColumnPageReader(0)
	require.NoError(t, err)
	count := 0
	for ; pages.Next(); count++ {
		assert.Less(t, len(pages.Page().Data()), 1<<20)
	}
	require.NoError(t, pages.Err())
	assert.Greater(t, count, 2)
}

var errFull = errors.New("disk full")

// failOnce fails one write and accepts the rest, so a dropped error goes unnoticed downstream.
type failOnce struct {
	writesLeft int
	closed     bool
}

func (w *failOnce) Write(p []byte) (int, error) {
	if w.writesLeft--; w.writesLeft == -1 {
		return 0, errFull
	}
	return len(p), nil
}

func (w *failOnce) Close() error {
	w.closed = true
	return nil
}

func TestEveryFailedWriteIsReported(t *testing.T) {
	rec := randomText("value", 100, 1000)
	for failAt := 0; ; failAt++ {
		out := &failOnce{writesLeft: failAt}
		err := write(out, parquetfile.Options{RowGroupBytes: 150_000}, rec, rec, rec)
		assert.False(t, out.closed)
		if out.writesLeft >= 0 {
			require.NoError(t, err)
			require.Greater(t, failAt, 2)
			return
		}
		require.ErrorIs(t, err, errFull, "write %d", failAt)
	}
}

func TestAbandonedDictionarySpellsLittleOut(t *testing.T) {
	const repeats, distinct = 8000, 300
	value := func(i int) string { return fmt.Sprintf("%04096d", max(i-repeats, 0)) }
	var out bytes.Buffer
	schema := arrow.NewSchema([]arrow.Field{field("v", text)}, nil)
	w, err := parquetfile.New(&out, schema, parquetfile.Options{RowGroupBytes: 1 << 30}) // whose end would hide the memory
	require.NoError(t, err)
	values := array.NewStringBuilder(memory.DefaultAllocator)
	for i := range repeats + distinct {
		if values.Append(value(i)); values.Len() == 50 {
			require.NoError(t, w.WriteRows([]arrow.Array{values.NewArray()}, 0, 50))
			held, _ := w.Memory()
			require.Less(t, held, int64(8<<20))
		}
	}
	require.NoError(t, w.Close())

	table, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(out.Bytes()), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	require.NoError(t, err)
	got, _ := table.Column(0).Data().Chunk(0).(*array.String)
	require.Equal(t, repeats+distinct, got.Len())
	for i := range got.Len() {
		require.Equal(t, value(i), got.Value(i))
	}
}
