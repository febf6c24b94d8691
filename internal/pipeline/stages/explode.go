package stages

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/discreet"
	"github.com/karrow-go/karrow/internal/base/fieldpath"
	"github.com/karrow-go/karrow/internal/kafka/columns"
	"github.com/karrow-go/karrow/internal/pipeline/take"
)

// maxExplodedBytes bounds what one record's rows repeat, as they must be in one batch.
const maxExplodedBytes = 256 << 20

var errExplodesTooFar = discreet.New(fmt.Sprintf("its rows would repeat over %d MiB; leave out its largest other fields", maxExplodedBytes>>20))

// explode gives a row for each element of a list. A bad record that is kept has one row.
type explode struct {
	output *arrow.Schema
	// route is the list's column, and then its fields. It is nil if no record has shown the list.
	route                []int
	indexName, errorName string
}

func newExplode(r request, input *arrow.Schema) *explode {
	e := &explode{output: input, indexName: r.outputName(indexColumn)}
	if r.OnBadRecord == converter.Keep {
		e.errorName = r.outputName(errorColumn)
	}
	if found := follow(input.Fields(), r.explode, isNamed); found.complete && elementOf(found.last.Type) != nil {
		e.output, e.route = arrow.NewSchema(exploded(input.Fields(), r.explode), nil), routeOf(input.Fields(), r.explode)
	}
	return e
}

func routeOf(fields []arrow.Field, path fieldpath.Path) []int {
	at := indexOf(fields, path[0])
	if len(path) == 1 {
		return []int{at}
	}
	return append([]int{at}, routeOf(fields[at].Type.(*arrow.StructType).Fields(), path[1:])...)
}

// exploded puts the elements' type in the place of a list's.
func exploded(fields []arrow.Field, path fieldpath.Path) []arrow.Field {
	fields = slices.Clone(fields)
	field := &fields[indexOf(fields, path[0])]
	if len(path) > 1 {
		field.Type = arrow.StructOf(exploded(field.Type.(*arrow.StructType).Fields(), path[1:])...)
		return fields
	}
	element := elementOf(field.Type)
	metadata := element.Metadata.ToMap()
	for i, key := range field.Metadata.Keys() {
		metadata[key] = field.Metadata.Values()[i]
	}
	field.Type, field.Metadata, field.Nullable = element.Type, arrow.MetadataFrom(metadata), true
	return fields
}

func (e *explode) schema() *arrow.Schema { return e.output }

// lists is the list to explode, after the structs that it is in.
type lists []arrow.Array

func (e *explode) listsOf(record arrow.Record) (l lists) {
	for depth, index := range e.route {
		if depth == 0 {
			l = append(l, record.Column(index))
		} else {
			l = append(l, l[depth-1].(*array.Struct).Field(index))
		}
	}
	return l
}

func (l lists) last() array.ListLike { return l[len(l)-1].(array.ListLike) }

func (l lists) elements(row int) (from, until int64) {
	if len(l) == 0 || slices.ContainsFunc(l, func(a arrow.Array) bool { return a.IsNull(row) }) {
		return 0, 0
	}
	return l.last().ValueOffsets(row)
}

// weigh counts the first records whose rows repeat no more than some bytes, and is at
// least 1. It rejects those that would repeat too much by themselves.
func (e *explode) weigh(record arrow.Record, budget int) (rows, bytes int, rejects []converter.Reject) {
	l := e.listsOf(record)
	for row := range int(record.NumRows()) {
		repeated := 0
		if from, until := l.elements(row); until-from > 1 {
			others := -take.Size(l.last(), row)
			for _, column := range record.Columns() {
				others += take.Size(column, row)
			}
			repeated = others * int(until-from-1)
		}
		if repeated > maxExplodedBytes {
			rejects, repeated = append(rejects, converter.Reject{Row: row, Err: errExplodesTooFar}), 0
		}
		if row > 0 && bytes+repeated > budget {
			break
		}
		rows, bytes = row+1, bytes+repeated
	}
	return rows, bytes, rejects
}

func (e *explode) run(_ context.Context, mem memory.Allocator, in arrow.Record) (out result, _ error) {
	l, faults := e.listsOf(in), columns.Named[arrow.Array](in, e.errorName)
	indexes := array.NewInt32Builder(mem)
	defer indexes.Release()
	var parents, elements []int32
	for row := range int(in.NumRows()) {
		from, until := l.elements(row)
		switch {
		case faults != nil && faults.IsValid(row):
			parents, elements = append(parents, int32(row)), append(elements, -1)
			indexes.AppendNull()
		case from == until:
			out.filtered++
		default:
			for element := from; element < until; element++ {
				parents, elements = append(parents, int32(row)), append(elements, int32(element))
				indexes.Append(int32(element - from))
			}
		}
	}
	if len(parents) == 0 {
		return out, nil
	}
	arrays := make([]arrow.Array, in.NumCols())
	for i, column := range in.Columns() {
		switch {
		case in.ColumnName(i) == e.indexName:
			arrays[i] = indexes.NewArray()
		case e.route != nil && i == e.route[0]:
			arrays[i] = spread(mem, column, e.output.Field(i).Type, e.route[1:], parents, elements)
		default:
			arrays[i] = take.Rows(mem, column, parents)
		}
		defer arrays[i].Release()
	}
	out.record = array.NewRecord(e.output, arrays, int64(len(parents)))
	return out, nil
}

// spread takes the elements of the list at the route's end, and the parents' rows of all beside it.
func spread(mem memory.Allocator, from arrow.Array, to arrow.DataType, route []int, parents, elements []int32) arrow.Array {
	if len(route) == 0 {
		return take.Rows(mem, from.(array.ListLike).ListValues(), elements)
	}
	structs, _ := from.(*array.Struct)
	children := make([]arrow.ArrayData, structs.NumField())
	for i := range children {
		var child arrow.Array
		if i == route[0] {
			child = spread(mem, structs.Field(i), to.(*arrow.StructType).Field(i).Type, route[1:], parents, elements)
		} else {
			child = take.Rows(mem, structs.Field(i), parents)
		}
		defer child.Release()
		children[i] = child.Data()
	}
	validity := make([]byte, bitutil.BytesForBits(int64(len(parents))))
	for i, row := range parents {
		bitutil.SetBitTo(validity, i, structs.IsValid(int(row)))
	}
	nulls := len(parents) - bitutil.CountSetBits(validity, 0, len(parents))
	data := array.NewData(to, len(parents), []*memory.Buffer{memory.NewBufferBytes(validity)}, children, nulls, 0)
	defer data.Release()
	return array.NewStructData(data)
}
