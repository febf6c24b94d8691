package avro

import "slices"

// Extends reports whether s is a record that only adds fields to the end of an
// older one, so that its type says all that the older's does.
func (s *Schema) Extends(older *Schema) bool {
	ours, theirs := s.root, older.root
	shared := len(theirs.fields)
	if shared == 0 || len(ours.fields) < shared || !slices.Equal(ours.fullNames, theirs.fullNames) {
		return false
	}
	mayRename := slices.ContainsFunc(ours.fields[shared:], func(f *field) bool { return len(f.aliases) > 0 })
	// A field that holds its own record has grown with it.
	c := comparison{[2]*node{ours, theirs}: false}
	return !mayRename && slices.EqualFunc(ours.fields[:shared], theirs.fields, c.sameField)
}

// A comparison has its verdicts on pairs of types, which may be recursive.
type comparison map[[2]*node]bool

func (c comparison) sameField(a, b *field) bool {
	return a == b || a.name == b.name && a.fallback == b.fallback && slices.Equal(a.aliases, b.aliases) && c.same(a.node, b.node)
}

func (c comparison) same(a, b *node) bool {
	if a == nil || b == nil {
		return a == b
	}
	if verdict, known := c[[2]*node{a, b}]; known {
		return verdict
	}
	c[[2]*node{a, b}] = true // any difference ends the whole comparison
	return a.kind == b.kind && a.logical == b.logical && a.precision == b.precision && a.scale == b.scale && a.size == b.size &&
		a.connect == b.connect && a.enumDefault == b.enumDefault && slices.Equal(a.fullNames, b.fullNames) && slices.Equal(a.symbols, b.symbols) &&
		c.same(a.element, b.element) && slices.EqualFunc(a.branches, b.branches, c.same) && slices.EqualFunc(a.fields, b.fields, c.sameField)
}
