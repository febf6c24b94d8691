package where

import (
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/internal/base/fieldpath"
)

var functions = []string{"coalesce", "length", "lower", "upper"}

func (b *binder) call(node *named) operand {
	at, name := node.place(), strings.ToLower(node.Name)
	if !slices.Contains(functions, name) {
		if near := fieldpath.Suggest(name, functions); near != "" {
			b.fail(at, "there is no function %s; did you mean %s?", brief(node.Name), near)
		}
		b.fail(at, "there is no function %s; the functions are %s", brief(node.Name), strings.Join(functions, ", "))
	}
	if len(node.Arguments) == 0 {
		b.fail(at, "%s needs an argument", name)
	}
	arguments := make([]operand, len(node.Arguments))
	for i, argument := range node.Arguments {
		arguments[i] = b.disjunction(argument)
	}
	if name == "coalesce" {
		return b.coalesce(arguments)
	}
	if len(arguments) > 1 {
		b.fail(arguments[1].place, "%s takes one argument", name)
	}
	argument := arguments[0]
	if name == "length" {
		return b.length(argument)
	}
	b.expect(argument, argument.kind == textKind, name+" needs text")
	if name == "lower" {
		return mapText(argument, strings.ToLower)
	}
	return mapText(argument, strings.ToUpper)
}

func mapText(o operand, change func(string) string) operand {
	return o.then(o.valueType, func(f *frame, v vector) vector {
		if o.kind == nullKind {
			return v
		}
		result := vector{nulls: v.nulls, texts: f.texts.take(v.len())}
		for i, text := range v.texts {
			result.texts[i] = change(text)
		}
		return result
	})
}

func (b *binder) length(o operand) operand {
	_, isList := o.nested.(arrow.ListLikeType)
	b.expect(o, isList || o.kind == textKind, "length needs text, a list or a map")
	return o.then(integerType, func(f *frame, v vector) vector {
		result := vector{nulls: v.nulls, ints: f.ints.take(v.len())}
		switch {
		case isList:
			lists, _ := v.source.(array.ListLike)
			read(result.ints, v.rows, func(row int) int64 {
				from, until := lists.ValueOffsets(row)
				return until - from
			})
		case o.binary:
			for i, text := range v.texts {
				result.ints[i] = int64(len(text))
			}
		default:
			for i, text := range v.texts {
				result.ints[i] = int64(utf8.RuneCountInString(text))
			}
		}
		return result
	})
}

func (b *binder) coalesce(arguments []operand) operand {
	unified := b.unify(arguments...)
	// While the fields before it have no type, a text literal may still be meant as a time.
	if first := slices.IndexFunc(arguments, func(o operand) bool { return o.kind != nullKind }); first >= 0 && unified[first].quoted != nil {
		return unified[first]
	}
	return operand{valueType: unified[0].valueType, eval: func(f *frame) vector {
		result := unified[0].eval(f)
		for _, next := range unified[1:] {
			result = f.coalesce(next.kind, result, next.eval(f))
		}
		return result
	}}
}

func (f *frame) coalesce(k kind, a, b vector) vector {
	result := vector{nulls: filled(&f.bools, a.nulls, a.nulls, b.nulls)}
	switch {
	case k == nullKind:
		return a
	case k == boolKind:
		result.bools = filled(&f.bools, a.nulls, a.bools, b.bools)
	case k == floatKind:
		result.floats = filled(&f.floats, a.nulls, a.floats, b.floats)
	case k == textKind:
		result.texts = filled(&f.texts, a.nulls, a.texts, b.texts)
	case a.wide != nil || b.wide != nil:
		result.wide = filled(new(slab[*big.Int]), a.nulls, a.widened(), b.widened())
	default:
		result.ints = filled(&f.ints, a.nulls, a.ints, b.ints)
	}
	return result
}

func filled[T any](memory *slab[T], nulls []bool, values, fallback []T) []T {
	result := memory.take(len(values))
	for i, value := range values {
		if nulls[i] {
			value = fallback[i]
		}
		result[i] = value
	}
	return result
}
