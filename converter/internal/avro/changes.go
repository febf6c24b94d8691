package avro

import (
	"encoding/binary"
	"slices"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/cdc"
	"github.com/karrow-go/karrow/converter/internal/typed"
)

// Changes is the schema of Debezium's envelope, taken apart.
type Changes struct {
	// Flat is the schema of the records that [Changes.Flatten] makes. It is nil if
	// the rows are documents in strings, as MongoDB's are: those become JSON.
	Flat *Schema

	root, envelope *node
	placeholder    string
	columns        []column
	source         *node // or nil
}

// A column is a field of the table.
type column struct {
	*field
	// placeholders are the encodings that say that its value is missing, without a union's index.
	placeholders []string
}

var (
	nullNode   = &node{kind: kindNull, takesNoBytes: true}
	stringNode = &node{kind: kindString}
)

// optional is a union with null first.
func optional(n *node) *node {
	values := n.valueBranches()
	if n.kind != kindUnion && n.kind != kindNull {
		values = []*node{n}
	}
	return &node{kind: kindUnion, branches: append([]*node{nullNode}, values...)}
}

// sole is a type without its null, or nil if that leaves none or several.
func sole(n *node) *node {
	if values := optional(n).branches[1:]; len(values) == 1 {
		return values[0]
	}
	return nil
}

func (n *node) soleField(name string) *node {
	if i := n.fieldNamed(name); i >= 0 {
		return sole(n.fields[i].node)
	}
	return nil
}

// Changes fails for a schema that is no envelope.
func (s *Schema) Changes(placeholder string) (*Changes, error) {
	s = s.WithConnectTypes()
	c := &Changes{root: s.root, envelope: sole(s.root), placeholder: placeholder}
	if c.envelope == nil || c.envelope.fieldNamed(cdc.Op) < 0 {
		return nil, cdc.ErrNoEnvelope
	}
	before, after := c.envelope.soleField(cdc.Before), c.envelope.soleField(cdc.After)
	if after != nil && after.kind == kindString {
		return c, nil
	}
	sameRow := func(a, b *field) bool { return a.name == b.name && comparison{}.same(a.node, b.node) }
	switch {
	case after == nil && before == nil: // as for a message
		after = &node{kind: kindRecord}
	case after == nil, after.kind != kindRecord:
		return nil, cdc.ErrNoEnvelope
	case before != nil && before != after && !slices.EqualFunc(before.fields, after.fields, sameRow):
		return nil, cdc.ErrRowsDiffer
	}
	flat := &node{kind: kindRecord, name: c.envelope.name, namespace: c.envelope.namespace, fullNames: c.envelope.fullNames}
	for _, f := range after.fields {
		if err := cdc.CheckName(f.name); err != nil {
			return nil, err
		}
		c.columns = append(c.columns, column{f, placeholdersOf(sole(f.node), placeholder, 0)})
		flat.fields = append(flat.fields, &field{f.name, f.aliases, optional(f.node), f.fallback})
	}
	add := func(name string, n *node) { flat.fields = append(flat.fields, &field{name: name, node: n}) }
	add(converter.CDCOp, stringNode)
	add(converter.CDCTime, optional(&node{kind: kindLong, logical: "timestamp-millis"}))
	c.source = c.envelope.soleField(cdc.Source)
	if c.source != nil {
		add(converter.CDCSource, optional(c.source))
	}
	add(converter.CDCUnchanged, optional(&node{kind: kindArray, element: stringNode}))
	c.Flat = &Schema{root: flat, source: s.source, Ignored: s.Ignored}
	return c, nil
}

func appendString(b []byte, text string) []byte {
	return append(binary.AppendVarint(b, int64(len(text))), text...)
}

// placeholdersOf lists how Debezium says in a type that it lacks a value.
func placeholdersOf(n *node, placeholder string, depth int) (forms []string) {
	const oneElement, end, deepest = "\x02", "\x00", 3
	if n == nil || depth > deepest {
		return nil
	}
	switch n.kind {
	case kindString, kindBytes:
		for _, text := range cdc.Texts(placeholder) {
			forms = append(forms, string(appendString(nil, text)))
		}
	case kindUnion:
		for _, form := range placeholdersOf(sole(n), placeholder, depth) {
			forms = append(forms, indexOfSole(n)+form)
		}
	case kindMap:
		for _, form := range placeholdersOf(n.element, placeholder, depth+1) {
			forms = append(forms, oneElement+string(appendString(nil, placeholder))+form+end)
		}
	case kindArray:
		for _, form := range elementPlaceholders(n.element, placeholder, depth+1) {
			forms = append(forms, oneElement+form+end)
		}
		if element := sole(n.element); element != nil && (element.kind == kindInt || element.kind == kindLong) {
			form := binary.AppendVarint(nil, int64(len(placeholder)))
			for _, b := range []byte(placeholder) {
				form = binary.AppendVarint(append(form, indexOfSole(n.element)...), int64(int8(b)))
			}
			forms = append(forms, string(form)+end)
		}
	}
	return forms
}

// elementPlaceholders includes the entry of a map that Connect writes as an array.
func elementPlaceholders(n *node, placeholder string, depth int) []string {
	if len(n.fields) != 2 {
		return placeholdersOf(n, placeholder, depth)
	}
	keys, values := placeholdersOf(n.fields[0].node, placeholder, depth), placeholdersOf(n.fields[1].node, placeholder, depth)
	if keys == nil || values == nil {
		return nil
	}
	return []string{keys[0] + values[0]}
}

// indexOfSole is empty for a type that is no union.
func indexOfSole(n *node) string {
	if n.kind != kindUnion {
		return ""
	}
	return string(binary.AppendVarint(nil, int64(slices.Index(n.branches, sole(n)))))
}

// Flatten returns a new function at each call.
func (c *Changes) Flatten() cdc.Flatten {
	if c.Flat != nil {
		return (&flattener{Changes: c}).flatten
	}
	var text []byte
	flatten := cdc.JSON(c.placeholder)
	return func(envelope []byte) ([]byte, error) {
		w := jsonWriter{b: envelope, text: text[:0], limit: converter.MaxUnwrappedBytes}
		if err := w.value(c.root, 0); err != nil {
			return nil, err
		}
		if w.at != len(envelope) {
			return nil, leftOver(len(envelope) - w.at)
		}
		text = w.text
		return flatten(text)
	}
}

type flattener struct {
	*Changes
	before, after, op, origin, millis value
	flat                              []byte
	unchanged                         []string
}

func (f *flattener) flatten(envelope []byte) ([]byte, error) {
	if err := f.scan(envelope); err != nil {
		return nil, err
	}
	field, allUnchanged, err := cdc.RowOf(f.op.text(), f.after.node != nil)
	if err != nil {
		return nil, err
	}
	f.flat, f.unchanged = f.flat[:0], f.unchanged[:0]
	switch field {
	case cdc.After:
		err = f.appendRow(f.after)
	case cdc.Before:
		err = f.appendRow(f.before)
	default:
		err = f.appendRow(value{})
	}
	if err != nil {
		return nil, err
	}
	if allUnchanged {
		f.unchanged = append(f.unchanged, converter.AllUnchanged)
	}
	f.flat = appendString(f.flat, string(f.op.text()))
	f.appendOptional(f.time())
	if f.source != nil {
		f.appendOptional(f.origin)
	}
	if len(f.unchanged) > 0 {
		f.flat = binary.AppendVarint(append(f.flat, present), int64(len(f.unchanged)))
		for _, name := range f.unchanged {
			f.flat = appendString(f.flat, name)
		}
	}
	f.flat = append(f.flat, 0) // a null, or the array's end
	return f.flat, nil
}

// present is the index of the first branch after null.
const present = 2

func (f *flattener) appendOptional(v value) {
	if v.node == nil {
		f.flat = append(f.flat, 0)
	} else {
		f.flat = append(append(f.flat, present), v.encoded...)
	}
}

func (f *flattener) scan(b []byte) (err error) {
	at := 0
	if f.root != f.envelope {
		var index int
		if index, at, err = readIndex(b, 0, len(f.root.branches), kindUnion); err != nil {
			return err
		}
		if f.root.branches[index] != f.envelope {
			return cdc.ErrNoEnvelope
		}
	}
	for _, part := range f.envelope.fields {
		var v value
		if v, at, err = valueAt(part.node, b, at); err != nil {
			return typed.InField(err, part.name)
		}
		switch part.name {
		case cdc.Before:
			f.before = v
		case cdc.After:
			f.after = v
		case cdc.Op:
			f.op = v
		case cdc.Source:
			f.origin = v
		case cdc.Millis:
			f.millis = v
		}
	}
	if at != len(b) {
		return leftOver(len(b) - at)
	}
	return nil
}

// time prefers the source's.
func (f *flattener) time() value {
	if f.origin.node != nil {
		at := 0
		for _, part := range f.origin.fields {
			var v value
			v, at, _ = valueAt(part.node, f.origin.encoded, at) // It has been skipped before.
			if _, isInteger := v.integer(); isInteger && part.name == cdc.Millis {
				return v
			}
		}
	}
	if _, isInteger := f.millis.integer(); isInteger {
		return f.millis
	}
	return value{}
}

func (f *flattener) appendRow(row value) (err error) {
	if row.node == nil {
		f.flat = append(f.flat, make([]byte, len(f.columns))...)
		return nil
	}
	if len(row.fields) != len(f.columns) {
		return cdc.ErrRowsDiffer
	}
	at := 0
	for i, c := range f.columns {
		var v value
		written := row.fields[i].node
		if v, at, err = valueAt(written, row.encoded, at); err != nil {
			return typed.InField(err, c.name)
		}
		isMissing := slices.ContainsFunc(c.placeholders, func(form string) bool { return form == string(v.encoded) })
		switch {
		case isMissing:
			f.flat, f.unchanged = append(f.flat, 0), append(f.unchanged, c.name)
		case v.node == nil, written.kind != kindUnion, len(written.branches) == 2 && written.branches[0].kind == kindNull:
			f.appendOptional(v)
		default:
			f.flat = append(binary.AppendVarint(f.flat, int64(1+slices.Index(written.valueBranches(), v.node))), v.encoded...)
		}
	}
	return nil
}
