package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// A jsonShape is records unlike the events. Each object has the same scalar fields and,
// but for the innermost, one more object.
type jsonShape struct {
	title               string
	rows, depth, fields int
	// present is how many of its scalar fields an object has.
	present int
}

var jsonShapes = []jsonShape{
	{title: "JSON, wide: 300 fields", rows: 5000, depth: 1, fields: 300, present: 300},
	{title: "JSON, sparse: 20 of 900 fields", rows: 10_000, depth: 1, fields: 900, present: 20},
	{title: "JSON, nested: 12 levels", rows: 30_000, depth: 12, fields: 3, present: 3},
}

var scalarTypes = []arrow.DataType{arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String, arrow.PrimitiveTypes.Float64}

func (s jsonShape) dataType(depth int) *arrow.StructType {
	var fields []arrow.Field
	for i := range s.fields {
		fields = append(fields, arrow.Field{Name: fmt.Sprint("field_", i), Type: scalarTypes[i%len(scalarTypes)], Nullable: true})
	}
	if depth > 1 {
		fields = append(fields, arrow.Field{Name: "inner", Type: s.dataType(depth - 1), Nullable: true})
	}
	return arrow.StructOf(fields...)
}

// object appends an object to text, and the same values to want.
func (s jsonShape) object(text []byte, want *array.StructBuilder, random *rand.Rand) []byte {
	present := random.Perm(s.fields)[:s.present]
	slices.Sort(present)
	want.Append(true)
	text = append(text, '{')
	for i := range s.fields {
		if len(present) == 0 || present[0] != i {
			want.FieldBuilder(i).AppendNull()
			continue
		}
		present = present[1:]
		number := random.Int64N(1 << random.IntN(30))
		switch column := want.FieldBuilder(i).(type) {
		case *array.Int64Builder:
			column.Append(number)
			text = fmt.Appendf(text, `"field_%d":%d,`, i, number)
		case *array.StringBuilder:
			column.Append(fmt.Sprint("text ", number))
			text = fmt.Appendf(text, `"field_%d":"text %d",`, i, number)
		case *array.Float64Builder:
			column.Append(float64(number) / 100)
			text = fmt.Appendf(text, `"field_%d":%.2f,`, i, float64(number)/100)
		}
	}
	if want.NumField() > s.fields {
		inner, _ := want.FieldBuilder(s.fields).(*array.StructBuilder)
		text = s.object(append(text, `"inner":`...), inner, random)
	}
	return append(bytes.TrimSuffix(text, []byte(",")), '}')
}

func (s jsonShape) corpus(l *lab) *corpus {
	c := &corpus{title: s.title, rows: max(1, int(float64(s.rows)*l.scale))}
	random, want := rand.New(rand.NewPCG(1, 2)), array.NewStructBuilder(memory.DefaultAllocator, s.dataType(s.depth))
	batch := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	for row := 1; row <= c.rows; row++ {
		c.add(batch, append(s.object(nil, want, random), '\n'), row)
	}
	c.want = want.NewArray()
	return c
}
