package where

import (
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
)

type kind int

const (
	nullKind kind = iota
	boolKind
	exactKind
	floatKind
	textKind
	instantKind // a timestamp with a zone
	localKind   // a date, or a timestamp without a zone
	clockKind   // a time of day
	nestedKind  // or of any other type that can only be tested for null
)

// valueType is what the operators know of a value.
type valueType struct {
	kind kind
	// For exact numbers and times: the digits after the point, and the most before it.
	scale, whole int
	// single floats have 32 bits, and binary text counts in bytes.
	single, binary bool
	// nested is the type of a nested value.
	nested arrow.DataType
}

const int64Digits = 20

var (
	boolType    = valueType{kind: boolKind}
	integerType = valueType{kind: exactKind, whole: int64Digits}
	doubleType  = valueType{kind: floatKind}
	textType    = valueType{kind: textKind}
)

func timeType(k kind, unit arrow.TimeUnit) valueType {
	return valueType{kind: k, scale: 3 * int(unit), whole: int64Digits}
}

func typeOf(dataType arrow.DataType) valueType {
	switch t := dataType.(type) {
	case arrow.ExtensionType:
		return typeOf(t.StorageType())
	case *arrow.DictionaryType:
		return typeOf(t.ValueType)
	case *arrow.NullType:
		return valueType{}
	case *arrow.BooleanType:
		return boolType
	case *arrow.Float32Type:
		return valueType{kind: floatKind, single: true}
	case *arrow.Float64Type:
		return doubleType
	case arrow.DecimalType:
		if t.GetScale() >= 0 {
			return valueType{kind: exactKind, scale: int(t.GetScale()), whole: int(t.GetPrecision() - t.GetScale())}
		}
	case arrow.BinaryDataType:
		return valueType{kind: textKind, binary: !t.IsUtf8()}
	case *arrow.FixedSizeBinaryType:
		return valueType{kind: textKind, binary: true}
	case *arrow.Date32Type:
		return timeType(localKind, arrow.Second)
	case *arrow.Date64Type:
		return timeType(localKind, arrow.Millisecond)
	case *arrow.Time32Type:
		return timeType(clockKind, t.Unit)
	case *arrow.Time64Type:
		return timeType(clockKind, t.Unit)
	case *arrow.DurationType:
		return timeType(exactKind, t.Unit)
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return timeType(localKind, t.Unit)
		}
		return timeType(instantKind, t.Unit)
	}
	if arrow.IsInteger(dataType.ID()) {
		return integerType
	}
	return valueType{kind: nestedKind, nested: dataType}
}

func (t valueType) isNumber() bool { return t.kind == exactKind || t.kind == floatKind }
func (t valueType) isMoment() bool { return t.kind == instantKind || t.kind == localKind }
func (t valueType) isTime() bool   { return t.isMoment() || t.kind == clockKind }

func (t valueType) String() string {
	switch t.kind {
	case nullKind:
		return "null"
	case boolKind:
		return "true or false"
	case exactKind, floatKind:
		return "a number"
	case textKind:
		return "text"
	case instantKind:
		return "a timestamp"
	case localKind:
		return "a date or a timestamp"
	case clockKind:
		return "a time of day"
	}
	return fmt.Sprint("a ", strings.ReplaceAll(t.nested.Name(), "_", " "))
}

// common is the type in which two values meet.
func common(a, b valueType) (t valueType, ok bool) {
	switch {
	case a.kind == nestedKind || b.kind == nestedKind:
		return t, false
	case a.kind == nullKind:
		return b, true
	case b.kind == nullKind:
		return a, true
	case a.kind == b.kind:
		t.kind = a.kind
	case a.isNumber() && b.isNumber():
		t.kind = floatKind
	case a.isMoment() && b.isMoment():
		t.kind = instantKind
	default:
		return t, false
	}
	t.scale, t.whole = max(a.scale, b.scale), max(a.whole, b.whole)
	t.single = t.kind == floatKind && (a.single || a.kind == exactKind) && (b.single || b.kind == exactKind)
	t.binary = a.binary || b.binary
	return t, true
}
