package fieldpath_test

import (
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/base/fieldpath"
	"github.com/karrow-go/karrow/internal/base/invalid"
)

func TestParseList(t *testing.T) {
	for text, want := range map[string][]fieldpath.Path{
		"a":                     {{"a"}},
		" a . b c ,user-id ":    {{"a", "b c"}, {"user-id"}},
		`"a.b" . " c,d ",""`:    {{"a.b", " c,d "}, {""}},
		"`a``b\"`.\"c\"\"d`\" ": {{"a`b\"", "c\"d`"}},
	} {
		got, err := fieldpath.ParseList(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	for text, want := range map[string]string{
		"": "missing", "a.": "missing", "a..b": "missing", ",a": "missing", "a,b": "one path",
		`"a`: "not closed", `"a""`: "not closed", `"a"b`: "expected a dot", `a"b"`: "whole name",
	} {
		_, err := fieldpath.Parse(text)
		assert.ErrorIs(t, err, invalid.Err, text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestSuggest(t *testing.T) {
	names := []string{"amounts", "amount", "id"}
	for typed, want := range map[string]string{"amuont": "amount", "AMOUNT": "amount", "x": "", "country": ""} {
		assert.Equal(t, want, fieldpath.Suggest(typed, names), typed)
	}
}

func TestNearest(t *testing.T) {
	field := func(name string, inner ...arrow.Field) arrow.Field {
		return arrow.Field{Name: name, Type: arrow.StructOf(inner...)}
	}
	fields := []arrow.Field{field("kafka_offset"), field("id"), field("value", field("amount"), field("user", field("id"), field("email")))}
	for typed, want := range map[string]string{
		"value.amuont": "value.amount", "amount": "value.amount", "amuont": "value.amount", "valeu.usre": "value.user",
		"value.email": "value.user.email", "value.user.ID": "value.user.id", "offset": "kafka_offset", "value.country": "",
	} {
		wrong, err := fieldpath.Parse(typed)
		require.NoError(t, err)
		assert.Equal(t, want, fieldpath.Nearest(wrong, fields).String(), typed)
	}
}

func FuzzStringRoundTrips(f *testing.F) {
	f.Add("a", "größe")
	f.Add("", ` "a.b", `)
	f.Add("`", "\xff")
	f.Fuzz(func(t *testing.T, first, second string) {
		path := fieldpath.Path{first, second}
		got, err := fieldpath.Parse(path.String())
		require.NoError(t, err)
		assert.Equal(t, path, got)
	})
}
