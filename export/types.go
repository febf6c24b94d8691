package export

import (
	"cmp"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/invalid"
)

// mergeTypes gives the wider of our types and those in the log. There are none
// if each has something that the other lacks.
func mergeTypes(ours, logged converter.Types) (merged converter.Types, ok bool) {
	key, keyOK := wider(ours.Key, logged.Key)
	value, valueOK := wider(ours.Value, logged.Value)
	return converter.Types{Key: key, Value: value}, keyOK && valueOK
}

func wider(ours, logged arrow.DataType) (arrow.DataType, bool) {
	if covers(ours, logged) {
		return ours, true
	}
	return logged, covers(logged, ours)
}

func sameTypes(a, b converter.Types) bool {
	return sameType(a.Key, b.Key) && sameType(a.Value, b.Value)
}

func sameType(a, b arrow.DataType) bool { return covers(a, b) && covers(b, a) }

func covers(wide, narrow arrow.DataType) bool { return shortfall("", wide, narrow) == "" }

// checkCovered refuses a run whose types lack something that the log has.
func checkCovered(ours, logged converter.Types) error {
	if found := cmp.Or(shortfall("key", ours.Key, logged.Key), shortfall("value", ours.Value, logged.Value)); found != "" {
		return invalid.Errorf("%w: in this run's schema, %s", ErrOtherJob, found)
	}
	return nil
}

// shortfall names the first way in which wide is not narrow with fields added.
// A nil type is one of which nothing is known yet.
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
		if !match.Metadata.Equal(field.Metadata) {
			return fmt.Sprintf("%s.%s is decoded with %v instead of %v", path, field.Name, match.Metadata, field.Metadata)
		}
	}
	return ""
}

// withDeclared adds the types of the decoders that know theirs to those that were learnt.
func withDeclared(learnt converter.Types, options converter.Options) converter.Types {
	if _, learns := options.Key.(converter.Learner); options.Key != nil && !learns {
		learnt.Key = options.Key.Type()
	}
	if _, learns := options.Value.(converter.Learner); options.Value != nil && !learns {
		learnt.Value = options.Value.Type()
	}
	return learnt
}
