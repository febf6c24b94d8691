package evolve

import (
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/typed"
)

// Remedy is what settles a conflict between two writers' types for one field. It
// must be something that all the writers can fill.
type Remedy int

const (
	// KeepOlder makes bad records of the newer writer's values that do not fit.
	KeepOlder Remedy = iota
	// Union gives each type a child of a struct.
	Union
	// JSONText keeps the values as they were written.
	JSONText
)

// Merge returns the type for records of all the writers, who are listed from the
// oldest. known may be nil; if not, it only gains fields.
func Merge(known arrow.DataType, writers []arrow.Field, remedy Remedy) arrow.DataType {
	if len(writers) == 0 {
		return known
	}
	merged, widening := writers[0], merger{widens: true, remedy: remedy}
	for _, writer := range writers[1:] {
		merged = widening.field(merged, writer)
	}
	// The root has no field to keep a unit in, so its plain numbers stand apart.
	if _, mixed := PlainUnit(merged); mixed {
		for _, writer := range writers {
			merged = widening.field(merged, writer)
		}
	}
	if known != nil {
		merged = merger{}.field(typed.Of(known), merged)
	}
	// Renames and promotions are not transitive, so each writer has a last say:
	// all its fields must find a column by themselves.
	for _, writer := range writers {
		merged = merger{}.field(typed.Of(merged.Type), writer)
	}
	return merged.Type
}

// A merger that does not widen only adds fields.
type merger struct {
	widens bool
	remedy Remedy
}

func (m merger) field(into, from arrow.Field) arrow.Field {
	switch {
	case from.Type.ID() == arrow.NULL:
	case into.Type.ID() == arrow.NULL && m.widens:
		into.Type = from.Type
		into = unite(withFormat(into, typed.Format(from)), from, TypeNamesKey)
	case IsUnion(into.Type):
		into.Type = m.fields(into.Type, asUnion(from))
	case IsUnion(from.Type) && !m.widens:
		for _, branch := range from.Type.(*arrow.StructType).Fields() {
			if Takes(into, branch) {
				into = m.field(into, branch)
			}
		}
	case m.remedy == Union && (IsUnion(from.Type) || !meets(into, from)):
		into = m.settle(into, from)
	case m.remedy == Union && (isCutRecord(into) || isCutRecord(from)):
		into = unite(asJSONText(into), from, TypeNamesKey)
	case m.remedy == JSONText && typed.Format(into) != typed.Format(from):
		into = asJSONText(into)
	default:
		if common := m.common(into.Type, from.Type); common != nil {
			if m.remedy == Union {
				into = keepUnit(into, from)
			}
			into.Type = common
			if m.widens {
				into = unite(into, from, TypeNamesKey)
			}
		} else {
			into = m.settle(into, from)
		}
	}
	return into
}

func (m merger) settle(into, from arrow.Field) arrow.Field {
	isText := func(f arrow.Field) bool {
		return typed.Format(f) == "" &&
			slices.Contains([]arrow.Type{arrow.STRING, arrow.BINARY, arrow.DATE32, arrow.TIME32, arrow.TIME64, arrow.TIMESTAMP}, f.Type.ID())
	}
	switch {
	case m.remedy == Union:
		into.Type = m.fields(asUnion(into), asUnion(from))
		into = withFormat(into, "") // it has gone to the branch
	case m.remedy == JSONText && isText(into) && isText(from):
		into.Type = arrow.BinaryTypes.String
	case m.remedy == JSONText:
		into = asJSONText(into)
	}
	return into
}

func asJSONText(field arrow.Field) arrow.Field {
	field.Type = arrow.BinaryTypes.String
	return typed.With(field, typed.FormatKey, typed.JSONFormat)
}

func withFormat(field arrow.Field, format string) arrow.Field {
	if format != "" {
		return typed.With(field, typed.FormatKey, format)
	}
	items := field.Metadata.ToMap()
	delete(items, typed.FormatKey)
	field.Metadata = arrow.MetadataFrom(items)
	return field
}

// common returns the type that holds values of both, or nil.
func (m merger) common(into, from arrow.DataType) arrow.DataType {
	if IsUnion(from) || IsDuration(into) != IsDuration(from) {
		return nil
	}
	if into.ID() == from.ID() {
		switch into := into.(type) {
		case *arrow.StructType:
			return m.fields(into, from)
		case *arrow.MapType:
			key, item := into.KeyField(), m.field(into.ItemField(), from.(*arrow.MapType).ItemField())
			return typed.MapOf(key, item).Type
		case *arrow.ListType:
			return arrow.ListOfField(m.field(into.ElemField(), from.(*arrow.ListType).ElemField()))
		}
	}
	// In JSON, a time or a binary value is text, and no wider kind of number or string.
	sameKind := Family(into.ID()) == Family(from.ID()) || isNumber(into) && isNumber(from)
	if !m.widens || m.remedy == JSONText && !sameKind {
		return nil
	}
	if m.remedy == Union {
		return widerAvro(into, from)
	}
	if m.remedy == JSONText && arrow.IsDecimal(into.ID()) != arrow.IsDecimal(from.ID()) {
		return wider(asDecimal(into), asDecimal(from))
	}
	return wider(into, from)
}

// asDecimal leaves all but signed integers as they are.
func asDecimal(t arrow.DataType) arrow.DataType {
	const int64Digits = 19
	if arrow.IsSignedInteger(t.ID()) {
		return typed.Decimal(int64Digits, 0)
	}
	return t
}

func isNumber(t arrow.DataType) bool {
	return arrow.IsInteger(t.ID()) || arrow.IsFloating(t.ID()) || arrow.IsDecimal(t.ID())
}

func (m merger) fields(intoType, fromType arrow.DataType) arrow.DataType {
	into, from := intoType.(*arrow.StructType).Fields(), fromType.(*arrow.StructType).Fields()
	if isEmpty(from) {
		return intoType
	}
	if isEmpty(into) && m.widens {
		return fromType
	}
	var added []arrow.Field
	for i, match := range m.match(from, into, IsUnion(intoType)) {
		if match < 0 {
			added = append(added, from[i])
			continue
		}
		into[match] = m.field(into[match], from[i])
		if m.widens {
			into[match] = renumber(inherit(into[match], from[i]), from[i])
		}
	}
	if m.widens {
		return StructOf(nil, append(into, added...))
	}
	return StructOf(into, added)
}

func (m merger) match(from, into []arrow.Field, areBranches bool) []int {
	switch {
	case slices.ContainsFunc(from, isNumbered):
		return MatchNumbers(from, into, false)
	case !areBranches:
		return Match(from, into)
	case m.widens:
		return matchIf(from, into, meets)
	}
	return MatchBranches(from, into)
}

func isEmpty(fields []arrow.Field) bool { return len(fields) == 1 && fields[0].Equal(Placeholder) }

// inherit gives a column what another version knows of it: its aliases, the
// defaults that it lacks, and its new name if it was renamed.
func inherit(column, from arrow.Field) arrow.Field {
	if slices.Contains(List(from, AliasesKey), typed.Source(column)) {
		column = renamed(column, typed.Source(from))
	}
	for i, key := range from.Metadata.Keys() {
		if strings.HasPrefix(key, DefaultKey) && column.Metadata.FindKey(key) < 0 {
			column = typed.With(column, key, from.Metadata.Values()[i])
		}
	}
	return unite(column, from, AliasesKey)
}

func renamed(column arrow.Field, name string) arrow.Field {
	column.Name = name
	if column.Metadata.FindKey(typed.SourceKey) >= 0 {
		column = typed.With(column, typed.SourceKey, name)
	}
	return column
}

// unite adds to a list in one field's metadata the names from another's.
func unite(into, from arrow.Field, key string) arrow.Field {
	names := List(into, key)
	for _, name := range List(from, key) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return WithList(into, key, names)
}
