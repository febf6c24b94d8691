package fromavro_test

import (
	"testing"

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
	f.Fuzz(func(t *testing.T, record []byte) {
		testdecode.RequireUnwrapped(t, whole, flat, record)
	})
}
