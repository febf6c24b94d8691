package stages

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// maskWith replaces each value by the HMAC-SHA256 of its text, in hex. Users join on
// the results, so neither may ever change.
func maskWith(key []byte) edit {
	return func(mem memory.Allocator, data arrow.ArrayData) arrow.ArrayData {
		values := array.MakeFromData(data)
		defer values.Release()
		masked := array.NewBinaryBuilder(mem, arrow.BinaryTypes.String)
		defer masked.Release()
		masked.Reserve(values.Len())
		masked.ReserveData(2 * sha256.Size * (values.Len() - values.NullN()))
		hash := hmac.New(sha256.New, key)
		var text, sum, digits []byte
		for row := range values.Len() {
			if values.IsNull(row) {
				masked.AppendNull()
				continue
			}
			text = appendText(text[:0], values, row)
			hash.Reset()
			hash.Write(text)
			sum = hash.Sum(sum[:0])
			digits = hex.AppendEncode(digits[:0], sum)
			masked.Append(digits)
		}
		result := masked.NewArray()
		defer result.Release()
		result.Data().Retain()
		return result.Data()
	}
}

// appendText spells equal values alike, whatever their types' width, scale or unit.
func appendText(text []byte, values arrow.Array, row int) []byte {
	switch a := values.(type) {
	case interface{ Value(int) string }:
		return append(text, a.Value(row)...)
	case interface{ Value(int) []byte }:
		return append(text, a.Value(row)...)
	case *array.Dictionary:
		return appendText(text, a.Dictionary(), a.GetValueIndex(row))
	case *array.Float32:
		return strconv.AppendFloat(text, float64(a.Value(row)), 'f', -1, 32)
	case *array.Float64:
		return strconv.AppendFloat(text, a.Value(row), 'f', -1, 64)
	case *array.Decimal128:
		return appendDecimal(text, a.Value(row).BigInt().String(), a.DataType())
	case *array.Decimal256:
		return appendDecimal(text, a.Value(row).BigInt().String(), a.DataType())
	case *array.Timestamp:
		return a.Value(row).ToTime(unitOf(a)).AppendFormat(text, time.RFC3339Nano)
	case *array.Time32:
		return a.Value(row).ToTime(unitOf(a)).AppendFormat(text, clockLayout)
	case *array.Time64:
		return a.Value(row).ToTime(unitOf(a)).AppendFormat(text, clockLayout)
	}
	return append(text, values.ValueStr(row)...)
}

const clockLayout = "15:04:05.999999999"

func unitOf(a arrow.Array) arrow.TimeUnit { return a.DataType().(arrow.TemporalWithUnit).TimeUnit() }

func appendDecimal(text []byte, unscaled string, dataType arrow.DataType) []byte {
	scale := int(dataType.(arrow.DecimalType).GetScale())
	digits, negative := strings.CutPrefix(unscaled, "-")
	if negative {
		text = append(text, '-')
	}
	digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits + strings.Repeat("0", max(-scale, 0))
	point := len(digits) - max(scale, 0)
	text = append(text, digits[:point]...)
	if fraction := strings.TrimRight(digits[point:], "0"); fraction != "" {
		text = append(append(text, '.'), fraction...)
	}
	return text
}
