package registry_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/pyenv"
	"github.com/karrow-go/karrow/internal/testbroker"
)

func TestRecordsFromConfluentsSerializers(t *testing.T) {
	broker, m := testbroker.Real(t), newMock(t)
	topics := []string{broker.Topic(1), broker.Topic(1), broker.Topic(1)}
	arguments := append([]string{"testdata/confluent_producer.py", strings.Join(broker.Addrs(), ","), m.URL()}, topics...)
	output, err := pyenv.Command(t, arguments...).CombinedOutput()
	require.NoError(t, err, "%s", output)

	source, client := openSource(t, broker), m.client()
	for i, want := range []string{
		`{"at":"2024-03-01 12:00:00Z","counts":[{"key":"a","value":1}],"either":{"long":null,"string":"é"},"id":9007199254740993,"price":"-1.5"}`,
		`{"at":"2024-03-01 12:00:00Z","id":9007199254740993,"price":{"cents":-150}}`,
		`{"id":9007199254740993,"tags":["é"],"undeclared":true}`,
	} {
		column := func(name string) []string {
			query := queryOf(topics[i], client)
			query.Convert.Key, query.Convert.Headers, query.Convert.Columns = client.Decoder(), true, []string{name}
			rows, err := source.Read(t.Context(), query)
			require.NoError(t, err)
			defer rows.Close()
			return valuesOf(t, rows)
		}
		assert.Equal(t, []string{want, want}, column("value"))
		assert.Equal(t, []string{`"k"`, `"k"`}, column("key"))
		headers := column("headers")
		assert.NotContains(t, headers[0], valueHeader)
		assert.Contains(t, headers[1], valueHeader)
	}
}
