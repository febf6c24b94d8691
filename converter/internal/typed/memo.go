package typed

import (
	"reflect"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/need"
)

// Memo keeps the last decoder that was made. A stream asks for the same one in each
// micro-batch, and a new one would have to learn sizes and key order again. Its zero
// value is ready, and it is safe for concurrent use.
type Memo struct{ last atomic.Pointer[made] }

type made struct {
	dataType arrow.DataType
	needs    need.Fields
	decoder  converter.Decoder
}

// Decoder calls build, unless it did so last time for this type and these needs.
func (m *Memo) Decoder(dataType arrow.DataType, needs need.Fields, build func() (converter.Decoder, error)) (converter.Decoder, error) {
	last := m.last.Load()
	if last != nil && arrow.TypeEqual(last.dataType, dataType, arrow.CheckMetadata()) && reflect.DeepEqual(last.needs, needs) {
		return last.decoder, nil
	}
	decoder, err := build()
	if err != nil {
		return nil, err
	}
	m.last.Store(&made{dataType, needs, decoder})
	return decoder, nil
}
