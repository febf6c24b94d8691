package avro

import (
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter/internal/evolve"
	"github.com/karrow-go/karrow/converter/internal/typed"
)

// maxOwnColumns is how many columns, summed over the versions, get steps of their
// own. Those run a little faster than the shared ones.
const maxOwnColumns = 2000

// Appender adds one row to a column. After an error the row may be half written.
type Appender interface{ Append(payload []byte) error }

// Versions binds many schemas to one column. Records from one [Parser] share the
// steps of their common fields, so that a version costs a pointer for each.
type Versions struct {
	binder
	column     *typed.Column
	ownColumns int
	bySource   map[string]int
	fields     map[boundField]*program
	// defaults has, by a record's names, what fills each column that it lacks.
	defaults map[string][]*program
}

type boundField struct {
	field *field
	match int
}

// A program reads one field, into a column or into none.
type program struct {
	start  *step
	column *typed.Column
}

// NewVersions takes what [Schema.Bind] does.
func NewVersions(column *typed.Column, strict bool) *Versions {
	v := &Versions{
		binder: binder{binding: &Binding{allowance: column.Allowance()}, strict: strict}, column: column,
		bySource: map[string]int{}, fields: map[boundField]*program{}, defaults: map[string][]*program{},
	}
	for i, child := range slices.Backward(column.Children) {
		if typed.Format(child.Field) != typed.OthersFormat {
			v.bySource[typed.Source(child.Field)] = i
		}
	}
	return v
}

// Bind is [Schema.Bind].
func (v *Versions) Bind(s *Schema) (Appender, error) {
	v.ownColumns += len(v.column.Children)
	isPlainRecord := s.root.kind == kindRecord && v.column.ID == arrow.STRUCT && !evolve.IsDuration(v.column.Type)
	if v.ownColumns <= maxOwnColumns || !isPlainRecord || evolve.IsUnion(v.column.Type) {
		return s.Bind(v.column, v.strict)
	}
	matches := v.match(s.root)
	if !slices.ContainsFunc(matches, func(match int) bool { return match >= 0 }) { // the column may stand for a union
		return s.Bind(v.column, v.strict)
	}
	v.bound, v.err = 0, nil
	bound := &version{binding: v.binding, column: v.column, programs: make([]*program, 0, len(s.root.fields))}
	absent := slices.Clone(v.defaultsOf(s.root))
	for i, match := range matches {
		key := boundField{s.root.fields[i], match}
		p := v.fields[key]
		if p == nil {
			p = linked(v.field(key.field, v.column, match))
			v.fields[key] = p
		}
		bound.programs = append(bound.programs, p)
		if match >= 0 {
			absent[match] = nil
		}
	}
	bound.programs = append(bound.programs, slices.DeleteFunc(absent, func(p *program) bool { return p == nil })...)
	if v.bound > maxBound || v.err != nil { // what was bound is unfit to share
		clear(v.fields)
		clear(v.defaults)
		return s.Bind(v.column, v.strict)
	}
	return bound, nil
}

// match is [matchFields], and quick where every field has a column of its name.
func (v *Versions) match(record *node) []int {
	matches := make([]int, len(record.fields))
	for i, f := range record.fields {
		match, found := v.bySource[f.name]
		if !found {
			return matchFields(record, v.column)
		}
		matches[i] = match
	}
	return matches
}

func (v *Versions) defaultsOf(record *node) []*program {
	names := strings.Join(record.fullNames, " ")
	programs, known := v.defaults[names]
	if !known {
		for _, child := range v.column.Children {
			programs = append(programs, linked(v.absent(child, record)))
		}
		v.defaults[names] = programs
	}
	return programs
}

func linked(steps []step, column *typed.Column) *program {
	if steps == nil {
		return nil
	}
	return &program{link(steps, nil, nil), column}
}

type version struct {
	binding  *Binding
	column   *typed.Column
	programs []*program
}

func (v *version) Append(payload []byte) (err error) {
	m, row, at := v.binding, v.column.Len(), 0
	m.budget = m.allowance.For(len(payload))
	for _, p := range v.programs {
		if p.column != nil && p.column.Len() != row && !v.column.Seek(p.column, row) {
			return typed.ErrBatchFull
		}
		if at, err = m.run(p.start, payload, at); err != nil {
			return err
		}
	}
	if at != len(payload) {
		return leftOver(len(payload) - at)
	}
	v.column.EndStruct()
	return nil
}
