package where

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/internal/base/fieldpath"
)

// operand is a part of a condition whose type is known.
type operand struct {
	valueType
	place
	eval func(*frame) vector
	// constant says that all rows have the same value.
	constant bool
	// quoted is the contents of a text literal, which may yet turn out to be a time.
	quoted *string
	// path leads to a field, through any look-ups. It is nil for what is computed.
	path fieldpath.Path
}

// place is the bytes [from, until) of the condition.
type place struct{ from, until int }

func (s span) place() place { return place{s.Pos.Offset, s.EndPos.Offset} }

// binder turns the syntax into operands. The first mistake unwinds it, as far as catch.
type binder struct {
	text      string
	columns   []arrow.Field
	zone      *time.Location
	mayAppear func(fieldpath.Path) bool

	missing []fieldpath.Path
	terms   int
}

type mistake struct{ err error }

func (b *binder) fail(at place, format string, args ...any) {
	panic(mistake{mistakeAt(b.text, at.from, format, args...)})
}

func (b *binder) catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case mistake:
		*err = caught.err
	default:
		panic(caught)
	}
}

func (b *binder) source(at place) string { return brief(b.text[at.from:at.until]) }

func (b *binder) count(at place, terms int) {
	b.terms += terms
	if b.terms > MaxTerms {
		b.fail(at, "there are more than %d names, values and operators; a list after IN may be longer", MaxTerms)
	}
}

func null(at place) operand {
	return operand{place: at, constant: true, eval: func(f *frame) vector { return f.allNull(len(f.rows)) }}
}

// then applies a function to an operand's values. That of a constant is worked out once.
func (o operand) then(result valueType, apply func(*frame, vector) vector) operand {
	next := operand{valueType: result, place: o.place, eval: func(f *frame) vector { return apply(f, o.eval(f)) }}
	if o.constant {
		return constantOf(result, o.place, next.value())
	}
	return next
}

// value is the one row of a constant.
func (o operand) value() vector { return o.eval(&frame{rows: make([]int32, 1)}) }

func constantOf(t valueType, at place, value vector) operand {
	chunk := sync.OnceValue(func() vector { return new(frame).gather(value, make([]int32, chunkRows)) })
	return operand{valueType: t, place: at, constant: true, eval: func(f *frame) vector {
		if len(f.rows) == 1 {
			return value
		}
		return chunk().first(len(f.rows))
	}}
}

// expect lets null pass as well.
func (b *binder) expect(o operand, suits bool, need string) {
	if !suits && o.kind != nullKind {
		b.fail(o.place, "%s is %s, but %s", b.source(o.place), o.valueType, need)
	}
}

func (b *binder) truth(o operand) operand {
	b.expect(o, o.kind == boolKind, "true or false is needed here; compare it with something")
	return o
}

func (b *binder) disjunction(node *disjunction) operand {
	return connect(b, node.place(), node.Terms, b.conjunction, true)
}

func (b *binder) conjunction(node *conjunction) operand {
	return connect(b, node.place(), node.Terms, b.negation, false)
}

// connect joins terms by OR if true decides, and by AND if false does.
func connect[Node any](b *binder, at place, nodes []Node, bind func(Node) operand, decides bool) operand {
	if len(nodes) == 1 {
		return bind(nodes[0])
	}
	b.count(at, len(nodes)-1)
	terms := make([]operand, len(nodes))
	for i, node := range nodes {
		terms[i] = b.truth(bind(node))
	}
	return operand{valueType: boolType, place: at, eval: func(f *frame) vector {
		result := terms[0].eval(f)
		for _, term := range terms[1:] {
			result = f.connect(result, term.eval(f), decides)
		}
		return result
	}}
}

func (f *frame) connect(a, b vector, decides bool) vector {
	result := vector{nulls: f.bools.take(a.len()), bools: f.bools.take(a.len())}
	for i := range result.bools {
		aNull, bNull := bit(a.nulls[i]), bit(b.nulls[i])
		decided := bit(a.bools[i] == decides)&^aNull | bit(b.bools[i] == decides)&^bNull
		result.bools[i] = decided == bit(decides)
		result.nulls[i] = (aNull|bNull)&^decided != 0
	}
	return result
}

func negatedIf(negated bool, o operand) operand {
	if !negated {
		return o
	}
	return o.then(boolType, func(f *frame, v vector) vector {
		result := vector{nulls: v.nulls, bools: f.bools.take(v.len())}
		for i, holds := range v.bools {
			result.bools[i] = !holds
		}
		return result
	})
}

func (b *binder) negation(node *negation) operand {
	result := b.sum(node.Subject)
	switch {
	case node.Compare != nil:
		result = b.comparison(result, node.Compare.Operator, b.sum(node.Compare.Other))
	case node.Match != nil:
		result = negatedIf(node.Match.Not, b.match(result, node.Match))
	}
	if node.Is != nil {
		result = negatedIf(node.Is.Not, b.is(result, node.Is))
	}
	if len(node.Nots) > 0 {
		result = negatedIf(len(node.Nots)%2 == 1, b.truth(result))
	}
	result.place = node.place()
	return result
}

func (b *binder) match(subject operand, node *match) operand {
	b.count(subject.place, 1)
	switch {
	case node.In != nil:
		return b.in(subject, node.In)
	case node.Between != nil:
		return b.between(subject, b.sum(node.Between[0]), b.sum(node.Between[1]))
	}
	return b.like(subject, node.Like)
}

func (b *binder) sum(node *sum) operand {
	result := b.product(node.First)
	for i, operator := range node.Operators {
		result = b.arithmetic(result, operator, b.product(node.Rest[i]))
	}
	return result
}

func (b *binder) product(node *product) operand {
	result := b.factor(node.First)
	for i, operator := range node.Operators {
		result = b.arithmetic(result, operator, b.factor(node.Rest[i]))
	}
	return result
}

func (b *binder) factor(node *factor) operand {
	b.count(node.place(), 1+len(node.Steps))
	var result operand
	steps := node.Steps
	switch {
	case node.Number != "":
		result = b.number(node.place(), node.Number)
	case node.Text != "":
		result = textLiteral(node.place(), unquoted(node.Text))
	case node.Word != "":
		result = wordLiteral(node.place(), strings.ToUpper(node.Word))
	case node.Group != nil:
		result = b.disjunction(node.Group)
	case node.Named.Text != "":
		result = b.typedLiteral(node.Named)
	case node.Named.Call:
		result = b.call(node.Named)
	default:
		dotted := slices.IndexFunc(steps, func(s *step) bool { return s.Field == "" })
		if dotted < 0 {
			dotted = len(steps)
		}
		result, steps = b.column(node.Named, steps[:dotted]), steps[dotted:]
	}
	for _, step := range steps {
		result = b.step(result, step)
	}
	if len(node.Signs) > 0 {
		result = b.signed(result, strings.Count(strings.Join(node.Signs, ""), "-")%2 == 1)
	}
	result.place = node.place()
	return result
}
