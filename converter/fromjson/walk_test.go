package fromjson_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/converter/internal/jsonscan"
)

func TestVectorsChangeNeitherRowsNorRejects(t *testing.T) {
	if !jsonscan.Vectorized {
		t.Skip("this processor decodes without vectors")
	}
	defer func() { jsonscan.Vectorized = true }()
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 3))
		shape := random.Uint64()
		records := make([]string, 150)
		for i := range records {
			records[i] = fmt.Sprintf(`{"x":%s,"n":%s,"at":%q}`, randomLike(random, shape, 3), pick(random, randomNumber(random), "-0", "7", "1.5"),
				pick(random, "2024-02-29T01:02:03.25Z", "2024-02-29 01:02"))
			if random.IntN(20) == 0 {
				damaged := []byte(records[i])
				damaged[random.IntN(len(damaged))] = pick[byte](random, '"', ',', '}', '0', ' ', 0xff, 0)
				records[i] = string(damaged)
			}
		}
		// The first few records give a type that the others often miss.
		schema := survey(t, nil, records[:pick(random, 2, 20, len(records))]...)
		if seed%4 == 0 {
			schema = withSchema(t, "at TIMESTAMP, n "+pick(random, "TINYINT", "BIGINT", "DOUBLE", "STRING")).Type()
		}
		if schema == nil {
			continue
		}
		var columns [2]arrow.Array
		var rejects [2]string
		for i := range columns {
			jsonscan.Vectorized = i == 1
			decoder, err := fromjson.New(schema, fromjson.Options{})
			require.NoError(t, err)
			column, rejected := decode(t, decoder, records...)
			columns[i], rejects[i] = column, fmt.Sprint(rejected)
		}
		require.Equal(t, rejects[0], rejects[1], "seed %d", seed)
		require.True(t, array.Equal(columns[0], columns[1]), "seed %d", seed)
	}
}

func TestANameThatWasLongNullIsStillANewField(t *testing.T) {
	records := append(slices.Repeat([]string{`{"id":1,"late":null}`}, 50), `{"id":1,"late":2}`)
	_, _, err := withType(t, survey(t, nil, records[0])).Decode(t.Context(), input(t, records...))
	require.ErrorAs(t, err, new(*converter.NewFieldError))
}

// The walk gives up at the repeated key, with elements in a list that lags behind its struct.
func TestARepeatedKeyDoublesNoElements(t *testing.T) {
	records := append(slices.Repeat([]string{`{"a":{"l":[0]}}`}, 20), `{"a":{}}`, `{"a":{},"a":{"l":[1,2]}}`)
	column, rejects := decode(t, withSchema(t, "a STRUCT<l: ARRAY<BIGINT>>"), records...)
	require.Empty(t, rejects)
	require.JSONEq(t, `{"a":{"l":[1,2]}}`, column.ValueStr(len(records)-1))
}
