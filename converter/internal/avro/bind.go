package avro

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/evolve"
	"github.com/karrow-go/karrow/converter/internal/typed"
)

// maxBound stops a schema whose unions multiply the work of binding it.
const maxBound = 20 * typed.MaxColumns

// Bind compiles the schema for a column. A field that the column lacks is skipped
// or, if strict, fails its record with a [converter.NewFieldError]. A value that
// does not suit its column fails only the records that hold one.
func (s *Schema) Bind(column *typed.Column, strict bool) (*Binding, error) {
	b := binder{binding: &Binding{allowance: column.Allowance()}, strict: strict}
	b.binding.start = link(b.bind(s.root, column), nil, nil)
	if b.bound > maxBound {
		return nil, errors.New("the schema has too many alternatives")
	}
	return b.binding, b.err
}

type binder struct {
	binding *Binding
	strict  bool
	bound   int
	// readers has the named types of the readers' schemas that columns carry, by their text.
	readers map[string]linker
	err     error
}

func (b *binder) bind(n *node, column *typed.Column) []step {
	b.bound++
	if b.bound > maxBound {
		return failing(typed.ErrTooWide)
	}
	switch {
	case n.kind == kindNull:
		return calling(func(_ []byte, at int) (int, error) {
			column.AppendNull()
			return at, nil
		})
	case n.kind == kindUnion:
		return b.union(n, column)
	case standsForUnion(column, n):
		return b.branch(n, nil, column)
	}
	return b.value(n, column)
}

// value binds a type that is neither null nor a union.
func (b *binder) value(n *node, column *typed.Column) []step {
	if read := meaningCall(n, column); read != nil {
		return calling(b.binding.rescuing(n, column, read))
	}
	mustKeepMeaning := b.strict && n.logical != "" && column.ID != arrow.STRING
	isRecordAsText := n.kind == kindRecord && column.ID == arrow.STRING
	switch {
	case mustKeepMeaning && !evolve.Holds(column.Field, outline(n)):
		// Nobody chose this column, and it could not say which unit, scale or zone a value has.
		return b.mismatch(n, column)
	case n.kind == kindRecord && column.ID == arrow.STRUCT && !evolve.IsDuration(column.Type):
		return b.record(n, column)
	case isRecordAsText && (typed.Format(column.Field) == typed.JSONFormat || n.isRecursive()):
		return calling(b.binding.jsonCall(n, b.readerOf(column), column))
	case n.kind == kindArray && column.ID == arrow.LIST:
		return []step{{op: opBlocks, column: column, writer: n, body: b.bind(n.element, column.Children[0])}}
	case n.kind == kindMap && column.ID == arrow.MAP:
		entry := append(b.value(&node{kind: kindString}, column.Children[0]), b.bind(n.element, column.Children[1])...)
		return []step{{op: opBlocks, column: column, writer: n, body: entry}}
	}
	if target, isDecimal := column.Type.(arrow.DecimalType); isDecimal && !b.strict && takesScaleOf(column, n) {
		n = &node{kind: n.kind, size: n.size, logical: logicalDecimal, scale: int(target.GetScale())}
	}
	if s, ok := scalarStep(n, column); ok {
		if s.op == opCall {
			s.call = b.binding.rescuing(n, column, s.call)
		}
		return []step{s}
	}
	return b.mismatch(n, column)
}

// takesScaleOf reports whether plain bytes are the digits of a column that a reader's schema calls a decimal.
func takesScaleOf(column *typed.Column, n *node) bool {
	isPlainBytes := n.logical == "" && (n.kind == kindBytes || n.kind == kindFixed)
	return isPlainBytes && column.Field.Metadata.FindKey(evolve.TypeNamesKey) >= 0
}

func (b *binder) record(n *node, column *typed.Column) []step {
	filled := new(typed.Fields)
	steps := []step{{op: opStruct, column: column, fields: filled}}
	add := func(read []step, child *typed.Column) {
		steps = append(steps, read...)
		if child != nil {
			filled.Columns = append(filled.Columns, child)
		}
	}
	matched := make([]bool, len(column.Children))
	for i, match := range matchFields(n, column) {
		add(b.field(n.fields[i], column, match))
		if match >= 0 {
			matched[match] = true
		}
	}
	for i, child := range column.Children {
		if !matched[i] {
			add(b.absent(child, n))
		}
	}
	return steps
}

// field binds a field to the struct's child of that index, if there is one.
func (b *binder) field(f *field, parent *typed.Column, match int) (_ []step, filled *typed.Column) {
	switch {
	case match >= 0 && !parent.Children[match].Unneeded:
		return within(f.name, b.bind(f.node, parent.Children[match])), parent.Children[match]
	case match < 0 && b.strict && parent.Misses(f.name):
		return within(f.name, failing(&converter.NewFieldError{})), nil
	}
	return within(f.name, skipping(f.node)), nil
}

// skipping passes over a value that has no column.
func skipping(n *node) []step {
	switch n.kind {
	case kindInt, kindLong, kindEnum:
		return []step{{op: opSkipLong}}
	case kindString, kindBytes:
		return []step{{op: opSkipBytes}}
	case kindNull, kindBoolean, kindFloat, kindDouble, kindFixed:
		return []step{{op: opSkipFixed, size: n.size}}
	case kindUnion:
		branches := make([][]step, len(n.branches))
		for i, branch := range n.branches {
			branches[i] = skipping(branch)
		}
		return []step{{op: opUnion, branches: branches}}
	}
	return calling(func(b []byte, at int) (int, error) { return skip(n, b, at, 0) })
}

func matchFields(record *node, column *typed.Column) []int {
	return evolve.Match(namesOf(record), column.Type.(*arrow.StructType).Fields())
}

// absent fills a column that the writer's record lacks, if that has a default.
func (b *binder) absent(column *typed.Column, record *node) (_ []step, filled *typed.Column) {
	stored, ok := column.Field.Metadata.GetValue(evolve.DefaultKey)
	for i := 0; i < len(record.fullNames) && !ok; i++ {
		stored, ok = column.Field.Metadata.GetValue(evolve.DefaultKeyOf(record.fullNames[i]))
	}
	if !ok || column.Unneeded {
		return nil, nil
	}
	return within(column.Field.Name, b.fallback(stored, column)), column
}

func (b *binder) fallback(stored string, column *typed.Column) []step {
	n, encoded, err := loadDefault(stored)
	if err != nil {
		b.err = fmt.Errorf("the default of %q: %w", column.Field.Name, err)
		return failing(b.err)
	}
	b.binding.allowance += typed.Budget(len(encoded))
	binding, start := b.binding, link(b.bind(n, column), nil, nil)
	return calling(func(_ []byte, at int) (int, error) {
		binding.budget -= typed.Budget(len(encoded))
		if binding.budget < 0 {
			return 0, typed.ErrTooLarge
		}
		_, err := binding.run(start, encoded, 0)
		return at, err
	})
}

func (b *binder) union(n *node, column *typed.Column) []step {
	values := n.valueBranches()
	spread := len(values) > 1 && standsForUnion(column, n)
	branches := make([][]step, len(n.branches))
	for i, branch := range n.branches {
		switch {
		case branch.kind == kindNull || len(values) == 1:
			branches[i] = b.bind(branch, column)
		case spread:
			branches[i] = b.branch(branch, n, column)
		case evolve.Takes(column.Field, withTypeNames(arrow.Field{}, branch)):
			branches[i] = b.value(branch, column)
		default:
			branches[i] = b.mismatch(branch, column)
		}
	}
	if len(n.branches) != 2 || len(values) != 1 {
		return []step{{op: opUnion, branches: branches}}
	}
	index := slices.Index(n.branches, values[0])
	steps := branches[index]
	first := &steps[0]
	first.optional, first.present, first.inner, first.column = true, byte(index<<1), len(steps)-1, column
	return steps
}

// standsForUnion reports whether a column has a child for each branch. A type
// from DDL has no metadata to say so, and is judged by its children's names.
func standsForUnion(column *typed.Column, n *node) bool {
	switch {
	case column.ID != arrow.STRUCT:
		return false
	case evolve.IsUnion(column.Type):
		return true
	case column.Field.Metadata.FindKey(evolve.TypeNamesKey) >= 0:
		return false
	case n.kind == kindUnion:
		return !slices.ContainsFunc(n.branches, func(branch *node) bool { return sharesFields(branch, column) }) &&
			slices.ContainsFunc(n.branches, func(branch *node) bool { return childFor(branch, n, column, evolve.Match) != nil })
	}
	return childFor(n, nil, column, evolve.Match) != nil && !sharesFields(n, column)
}

func sharesFields(n *node, column *typed.Column) bool {
	return slices.ContainsFunc(matchFields(n, column), func(match int) bool { return match >= 0 })
}

// childFor returns the column of a union's branch, or nil. union is nil for a
// type that stands alone.
func childFor(branch, union *node, column *typed.Column, match func(branches, columns []arrow.Field) []int) *typed.Column {
	siblings := []*node{branch}
	if union != nil {
		siblings = union.valueBranches()
	}
	fields := make([]arrow.Field, len(siblings))
	for i, sibling := range siblings {
		fields[i] = evolve.Branch(outline(sibling), branchName(sibling, union))
	}
	matches := match(fields, column.Type.(*arrow.StructType).Fields())
	if i := slices.Index(siblings, branch); i >= 0 && matches[i] >= 0 {
		return column.Children[matches[i]]
	}
	return nil
}

// promotions lists the branches that may take a value which has none of its own.
var promotions = map[string][]string{
	kindInt:    {kindLong, kindDouble, kindFloat},
	kindLong:   {kindDouble, kindFloat},
	kindFloat:  {kindDouble},
	kindString: {kindBytes},
	kindBytes:  {kindString},
}

// branch puts a value into one child of a union's struct, and null into the rest.
func (b *binder) branch(n, union *node, column *typed.Column) []step {
	name, chosen := branchName(n, union), childFor(n, union, column, evolve.MatchBranches)
	if chosen == nil && b.strict && !column.Misses(name) {
		return passOver(n, column)
	}
	if chosen == nil && b.strict {
		return within(name, failing(&converter.NewFieldError{}))
	}
	if chosen == nil {
		chosen = childFor(n, union, column, evolve.Match)
	}
	for _, kind := range promotions[n.kind] {
		if chosen == nil {
			chosen = childFor(&node{kind: kind}, nil, column, evolve.Match)
		}
	}
	if chosen == nil {
		return failing(fmt.Errorf("the reader's union has no branch for a value of type %s", n))
	}
	if chosen.Unneeded {
		return passOver(n, column)
	}
	steps := []step{{op: opStruct, column: column, fields: &typed.Fields{Columns: []*typed.Column{chosen}}}}
	return append(steps, within(name, b.value(n, chosen))...)
}

// passOver gives a union's struct a row for a branch that nobody needs.
func passOver(n *node, column *typed.Column) []step {
	return append([]step{{op: opStruct, column: column, fields: new(typed.Fields)}}, skipping(n)...)
}

func calling(c call) []step { return []step{{op: opCall, call: c}} }

func failing(err error) []step {
	return calling(func([]byte, int) (int, error) { return 0, err })
}

func (b *binder) mismatch(n *node, column *typed.Column) []step {
	err := doesNotSuit(n, column.Type.String())
	if arrow.IsNested(column.ID) {
		err = doesNotSuit(n, column.Type.Name())
	}
	err = narrowIfNumbers(n, column, err)
	return calling(b.binding.rescuing(n, column, func([]byte, int) (int, error) { return 0, err }))
}

// narrowIfNumbers marks a misfit that a wider column would mend.
func narrowIfNumbers(n *node, column *typed.Column, err error) error {
	isNumber := n.logical == "decimal" || n.logical == "" && slices.Contains([]string{kindInt, kindLong, kindFloat, kindDouble}, n.kind)
	if isNumber {
		return column.TooNarrow(err)
	}
	return err
}

func doesNotSuit(n *node, columnType string) error {
	return fmt.Errorf("a value of type %s does not fit a column of type %s", n, columnType)
}

// within says that steps belong to the named field.
func within(name string, steps []step) []step {
	for i := range steps {
		if steps[i].path == "" {
			steps[i].path = name
		} else {
			steps[i].path = name + "." + steps[i].path
		}
	}
	return steps
}
