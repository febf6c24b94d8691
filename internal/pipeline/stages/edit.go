package stages

import (
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/internal/base/fieldpath"
	"github.com/karrow-go/karrow/internal/pipeline/take"
)

// marks says what becomes of a field and of those within it. The paths start below the field.
type marks struct {
	keepsAll, dropsAll, masksAll bool
	keep, drop, mask             []fieldpath.Path
	// concealed must not show among the fields that a struct collects for want of columns.
	concealed []fieldpath.Path
	key       []byte
}

// edit borrows an array, and returns one that the caller owns. Nil changes nothing.
type edit func(memory.Allocator, arrow.ArrayData) arrow.ArrayData

type fieldEdit struct {
	index int
	edit  edit
}

// answersTo also takes a field's names in the records, so that it cannot escape by being
// renamed: by inference, if it differs from another only in letter case, or by a newer schema.
func answersTo(field arrow.Field, name string) bool {
	source, renamed := field.Metadata.GetValue(ddl.SourceKey)
	return field.Name == name || renamed && source == name || slices.Contains(fieldpath.Aliases(field), name)
}

func (m marks) of(field arrow.Field) marks {
	below := func(paths []fieldpath.Path, all bool, matches func(arrow.Field, string) bool) (rest []fieldpath.Path, _ bool) {
		for _, path := range paths {
			switch {
			case !matches(field, path[0]):
			case len(path) == 1:
				all = true
			default:
				rest = append(rest, path[1:])
			}
		}
		return rest, all
	}
	m.keep, m.keepsAll = below(m.keep, m.keepsAll, isNamed)
	m.drop, m.dropsAll = below(m.drop, m.dropsAll, answersTo)
	m.mask, m.masksAll = below(m.mask, m.masksAll, answersTo)
	m.concealed, _ = below(m.concealed, false, answersTo)
	return m
}

func (m marks) changesNothing() bool {
	return m.keepsAll && !m.masksAll && len(m.drop)+len(m.mask)+len(m.concealed) == 0
}

// editFields gives the fields that are left. A struct without any is not among them.
func (m marks) editFields(fields []arrow.Field) (left []arrow.Field, edits []fieldEdit, changed bool) {
	if m.changesNothing() {
		return fields, nil, false
	}
	for i, field := range fields {
		edited, change, stays := m.of(field).editField(field)
		if stays && collectsOthers(field) && len(m.concealed) > 0 {
			change = withoutEntries(m.concealed, change)
		}
		if stays {
			left, edits = append(left, edited), append(edits, fieldEdit{i, change})
		}
		changed = changed || !stays || change != nil
	}
	return left, edits, changed
}

func (m marks) editField(field arrow.Field) (_ arrow.Field, _ edit, stays bool) {
	if m.dropsAll || !m.keepsAll && len(m.keep) == 0 {
		return field, nil, false
	}
	if m.changesNothing() {
		return field, nil, true
	}
	switch t := field.Type.(type) {
	case *arrow.StructType:
		fields, edits, changed := m.editFields(t.Fields())
		if !changed {
			return field, nil, len(fields) > 0
		}
		field.Type = arrow.StructOf(fields...)
		return field, editChildren(field.Type, edits...), len(fields) > 0
	case *arrow.MapType:
		key, editKey, _ := marks{keepsAll: true, masksAll: m.masksAll, key: m.key}.editField(t.KeyField())
		item, editItem, stays := m.editField(t.ItemField())
		if !stays || editKey == nil && editItem == nil {
			return field, nil, stays
		}
		edited := arrow.MapOfWithMetadata(key.Type, key.Metadata, item.Type, item.Metadata)
		field.Type = edited
		return field, editChildren(edited, fieldEdit{0, editChildren(edited.Elem(), fieldEdit{0, editKey}, fieldEdit{1, editItem})}), true
	}
	if element := elementOf(field.Type); element != nil {
		edited, change, stays := m.editField(*element)
		if !stays || change == nil {
			return field, nil, stays
		}
		field.Type = listLike(field.Type, edited)
		return field, editChildren(field.Type, fieldEdit{0, change}), true
	}
	if m.masksAll && field.Type.ID() != arrow.NULL {
		return arrow.Field{Name: field.Name, Type: arrow.BinaryTypes.String, Nullable: field.Nullable}, maskWith(m.key), true
	}
	return field, nil, true
}

// elementOf is nil for what is not a list.
func elementOf(dataType arrow.DataType) *arrow.Field {
	switch dataType.ID() {
	case arrow.LIST, arrow.LARGE_LIST, arrow.FIXED_SIZE_LIST:
		list, _ := dataType.(arrow.ListLikeType)
		return new(list.ElemField())
	}
	return nil
}

func listLike(list arrow.DataType, element arrow.Field) arrow.DataType {
	switch t := list.(type) {
	case *arrow.LargeListType:
		return arrow.LargeListOfField(element)
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOfField(t.Len(), element)
	}
	return arrow.ListOfField(element)
}

// editChildren shares a nested array's own buffers.
func editChildren(result arrow.DataType, edits ...fieldEdit) edit {
	return func(mem memory.Allocator, data arrow.ArrayData) arrow.ArrayData {
		children := make([]arrow.ArrayData, len(edits))
		for i, child := range edits {
			children[i] = data.Children()[child.index]
			if child.edit != nil {
				children[i] = child.edit(mem, children[i])
				defer children[i].Release()
			}
		}
		return array.NewData(result, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
	}
}

func collectsOthers(field arrow.Field) bool {
	format, _ := field.Metadata.GetValue(ddl.FormatKey)
	return format == "others" && field.Type.ID() == arrow.MAP
}

// withoutEntries takes the entries at which some paths start out of a map, before the next edit.
func withoutEntries(paths []fieldpath.Path, next edit) edit {
	return func(mem memory.Allocator, data arrow.ArrayData) arrow.ArrayData {
		maps := array.NewMapData(data)
		defer maps.Release()
		keys, _ := maps.Keys().(*array.String)
		var entries []int32
		offsets := make([]int32, data.Offset()+data.Len()+1)
		for row := range data.Len() {
			from, until := maps.ValueOffsets(row)
			for entry := from; entry < until; entry++ {
				if !startsWith(paths, keys.Value(int(entry))) {
					entries = append(entries, int32(entry))
				}
			}
			offsets[data.Offset()+row+1] = int32(len(entries))
		}
		kept := take.Rows(mem, maps.ListValues(), entries)
		defer kept.Release()
		buffers := []*memory.Buffer{data.Buffers()[0], memory.NewBufferBytes(arrow.GetBytes(offsets))}
		result := array.NewData(data.DataType(), data.Len(), buffers, []arrow.ArrayData{kept.Data()}, data.NullN(), data.Offset())
		if next == nil {
			return result
		}
		defer result.Release()
		return next(mem, result)
	}
}

// typeName is the start of a field's type in DDL.
func typeName(field arrow.Field) string {
	field.Name = "_"
	words := strings.FieldsFunc(ddl.Format(arrow.StructOf(field)), func(r rune) bool { return r == ' ' || r == '<' })
	return words[1]
}
