package ddl

import (
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal256"

	"github.com/karrow-go/karrow/converter/internal/typed"
)

const (
	defaultPrecision = 10 // Spark's
	maxFixedSize     = 1 << 16
)

// typeNames is every word that starts a type.
var typeNames = func() (names []string) {
	for _, plain := range plainTypes {
		names = append(names, plain.names...)
	}
	return append(names, "ARRAY", "MAP", "STRUCT", "JSON", "VARCHAR", "CHAR", "DECIMAL", "DEC", "NUMERIC",
		"DECIMAL256", "TIME", "TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ")
}()

// foreignNames are other systems' names, for which the nearest spelling would be another type.
var foreignNames = map[string]string{
	"BYTES": "BINARY", "BYTEA": "BINARY", "BLOB": "BINARY", "VARBINARY": "BINARY",
	"DATETIME": "TIMESTAMP_NTZ", "TIMESTAMPTZ": "TIMESTAMP", "NUMBER": "DECIMAL(p,s)", "UUID": "STRING",
}

func isTypeName(t token) bool { return slices.ContainsFunc(typeNames, t.is) }

// scalar reads a type without children. It returns nil after an error.
func (p *parser) scalar() arrow.DataType {
	at := p.advance()
	if !isTypeName(at) {
		p.failUnknown(at)
		return nil
	}
	name := strings.ToUpper(at.text)
	switch name {
	case "VARCHAR", "CHAR":
		p.arguments(at, 1)
		return arrow.BinaryTypes.String
	case "DECIMAL", "DEC", "NUMERIC", "DECIMAL256":
		return p.decimal(at)
	case "TIMESTAMP", "TIMESTAMP_LTZ":
		return &arrow.TimestampType{Unit: p.unit(at), TimeZone: "UTC"}
	case "TIMESTAMP_NTZ":
		return &arrow.TimestampType{Unit: p.unit(at)}
	case "TIME":
		unit := p.unit(at)
		if unit < arrow.Microsecond {
			return &arrow.Time32Type{Unit: unit}
		}
		return &arrow.Time64Type{Unit: unit}
	case "BINARY":
		if size := p.arguments(at, 1); size != nil {
			if size[0] < 1 || size[0] > maxFixedSize {
				p.fail(at, "BINARY's size must be from 1 to %d", maxFixedSize)
			}
			return &arrow.FixedSizeBinaryType{ByteWidth: size[0]}
		}
	}
	p.arguments(at, 0)
	for _, plain := range plainTypes {
		if slices.ContainsFunc(plain.names, at.is) {
			return plain.dataType
		}
	}
	return nil
}

func (p *parser) failUnknown(at token) {
	if at.kind != wordToken {
		p.fail(at, "expected a type, found %v", at)
		return
	}
	const longestTypo = 20
	word := strings.ToUpper(at.text[:min(len(at.text), longestTypo)])
	if ours, isKnown := foreignNames[word]; isKnown {
		p.fail(at, "unknown type %v; did you mean %s?", at, ours)
	}
	distance := func(name string) int { return levenshtein.ComputeDistance(word, name) }
	closest := slices.MinFunc(typeNames, func(a, b string) int { return distance(a) - distance(b) })
	if distance(closest) <= len(word)/3 && !strings.ContainsAny(word, "0123456789") {
		p.fail(at, "unknown type %v; did you mean %s?", at, closest)
	}
	p.fail(at, "unknown type %v; the usual ones are STRING, INT, BIGINT, DOUBLE, BOOLEAN, DECIMAL(p,s), DATE, TIMESTAMP, JSON, ARRAY, MAP and STRUCT", at)
}

// arguments reads the numbers in parentheses after a type's name, if there are any.
func (p *parser) arguments(name token, most int) (numbers []int) {
	if !p.accept("(") {
		return nil
	}
	for more := true; more; more = p.accept(",") {
		at := p.advance()
		number, err := strconv.ParseUint(at.text, 10, 31)
		if len(numbers) == most {
			p.fail(at, "too many arguments: %s takes %d", name.text, most)
		} else if err != nil {
			p.fail(at, "expected a number, found %v", at)
		}
		numbers = append(numbers, int(number))
	}
	p.expect(")")
	return numbers
}

func (p *parser) decimal(at token) arrow.DataType {
	digits := [2]int{defaultPrecision, 0}
	copy(digits[:], p.arguments(at, len(digits)))
	precision, scale := int32(digits[0]), int32(digits[1])
	if precision < 1 || precision > decimal256.MaxPrecision || scale > precision {
		p.fail(at, "a decimal's precision must be from 1 to %d, and its scale no larger", decimal256.MaxPrecision)
	}
	if at.is("DECIMAL256") {
		return &arrow.Decimal256Type{Precision: precision, Scale: scale}
	}
	return typed.Decimal(precision, scale)
}

func (p *parser) unit(at token) arrow.TimeUnit {
	digits := p.arguments(at, 1)
	if digits == nil {
		return arrow.Microsecond
	}
	unit := arrow.TimeUnit(digits[0] / digitsPerUnit)
	if digits[0]%digitsPerUnit != 0 || unit > arrow.Nanosecond {
		p.fail(at, "%s takes 0, 3, 6 or 9 digits of a second", at.text)
		return arrow.Microsecond
	}
	return unit
}
