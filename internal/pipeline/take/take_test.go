package take_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/pipeline/take"
)

// dirty hands out memory that is not cleared.
type dirty struct{ memory.Allocator }

func (d dirty) Allocate(size int) []byte {
	buffer := d.Allocator.Allocate(size)
	memory.Set(buffer, 0xA5)
	return buffer
}

var leaves = []arrow.DataType{
	arrow.Null, arrow.FixedWidthTypes.Boolean, arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Uint16, arrow.PrimitiveTypes.Int32,
	arrow.PrimitiveTypes.Float64, arrow.FixedWidthTypes.Timestamp_us, &arrow.Decimal128Type{Precision: 9}, &arrow.Decimal256Type{Precision: 50},
	&arrow.FixedSizeBinaryType{ByteWidth: 3}, arrow.BinaryTypes.String, arrow.BinaryTypes.Binary, arrow.BinaryTypes.LargeString,
	arrow.BinaryTypes.LargeBinary, arrow.FixedSizeListOf(2, arrow.PrimitiveTypes.Int32),
	&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int16, ValueType: arrow.BinaryTypes.String},
}

type generator struct {
	*rand.Rand
	nullOdds float64
}

func (g generator) dataType(depth int) arrow.DataType {
	switch g.IntN(6 + 4*depth*depth) {
	case 0:
		return arrow.ListOf(g.dataType(depth + 1))
	case 1:
		return arrow.LargeListOf(g.dataType(depth + 1))
	case 2:
		return arrow.MapOf(arrow.BinaryTypes.String, g.dataType(depth+1))
	case 3:
		return arrow.StructOf(arrow.Field{Name: "a", Type: g.dataType(depth + 1), Nullable: true}, arrow.Field{Name: "b", Type: g.dataType(depth + 1), Nullable: true})
	}
	return leaves[g.IntN(len(leaves))]
}

func (g generator) add(t *testing.T, builder array.Builder) {
	if g.Float64() < g.nullOdds {
		builder.AppendNull()
		return
	}
	switch b := builder.(type) {
	case *array.NullBuilder:
		b.AppendNull()
	case *array.StructBuilder:
		b.Append(true)
		g.add(t, b.FieldBuilder(0))
		g.add(t, b.FieldBuilder(1))
	case *array.MapBuilder:
		b.Append(true)
		for i := range g.IntN(3) {
			b.KeyBuilder().(*array.StringBuilder).Append(fmt.Sprint(i))
			g.add(t, b.ItemBuilder())
		}
	case *array.FixedSizeListBuilder:
		b.Append(true)
		g.add(t, b.ValueBuilder())
		g.add(t, b.ValueBuilder())
	case array.ListLikeBuilder:
		b.Append(true)
		for range g.IntN(4) {
			g.add(t, b.ValueBuilder())
		}
	case *array.BooleanBuilder:
		b.Append(g.IntN(2) == 0)
	case *array.FixedSizeBinaryBuilder:
		b.Append(fmt.Append(nil, 100+g.IntN(900)))
	case *array.BinaryBuilder:
		b.AppendString(strings.Repeat(fmt.Sprint(g.IntN(10)), g.IntN(4)))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(g.Int32()))
	default:
		require.NoError(t, b.AppendValueFromString(fmt.Sprint(g.IntN(100))))
	}
}

func (g generator) rows(length int) (rows []int32) {
	for range g.IntN(6) {
		from, step := g.IntN(length+1), g.IntN(4)
		for row, left := from, g.IntN(120); row < length && left > 0; row, left = row+step, left-1 {
			rows = append(rows, int32(row))
		}
		for range g.IntN(8) - 5 {
			rows = append(rows, -1)
		}
	}
	return rows
}

func TestRowsAgreeWithSlicesOfOneRow(t *testing.T) {
	for seed := range uint64(600) {
		g := generator{rand.New(rand.NewPCG(seed, 0)), []float64{0, 0.2, 0.8, 1}[seed%4]}
		mem := memory.NewCheckedAllocator(dirty{memory.NewGoAllocator()})
		builder := array.NewBuilder(memory.DefaultAllocator, g.dataType(0))
		length := g.IntN(200)
		for range length {
			g.add(t, builder)
		}
		source := array.NewSlice(builder.NewArray(), int64(g.IntN(length/4+1)), int64(length-g.IntN(length/4+1)))
		rows := g.rows(source.Len())

		field := arrow.Field{Name: "c", Type: source.DataType(), Nullable: true}
		record := take.Record(mem, array.NewRecord(arrow.NewSchema([]arrow.Field{field, field}, nil), []arrow.Array{source, source}, -1), rows)
		got := take.Rows(mem, source, rows)
		require.True(t, array.Equal(got, record.Column(1)), "seed %d", seed)
		require.Equal(t, len(rows), got.Len())
		nulls := 0
		for i, row := range rows {
			if row < 0 || source.IsNull(int(row)) || source.DataType() == arrow.Null {
				nulls++
				require.True(t, got.IsNull(i) || source.DataType() == arrow.Null, "seed %d, row %d", seed, i)
				continue
			}
			require.Equal(t, source.ValueStr(int(row)), got.ValueStr(i), "seed %d, row %d of %s", seed, i, field.Type)
		}
		require.Equal(t, nulls, got.NullN(), "seed %d", seed)
		got.Release()
		record.Release()
		mem.AssertSize(t, 0)
	}
}

func TestNullColumnsShareTheirMemory(t *testing.T) {
	const length = 1000
	var fields []arrow.Field
	var columns []arrow.Array
	for i := range 100 {
		fields = append(fields, arrow.Field{Name: fmt.Sprint(i), Type: arrow.PrimitiveTypes.Int64, Nullable: true})
		columns = append(columns, array.MakeArrayOfNull(memory.DefaultAllocator, fields[i].Type, length))
	}
	mem := memory.NewCheckedAllocator(memory.NewGoAllocator())
	taken := take.Record(mem, array.NewRecord(arrow.NewSchema(fields, nil), columns, length), make([]int32, length))
	defer taken.Release()
	assert.Less(t, mem.CurrentAlloc(), 2*8*length)
}

func TestSizeCountsWhatARowHolds(t *testing.T) {
	builder := array.NewListBuilder(memory.DefaultAllocator, arrow.BinaryTypes.String)
	builder.Append(true)
	builder.ValueBuilder().(*array.StringBuilder).Append(strings.Repeat("x", 1<<20))
	lists := builder.NewArray()
	assert.InDelta(t, 1<<20, take.Size(lists, 0), 16)
}
