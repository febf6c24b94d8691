package stages

import (
	"github.com/karrow-go/karrow/converter"
)

// DecodingProvesFit reports whether a batch that decodes under the options, with no bad
// record, would teach the surveys nothing. It takes the options that [Survey] made from them.
func DecodingProvesFit(options, surveying converter.Options) bool {
	proven := func(decoder converter.Decoder) bool {
		observing, ok := decoder.(observer)
		_, marked := observing.survey.(interface{ ProvenByDecoding() })
		return decoder == nil || ok && marked
	}
	return !Learns(Unlearnt(options)) && proven(surveying.Key) && proven(surveying.Value)
}
