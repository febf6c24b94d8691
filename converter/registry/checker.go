package registry

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal256"

	"github.com/karrow-go/karrow/converter/internal/protobuf"
	"github.com/karrow-go/karrow/converter/internal/typed"
	"github.com/karrow-go/karrow/internal/base/need"
)

// A checker says what is wrong with a record under its own schema. Garbage that begins
// with a real ID must not bring that schema's fields into the type.
type checker struct {
	needs      need.Fields
	hasLengths bool
	// owner is the writer whose type the target has. It also serves the writers that it extends.
	owner  *writer
	target target
	// binding is for the last writer, unless that is unusable.
	last     *writer
	binding  appender
	unusable error
}

func newChecker(client *Client, needs need.Fields) checker {
	return checker{needs: needs, hasLengths: client.kind != Confluent}
}

func (c *checker) check(from *writer, payload []byte) error {
	if from != c.last {
		c.last = from
		c.binding, c.unusable = c.bind(from)
	}
	if c.unusable != nil {
		return c.unusable
	}
	switch reject, err := c.target.column.Try(func() error { return c.binding.Append(payload) }); {
	case reject == nil || err != nil:
		return err
	case reject.Path == "":
		return reject.Err
	default:
		return typed.InField(reject.Err, reject.Path)
	}
}

func (c *checker) bind(from *writer) (appender, error) {
	served := c.owner == from || c.owner != nil && c.owner.extends(from)
	if !served {
		field, err := from.natural()
		if err != nil {
			return nil, err
		}
		column, err := typed.NewSelected(typed.Retyped(field, roomiest[from.format]).Type, c.needs)
		if err != nil {
			return nil, unusable(from.id, err)
		}
		c.owner = from
		c.target = target{column: column, hasLengths: c.hasLengths, protobuf: protobuf.BindOptions{Doubt: func(string) {}}}
	}
	binding, err := c.target.bind(from)
	return binding, unusable(from.id, err)
}

// roomiest gives, by format, a type for values that are sound although their usual column is too narrow.
var roomiest = map[string]func(arrow.Field) arrow.DataType{
	formatProtobuf: inMicros,
	formatAvro: func(field arrow.Field) arrow.DataType {
		if decimal, ok := field.Type.(arrow.DecimalType); ok {
			return typed.Decimal(decimal256.MaxPrecision, decimal.GetScale())
		}
		return field.Type
	},
	formatJSON: func(field arrow.Field) arrow.DataType {
		if field.Type.ID() == arrow.TIMESTAMP && typed.Format(field) == "" {
			return arrow.BinaryTypes.String
		}
		return field.Type
	},
}

func inMicros(field arrow.Field) arrow.DataType {
	if arrow.TypeEqual(field.Type, arrow.FixedWidthTypes.Timestamp_ns) {
		return arrow.FixedWidthTypes.Timestamp_us
	}
	return field.Type
}
