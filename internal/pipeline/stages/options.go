package stages

import (
	"slices"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/kafka/columns"
)

// The columns that are not Kafka's own.
const (
	tombstoneColumn = "tombstone"
	errorColumn     = "error"
	rawKeyColumn    = "raw_key"
	rawValueColumn  = "raw_value"
)

func outputName(o converter.Options, ours string) string {
	if o.Flatten {
		return columns.FlatPrefix + ours
	}
	return ours
}

// decoders gives the decoders whose results are wanted.
func decoders(o converter.Options) (key, value converter.Decoder) {
	wanted := func(name string) bool { return len(o.Columns) == 0 || slices.Contains(o.Columns, outputName(o, name)) }
	if o.Key != nil && wanted(columns.Key) {
		key = o.Key
	}
	if o.Value != nil && (o.Flatten || wanted(columns.Value)) {
		value = o.Value
	}
	return key, value
}

// Unlearnt leaves out the decoders that have a type in the options, so that a
// survey covers only the others.
func Unlearnt(options converter.Options) converter.Options {
	if options.Types.Key != nil {
		options.Key = nil
	}
	if options.Types.Value != nil {
		options.Value = nil
	}
	return options
}
