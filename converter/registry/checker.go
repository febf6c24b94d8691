package registry

import (
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/need"
)

// A checker says what is wrong with a record under its own schema. Garbage that begins
// with a real ID must not bring that schema's fields into the type.
type checker struct {
	needs need.Fields
	// owner is the writer whose type the target has. It also serves the writers that it extends.
	owner  *writer
	target target
}

// check returns nil if any of a writer's records is good, and else what is wrong with the last.
func (c *checker) check(from *writer, payloads ...[]byte) (reject *converter.Reject, err error) {
	served := c.owner == from || c.owner != nil && c.owner.extends(from)
	if !served {
		field, err := from.natural()
		if err != nil {
			return nil, err
		}
		column, err := typed.NewSelected(field.Type, c.needs)
		if err != nil {
			return nil, unusable(from.id, err)
		}
		c.owner, c.target = from, target{column: column}
	}
	binding, err := c.target.bind(from)
	if err != nil {
		return nil, unusable(from.id, err)
	}
	for _, payload := range payloads {
		reject, err = c.target.column.Try(func() error { return binding.Append(payload) })
		if reject == nil || err != nil {
			break
		}
	}
	return reject, err
}
