package offsetrange_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/offsetrange"
)

func partition(topic string, index int32) offsetrange.TopicPartition {
	return offsetrange.TopicPartition{Topic: topic, Partition: index}
}

func span(topic string, from, until int64) offsetrange.Range {
	return offsetrange.Range{TopicPartition: partition(topic, 0), From: from, Until: until}
}

// boundaries lists each topic's cuts, and checks that its pieces touch.
func boundaries(t *testing.T, pieces []offsetrange.Range) map[string][]int64 {
	t.Helper()
	cuts := map[string][]int64{}
	for _, piece := range pieces {
		if cuts[piece.Topic] == nil {
			cuts[piece.Topic] = []int64{piece.From}
		}
		require.Equal(t, cuts[piece.Topic][len(cuts[piece.Topic])-1], piece.From)
		require.Positive(t, piece.Size())
		cuts[piece.Topic] = append(cuts[piece.Topic], piece.Until)
	}
	return cuts
}

func TestSplitFollowsSparksArithmetic(t *testing.T) {
	type cuts = map[string][]int64
	type ranges = []offsetrange.Range
	for name, c := range map[string]struct {
		input         ranges
		minPartitions int
		maxRecords    int64
		want          cuts
	}{
		"larger pieces last":   {ranges{span("a", 1, 11)}, 3, 0, cuts{"a": {1, 4, 7, 11}}},
		"small range is whole": {ranges{span("a", 1, 5), span("b", 1, 21)}, 4, 0, cuts{"a": {1, 5}, "b": {1, 7, 14, 21}}},
		"empty range dropped":  {ranges{span("a", 1, 1), span("b", 1, 21)}, 4, 0, cuts{"b": {1, 6, 11, 16, 21}}},
		"one more than asked": {
			ranges{span("a", 0, 10), span("b", 0, 10), span("c", 0, 1)}, 6, 0,
			cuts{"a": {0, 3, 6, 10}, "b": {0, 3, 6, 10}, "c": {0, 1}},
		},
		"skewed": {
			ranges{span("a", 0, 500), span("b", 0, 12000), span("c", 0, 15001)}, 6, 0,
			cuts{"a": {0, 500}, "b": {0, 6000, 12000}, "c": {0, 5000, 10000, 15001}},
		},
		"one fewer than asked": {
			ranges{span("a", 0, 10), span("b", 0, 10), span("c", 0, 10)}, 4, 0,
			cuts{"a": {0, 10}, "b": {0, 10}, "c": {0, 10}},
		},
		"by records":               {ranges{span("a", 1, 6)}, 0, 4, cuts{"a": {1, 3, 6}}},
		"by records and by number": {ranges{span("a", 1, 40)}, 4, 20, cuts{"a": {1, 10, 20, 30, 40}}},
		"more pieces than offsets": {ranges{span("a", 0, 2)}, 1 << 30, 0, cuts{"a": {0, 1, 2}}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, boundaries(t, offsetrange.Split(c.input, c.minPartitions, c.maxRecords)))
		})
	}
}

func TestSplitKeepsEveryOffsetOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var input []offsetrange.Range
		for _, topic := range []string{"a", "b", "c", "d"} {
			from := random.Int64N(1 << 40)
			input = append(input, span(topic, from, from+1+random.Int64N(1<<random.IntN(12))))
		}
		maxRecords := random.Int64N(300)
		pieces := offsetrange.Split(input, random.IntN(40), maxRecords)
		cuts := boundaries(t, pieces)
		for _, r := range input {
			require.Equal(t, r.From, cuts[r.Topic][0])
			require.Equal(t, r.Until, cuts[r.Topic][len(cuts[r.Topic])-1])
		}
		for _, piece := range pieces {
			require.True(t, maxRecords == 0 || piece.Size() <= maxRecords)
		}
	}
}
