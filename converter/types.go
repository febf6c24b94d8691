package converter

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/karrow-go/karrow/internal/kafka/columns"
)

// Types is what surveys have learnt; nil where they have learnt nothing. As
// text, and so as JSON, it is an Arrow IPC stream without batches, in base64.
type Types struct {
	Key, Value arrow.DataType
}

// IsZero reports whether nothing has been learnt.
func (t Types) IsZero() bool { return t.Key == nil && t.Value == nil }

// Equal compares the fields' metadata too.
func (t Types) Equal(other Types) bool {
	return arrow.TypeEqual(t.Key, other.Key, arrow.CheckMetadata()) && arrow.TypeEqual(t.Value, other.Value, arrow.CheckMetadata())
}

// MarshalText implements [encoding.TextMarshaler].
func (t Types) MarshalText() ([]byte, error) {
	var fields []arrow.Field
	for _, field := range []arrow.Field{{Name: columns.Key, Type: t.Key}, {Name: columns.Value, Type: t.Value}} {
		if field.Type != nil {
			fields = append(fields, rewrite(field, mapToList))
		}
	}
	var stream bytes.Buffer
	err := ipc.NewWriter(&stream, ipc.WithSchema(arrow.NewSchema(fields, nil))).Close()
	return base64.StdEncoding.AppendEncode(nil, stream.Bytes()), err
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Types) UnmarshalText(text []byte) error {
	stream, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return fmt.Errorf("stored types: %w", err)
	}
	// Arrow allocates whatever the message's length field claims.
	if len(stream) < 8 || int64(binary.LittleEndian.Uint32(stream[4:])) > int64(len(stream)) {
		return errors.New("stored types: they are cut short")
	}
	reader, err := ipc.NewReader(bytes.NewReader(stream))
	if err != nil {
		return fmt.Errorf("stored types: %w", err)
	}
	defer reader.Release()
	*t = Types{}
	for _, field := range reader.Schema().Fields() {
		field = rewrite(field, listToMap)
		if field.Name == columns.Key {
			t.Key = field.Type
		} else {
			t.Value = field.Type
		}
	}
	return nil
}

// storedMap names the entries of a map that is stored as a list, because Arrow's
// IPC reader drops the metadata of a map's keys and items.
const storedMap = "karrow:map"

func mapToList(dataType arrow.DataType) arrow.DataType {
	if m, ok := dataType.(*arrow.MapType); ok {
		return arrow.ListOfField(arrow.Field{Name: storedMap, Type: m.Elem()})
	}
	return dataType
}

func listToMap(dataType arrow.DataType) arrow.DataType {
	if list, ok := dataType.(*arrow.ListType); ok && list.ElemField().Name == storedMap {
		if entry, ok := list.Elem().(*arrow.StructType); ok && entry.NumFields() == 2 {
			return arrow.MapOfWithMetadata(entry.Field(0).Type, entry.Field(0).Metadata, entry.Field(1).Type, entry.Field(1).Metadata)
		}
	}
	return dataType
}

// rewrite applies change to every type within a field, the innermost first.
func rewrite(field arrow.Field, change func(arrow.DataType) arrow.DataType) arrow.Field {
	switch t := field.Type.(type) {
	case *arrow.StructType:
		children := t.Fields()
		for i, child := range children {
			children[i] = rewrite(child, change)
		}
		field.Type = arrow.StructOf(children...)
	case *arrow.MapType:
		key, item := rewrite(t.KeyField(), change), rewrite(t.ItemField(), change)
		field.Type = arrow.MapOfWithMetadata(key.Type, key.Metadata, item.Type, item.Metadata)
	case *arrow.ListType:
		field.Type = arrow.ListOfField(rewrite(t.ElemField(), change))
	}
	field.Type = change(field.Type)
	return field
}
