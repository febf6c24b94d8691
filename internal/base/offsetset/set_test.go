package offsetset_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/base/offsetset"
)

func TestASetIsItsSortedOffsets(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		offsets := make([]int64, rng.IntN(300))
		var end int64
		for i := range offsets {
			offsets[i] = end + []int64{0, 0, 0, 1, 70, 1 << 50}[rng.IntN(6)]
			end = offsets[i] + 1
		}
		var b offsetset.Builder
		for _, i := range rng.Perm(len(offsets)) {
			b.Add(offsets[i])
			if rng.IntN(10) == 0 {
				b.Pack()
			}
		}
		set := b.Finish()
		require.NotZero(t, set)
		require.EqualValues(t, len(offsets), set.Count(0, math.MaxInt64))

		index := rng.IntN(len(offsets) + 1)
		at := slices.Concat(offsets, []int64{end})[index]
		before, after := set.Cut(at)
		after, err := offsetset.Decode(after.Encode())
		require.NoError(t, err)
		require.EqualValues(t, index, before.Count(0, at))

		var sieve offsetset.Sieve
		sieve.Start(after, at)
		var withheld []int64
		for _, offset := range offsets[index:] {
			if _, inSet := slices.BinarySearch(offsets, offset-1); !inSet {
				require.False(t, sieve.Admits(offset-1))
			}
			if rng.IntN(5) == 0 {
				withheld = append(withheld, offset)
			} else {
				require.True(t, sieve.Admits(offset))
			}
		}
		var missed []int64
		for _, run := range sieve.Missed(end) {
			from, _ := slices.BinarySearch(offsets, run.From)
			until, _ := slices.BinarySearch(offsets, run.Until)
			missed = append(missed, offsets[from:until]...)
		}
		require.Equal(t, withheld, missed)
	}
}

func TestDamageIsRefused(t *testing.T) {
	const huge = "\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01"
	for _, data := range []string{"\x80", huge, "\x00\x80", "\x00\x01", "\x00" + huge, "\x00\x01" + huge} {
		_, err := offsetset.Decode([]byte(data))
		require.Error(t, err, "%q", data)
	}
}
