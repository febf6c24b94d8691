package avro

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/decimal256"

	"github.com/karrow-go/karrow/converter/internal/typed"
)

const (
	// maxDecimalBytes and maxScale keep arithmetic on hostile numbers quick.
	maxDecimalBytes = 1024
	maxScale        = 1024
)

var errDecimalSize = fmt.Errorf("a decimal is over %d bytes long, or its scale is beyond %d", maxDecimalBytes, maxScale)

// decimalCall reads a decimal or big-decimal into a decimal or text column.
func decimalCall(n *node, column *typed.Column) call {
	writer := decimalWriter{column: column}
	target, _ := column.Type.(*arrow.Decimal128Type)
	return func(b []byte, at int) (int, error) {
		unscaled, at := readRaw(n, b, at)
		if at < 0 {
			return 0, errShort
		}
		scale := int64(n.scale)
		if n.logical == logicalBigDecimal {
			whole := unscaled
			var next int
			unscaled, next = readBytes(whole, 0)
			if next >= 0 {
				scale, next = readLong(whole, next)
			}
			if next != len(whole) {
				return 0, errors.New("a big-decimal is malformed")
			}
		}
		if target != nil && scale == int64(target.Scale) && len(unscaled) <= 16 {
			// The least 128-bit number has no absolute value, and would seem to fit.
			if value := toDecimal128(unscaled); value.FitsInPrecision(target.Precision) && value.Abs().Sign() >= 0 {
				column.AppendDecimal128(value)
				return at, nil
			}
		}
		if len(unscaled) > maxDecimalBytes || scale < -maxScale || scale > maxScale {
			return 0, errDecimalSize
		}
		writer.setBytes(unscaled)
		return at, writer.append(int(scale))
	}
}

func toDecimal128(bigEndian []byte) decimal128.Num {
	var high, low uint64
	if len(bigEndian) > 0 && bigEndian[0] >= 0x80 {
		high, low = ^high, ^low
	}
	for _, digit := range bigEndian {
		high, low = high<<8|low>>56, low<<8|uint64(digit)
	}
	return decimal128.New(int64(high), low)
}

// A decimalWriter appends numbers of any size and scale, reusing its memory.
type decimalWriter struct {
	column                  *typed.Column
	value, scaled, leftover big.Int
}

var (
	bigOne      = big.NewInt(1)
	powersOfTen = func() (powers [decimal256.MaxPrecision + 1]*big.Int) {
		for exponent := range powers {
			powers[exponent] = new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
		}
		return powers
	}()
)

func powerOfTen(exponent int) *big.Int {
	if exponent < len(powersOfTen) {
		return powersOfTen[exponent]
	}
	return new(big.Int).Exp(powersOfTen[1], big.NewInt(int64(exponent)), nil)
}

// setBytes takes the unscaled value from big-endian two's complement.
func (w *decimalWriter) setBytes(unscaled []byte) {
	w.value.SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		w.value.Sub(&w.value, w.scaled.Lsh(bigOne, uint(8*len(unscaled))))
	}
}

func (w *decimalWriter) append(scale int) error {
	target, ok := w.column.Type.(arrow.DecimalType)
	if !ok {
		w.column.AppendString(w.text(scale))
		return nil
	}
	w.leftover.SetInt64(0)
	if shift := int(target.GetScale()) - scale; shift >= 0 {
		w.scaled.Mul(&w.value, powerOfTen(shift))
	} else {
		w.scaled.QuoRem(&w.value, powerOfTen(-shift), &w.leftover)
	}
	if w.leftover.Sign() != 0 {
		return doesNotFit(w.text(scale), w.column)
	}
	if w.scaled.CmpAbs(powerOfTen(int(target.GetPrecision()))) >= 0 {
		digits := max(len(w.leftover.Abs(&w.scaled).String()), decimal128.MaxPrecision)
		return fmt.Errorf("%w; declare more digits in DDL, as in DECIMAL(%d,%d)", doesNotFit(w.text(scale), w.column), digits, target.GetScale())
	}
	if w.column.ID == arrow.DECIMAL128 {
		w.column.AppendDecimal128(decimal128.FromBigInt(&w.scaled))
	} else {
		w.column.AppendDecimal256(decimal256.FromBigInt(&w.scaled))
	}
	return nil
}

func (w *decimalWriter) text(scale int) string {
	if scale < 0 {
		return w.value.String() + "E+" + strconv.Itoa(-scale)
	}
	return new(big.Rat).SetFrac(&w.value, powerOfTen(scale)).FloatString(scale)
}
