package unwrap_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/unwrap"
)

func payloads(wrapper converter.Wrapper, data []byte) (all []string, err error) {
	err = wrapper.Unwrap(data, 1<<20, func(payload []byte) error {
		all = append(all, string(payload))
		return nil
	})
	return all, err
}

func TestLinesKeepEmptyOnes(t *testing.T) {
	lines, err := payloads(unwrap.Lines(), []byte("a\r\n\nb\r"))
	require.NoError(t, err)
	require.Equal(t, []string{"a", "", "b\r"}, lines)
}

func FuzzJSONSplitsAsEncodingJSONDoes(f *testing.F) {
	for _, seed := range []string{`[]`, `[1, "a\n]", {"b":[{}, []]}, null]`, `[[1,2],[3]] `, `[1,]`, "\n", "}\n{"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = payloads(unwrap.JSONLines(), data)
		got, err := payloads(unwrap.JSONArray(), data)
		var elements []json.RawMessage
		if json.Unmarshal(data, &elements) != nil || elements == nil || bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > 50 {
			return
		}
		require.NoError(t, err)
		require.Len(t, got, len(elements))
		var lines bytes.Buffer
		var want []string
		for i, element := range elements {
			require.Equal(t, string(element), got[i])
			start := lines.Len()
			require.NoError(t, json.Indent(&lines, element, "", " "))
			want = append(want, lines.String()[start:])
			lines.WriteString("\r\n")
		}
		got, err = payloads(unwrap.JSONLines(), lines.Bytes())
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

func FuzzDelimitedSplitsAsProtowireDoes(f *testing.F) {
	for _, seed := range []string{"", "\x00\x01a", "\x02a", "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := payloads(unwrap.Delimited(), data)
		var want []string
		for len(data) > 0 {
			payload, size := protowire.ConsumeBytes(data)
			if size < 0 {
				require.Error(t, err)
				return
			}
			want, data = append(want, string(payload)), data[size:]
		}
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}
