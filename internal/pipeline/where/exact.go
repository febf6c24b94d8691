package where

import (
	"math"
	"math/big"
	"math/bits"
	"time"
)

func (v vector) widened() []*big.Int {
	if v.wide != nil {
		return v.wide
	}
	values, wide := make([]big.Int, v.len()), make([]*big.Int, v.len())
	for i, n := range v.ints {
		wide[i] = values[i].SetInt64(n)
	}
	return wide
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

func (f *frame) repeatExact(n *big.Int, length int) vector {
	if n.IsInt64() {
		return vector{nulls: f.bools.take(length), ints: f.ints.repeat(n.Int64(), length)}
	}
	return vector{nulls: f.bools.take(length), wide: new(slab[*big.Int]).repeat(n, length)}
}

// operation is one of arithmetic's, in each form that numbers have.
type operation struct {
	small func(a, b int64) (result int64, fits bool)
	wide  func(result, a, b *big.Int) *big.Int
	float func(a, b float64) float64
	// divides says that the result is null if the right operand is zero.
	divides bool
}

var operations = map[string]operation{
	"+": {
		small: func(a, b int64) (int64, bool) { return a + b, (a+b > a) == (b > 0) },
		wide:  (*big.Int).Add, float: func(a, b float64) float64 { return a + b },
	},
	"-": {
		small: func(a, b int64) (int64, bool) { return a - b, (a-b < a) == (b > 0) },
		wide:  (*big.Int).Sub, float: func(a, b float64) float64 { return a - b },
	},
	"*": {small: multiply, wide: (*big.Int).Mul, float: func(a, b float64) float64 { return a * b }},
	"%": {small: func(a, b int64) (int64, bool) { return a % b, true }, wide: (*big.Int).Rem, float: math.Mod, divides: true},
	"/": {float: func(a, b float64) float64 { return a / b }, divides: true},
}

func multiply(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(max(a, -a)), uint64(max(b, -b)))
	return a * b, high == 0 && low <= math.MaxInt64
}

// exactly works in 64 bits until a result does not fit, and then starts again without a limit.
func (f *frame) exactly(op operation, a, b vector) vector {
	result := vector{nulls: f.eitherNull(a, b), ints: f.ints.take(a.len())}
	fits := a.wide == nil && b.wide == nil
	for i := 0; fits && i < a.len(); i++ {
		result.nulls[i] = result.nulls[i] || op.divides && b.ints[i] == 0
		if !result.nulls[i] {
			result.ints[i], fits = op.small(a.ints[i], b.ints[i])
		}
	}
	if fits {
		return result
	}
	result.ints, result.wide = nil, make([]*big.Int, a.len())
	left, right, values := a.widened(), b.widened(), make([]big.Int, a.len())
	for i := range values {
		result.wide[i] = &values[i]
		result.nulls[i] = result.nulls[i] || op.divides && right[i].Sign() == 0
		if !result.nulls[i] {
			op.wide(&values[i], left[i], right[i])
		}
	}
	return result
}

func (f *frame) roughly(op operation, a, b vector, single bool) vector {
	result := vector{nulls: f.eitherNull(a, b), floats: f.floats.take(a.len())}
	for i := range result.floats {
		result.nulls[i] = result.nulls[i] || op.divides && b.floats[i] == 0
		result.floats[i] = rounded(op.float(a.floats[i], b.floats[i]), single)
	}
	return result
}

func rounded(n float64, single bool) float64 {
	if single {
		return float64(float32(n))
	}
	return n
}

// toFloats gives the nearest floats to exact numbers that count in parts of unit.
func (f *frame) toFloats(v vector, unit *big.Int, single bool) vector {
	const exactInFloat = 1 << 53
	result := vector{nulls: v.nulls, floats: f.floats.take(v.len())}
	divisor, accuracy := unit.Float64()
	for i := range result.floats {
		var n float64
		switch {
		case v.wide != nil:
			n, _ = new(big.Rat).SetFrac(v.wide[i], unit).Float64()
		case divisor == 1 || accuracy == big.Exact && -exactInFloat <= v.ints[i] && v.ints[i] <= exactInFloat:
			n = float64(v.ints[i]) / divisor
		default:
			n, _ = new(big.Rat).SetFrac(big.NewInt(v.ints[i]), unit).Float64()
		}
		result.floats[i] = rounded(n, single)
	}
	return result
}

// toInstants reads local times, which count in parts of unit, on a zone's clock.
func (f *frame) toInstants(v vector, unit *big.Int, zone *time.Location) vector {
	shifts := vector{nulls: v.nulls, ints: f.ints.take(v.len())}
	var seconds big.Int
	for i, local := range v.widened() {
		wall := time.Unix(seconds.Div(local, unit).Int64(), 0).UTC()
		instant := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), 0, zone)
		shifts.ints[i] = (instant.Unix() - wall.Unix()) * unit.Int64()
	}
	return f.exactly(operations["+"], v, shifts)
}
