package typed

import (
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/invalid"
)

// Changes makes the decoders of change events that go with a decoder, and that they share with it.
type Changes struct {
	// New takes a type in place of the decoder's own, or nil.
	New  func(placeholder string, into arrow.DataType) (converter.Decoder, error)
	made sync.Map
}

// ForChanges is how the pipeline gets a decoder for [converter.Options.CDC]. A nil receiver has none.
func (c *Changes) ForChanges(placeholder string, into arrow.DataType) (converter.Decoder, error) {
	if c == nil {
		return nil, invalid.Errorf("the value's format has no change events")
	}
	if into != nil {
		return c.New(placeholder, into)
	}
	made, _ := c.made.LoadOrStore(placeholder, sync.OnceValues(func() (converter.Decoder, error) { return c.New(placeholder, nil) }))
	return made.(func() (converter.Decoder, error))()
}
