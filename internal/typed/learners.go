package typed

import "github.com/karrow-go/karrow/converter"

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
