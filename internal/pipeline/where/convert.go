package where

import (
	"math/big"
	"slices"
	"strconv"
	"time"
)

// unify gives the operands one type. Text literals among times are read as times.
func (b *binder) unify(operands ...operand) []operand {
	operands = slices.Clone(operands)
	if at := slices.IndexFunc(operands, operand.isTime); at >= 0 {
		for i, o := range operands {
			if o.quoted != nil {
				operands[i] = b.timeLiteral(o.place, *o.quoted, operands[at].kind)
			}
		}
	}
	var shared operand
	for _, o := range operands {
		b.expect(o, o.kind != nestedKind, "only single values can be compared; name a field or an element, or use IS NULL")
		t, ok := common(shared.valueType, o.valueType)
		if !ok {
			b.fail(o.place, "%s is %s, but %s is %s%s",
				b.source(shared.place), shared.valueType, b.source(o.place), o.valueType, b.advice(shared, o))
		}
		if shared.kind == nullKind {
			shared = o
		}
		shared.valueType = t
	}
	for i, o := range operands {
		operands[i] = b.convert(o, shared.valueType)
	}
	return operands
}

// advice is for two operands of which one is text, and the other is not.
func (b *binder) advice(text, other operand) string {
	if other.kind == textKind {
		text, other = other, text
	}
	switch {
	case text.kind != textKind && (text.isTime() || other.isTime()):
		return "; write a time as text, such as '2026-12-24 08:00'"
	case text.kind != textKind:
		return ""
	case text.quoted != nil && spells(*text.quoted, other.valueType):
		return "; write " + brief(*text.quoted) + " without quotes"
	case text.quoted != nil:
		return ""
	case other.constant && !other.isTime():
		return "; write '" + b.source(other.place) + "' to compare text, or give the field another type in the schema"
	}
	return "; give the field another type in the schema"
}

func spells(text string, t valueType) bool {
	_, err := strconv.ParseFloat(text, 64)
	return t.isNumber() && err == nil || t.kind == boolKind && (text == "true" || text == "false")
}

func (b *binder) convert(o operand, to valueType) operand {
	conversion := b.conversion(o.valueType, to)
	if conversion == nil {
		o.valueType = to
		return o
	}
	return o.then(to, conversion)
}

// conversion is nil if the values stay as they are.
func (b *binder) conversion(from, to valueType) func(*frame, vector) vector {
	if from.kind == nullKind || from.kind == floatKind {
		return nil
	}
	if to.kind == floatKind {
		unit := powerOfTen(from.scale)
		return func(f *frame, v vector) vector { return f.toFloats(v, unit, to.single) }
	}
	zone := b.zone
	shifts := from.kind == localKind && to.kind == instantKind && zone != time.UTC
	if !shifts && from.scale == to.scale {
		return nil
	}
	unit, factor := powerOfTen(from.scale), powerOfTen(to.scale-from.scale)
	return func(f *frame, v vector) vector {
		if shifts {
			v = f.toInstants(v, unit, zone)
		}
		return f.exactly(operations["*"], v, f.repeatExact(factor, v.len()))
	}
}

func (b *binder) arithmetic(left operand, operator string, right operand) operand {
	b.count(right.place, 1)
	for _, o := range []operand{left, right} {
		b.expect(o, o.isNumber(), operator+" needs numbers")
	}
	at := place{left.from, right.until}
	if left.kind == nullKind || right.kind == nullKind {
		return null(at)
	}
	result, _ := common(left.valueType, right.valueType)
	if operator == "/" && result.kind == exactKind {
		result = doubleType
	}
	if operator == "*" && result.kind == exactKind {
		result.scale, result.whole = left.scale+right.scale, left.whole+right.whole
	} else {
		left, right = b.convert(left, result), b.convert(right, result)
		result.whole++
	}
	if result.kind == exactKind && result.whole+result.scale > MaxDigits {
		b.fail(at, "the result could have more than %d digits", MaxDigits)
	}
	op := operations[operator]
	return operand{valueType: result, place: at, eval: func(f *frame) vector {
		if result.kind == floatKind {
			return f.roughly(op, left.eval(f), right.eval(f), result.single)
		}
		return f.exactly(op, left.eval(f), right.eval(f))
	}}
}

func (b *binder) signed(o operand, negative bool) operand {
	b.expect(o, o.isNumber(), "a sign needs a number")
	if !negative || o.kind == nullKind {
		return o
	}
	minusOne := big.NewInt(-1)
	return o.then(o.valueType, func(f *frame, v vector) vector {
		if o.kind == floatKind {
			return f.roughly(operations["*"], v, vector{nulls: v.nulls, floats: f.floats.repeat(-1, v.len())}, false)
		}
		return f.exactly(operations["*"], v, f.repeatExact(minusOne, v.len()))
	})
}
