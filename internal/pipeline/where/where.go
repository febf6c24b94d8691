// Package where evaluates SQL conditions over Arrow columns. Nulls follow SQL,
// arithmetic on integers and decimals is exact, and no row can cause an error.
package where

import (
	"cmp"
	"sync"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/internal/base/fieldpath"
)

// The limits of a condition.
const (
	MaxLength  = 64 << 10 // bytes
	MaxNesting = 50       // brackets within brackets
	MaxTerms   = 1000     // names, values and operators, but for the literals in IN's lists
	MaxDigits  = 500      // of an exact number, also of one that arithmetic could give
)

// Condition is a parsed condition. Its errors match invalid.Err, and give the position.
type Condition struct {
	text, canonical string
	root            *disjunction
	paths           []fieldpath.Path
}

// Parse also finds the mistakes that do not depend on a schema.
func Parse(text string) (*Condition, error) {
	c := &Condition{text: text}
	if err := c.parse(); err != nil {
		return nil, err
	}
	untyped, err := c.Bind(nil, Options{MayAppear: func(fieldpath.Path) bool { return true }})
	if err != nil {
		return nil, err
	}
	c.paths = untyped.missing
	return c, nil
}

// Text is what was parsed.
func (c *Condition) Text() string { return c.text }

// String is the same for conditions that differ only in blanks, comments and the case of keywords.
func (c *Condition) String() string { return c.canonical }

// Paths lists the fields that the condition reads, each as far as its first look-up in brackets.
func (c *Condition) Paths() []fieldpath.Path { return c.paths }

// Options say how a condition is bound.
type Options struct {
	// Zone is that of dates and times that name none, when they meet an instant. Nil is UTC.
	Zone *time.Location
	// MayAppear tells whether a field that the schema lacks is null, and no mistake. It may be nil.
	MayAppear func(fieldpath.Path) bool
}

// Bind checks the condition's names and types against some columns.
func (c *Condition) Bind(columns []arrow.Field, options Options) (filter *Filter, err error) {
	b := &binder{text: c.text, columns: columns, zone: cmp.Or(options.Zone, time.UTC), mayAppear: options.MayAppear}
	defer b.catch(&err)
	root := b.truth(b.disjunction(c.root))
	return &Filter{root: root, missing: b.missing}, nil
}

// Filter is a condition that is bound to columns. It is safe for concurrent use.
type Filter struct {
	root    operand
	missing []fieldpath.Path
}

// Missing lists the fields that are taken for null because they have not appeared yet.
func (f *Filter) Missing() []fieldpath.Path { return f.missing }

// chunkRows keeps the values between operators in the processor's cache.
const chunkRows = 1024

var frames = sync.Pool{New: func() any { return new(frame) }}

// Select lists the rows for which the condition is true.
func (f *Filter) Select(record arrow.Record) []int32 {
	work, _ := frames.Get().(*frame)
	defer frames.Put(work)
	defer work.start(nil, 0, 0)
	total := int(record.NumRows())
	passed, count := make([]int32, total), 0
	for from := 0; from < total; from += chunkRows {
		work.start(record, from, min(chunkRows, total-from))
		result := f.root.eval(work)
		for i, holds := range result.bools {
			passed[count] = int32(from + i)
			count += bit(holds) &^ bit(result.nulls[i])
		}
	}
	return passed[:count]
}
