// Package jsondecode decodes JSON records straight into typed columns, led by
// the columns' types. docs/json.md lists what each type accepts.
package jsondecode

import (
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/jsonscan"
	"github.com/karrow-go/karrow/converter/internal/logical"
	"github.com/karrow-go/karrow/converter/internal/timetext"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/discreet"
)

var errBareNull = discreet.New("the record is a bare null, which would look like a tombstone")

// Options say what happens to the fields that the target lacks.
type Options struct {
	// Strict makes such a field a converter.NewFieldError, unless it holds
	// nothing but nulls and empty containers. Otherwise it is skipped.
	Strict bool
	// Warnings hears of fields left out that the user may have wanted. It may be nil.
	Warnings *Warnings
	// Written, if set, is the type that the records' schema gives them, with the marks of package logical.
	Written *arrow.Field
	// AsWritten, if set, picks the logical types whose values a text column takes as they are.
	AsWritten func(logical.Type) bool
}

// Binding appends JSON records to one column. It serves one goroutine at a time.
type Binding struct {
	jsonscan.Scanner
	walker
	// walks says that the walker is worth trying.
	walks             bool
	root              *node
	options           Options
	allowance, budget typed.Budget
	// hashes is a stack of the keys of the maps being read.
	hashes []uint64
	// repeats says that the record is known to repeat a key of a map.
	repeats bool
	// matched says that a record has had one of the root's fields, or that nobody needs telling if none has.
	matched bool
	bytes   []byte
}

// kind selects the fast path of a node.
type kind uint8

const (
	otherKind kind = iota
	stringKind
	int64Kind
	smallIntKind
	float64Kind
	boolKind
	timeKind
	structKind
	listKind
	mapKind
	jsonKind
	specialKind
)

// A node is a column with what decoding into it needs.
type node struct {
	kind   kind
	column *typed.Column
	// depth is the number of objects and arrays around its values.
	depth    int
	path     string
	children []*node

	// For the walker. A column is ready for a value if it is as long as its pacer: the
	// column of the record, or of the list's element, that it is in or is.
	place     jsonscan.Place
	parent    *node
	pacer     *typed.Column
	isElement bool

	least   int64 // of an integer
	most    uint64
	time    *timetext.Reader
	numbers *logical.Decimals
	special *special
	// takesPairs is true of a map that Connect writes as an array, since its keys are no strings.
	takesPairs bool

	keys   *keyTable // of a struct
	others *node
}

// Bind prepares to decode records into target.
func Bind(target *typed.Column, options Options) (*Binding, error) {
	root, err := newNode(target, place{written: options.Written, asWritten: options.AsWritten})
	if err != nil {
		return nil, err
	}
	root.adopt(target)
	return &Binding{
		root: root, options: options, allowance: target.Allowance(),
		matched: options.Strict || root.kind != structKind || !target.Needs.All(),
		walker:  walker{rest: recordsBeforeRoute}, walks: jsonscan.Vectorized && root.kind == structKind,
	}, nil
}

// A place is where in a record a node's values are.
type place struct {
	path      string
	depth     int
	written   *arrow.Field // or nil
	asWritten func(logical.Type) bool
}

// of gives the place of a node's child.
func (p place) of(parent *node, index int) place {
	child := parent.column.Children[index].Field
	inner := place{path: p.path + "[]", depth: p.depth + 1, asWritten: p.asWritten}
	if parent.kind == structKind {
		inner.path = parent.pathTo(typed.Source(child))
	}
	if typed.Format(child) == typed.OthersFormat {
		inner.depth = p.depth // it shares the struct's object
	}
	if p.written == nil || p.written.Type.ID() != parent.column.ID {
		return inner
	}
	switch t := p.written.Type.(type) {
	case *arrow.MapType:
		inner.written = new([]arrow.Field{t.KeyField(), t.ItemField()}[index])
	case *arrow.ListType:
		inner.written = new(t.ElemField())
	case *arrow.StructType:
		field, found := t.FieldByName(typed.Source(child))
		for i := 0; i < t.NumFields() && (!found || typed.Source(field) != typed.Source(child)); i++ {
			field, found = t.Field(i), true
		}
		if found && typed.Source(field) == typed.Source(child) {
			inner.written = &field
		}
	}
	return inner
}

func newNode(column *typed.Column, at place) (n *node, err error) {
	n = &node{column: column, depth: at.depth, path: at.path}
	n.kind, err = n.classify()
	if err != nil {
		return nil, err
	}
	n.takesPairs = n.kind == mapKind && at.written != nil && at.written.Type.ID() == arrow.MAP
	for i, child := range column.Children {
		childNode, err := newNode(child, at.of(n, i))
		if err != nil {
			return nil, typed.InField(err, child.Field.Name)
		}
		n.children = append(n.children, childNode)
	}
	if n.kind == structKind {
		if err := n.indexFields(); err != nil {
			return nil, err
		}
	}
	return withSpecial(n, at)
}

func (n *node) classify() (_ kind, err error) {
	column, format := n.column, typed.Format(n.column.Field)
	if arrow.IsInteger(column.ID) || arrow.IsDecimal(column.ID) {
		n.numbers = logical.NewDecimals(column)
	}
	switch {
	case timetext.IsTemporal(column.ID):
		n.time, err = timetext.New(column.Field)
		return timeKind, err
	case format == typed.JSONFormat && column.ID == arrow.STRING:
		return jsonKind, nil
	case format == typed.OthersFormat && column.ID == arrow.MAP:
		return mapKind, nil
	case format != "":
		return 0, fmt.Errorf("the format %q does not apply to %s", format, column.Type)
	case arrow.IsInteger(column.ID):
		n.least, n.most = typed.IntegerRange(column.Type)
		if column.ID == arrow.INT64 {
			return int64Kind, nil
		}
		return smallIntKind, nil
	}
	return kinds[column.ID], nil
}

var kinds = map[arrow.Type]kind{
	arrow.STRING: stringKind, arrow.FLOAT64: float64Kind, arrow.BOOL: boolKind,
	arrow.STRUCT: structKind, arrow.LIST: listKind, arrow.MAP: mapKind,
}

func (n *node) indexFields() error {
	n.keys = new(keyTable)
	n.keys.init(len(n.children))
	for _, child := range n.children {
		if typed.Format(child.column.Field) == typed.OthersFormat {
			if child.column.Unneeded {
				continue
			}
			if n.others != nil {
				return errors.New("two fields collect the others")
			}
			n.others = child
		} else if name := typed.Source(child.column.Field); !n.keys.addField(name, child) {
			return fmt.Errorf("two fields are read from %q", name)
		}
	}
	return nil
}

// Append appends one record to the target. After an error, the caller truncates it.
func (b *Binding) Append(payload []byte) error {
	b.repeats = false
	if b.walks && b.walked(payload) {
		return nil
	}
	start, err := b.Load(payload)
	if err != nil {
		return err
	}
	row := b.root.column.Len()
	err = b.record(start)
	if err != nil && errors.Is(err, errRepeatedKey) {
		b.root.column.Truncate(row)
		b.repeats = true
		return b.record(start)
	}
	return err
}

func (b *Binding) record(start int) error {
	b.budget, b.hashes = b.allowance.For(len(b.Text)-jsonscan.Padding), b.hashes[:0]
	if jsonscan.IsNull(b.Text, start) {
		// Only a tombstone may be a null row.
		if b.root.column.ID != arrow.STRUCT {
			return errBareNull
		}
		b.root.column.EndStruct()
		return b.End(start + len("null"))
	}
	end, err := b.value(b.root, start)
	if err != nil {
		if whole, isMalformed := errors.AsType[malformed](err); isMalformed {
			return whole.error
		}
		return err
	}
	if !b.matched {
		b.checkMatch()
	}
	return b.End(end)
}
