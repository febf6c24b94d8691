package avro

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/jsondecode"
	"github.com/karrow-go/karrow/converter/internal/logical"
	"github.com/karrow-go/karrow/converter/internal/typed"
)

var carriers = map[string]logical.Carrier{
	kindInt: logical.Integer, kindLong: logical.Integer, kindString: logical.Text, kindBytes: logical.Bytes, kindRecord: logical.Struct,
}

// setConnect takes a type's properties. Avro's own logical type says the same, if there is one.
func (n *node) setConnect(properties map[string]any) {
	name := properties["connect.name"]
	if n.name == "VariableScaleDecimal" && name == nil && n.hasDecimalsFields() {
		name = logical.VariableDecimalName
	}
	if n.logical == "" && n.connect.Name == "" {
		n.connect = logical.FromJSON(name, carriers[n.kind], properties["connect.parameters"])
	}
}

// setConnectOfField is for writers that put the properties beside a field's type.
func (n *node) setConnectOfField(properties map[string]any) {
	if len(properties) == 0 {
		return
	}
	if values := n.valueBranches(); len(values) == 1 {
		n = values[0]
	}
	if n.name == "" { // or other fields may share it
		n.setConnect(properties)
	}
}

func (n *node) hasDecimalsFields() bool {
	return len(n.fields) == 2 && n.fieldNamed("scale") >= 0 && n.fieldNamed("value") >= 0
}

func (n *node) fieldNamed(name string) int {
	return slices.IndexFunc(n.fields, func(f *field) bool { return f.name == name })
}

// HasConnectTypes reports whether [Schema.WithConnectTypes] would change the type.
func (s *Schema) HasConnectTypes() bool { return s.root.hasConnectTypes(map[*node]bool{}) }

func (n *node) hasConnectTypes(seen map[*node]bool) bool {
	if n.connect.Name != "" || seen[n] {
		return n.connect.Name != "" && !n.isMapped
	}
	if n.kind == kindRecord {
		seen[n] = true
	}
	return slices.ContainsFunc(n.children(), func(child *node) bool { return child.hasConnectTypes(seen) })
}

// WithConnectTypes returns a schema whose natural type has those of Kafka Connect and Debezium.
func (s *Schema) WithConnectTypes() *Schema {
	if !s.HasConnectTypes() {
		return s
	}
	mapped := *s
	mapped.root = s.root.mapped(map[*node]*node{})
	return &mapped
}

func (n *node) mapped(copies map[*node]*node) *node {
	if n == nil || copies[n] != nil {
		return copies[n]
	}
	c := new(*n)
	copies[n] = c
	c.isMapped, c.element, c.branches, c.fields = n.connect.Name != "", n.element.mapped(copies), nil, nil
	for _, branch := range n.branches {
		c.branches = append(c.branches, branch.mapped(copies))
	}
	for _, f := range n.fields {
		c.fields = append(c.fields, &field{f.name, f.aliases, f.node.mapped(copies), f.fallback})
	}
	return c
}

// meaningCall reads a value by its logical type of Connect's, or by what DDL says
// of the column's strings. It returns nil where neither applies.
func meaningCall(n *node, column *typed.Column) call {
	meant := n.connect
	if meant.Name == "" && n.hasDecimalsFields() && column.ID != arrow.STRING {
		meant = logical.Of(logical.VariableDecimalName, logical.Struct, nil)
	}
	to := meant.WriterTo(column)
	switch {
	case to == nil && n.kind == kindString:
		return bytesCall(jsondecode.BindText(column))
	case to == nil:
		return nil
	case n.kind == kindRecord:
		return partsCall(n, to)
	case n.kind == kindString, n.kind == kindBytes:
		return bytesCall(to.Bytes)
	}
	return func(b []byte, at int) (int, error) {
		count, at := readLong(b, at)
		if at < 0 {
			return 0, errShort
		}
		return at, to.Integer(count)
	}
}

func bytesCall(put func([]byte) error) call {
	if put == nil {
		return nil
	}
	return func(b []byte, at int) (int, error) {
		value, at := readBytes(b, at)
		if at < 0 {
			return 0, errShort
		}
		return at, put(value)
	}
}

func partsCall(record *node, to *logical.Writer) call {
	return func(b []byte, at int) (int, error) {
		var parts logical.Parts
		for _, f := range record.fields {
			part, end, err := valueAt(f.node, b, at)
			if err != nil {
				return 0, err
			}
			if count, ok := part.integer(); ok {
				parts.SetInteger(f.name, count)
			} else {
				parts.SetBytes(f.name, part.text())
			}
			at = end
		}
		return at, to.Struct(&parts)
	}
}

// A value is a sound one, as it is encoded after a union's index. The zero value is a missing one.
type value struct {
	*node
	encoded []byte
}

func valueAt(n *node, b []byte, at int) (_ value, end int, err error) {
	if n.kind == kindUnion {
		var index int
		if index, at, err = readIndex(b, at, len(n.branches), kindUnion); err != nil {
			return value{}, 0, err
		}
		n = n.branches[index]
	}
	end, err = skip(n, b, at, 0)
	if err != nil || n.kind == kindNull {
		return value{}, end, err
	}
	return value{n, b[at:end]}, end, nil
}

func (v value) integer() (int64, bool) {
	if v.node == nil || v.kind != kindInt && v.kind != kindLong {
		return 0, false
	}
	count, _ := readLong(v.encoded, 0)
	return count, true
}

// text is nil unless the value is a string, bytes or a symbol.
func (v value) text() (text []byte) {
	switch {
	case v.node == nil:
	case v.kind == kindString, v.kind == kindBytes:
		text, _ = readBytes(v.encoded, 0)
	case v.kind == kindEnum:
		if index, _, err := readIndex(v.encoded, 0, len(v.symbols), kindEnum); err == nil {
			text = []byte(v.symbols[index])
		}
	}
	return text
}
