package stages

import (
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/internal/base/fieldpath"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/kafka/columns"
)

// slip is an error if a missing field that was to be concealed is likely to stand for one that is not.
func (c *pathCheck) slip(verb string, path fieldpath.Path, found trail) error {
	fields := c.reachable()
	near := fieldpath.Nearest(path, fields)
	isExposed := near != nil && !covers(c.drop, near) && !covers(c.mask, near)
	switch {
	case isExposed && (sharesInitial(path, near) || fieldpath.Repunctuated(path, fields) != nil):
		return c.absent(verb, path, found)
	case c.Flatten && path[0] == columns.Value && found.depth == 0:
		return invalid.Errorf("cannot %s %s: when flattened, the value's fields are the columns, and paths start with their names", verb, path)
	}
	return nil
}

// sharesInitial is stricter than a suggestion, as it stops a stream.
func sharesInitial(path, near fieldpath.Path) bool {
	initial := func(p fieldpath.Path) string { return strings.ToLower(p[len(p)-1] + " ")[:1] }
	return initial(path) == initial(near)
}

// unlearntHint is for a field that the user can see in the records, and that has no type all the same.
func (c *pathCheck) unlearntHint(path fieldpath.Path) string {
	asked, used := c.decoderOf(path)
	if !learns(asked) || used.untyped || fieldpath.Nearest(path, c.reachable()) != nil {
		return ""
	}
	return "; a field that is null or empty in every record needs a schema"
}

// reachable has the fields as paths pass through them, for suggestions. The headers' key
// and value are left inside their list, as they are seldom what those words mean.
func (c *pathCheck) reachable() []arrow.Field {
	fields := withoutContainers(c.fields)
	if at := indexOf(fields, c.outputName(columns.Headers)); at >= 0 {
		fields[at] = c.fields[at]
	}
	return fields
}

func withoutContainers(fields []arrow.Field) []arrow.Field {
	bare := make([]arrow.Field, len(fields))
	for i, field := range fields {
		inside := trail{last: field}
		inside.enter()
		bare[i] = field
		if inside.siblings != nil {
			bare[i].Type = arrow.StructOf(withoutContainers(inside.siblings)...)
		}
	}
	return bare
}
