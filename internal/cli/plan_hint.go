package cli

import (
	"context"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/internal/base/isotime"
	"github.com/karrow-go/karrow/reader"
)

// timeCheck follows a field through a read, to see whether its text is always one kind of time.
type timeCheck struct {
	arrow.Field
	children []*timeCheck
	// found is nil until there has been a time.
	found     arrow.DataType
	isRefuted bool
	// hinted is what the user has said of the field already.
	hinted arrow.DataType
}

// suggestHint reads a plan for as long as some text may always be a time. It gives DDL, or nothing.
func suggestHint(ctx context.Context, source *batch.Source, plan batch.Plan, options reader.Options) (string, error) {
	given := options.Convert
	options.Convert = converter.Options{Value: given.Value, ValueWrappers: given.ValueWrappers, Columns: []string{"value"}, OnBadRecord: converter.Skip}
	options.ReuseBuffers, plan.Types.Key = true, nil
	check := newTimeCheck(arrow.Field{Type: plan.Types.Value}, given.Hint)
	if !check.isOpen() {
		return "", nil
	}
	rows, err := source.ReadPlan(ctx, plan, options)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	for check.isOpen() && rows.Next() {
		check.observe(rows.Record().Column(0))
	}
	found, isStruct := check.hint().(*arrow.StructType)
	if !isStruct || rows.Err() != nil || !check.hasFound() {
		return "", rows.Err()
	}
	return ddl.Format(found), nil
}

func newTimeCheck(field arrow.Field, hinted arrow.DataType) *timeCheck {
	c := &timeCheck{Field: field, hinted: hinted, isRefuted: field.Type.ID() != arrow.STRING || field.Metadata.Len() > 0 || hinted != nil}
	switch t := field.Type.(type) {
	case *arrow.StructType:
		for _, child := range t.Fields() {
			var fixed arrow.Field
			if parent, ok := hinted.(*arrow.StructType); ok {
				fixed, _ = parent.FieldByName(child.Name)
			}
			c.children = append(c.children, newTimeCheck(child, fixed.Type))
		}
	case *arrow.ListType:
		if hinted == nil {
			c.children = []*timeCheck{newTimeCheck(t.ElemField(), nil)}
		}
	}
	return c
}

func (c *timeCheck) isOpen() bool {
	return !c.isRefuted || slices.ContainsFunc(c.children, (*timeCheck).isOpen)
}

func (c *timeCheck) hasFound() bool {
	return !c.isRefuted && c.found != nil || slices.ContainsFunc(c.children, (*timeCheck).hasFound)
}

func (c *timeCheck) observe(column arrow.Array) {
	if !c.isOpen() {
		return
	}
	switch column := column.(type) {
	case *array.Struct:
		for i, child := range c.children {
			child.observe(column.Field(i))
		}
	case *array.List:
		c.children[0].observe(column.ListValues())
	case *array.String:
		for row := 0; row < column.Len() && !c.isRefuted; row++ {
			if column.IsValid(row) {
				kind := timeKindOf(column.Value(row))
				c.found, c.isRefuted = kind, kind == nil || c.found != nil && c.found != kind
			}
		}
	}
}

var instantType, localType = ddl.MustParse("TIMESTAMP"), ddl.MustParse("TIMESTAMP_NTZ")

// timeKindOf is nil for text that no type of time holds whole.
func timeKindOf(text string) arrow.DataType {
	switch t, isInstant, ok := isotime.Parse(text); {
	case !ok, t.Nanosecond()%int(time.Microsecond) != 0:
		return nil
	case isInstant:
		return instantType
	case len(text) == len(time.DateOnly):
		return arrow.FixedWidthTypes.Date32
	}
	return localType
}

// hint is nil if there is nothing to suggest.
func (c *timeCheck) hint() arrow.DataType {
	var fields []arrow.Field
	for _, child := range c.children {
		if hint := child.hint(); hint != nil {
			field := child.Field
			field.Type = hint
			fields = append(fields, field)
		}
	}
	switch {
	case !c.isRefuted:
		return c.found
	case len(fields) == 0:
		return c.hinted
	case c.Type.ID() == arrow.LIST:
		return arrow.ListOfField(fields[0])
	}
	return arrow.StructOf(fields...)
}
