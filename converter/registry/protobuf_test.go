package registry_test

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/sourcecontextpb"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
)

// message registers a Protobuf message with the given body.
func (m *mock) message(body string) version {
	return m.add(sr.TypeProtobuf, `syntax = "proto3"; import "google/protobuf/wrappers.proto"; message M {`+body+`}`)
}

func TestProtobufVersionsMerge(t *testing.T) {
	m := newMock(t)
	older := m.message(`int32 n = 1; string gone = 2; google.protobuf.Int32Value w = 4;`).framed("\x00\x08\x01\x22\x02\x08\x05")
	newer := m.message(`int64 n = 1; repeated int32 added = 3; int32 w = 5;`).framed("\x00\x08\x80\x80\x80\x80\x10\x1a\x01\x07")

	rows, rejects := read(t, m.client(), older, newer, older)
	assert.Empty(t, rejects)
	const first = `{"n":1,"gone":"","w":5,"added":null}`
	assert.JSONEq(t, `[`+first+`,{"n":4294967296,"gone":null,"w":0,"added":[7]},`+first+`]`, rows)

	stored := learn(t, m.client(), nil, inputOf(t, older))
	_, rejects = decode(t, strict(t, m.client(), learn(t, m.client(), stored, inputOf(t, newer))), inputOf(t, newer))
	require.Len(t, rejects, 1)
	assert.ErrorContains(t, rejects[0].Err, "4294967296 does not fit")

	_, _, err := strict(t, m.client(), stored).Decode(t.Context(), inputOf(t, m.message(`int32 late = 9;`).framed("\x00\x48\x01")))
	assert.Equal(t, &converter.NewFieldError{Path: "late"}, err)
}

func TestProtobufIntoAGivenTypeIsExactOrBad(t *testing.T) {
	const minusOne, twoTo53Plus1 = "\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", "\x08\x81\x80\x80\x80\x80\x80\x80\x10"
	m := newMock(t)
	for _, c := range []struct{ field, column, payload, want string }{
		{"int64", "TINYINT", minusOne, "-1"},
		{"int64", "TINYINT", "\x08\x80\x01", ""},
		{"int64", "UBIGINT", minusOne, ""},
		{"uint64", "BIGINT", minusOne, ""},
		{"uint64", "UTINYINT", "\x08\xff\x01", "255"},
		{"sint32", "DOUBLE", "\x08\x03", "-2"},
		{"int64", "DOUBLE", twoTo53Plus1, ""},
		{"int32", "DECIMAL(4,2)", "\x08\x63", `"99"`},
		{"int32", "DECIMAL(4,2)", "\x08\x64", ""},
		{"int32", "DECIMAL(2,2)", "\x08\x00", `"0"`},
		{"int32", "BOOLEAN", "\x08\x02", ""},
		{"float", "DOUBLE", "\x0d\x00\x00\x00\x3f", "0.5"},
		{"double", "FLOAT", "\x09\x9a\x99\x99\x99\x99\x99\xb9\x3f", ""},
		{"bytes", "STRING", "\x0a\x01\xff", ""},
		{"string", "INT", "\x0a\x011", ""},
		{"repeated int32", "INT", "\x08\x01", ""},
	} {
		dataType, err := ddl.Parse("x " + c.column)
		require.NoError(t, err)
		decoder, err := m.client().DecoderFor(dataType)
		require.NoError(t, err)
		rows, rejects := decode(t, decoder, inputOf(t, m.message(c.field+" x = 1;").framed("\x00"+c.payload)))
		if c.want == "" {
			assert.Len(t, rejects, 1, "%+v", c)
		} else {
			assert.JSONEq(t, `[{"x":`+c.want+`}]`, rows, "%+v", c)
		}
	}
}

func TestProtobufAsRegistriesServeIt(t *testing.T) {
	m := newMock(t)
	speltOut := m.message(`repeated ByEntry by = 1; message ByEntry { option map_entry = true; string key = 1; int32 value = 2; }`)
	rows, _ := read(t, m.client(), speltOut.framed("\x00\x0a\x05\x0a\x01k\x10\x07"))
	assert.JSONEq(t, `[{"by":[{"key":"k","value":7}]}]`, rows)

	file := protodesc.ToFileDescriptorProto(sourcecontextpb.File_google_protobuf_source_context_proto)
	fields := &file.MessageType[0].Field
	(*fields)[0].JsonName = nil // as in Python's generated code
	*fields = append(*fields, &descriptorpb.FieldDescriptorProto{Name: new("line"), Number: new(int32(2)), Type: descriptorpb.FieldDescriptorProto_TYPE_INT32.Enum()})
	descriptor, err := proto.Marshal(file)
	require.NoError(t, err)
	rows, _ = read(t, m.client(), m.add(sr.TypeProtobuf, base64.StdEncoding.EncodeToString(descriptor)).framed("\x00\x0a\x01p"))
	assert.JSONEq(t, `[{"file_name":"p","line":0}]`, rows)
}
