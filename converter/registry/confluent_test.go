package registry_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/karrow-go/karrow/internal/testkit/pyenv"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

// registerWithGUID answers a registration with the schema's GUID, which srfake
// leaves out and the serializers need for headers.
func (m *mock) registerWithGUID(w http.ResponseWriter, r *http.Request) bool {
	subject, ok := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/subjects/"), "/versions")
	if !ok || r.Method != http.MethodPost {
		return false
	}
	var schema sr.Schema
	assert.NoError(m.t, json.NewDecoder(r.Body).Decode(&schema))
	_, number, err := m.RegisterSchema(subject, schema)
	assert.NoError(m.t, err)
	registered, _ := m.GetSchema(subject, number)
	return assert.NoError(m.t, json.NewEncoder(w).Encode(registered))
}

func TestRecordsFromConfluentsSerializers(t *testing.T) {
	broker, m := testbroker.Real(t), newMock(t)
	m.Intercept(m.registerWithGUID)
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
