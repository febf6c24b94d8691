package iceberg

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	ice "github.com/apache/iceberg-go"

	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/internal/base/fieldpath"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/internal/lake/parquetfile"
)

// column is how a field of ours is stored.
type column struct {
	// source is its index among its parent's children.
	source int
	path   string
	id     int
	// stored is as the Parquet writer takes it.
	stored   arrow.Field
	children []*column
	// isAsIs says that the writer can be given our array.
	isAsIs, isRequired bool
	// lacking names a required field of this struct that we do not have.
	lacking string
}

// merger adds our fields to a table's.
type merger struct {
	lastID int
	// formerNames has the names that each field has had.
	formerNames map[int][]string
	// hasUnused says that the table has a field that we lack.
	hasUnused bool
}

func (m *merger) nextID() int {
	m.lastID++
	return m.lastID
}

// merge takes a field without a type for one that is new. It gives no column where we have no type yet.
func (m *merger) merge(path fieldpath.Path, ours arrow.DataType, theirs ice.NestedField) (c *column, _ ice.NestedField, err error) {
	if isUntyped(ours) {
		return nil, theirs, nil
	}
	if theirs.Type == nil {
		theirs.ID = m.nextID()
	}
	c = &column{path: path.String(), id: theirs.ID, isRequired: theirs.Required}
	var merged ice.Type
	switch t := ours.(type) {
	case *arrow.StructType:
		if known, ok := nested[ice.StructType](theirs.Type); ok {
			merged, err = m.mergeStruct(c, path, t, known)
		}
	case *arrow.MapType:
		if known, ok := nested[ice.MapType](theirs.Type); ok {
			merged, err = m.mergeMap(c, path, t, known)
		}
	case *arrow.ListType:
		if known, ok := nested[ice.ListType](theirs.Type); ok {
			merged, err = m.mergeList(c, path, t, known)
		}
	default:
		merged = naturalType(ours)
		if merged == nil {
			return nil, theirs, invalid.Errorf("%v is %s, which no type of Iceberg's holds; make it a STRING with --hint or --schema", path, ddl.Format(ours))
		}
		if theirs.Type != nil {
			merged = typeFor(ours, theirs.Type)
		}
		c.stored.Type = storedType(merged)
		c.isAsIs = arrow.TypeEqual(ours, c.stored.Type)
	}
	if err == nil && merged == nil {
		err = invalid.Errorf("%w: %v is %v there, and %s here. --hint or --schema can give it the table's type, and --on-bad-record rescue keeps "+
			"the values that do not fit; or --continue-from starts a new table", lake.ErrCannotWiden, path, theirs.Type, ddl.Format(ours))
	}
	theirs.Type, c.stored.Name, c.stored.Nullable = merged, theirs.Name, true
	c.stored.Metadata = arrow.NewMetadata([]string{parquetfile.FieldIDKey}, []string{strconv.Itoa(theirs.ID)})
	return c, theirs, err
}

func nested[T ice.StructType | ice.MapType | ice.ListType](t ice.Type) (*T, bool) {
	if t == nil {
		return new(T), true
	}
	known, ok := any(t).(*T)
	return known, ok
}

func isUntyped(t arrow.DataType) bool {
	switch t := t.(type) {
	case *arrow.StructType:
		return !slices.ContainsFunc(t.Fields(), func(field arrow.Field) bool { return !isUntyped(field.Type) })
	case *arrow.MapType:
		return isUntyped(t.ItemType())
	case *arrow.ListType:
		return isUntyped(t.Elem())
	}
	return t.ID() == arrow.NULL
}

func (m *merger) mergeStruct(c *column, path fieldpath.Path, ours *arrow.StructType, theirs *ice.StructType) (*ice.StructType, error) {
	fields, isUsed := slices.Clone(theirs.FieldList), map[int]bool{}
	var stored []arrow.Field
	for source, at := range m.match(ours.Fields(), theirs.FieldList) {
		field := ours.Field(source)
		known := ice.NestedField{Name: field.Name}
		if at >= 0 {
			known = fields[at]
		}
		child, merged, err := m.merge(append(slices.Clip(path), field.Name), field.Type, known)
		switch {
		case err != nil:
			return nil, err
		case child == nil:
			continue
		case at >= 0:
			fields[at] = merged
		default:
			fields = append(fields, merged)
		}
		child.source, isUsed[merged.ID] = source, true
		c.children, stored = append(c.children, child), append(stored, child.stored)
	}
	for _, field := range fields {
		m.hasUnused = m.hasUnused || !isUsed[field.ID]
		if field.Required && !isUsed[field.ID] {
			c.lacking = field.Name
		}
	}
	c.stored.Type, c.isAsIs = arrow.StructOf(stored...), len(stored) == ours.NumFields() && c.childrenAreAsIs()
	return &ice.StructType{FieldList: fields}, nil
}

// match gives each of our fields its index among theirs, or -1. Engines fold names' case, and owners rename columns.
func (m *merger) match(ours []arrow.Field, theirs []ice.NestedField) []int {
	matches, isTaken := slices.Repeat([]int{-1}, len(ours)), map[int]bool{}
	for _, namesOf := range []func(ice.NestedField) []string{
		func(field ice.NestedField) []string { return []string{field.Name} },
		func(field ice.NestedField) []string { return m.formerNames[field.ID] },
		func(field ice.NestedField) []string { return []string{"\x00" + strings.ToLower(field.Name)} },
	} {
		byName := map[string]int{}
		for at, field := range theirs {
			for _, name := range namesOf(field) {
				byName[name] = at
			}
		}
		for i, field := range ours {
			for _, name := range []string{field.Name, "\x00" + strings.ToLower(field.Name)} {
				if at, ok := byName[name]; ok && matches[i] < 0 && !isTaken[at] {
					matches[i], isTaken[at] = at, true
				}
			}
		}
	}
	return matches
}

func (m *merger) mergeList(c *column, path fieldpath.Path, ours *arrow.ListType, theirs *ice.ListType) (ice.Type, error) {
	child, element, err := m.merge(path, ours.Elem(), theirs.ElementField())
	if err != nil {
		return nil, err
	}
	c.children, c.stored.Type, c.isAsIs = []*column{child}, arrow.ListOfField(child.stored), child.isAsIs
	return &ice.ListType{ElementID: element.ID, Element: element.Type, ElementRequired: element.Required}, nil
}

func (m *merger) mergeMap(c *column, path fieldpath.Path, ours *arrow.MapType, theirs *ice.MapType) (ice.Type, error) {
	keys, key, keyErr := m.merge(path, ours.KeyType(), theirs.KeyField())
	items, item, err := m.merge(path, ours.ItemType(), theirs.ValueField())
	if err := cmp.Or(keyErr, err); err != nil {
		return nil, err
	}
	items.source = 1
	stored := arrow.MapOfWithMetadata(keys.stored.Type, keys.stored.Metadata, items.stored.Type, items.stored.Metadata)
	entries := &column{path: c.path, stored: stored.ElemField(), children: []*column{keys, items}, isAsIs: keys.isAsIs && items.isAsIs}
	c.children, c.stored.Type, c.isAsIs = []*column{entries}, stored, entries.isAsIs
	return &ice.MapType{KeyID: key.ID, KeyType: key.Type, ValueID: item.ID, ValueType: item.Type, ValueRequired: item.Required}, nil
}

func (c *column) childrenAreAsIs() bool {
	return !slices.ContainsFunc(c.children, func(child *column) bool { return !child.isAsIs })
}

// find follows our own names through structs. It gives nil if there is no such column.
func (c *column) find(path fieldpath.Path) *column {
	for depth := range path {
		at := slices.IndexFunc(c.children, func(child *column) bool { return child.path == path[:depth+1].String() })
		if at < 0 || c.stored.Type.ID() != arrow.STRUCT {
			return nil
		}
		c = c.children[at]
	}
	return c
}
