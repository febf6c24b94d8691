package cdc_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter/internal/cdc"
)

func parse(text string) (value any, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	ok = json.Valid([]byte(text)) && decoder.Decode(&value) == nil
	return value, ok
}

func FuzzFlatRowsAreWhatPackageJSONFinds(f *testing.F) {
	for _, seed := range []string{
		`{"op":"u","before":{"a":1},"after":{"a":[ "?" ],"b":{"c":null},"d":"?"},"source":{"ts_ms":1,"x":null},"ts_ms":2}`,
		` { "before" : { "a" : 1 } , "op" : "d" , "source" : 3 } `, `{"op":"t","source":{"x":null}}`, `{"op":"c","after":"{\"a\":[1,{\"b\":\"$\"}]}"}`,
		`{"op":"c","after":"{\"a\":{\"$numberLong\":\"5\"},\"b\":{\"$date\":{\"$numberLong\":\"5\"}},\"c\":{\"$binary\":\"AA==\",\"$type\":\"0\"}}"}`,
	} {
		f.Add(seed)
	}
	flatten := cdc.JSON("?")
	f.Fuzz(func(t *testing.T, text string) {
		flat, err := flatten([]byte(text))
		parsed, isJSON := parse(strings.TrimPrefix(text, "\ufeff"))
		isLenient := bytes.Contains(flat, []byte("NaN")) || strings.Contains(text, "NaN") || strings.Contains(text, "Infinity")
		if err != nil || isLenient {
			return
		}
		require.True(t, isJSON)
		flatValue, isJSON := parse(string(flat))
		require.True(t, isJSON, "%s", flat)
		envelope, got := parsed.(map[string]any), flatValue.(map[string]any)
		require.Equal(t, envelope["op"], got["cdc_op"])
		row := map[any]any{"r": envelope["after"], "c": envelope["after"], "u": envelope["after"], "d": envelope["before"]}[envelope["op"]]
		if document, isText := row.(string); isText && !strings.Contains(document, `"$`) {
			row, _ = parse(strings.TrimPrefix(document, "\ufeff"))
		}
		want, _ := row.(map[string]any)
		unchanged, _ := got["cdc_unchanged"].([]any)
		for name, value := range want {
			if got[name] == nil && value != nil {
				require.Contains(t, unchanged, name)
			} else if !strings.HasPrefix(name, "cdc_") {
				require.Equal(t, value, got[name])
			}
		}
	})
}
