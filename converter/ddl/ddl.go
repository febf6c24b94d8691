// Package ddl converts between Arrow types and Spark's DDL, such as
//
//	id BIGINT, at TIMESTAMP FORMAT 'epoch_millis', tags ARRAY<STRING>
//
// It extends Spark's syntax to every type that a decoder emits. docs/json.md
// has the grammar.
package ddl

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/typed"
)

// The keys of the field metadata that holds what an Arrow type cannot say. Set
// them to say the same in a schema that is built in Go.
const (
	// FormatKey is the FORMAT of a date, time or timestamp: "epoch_millis" and its
	// like, or a pattern. It is "json" for the type JSON, and "others" for OTHERS.
	FormatKey = typed.FormatKey
	// ZoneKey is a timestamp's ZONE, for text that has no offset.
	ZoneKey = typed.ZoneKey
	// SourceKey is a field's FROM: its name in the records, if that is another.
	SourceKey = typed.SourceKey
	// EncodingKey is FORMAT "json", "hex" or "base64": the records have a string that holds the value so.
	EncodingKey = typed.EncodingKey
	// NullIfKey is the texts after NULL IF, as a JSON array.
	NullIfKey = typed.NullIfKey
	// TruncateKey is "true" for TRUNCATE.
	TruncateKey = typed.TruncateKey
)

// Error is a mistake in DDL. Lines and columns count from 1.
type Error struct {
	Line, Column int
	Reason       string
}

func (e *Error) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Reason)
}

// plainTypes take no arguments. The first name is the one that is printed.
var plainTypes = []struct {
	dataType arrow.DataType
	names    []string
}{
	{arrow.FixedWidthTypes.Boolean, []string{"BOOLEAN", "BOOL"}},
	{arrow.PrimitiveTypes.Int8, []string{"TINYINT", "BYTE"}},
	{arrow.PrimitiveTypes.Int16, []string{"SMALLINT", "SHORT"}},
	{arrow.PrimitiveTypes.Int32, []string{"INT", "INTEGER"}},
	{arrow.PrimitiveTypes.Int64, []string{"BIGINT", "LONG"}},
	{arrow.PrimitiveTypes.Uint8, []string{"UTINYINT"}},
	{arrow.PrimitiveTypes.Uint16, []string{"USMALLINT"}},
	{arrow.PrimitiveTypes.Uint32, []string{"UINTEGER", "UINT"}},
	{arrow.PrimitiveTypes.Uint64, []string{"UBIGINT"}},
	{arrow.PrimitiveTypes.Float32, []string{"FLOAT", "REAL"}},
	{arrow.PrimitiveTypes.Float64, []string{"DOUBLE"}},
	{arrow.BinaryTypes.String, []string{"STRING", "TEXT"}},
	{arrow.BinaryTypes.Binary, []string{"BINARY"}},
	{arrow.FixedWidthTypes.Date32, []string{"DATE"}},
	{arrow.Null, []string{"VOID"}},
}

// digitsPerUnit is the decimal places of a second between one [arrow.TimeUnit] and the next.
const digitsPerUnit = 3
