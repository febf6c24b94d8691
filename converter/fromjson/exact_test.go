package fromjson_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADateIsTheDayThatIsWritten(t *testing.T) {
	for _, schema := range []string{"DATE", `DATE FORMAT "yyyy-MM-dd'T'HH:mm:ssXXX"`} {
		got := rows(t, withSchema(t, "d "+schema),
			`{"d":"2024-03-01T00:00:00-05:00"}`, `{"d":"2024-03-01T00:00:00+09:00"}`, `{"d":"2024-03-01T19:00:00-05:00"}`)
		assert.Equal(t, []string{"{d=2024-03-01}", "{d=2024-03-01}"}, got[:2], schema)
		assert.Contains(t, got[2], "the time of day would be lost", schema)
	}
}

func TestTheLastSpellingOfAKeyCounts(t *testing.T) {
	decoder := withSchema(t, "MAP<INT, STRUCT<s: STRING, b: BOOLEAN, d: DECIMAL(5,0), l: ARRAY<ARRAY<SMALLINT>>, m: MAP<STRING, STRING>, v: VOID>>")
	values := []string{`null`, `{}`, `{"s":"one","b":true,"l":[[1,null],null,[]]}`, `{"s":"","d":7,"m":{"k":"v","n":null}}`, `{"b":false,"l":[[2,3]],"d":-1}`}
	random := rand.New(rand.NewPCG(1, 6))
	var repeating, distinct []string
	for range 300 {
		var all, last []string
		for i := range random.IntN(20) {
			key, value := fmt.Sprintf(`"%d.`, random.IntN(12)), values[random.IntN(len(values))]
			entry := key + strings.Repeat("0", i+1) + `":` + value
			all, last = append(all, entry), append(slices.DeleteFunc(last, func(e string) bool { return strings.HasPrefix(e, key) }), entry)
		}
		repeating, distinct = append(repeating, "{"+strings.Join(all, ",")+"}"), append(distinct, "{"+strings.Join(last, ",")+"}")
	}
	want := rows(t, decoder, distinct...)
	require.NotContains(t, fmt.Sprint(want), "bad")
	assert.Equal(t, want, rows(t, decoder, repeating...))
}
