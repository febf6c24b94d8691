package protobuf

import (
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/evolve"
	"github.com/karrow-go/karrow/converter/internal/typed"
)

// Binding decodes messages of one type into one column. Like the column, it
// serves one call at a time.
type Binding struct {
	root *message
	// mismatch is set instead of root if the column cannot hold such messages.
	mismatch          error
	descriptor        protoreflect.MessageDescriptor
	options           BindOptions
	allowance, budget typed.Budget
	json              jsonWriter
}

// BindOptions says how a message meets a column.
type BindOptions struct {
	// Strict fails a record that has a field which the column lacks, with a
	// [converter.NewFieldError]. Otherwise that is skipped.
	Strict bool
	// RecordType is the message whose numbers in the column's metadata count, if any.
	RecordType string
	// Doubt is told of a record that decodes, but may be no such message.
	Doubt func(warning string)
}

// Bind matches a message's fields to the target's, by number or else by name. Fields that
// only the target has are null. A value that its column cannot hold is a bad record.
func Bind(descriptor protoreflect.MessageDescriptor, target *typed.Column, options BindOptions) *Binding {
	b := &Binding{descriptor: descriptor, options: options, allowance: target.Allowance()}
	b.root = b.message(descriptor, target)
	if b.root == nil {
		b.mismatch = mismatch("message "+string(descriptor.FullName()), target)
	}
	return b
}

// Append decodes an unframed message as one row. After an error, the caller
// truncates the column.
func (b *Binding) Append(payload []byte) error {
	if b.root == nil {
		return b.mismatch
	}
	b.budget = b.allowance.For(len(payload))
	err := b.root.merge(payload, 0)
	if err == nil {
		err = b.root.finish()
	}
	if err != nil {
		b.root.forget()
		return err
	}
	if len(payload) > 0 && !b.root.startsAsUsual(payload) {
		return b.examine(payload)
	}
	return nil
}

func mismatch(what string, target *typed.Column) error {
	return fmt.Errorf("%s does not fit a column of type %s", what, target.Type)
}

// message returns nil if the column cannot hold the message.
func (b *Binding) message(descriptor protoreflect.MessageDescriptor, column *typed.Column) *message {
	m := &message{binding: b, column: column, shape: shapeOf(descriptor)}
	switch {
	case column.ID == arrow.STRUCT && m.shape != structShape && b.options.Strict && !sharesNames(descriptor, column):
		return nil // An older version has a message of its own there, and no survey would add these fields.
	case column.ID == arrow.STRUCT:
		m.shape = structShape
		m.bindStruct(descriptor)
	case m.shape == wrapperShape:
		m.add(b.field(descriptor.Fields().Get(0), column))
	case column.ID == arrow.BINARY:
		m.shape = encodedShape
	case m.shape == timestampShape && column.ID == arrow.TIMESTAMP:
		m.nanosPerTick = int64(column.Type.(*arrow.TimestampType).Unit.Multiplier())
		m.ticksPerSecond = nanosPerSecond / m.nanosPerTick
	case m.shape == durationShape && arrow.TypeEqual(column.Type, durationType):
	case m.shape >= jsonObjectShape && column.ID == arrow.STRING:
	default:
		return nil
	}
	return m
}

// sharesNames reports whether a struct has all of a message's fields.
func sharesNames(descriptor protoreflect.MessageDescriptor, column *typed.Column) bool {
	shared := 0
	for _, child := range column.Children {
		if descriptor.Fields().ByName(protoreflect.Name(typed.Source(child.Field))) != nil {
			shared++
		}
	}
	return shared == descriptor.Fields().Len()
}

func (m *message) bindStruct(descriptor protoreflect.MessageDescriptor) {
	fields := make([]arrow.Field, descriptor.Fields().Len()+1)
	for i := range descriptor.Fields().Len() {
		fieldDescriptor := descriptor.Fields().Get(i)
		fields[i] = numbered(arrow.Field{Name: string(fieldDescriptor.Name())}, fieldDescriptor, m.binding.options.RecordType)
	}
	fields[len(fields)-1].Name = presentField
	columns := make([]*typed.Column, len(fields))
	for i, match := range evolve.MatchNumbers(fields, m.column.Type.(*arrow.StructType).Fields(), !m.binding.options.Strict) {
		if match >= 0 {
			columns[i] = m.column.Children[match]
		}
	}
	choices := make([]oneof, descriptor.Oneofs().Len())
	for i := range descriptor.Fields().Len() {
		fieldDescriptor := descriptor.Fields().Get(i)
		name := string(fieldDescriptor.Name())
		f := m.bindField(fieldDescriptor, columns[i])
		f.name = name
		if group := fieldDescriptor.ContainingOneof(); group != nil && group.Fields().Len() > 1 {
			f.oneof = &choices[group.Index()]
		}
		m.add(f)
	}
	if column := columns[len(columns)-1]; column != nil && column.ID == arrow.BOOL {
		m.fields = append(m.fields, &field{column: column, ending: endDefault, scalar: scalar{op: opBool}, defaultBits: 1})
	}
	m.oneofs = choices
}

// bindField binds a field of a struct. Its column is nil if the struct lacks it.
func (m *message) bindField(descriptor protoreflect.FieldDescriptor, column *typed.Column) *field {
	if column != nil && !column.Unneeded {
		return m.binding.field(descriptor, column)
	}
	skipped := &field{number: descriptor.Number(), wireType: wireTypeOf(descriptor.Kind())}
	if column == nil && m.binding.options.Strict && m.column.Misses(string(descriptor.Name())) {
		skipped.refusal = &converter.NewFieldError{}
	}
	return skipped
}

func (b *Binding) field(descriptor protoreflect.FieldDescriptor, column *typed.Column) *field {
	f := &field{number: descriptor.Number(), wireType: wireTypeOf(descriptor.Kind()), column: column, element: column}
	switch {
	case descriptor.IsMap() && column.ID == arrow.MAP:
		f.repeated, f.ending, f.op, f.element = true, endMap, opMessage, column.Children[0]
		f.message = b.entry(descriptor, column)
		return f
	case descriptor.IsList() && column.ID == arrow.LIST:
		f.repeated, f.ending, f.element = true, endList, column.Children[0]
	case descriptor.Cardinality() == protoreflect.Repeated:
		f.refusal = mismatch("a repeated field", column)
		return f
	}

	switch {
	case b.bindMeaning(f, descriptor):
	case descriptor.Message() != nil:
		f.message = b.message(descriptor.Message(), f.element)
		if f.message != nil {
			f.op = opMessage
		}
	default:
		f.scalar = newScalar(descriptor, f.element)
		f.op = f.scalar.op
	}
	switch {
	case f.op == opNone:
		f.refusal = mismatch("a value of type "+descriptor.Kind().String(), f.element)
	case f.repeated:
	case descriptor.Cardinality() == protoreflect.Required:
		f.ending = endRequired
	case descriptor.ContainingMessage().IsMapEntry(), !descriptor.HasPresence(),
		descriptor.HasDefault() && descriptor.ContainingOneof() == nil:
		f.setDefault(descriptor)
	}
	return f
}

func (b *Binding) entry(descriptor protoreflect.FieldDescriptor, column *typed.Column) *message {
	m := &message{binding: b, column: column.Children[0], shape: wrapperShape}
	key := b.field(descriptor.MapKey(), column.Children[0])
	if key.refusal != nil {
		key.ending = endRequired // A map's key cannot be null.
	}
	m.add(key)
	m.add(b.field(descriptor.MapValue(), column.Children[1]))
	return m
}

// setDefault keeps the value of an absent field as it would be on the wire.
func (f *field) setDefault(descriptor protoreflect.FieldDescriptor) {
	f.ending = endDefault
	if f.message != nil {
		return
	}
	switch value := descriptor.Default(); descriptor.Kind() {
	case protoreflect.StringKind:
		f.defaultBytes = []byte(value.String())
	case protoreflect.BytesKind:
		f.defaultBytes = value.Bytes()
	case protoreflect.BoolKind:
		f.defaultBits = protowire.EncodeBool(value.Bool())
	case protoreflect.EnumKind:
		f.defaultBits = uint64(value.Enum())
	case protoreflect.FloatKind:
		f.defaultBits = uint64(math.Float32bits(float32(value.Float())))
	case protoreflect.DoubleKind:
		f.defaultBits = math.Float64bits(value.Float())
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		f.defaultBits = protowire.EncodeZigZag(value.Int())
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		f.defaultBits = value.Uint()
	default:
		f.defaultBits = uint64(value.Int())
	}
}

// maxListedNumber bounds the tables that are indexed by a field's or an enum's number.
const maxListedNumber = 255

func (m *message) add(f *field) {
	if f.op != opNone {
		f.tag = protowire.EncodeTag(f.number, f.wireType)
	}
	nullByItself := m.shape == structShape && f.ending == endNull && f.message == nil
	if f.column != nil && !nullByItself {
		m.fields = append(m.fields, f)
	}
	if f.number > maxListedNumber {
		if m.highNumbered == nil {
			m.highNumbered = map[protowire.Number]*field{}
		}
		m.highNumbered[f.number] = f
		return
	}
	if missing := int(f.number) + 1 - len(m.numbered); missing > 0 {
		m.numbered = slices.Concat(m.numbered, make([]*field, missing))
	}
	m.numbered[f.number] = f
}

func wireTypeOf(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	}
	return protowire.VarintType
}
