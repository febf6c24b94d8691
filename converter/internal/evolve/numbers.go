package evolve

import (
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/fieldpath"
)

// numbersPrefix starts the key that lists a column's Protobuf numbers. The name of the records'
// message follows, since several types may share a struct and each counts for itself.
const numbersPrefix = fieldpath.MatchingPrefix + "protobuf:"

// WithNumber says that a field has this number in records of a type. Fields of one number
// are one field if they hold the same sort of value, which is a single word.
func WithNumber(field arrow.Field, recordType string, number int, sort string) arrow.Field {
	return WithList(field, numbersPrefix+recordType, []string{strconv.Itoa(number) + " " + sort})
}

func numberKeys(field arrow.Field) []string {
	return slices.DeleteFunc(slices.Clone(field.Metadata.Keys()), func(key string) bool { return !strings.HasPrefix(key, numbersPrefix) })
}

func isNumbered(field arrow.Field) bool { return len(numberKeys(field)) > 0 }

// numbering is a field's numbers, each after its key, with and without the sort of value.
type numbering struct{ keys, numbers, sorted []string }

func numberingsOf(fields []arrow.Field) []numbering {
	all := make([]numbering, len(fields))
	for i, field := range fields {
		n := &all[i]
		n.keys = numberKeys(field)
		for _, key := range n.keys {
			for _, item := range List(field, key) {
				number, _, _ := strings.Cut(item, " ")
				n.numbers, n.sorted = append(n.numbers, key+" "+number), append(n.sorted, key+" "+item)
			}
		}
	}
	return all
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}

// MatchNumbers is [Match] for Protobuf's fields. A field keeps the column of its name unless that
// has another number, and else goes to that of its number. Failing both it is taken to be
// renumbered, unless the columns are exact: those of a reader's message.
func MatchNumbers(fields, columns []arrow.Field, exact bool) []int {
	ours, theirs := numberingsOf(fields), numberingsOf(columns)
	matches, taken := slices.Repeat([]int{-1}, len(fields)), make([]bool, len(columns))
	pass := func(labelsOf func(arrow.Field, numbering) []string, suits func(field, column numbering) bool) {
		index := map[string][]int{}
		for c, column := range columns {
			for _, label := range labelsOf(column, theirs[c]) {
				index[label] = append(index[label], c)
			}
		}
		for f, field := range fields {
			for _, label := range labelsOf(field, ours[f]) {
				at := slices.IndexFunc(index[label], func(c int) bool { return !taken[c] && suits(ours[f], theirs[c]) })
				if at >= 0 && matches[f] < 0 {
					matches[f], taken[index[label][at]] = index[label][at], true
				}
			}
		}
	}
	name := func(field arrow.Field, _ numbering) []string {
		if typed.Format(field) == typed.OthersFormat {
			return nil
		}
		return []string{typed.Source(field)}
	}
	always := func(_, _ numbering) bool { return true }
	pass(name, func(field, column numbering) bool { return overlap(field.numbers, column.numbers) })
	pass(name, func(field, column numbering) bool { return !overlap(field.keys, column.keys) })
	pass(func(_ arrow.Field, n numbering) []string { return n.sorted }, always)
	if exact {
		pass(func(_ arrow.Field, n numbering) []string { return n.numbers }, always)
	} else {
		pass(name, always)
	}
	return matches
}

// renumber gives a column a newer field's numbers and, if it is that field under an older name, its name.
func renumber(column, from arrow.Field) arrow.Field {
	for _, key := range numberKeys(from) {
		column = unite(column, from, key)
	}
	if former := typed.Source(column); isNumbered(from) && former != typed.Source(from) {
		column = unite(column, WithList(arrow.Field{}, AliasesKey, []string{former}), AliasesKey)
		column = renamed(column, typed.Source(from))
	}
	return column
}
