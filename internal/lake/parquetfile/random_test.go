package parquetfile_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/decimal256"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/lake/parquetfile"
	"github.com/karrow-go/karrow/internal/testkit/pyenv"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

var leafTypes = []arrow.DataType{
	text, arrow.BinaryTypes.Binary, integer, arrow.PrimitiveTypes.Float64, arrow.FixedWidthTypes.Boolean,
	arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Int16, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Float32,
	arrow.PrimitiveTypes.Uint8, arrow.PrimitiveTypes.Uint16, arrow.PrimitiveTypes.Uint32, arrow.PrimitiveTypes.Uint64,
	arrow.FixedWidthTypes.Date32, arrow.FixedWidthTypes.Date64, arrow.FixedWidthTypes.Time32s, arrow.FixedWidthTypes.Time32ms,
	arrow.FixedWidthTypes.Time64us, arrow.FixedWidthTypes.Timestamp_s, arrow.FixedWidthTypes.Timestamp_us, arrow.FixedWidthTypes.Timestamp_ns,
	&arrow.TimestampType{Unit: arrow.Millisecond}, &arrow.FixedSizeBinaryType{ByteWidth: 3}, arrow.BinaryTypes.LargeString, arrow.Null,
	&arrow.Decimal128Type{Precision: 7, Scale: 2}, &arrow.Decimal128Type{Precision: 38, Scale: 9}, &arrow.Decimal256Type{Precision: 50, Scale: 1},
}

// generator makes values whose nulls and repeats come in runs of all lengths.
type generator struct {
	*rand.Rand
	nullOdds float64
	distinct int
}

func (g *generator) dataType(depth int) arrow.DataType {
	switch g.IntN(8 - 2*depth) {
	case 0:
		return leafTypes[g.IntN(5)]
	case 1:
		return leafTypes[g.IntN(len(leafTypes))]
	case 2, 5:
		return arrow.ListOf(g.dataType(depth + 1))
	case 3:
		return arrow.MapOf(text, g.dataType(depth+1))
	}
	return arrow.StructOf(field("a", g.dataType(depth+1)), field("b", g.dataType(depth+1)))
}

func (g *generator) add(builder array.Builder) {
	if g.Float64() < g.nullOdds {
		builder.AppendNull()
		return
	}
	n := g.IntN(g.distinct) - g.distinct/2
	switch b := builder.(type) {
	case *array.StructBuilder:
		b.Append(true)
		g.add(b.FieldBuilder(0))
		g.add(b.FieldBuilder(1))
	case *array.MapBuilder:
		b.Append(true)
		for i := range g.IntN(3) {
			b.KeyBuilder().(*array.StringBuilder).Append(fmt.Sprint("k", i))
			g.add(b.ItemBuilder())
		}
	case *array.ListBuilder:
		b.Append(true)
		for range g.IntN(4) {
			g.add(b.ValueBuilder())
		}
	default:
		g.addLeaf(builder, n)
	}
}

func (g *generator) addLeaf(builder array.Builder, n int) {
	const secondsPerDay = 86400
	second := (n%secondsPerDay + secondsPerDay) % secondsPerDay
	switch b := builder.(type) {
	case interface{ Append(string) }:
		b.Append(fmt.Sprintf("%.*s", n&15, fmt.Sprint(n, "-of-the-text")))
	case *array.FixedSizeBinaryBuilder:
		b.Append([]byte{byte(n), byte(n >> 8), 0xff})
	case *array.BinaryBuilder:
		b.Append(fmt.Append(nil, n))
	case *array.BooleanBuilder:
		b.Append(n&1 == 0)
	case *array.Int8Builder:
		b.Append(int8(n))
	case *array.Int16Builder:
		b.Append(int16(n))
	case *array.Int32Builder:
		b.Append(int32(n))
	case *array.Int64Builder:
		b.Append(int64(n) * math.MaxInt32)
	case *array.Uint8Builder:
		b.Append(uint8(n))
	case *array.Uint16Builder:
		b.Append(uint16(n))
	case *array.Uint32Builder:
		b.Append(uint32(n))
	case *array.Uint64Builder:
		b.Append(uint64(n))
	case *array.Float32Builder:
		b.Append(float32(n) / 4)
	case *array.Float64Builder:
		b.Append(float64(n) / 3)
	case *array.Date32Builder:
		b.Append(arrow.Date32(n))
	case *array.Date64Builder:
		b.Append(arrow.Date64(n) * secondsPerDay * 1000)
	case *array.Time32Builder:
		b.Append(arrow.Time32(second))
	case *array.Time64Builder:
		b.Append(arrow.Time64(second))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(n))
	case *array.Decimal128Builder:
		b.Append(decimal128.FromI64(int64(n) * 19))
	case *array.Decimal256Builder:
		b.Append(decimal256.FromI64(int64(n) << 40))
	default:
		b.AppendNull()
	}
}

// Arrow's Go reader has faults of its own with deep nesting, so pyarrow and DuckDB judge.
func TestRandomFilesReadBackElsewhere(t *testing.T) {
	if !testbroker.IsReal() {
		t.Skip("needs Python's packages: run make interop")
	}
	dir := t.TempDir()
	for seed := range 24 {
		g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
		fields, rows := []arrow.Field{field("text", text)}, 2000
		switch {
		case seed < 3:
			for _, leaf := range leafTypes {
				fields = append(fields, field(fmt.Sprint("c", len(fields)), leaf))
			}
		case seed < 6: // many pages, and dictionaries that overflow
			fields, rows = append(fields, field("n", integer), field("texts", arrow.ListOf(text))), 100_000
		default:
			fields = append(fields, field("x", g.dataType(0)), field("y", g.dataType(0)))
		}
		builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
		for row := range rows {
			if row == 0 || g.IntN(rows/8) == 0 {
				g.nullOdds, g.distinct = []float64{0, 0, 0.02, 0.5, 1}[g.IntN(5)], []int{1, 5, 700, 1e6}[g.IntN(4)]
			}
			for _, column := range builder.Fields() {
				g.add(column)
			}
		}
		writeBoth(t, filepath.Join(dir, fmt.Sprint(seed)), builder.NewRecord(), g.Rand, parquetfile.Options{
			Compression:   []parquetfile.Compression{parquetfile.Snappy, parquetfile.Zstd, parquetfile.Gzip}[seed%3],
			RowGroupBytes: []int64{0, int64(rows) * 10}[seed%2],
		})
	}
	output, err := pyenv.Command(t, "testdata/compare.py", dir).CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Equal(t, "24 files agree\n", string(output))
}

func writeBoth(t *testing.T, stem string, rec arrow.Record, random *rand.Rand, options parquetfile.Options) {
	t.Helper()
	truth, err := os.Create(stem + ".arrows")
	require.NoError(t, err)
	defer truth.Close()
	stream := ipc.NewWriter(truth, ipc.WithSchema(rec.Schema()))
	require.NoError(t, stream.Write(rec))
	require.NoError(t, stream.Close())

	var pieces []arrow.Record
	for from := int64(0); from < rec.NumRows(); from += pieces[len(pieces)-1].NumRows() {
		pieces = append(pieces, rec.NewSlice(from, min(from+1+random.Int64N(rec.NumRows()/10), rec.NumRows())))
	}
	file, err := os.Create(stem + ".parquet")
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, write(file, options, pieces...))
}
