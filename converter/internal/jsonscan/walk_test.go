package jsonscan

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

var testNames = []string{
	"", "a", "b", "id", "seven77", "eight888", "nine99999", "é", "a name of twenty-nine letters",
	"a name that is longer than one vector", "a name that is longer than one vectoR", "a name that is longer thaN one vector",
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomJSON(random *rand.Rand, depth int) string {
	space := func() string {
		return pick(random, "", "", "", "", " ", "\r\n\t", strings.Repeat(" ", random.IntN(40)))
	}
	digits := func() string {
		return fmt.Sprint(random.Uint64(), random.Uint64())[:1+random.IntN(pick(random, 3, 3, 15))] + pick(random, "", "", "00", strings.Repeat("1", random.IntN(32)))
	}
	var parts []string
	switch random.IntN(min(3+2*depth, 7)) {
	case 0:
		return pick(random, "true", "false", "null")
	case 1:
		return pick(random, "", "-") + pick(random, "0", digits(), digits()) + pick(random, "", "", ".0", "."+digits()) + pick(random, "", "", "", "e5", "E-12", "e+0")
	case 2:
		for range random.IntN(8) {
			parts = append(parts, pick(random, "a", "some plain text", "é", "\u07ff\u0800", "\ud7ff\ue000", "😀\U0010ffff", `\n`, `\"`, `\\`, `\u00eF`, `\ud800`, "\x7f", "]}"))
		}
		return `"` + strings.Join(parts, "") + `"`
	case 3:
		for range random.IntN(4) {
			parts = append(parts, space()+randomJSON(random, depth-1)+space())
		}
		return "[" + strings.Join(parts, ",") + space() + "]"
	}
	for range random.IntN(5) {
		parts = append(parts, space()+`"`+pick(random, testNames...)+`"`+space()+":"+space()+randomJSON(random, depth-1)+space())
	}
	return "{" + strings.Join(parts, ",") + space() + "}"
}

func damage(random *rand.Rand, record []byte) []byte {
	at := random.IntN(len(record))
	switch random.IntN(8) {
	case 0:
		record[at] = pick(random, []byte("\"\\,:{}[]0e.-+ \x00\x1f\x80\x8f\x90\x9f\xa0\xc1\xe0\xed\xf0\xf4\xf5")...)
	case 1:
		record[at] ^= 1 << random.IntN(8)
	case 2:
		return slices.Delete(record, at, at+1)
	case 3:
		return record[:at] // the rest stays in its capacity
	}
	return record
}

func randomRoute(seed uint64) *Route {
	random, r := rand.New(rand.NewPCG(seed, 0)), NewRoute()
	var fill func(place Place, depth int)
	fill = func(place Place, depth int) {
		rule := Opaque(Kinds(random.Uint32()))
		rule.Digits = Digits{uint8(random.IntN(20)), uint8(random.IntN(5)), uint8(random.IntN(20))}
		if random.IntN(10) == 0 {
			rule.Takes, rule.LastPosition = Kinds(random.Uint32())&AnyKind, random.Int32N(4)
		}
		if depth > 0 {
			rule.Element, rule.Other = r.Add(), r.Add()
			fill(rule.Element, depth-1)
			fill(rule.Other, depth-1)
			for _, name := range testNames {
				if random.IntN(3) > 0 {
					fill(r.AddMember(place, name), depth-1)
				}
			}
		}
		r.SetRule(place, rule)
	}
	fill(Top, 2)
	return r
}

// requireSameWalk holds the assembly to its twin, and both to encoding/json.
func requireSameWalk(t *testing.T, fast, portable *Route, record []byte) (passed bool) {
	t.Helper()
	defer func(was bool) { Vectorized = was }(Vectorized)
	got, gotOK := fast.Count(record)
	Vectorized = false
	want, ok := portable.Count(record)
	require.Equal(t, ok, gotOK, "%q", record)
	require.True(t, slices.Equal(want, got), "%q: %v, not %v", record, got, want)
	require.True(t, !ok || json.Valid(record) && utf8.Valid(record), "%q", record)
	return ok
}

func TestTheAssemblyWalksAsItsTwinDoes(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		fast, portable := randomRoute(seed), randomRoute(seed)
		var passed int64
		for range 300 {
			// A record comes again, so that hints apply.
			text := randomJSON(random, 3) + pick(random, "", "\n")
			for range 4 {
				next := strings.Repeat(pick(random, "1", " ", `"}`, "]", ".5", "é"), slack*random.IntN(2))
				if requireSameWalk(t, fast, portable, damage(random, []byte(text + next)[:len(text)])) {
					passed++
				}
			}
		}
		for place := range Place(fast.Len()) {
			values, objects := portable.TakeCounts(place)
			gotValues, gotObjects := fast.TakeCounts(place)
			require.Equal(t, [2]int64{values, objects}, [2]int64{gotValues, gotObjects})
			require.True(t, place != Top || values == passed, "only records that pass count")
		}
	}
}

func opaqueRoute() *Route {
	r := NewRoute()
	r.SetRule(Top, Opaque(AnyKind))
	return r
}

func TestAWalkGivesUpOnlyAtWhatIsRare(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	usual := ` {"é": [1, -0.50, 2e+3, "\u00e9😀", true, null, {}], "b": {"c": false}} `
	for record, want := range map[string]bool{
		usual:                   true,
		nested(maxDepth):        true,
		nested(maxDepth + 1):    false,
		strings.Repeat("1", 30): true,
		strings.Repeat("1", 31): false,
		`{"\n":1}`:              false,
		"NaN":                   false,
		"":                      false,
	} {
		require.Equal(t, want, requireSameWalk(t, opaqueRoute(), opaqueRoute(), []byte(record)), record)
	}

	everyElement := func() *Route {
		r := NewRoute()
		element := r.Add()
		r.SetRule(element, Opaque(AnyKind))
		r.SetRule(Top, Rule{Takes: Array, Element: element})
		return r
	}
	for count, want := range map[int]bool{maxTokens: true, maxTokens + 1: false} {
		require.Equal(t, want, requireSameWalk(t, everyElement(), everyElement(), []byte("[1"+strings.Repeat(",1", count-1)+"]")))
	}
}

func FuzzWalk(f *testing.F) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 50 {
		f.Add([]byte(randomJSON(random, 3)), []byte(`"}`))
	}
	fast, portable := randomRoute(1), randomRoute(1)
	f.Fuzz(func(t *testing.T, record, next []byte) {
		requireSameWalk(t, fast, portable, slices.Concat(record, next, make([]byte, slack))[:len(record)])
	})
}

func TestAMemberThatIsAddedAfterAWalkHasFailedAtItIsFound(t *testing.T) {
	route := NewRoute()
	route.SetRule(Top, Rule{Takes: Object})
	record := []byte(`{"a":1,"b":2}`)
	for _, name := range []string{"a", "b"} {
		_, ok := route.Walk(record)
		require.False(t, ok)
		route.SetRule(route.AddMember(Top, name), Opaque(0))
	}
	_, ok := route.Walk(record)
	require.True(t, ok)
}
