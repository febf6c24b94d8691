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
)

// An idSpace is a way of identifying schemas.
type idSpace uint8

const (
	// numbers are Confluent's IDs, and Apicurio's short ones, which do not say what they are.
	numbers idSpace = iota
	globalIDs
	contentIDs
	guids
)

type schemaID struct {
	guid   [guidSize]byte
	number int64
	space  idSpace
}

func (id schemaID) isGUID() bool { return id.space == guids }

func (id schemaID) guidText() string {
	g := id.guid
	return fmt.Sprintf("%x-%x-%x-%x-%x", g[:4], g[4:6], g[6:8], g[8:10], g[10:])
}

func (id schemaID) String() string {
	switch id.space {
	case guids:
		return "schema " + id.guidText()
	case globalIDs:
		return fmt.Sprint("schema with the global ID ", id.number)
	case contentIDs:
		return fmt.Sprint("schema with the content ID ", id.number)
	}
	return fmt.Sprint("schema ", id.number)
}

// compare puts older schemas first, as far as IDs tell, and GUIDs last.
func (id schemaID) compare(other schemaID) int {
	return cmp.Or(cmp.Compare(id.space, other.space), cmp.Compare(id.number, other.number), bytes.Compare(id.guid[:], other.guid[:]))
}

func readID(b []byte) (id schemaID, rest []byte, err error) {
	switch {
	case len(b) > numberSize && b[0] == byNumber:
		id.number = int64(int32(binary.BigEndian.Uint32(b[1:])))
		if id.number < 0 {
			return id, nil, fmt.Errorf("the schema ID %d is negative", id.number)
		}
		return id, b[1+numberSize:], nil
	case len(b) > guidSize && b[0] == byGUID:
		return schemaID{guid: [guidSize]byte(b[1:]), space: guids}, b[1+guidSize:], nil
	}
	return id, nil, notFramed(b, "Confluent's")
}

// notFramed is for a record that does not start as a registry's serializers have it.
func notFramed(record []byte, whose string) error {
	advice := ""
	switch {
	case isGlues(record):
		advice = "; it looks like Glue's, which --registry-kind glue reads"
	case len(record) > numberSize && record[0] == byNumber:
		advice = "; it looks like Confluent's or Apicurio's, which --registry-kind names"
	case len(record) == 0 || record[0] <= byGUID && len(record) <= guidSize:
		return fmt.Errorf("no schema ID: %d bytes are too few for %s framing", len(record), whose)
	}
	return discreet.Or(fmt.Errorf("no schema ID: the first byte is %#02x, so this is not %s framing%s", record[0], whose, advice),
		"no schema ID: this is not "+whose+" framing"+advice)
}

// headerNames are those for the key, or those for the value.
type headerNames struct{ confluent, globalID, contentID, encoding, messageType string }

func headerNamesOf(column string) *headerNames {
	apicurio := "apicurio." + column + "."
	return &headerNames{"__" + column + "_schema_id", apicurio + "globalId", apicurio + "contentId", apicurio + "encoding", apicurio + "msgType"}
}

var keyHeaders, valueHeaders = headerNamesOf("key"), headerNamesOf("value")

// headers is those of a batch.
type headers struct {
	list   *array.List
	keys   *array.String
	values *array.Binary
}

func headersOf(input converter.Input) headers {
	if input.Headers == nil || input.Headers.ListValues().Len() == 0 {
		return headers{}
	}
	entries := input.Headers.ListValues().(*array.Struct)
	return headers{input.Headers, entries.Field(0).(*array.String), entries.Field(1).(*array.Binary)}
}

// find returns the last of that name, as Kafka's clients do.
func (h *headers) find(row int, name string) (value []byte, ok bool) {
	if h.list == nil {
		return nil, false
	}
	start, end := h.list.ValueOffsets(row)
	for i := int(end) - 1; i >= int(start); i-- {
		if h.keys.Value(i) == name {
			return h.values.Value(i), h.values.IsValid(i)
		}
	}
	return nil, false
}
