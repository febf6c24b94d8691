package typed

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
)

// Field metadata that says what an Arrow type cannot. Package ddl documents the keys.
const (
	FormatKey   = "karrow.format"
	ZoneKey     = "karrow.zone"
	SourceKey   = "karrow.source"
	EncodingKey = "karrow.encoding"
	NullIfKey   = "karrow.nullIf"
	TruncateKey = "karrow.truncate"
	// RecordEncodingKey is the EncodingKey of a whole record, which has no field. Its first field has it.
	RecordEncodingKey = "karrow.recordEncoding"

	// The values of an EncodingKey, beside JSONFormat.
	HexEncoding    = "hex"
	Base64Encoding = "base64"

	// JSONFormat marks a utf8 column of JSON text.
	JSONFormat = "json"
	// OthersFormat marks the map that collects the fields which its struct lacks.
	OthersFormat = "others"
)

// Format is the field's [FormatKey], or "".
func Format(field arrow.Field) string {
	format, _ := field.Metadata.GetValue(FormatKey)
	return format
}

// Encoding is the field's [EncodingKey], or "".
func Encoding(field arrow.Field) string {
	encoding, _ := field.Metadata.GetValue(EncodingKey)
	return encoding
}

// RecordEncoding is a type's [RecordEncodingKey], or "".
func RecordEncoding(dataType arrow.DataType) (encoding string) {
	if t, isStruct := dataType.(*arrow.StructType); isStruct && t.NumFields() > 0 {
		encoding, _ = t.Field(0).Metadata.GetValue(RecordEncodingKey)
	}
	return encoding
}

// CheckEncoding refuses an encoding that the field's type has no meaning for.
func CheckEncoding(field arrow.Field) error {
	id := field.Type.ID()
	holdsBytes := id == arrow.STRING || id == arrow.BINARY || id == arrow.FIXED_SIZE_BINARY || arrow.IsDecimal(id) || arrow.IsNested(id)
	switch encoding := Encoding(field); {
	case encoding == "", encoding == JSONFormat:
	case encoding != HexEncoding && encoding != Base64Encoding:
		return fmt.Errorf("unknown encoding %q: use json, hex or base64", encoding)
	case !holdsBytes:
		return fmt.Errorf("FORMAT '%s' applies only to bytes, text, decimals, and JSON in nested types", encoding)
	}
	return nil
}

// NullIf lists the texts that stand for null in a field.
func NullIf(field arrow.Field) (texts []string) {
	if list, ok := field.Metadata.GetValue(NullIfKey); !ok || json.Unmarshal([]byte(list), &texts) != nil {
		return nil
	}
	return texts
}

// Truncates reports whether a field drops the digits that it has no room for.
func Truncates(field arrow.Field) bool {
	value, _ := field.Metadata.GetValue(TruncateKey)
	return value == "true"
}

// Source is the name that the records have for a field.
func Source(field arrow.Field) string {
	if source, ok := field.Metadata.GetValue(SourceKey); ok {
		return source
	}
	return field.Name
}

// With returns the field with one more item of metadata, or that item replaced.
func With(field arrow.Field, key, value string) arrow.Field {
	items := field.Metadata.ToMap()
	items[key] = value
	field.Metadata = arrow.MetadataFrom(items)
	return field
}

// Of returns a nameless nullable field.
func Of(dataType arrow.DataType) arrow.Field { return arrow.Field{Type: dataType, Nullable: true} }

// Decimal returns the narrowest type of decimal that has so many digits.
func Decimal(precision, scale int32) arrow.DataType {
	if precision <= decimal128.MaxPrecision {
		return &arrow.Decimal128Type{Precision: precision, Scale: scale}
	}
	return &arrow.Decimal256Type{Precision: precision, Scale: scale}
}

// JSONText returns a nameless field of JSON text.
func JSONText() arrow.Field { return With(Of(arrow.BinaryTypes.String), FormatKey, JSONFormat) }

// Others returns a field that collects those which its struct lacks.
func Others() arrow.Field {
	field := With(MapOf(Of(arrow.BinaryTypes.String), JSONText()), FormatKey, OthersFormat)
	field.Name = "_others"
	return field
}

// ListOf returns a nameless list, whose elements keep their metadata.
func ListOf(element arrow.Field) arrow.Field {
	element.Name, element.Nullable = "item", true
	return Of(arrow.ListOfField(element))
}

// MapOf returns a nameless map, whose keys and values keep their metadata.
func MapOf(key, value arrow.Field) arrow.Field {
	return Of(arrow.MapOfWithMetadata(key.Type, key.Metadata, value.Type, value.Metadata))
}

// Names hands out the column names of one struct, distinct even to SQL engines
// that ignore case.
type Names map[string]struct{}

// Take claims a name, and reports whether it was free.
func (n Names) Take(name string) bool {
	folded := strings.ToLower(name)
	_, taken := n[folded]
	n[folded] = struct{}{}
	return !taken && name != ""
}

// Distinct claims the fields' names, and numbers those that are not free, in
// place. Their [Source] stays.
func (n Names) Distinct(fields []arrow.Field) []arrow.Field {
	var clashing []int
	for i, field := range fields {
		if !n.Take(field.Name) {
			clashing = append(clashing, i)
		}
	}
	for _, i := range clashing {
		fields[i] = n.rename(fields[i])
	}
	return fields
}

// rename returns field, whose name was not free, under the first numbered name
// that is. Its [Source] stays.
func (n Names) rename(field arrow.Field) arrow.Field {
	for number := 2; ; number++ {
		if name := Source(field) + "_" + strconv.Itoa(number); n.Take(name) {
			if Format(field) != OthersFormat {
				field = With(field, SourceKey, Source(field))
			}
			field.Name = name
			return field
		}
	}
}

// Retyped returns a field in which change has been applied to each one that has no children.
func Retyped(field arrow.Field, change func(arrow.Field) arrow.DataType) arrow.Field {
	switch t := field.Type.(type) {
	case *arrow.StructType:
		children := t.Fields()
		for i, child := range children {
			children[i] = Retyped(child, change)
		}
		field.Type = arrow.StructOf(children...)
	case *arrow.MapType:
		field.Type = MapOf(t.KeyField(), Retyped(t.ItemField(), change)).Type
	case *arrow.ListType:
		field.Type = arrow.ListOfField(Retyped(t.ElemField(), change))
	default:
		field.Type = change(field)
	}
	return field
}

// IntegerRange is the least and the most that a type of integer holds.
func IntegerRange(t arrow.DataType) (least int64, most uint64) {
	most = math.MaxUint64 >> (64 - t.(arrow.FixedWidthDataType).BitWidth())
	if arrow.IsSignedInteger(t.ID()) {
		return -int64(most>>1) - 1, most >> 1
	}
	return 0, most
}
