package structs

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/internal/base/invalid"
)

// runRows is how many rows are filled at a time. They stay in the cache, and their
// strings, slices and pointers share allocations, so a value that is kept pins little.
const runRows = 64

// slots are zeroed Go values of the type that was bound, at a fixed distance.
type slots struct {
	first  unsafe.Pointer
	stride uintptr
}

func (s slots) at(i int) unsafe.Pointer { return unsafe.Add(s.first, uintptr(i)*s.stride) }
func (s slots) from(i int) slots        { return slots{s.at(i), s.stride} }

// newSlots makes at least one, so that a pointer to the first is always valid.
func newSlots(sliceType reflect.Type, count int) slots {
	return slots{reflect.MakeSlice(sliceType, count, max(count, 1)).UnsafePointer(), sliceType.Elem().Size()}
}

// filler copies a column's rows [from, until), of which there are some, into slots.
type filler func(to slots, from, until int) *fault

// fault is a value that does not fit.
type fault struct {
	row  int
	path string
	err  error
}

func (f *fault) explain() error {
	if f.path == "" {
		return fmt.Errorf("row %d has no value, as a tombstone has none; scan into a pointer", f.row)
	}
	return fmt.Errorf("field %s of row %d: %w", f.path, f.row, f.err)
}

var errNull = errors.New("it is null; make its Go type a pointer, or tag it omitzero, or for tombstones scan into a pointer")

// Copy gives a value for each row of a column, which errors call path. Rows for which
// isAbsent is true count as null, as do the column's own.
func Copy[T any](column arrow.Array, path string, isAbsent func(row int) bool) ([]T, error) {
	t := reflect.TypeFor[T]()
	fill, err := bind(t, column, path, false)
	if err != nil {
		return nil, err
	}
	if isAbsent != nil {
		fill = skipping(fill, isAbsent, isNullable(t), path)
	}
	values := make([]T, column.Len())
	for from := 0; from < len(values); from += runRows {
		if f := fill(slots{unsafe.Pointer(&values[from]), t.Size()}, from, min(from+runRows, len(values))); f != nil {
			return nil, f.explain()
		}
	}
	return values, nil
}

func describe(path string) string {
	if path == "" {
		return "the value"
	}
	return "field " + path
}

func isNullable(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map
}

// bind checks that a column's type fits t.
func bind(t reflect.Type, column arrow.Array, path string, nullIsZero bool) (filler, error) {
	nullIsZero = nullIsZero || isNullable(t)
	if column.DataType().ID() == arrow.NULL {
		return skipping(nil, func(int) bool { return true }, nullIsZero, path), nil
	}
	fill, err := bindValid(t, column, path)
	if err != nil || column.NullN() == 0 {
		return fill, err
	}
	return skipping(fill, column.IsNull, nullIsZero, path), nil
}

// skipping gives fill only the runs of rows that are not null.
func skipping(fill filler, isNull func(row int) bool, nullIsZero bool, path string) filler {
	return func(to slots, from, until int) *fault {
		for start := from; start < until; {
			end := start
			for end < until && !isNull(end) {
				end++
			}
			if end > start {
				if f := fill(to.from(start-from), start, end); f != nil {
					return f
				}
			}
			if end < until && !nullIsZero {
				return &fault{end, path, errNull}
			}
			start = end + 1
		}
		return nil
	}
}

// bindValid gives a filler for rows that are not null.
func bindValid(t reflect.Type, column arrow.Array, path string) (filler, error) {
	if t.Kind() == reflect.Pointer && t.Elem().Kind() != reflect.Pointer {
		return bindPointer(t, column, path)
	}
	switch column := column.(type) {
	case *array.Struct:
		if IsRecord(t) {
			return bindStruct(t, column, path)
		}
	case *array.Map:
		if t.Kind() == reflect.Map {
			return bindMap(t, column, path)
		}
	case *array.List:
		if t.Kind() == reflect.Slice {
			return bindList(t, column, path)
		}
	}
	if fill := bindLeaf(t, column, path); fill != nil {
		return fill, nil
	}
	return nil, invalid.Errorf("%s is %v, which does not fit Go's %v", describe(path), column.DataType(), t)
}

func bindPointer(t reflect.Type, column arrow.Array, path string) (filler, error) {
	fill, err := bindValid(t.Elem(), column, path)
	sliceType := reflect.SliceOf(t.Elem())
	return func(to slots, from, until int) *fault {
		targets := newSlots(sliceType, until-from)
		for i := range until - from {
			*(*unsafe.Pointer)(to.at(i)) = targets.at(i)
		}
		return fill(targets, from, until)
	}, err
}

func bindStruct(t reflect.Type, column *array.Struct, path string) (filler, error) {
	fields, err := Fields(t)
	if err != nil {
		return nil, invalid.Errorf("%s: %w", describe(path), err)
	}
	fills := make([]filler, len(fields))
	for i, field := range fields {
		inner := strings.TrimPrefix(path+"."+field.Column, ".")
		index, err := Find(column.DataType().(*arrow.StructType), field.Column, !field.isTagged)
		if err != nil {
			return nil, invalid.Errorf("field %s, for %v.%s: %w", inner, t, field.Name, err)
		}
		fills[i], err = bind(field.Type, column.Field(index), inner, field.mayBeOmitted)
		if err != nil {
			return nil, err
		}
	}
	return func(to slots, from, until int) *fault {
		for i, fill := range fills {
			if f := fill(slots{unsafe.Add(to.first, fields[i].Offset), to.stride}, from, until); f != nil {
				return f
			}
		}
		return nil
	}, nil
}

// Find gives the index of a struct's field. An exact name beats one in another letter case.
func Find(t *arrow.StructType, name string, inAnyCase bool) (int, error) {
	if index, found := t.FieldIdx(name); found {
		return index, nil
	}
	var alike []int
	names := make([]string, t.NumFields())
	for i := range names {
		names[i] = t.Field(i).Name
		if inAnyCase && strings.EqualFold(names[i], name) {
			alike = append(alike, i)
		}
	}
	if len(alike) == 1 {
		return alike[0], nil
	}
	const most = 30
	if len(names) > most {
		names = append(names[:most], "...")
	}
	return 0, fmt.Errorf("there is no such column among %s", strings.Join(names, ", "))
}

// elements copies the elements of some rows' lists into new slots.
type elements struct {
	lists     array.ListLike
	sliceType reflect.Type
	fill      filler
}

func bindElements(t reflect.Type, lists array.ListLike, values arrow.Array, path string) (elements, error) {
	fill, err := bind(t, values, path, false)
	return elements{lists, reflect.SliceOf(t), fill}, err
}

// of also gives the index of the first element.
func (e elements) of(from, until int) (_ slots, first int, _ *fault) {
	start, _ := e.lists.ValueOffsets(from)
	_, end := e.lists.ValueOffsets(until - 1)
	values := newSlots(e.sliceType, int(end-start))
	if start == end {
		return values, int(start), nil
	}
	f := e.fill(values, int(start), int(end))
	for row := from; f != nil; row++ {
		if _, end := e.lists.ValueOffsets(row); f.row < int(end) {
			return values, 0, &fault{row, f.path, f.err}
		}
	}
	return values, int(start), nil
}

// sliceHeader is the layout of every slice.
type sliceHeader struct {
	data             unsafe.Pointer
	length, capacity int
}

func bindList(t reflect.Type, column *array.List, path string) (filler, error) {
	items, err := bindElements(t.Elem(), column, column.ListValues(), path+"[]")
	return func(to slots, from, until int) *fault {
		values, first, f := items.of(from, until)
		for row := from; row < until && f == nil; row++ {
			start, end := column.ValueOffsets(row)
			list := sliceHeader{values.first, int(end - start), int(end - start)}
			if end > start {
				list.data = values.at(int(start) - first)
			}
			*(*sliceHeader)(to.at(row - from)) = list
		}
		return f
	}, err
}

func bindMap(t reflect.Type, column *array.Map, path string) (filler, error) {
	keys, err := bindElements(t.Key(), column, column.Keys(), path+"[key]")
	if err != nil {
		return nil, err
	}
	items, err := bindElements(t.Elem(), column, column.Items(), path+"[]")
	return func(to slots, from, until int) *fault {
		names, first, f := keys.of(from, until)
		if f != nil {
			return f
		}
		values, _, f := items.of(from, until)
		for row := from; row < until && f == nil; row++ {
			start, end := column.ValueOffsets(row)
			entries := reflect.MakeMapWithSize(t, int(end-start))
			for i := int(start) - first; i < int(end)-first; i++ {
				entries.SetMapIndex(reflect.NewAt(t.Key(), names.at(i)).Elem(), reflect.NewAt(t.Elem(), values.at(i)).Elem())
			}
			reflect.NewAt(t, to.at(row-from)).Elem().Set(entries)
		}
		return f
	}, err
}
