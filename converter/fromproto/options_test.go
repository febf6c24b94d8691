package fromproto_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter/fromproto"
)

// wellFormed is an option that the grammar takes, whatever it means.
var wellFormed = regexp.MustCompile(`^([a-z_]+|\([a-z_]+(\.[a-z_]+)*\))(\.[a-z_]+)* = ([a-zA-Z_]+|-?[1-9]\d{0,8}|"[\w ]*"|\{([a-z]+: [1-9] )*\})$`)

// Wherever an option stands, a record reads as it does without it.
func FuzzOptions(f *testing.F) {
	const schema = `syntax = "proto3"; %s message M { %s repeated sint32 a = 1 %s; oneof o { %s E e = 2; } map<string, M> m = 3; } enum E { %s X = 0; Y = 1 %s; }`
	for place := range uint8(6) {
		for _, option := range []string{
			`(ours.pii) = true`, `deprecated = 3`, `packed = false`, `lazy = true`, `json_name = "m"`, `allow_alias = true`,
			`default = 1`, `(confluent.field_meta).nothing = {a: 1 }`, `features.enum_type = CLOSED`, `optimize_for = FAST`,
		} {
			f.Add(place, option)
		}
	}
	shaping := regexp.MustCompile(`^(map_entry|features\.(field_presence|message_encoding)) `)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, place uint8, option string) {
		if !wellFormed.MatchString(option) || shaping.MatchString(option) {
			return
		}
		parts := []any{"", "", "", "", "", ""}
		plain := load(t, write(t, dir, "plain.proto", fmt.Sprintf(schema, parts...)), "M")
		parts[place%6] = "option " + option + ";"
		if place%3 == 2 {
			parts[place%6] = "[" + option + "]"
		}
		message, err := fromproto.Load(write(t, dir, "odd.proto", fmt.Sprintf(schema, parts...)), "M")
		require.NoError(t, err, parts)
		decoder, err := fromproto.New(message, fromproto.Options{})
		require.NoError(t, err)
		record := plain.encode(t, `a: [-1, 2] e: Y m { key: "k" value { a: 3 } }`)
		require.Equal(t, plain.rows(t, record), subject{decoder, message}.rows(t, record))
	})
}
