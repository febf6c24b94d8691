// Package cdc has what the formats share of reading Debezium's change events. Each rewrites an
// envelope into a flat record of its own encoding, which is then surveyed and decoded as any other.
package cdc

import (
	"cmp"
	"crypto/md5" //nolint:gosec // It is how Debezium makes its UUID.
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/discreet"
	"github.com/karrow-go/karrow/internal/base/jsontext"
)

// The fields of an envelope. Its source has a Millis too.
const (
	Before = "before"
	After  = "after"
	Op     = "op"
	Source = "source"
	Millis = "ts_ms"
)

// updateField has MongoDB's description of an update that comes without its document.
const updateField = "cdc_update"

// The faults of a record or of its schema.
var (
	ErrNoEnvelope = discreet.New("the record is no change event of Debezium's, which has an op, and a row in after or before")
	ErrRowsDiffer = discreet.New("the change event's before and after are of different types")

	errUnknownOp = discreet.New("the change event's op is none of r, c, u, d, t and m")
	errNoRow     = discreet.New("the change event is an insert without a row in after")
)

// ours are the added fields, in their order.
var ours = []string{converter.CDCOp, converter.CDCTime, converter.CDCSource, converter.CDCUnchanged, updateField}

// CheckName refuses a table's field that one of ours would replace.
func CheckName(name string) error {
	if strings.HasPrefix(name, "cdc_") && slices.Contains(ours, name) {
		return discreet.New("the table has a column " + name + ", which is a name that karrow gives to a change event's own")
	}
	return nil
}

// RowOf names the field that has an event's row, or none. If an update lacks it, all is unchanged.
func RowOf(op []byte, hasAfter bool) (field string, allUnchanged bool, _ error) {
	switch string(op) {
	case "":
		return "", false, ErrNoEnvelope
	case "r", "c":
		if !hasAfter {
			return "", false, errNoRow
		}
		return After, false, nil
	case "u":
		return After, !hasAfter, nil
	case "d":
		return Before, false, nil
	case "t", "m":
		return "", false, nil
	}
	return "", false, errUnknownOp
}

// Texts lists the strings that stand for a missing value: the placeholder itself, its bytes as
// connectors spell those, the UUID that is made from it, and an hstore of it as JSON.
func Texts(placeholder string) []string {
	raw := []byte(placeholder)
	id := md5.Sum(raw) //nolint:gosec // as above
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	return []string{
		placeholder, base64.StdEncoding.EncodeToString(raw), base64.URLEncoding.EncodeToString(raw), hex.EncodeToString(raw),
		fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
		fmt.Sprintf("{%s:%[1]s}", jsontext.AppendString(nil, placeholder)),
	}
}

// Flatten rewrites an envelope. It serves one call at a time, and its result lasts until the next.
type Flatten func(envelope []byte) ([]byte, error)

// Appender adds one row to a column.
type Appender interface{ Append(payload []byte) error }

// Into gives an appender of envelopes, for one of flat records.
func (f Flatten) Into(flat Appender) Appender { return flattening{f, flat} }

type flattening struct {
	flatten Flatten
	flat    Appender
}

func (f flattening) Append(envelope []byte) error {
	flat, err := f.flatten(envelope)
	if err != nil {
		return err
	}
	return f.flat.Append(flat)
}

func named(name string, dataType arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: dataType, Nullable: true}
}

// withOurs adds those of our fields that a row lacks. Without a type, the source is left to inference.
func withOurs(row []arrow.Field, source arrow.DataType) arrow.DataType {
	for _, field := range []arrow.Field{
		named(converter.CDCOp, arrow.BinaryTypes.String),
		named(converter.CDCTime, arrow.FixedWidthTypes.Timestamp_ms),
		named(converter.CDCSource, source),
		named(converter.CDCUnchanged, arrow.ListOf(arrow.BinaryTypes.String)),
	} {
		if field.Type != nil && !slices.ContainsFunc(row, func(given arrow.Field) bool { return given.Name == field.Name }) {
			row = append(row, field)
		}
	}
	return arrow.StructOf(row...)
}

// Bare is what is known of a flat record whose envelope has no schema.
func Bare() arrow.Field { return typed.Of(withOurs(nil, nil)) }

// FlatField is the flat record's type for an envelope's. If the row is a
// document in a string, as MongoDB's is, it has only our fields.
func FlatField(envelope arrow.Field) (flat arrow.Field, isDocument bool, _ error) {
	t, isStruct := envelope.Type.(*arrow.StructType)
	if !isStruct {
		return flat, false, ErrNoEnvelope
	}
	if _, hasOp := t.FieldByName(Op); !hasOp {
		return flat, false, ErrNoEnvelope
	}
	source, _ := t.FieldByName(Source)
	after, hasAfter := t.FieldByName(After)
	row, isRow := after.Type.(*arrow.StructType)
	if !isRow {
		return typed.Of(withOurs(nil, source.Type)), hasAfter, nil
	}
	for _, field := range row.Fields() {
		if err := CheckName(field.Name); err != nil {
			return flat, false, err
		}
	}
	return typed.Of(withOurs(row.Fields(), source.Type)), false, nil
}

// usualSource has the fields that mean the same to all connectors.
var usualSource = arrow.StructOf(
	named("connector", arrow.BinaryTypes.String), named("name", arrow.BinaryTypes.String), named(Millis, arrow.PrimitiveTypes.Int64),
	named("db", arrow.BinaryTypes.String), named("schema", arrow.BinaryTypes.String), named("table", arrow.BinaryTypes.String),
	named("collection", arrow.BinaryTypes.String), named("lsn", arrow.PrimitiveTypes.Int64),
)

var envelopeNames = []string{Before, After, Op, Source, Millis, "ts_us", "ts_ns", "transaction", "updateDescription"}

// Declared is the flat record's type for one that a user gave: a table's or, by its names, an envelope's.
func Declared(given arrow.DataType) (arrow.DataType, error) {
	t, isStruct := given.(*arrow.StructType)
	if !isStruct {
		return nil, fmt.Errorf("the type for change events is %v, and not the fields of a table", given)
	}
	after, _ := t.FieldByName(After)
	row, hasRow := after.Type.(*arrow.StructType)
	isTables := func(field arrow.Field) bool { return !slices.Contains(envelopeNames, field.Name) }
	if !hasRow || slices.ContainsFunc(t.Fields(), isTables) {
		return withOurs(t.Fields(), usualSource), nil
	}
	source, _ := t.FieldByName(Source)
	return withOurs(row.Fields(), cmp.Or[arrow.DataType](source.Type, usualSource)), nil
}

// Arrange puts the table's new fields before ours. The known ones, which come first, stay as they are.
func Arrange(known, learnt arrow.DataType) arrow.DataType {
	t, isStruct := learnt.(*arrow.StructType)
	if !isStruct {
		return learnt
	}
	fields := t.Fields()
	added := fields
	if stored, ok := known.(*arrow.StructType); ok {
		added = fields[stored.NumFields():]
	}
	slices.SortStableFunc(added, func(a, b arrow.Field) int { return slices.Index(ours, a.Name) - slices.Index(ours, b.Name) })
	return arrow.StructOf(fields...)
}
