package typed

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/internal/base/need"
)

// narrow marks the fields that are not needed.
func (c *Column) narrow(needs need.Fields) {
	c.Needs = needs
	if needs.All() {
		return
	}
	switch t := c.Type.(type) {
	case *arrow.MapType:
		item := c.Children[1]
		item.narrow(needs)
		c.result = MapOf(t.KeyField(), item.resultField()).Type
	case *arrow.ListType:
		c.Children[0].narrow(needs)
		c.result = arrow.ListOfField(c.Children[0].resultField())
	case *arrow.StructType:
		var fields []arrow.Field
		for _, child := range c.Children {
			child.Unneeded = !needs.Field(child.Field.Name).Any()
			if !child.Unneeded {
				child.narrow(needs.Field(child.Field.Name))
				fields = append(fields, child.resultField())
			}
		}
		c.result = arrow.StructOf(fields...)
		if at := slices.IndexFunc(c.Children, (*Column).collectsOthers); at >= 0 {
			c.Needs = othersNeeds(needs, c.Children[at])
		}
	}
}

func (c *Column) collectsOthers() bool { return Format(c.Field) == OthersFormat }

// othersNeeds is for a struct whose new fields get no columns, but are collected.
func othersNeeds(needs need.Fields, others *Column) need.Fields {
	switch {
	case others.Unneeded:
		return need.Nothing()
	case needs.Closed():
		return need.Fields{}
	}
	return needs
}

// Misses reports whether a field of the records, which this struct lacks, is needed.
func (c *Column) Misses(source string) bool { return c.Needs.Source(source).Any() }

func (c *Column) resultField() arrow.Field {
	field := c.Field
	field.Type = c.result
	return field
}
