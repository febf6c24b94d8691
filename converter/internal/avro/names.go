package avro

import (
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/typed"
)

// fullName is that of a named type, and else the kind.
func (n *node) fullName() string {
	if n.name == "" {
		return n.kind
	}
	return strings.TrimPrefix(n.fullNames[0], ".")
}

// TypeOf gives the full name of a record's type. In a union, that is the branch's.
func (s *Schema) TypeOf(payload []byte) (string, error) {
	if s.root.kind != kindUnion {
		return s.root.fullName(), nil
	}
	index, _, err := readIndex(payload, 0, len(s.root.branches), kindUnion)
	if err != nil {
		return "", err
	}
	return s.root.branches[index].fullName(), nil
}

// RecordNames lists the full name and then the aliases of a schema that is one record, and else nothing.
func (s *Schema) RecordNames() []string { return s.root.recordNames() }

// FieldNames has the names and aliases of a record's fields, without their types.
func (s *Schema) FieldNames() []arrow.Field { return namesOf(s.root) }

// BranchNames is [Schema.RecordNames] for the branch that a record of a union has.
func (s *Schema) BranchNames(payload []byte) []string {
	if s.root.kind != kindUnion {
		return nil
	}
	index, _, err := readIndex(payload, 0, len(s.root.branches), kindUnion)
	if err != nil {
		return nil
	}
	return s.root.branches[index].recordNames()
}

func (n *node) recordNames() (names []string) {
	if n.kind != kindRecord {
		return nil
	}
	for _, name := range n.fullNames {
		names = append(names, strings.TrimPrefix(name, "."))
	}
	return names
}

// NestedBranch gives two records of a union at the root, of which one is part of the other, or "".
func (s *Schema) NestedBranch() (part, whole string) {
	for _, outer := range s.root.branches {
		for _, inner := range s.root.branches {
			if inner != outer && inner.name != "" && outer.holds(inner) {
				return inner.fullName(), outer.fullName()
			}
		}
	}
	return "", ""
}

// Fits reports whether a payload is exactly one value, as far as skipping it tells.
func (s *Schema) Fits(payload []byte) bool {
	end, err := skip(s.root, payload, 0, 0)
	return err == nil && end == len(payload)
}

// UseReader gives a root column what a reader's schema says beyond its type. A record's fields have their own.
func UseReader(column *typed.Column, reader arrow.Field) {
	if reader.Type != nil && column.ID != arrow.STRUCT {
		column.Field.Metadata = reader.Metadata
	}
}
