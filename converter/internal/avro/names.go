package avro

import "strings"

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
func (s *Schema) RecordNames() (names []string) {
	if s.root.kind != kindRecord {
		return nil
	}
	for _, name := range s.root.fullNames {
		names = append(names, strings.TrimPrefix(name, "."))
	}
	return names
}
