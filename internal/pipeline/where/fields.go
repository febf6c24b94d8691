package where

import (
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/internal/base/fieldpath"
)

// column binds a name, and the names that follow it after dots.
func (b *binder) column(node *named, dotted []*step) operand {
	path := fieldpath.Path{unquoted(node.Name)}
	for _, step := range dotted {
		path = append(path, unquoted(step.Field))
	}
	index := slices.Index(fieldpath.Names(b.columns), path[0])
	if index < 0 {
		return b.absent(node.place(), path, b.columns)
	}
	result := operand{valueType: typeOf(b.columns[index].Type), place: node.place(), path: path[:1], eval: func(f *frame) vector {
		return f.load(f.record.Column(index), f.rows)
	}}
	for i, step := range dotted {
		if result.path == nil {
			break
		}
		result = b.field(result, step.place(), path[i+1:])
	}
	return result
}

// absent is null if the field may yet appear. It was sought among these fields.
func (b *binder) absent(at place, path fieldpath.Path, fields []arrow.Field) operand {
	if b.mayAppear != nil && b.mayAppear(path) {
		b.noteMissing(path)
		return null(at)
	}
	advice := fieldpath.Advice(path, b.columns, fields)
	if len(path) == 1 && fieldpath.Nearest(path, b.columns) == nil {
		advice += "; text goes in single quotes"
	}
	b.fail(at, "there is no field %s; %s", brief(path.String()), advice)
	return operand{}
}

func (b *binder) noteMissing(path fieldpath.Path) {
	if !slices.ContainsFunc(b.missing, func(other fieldpath.Path) bool { return slices.Equal(path, other) }) {
		b.missing = append(b.missing, path)
	}
}

// field binds the first of the names that follow parent.
func (b *binder) field(parent operand, at place, names []string) operand {
	whole := place{parent.from, at.until}
	path := slices.Concat(parent.path, names)
	switch t := parent.nested.(type) {
	case *arrow.StructType:
		index, found := t.FieldIdx(names[0])
		if !found {
			return b.absent(at, path, t.Fields())
		}
		result := parent.then(typeOf(t.Field(index).Type), func(f *frame, v vector) vector {
			structs, _ := v.source.(*array.Struct)
			return f.load(structs.Field(index), v.rows)
		})
		result.place, result.path = whole, path[:len(parent.path)+1]
		return result
	case *arrow.MapType:
		b.fail(at, "%s is a map; write %[1]s['%s']", b.source(parent.place), strings.ReplaceAll(names[0], "'", "''"))
	case arrow.ListLikeType:
		b.fail(at, "%s is a list; choose an element, as in %[1]s[1].%s, or explode it", b.source(parent.place), fieldpath.Path(names))
	}
	b.expect(parent, false, "only a struct has fields")
	if parent.path != nil {
		b.noteMissing(path)
	}
	return null(whole)
}

func (b *binder) step(parent operand, node *step) operand {
	if node.Field != "" {
		return b.field(parent, node.place(), []string{unquoted(node.Field)})
	}
	index := b.sum(node.Index)
	var result operand
	switch t := parent.nested.(type) {
	case *arrow.StructType:
		// Inference may have made a struct of what is meant as a map.
		if index.quoted == nil {
			b.fail(index.place, "%s is a struct, so a field's name in single quotes is needed here", b.source(parent.place))
		}
		return b.field(parent, node.place(), []string{*index.quoted})
	case *arrow.MapType:
		result = b.entry(parent, t, index)
	case arrow.ListLikeType:
		result = b.element(parent, t, index)
	default:
		b.expect(parent, false, "only a list or a map has elements")
		return null(place{parent.from, node.EndPos.Offset})
	}
	result.place, result.path = place{parent.from, node.EndPos.Offset}, parent.path
	return result
}

// element counts from 1, or backwards from -1.
func (b *binder) element(list operand, t arrow.ListLikeType, index operand) operand {
	b.expect(index, index.kind == exactKind && index.scale == 0, "a list's elements have whole numbers")
	if index.constant && index.kind == exactKind && index.value().widened()[0].Sign() == 0 {
		b.fail(index.place, "a list's first element is [1], and its last is [-1]")
	}
	return operand{valueType: typeOf(t.Elem()), eval: func(f *frame) vector {
		parents, indexes := list.eval(f), index.eval(f)
		lists, _ := parents.source.(array.ListLike)
		rows := f.indexes.repeat(-1, parents.len())
		for i, row := range parents.rows {
			if row < 0 || indexes.nulls[i] {
				continue
			}
			from, until := lists.ValueOffsets(int(row))
			switch n := indexes.smallOrZero(i); {
			case n > 0 && n <= until-from:
				rows[i] = int32(from + n - 1)
			case n < 0 && n >= from-until:
				rows[i] = int32(until + n)
			}
		}
		return f.load(lists.ListValues(), rows)
	}}
}

func (v vector) smallOrZero(i int) int64 {
	switch {
	case v.wide == nil:
		return v.ints[i]
	case v.wide[i].IsInt64():
		return v.wide[i].Int64()
	}
	return 0
}

// entry compares all the keys of each map with the one that is sought.
func (b *binder) entry(parent operand, t *arrow.MapType, key operand) operand {
	keyType := typeOf(t.KeyType())
	if _, suits := common(keyType, key.valueType); !suits && (key.quoted == nil || !keyType.isTime()) {
		b.fail(key.place, "%s is %s, but a key of %s is %s", b.source(key.place), key.valueType, b.source(parent.place), keyType)
	}
	key = b.unify(operand{valueType: keyType}, key)[1]
	convertKeys := b.conversion(keyType, key.valueType)
	return operand{valueType: typeOf(t.ItemType()), eval: func(f *frame) vector {
		parents := parent.eval(f)
		maps, _ := parents.source.(*array.Map)
		entries, owners := f.entriesOf(maps, parents.rows)
		keys := f.load(maps.Keys(), entries)
		if convertKeys != nil {
			keys = convertKeys(f, keys)
		}
		equal := f.compare(key.kind, keys, comparisons["="], f.gather(key.eval(f), owners))
		rows := f.indexes.repeat(-1, parents.len())
		for i, found := range equal.bools {
			if found && !equal.nulls[i] {
				rows[owners[i]] = entries[i]
			}
		}
		return f.load(maps.Items(), rows)
	}}
}

// entriesOf lists the entries of some maps, and for each, which of the rows has it.
func (f *frame) entriesOf(maps *array.Map, rows []int32) (entries, owners []int32) {
	total := 0
	for _, row := range rows {
		if row >= 0 {
			from, until := maps.ValueOffsets(int(row))
			total += int(until - from)
		}
	}
	entries, owners = f.indexes.take(total)[:0], f.indexes.take(total)[:0]
	for i, row := range rows {
		if row < 0 {
			continue
		}
		from, until := maps.ValueOffsets(int(row))
		for entry := from; entry < until; entry++ {
			entries, owners = append(entries, int32(entry)), append(owners, int32(i))
		}
	}
	return entries, owners
}
