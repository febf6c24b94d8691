package parquetfile

import "encoding/binary"

// The types of Thrift's compact protocol, in which Parquet's metadata is written.
const (
	thriftTrue   = 1
	thriftFalse  = 2
	thriftByte   = 3
	thriftI32    = 5
	thriftI64    = 6
	thriftBinary = 8
	thriftList   = 9
	thriftStruct = 12
)

// thrift appends the fields of a struct. Their IDs must rise, by at most 15 a step.
type thrift struct {
	bytes  []byte
	lastID byte
}

func (t *thrift) field(id, kind byte) {
	t.bytes, t.lastID = append(t.bytes, (id-t.lastID)<<4|kind), id
}

func (t *thrift) bool(id byte, value bool) {
	if value {
		t.field(id, thriftTrue)
	} else {
		t.field(id, thriftFalse)
	}
}

func (t *thrift) byte(id, value byte) {
	t.field(id, thriftByte)
	t.bytes = append(t.bytes, value)
}

func (t *thrift) i32(id byte, value int32) {
	t.field(id, thriftI32)
	t.intElement(int64(value))
}

func (t *thrift) i64(id byte, value int64) {
	t.field(id, thriftI64)
	t.intElement(value)
}

func (t *thrift) text(id byte, value string) {
	t.field(id, thriftBinary)
	t.textElement(value)
}

func (t *thrift) nested(id byte, fields func()) {
	t.field(id, thriftStruct)
	t.structElement(fields)
}

// marker writes a struct without fields, as a union's choice often is.
func (t *thrift) marker(id byte) { t.nested(id, func() {}) }

// list starts a list, whose elements must follow.
func (t *thrift) list(id, kind byte, length int) {
	t.field(id, thriftList)
	if length < 15 {
		t.bytes = append(t.bytes, byte(length)<<4|kind)
	} else {
		t.bytes = binary.AppendUvarint(append(t.bytes, 0xf0|kind), uint64(length))
	}
}

func (t *thrift) boolElement(value bool) {
	if value {
		t.bytes = append(t.bytes, thriftTrue)
	} else {
		t.bytes = append(t.bytes, thriftFalse)
	}
}

func (t *thrift) intElement(value int64) { t.bytes = binary.AppendVarint(t.bytes, value) }

func (t *thrift) textElement(value string) {
	t.bytes = append(binary.AppendUvarint(t.bytes, uint64(len(value))), value...)
}

func (t *thrift) structElement(fields func()) {
	outer := t.lastID
	t.lastID = 0
	fields()
	t.bytes, t.lastID = append(t.bytes, 0), outer
}
