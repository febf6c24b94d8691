package avro

import (
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/evolve"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/fieldpath"
)

const (
	// maxRepeats is how often, on one path, a record may occur within itself as a
	// struct. The next occurrence is JSON text.
	maxRepeats = 2
	// maxFixedWidth is the widest fixed that gets a column of fixed width, in
	// which a null takes as much room as a value.
	maxFixedWidth = 1024

	symbolsKey     = "karrow.avro.symbols"
	enumDefaultKey = "karrow.avro.enumDefault"
	// A reader's record that is JSON text has the whole schema, and its own full name.
	readerKey     = fieldpath.MatchingPrefix + "avro.reader"
	readerNameKey = fieldpath.MatchingPrefix + "avro.name"
)

// Field returns the natural column for a writer's records. It has no name.
func (s *Schema) Field() (arrow.Field, error) { return new(mapper).field("", s.root, 0) }

// ReaderField is [Schema.Field] for a reader's schema, whose enums also limit
// which symbols are accepted. It has the full name of a record.
func (s *Schema) ReaderField() (arrow.Field, error) {
	m := &mapper{reader: true, whole: sync.OnceValues(func() (string, error) {
		standalone, err := s.source.Root().Schema(laxNames)
		if err != nil {
			return "", err
		}
		return standalone.String(), nil
	})}
	name := ""
	if s.root.kind == kindRecord {
		name = s.root.fullName()
	}
	return m.field(name, s.root, 0)
}

// A mapper makes Arrow's types from Avro's.
type mapper struct {
	reader    bool
	whole     func() (string, error) // a reader's text
	enclosing []*node
	repeats   int
	columns   typed.ColumnCount
}

func (m *mapper) field(name string, n *node, depth int) (arrow.Field, error) {
	if values := n.valueBranches(); len(values) == 1 {
		n = values[0]
	}
	if err := m.columns.Add(depth); err != nil {
		return arrow.Field{}, err
	}
	dataType, err := m.dataType(n, depth+1)
	field := withTypeNames(arrow.Field{Name: name, Type: dataType, Nullable: true}, n)
	if n.kind == kindRecord && !n.isMapped && dataType == arrow.BinaryTypes.String {
		field = typed.With(field, typed.FormatKey, typed.JSONFormat)
		if m.reader {
			var text string
			text, err = m.whole()
			field = typed.With(typed.With(field, readerKey, text), readerNameKey, n.fullNames[0])
		}
	}
	if m.reader && n.kind == kindEnum {
		field = typed.With(evolve.WithList(field, symbolsKey, n.symbols), enumDefaultKey, n.enumDefault)
	}
	return field, err
}

func withTypeNames(field arrow.Field, n *node) arrow.Field {
	isInteger := n.kind == kindInt || n.kind == kindLong
	looksOtherwise := n.kind == kindBytes && n.logical != "" || n.isMapped && !isInteger
	if n.name == "" && !looksOtherwise { // Arrow's type implies the name
		return field
	}
	return evolve.WithList(field, evolve.TypeNamesKey, append([]string{branchName(n, nil)}, n.aliases...))
}

// outline is the natural column of a type that is not a union, without its children.
func outline(n *node) arrow.Field {
	var dataType arrow.DataType
	switch {
	case n.kind == kindRecord && !n.isMapped:
		dataType = arrow.StructOf()
	case n.kind == kindArray:
		dataType = arrow.ListOf(arrow.Null)
	case n.kind == kindMap:
		dataType = arrow.MapOf(arrow.BinaryTypes.String, arrow.Null)
	default:
		dataType, _ = new(mapper).dataType(n, 0) // only children can be refused
	}
	return withTypeNames(typed.Of(dataType), n)
}

var plainTypes = map[string]arrow.DataType{
	kindNull:    arrow.Null,
	kindBoolean: arrow.FixedWidthTypes.Boolean,
	kindInt:     arrow.PrimitiveTypes.Int32,
	kindLong:    arrow.PrimitiveTypes.Int64,
	kindFloat:   arrow.PrimitiveTypes.Float32,
	kindDouble:  arrow.PrimitiveTypes.Float64,
	kindBytes:   arrow.BinaryTypes.Binary,
	kindFixed:   arrow.BinaryTypes.Binary,
	kindString:  arrow.BinaryTypes.String,
	kindEnum:    arrow.BinaryTypes.String,
}

func (m *mapper) dataType(n *node, depth int) (arrow.DataType, error) {
	switch {
	case n.isMapped:
		return n.connect.Natural(), nil
	case n.logical != "":
		return n.logicalType(), nil
	case n.kind == kindFixed && 0 < n.size && n.size <= maxFixedWidth:
		return &arrow.FixedSizeBinaryType{ByteWidth: n.size}, nil
	case n.kind == kindRecord:
		return m.record(n, depth)
	case n.kind == kindUnion:
		return m.union(n, depth)
	case n.element == nil:
		return plainTypes[n.kind], nil
	}
	element, err := m.field("item", n.element, depth)
	if err != nil {
		return nil, err
	}
	if n.kind == kindMap {
		return arrow.MapOfWithMetadata(arrow.BinaryTypes.String, arrow.Metadata{}, element.Type, element.Metadata), nil
	}
	return arrow.ListOfField(element), nil
}

func (m *mapper) record(n *node, depth int) (arrow.DataType, error) {
	if slices.Contains(m.enclosing, n) {
		if m.repeats == maxRepeats {
			return arrow.BinaryTypes.String, nil
		}
		m.repeats++
		defer func() { m.repeats-- }()
	}
	m.enclosing = append(m.enclosing, n)
	defer func() { m.enclosing = m.enclosing[:len(m.enclosing)-1] }()

	if len(n.fields) == 0 {
		return arrow.StructOf(evolve.Placeholder), nil
	}
	children := make([]arrow.Field, len(n.fields))
	for i, f := range n.fields {
		child, err := m.field(f.name, f.node, depth)
		if err != nil {
			return nil, typed.InField(err, f.name)
		}
		children[i] = evolve.WithList(m.withDefault(child, f.fallback, n), evolve.AliasesKey, f.aliases)
	}
	return evolve.StructOf(nil, children), nil
}

// withDefault stores a reader's default for all writers, and a writer's only for
// other versions of its record.
func (m *mapper) withDefault(field arrow.Field, fallback string, record *node) arrow.Field {
	switch {
	case fallback == "":
	case m.reader:
		field = typed.With(field, evolve.DefaultKey, fallback)
	default:
		for _, name := range record.fullNames {
			field = typed.With(field, evolve.DefaultKeyOf(name), fallback)
		}
	}
	return field
}

func (m *mapper) union(n *node, depth int) (arrow.DataType, error) {
	var children []arrow.Field
	for _, branch := range n.valueBranches() {
		child, err := m.field("", branch, depth)
		if err != nil {
			return nil, err
		}
		children = append(children, evolve.Branch(child, branchName(branch, n)))
	}
	if children == nil {
		return arrow.Null, nil
	}
	return evolve.StructOf(nil, children), nil
}
