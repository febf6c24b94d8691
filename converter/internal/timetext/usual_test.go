package timetext

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheUsualSpellingIsReadAsAnyOther(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		instant := time.Unix(random.Int64N(1<<37), random.Int64N(1e9)).UTC()
		fraction := ".00000000"[:[]int{0, 2, 4, 7, 9}[random.IntN(5)]]
		text := []byte(instant.Format("2006-01-02T15:04:05" + fraction + "Z"))
		_, _, ok := parseUsual(text)
		require.True(t, ok)

		text[random.IntN(len(text))] = []byte{byte(random.IntN(256)), byte('0' + random.IntN(10))}[random.IntN(2)]
		seconds, nanos, ok := parseUsual(text)
		want, valid := parseISO(text)
		if ok && (!valid || seconds != want.seconds || nanos != want.nanos) {
			t.Fatalf("%q", text)
		}
	}
}
