package protobuf

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karrow-go/karrow/converter/internal/jsondecode"
	"github.com/karrow-go/karrow/converter/internal/logical"
	"github.com/karrow-go/karrow/converter/internal/typed"
)

// The numbers of Confluent's option field_meta, and of its map of parameters.
const fieldMeta, metaParams = 1088, 2

// connectType is a field's logical type of Kafka Connect's or Debezium's, or the zero one.
func connectType(field protoreflect.FieldDescriptor) logical.Type {
	parameters := parametersOf(field)
	name, carrier := parameters["connect.name"], logical.Integer
	switch field.Kind() {
	case protoreflect.MessageKind:
		carrier = logical.Struct
		if field.Message().Name() == "VariableScaleDecimal" {
			name = logical.VariableDecimalName
		}
		if own := logical.Of(string(field.Message().FullName()), carrier, parameters); own.Name != "" {
			return own
		}
	case protoreflect.StringKind:
		carrier = logical.Text
	case protoreflect.BytesKind:
		carrier = logical.Bytes
	case protoreflect.GroupKind, protoreflect.BoolKind, protoreflect.EnumKind, protoreflect.FloatKind, protoreflect.DoubleKind:
		carrier = 0
	}
	return logical.Of(name, carrier, parameters)
}

// parametersOf reads the option as it is encoded, since a descriptor set need not have its definition.
func parametersOf(field protoreflect.FieldDescriptor) map[string]string {
	options, err := proto.Marshal(field.Options())
	if err != nil || len(options) == 0 {
		return nil
	}
	parameters := map[string]string{}
	for _, meta := range valuesOf(options, fieldMeta) {
		for _, entry := range valuesOf(meta.bytes, metaParams) {
			parameters[string(lastOf(entry.bytes, 1).bytes)] = string(lastOf(entry.bytes, 2).bytes)
		}
	}
	return parameters
}

// valuesOf stops at what is malformed.
func valuesOf(message []byte, number protowire.Number) (values []wireField) {
	_ = eachField(message, func(f wireField) error {
		if f.number == number {
			values = append(values, f)
		}
		return nil
	})
	return values
}

// lastOf has the number 0 if there is none.
func lastOf(message []byte, number protowire.Number) (last wireField) {
	_ = eachField(message, func(f wireField) error {
		if f.number == number {
			last = f
		}
		return nil
	})
	return last
}

// HasConnectTypes reports whether a message holds a logical type that only Connect's converter would write.
func HasConnectTypes(message protoreflect.MessageDescriptor) bool {
	return nameSet{}.findsConnectType(message)
}

func (s nameSet) findsConnectType(message protoreflect.MessageDescriptor) bool {
	if message == nil || s[message.FullName()] {
		return false
	}
	s[message.FullName()] = true
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		isGoogles := field.Message() != nil && field.Message().FullName().Parent() == "google.type"
		if !isGoogles && connectType(field).Name != "" || s.findsConnectType(field.Message()) {
			return true
		}
	}
	return false
}

// bindMeaning reads a field by its logical type, or by what DDL says of the column's strings.
// It reports false where neither applies.
func (b *Binding) bindMeaning(f *field, descriptor protoreflect.FieldDescriptor) bool {
	column := f.element
	var put func([]byte) error
	switch to := connectType(descriptor).WriterTo(column); {
	case to == nil && descriptor.Kind() == protoreflect.StringKind:
		put = jsondecode.BindText(column)
	case to == nil:
	case descriptor.Message() != nil:
		put = func(encoded []byte) error { return appendParts(to, descriptor.Message(), encoded) }
	case f.wireType == protowire.BytesType:
		put = to.Bytes
	default:
		f.scalar = scalar{op: opLogical, kind: descriptor.Kind(), logical: to}
		f.op = opLogical
		return true
	}
	if put == nil {
		return false
	}
	f.op, f.message = opMessage, &message{binding: b, column: column, shape: partsShape, put: put}
	if descriptor.Message() == nil {
		f.message.shape, f.message.put = textShape, unlessEmpty(column, put)
	}
	return true
}

// unlessEmpty is for a text or bytes, of which Protobuf writes an empty one and none alike.
func unlessEmpty(column *typed.Column, put func([]byte) error) func([]byte) error {
	return func(value []byte) error {
		if len(value) == 0 {
			column.AppendNull()
			return nil
		}
		return put(value)
	}
}

func appendParts(to *logical.Writer, message protoreflect.MessageDescriptor, encoded []byte) error {
	var parts logical.Parts
	err := eachField(encoded, func(f wireField) error {
		descriptor := message.Fields().ByNumber(f.number)
		switch {
		case descriptor == nil:
		case f.wireType != wireTypeOf(descriptor.Kind()):
			return errBadTag
		case f.wireType == protowire.BytesType:
			parts.SetBytes(string(descriptor.Name()), f.bytes)
		default:
			parts.SetInteger(string(descriptor.Name()), (&scalar{kind: descriptor.Kind()}).integer(f.bits))
		}
		return nil
	})
	if err != nil {
		return err
	}
	parts.DefaultToZero()
	return to.Struct(&parts)
}
