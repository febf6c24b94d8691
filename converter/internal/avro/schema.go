// Package avro decodes Avro's binary encoding straight into Arrow columns. A
// writer's schema and a target column are compiled once into a list of steps.
package avro

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	twmb "github.com/twmb/avro"

	"github.com/karrow-go/karrow/converter/internal/logical"
	"github.com/karrow-go/karrow/converter/internal/typed"
)

const maxSchemaBytes = 16 << 20

// Avro's types, by the names that the specification gives them.
const (
	kindNull    = "null"
	kindBoolean = "boolean"
	kindInt     = "int"
	kindLong    = "long"
	kindFloat   = "float"
	kindDouble  = "double"
	kindBytes   = "bytes"
	kindString  = "string"
	kindRecord  = "record"
	kindEnum    = "enum"
	kindFixed   = "fixed"
	kindArray   = "array"
	kindMap     = "map"
	kindUnion   = "union"
)

var fixedSizes = map[string]int{kindBoolean: 1, kindFloat: 4, kindDouble: 8}

// Schema is a parsed schema. It is safe for concurrent use.
type Schema struct {
	root   *node
	source *twmb.Schema
	// Ignored lists the annotations that make no sense.
	Ignored []string
}

// A node is one type. References are resolved, so a recursive type is a cycle.
type node struct {
	kind string
	// logical is the logical type, if it is one that suits kind.
	logical          string
	precision, scale int
	// connect is a logical type of Kafka Connect's or Debezium's, which decides the natural column only if isMapped.
	connect  logical.Type
	isMapped bool

	name, namespace string
	aliases         []string
	// fullNames is the name and then the aliases, with their namespaces.
	fullNames []string

	fields      []*field
	element     *node
	branches    []*node
	symbols     []string
	enumDefault string
	size        int // in bytes, of a type whose values all have the same

	// takesNoBytes is true of null, and of a record that holds nothing else.
	takesNoBytes bool
}

type field struct {
	name    string
	aliases []string
	node    *node
	// fallback is the default as [storeDefault] writes it; empty for none or null.
	fallback string
}

// Parse reads a schema. references define named types that it uses, in any order.
func Parse(text string, references ...string) (*Schema, error) {
	var ignored []string
	parsed, err := parseSound(text, references)
	if err != nil {
		parsed, ignored, err = mend(append([]string{text}, references...))
	}
	if err != nil {
		return nil, err
	}
	root, err := linker{}.link(parsed.Root(), "")
	if err != nil {
		return nil, err
	}
	return &Schema{root: root, source: parsed, Ignored: ignored}, nil
}

// Fingerprint is what single-object encoding names the schema by. One from a [Parser] has none.
func (s *Schema) Fingerprint() uint64 {
	return binary.BigEndian.Uint64(s.source.Fingerprint(twmb.NewRabin()))
}

// IsBytes reports whether the whole schema is of the type bytes.
func (s *Schema) IsBytes() bool { return s.root.kind == kindBytes }

// Registries hold schemas from tools that allow names such as first-name.
var laxNames = twmb.WithLaxNames(nil)

// parseSound is quick, and takes only faultless texts, of which each follows those that it needs.
func parseSound(text string, references []string) (parsed *twmb.Schema, _ error) {
	var cache twmb.SchemaCache
	for _, text := range append(slices.Clip(references), text) {
		plain, err := plainJSON(text)
		if err == nil {
			parsed, err = cache.Parse(string(plain), laxNames)
		}
		if err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

// A linker holds the named types seen so far, by full name.
type linker map[string]*node

func (l linker) link(source *twmb.SchemaNode, namespace string) (*node, error) {
	n := &node{kind: source.Type, symbols: source.Symbols, enumDefault: source.EnumDefault, size: fixedSizes[source.Type]}
	var err error
	switch n.kind {
	case kindBoolean, kindInt, kindLong, kindFloat, kindDouble, kindBytes, kindString:
	case kindNull:
		n.takesNoBytes = true
	case kindEnum, kindFixed:
		l.define(n, source)
		n.size, n.takesNoBytes = source.Size, n.kind == kindFixed && source.Size == 0
	case kindRecord, "error":
		n.kind = kindRecord
		l.define(n, source)
		err = l.linkFields(n, source.Fields)
	case kindArray:
		n.element, err = l.link(source.Items, namespace)
	case kindMap:
		n.element, err = l.link(source.Values, namespace)
	case kindUnion:
		n.branches = make([]*node, len(source.Branches))
		for i := 0; i < len(n.branches) && err == nil; i++ {
			n.branches[i], err = l.link(&source.Branches[i], namespace)
		}
	default:
		for _, name := range []string{namespace + "." + source.Type, "." + source.Type, source.Type} {
			if named := l[name]; named != nil {
				return named, nil
			}
		}
		return nil, fmt.Errorf("the type %q is not defined before it is used", source.Type)
	}
	n.setLogical(source.LogicalType, source.Precision, source.Scale)
	n.setConnect(source.Props)
	return n, err
}

func (l linker) define(n *node, source *twmb.SchemaNode) {
	n.name, n.namespace = source.Name, source.Namespace
	if dot := strings.LastIndexByte(n.name, '.'); dot >= 0 {
		n.namespace, n.name = n.name[:dot], n.name[dot+1:]
	}
	n.fullNames = []string{n.namespace + "." + n.name}
	for _, alias := range source.Aliases {
		if !strings.Contains(alias, ".") {
			alias = n.namespace + "." + alias
		}
		n.fullNames = append(n.fullNames, alias)
		n.aliases = append(n.aliases, alias[strings.LastIndexByte(alias, '.')+1:])
	}
	l[n.namespace+"."+n.name] = n
}

func (l linker) linkFields(record *node, fields []twmb.SchemaField) error {
	takesNoBytes := true
	for _, source := range fields {
		n, err := l.link(&source.Type, record.namespace)
		if err != nil {
			return typed.InField(err, source.Name)
		}
		n.setConnectOfField(source.Props)
		fallback, err := storeDefault(source)
		if err != nil {
			return typed.InField(err, source.Name)
		}
		record.fields = append(record.fields, &field{source.Name, source.Aliases, n, fallback})
		takesNoBytes = takesNoBytes && n.takesNoBytes
	}
	record.takesNoBytes = takesNoBytes
	return nil
}

// valueBranches is a union's branches other than null.
func (n *node) valueBranches() []*node {
	return slices.DeleteFunc(slices.Clone(n.branches), func(branch *node) bool { return branch.kind == kindNull })
}

// branchName is the name of the column for one of a union's branches. union is
// nil for a type that stands alone.
func branchName(branch, union *node) string {
	if branch.name == "" {
		return branch.kind
	}
	if union != nil && branch.namespace != "" {
		for _, other := range union.branches {
			if other != branch && branchName(other, nil) == branch.name {
				return strings.ReplaceAll(branch.namespace, ".", "_") + "_" + branch.name
			}
		}
	}
	return branch.name
}

// isRecursive reports whether the type can hold itself.
func (n *node) isRecursive() bool { return n.holds(n) }

func (n *node) holds(part *node) bool {
	seen := map[*node]bool{}
	for pending := n.children(); len(pending) > 0; pending = pending[1:] {
		if next := pending[0]; !seen[next] {
			seen[next] = true
			pending = append(pending, next.children()...)
		}
	}
	return seen[part]
}

func (n *node) children() []*node {
	children := append([]*node(nil), n.branches...)
	for _, f := range n.fields {
		children = append(children, f.node)
	}
	if n.element != nil {
		children = append(children, n.element)
	}
	return children
}

func (n *node) String() string {
	if n.logical != "" {
		return n.logical
	}
	return strings.TrimSpace(n.kind + " " + n.name)
}
