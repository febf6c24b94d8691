package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromkafka"
	"github.com/karrow-go/karrow/converter/unwrap"
)

// plainFormats have no fields, and take no schema.
var plainFormats = map[string]func() converter.Decoder{
	"raw": func() converter.Decoder { return nil }, "string": converter.String, "uuid": fromkafka.UUID,
	"short": fromkafka.Short, "int": fromkafka.Int, "long": fromkafka.Long, "float": fromkafka.Float, "double": fromkafka.Double,
}

// formats are the others.
var formats = []string{"json", "connect", "avro", "avro-container", "protobuf", "registry"}

var wrappers = map[string]func() converter.Wrapper{
	"gzip": unwrap.Gzip, "zstd": unwrap.Zstd, "base64": unwrap.Base64,
	"delimited": unwrap.Delimited, "lines": unwrap.Lines, "array": unwrap.JSONArray,
}

// payloadFormat is the value of --key or --value, such as gzip+lines+json.
type payloadFormat struct {
	wrappers []converter.Wrapper
	name     string
}

// UnmarshalText takes wrappers without a format for raw.
func (f *payloadFormat) UnmarshalText(text []byte) error {
	words := strings.Split(string(text), "+")
	if wrappers[words[len(words)-1]] != nil {
		words = append(words, "raw")
	}
	last := len(words) - 1
	*f = payloadFormat{name: words[last]}
	if !f.isPlain() && !slices.Contains(formats, f.name) {
		all := slices.Concat(slices.Sorted(maps.Keys(plainFormats)), formats)
		return Usagef("%q is no format: --key and --value must be one of %s, after any wrappers", f.name, strings.Join(all, ", "))
	}
	for i, word := range words[:last] {
		newWrapper := wrappers[word]
		if newWrapper == nil {
			return Usagef("there is no wrapper %q; before the format come any of %s", word, strings.Join(slices.Sorted(maps.Keys(wrappers)), ", "))
		}
		if word == "lines" && slices.Contains([]string{"json", "connect", "array"}, words[i+1]) {
			newWrapper = unwrap.JSONLines
		}
		f.wrappers = append(f.wrappers, newWrapper())
	}
	return nil
}

func (f *payloadFormat) isPlain() bool { return plainFormats[f.name] != nil }
