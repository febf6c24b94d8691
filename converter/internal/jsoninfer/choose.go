package jsoninfer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/evolve"
	"github.com/karrow-go/karrow/converter/internal/typed"
)

const (
	// An object below the root is a map if it shows more than sparseNames names,
	// and on average holds fewer than one in sparseness of them.
	sparseNames = 100
	sparseness  = 10

	// maxColumns leaves room under typed.MaxColumns for a stream to widen.
	maxColumns = typed.MaxColumns / 2
)

// dataName matches names that are data: numbers, dates, addresses, UUIDs and hashes.
var dataName = regexp.MustCompile(`^(?:[-+]?\d[-\d.:/ TZ+]*|[-[:xdigit:]]{16,})$`)

// rootType returns nil if no record has shown a type.
func rootType(root *shape, widens bool) (arrow.DataType, error) {
	if root.known == nil {
		// A stray record is a bad one, and must not turn a topic of objects into text.
		if root.objects > root.arrays+root.scalars {
			root.kinds, root.element = objectKind, nil
		}
		if root.blank() && root.arrays == 0 && root.pooled == nil {
			if root.objects+root.nulls == 0 {
				return nil, nil
			}
			// Only a tombstone may be a null row, so these need a struct.
			return arrow.StructOf(evolve.Placeholder), nil
		}
	}
	// While there are too many columns, ever narrower objects become maps.
	for widest := maxFields; ; widest /= 2 {
		c := chooser{widest: widest, widens: widens}
		dataType := c.field(root, 0).Type
		switch columns := countColumns(dataType); {
		case columns <= maxColumns, widest == 0 && columns <= typed.MaxColumns:
			return dataType, nil
		case widest == 0:
			return nil, fmt.Errorf("the JSON needs %w; give a schema", typed.ErrTooWide)
		}
	}
}

func countColumns(dataType arrow.DataType) int {
	count := 1
	if nested, ok := dataType.(arrow.NestedType); ok {
		for _, child := range nested.Fields() {
			count += countColumns(child.Type)
		}
	}
	return count
}

// A chooser turns shapes into types. It pools the members of those that become maps.
type chooser struct {
	widest int
	// widens lets numbers outgrow their known types.
	widens bool
}

func (c chooser) field(s *shape, depth int) arrow.Field {
	if s.known != nil {
		return c.widen(s, depth)
	}
	switch {
	case s.kinds == boolKind:
		return typed.Of(arrow.FixedWidthTypes.Boolean)
	case s.kinds == textKind:
		return typed.Of(arrow.BinaryTypes.String)
	case s.kinds == numberKind:
		return s.numbers.field(c.widens)
	case depth >= typed.MaxTypedDepth:
	case s.kinds == arrayKind:
		return typed.ListOf(c.field(s.element, depth+1))
	case s.kinds == objectKind && c.isMap(s, depth):
		s.pool()
		return typed.MapOf(typed.Of(arrow.BinaryTypes.String), c.field(&s.pooled.shape, depth+1))
	case s.kinds == objectKind && !s.blank():
		return typed.Of(arrow.StructOf(c.newFields(s, typed.Names{}, depth)...))
	}
	return typed.JSONText()
}

// isMap reports whether the names that are not known look like data.
func (c chooser) isMap(s *shape, depth int) bool {
	var names, occurrences int64
	allData := true
	for name, m := range s.members {
		if m.known == nil {
			names, occurrences, allData = names+1, occurrences+m.count, allData && dataName.MatchString(name)
		}
	}
	switch {
	case s.pooled != nil:
		return true
	case names == 0, s.needs.Closed():
		return false
	case depth == 0: // events of many kinds make it sparse, and its columns matter most
		return allData || c.widest == 0
	}
	return allData || len(s.members)-s.strangers > c.widest || s.isSparse(names, occurrences) || s.isSparse(s.learntNames())
}

func (s *shape) isSparse(names, occurrences int64) bool {
	return names > sparseNames && occurrences*sparseness < names*s.objects
}

// learntNames includes those of earlier surveys, as a stream may show only a few in each.
func (s *shape) learntNames() (names, occurrences int64) {
	for _, m := range s.members {
		if !m.declared && !m.skipped {
			names, occurrences = names+1, occurrences+m.count
		}
	}
	return names, occurrences
}

// newFields returns the members that are not known and show a type.
func (c chooser) newFields(s *shape, taken typed.Names, depth int) []arrow.Field {
	var members []*member
	for _, m := range s.members {
		if s.isNew(m) {
			members = append(members, m)
		}
	}
	// Of names that differ only in case, the commonest stays as it is.
	slices.SortFunc(members, func(a, b *member) int {
		return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.position, b.position), cmp.Compare(b.name, a.name))
	})
	fields := make([]arrow.Field, len(members))
	for i, m := range members {
		fields[i] = c.field(&m.shape, depth+1)
		fields[i].Name = m.name
	}
	slices.SortFunc(taken.Distinct(fields), func(a, b arrow.Field) int {
		return cmp.Or(cmp.Compare(s.members[typed.Source(a)].position, s.members[typed.Source(b)].position), cmp.Compare(a.Name, b.Name))
	})
	return fields
}

// widen returns a known field with the fields that have appeared inside it.
func (c chooser) widen(s *shape, depth int) arrow.Field {
	field := *s.known
	if s.skipped {
		return field
	}
	if c.widens && s.mayOutgrow() {
		return s.outgrown()
	}
	switch t := field.Type.(type) {
	case *arrow.MapType:
		value := c.widen(&s.pooled.shape, depth+1)
		field.Type = arrow.MapOfWithMetadata(t.KeyType(), t.KeyField().Metadata, value.Type, value.Metadata)
	case *arrow.ListType:
		field.Type = arrow.ListOfField(c.widen(s.element, depth+1))
	case *arrow.StructType:
		field.Type = arrow.StructOf(c.widenFields(s, t.Fields(), depth)...)
	}
	return field
}

func (c chooser) widenFields(s *shape, fields []arrow.Field, depth int) []arrow.Field {
	taken, hasOthers := typed.Names{}, false
	for i, field := range fields {
		taken.Take(field.Name)
		if typed.Format(field) == typed.OthersFormat {
			hasOthers = true
		} else {
			fields[i] = c.widen(&s.members[typed.Source(field)].shape, depth+1)
		}
	}
	switch {
	case hasOthers, !s.showsNewField():
		return fields
	case c.isMap(s, depth): // too late to become one
		return append(fields, taken.Distinct([]arrow.Field{typed.Others()})...)
	}
	return append(fields, c.newFields(s, taken, depth)...)
}
