package karrowio

import (
	"reflect"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime"

	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/lake/spread"
	"github.com/karrow-go/karrow/internal/pipeline"
	"github.com/karrow-go/karrow/offsetrange"
)

func init() {
	beam.RegisterType(reflect.TypeFor[Brokers]())
	beam.RegisterCoder(reflect.TypeFor[arrow.Record](), encodeRecord, decodeRecord)
	// Beam's default coder would drop their unexported fields, such as the epochs.
	for _, element := range []any{
		draft{}, part{}, cursor{}, offsetrange.Range{}, offsetrange.Gap{}, pipeline.Findings{},
		spread.Draft{}, spread.Window{}, spread.Piece{}, spread.Staged{}, export.Summary{},
	} {
		beam.RegisterCoder(reflect.TypeOf(element), encodeJSON, decodeJSON)
	}
	// The DoFns are called by reflection, which costs nothing beside a batch.
	// beam.RegisterType would also derive schemas, which they do not need.
	for _, fn := range []any{
		(*planFn)(nil), (*surveyFn)(nil), (*partsFn)(nil), (*readFn)(nil), (*tracker)(nil),
		(*discoverFn)(nil), (*followFn)(nil), (*cursorTracker)(nil), (*watermark)(nil),
		(*draftFn)(nil), (*beginFn)(nil), (*stageFn)(nil), (*commitFn)(nil),
	} {
		runtime.RegisterType(reflect.TypeOf(fn).Elem())
	}
}
