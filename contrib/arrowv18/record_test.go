package arrowv18_test

import (
	"regexp"
	"strings"
	"testing"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	arrow17 "github.com/apache/arrow/go/v17/arrow"
	array17 "github.com/apache/arrow/go/v17/arrow/array"
	memory17 "github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/karrow-go/karrow/contrib/arrowv18"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// wiping zeroes what is freed, so that a use after release changes the values.
type wiping struct{ memory17.Allocator }

func (wiping) Free(b []byte) { clear(b) }

func checkedAllocator(t *testing.T) *memory17.CheckedAllocator {
	mem := memory17.NewCheckedAllocator(wiping{memory17.NewGoAllocator()})
	t.Cleanup(func() { mem.AssertSize(t, 0) })
	return mem
}

// assertShared checks types, metadata, layout and addresses at every level, and then the values.
func assertShared(t *testing.T, want arrow17.Record, got arrow.RecordBatch) {
	t.Helper()
	require.Equal(t, want.NumCols(), got.NumCols())
	require.Equal(t, want.NumRows(), got.NumRows())
	for i, column := range want.Columns() {
		assertSameField(t, want.Schema().Field(i), got.Schema().Field(i))
		assertSameMemory(t, column.Data(), got.Column(i).Data())
		assert.Equal(t, column.NullN(), got.Column(i).NullN())
	}
	assert.JSONEq(t, asJSON(t, want), asJSON(t, got))
}

func assertSameField(t *testing.T, want arrow17.Field, got arrow.Field) {
	t.Helper()
	assert.Equal(t, want.Name, got.Name)
	assert.Equal(t, want.Nullable, got.Nullable, want.Name)
	assert.Equal(t, want.Metadata.ToMap(), got.Metadata.ToMap(), want.Name)
	assert.Equal(t, want.Type.Name(), got.Type.Name())
	if nested, ok := want.Type.(arrow17.NestedType); ok {
		for i, child := range nested.Fields() {
			assertSameField(t, child, got.Type.(arrow.NestedType).Fields()[i])
		}
	} else {
		assert.Equal(t, want.Type.String(), got.Type.String())
	}
}

func assertSameMemory(t *testing.T, want arrow17.ArrayData, got arrow.ArrayData) {
	t.Helper()
	assert.Equal(t, []int{want.Len(), want.Offset()}, []int{got.Len(), got.Offset()})
	require.Len(t, got.Buffers(), len(want.Buffers()))
	for i, buffer := range want.Buffers() {
		if buffer != nil && buffer.Len() > 0 {
			assert.Same(t, unsafe.SliceData(buffer.Bytes()), unsafe.SliceData(got.Buffers()[i].Bytes()), "buffer %d of %v", i, want.DataType())
		}
	}
	require.Len(t, got.Children(), len(want.Children()))
	for i, child := range want.Children() {
		assertSameMemory(t, child, got.Children()[i])
	}
	if want.DataType().ID() == arrow17.DICTIONARY {
		assertSameMemory(t, want.Dictionary(), got.Dictionary())
	}
}

func asJSON(t *testing.T, record interface{ MarshalJSON() ([]byte, error) }) string {
	t.Helper()
	text, err := record.MarshalJSON()
	require.NoError(t, err)
	return dateThenTime.ReplaceAllString(string(text), "${1}T$2")
}

// v17 prints a blank where v18 prints a T.
var dateThenTime = regexp.MustCompile(`(-\d\d) (\d\d:)`)

func recordOf(column arrow17.Array) arrow17.Record {
	defer column.Release()
	field := arrow17.Field{Name: "c", Type: column.DataType(), Nullable: true, Metadata: note}
	return array17.NewRecord(arrow17.NewSchema([]arrow17.Field{field}, &note), []arrow17.Array{column}, -1)
}

var (
	note    = arrow17.MetadataFrom(map[string]string{"format": "epoch_millis"})
	integer = arrow17.PrimitiveTypes.Int32
	text    = arrow17.BinaryTypes.String
	element = arrow17.Field{Name: "element", Type: integer, Nullable: true, Metadata: note}
	members = []arrow17.Field{element, {Name: "s", Type: text, Nullable: true}}
)

// samples has three values for each of Arrow's types.
var samples = map[string][]arrow17.DataType{
	`[null, null, null]`:  {arrow17.Null},
	`[true, null, false]`: {arrow17.FixedWidthTypes.Boolean},
	`[1, null, 3]`: {
		arrow17.PrimitiveTypes.Int8, arrow17.PrimitiveTypes.Int16, integer, arrow17.PrimitiveTypes.Int64,
		arrow17.PrimitiveTypes.Uint8, arrow17.PrimitiveTypes.Uint16, arrow17.PrimitiveTypes.Uint32, arrow17.PrimitiveTypes.Uint64,
		arrow17.FixedWidthTypes.Float16, arrow17.PrimitiveTypes.Float32, arrow17.PrimitiveTypes.Float64,
		arrow17.FixedWidthTypes.Date32, arrow17.FixedWidthTypes.Date64,
		arrow17.FixedWidthTypes.Time32s, arrow17.FixedWidthTypes.Time32ms, arrow17.FixedWidthTypes.Time64us, arrow17.FixedWidthTypes.Time64ns,
		arrow17.FixedWidthTypes.Timestamp_s, arrow17.FixedWidthTypes.Timestamp_ns, &arrow17.TimestampType{Unit: arrow17.Millisecond},
		arrow17.FixedWidthTypes.Duration_us,
	},
	`["1.25", null, "-3.5"]`: {&arrow17.Decimal128Type{Precision: 9, Scale: 2}, &arrow17.Decimal256Type{Precision: 50, Scale: 4}},
	`["", null, "longer than a view holds"]`: {
		text, arrow17.BinaryTypes.LargeString, arrow17.BinaryTypes.StringView,
		&arrow17.DictionaryType{IndexType: arrow17.PrimitiveTypes.Int8, ValueType: text, Ordered: true},
		arrow17.RunEndEncodedOf(integer, text),
	},
	`["YWJj", null, "eHl6"]`: {
		arrow17.BinaryTypes.Binary, arrow17.BinaryTypes.LargeBinary, arrow17.BinaryTypes.BinaryView, &arrow17.FixedSizeBinaryType{ByteWidth: 3},
	},
	`[{"months": 1}, null, {"months": 2}]`: {arrow17.FixedWidthTypes.MonthInterval, arrow17.FixedWidthTypes.MonthDayNanoInterval},
	`[{"days": 1}, null, {"days": 2}]`:     {arrow17.FixedWidthTypes.DayTimeInterval},
	`[[1, 2], null, [null, 4]]`: {
		arrow17.ListOfField(element), arrow17.LargeListOfField(element), arrow17.FixedSizeListOfField(2, element),
		arrow17.ListViewOfField(element), arrow17.LargeListViewOfField(element),
	},
	`[{"element": 1, "s": "a"}, null, {"s": ""}]`:           {arrow17.StructOf(members...)},
	`[[{"s": "a"}], [], [null, {"element": 2, "s": null}]]`: {arrow17.ListOf(arrow17.StructOf(members...))},
	`[[{"key": "a", "value": [1]}], null, [{"key": "b", "value": null}]]`: {
		arrow17.MapOfWithMetadata(text, note, arrow17.ListOfField(element), note),
	},
	`[[2, 1], [5, "a"], [2, null]]`: {
		arrow17.SparseUnionOf(members, []arrow17.UnionTypeCode{2, 5}), arrow17.DenseUnionOf(members, []arrow17.UnionTypeCode{2, 5}),
	},
}

func TestRecordSharesEveryTypeAndSlice(t *testing.T) {
	seen := map[arrow17.Type]bool{arrow17.EXTENSION: true}
	for values, types := range samples {
		for _, dataType := range types {
			seen[dataType.ID()] = true
			t.Run(dataType.Name(), func(t *testing.T) {
				column, _, err := array17.FromJSON(checkedAllocator(t), dataType, strings.NewReader(values))
				require.NoError(t, err)
				whole := recordOf(column)
				defer whole.Release()
				for _, bounds := range [][2]int64{{0, 3}, {1, 3}, {2, 3}, {1, 1}} {
					slice := whole.NewSlice(bounds[0], bounds[1])
					got, err := arrowv18.Record(slice)
					require.NoError(t, err)
					assertShared(t, slice, got)
					assert.Equal(t, note.ToMap(), got.Schema().Metadata().ToMap())
					got.Release()
					slice.Release()
				}
			})
		}
	}
	for id := arrow17.NULL; id <= arrow17.LARGE_LIST_VIEW; id++ {
		assert.True(t, seen[id], "%v has no sample", id)
	}
}

func TestMemoryLivesUntilTheLastReleaseOnEitherSide(t *testing.T) {
	mem := checkedAllocator(t)
	column, _, err := array17.FromJSON(mem, arrow17.ListOf(text), strings.NewReader(`[["a"], ["b", "c"]]`))
	require.NoError(t, err)
	original := recordOf(column)

	first, err := arrowv18.Record(original)
	require.NoError(t, err)
	first.Release()
	assert.JSONEq(t, `[{"c": ["a"]}, {"c": ["b", "c"]}]`, asJSON(t, original))

	second, err := arrowv18.Record(original)
	require.NoError(t, err)
	slice := second.NewSlice(1, 2)
	original.Release()
	second.Release()
	assert.JSONEq(t, `[{"c": ["b", "c"]}]`, asJSON(t, slice))
	assert.Positive(t, mem.CurrentAlloc())
	slice.Release()
}

type celsius struct {
	arrow17.ExtensionType // the methods that the adapter has no use for
}

func (celsius) StorageType() arrow17.DataType { return integer }
func (celsius) ExtensionName() string         { return "celsius" }
func (celsius) Serialize() string             { return "tenths" }

func TestExtensionTypeBecomesStorageAndMetadata(t *testing.T) {
	schema, err := arrowv18.Schema(arrow17.NewSchema([]arrow17.Field{{Name: "c", Type: celsius{}, Metadata: note}}, nil))
	require.NoError(t, err)
	assert.Equal(t, arrow.PrimitiveTypes.Int32, schema.Field(0).Type)
	assert.Equal(t, map[string]string{"format": "epoch_millis", "ARROW:extension:name": "celsius", "ARROW:extension:metadata": "tenths"},
		schema.Field(0).Metadata.ToMap())
}

type homemade struct{ arrow17.NullType }

func (*homemade) ID() arrow17.Type { return 99 }

func TestUnknownTypeIsRefused(t *testing.T) {
	_, err := arrowv18.Schema(arrow17.NewSchema([]arrow17.Field{{Name: "c", Type: arrow17.ListOf(&homemade{})}}, nil))
	assert.ErrorContains(t, err, "homemade")
}
