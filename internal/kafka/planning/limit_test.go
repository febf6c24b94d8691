package planning_test

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

func limited(limit int64, backlogs ...int64) (taken []int64) {
	var ranges []offsetrange.Range
	for i, size := range backlogs {
		ranges = append(ranges, span(strconv.Itoa(i), 7, 7+size))
	}
	for _, r := range planning.Limit(ranges, limit) {
		taken = append(taken, r.Size())
	}
	return taken
}

func TestLimitSharesInProportion(t *testing.T) {
	assert.Equal(t, []int64{8, 1, 1}, limited(10, 101, 11, 1))
	assert.Equal(t, []int64{13, 6, 1}, limited(20, 21, 11, 1))
	assert.Equal(t, []int64{29, 71}, limited(100, 29, 71))
	assert.Equal(t, []int64{1}, limited(1, 5, 5))
	assert.Equal(t, []int64{2, 1, 1, 1}, limited(5, 1000, 1, 1, 1))
	assert.Equal(t, []int64{5, 6}, limited(math.MaxInt64, 5, 0, 6))
	assert.Equal(t, []int64{1 << 59, 1 << 60}, limited(3<<59, 1<<61, 1<<62))
}

func TestLimitIsExactAndStarvesNobody(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 3000 {
		backlogs := make([]int64, 1+random.IntN(8))
		var total, sum int64
		for i := range backlogs {
			backlogs[i] = 1 + random.Int64N(1<<random.IntN(10))
			total += backlogs[i]
		}
		limit := 1 + random.Int64N(total+5)
		taken := limited(limit, backlogs...)
		require.Len(t, taken, int(min(limit, int64(len(backlogs)))))
		for i, size := range taken {
			require.True(t, 1 <= size && size <= backlogs[i], "%d of %v gave %v", limit, backlogs, taken)
			sum += size
		}
		require.Equal(t, min(limit, total), sum, "%d of %v gave %v", limit, backlogs, taken)
	}
}
