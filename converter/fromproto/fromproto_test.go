package fromproto_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromproto"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestColumnTypes(t *testing.T) {
	for name, want := range map[string]string{
		"Scalars": "flag BOOLEAN, i32 INT, s32 INT, sf32 INT, u32 BIGINT, f32 BIGINT, i64 BIGINT, s64 BIGINT, sf64 BIGINT, " +
			"u64 DECIMAL(20,0), f64 DECIMAL(20,0), single FLOAT, real DOUBLE, text STRING, raw BINARY, colour STRING",
		"Choice": "maybe INT, word STRING, number BIGINT, tags STRUCT<names: ARRAY<STRING>, values: MAP<STRING, BINARY>>, wait DECIMAL(21,9)",
		"WellKnown": "at TIMESTAMP(9), took DECIMAL(21,9), count BIGINT, raw BINARY, object STRING, value STRING, list STRING, " +
			"any STRUCT<type_url: STRING, value: BINARY>, empty STRUCT<_present: BOOLEAN>, mask STRUCT<paths: ARRAY<STRING>>",
		"Legacy": "id INT, name STRING, level INT, plain DOUBLE, point STRUCT<x: INT>, step ARRAY<STRUCT<size: BIGINT>>",
	} {
		assert.Equal(t, want, ddl.Format(newSubject(t, name, fromproto.Options{}).Type()))
	}
	_, err := fromproto.New(nil, fromproto.Options{})
	assert.ErrorIs(t, err, offsetrange.ErrInvalid)
}

// Each text gives a row that holds the wanted part. A bar joins messages, which merges them.
func TestValues(t *testing.T) {
	for name, cases := range map[string]map[string]string{
		"Scalars": {
			``: "{colour=NONE f32=0 f64=0 flag=false i32=0 i64=0 raw= real=0 s32=0 s64=0 sf32=0 sf64=0 single=0 text= u32=0 u64=0}",

			`u32: 4294967295 u64: 18446744073709551615`: "u32=4294967295 u64=18446744073709551615",
			`i32: -2147483648 i64: 9007199254740993`:    "i32=-2147483648 i64=9007199254740993",
			`real: nan`:                                 "real=NaN",
			`colour: CRIMSON`:                           "colour=RED",
			`colour: INFRARED`:                          "colour=INFRARED",
			`colour: 7`:                                 "colour=7",
			`text: "first" | text: "lást"`:              "text=lást ",
		},
		"Choice": {
			``:                                      "{}",
			`maybe: 0`:                              "{maybe=0}",
			`word: ""`:                              "{word=}",
			`tags {names: "a"} | number: 1`:         "{number=1}",
			`tags {names: "a"} | tags {names: "b"}`: "{tags={names=[a b] values={}}}",
			`tags {names: "a"} | word: "w" | tags {names: "b"}`: "{tags={names=[b] values={}}}",
		},
		"Collections": {
			`numbers: [1, -2] | texts: "t" | numbers: 3`: "numbers=[1 -2 3]",
			`by_flag {key: true}`:                        "by_flag={true=}",
			`choices {} choices {word: "w"}`:             "choices=[{} {word=w}]",
			`counts {key: "a" value: 1} counts {key: "b" value: 2} | counts {key: "a" value: 3}`: "counts={a=3 b=2}",
		},
		"WellKnown": {
			``:                                 "{}",
			`at {seconds: -1 nanos: 5}`:        "{at=-999999995}",
			`took {seconds: -1 nanos: -5}`:     "{took=-1000000005}",
			`count {} empty {}`:                "{count=0 empty={_present=true}}",
			`count {value: 5} | count {}`:      "{count=5}",
			`value {number_value: inf}`:        `{value="Infinity"}`,
			`at {nanos: -1}`:                   "bad at: 0 seconds and -1 nanoseconds are not a valid Timestamp",
			`at {seconds: 253402300799}`:       "bad at: 9999-12-31T23:59:59Z is outside the years 1678 to 2261",
			`took {seconds: 315576000001}`:     "not a valid Duration",
			`any {type_url: "x/y" value: "v"}`: "{any={type_url=x/y value=v}}",
			`object {fields {key: "b" value {list_value {values {bool_value: true}}}} fields {key: "a\n" value {null_value: 0}}}`: `{object={"a\n":null,"b":[true]}}`,
		},
		"Legacy": {
			`id: 0`:                      "{id=0 level=-4 name=none step=[]}",
			`id: 1 Point {x: 2} Step {}`: "point={x=2} step=[{size=1}]",
			`name: "n"`:                  "bad id: a required field is missing",
		},
	} {
		s := newSubject(t, name, fromproto.Options{})
		for text, want := range cases {
			record := []byte{}
			for part := range strings.SplitSeq(text, "|") {
				record = append(record, s.encode(t, part)...)
			}
			assert.Contains(t, s.rows(t, record)[0], want, "%s {%s}", name, text)
		}
	}
}

func TestAnEmptyMessageIsNotATombstone(t *testing.T) {
	assert.Equal(t, []string{"{id=0}", "null"}, newSubject(t, "Node", fromproto.Options{}).rows(t, []byte{}, nil))
}

func TestPackedOrNotWhateverTheSchemaSays(t *testing.T) {
	row := newSubject(t, "Collections", fromproto.Options{}).rows(t, []byte("\x08\x02\x0a\x02\x04\x06\x1a\x08\x07\x00\x00\x00\x00\x00\x00\x00"))[0]
	assert.Contains(t, row, "numbers=[1 2 3]")
	assert.Contains(t, row, "unpacked=[7]")
}

func TestFieldsThatTheSchemaLacksAreSkipped(t *testing.T) {
	assert.Equal(t, []string{"{id=1}"}, newSubject(t, "Node", fromproto.Options{}).rows(t, []byte("\x18\x05\x22\x01x\x2b\x08\x09\x2c\x08\x01")))
}

func TestMicrosecondsHoldEveryYear(t *testing.T) {
	s := newSubject(t, "WellKnown", fromproto.Options{Micros: true})
	assert.Equal(t, []string{"{at=253402300799999999}", "{at=-62135596800000000}"},
		s.rows(t, s.encode(t, `at {seconds: 253402300799 nanos: 999999999}`), s.encode(t, `at {seconds: -62135596800}`)))
}

func TestRecursionEndsInTheEncodedMessage(t *testing.T) {
	for recursion, want := range map[int]string{
		-1: "id INT, next BINARY",
		1:  "id INT, next STRUCT<id: INT, next: BINARY>",
		0:  "id INT, next STRUCT<id: INT, next: STRUCT<id: INT, next: STRUCT<id: INT, next: BINARY>>>",
	} {
		assert.Equal(t, want, ddl.Format(newSubject(t, "Node", fromproto.Options{Recursion: recursion}).Type()))
	}
	s := newSubject(t, "Node", fromproto.Options{Recursion: 1})
	const rest = `id: 3 next {id: 4}`
	assert.Equal(t, []string{"{id=1 next={id=2 next=" + string(s.encode(t, rest)) + "}}"}, s.rows(t, s.encode(t, `id: 1 next {id: 2 next {`+rest+`}}`)))

	// Followed that far, these would be billions of columns.
	newSubject(t, "Tree", fromproto.Options{Recursion: 1000})
}

func TestGeneratedCode(t *testing.T) {
	file := &descriptorpb.FileDescriptorProto{Name: new("a.proto"), MessageType: []*descriptorpb.DescriptorProto{{Name: new("A")}}}
	decoder, err := fromproto.New(file.ProtoReflect().Descriptor(), fromproto.Options{})
	require.NoError(t, err)
	assert.Regexp(t, `message_type=\[\{.* name=A .* name=a.proto`, subject{Decoder: decoder}.rows(t, marshal(t, file))[0])
}

func inField(number protowire.Number, message []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), message)
}

func TestBadRecordsLeaveTheirNeighboursAlone(t *testing.T) {
	s := newSubject(t, "Everything", fromproto.Options{})
	good := s.encode(t, `collections {texts: "a" counts {key: "k"} choices {tags {names: "n"}}} known {at {seconds: 1}}`)
	var deep []byte
	for range 100 {
		deep = inField(6, inField(1, deep))
	}
	after := func(more []byte) []byte { return slices.Concat(good, more) }
	for want, record := range map[string][]byte{
		"bad : the record starts with a zero byte":              slices.Concat([]byte{0, 0, 0, 0, 1, 0}, good),
		"bad known: the message is cut short":                   good[:len(good)-1],
		"bad : invalid field tag":                               after([]byte{0x02, 0}),
		"bad : the message is cut short, or is not":             []byte(`{"id":1}`),
		"bad node.id: field 1 has wire type 2":                  after(inField(5, inField(1, nil))),
		"bad collections.texts[1]: a string is not valid UTF-8": after(inField(2, inField(4, []byte{0xff}))),
		"bad collections.singles[1]: the message is cut short":  after(inField(2, inField(2, make([]byte, 5)))),
		"bad scalars: the message is cut short":                 after([]byte("\x0a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01")),
		"bad known.value: nested more than 60 levels":           after(inField(4, inField(6, deep))),
		"bad : the message is cut short":                        bytes.Repeat([]byte{0x7b}, 1<<20),
	} {
		rows := s.rows(t, good, record, good)
		assert.Contains(t, rows[1], want)
		assert.Equal(t, s.rows(t, good)[0], rows[0], want)
		assert.Equal(t, rows[0], rows[2], want)
	}
}
