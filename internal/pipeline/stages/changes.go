package stages

import (
	"cmp"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/kafka/columns"
)

// A changeReader is one of karrow's decoders. It gives one that makes rows of change
// events, which is a changeReader too. A type, if one is given, replaces its own.
type changeReader interface {
	ForChanges(placeholder string, into arrow.DataType) (converter.Decoder, error)
}

// ChangeDecoder is the value's decoder as [converter.Options.CDC] makes it, perhaps for another type.
func ChangeDecoder(o converter.Options, into arrow.DataType) (converter.Decoder, error) {
	reader, readsChanges := o.Value.(changeReader)
	switch {
	case o.CDC == "" && o.CDCPlaceholder != "":
		return o.Value, invalid.Errorf("a placeholder is only for change events")
	case o.CDC == "":
		return o.Value, nil
	case o.CDC != converter.Debezium:
		return o.Value, invalid.Errorf("there are no change events of the kind %q, only %q", o.CDC, converter.Debezium)
	case !readsChanges:
		return o.Value, invalid.Errorf("change events need one of karrow's decoders of values: JSON, Avro, Protobuf or a registry")
	}
	decoder, err := reader.ForChanges(cmp.Or(o.CDCPlaceholder, converter.DefaultPlaceholder), into)
	if err != nil {
		return o.Value, invalid.Errorf("change events: %w", err)
	}
	return decoder, nil
}

// dropTombstones leaves out what only follows a delete, so that Kafka can compact the key away.
func (w *decodeBatch) dropTombstones(untyped bool) {
	values := columns.Named[*array.Binary](w.raw, columns.Value)
	if values.NullN() == 0 && (untyped || w.value.NullN() == 0) {
		return
	}
	isBad := map[int]bool{}
	for _, f := range w.faults {
		isBad[f.Row] = isBad[f.Row] || f.column == columns.Value
	}
	if w.unwanted == nil {
		w.unwanted = make([]bool, w.rows())
	}
	for row := range w.rows() {
		isNull := values.IsNull(row) || !untyped && w.value.IsNull(row)
		w.unwanted[row] = w.unwanted[row] || isNull && !isBad[row]
	}
}
