// Package widening says which types of number hold which others without loss. Surveys
// and destinations must agree on that.
package widening

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/decimal256"

	"github.com/karrow-go/karrow/internal/base/handoff"
)

type permission struct{}

// Allow lets the surveys that get this context widen numbers.
func Allow(ctx context.Context) context.Context { return handoff.With(ctx, permission{}) }

// Allowed reports whether the context is from [Allow].
func Allowed(ctx context.Context) bool {
	_, allowed := handoff.From[permission](ctx)
	return allowed
}

// integerDigits is how many the largest value of each type has.
var integerDigits = map[arrow.Type]int32{
	arrow.INT8: 3, arrow.INT16: 5, arrow.INT32: 10, arrow.INT64: 19,
	arrow.UINT8: 3, arrow.UINT16: 5, arrow.UINT32: 10, arrow.UINT64: 20,
}

// Digits are those before and after the point of an integer or a decimal.
func Digits(t arrow.DataType) (whole, scale int32, exact bool) {
	if decimal, ok := t.(arrow.DecimalType); ok {
		return decimal.GetPrecision() - decimal.GetScale(), decimal.GetScale(), true
	}
	whole, exact = integerDigits[t.ID()]
	return whole, 0, exact
}

// Decimal is nil if no type has so many digits.
func Decimal(whole, scale int32) arrow.DataType {
	switch precision := whole + scale; {
	case precision <= decimal128.MaxPrecision:
		return &arrow.Decimal128Type{Precision: precision, Scale: scale}
	case precision <= decimal256.MaxPrecision:
		return &arrow.Decimal256Type{Precision: precision, Scale: scale}
	}
	return nil
}

// Holds reports whether a type of number has room for all that a column may hold.
func Holds(wide arrow.DataType, narrow arrow.Field) bool {
	to, from := wide.ID(), narrow.Type.ID()
	whole, scale, isExact := Digits(narrow.Type)
	switch {
	case arrow.IsDecimal(to):
		wideWhole, wideScale, _ := Digits(wide)
		return isExact && wideWhole >= whole && wideScale >= scale
	case arrow.IsInteger(to) && arrow.IsInteger(from):
		keepsSign := arrow.IsSignedInteger(to) || arrow.IsUnsignedInteger(from)
		return to == from || keepsSign && bits(wide) > bits(narrow.Type)
	case to == arrow.FLOAT64:
		return arrow.IsFloating(from) || arrow.IsInteger(from) && !IsLarge(narrow)
	case to == arrow.FLOAT32:
		return from == arrow.FLOAT32 || arrow.IsInteger(from) && bits(narrow.Type) <= 16
	}
	return false
}

func bits(t arrow.DataType) int { return t.(arrow.FixedWidthDataType).BitWidth() }

// Common is the narrowest type that holds two columns of numbers, or nil.
func Common(a, b arrow.Field) arrow.DataType {
	wholeA, scaleA, exactA := Digits(a.Type)
	wholeB, scaleB, exactB := Digits(b.Type)
	candidates := []arrow.DataType{a.Type, b.Type, arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Float64}
	if exactA && exactB {
		candidates[3] = Decimal(max(wholeA, wholeB), max(scaleA, scaleB))
	}
	at := slices.IndexFunc(candidates, func(t arrow.DataType) bool { return t != nil && Holds(t, a) && Holds(t, b) })
	if at < 0 {
		return nil
	}
	return candidates[at]
}

// ErrTooNarrow is among the causes of a bad record whose number a wider column would hold.
var ErrTooNarrow = errors.New("the column is too narrow")

type tooNarrowError struct{ error }

func (e tooNarrowError) Unwrap() []error { return []error{e.error, ErrTooNarrow} }

// TooNarrow marks an error so, and keeps its text.
func TooNarrow(err error) error { return tooNarrowError{err} }

// Promotes reports whether a wider type keeps the kind of number and its scale, which is all that tables allow.
func Promotes(from, to arrow.DataType) bool {
	_, scaleBefore, _ := Digits(from)
	_, scale, _ := Digits(to)
	sameKind := arrow.IsInteger(from.ID()) == arrow.IsInteger(to.ID()) && arrow.IsDecimal(from.ID()) == arrow.IsDecimal(to.ID())
	return sameKind && scale == scaleBefore && to.ID() != arrow.UINT64 && to.ID() != arrow.DECIMAL256
}
