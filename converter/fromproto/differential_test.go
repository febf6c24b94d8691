package fromproto_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/karrow-go/karrow/converter/fromproto"
	"github.com/karrow-go/karrow/internal/testkit/testdecode"
)

type generator struct{ *rand.Rand }

func (g generator) fill(message protoreflect.Message, depth int) {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		switch {
		case field.Cardinality() != protoreflect.Required && (g.IntN(3) == 0 || depth > 6):
		case field.IsMap():
			entries := message.Mutable(field).Map()
			for range g.count(depth) {
				entries.Set(g.scalar(field.MapKey()).MapKey(), g.value(field.MapValue(), entries.NewValue(), depth))
			}
		case field.IsList():
			list := message.Mutable(field).List()
			for range g.count(depth) {
				list.Append(g.value(field, list.NewElement(), depth))
			}
		default:
			message.Set(field, g.value(field, message.NewField(field), depth))
		}
	}
}

func (g generator) count(depth int) int {
	if depth < 2 && g.IntN(8) == 0 {
		return 12
	}
	return g.IntN(3)
}

func (g generator) value(field protoreflect.FieldDescriptor, empty protoreflect.Value, depth int) protoreflect.Value {
	if field.Message() == nil {
		return g.scalar(field)
	}
	g.fill(empty.Message(), depth+1+g.IntN(2))
	return empty
}

func (g generator) scalar(field protoreflect.FieldDescriptor) protoreflect.Value {
	bits := g.Uint64() >> g.IntN(65)
	if g.IntN(3) == 0 {
		bits = ^bits
	}
	text := []string{"", "a", "b", "seven b", "eight by", "nine byte", "é", "a longer text that ends in ü", "\"\\\n", string(make([]byte, 200))}[g.IntN(10)]
	switch field.Name() {
	case "seconds":
		return protoreflect.ValueOf(int64(int32(bits)))
	case "nanos":
		return protoreflect.ValueOf(int32(bits % 1e9))
	}
	switch field.Kind() {
	case protoreflect.BoolKind:
		return protoreflect.ValueOf(bits%2 == 0)
	case protoreflect.EnumKind:
		return protoreflect.ValueOf([]protoreflect.EnumNumber{0, 1, -1, 1000, 7}[bits%5])
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return protoreflect.ValueOf(int32(bits))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return protoreflect.ValueOf(uint32(bits))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return protoreflect.ValueOf(bits)
	case protoreflect.FloatKind:
		return protoreflect.ValueOf(math.Float32frombits(g.Uint32()))
	case protoreflect.DoubleKind:
		return protoreflect.ValueOf(math.Float64frombits(g.Uint64()))
	case protoreflect.StringKind:
		return protoreflect.ValueOf(text)
	case protoreflect.BytesKind:
		return protoreflect.ValueOf([]byte(text + "\xff"))
	}
	return protoreflect.ValueOf(int64(bits))
}

// record joins up to three messages, so that fields repeat and interleave.
func (g generator) record(t testing.TB, descriptor protoreflect.MessageDescriptor) []byte {
	record := []byte{}
	for range 1 + g.IntN(3) {
		message := dynamicpb.NewMessage(descriptor)
		g.fill(message, 0)
		record = append(record, marshal(t, message)...)
	}
	return record
}

// A comparison checks a cell against what dynamicpb has read.
type comparison struct{ *testing.T }

func (c comparison) message(want protoreflect.Message, dataType arrow.DataType, got any) {
	descriptor := want.Descriptor()
	fields := descriptor.Fields()
	switch name := descriptor.Name(); {
	case dataType.ID() == arrow.STRUCT:
		for i := range fields.Len() {
			column := dataType.(*arrow.StructType).Field(i)
			c.field(want, fields.Get(i), column.Type, got.(object)[column.Name])
		}
	case name == "Timestamp" || name == "Duration":
		nanos := new(big.Int).Mul(big.NewInt(want.Get(fields.Get(0)).Int()), big.NewInt(1e9))
		require.Equal(c, nanos.Add(nanos, big.NewInt(want.Get(fields.Get(1)).Int())).String(), got)
	case name == "Struct" || name == "Value" || name == "ListValue":
		encoded, value := marshal(c, want.Interface()), new(structpb.Value)
		if name != "Value" {
			encoded = inField(map[protoreflect.Name]protoreflect.FieldNumber{"Struct": 5, "ListValue": 6}[name], encoded)
		}
		require.NoError(c, proto.Unmarshal(encoded, value))
		text, err := json.Marshal(value.AsInterface())
		require.NoError(c, err)
		require.JSONEq(c, string(text), got.(string))
	case descriptor.ParentFile().Path() == "google/protobuf/wrappers.proto":
		c.value(fields.Get(0), want.Get(fields.Get(0)), dataType, got)
	default: // where recursion ends
		rest := dynamicpb.NewMessage(descriptor)
		require.NoError(c, proto.Unmarshal([]byte(got.(string)), rest))
		require.Equal(c, marshal(c, want.Interface()), marshal(c, rest))
	}
}

func (c comparison) field(parent protoreflect.Message, field protoreflect.FieldDescriptor, dataType arrow.DataType, got any) {
	switch want := parent.Get(field); {
	case field.IsMap():
		require.Len(c, got, want.Map().Len(), field.FullName())
		for key, value := range want.Map().Range {
			c.value(field.MapValue(), value, dataType.(*arrow.MapType).ItemType(), got.(object)[key.String()])
		}
	case field.IsList():
		require.Len(c, got, want.List().Len(), field.FullName())
		for i, element := range got.([]any) {
			c.value(field, want.List().Get(i), dataType.(*arrow.ListType).Elem(), element)
		}
	case field.HasPresence() && !parent.Has(field) && !field.HasDefault():
		require.Nil(c, got, field.FullName())
	default:
		c.value(field, want, dataType, got)
	}
}

func (c comparison) value(field protoreflect.FieldDescriptor, want protoreflect.Value, dataType arrow.DataType, got any) {
	require.NotNil(c, got, field.FullName())
	var text string
	switch v := want.Interface().(type) {
	case protoreflect.Message:
		c.message(v, dataType, got)
		return
	case []byte:
		text = string(v)
	case protoreflect.EnumNumber:
		if text = fmt.Sprint(v); field.Enum().Values().ByNumber(v) != nil {
			text = string(field.Enum().Values().ByNumber(v).Name())
		}
	default:
		text = fmt.Sprint(v)
	}
	require.Equal(c, text, got, field.FullName())
}

// stricter matches the refusals of what dynamicpb lets pass.
var stricter = regexp.MustCompile(`wire type|32 bits|valid Timestamp|valid Duration|outside the years|UTF-8|levels deep|required field|invalid field tag`)

func unmarshals(record []byte, message proto.Message) (ok bool) {
	defer func() { _ = recover() }() // dynamicpb panics on some damaged map entries.
	return proto.Unmarshal(record, message) == nil
}

// agree compares whatever both sides accept, and returns how many records that was.
func agree(t *testing.T, s subject, records ...[]byte) (compared int) {
	column, rejects := s.decode(t, records...)
	refusals := map[int]error{}
	for _, reject := range rejects {
		refusals[reject.Row] = reject.Err
	}
	for row, record := range records {
		want := dynamicpb.NewMessage(s.message)
		switch {
		case !unmarshals(record, want): // The fault may be in bytes that we keep or drop unread.
		case refusals[row] != nil:
			require.Regexp(t, stricter, refusals[row].Error(), "%x", record)
		default:
			comparison{t}.message(want, s.Type(), cell(column, row))
			compared++
		}
	}
	return compared
}

func TestAgreesWithDynamicpb(t *testing.T) {
	s, g := newSubject(t, "Everything", fromproto.Options{Recursion: 2}), generator{rand.New(rand.NewPCG(5, 15))}
	for range 4 {
		var whole, mixed [][]byte
		for range 60 {
			record := g.record(t, s.message)
			whole, mixed = append(whole, record), append(mixed, record)
			if len(record) > 0 {
				damaged := slices.Clone(record)
				damaged[g.IntN(len(damaged))] ^= 1 << g.IntN(8)
				mixed = append(mixed, damaged, record[:g.IntN(len(record))])
			}
		}
		assert.Equal(t, len(whole), agree(t, s, whole...))
		assert.Greater(t, agree(t, s, mixed...), len(whole))
		for range 8 {
			testdecode.RequirePartsAgree(t, g.Rand, s.Decoder, mixed[:30]...)
		}
	}
}

func FuzzDecode(f *testing.F) {
	s, g := newSubject(f, "Everything", fromproto.Options{Recursion: 1}), generator{rand.New(rand.NewPCG(6, 6))}
	for range 20 {
		message := dynamicpb.NewMessage(s.message)
		g.fill(message, 3)
		f.Add(marshal(f, message))
	}
	good := s.encode(f, `collections {texts: "a" counts {key: "k"} choices {tags {names: "n"}}} known {at {} value {}} legacy {id: 1}`)
	f.Fuzz(func(t *testing.T, record []byte) {
		require.GreaterOrEqual(t, agree(t, s, good, append([]byte{}, record...), good), 2)
	})
}
