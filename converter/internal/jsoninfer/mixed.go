package jsoninfer

import (
	"math/bits"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/typed"
)

// Values are strays if at most one in so many is not of the commonest kind.
const strayOneIn = 4

var kindNames = [kindCount]string{"booleans", "numbers", "strings", "arrays", "objects"}

// Mixed is a field that is JSON text only because of a few strays.
type Mixed struct {
	Path string
	// Kind is the plural for the usual values.
	Kind          string
	Usual, Strays int64
	// Hint is a type for the record that gives the field the type of its usual values.
	Hint arrow.DataType
}

// findMixed takes the field that was chosen for a shape. Each level adds itself to what is told.
func findMixed(s *shape, field arrow.Field, tell func(Mixed)) {
	inside := func(child *shape, inner arrow.Field, name string, wrap func(arrow.Field) arrow.DataType) {
		if child == nil {
			return
		}
		findMixed(child, inner, func(m Mixed) {
			inner.Type, inner.Metadata = m.Hint, arrow.Metadata{}
			if name != "" && name != inner.Name {
				inner = typed.With(inner, typed.SourceKey, name)
			}
			m.Path, m.Hint = strings.Trim(name+"."+m.Path, "."), wrap(inner)
			tell(m)
		})
	}
	switch t := field.Type.(type) {
	case *arrow.StructType:
		for _, child := range t.Fields() {
			if m := s.members[typed.Source(child)]; m != nil {
				inside(&m.shape, child, m.name, func(f arrow.Field) arrow.DataType { return arrow.StructOf(f) })
			}
		}
	case *arrow.MapType:
		if s.pooled != nil {
			inside(&s.pooled.shape, t.ItemField(), "", func(f arrow.Field) arrow.DataType { return typed.MapOf(t.KeyField(), f).Type })
		}
	case *arrow.ListType:
		inside(s.element, t.ElemField(), "", func(f arrow.Field) arrow.DataType { return arrow.ListOfField(f) })
	default:
		if mixed, ok := s.mixed(); ok {
			tell(mixed)
		}
	}
}

func (s *shape) mixed() (m Mixed, ok bool) {
	kind, usual := s.commonest()
	for _, count := range s.tally {
		m.Strays += count
	}
	m.Usual, m.Strays = usual, m.Strays-usual
	if s.known != nil || m.Strays == 0 || m.Strays*strayOneIn > m.Usual+m.Strays {
		return m, false
	}
	pure := *s
	pure.kinds = kind
	field := chooser{widest: maxFields}.field(&pure, 1)
	m.Kind, m.Hint = kindNames[bits.TrailingZeros8(uint8(kind))], field.Type
	return m, typed.Format(field) == ""
}
