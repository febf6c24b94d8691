package avro

import (
	"fmt"

	twmb "github.com/twmb/avro"
)

// storeDefault writes a field's default as the schema of a record with that one
// field. This stands alone, so a column can carry it in its metadata.
func storeDefault(source twmb.SchemaField) (string, error) {
	if source.Default == nil {
		return "", nil
	}
	source.Name, source.Doc, source.Aliases, source.Props = "value", "", nil, nil
	// The type of an empty array's elements does not matter, and may be large.
	if elements, ok := source.Default.([]any); ok && len(elements) == 0 {
		source.Type = twmb.SchemaNode{Type: kindArray, Items: &twmb.SchemaNode{Type: kindNull}}
	}
	holder := twmb.SchemaNode{Type: kindRecord, Name: "karrow.Default", Fields: []twmb.SchemaField{source}}
	schema, err := holder.Schema(laxNames)
	if err != nil {
		return "", fmt.Errorf("its default: %w", err)
	}
	return schema.String(), nil
}

// loadDefault returns a stored default as a writer would have sent it.
func loadDefault(stored string) (n *node, encoded []byte, err error) {
	schema, err := twmb.Parse(stored, laxNames)
	if err != nil {
		return nil, nil, err
	}
	holder, err := linker{}.link(schema.Root(), "")
	if err != nil {
		return nil, nil, err
	}
	if len(holder.fields) != 1 {
		return nil, nil, fmt.Errorf("%d fields in place of one", len(holder.fields))
	}
	encoded, err = schema.Encode(map[string]any{})
	return holder.fields[0].node, encoded, err
}
