package fromavro_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/testkit/testdecode"
)

func TestTheLastOfARepeatedKeyCounts(t *testing.T) {
	column, rejects := testdecode.Column(t, newDecoder(t, `{"type":"map","values":"int"}`, ""), wire(2, "k", 1, "j", 2, 1, "k", 3, 0), wire(1, "k", 4, 0))
	assert.Empty(t, rejects)
	text, err := json.Marshal(column)
	require.NoError(t, err)
	assert.JSONEq(t, `[[{"key":"j","value":2},{"key":"k","value":3}],[{"key":"k","value":4}]]`, string(text))
}

func TestATinyRecordsAllowanceGoesByItsType(t *testing.T) {
	_, rejects := testdecode.Column(t, newDecoder(t, `{"type":"array","items":"null"}`, ""), wire(100, 0), wire(65_000, 0), wire(100, 0))
	require.Len(t, rejects, 1)
	assert.Equal(t, 1, rejects[0].Row)
	assert.ErrorContains(t, rejects[0].Err, "times its size")

	wide := make([]string, 1000)
	for i := range wide {
		wide[i] = field(fmt.Sprint("f", i), `"long"`)
	}
	_, rejects = testdecode.Column(t, newDecoder(t, `{"type":"array","items":["null",`+record("R", wide...)+`]}`, ""), wire(3, 0, 0, 0, 0))
	assert.Empty(t, rejects, "a few sparse elements")
	_, rejects = testdecode.Column(t, newDecoder(t, record("R"), record("R", field("s", `"string"`, `"default":"`+strings.Repeat("x", 5000)+`"`))), wire())
	assert.Empty(t, rejects, "a long default")
}
