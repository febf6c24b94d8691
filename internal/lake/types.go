package lake

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/fieldpath"
	"github.com/karrow-go/karrow/internal/base/invalid"
)

// MergeTypes gives the wider of our types and those that are stored. There are none
// if each has something that the other lacks.
func MergeTypes(ours, stored converter.Types) (merged converter.Types, ok bool) {
	key, keyOK := wider(ours.Key, stored.Key)
	value, valueOK := wider(ours.Value, stored.Value)
	return converter.Types{Key: key, Value: value}, keyOK && valueOK
}

func wider(ours, stored arrow.DataType) (arrow.DataType, bool) {
	if covers(ours, stored) {
		return ours, true
	}
	return stored, covers(stored, ours)
}

// SameTypes ignores the order of fields.
func SameTypes(a, b converter.Types) bool { return Shortfall(a, b) == "" && Shortfall(b, a) == "" }

func covers(wide, narrow arrow.DataType) bool { return shortfall("", wide, narrow) == "" }

// CheckCovered refuses a run whose types lack something that is stored.
func CheckCovered(ours, stored converter.Types) error {
	if found := Shortfall(ours, stored); found != "" {
		return invalid.Errorf("%w: in this run's schema, %s", ErrOtherJob, found)
	}
	return nil
}

// Shortfall names the first way in which wide is not narrow with fields added, if there is one.
func Shortfall(wide, narrow converter.Types) string {
	return cmp.Or(shortfall("key", wide.Key, narrow.Key), shortfall("value", wide.Value, narrow.Value))
}

// shortfall takes a nil type for one of which nothing is known yet.
func shortfall(path string, wide, narrow arrow.DataType) string {
	if narrow == nil {
		return ""
	}
	if wide == nil {
		return path + " is missing"
	}
	children, nested := narrow.(arrow.NestedType)
	if wide.ID() != narrow.ID() || !nested && !arrow.TypeEqual(wide, narrow) {
		return fmt.Sprintf("%s is %v instead of %v", path, wide, narrow)
	}
	if !nested {
		return ""
	}
	parent, _ := wide.(arrow.NestedType)
	for i, field := range children.Fields() {
		var match arrow.Field
		if byName, ok := parent.(*arrow.StructType); ok {
			match, _ = byName.FieldByName(field.Name)
		} else if i < parent.NumFields() {
			match = parent.Fields()[i]
		}
		if found := shortfall(path+"."+field.Name, match.Type, field.Type); found != "" {
			return found
		}
		if !withoutMatching(match).Equal(withoutMatching(field)) {
			return fmt.Sprintf("%s.%s is decoded with %v instead of %v", path, field.Name, match.Metadata, field.Metadata)
		}
	}
	return ""
}

func withoutMatching(field arrow.Field) arrow.Metadata {
	items := field.Metadata.ToMap()
	maps.DeleteFunc(items, func(key, _ string) bool { return strings.HasPrefix(key, fieldpath.MatchingPrefix) })
	return arrow.MetadataFrom(items)
}

// WithDeclared adds the types of the decoders that know theirs to those that were learnt.
func WithDeclared(learnt converter.Types, options converter.Options) converter.Types {
	if _, learns := options.Key.(converter.Learner); options.Key != nil && !learns {
		learnt.Key = options.Key.Type()
	}
	if _, learns := options.Value.(converter.Learner); options.Value != nil && !learns {
		learnt.Value = options.Value.Type()
	}
	return learnt
}
