package jsonschema

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	compiler "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/karrow-go/karrow/converter/internal/logical"
)

var carriers = map[kinds]logical.Carrier{integer: logical.Integer, text: logical.Text, object: logical.Struct}

// connectType is the logical type that Kafka Connect names in a title, if all the parts agree on one.
func (m *mapper) connectType(kind kinds, parts []*compiler.Schema) (meant logical.Type) {
	for _, s := range parts {
		if ownKinds(s)&kind == 0 {
			continue
		}
		if s.Title == "" {
			return logical.Type{}
		}
		parameters := m.keyword(s, "connect.parameters")
		own := logical.FromJSON(s.Title, carriers[kind], parameters)
		if own.Name == "" && (kind == text || kind&number != 0) { // Bytes are base64, and a decimal may be a number.
			own = logical.FromJSON(s.Title, logical.Bytes, parameters)
		}
		if own.Name == "" || meant.Name != "" && own != meant {
			return logical.Type{}
		}
		meant = own
	}
	return meant
}

// keyword finds one that the compiler does not keep.
func (d *documents) keyword(s *compiler.Schema, name string) any {
	address, pointer, _ := strings.Cut(s.Location, "#")
	pointer, _ = url.PathUnescape(pointer)
	value := d.parsed[address]
	for _, step := range append(strings.Split(pointer, "/")[1:], name) {
		switch container := value.(type) {
		case map[string]any:
			value = container[pointerUnescapes.Replace(step)]
		case []any:
			index, err := strconv.Atoi(step)
			if err != nil || index < 0 || index >= len(container) {
				return nil
			}
			value = container[index]
		default:
			return nil
		}
	}
	return value
}

// Natural takes the marks off a type from [Read]. A decimal is always mapped, since a float would round it.
func Natural(written arrow.Field, connectTypes bool) arrow.Field {
	return logical.Resolve(written, func(_ arrow.Field, t logical.Type) bool { return connectTypes || t.Name == logical.DecimalName })
}
