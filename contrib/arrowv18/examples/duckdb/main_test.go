//go:build duckdb_arrow

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/converter/fromjson"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/offsetrange"
)

// ask runs a statement over the values from offset 1 on.
func ask(t *testing.T, statement string, values ...string) (string, error) {
	broker := testbroker.New(t)
	topic := broker.Topic(1)
	broker.ProduceValues(topic, 0, values...)
	mem := memory.NewCheckedAllocator(memory.NewGoAllocator())
	defer mem.AssertSize(t, 0)

	query := batch.Query{Topics: offsetrange.Topics(topic), From: offsetrange.AtOffset(1)}
	query.Allocator, query.BatchRows, query.Convert.Headers = mem, 7, true
	var err error
	query.Convert.Value, err = fromjson.New(ddl.MustParse("country STRING, amount DECIMAL(9,2), sizes ARRAY<INT>, tags MAP<STRING, INT>"), fromjson.Options{})
	require.NoError(t, err)
	var out strings.Builder
	err = run(t.Context(), &out, broker.Config(), query, statement)
	return out.String(), err
}

func TestSQLOverARange(t *testing.T) {
	var orders []string
	for i := range 101 {
		orders = append(orders, fmt.Sprintf(`{"country": %q, "amount": %d.25, "sizes": [1, 2], "tags": {"a": 3}}`, []string{"de", "fr"}[i%2], i))
	}
	out, err := ask(t, `SELECT value.country, count(*) AS n, sum(value.amount)::TEXT AS total, sum(value.sizes[2] + value.tags['a']) AS nested,
		(SELECT min("offset") FROM kafka) AS start FROM kafka GROUP BY 1 ORDER BY 1`, orders...)
	require.NoError(t, err)
	assert.Equal(t, "country n total nested start\nde 50 2562.50 250 1\nfr 50 2512.50 250 1\n", out)
}

func TestBadRecordGivesNoPartialAnswer(t *testing.T) {
	out, err := ask(t, "SELECT count(*) FROM kafka", "{}", "{}", "not JSON")
	var bad *converter.BadRecordError
	require.ErrorAs(t, err, &bad)
	assert.Equal(t, int64(2), bad.Offset)
	assert.Empty(t, out)
}
