package logical

import (
	"encoding/json"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/typed"
)

// markKey holds a [Type] in the field of its carrier. It is never part of a stored type.
const markKey = "karrow.logical"

// Mark notes the logical type of a field that has the carrier's type.
func Mark(field arrow.Field, t Type) arrow.Field {
	if t.Name == "" {
		return field
	}
	text, _ := json.Marshal(t) // which has only strings, numbers and booleans
	return typed.With(field, markKey, string(text))
}

// Marked returns what [Mark] noted, or the zero type.
func Marked(field arrow.Field) (t Type) {
	if text, ok := field.Metadata.GetValue(markKey); !ok || json.Unmarshal([]byte(text), &t) != nil {
		return Type{}
	}
	return t
}

// Resolve takes the marks off, at every depth, and gives each field that maps says so of its natural type.
func Resolve(field arrow.Field, maps func(carrier arrow.Field, t Type) bool) arrow.Field {
	if t := Marked(field); t.Name != "" {
		items := field.Metadata.ToMap()
		delete(items, markKey)
		field.Metadata = arrow.MetadataFrom(items)
		if maps(field, t) {
			field.Type = t.Natural()
			return field
		}
	}
	switch t := field.Type.(type) {
	case *arrow.MapType:
		field.Type = typed.MapOf(Resolve(t.KeyField(), maps), Resolve(t.ItemField(), maps)).Type
	case *arrow.ListType:
		field.Type = arrow.ListOfField(Resolve(t.ElemField(), maps))
	case *arrow.StructType:
		children := t.Fields()
		for i, child := range children {
			children[i] = Resolve(child, maps)
		}
		field.Type = arrow.StructOf(children...)
	}
	return field
}

// All is the choice for [Resolve] that maps every type.
func All(arrow.Field, Type) bool { return true }

// HasMarks reports whether a field has one, at any depth.
func HasMarks(field arrow.Field) bool {
	nested, isNested := field.Type.(arrow.NestedType)
	return field.Metadata.FindKey(markKey) >= 0 || isNested && slices.ContainsFunc(nested.Fields(), HasMarks)
}
