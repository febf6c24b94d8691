package where

import (
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/karrow-go/karrow/internal/base/isotime"
)

func textLiteral(at place, text string) operand {
	o := constantOf(textType, at, vector{nulls: []bool{false}, texts: []string{text}})
	o.quoted = &text
	return o
}

func wordLiteral(at place, word string) operand {
	if word == "NULL" {
		return null(at)
	}
	return constantOf(boolType, at, vector{nulls: []bool{false}, bools: []bool{word == "TRUE"}})
}

// number is exact unless it has an exponent.
func (b *binder) number(at place, text string) operand {
	if strings.ContainsAny(text, "eE") {
		n, err := strconv.ParseFloat(text, 64)
		if err != nil {
			b.fail(at, "%s is too large for a DOUBLE", brief(text))
		}
		return constantOf(doubleType, at, vector{nulls: []bool{false}, floats: []float64{n}})
	}
	whole, fraction, _ := strings.Cut(text, ".")
	if len(whole)+len(fraction) > MaxDigits {
		b.fail(at, "the number has more than %d digits", MaxDigits)
	}
	n, _ := new(big.Int).SetString(whole+fraction, 10)
	return constantOf(valueType{kind: exactKind, scale: len(fraction), whole: len(whole)}, at, new(frame).repeatExact(n, 1))
}

func (b *binder) typedLiteral(node *named) operand {
	at, text := node.place(), unquoted(node.Text)
	switch strings.ToUpper(node.Name) {
	case "TIME":
		return b.timeLiteral(at, text, clockKind)
	case "TIMESTAMP", "TIMESTAMPTZ":
		return b.timeLiteral(at, text, localKind)
	case "DATE":
		if _, err := time.Parse(time.DateOnly, text); err != nil {
			b.fail(at, "'%s' is not a date such as '2026-12-24'", brief(text))
		}
		return b.timeLiteral(at, text, localKind)
	}
	b.fail(place{from: at.from + strings.Index(b.text[at.from:], node.Text)}, "unexpected %s; is an operator missing after %s?", brief(node.Text), brief(node.Name))
	return operand{}
}

// timeLiteral reads a time of day, or else a moment: an instant if the text has an offset.
func (b *binder) timeLiteral(at place, text string, beside kind) operand {
	if beside == clockKind {
		for _, layout := range isotime.ClockLayouts {
			if t, err := time.Parse(time.DateOnly+" "+layout, "1970-01-01 "+text); err == nil {
				return timeConstant(at, clockKind, t)
			}
		}
		b.fail(at, "'%s' is not a time of day such as '08:00' or '08:00:30.5'", brief(text))
	}
	switch t, isInstant, ok := isotime.Parse(text); {
	case isInstant:
		return timeConstant(at, instantKind, t)
	case ok:
		return timeConstant(at, localKind, t)
	}
	b.fail(at, "'%s' is not a date or a time such as '2026-12-24', '2026-12-24 08:00' or '2026-12-24T08:00:00+01:00'", brief(text))
	return operand{}
}

// timeConstant has no more digits than it needs, so that a column is seldom scaled to meet it.
func timeConstant(at place, k kind, t time.Time) operand {
	scale, fraction := 9, int64(t.Nanosecond())
	for scale > 0 && fraction%10 == 0 {
		scale, fraction = scale-1, fraction/10
	}
	n := new(big.Int).Mul(big.NewInt(t.Unix()), powerOfTen(scale))
	n.Add(n, big.NewInt(fraction))
	return constantOf(valueType{kind: k, scale: scale, whole: int64Digits}, at, new(frame).repeatExact(n, 1))
}
