package registry

import (
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/need"
)

// A checker says what is wrong with a record under its own schema. Garbage that begins
// with a real ID must not bring that schema's fields into the type.
type checker struct {
	// owner is the writer whose type the target has.
	owner *writer
	target
}

func newChecker(owner *writer, needs need.Fields) (*checker, error) {
	field, err := owner.natural()
	if err != nil {
		return nil, err
	}
	column, err := typed.NewSelected(field.Type, needs)
	return &checker{owner, target{column: column}}, unusable(owner.id, err)
}

// serves reports whether the checker's type has all of a writer's.
func (c *checker) serves(w *writer) bool { return c != nil && (c.owner == w || c.owner.extends(w)) }

// check returns nil if any of a writer's records is good, and else what is wrong with the last.
func (c *checker) check(from *writer, payloads ...[]byte) (reject *converter.Reject, err error) {
	binding, err := c.bind(from)
	if err != nil {
		return nil, unusable(from.id, err)
	}
	for _, payload := range payloads {
		reject, err = c.column.Try(func() error { return binding.Append(payload) })
		if reject == nil || err != nil {
			break
		}
	}
	return reject, err
}
