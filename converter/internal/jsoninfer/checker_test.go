package jsoninfer

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/internal/base/need"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// surprises are the values that change a type, or just fail to.
var surprises = []string{
	"null", "true", `"text"`, `"\ud800"`, "[]", "{}", "[[1]]", `{"new":null}`, `{"new":1}`, `{"\u0061":1}`, `{"\ud800":1}`,
	"-0", "0.0", "1.50000000000000000000", "0.000001", "1e2", "1e-400", "1e400", "NaN", "999999999999999", "9007199254740992",
	"9007199254740993", "-9223372036854775808", "9223372036854775808", "0.30000000000000004", "12345678.123456789",
	strings.Repeat("9", 29), strings.Repeat("9", 37), strings.Repeat("[", 61) + strings.Repeat("]", 61), "01", "\"\xff\"", `{"cut":`,
}

// A producer writes values whose types follow from a seed, but for one in rarity.
type producer struct {
	*rand.Rand
	rarity int
}

func (p producer) value(seed uint64, depth int) string {
	if p.IntN(p.rarity) == 0 {
		return pick(p.Rand, surprises...)
	}
	fixed := rand.New(rand.NewPCG(seed, 0))
	digits := func() string { return fmt.Sprint(p.Uint64()>>1 | 1<<62)[:1+p.IntN(1+fixed.IntN(19))] }
	switch fixed.IntN(min(4+4*depth, 9)) {
	case 0:
		return pick(p.Rand, "true", "false", "null")
	case 1:
		return pick(p.Rand, `""`, `"é\n"`)
	case 2:
		return pick(p.Rand, "", "-") + digits()
	case 3:
		return digits() + "." + digits()
	case 4:
		element := fixed.Uint64()
		return "[" + strings.Repeat(p.value(element, depth-1)+",", p.IntN(2)) + p.value(element, depth-1) + "]"
	case 5: // its names are near the limits for a struct
		names, value := pick(fixed, 101, 110, 1010, 5000), fixed.Uint64()
		members := make([]string, pick(fixed, 1, 10, 11))
		for i := range members {
			members[i] = fmt.Sprintf(`"k%d":%s`, p.IntN(names), p.value(value, p.IntN(2)*p.IntN(depth)/2))
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	return p.object(fixed.Uint64(), depth)
}

func (p producer) object(seed uint64, depth int) string {
	var members []string
	for i, name := range []string{"a", "A", "id", "a name that is longer than a vector"} {
		if p.IntN(4) > 0 {
			members = append(members, `"`+name+`": `+p.value(seed+uint64(i), depth-1))
		}
	}
	if p.IntN(p.rarity) < 3 {
		p.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	}
	return "{" + strings.Join(members, ",") + "}"
}

// requireSameFacts compares all that a type is chosen by.
func requireSameFacts(t *testing.T, want, got *shape) {
	t.Helper()
	if want == nil || got == nil {
		require.Same(t, want, got)
		return
	}
	isSame := want.kinds == got.kinds && want.objects == got.objects && want.numbers == got.numbers &&
		want.holdsLarge == got.holdsLarge && (want.known != nil || want.tally == got.tally) &&
		len(want.members) == len(got.members) && (want.pooled == nil) == (got.pooled == nil)
	if !isSame {
		require.Failf(t, "the shapes differ", "%+v, not %+v", *got, *want)
	}
	requireSameFacts(t, want.element, got.element)
	if want.pooled != nil {
		requireSameFacts(t, &want.pooled.shape, &got.pooled.shape)
	}
	for name, m := range want.members {
		require.Equal(t, m.count, got.members[name].count)
		require.True(t, m.known != nil || m.position == got.members[name].position)
		requireSameFacts(t, &m.shape, &got.members[name].shape)
	}
}

func TestCheckingGivesTheTypesThatInferringEveryRecordDoes(t *testing.T) {
	var checked, inferred int64
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		p, topic := producer{random, pick(random, 30, 1000, 1<<30)}, random.Uint64()
		write := pick(random, producer.object, producer.object, producer.value)
		needs := pick(random, need.Fields{}, need.Fields{}, need.Fields{}.Without("a"), need.Nothing().With("id"))
		var known arrow.DataType
		for range 2 { // the second survey is a stream's
			survey := NewSurvey(known, needs)
			got, want := survey.borrow(), survey.borrow()
			for left := pick(random, 10, 200, 600); left >= 0; left-- {
				record := write(p, topic, 2)
				if left == 0 {
					record = write(producer{random, 3}, topic, 2)
				}
				require.NoError(t, got.record([]byte(record)))
				require.NoError(t, want.infer([]byte(record)))
			}
			got.settle()
			got.root.tally = want.root.tally // which nothing goes by
			requireSameFacts(t, want.root, got.root)
			require.Equal(t, want.refusedObject, got.refusedObject)
			checked, inferred = checked+scalarsIn(want.root)-scalarsIn(got.root), inferred+scalarsIn(got.root)

			wantType, err := rootType(want.root, seed%2 == 0)
			require.NoError(t, err)
			known, err = rootType(got.root, seed%2 == 0)
			require.NoError(t, err)
			if !arrow.TypeEqual(wantType, known, arrow.CheckMetadata()) {
				require.Failf(t, "the types differ", "seed %d: %s, not %s", seed, ddl.Format(known), ddl.Format(wantType))
			}
		}
	}
	require.Greater(t, checked, inferred/4, "the checker must pass its share")
}

// scalarsIn counts those that were inferred from, as the checker counts none.
func scalarsIn(s *shape) int64 {
	count := s.scalars
	for child := range s.children {
		count += scalarsIn(child)
	}
	return count
}
