package fromavro_test

import (
	"encoding/json"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromavro"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/internal/testkit/testdecode"
)

func FuzzFlatRowsAreTheEnvelopes(f *testing.F) {
	const schema = `{"type":"record","name":"Envelope","fields":[{"name":"op","type":"string"},
		{"name":"before","type":[{"type":"record","name":"Row","fields":[{"name":"a","type":"int"},{"name":"b","type":["string","null"]},
			{"name":"c","type":["long","null","string"]},{"name":"d","type":["null",{"type":"map","values":"string"}]},{"name":"e","type":["long"]}]},"null"]},
		{"name":"after","type":["null","Row"]},{"name":"source","type":["null",{"type":"record","name":"S","fields":[{"name":"ts_ms","type":"int"}]}]}]}`
	f.Add([]byte("\x02u\x02\x02\x02\x00\x02?\x04\x02x\x02\x02\x02?\x02?\x00\x00\x02\x02\x04"))
	f.Add([]byte("\x02d\x00\x02\x02\x00\x06\x00\x00\x02\x00\x00"))
	whole, err := fromavro.New(schema, fromavro.Options{})
	require.NoError(f, err)
	flat, err := stages.ChangeDecoder(converter.Options{Value: whole, CDC: converter.Debezium, CDCPlaceholder: "?"}, nil)
	require.NoError(f, err)
	read := func(t *testing.T, decoder converter.Decoder, record []byte) (row map[string]any) {
		column, _ := testdecode.Column(t, decoder, record)
		if column.IsNull(0) {
			return nil
		}
		text, err := json.Marshal(column.(*array.Struct).GetOneForMarshal(0))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &row))
		return row
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		envelope, got := read(t, whole, record), read(t, flat, record)
		row, _ := envelope[map[any]string{"r": "after", "c": "after", "u": "after", "d": "before"}[envelope["op"]]].(map[string]any)
		for name, want := range row {
			require.NotNil(t, got)
			if got[name] == nil && want != nil {
				require.Contains(t, got[converter.CDCUnchanged], name)
			} else {
				require.Equal(t, want, got[name])
			}
			require.Equal(t, envelope["source"], got[converter.CDCSource])
		}
	})
}
