package evolve

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/typed"
)

// MatchBranches is [Match] for a union's branches. A name is not enough: one
// version's bytes may be another's decimal, and then each has a column.
func MatchBranches(branches, columns []arrow.Field) []int {
	// A plain number takes a logical type's column only if it has none of its own.
	asItIs := func(column, branch arrow.Field) bool {
		return Holds(column, branch) && arrow.IsInteger(column.Type.ID()) == arrow.IsInteger(branch.Type.ID())
	}
	return matchIf(branches, columns, asItIs, Holds)
}

// Holds reports whether an Avro writer's values mean in a column what they mean
// to the writer. Children are not looked at, and a value may still be too large.
func Holds(column, from arrow.Field) bool {
	if isContainer(column) || isContainer(from) {
		return sameContainer(column, from)
	}
	common := widerAvro(column.Type, from.Type)
	return common != nil && Family(common.ID()) == Family(column.Type.ID())
}

// meets reports whether a column can be widened to hold a newer Avro writer's values.
func meets(column, from arrow.Field) bool {
	if isContainer(column) || isContainer(from) {
		return sameContainer(column, from)
	}
	if _, mixed := PlainUnit(column); mixed && arrow.IsInteger(from.Type.ID()) {
		return false // it could count in either unit
	}
	return widerAvro(column.Type, from.Type) != nil
}

// isCutRecord is true of a record at which a recursive type has run out of columns.
func isCutRecord(field arrow.Field) bool { return typed.Format(field) == typed.JSONFormat }

func isContainer(field arrow.Field) bool {
	return arrow.IsNested(field.Type.ID()) || isCutRecord(field)
}

func sameContainer(a, b arrow.Field) bool {
	id := func(field arrow.Field) arrow.Type {
		if isCutRecord(field) {
			return arrow.STRUCT
		}
		return field.Type.ID()
	}
	return id(a) == id(b) && IsDuration(a.Type) == IsDuration(b.Type)
}

// IsDuration reports whether a type is the struct for Avro's duration.
func IsDuration(dataType arrow.DataType) bool { return isMarked(dataType, DurationKey) }

// IsUnion reports whether a type is a struct that stands for a union.
func IsUnion(dataType arrow.DataType) bool { return isMarked(dataType, BranchKey) }

func isMarked(dataType arrow.DataType, key string) bool {
	t, ok := dataType.(*arrow.StructType)
	return ok && t.NumFields() > 0 && t.Field(0).Metadata.FindKey(key) >= 0
}

// Branch makes a field one of a union's children.
func Branch(field arrow.Field, name string) arrow.Field {
	field.Name = name
	if names := List(field, TypeNamesKey); len(names) > 1 {
		field = WithList(field, AliasesKey, names[1:])
	}
	return typed.With(field, BranchKey, "true")
}

// Takes reports whether a column that is not a union takes a union's branch. It
// does unless they are records with different names, which must not be confused.
func Takes(column, branch arrow.Field) bool {
	names := List(column, TypeNamesKey)
	return names == nil || column.Type.ID() != arrow.STRUCT ||
		slices.ContainsFunc(List(branch, TypeNamesKey), func(name string) bool { return slices.Contains(names, name) })
}

// asUnion returns a field's type as a union, of one branch if it is not one yet.
func asUnion(field arrow.Field) arrow.DataType {
	if IsUnion(field.Type) {
		return field.Type
	}
	names := List(field, TypeNamesKey)
	name, ok := avroNames[field.Type.ID()]
	switch {
	case len(names) > 0:
		name = names[0]
	case !ok:
		name = field.Type.Name()
	}
	branch := WithList(typed.Of(field.Type), TypeNamesKey, names)
	if format := typed.Format(field); format != "" {
		branch = typed.With(branch, typed.FormatKey, format)
	}
	return arrow.StructOf(Branch(branch, name))
}

var avroNames = map[arrow.Type]string{
	arrow.BOOL:  "boolean",
	arrow.INT32: "int", arrow.DATE32: "int", arrow.TIME32: "int",
	arrow.INT64: "long", arrow.TIME64: "long", arrow.TIMESTAMP: "long",
	arrow.FLOAT32: "float", arrow.FLOAT64: "double",
	arrow.STRING: "string", arrow.BINARY: "bytes",
	arrow.LIST: "array", arrow.MAP: "map",
}
