package where

import (
	"math"
	"math/big"
	"slices"
	"strings"
)

// outcomes says whether a comparison holds if its left side is less, equal or greater.
type outcomes [3]bool

var comparisons = map[string]outcomes{
	"=": {false, true, false}, "==": {false, true, false}, "<>": {true, false, true}, "!=": {true, false, true},
	"<": {true, false, false}, "<=": {true, true, false}, ">": {false, false, true}, ">=": {false, true, true},
}

// compareFloats has NaN equal itself and exceed all else, as SQL engines do.
func compareFloats(a, b float64) int {
	return bit(a > b) - bit(a < b) + bit(math.IsNaN(a)) - bit(math.IsNaN(b))
}

func compareInts(a, b int64) int { return bit(a > b) - bit(a < b) }
func compareBools(a, b bool) int { return bit(a) - bit(b) }

// tellTexts serves where it does not matter which is the greater.
func tellTexts(a, b string) int { return bit(a != b) }

func (f *frame) compare(k kind, a vector, holds outcomes, b vector) vector {
	result := vector{nulls: f.eitherNull(a, b), bools: f.bools.take(a.len())}
	switch {
	case k == boolKind:
		compareAll(result.bools, a.bools, b.bools, holds, compareBools)
	case k == floatKind:
		compareAll(result.bools, a.floats, b.floats, holds, compareFloats)
	case k == textKind && holds[0] == holds[2]:
		compareAll(result.bools, a.texts, b.texts, holds, tellTexts)
	case k == textKind:
		compareAll(result.bools, a.texts, b.texts, holds, strings.Compare)
	case a.wide != nil || b.wide != nil:
		compareAll(result.bools, a.widened(), b.widened(), holds, (*big.Int).Cmp)
	default:
		compareAll(result.bools, a.ints, b.ints, holds, compareInts)
	}
	return result
}

func compareAll[T any](results []bool, a, b []T, holds outcomes, compare func(T, T) int) {
	for i := range results {
		results[i] = holds[compare(a[i], b[i])+1]
	}
}

func (b *binder) comparison(left operand, operator string, right operand) operand {
	b.count(right.place, 1)
	sides, holds := b.unify(left, right), comparisons[operator]
	return operand{valueType: boolType, place: place{left.from, right.until}, eval: func(f *frame) vector {
		return f.compare(sides[0].kind, sides[0].eval(f), holds, sides[1].eval(f))
	}}
}

func (b *binder) between(subject, low, high operand) operand {
	all := b.unify(subject, low, high)
	return operand{valueType: boolType, place: place{subject.from, high.until}, eval: func(f *frame) vector {
		k, values := all[0].kind, all[0].eval(f)
		above := f.compare(k, values, comparisons[">="], all[1].eval(f))
		return f.connect(above, f.compare(k, values, comparisons["<="], all[2].eval(f)), false)
	}}
}

func (b *binder) is(subject operand, node *isTest) operand {
	b.count(subject.place, 1)
	word := strings.ToUpper(node.Word)
	switch word {
	case "NULL":
		return subject.then(boolType, func(f *frame, v vector) vector {
			return vector{nulls: f.bools.take(v.len()), bools: v.nulls}
		})
	case "TRUE", "FALSE":
		return negatedIf(true, b.distinct(b.truth(subject), wordLiteral(subject.place, word)))
	}
	return b.distinct(subject, b.sum(node.Distinct))
}

func (b *binder) distinct(left, right operand) operand {
	sides := b.unify(left, right)
	return operand{valueType: boolType, place: place{left.from, right.until}, eval: func(f *frame) vector {
		one, other := sides[0].eval(f), sides[1].eval(f)
		differ := f.compare(sides[0].kind, one, comparisons["<>"], other)
		for i, isNull := range differ.nulls {
			if isNull {
				differ.bools[i], differ.nulls[i] = one.nulls[i] != other.nulls[i], false
			}
		}
		return differ
	}}
}

func (b *binder) in(subject operand, list []*sum) operand {
	all := []operand{subject}
	for _, node := range list {
		before := b.terms
		all = append(all, b.sum(node))
		if all[len(all)-1].constant {
			b.terms = before
		}
	}
	all = b.unify(all...)
	subject = all[0]
	var literals valueSet
	var computed []operand
	for _, o := range all[1:] {
		if o.constant {
			literals.add(o.kind, o.value())
		} else {
			computed = append(computed, o)
		}
	}
	literals.sort()
	return operand{valueType: boolType, place: subject.place, eval: func(f *frame) vector {
		values := subject.eval(f)
		found := literals.find(f, subject.kind, values)
		for _, o := range computed {
			found = f.connect(found, f.compare(subject.kind, values, comparisons["="], o.eval(f)), true)
		}
		return found
	}}
}

// valueSet is the literals after IN, in order. Of exact ones, wide has all, and ints those that fit.
type valueSet struct {
	vector
	hasNull bool
}

func (s *valueSet) add(k kind, value vector) {
	switch {
	case value.nulls[0]:
		s.hasNull = true
	case k == boolKind:
		s.bools = append(s.bools, value.bools[0])
	case k == floatKind:
		s.floats = append(s.floats, value.floats[0])
	case k == textKind:
		s.texts = append(s.texts, value.texts[0])
	default:
		n := value.widened()[0]
		s.wide = append(s.wide, n)
		if n.IsInt64() {
			s.ints = append(s.ints, n.Int64())
		}
	}
}

func (s *valueSet) sort() {
	slices.SortFunc(s.bools, compareBools)
	slices.SortFunc(s.floats, compareFloats)
	slices.Sort(s.texts)
	slices.Sort(s.ints)
	slices.SortFunc(s.wide, (*big.Int).Cmp)
}

func (s *valueSet) find(f *frame, k kind, v vector) vector {
	result := vector{nulls: f.bools.take(v.len()), bools: f.bools.take(v.len())}
	switch {
	case k == boolKind:
		findAll(result.bools, v.bools, s.bools, compareBools)
	case k == floatKind:
		findAll(result.bools, v.floats, s.floats, compareFloats)
	case k == textKind && len(s.texts) <= fewValues:
		findAmongFew(result.bools, v.texts, s.texts)
	case k == textKind:
		findAll(result.bools, v.texts, s.texts, strings.Compare)
	case v.wide != nil:
		findAll(result.bools, v.wide, s.wide, (*big.Int).Cmp)
	case len(s.ints) <= fewValues:
		findAmongFew(result.bools, v.ints, s.ints)
	default:
		findAll(result.bools, v.ints, s.ints, compareInts)
	}
	for i, found := range result.bools {
		result.nulls[i] = bit(v.nulls[i])|bit(s.hasNull)&^bit(found) != 0
	}
	return result
}

func findAll[T any](found []bool, values, sorted []T, compare func(T, T) int) {
	for i, value := range values {
		_, found[i] = slices.BinarySearchFunc(sorted, value, compare)
	}
}

// fewValues are quicker to try than to search.
const fewValues = 6

func findAmongFew[T comparable](found []bool, values, few []T) {
	for _, wanted := range few {
		for i, value := range values {
			found[i] = bit(found[i])|bit(value == wanted) != 0
		}
	}
}
