package parquetfile

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
)

// Format is a schema and a codec, prepared for any number of files.
//
// Every field but a map's key is optional, whatever the schema says, so no null
// can be lost. Types that Parquet lacks are stored as the nearest that it has.
type Format struct {
	schema *arrow.Schema
	codec  codec
	fields []*node
	leaves []*leaf
	// elements is the footer's list of schema elements, encoded.
	elements     thrift
	elementCount int
	// arrowSchema lets Arrow's readers restore time zones and metadata.
	arrowSchema string
	fieldIDs    fieldIDs
	measures    bool
}

type shape int

const (
	leafShape shape = iota
	structShape
	listShape // or a map, which is a list of entries
	dictionaryShape
)

// node is an Arrow array's place in the file.
type node struct {
	shape    shape
	children []*node
	// The leaves under it are [firstLeaf, endLeaf).
	firstLeaf, endLeaf int
	// definition is the level of a value that is present.
	definition uint8
	// repetition is the level of a value that follows another in the same list.
	repetition uint8
	required   bool
	// hasLists says that this or a node under it has the listShape.
	hasLists bool
	// valueBytes is the size of a leaf's values, or 0 if that varies or this is no leaf.
	valueBytes int64
}

func (n *node) containsLists() bool {
	return n.shape == listShape || slices.ContainsFunc(n.children, func(child *node) bool { return child.hasLists })
}

// place is where a field is to go.
type place struct {
	path                   []string
	definition, repetition uint8
	required               bool
}

func (p place) child(name string) place {
	return place{path: append(slices.Clip(p.path), name), definition: p.definition, repetition: p.repetition}
}

// NewFormat refuses a schema that Parquet cannot hold.
func NewFormat(schema *arrow.Schema, compression Compression) (_ *Format, err error) {
	f := &Format{schema: schema, fieldIDs: fieldIDs{}}
	f.codec, err = compression.codec()
	if err != nil {
		return nil, err
	}
	f.addGroup("schema", 0, required, schema.NumFields(), annotation{})
	var stored []arrow.Field
	f.fields, stored, err = f.addFields(schema.Fields(), place{})
	if err != nil {
		return nil, err
	}
	var message bytes.Buffer
	if err := ipc.NewWriter(&message, ipc.WithSchema(arrow.NewSchema(stored, new(schema.Metadata())))).Close(); err != nil {
		return nil, fmt.Errorf("encoding the schema for Parquet: %w", err)
	}
	const endOfStream = 8
	f.arrowSchema = base64.StdEncoding.EncodeToString(message.Bytes()[:message.Len()-endOfStream])
	return f, nil
}

func (f *Format) addFields(fields []arrow.Field, parent place) (nodes []*node, stored []arrow.Field, err error) {
	nodes = make([]*node, len(fields))
	for i, field := range fields {
		nodes[i], field.Type, err = f.add(field, parent.child(field.Name))
		if err != nil {
			return nil, nil, err
		}
		field.Nullable = true
		stored = append(stored, field)
	}
	return nodes, stored, nil
}

// add lays a field out, and returns the type that it will be read back as.
func (f *Format) add(field arrow.Field, at place) (n *node, stored arrow.DataType, err error) {
	if at.definition > math.MaxUint8-2 {
		return nil, nil, fmt.Errorf("column %q is nested too deeply for Parquet", at.path[0])
	}
	outer, name, presence := at, at.path[len(at.path)-1], required
	if !at.required {
		at.definition, presence = at.definition+1, optional
	}
	n = &node{firstLeaf: len(f.leaves), definition: at.definition, repetition: at.repetition, required: at.required}
	addGroup := func(children int, meaning annotation) {
		f.addGroup(name, f.fieldIDs.take(field, at.path), presence, children, meaning)
	}
	switch t := field.Type.(type) {
	case *arrow.DictionaryType:
		n.shape, n.children = dictionaryShape, make([]*node, 1)
		field.Type = t.ValueType
		n.children[0], stored, err = f.add(field, outer)
	case *arrow.MapType:
		addGroup(1, mapAnnotation)
		n.shape, n.children = listShape, make([]*node, 1)
		n.children[0], stored, err = f.addEntries(t, f.addRepeated("key_value", 2, at))
	case *arrow.ListType, *arrow.LargeListType, *arrow.FixedSizeListType:
		addGroup(1, listAnnotation)
		n.shape, n.children = listShape, make([]*node, 1)
		n.children[0], stored, err = f.add(t.(arrow.ListLikeType).ElemField(), f.addRepeated("list", 1, at).child("element"))
		if err == nil {
			stored = arrow.ListOf(stored)
		}
	default:
		if parent, ok := t.(*arrow.StructType); ok && parent.NumFields() > 0 {
			addGroup(parent.NumFields(), annotation{})
			var fields []arrow.Field
			n.shape = structShape
			n.children, fields, err = f.addFields(parent.Fields(), at)
			stored = arrow.StructOf(fields...)
		} else {
			stored, err = f.addLeaf(field, presence, at)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	n.endLeaf, n.hasLists = len(f.leaves), n.containsLists()
	if n.shape == leafShape {
		n.valueBytes = int64(f.leaves[n.firstLeaf].width())
	}
	return n, stored, nil
}

func (f *Format) addRepeated(name string, children int, parent place) place {
	f.addGroup(name, 0, repeated, children, annotation{})
	at := parent.child(name)
	at.definition, at.repetition = at.definition+1, at.repetition+1
	return at
}

func (f *Format) addEntries(t *arrow.MapType, at place) (*node, arrow.DataType, error) {
	keyAt := at.child("key")
	keyAt.required = true
	key, keyType, err := f.add(t.KeyField(), keyAt)
	if err != nil {
		return nil, nil, err
	}
	item, itemType, err := f.add(t.ItemField(), at.child("value"))
	if err != nil {
		return nil, nil, err
	}
	return &node{
		shape: structShape, children: []*node{key, item}, firstLeaf: key.firstLeaf, endLeaf: item.endLeaf,
		definition: at.definition, repetition: at.repetition, required: true, hasLists: key.hasLists || item.hasLists,
	}, arrow.MapOf(keyType, itemType), nil
}

// formatKey is ddl.FormatKey. This package knows nothing of decoders.
const formatKey = "karrow.format"

func (f *Format) addLeaf(field arrow.Field, presence int32, at place) (arrow.DataType, error) {
	kind, ok := leafTypeOf(field.Type)
	if !ok {
		return nil, fmt.Errorf("column %q has the type %v, which cannot be written to Parquet", strings.Join(at.path, "."), field.Type)
	}
	if format, _ := field.Metadata.GetValue(formatKey); format == "json" && kind.order == textOrder {
		kind.annotation = jsonAnnotation
	}
	if at.repetition > 0 {
		kind.order = unordered // Readers do not prune by what is inside lists.
	}
	id := f.fieldIDs.take(field, at.path)
	f.leaves = append(f.leaves, &leaf{leafType: kind, fieldID: id, path: at.path, maxDefinition: at.definition, maxRepetition: at.repetition})
	f.addElement(func(t *thrift) {
		t.i32(elementType, kind.physical)
		if kind.physical == fixedLengthType {
			t.i32(elementTypeLength, kind.length)
		}
		t.i32(elementRepetition, presence)
		t.text(elementName, at.path[len(at.path)-1])
		kind.annotation.write(t, id)
	})
	return kind.stored, nil
}

func (f *Format) addGroup(name string, id, presence int32, children int, meaning annotation) {
	f.addElement(func(t *thrift) {
		t.i32(elementRepetition, presence)
		t.text(elementName, name)
		t.i32(elementNumChildren, int32(children))
		meaning.write(t, id)
	})
}

func (f *Format) addElement(fields func(*thrift)) {
	f.elements.structElement(func() { fields(&f.elements) })
	f.elementCount++
}
