// Package evolve merges the Arrow types of several versions of a schema into
// one, and says which of its columns a writer's field belongs to.
package evolve

import (
	"encoding/json"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/fieldpath"
)

// Keys of field metadata. A stored type holds all that decoding depends on.
const (
	// AliasesKey lists a field's former names.
	AliasesKey = fieldpath.AliasesKey
	// DefaultKey is what a column gets from an Avro writer that lacks the field.
	// See [DefaultKeyOf].
	DefaultKey = "karrow.avro.default"
	// BranchKey marks the children of a struct that stands for a union.
	BranchKey = "karrow.avro.branch"
	// DurationKey marks the first child of a struct that stands for a duration.
	DurationKey = "karrow.avro.duration"
	// TypeNamesKey lists the name and aliases of a field's named type.
	TypeNamesKey = "karrow.avro.type"
)

// DefaultKeyOf is the key of a default that only holds for versions of one record,
// since records of several types may share a struct.
func DefaultKeyOf(fullName string) string { return DefaultKey + ":" + fullName }

// WithList returns the field with a list of names in its metadata, unless it is empty.
func WithList(field arrow.Field, key string, names []string) arrow.Field {
	if len(names) == 0 {
		return field
	}
	text, _ := json.Marshal(names) // strings always can be
	return typed.With(field, key, string(text))
}

// List returns what [WithList] stored, or nil.
func List(field arrow.Field, key string) (names []string) {
	if text, ok := field.Metadata.GetValue(key); !ok || json.Unmarshal([]byte(text), &names) != nil {
		return nil
	}
	return names
}

// Match returns, for each of a writer's fields, the index of its column or -1.
// Names come first. Then aliases count, on either side, since the writer may be
// older or newer than the columns. No column is given twice.
func Match(fields, columns []arrow.Field) []int {
	// A field that happens to be called _others is not the one that collects them.
	return matchIf(fields, columns, func(column, field arrow.Field) bool {
		return (typed.Format(column) == typed.OthersFormat) == (typed.Format(field) == typed.OthersFormat)
	})
}

// matchIf is [Match] for pairs that pass one of the tests, which are tried in turn.
func matchIf(fields, columns []arrow.Field, tests ...func(column, field arrow.Field) bool) []int {
	names := func(f arrow.Field) []string { return []string{typed.Source(f)} }
	aliases := fieldpath.Aliases

	matches, taken := slices.Repeat([]int{-1}, len(fields)), make([]bool, len(columns))
	for _, by := range []struct{ field, column func(arrow.Field) []string }{{names, names}, {names, aliases}, {aliases, names}} {
		if !slices.Contains(matches, -1) || !slices.Contains(taken, false) {
			break
		}
		index := map[string][]int{}
		for i, column := range columns {
			for _, name := range by.column(column) {
				index[name] = append(index[name], i)
			}
		}
		for i, field := range fields {
			for _, name := range by.field(field) {
				for _, suits := range tests {
					at := slices.IndexFunc(index[name], func(column int) bool { return !taken[column] && suits(columns[column], field) })
					if at >= 0 && matches[i] < 0 {
						matches[i], taken[index[name][at]] = index[name][at], true
					}
				}
			}
		}
	}
	return matches
}

// Placeholder is the one child of a record without fields, since Parquet cannot
// store a struct without children. It is always null.
var Placeholder = arrow.Field{Name: "_empty", Type: arrow.FixedWidthTypes.Boolean, Nullable: true}

// StructOf returns a struct of the kept fields and the added ones. Of those added,
// it renames any that SQL engines, which ignore case, would take for another.
func StructOf(kept, added []arrow.Field) *arrow.StructType {
	names, fields := typed.Names{}, slices.Concat(kept, added)
	for _, field := range kept {
		names.Take(field.Name)
	}
	names.Distinct(fields[len(kept):])
	return arrow.StructOf(fields...)
}
