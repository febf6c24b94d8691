// Package need says which fields of a nested value somebody needs, so that a
// decoder can skip the others.
package need

import (
	"maps"
	"strings"
)

// Fields is a set of nested fields. Its zero value is all of them, and no method changes it.
//
// A path is the names of nested columns. It passes through lists and the values of maps.
type Fields struct {
	// closed says that no field is needed but those named.
	closed bool
	named  map[string]Fields
}

// Nothing is the set without any field.
func Nothing() Fields { return Fields{closed: true} }

// With adds all that is at a path.
func (f Fields) With(path ...string) Fields { return f.set(path, Fields{}) }

// Without takes away all that is at a path.
func (f Fields) Without(path ...string) Fields { return f.set(path, Nothing()) }

func (f Fields) set(path []string, to Fields) Fields {
	if len(path) == 0 {
		return to
	}
	field := f.Field(path[0]).set(path[1:], to)
	changed := Fields{f.closed, map[string]Fields{}}
	maps.Copy(changed.named, f.named)
	changed.named[path[0]] = field
	if len(field.named) == 0 && field.closed == f.closed {
		delete(changed.named, path[0])
	}
	return changed
}

// All reports whether every field is needed, at every depth.
func (f Fields) All() bool { return !f.closed && len(f.named) == 0 }

// Any reports whether some field is needed.
func (f Fields) Any() bool { return !f.closed || len(f.named) > 0 }

// Closed reports whether fields are only needed if they were asked for by name.
func (f Fields) Closed() bool { return f.closed }

// Field is what is needed of a column.
func (f Fields) Field(name string) Fields {
	if field, named := f.named[name]; named {
		return field
	}
	return Fields{closed: f.closed}
}

// Source is what may be needed of a field of the records that has no column yet.
// Names that differ only in case compete for a column's name, and the losers are
// numbered, so a field counts for all the names that it has a say in.
func (f Fields) Source(source string) Fields {
	for name := range f.named {
		isRival := name != source && (strings.EqualFold(name, source) || strings.EqualFold(unnumbered(name), source))
		if f.closed && isRival {
			return Fields{}
		}
	}
	return f.Field(source)
}

func unnumbered(name string) string {
	stem, isNumbered := strings.CutSuffix(strings.TrimRight(name, "0123456789"), "_")
	if !isNumbered {
		return name
	}
	return stem
}
