package ddl

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/karrow-go/karrow/converter/internal/typed"
)

// Format returns DDL, on one line, that [Parse] turns back into the type. A
// struct is a list of its fields. A type that no decoder emits has Arrow's name.
func Format(dataType arrow.DataType) string {
	if encoding := typed.RecordEncoding(dataType); encoding != "" {
		return formatType(typed.With(typed.Of(dataType), EncodingKey, encoding))
	}
	if t, ok := dataType.(*arrow.StructType); ok && t.NumFields() > 0 {
		return formatFields(t, " ")
	}
	return formatType(typed.Of(dataType))
}

// FormatField returns what follows a field's name: its type, and how it is written.
func FormatField(field arrow.Field) string { return formatType(field) }

func formatFields(t *arrow.StructType, separator string) string {
	fields := make([]string, t.NumFields())
	for i, field := range t.Fields() {
		fields[i] = formatName(field.Name) + separator + formatType(field)
		if source := typed.Source(field); source != field.Name {
			fields[i] += " FROM " + formatString(source)
		}
	}
	return strings.Join(fields, ", ")
}

func formatType(field arrow.Field) string {
	text := formatBare(field.Type)
	switch format := typed.Format(field); format {
	case "":
	case typed.JSONFormat:
		text = "JSON"
	case typed.OthersFormat:
		text += " OTHERS"
	default:
		text += " FORMAT " + formatString(format)
	}
	if zone, ok := field.Metadata.GetValue(ZoneKey); ok {
		text += " ZONE " + formatString(zone)
	}
	if encoding := typed.Encoding(field); encoding != "" {
		text += " FORMAT " + formatString(encoding)
	}
	if typed.Truncates(field) {
		text += " TRUNCATE"
	}
	for _, null := range typed.NullIf(field) {
		text += " NULL IF " + formatString(null)
	}
	return text
}

func formatBare(dataType arrow.DataType) string {
	switch t := dataType.(type) {
	case *arrow.StructType:
		return "STRUCT<" + formatFields(t, ": ") + ">"
	case *arrow.MapType:
		return "MAP<" + formatType(t.KeyField()) + ", " + formatType(t.ItemField()) + ">"
	case *arrow.ListType:
		return "ARRAY<" + formatType(t.ElemField()) + ">"
	case *arrow.FixedSizeBinaryType:
		return fmt.Sprintf("BINARY(%d)", t.ByteWidth)
	case arrow.DecimalType:
		if t.ID() == arrow.DECIMAL256 && t.GetPrecision() <= decimal128.MaxPrecision {
			return fmt.Sprintf("DECIMAL256(%d,%d)", t.GetPrecision(), t.GetScale())
		}
		return fmt.Sprintf("DECIMAL(%d,%d)", t.GetPrecision(), t.GetScale())
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return withUnit("TIMESTAMP_NTZ", t.Unit)
		}
		return withUnit("TIMESTAMP", t.Unit)
	case *arrow.Time32Type:
		return withUnit("TIME", t.Unit)
	case *arrow.Time64Type:
		return withUnit("TIME", t.Unit)
	}
	for _, plain := range plainTypes {
		if plain.dataType.ID() == dataType.ID() {
			return plain.names[0]
		}
	}
	return dataType.String()
}

func withUnit(name string, unit arrow.TimeUnit) string {
	if unit == arrow.Microsecond {
		return name
	}
	return fmt.Sprintf("%s(%d)", name, digitsPerUnit*int(unit))
}

func formatName(name string) string {
	needsQuotes := func(r rune) bool { return r > unicode.MaxASCII || !isWordRune(r) }
	switch {
	case !isPrintable(name):
		return strconv.Quote(name) // backticks have no escapes, and a terminal would obey controls
	case name == "", unicode.IsDigit(rune(name[0])), strings.ContainsFunc(name, needsQuotes):
		return "`" + strings.ReplaceAll(name, "`", "``") + "`"
	}
	return name
}

func formatString(text string) string {
	if !isPrintable(text) || strings.ContainsAny(text, `'\`) {
		return strconv.Quote(text)
	}
	return "'" + text + "'"
}

func isPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) || r == unicode.ReplacementChar })
}
