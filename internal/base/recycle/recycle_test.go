package recycle

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestClassesFitTheirSizesAndWasteLittle(t *testing.T) {
	for size := 1; size < 1<<maxShift; size += size/13 + 1 {
		index, capacity := class(size)
		require.GreaterOrEqual(t, capacity, size)
		require.LessOrEqual(t, capacity, max(size+size/4, 1<<minShift))
		// Put finds the pool again by the capacity alone.
		sameIndex, sameCapacity := class(capacity)
		require.Equal(t, [2]int{index, capacity}, [2]int{sameIndex, sameCapacity})
		require.Less(t, index, len(pools))
	}
}
