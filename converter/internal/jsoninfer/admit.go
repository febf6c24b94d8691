package jsoninfer

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/typed"
)

// Admit takes a type that other records had a say in, and turns into JSON text
// each column that would refuse an object or array which this survey has seen.
// [Survey.Type] leaves out those that were empty.
func (s *Survey) Admit(dataType arrow.DataType) arrow.DataType {
	return admit(typed.Of(dataType), s.seen()).Type
}

func admit(field arrow.Field, s *shape) arrow.Field {
	var takes kinds
	switch t := field.Type.(type) {
	case *arrow.StructType:
		children := t.Fields()
		for i, child := range children {
			if m := s.members[typed.Source(child)]; m != nil && typed.Format(child) != typed.OthersFormat {
				children[i] = admit(child, &m.shape)
			}
		}
		field.Type, takes = arrow.StructOf(children...), objectKind
	case *arrow.MapType:
		item := t.ItemField()
		for child := range s.children {
			item = admit(item, child)
		}
		field.Type, takes = typed.MapOf(t.KeyField(), item).Type, objectKind
	case *arrow.ListType:
		takes = arrayKind
		if s.element != nil {
			field.Type = arrow.ListOfField(admit(t.ElemField(), s.element))
		}
	}
	if s.kinds&(objectKind|arrayKind)&^takes == 0 {
		return field
	}
	field.Type = arrow.BinaryTypes.String
	return typed.With(field, typed.FormatKey, typed.JSONFormat)
}
