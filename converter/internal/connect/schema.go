package connect

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/evolve"
	"github.com/karrow-go/karrow/converter/internal/logical"
	"github.com/karrow-go/karrow/converter/internal/typed"
)

const maxSchemaBytes = 4 << 20

// schema is one type, as Connect's JsonConverter writes it. Annotations may be of any kind.
type schema struct {
	Type       string    `json:"type"`
	Field      *string   `json:"field"`
	Fields     []*schema `json:"fields"`
	Items      *schema   `json:"items"`
	Keys       *schema   `json:"keys"`
	Values     *schema   `json:"values"`
	Name       any       `json:"name"`
	Parameters any       `json:"parameters"`
}

var scalars = map[string]struct {
	dataType arrow.DataType
	carrier  logical.Carrier
}{
	"boolean": {arrow.FixedWidthTypes.Boolean, 0},
	"int8":    {arrow.PrimitiveTypes.Int8, 0},
	"int16":   {arrow.PrimitiveTypes.Int16, 0},
	"int32":   {arrow.PrimitiveTypes.Int32, logical.Integer},
	"int64":   {arrow.PrimitiveTypes.Int64, logical.Integer},
	"float":   {arrow.PrimitiveTypes.Float32, 0},
	"double":  {arrow.PrimitiveTypes.Float64, 0},
	"float32": {arrow.PrimitiveTypes.Float32, 0}, // as Debezium's manual has them
	"float64": {arrow.PrimitiveTypes.Float64, 0},
	"bytes":   {arrow.BinaryTypes.Binary, logical.Bytes},
	"string":  {arrow.BinaryTypes.String, logical.Text},
}

// parse gives the type that payloads are written in, with the marks of package logical.
func parse(text []byte) (arrow.Field, error) {
	if len(text) > maxSchemaBytes {
		return arrow.Field{}, fmt.Errorf("it is longer than %d MiB", maxSchemaBytes>>20)
	}
	var root *schema
	if err := json.Unmarshal(text, &root); err != nil {
		return arrow.Field{}, errors.New("it is not made as Kafka Connect's are")
	}
	return root.field(new(typed.ColumnCount), 0)
}

func (s *schema) field(columns *typed.ColumnCount, depth int) (field arrow.Field, err error) {
	if s == nil {
		return field, errors.New("a type is missing")
	}
	if err := columns.Add(depth); err != nil {
		return field, err
	}
	scalar, isScalar := scalars[s.Type]
	carrier := scalar.carrier
	switch {
	case isScalar:
		field = typed.Of(scalar.dataType)
	case s.Type == "struct":
		carrier = logical.Struct
		field, err = s.structField(columns, depth+1)
	case s.Type == "array":
		field, err = s.Items.field(columns, depth+1)
		if err == nil {
			field = typed.ListOf(field)
		}
	case s.Type == "map":
		field, err = s.mapField(columns, depth+2)
	default:
		err = fmt.Errorf("there is no type %.40q", s.Type)
	}
	return logical.Mark(field, logical.FromJSON(s.Name, carrier, s.Parameters)), err
}

func (s *schema) structField(columns *typed.ColumnCount, depth int) (_ arrow.Field, err error) {
	if len(s.Fields) == 0 {
		return typed.Of(arrow.StructOf(evolve.Placeholder)), nil
	}
	fields, taken := make([]arrow.Field, len(s.Fields)), map[string]bool{}
	for i, child := range s.Fields {
		if child == nil || child.Field == nil || taken[*child.Field] {
			return arrow.Field{}, errors.New("a field has no name, or that of another")
		}
		fields[i], err = child.field(columns, depth)
		if err != nil {
			return arrow.Field{}, typed.InField(err, *child.Field)
		}
		fields[i].Name, taken[*child.Field] = *child.Field, true
	}
	return typed.Of(evolve.StructOf(nil, fields)), nil
}

func (s *schema) mapField(columns *typed.ColumnCount, depth int) (arrow.Field, error) {
	key, err := s.Keys.field(columns, depth)
	if err != nil {
		return key, err
	}
	value, err := s.Values.field(columns, depth)
	if err != nil {
		return value, err
	}
	if arrow.IsNested(key.Type.ID()) { // which few engines take as a key
		key = typed.JSONText()
	}
	return typed.MapOf(key, value), nil
}
