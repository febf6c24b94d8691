package registry

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

// The first byte of a prefix or header says how the schema is identified.
const (
	byNumber = 0
	byGUID   = 1

	numberSize = 4
	guidSize   = 16

	keyHeader   = "__key_schema_id"
	valueHeader = "__value_schema_id"
)

// A schemaID is a number, or else a GUID.
type schemaID struct {
	guid   [guidSize]byte
	number int32
	isGUID bool
}

func (id schemaID) guidText() string {
	g := id.guid
	return fmt.Sprintf("%x-%x-%x-%x-%x", g[:4], g[4:6], g[6:8], g[8:10], g[10:])
}

func (id schemaID) String() string {
	if id.isGUID {
		return "schema " + id.guidText()
	}
	return fmt.Sprint("schema ", id.number)
}

// compare puts older schemas first, as far as IDs tell, and GUIDs last.
func (id schemaID) compare(other schemaID) int {
	switch {
	case id.isGUID == other.isGUID:
		return cmp.Or(cmp.Compare(id.number, other.number), bytes.Compare(id.guid[:], other.guid[:]))
	case id.isGUID:
		return 1
	}
	return -1
}

func readID(b []byte) (id schemaID, rest []byte, err error) {
	switch {
	case len(b) > numberSize && b[0] == byNumber:
		id.number = int32(binary.BigEndian.Uint32(b[1:]))
		if id.number < 0 {
			return id, nil, fmt.Errorf("the schema ID %d is negative", id.number)
		}
		return id, b[1+numberSize:], nil
	case len(b) > guidSize && b[0] == byGUID:
		return schemaID{guid: [guidSize]byte(b[1:]), isGUID: true}, b[1+guidSize:], nil
	case len(b) > 0 && b[0] > byGUID:
		return id, nil, discreet.Or(fmt.Errorf("no schema ID: the first byte is %#02x, so this is not Confluent's framing", b[0]),
			"no schema ID: this is not Confluent's framing")
	}
	return id, nil, fmt.Errorf("no schema ID: %d bytes are too few for Confluent's framing", len(b))
}

// headers finds the header that names a row's schema.
type headers struct {
	list   *array.List
	keys   *array.String
	values *array.Binary
	name   string
}

func headersOf(input converter.Input) headers {
	if input.Headers == nil || input.Headers.ListValues().Len() == 0 {
		return headers{}
	}
	entries := input.Headers.ListValues().(*array.Struct)
	h := headers{input.Headers, entries.Field(0).(*array.String), entries.Field(1).(*array.Binary), valueHeader}
	if input.IsKey {
		h.name = keyHeader
	}
	return h
}

// find returns the last such header, as Kafka's clients do.
func (h *headers) find(row int) (value []byte, ok bool) {
	if h.list == nil {
		return nil, false
	}
	start, end := h.list.ValueOffsets(row)
	for i := int(end) - 1; i >= int(start); i-- {
		if h.keys.Value(i) == h.name {
			return h.values.Value(i), h.values.IsValid(i)
		}
	}
	return nil, false
}

// blame says that an error is in the header, if the schema ID was there.
func (h *headers) blame(inHeader bool, err error) error {
	if !inHeader {
		return err
	}
	return fmt.Errorf("header %s: %w", h.name, err)
}
