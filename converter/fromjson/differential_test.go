package fromjson_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter/ddl"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomNumber(random *rand.Rand) string {
	switch random.IntN(5) {
	case 0:
		return fmt.Sprint(int64(random.Uint64()) >> random.IntN(64))
	case 1:
		return strconv.FormatFloat(random.NormFloat64()*math.Pow10(random.IntN(12)), 'f', random.IntN(9), 64)
	case 2:
		return strconv.FormatFloat(random.NormFloat64()*math.Pow10(random.IntN(80)-40), pick[byte](random, 'e', 'E', 'f'), -1, 64)
	case 3:
		return fmt.Sprint(random.Uint64() | 1<<63)[:1+random.IntN(19)] + pick(random, "", "00", ".0", "e2", "0e-1")
	}
	return fmt.Sprint(random.IntN(200) - 100)
}

func randomString(random *rand.Rand) string {
	text := `"`
	for range random.IntN(6) {
		text += pick(random, "a", "plain text!", "é", "日本語", "😀", `\n`, `\"`, `\\`, `\/`, `\u00e9`, `\uD83D\uDE00`, `\u0000`, "\x7f", "]}")
	}
	return text + `"`
}

func randomValue(random *rand.Rand, depth int) string {
	return randomLike(random, random.Uint64(), depth)
}

// randomLike returns a value whose types mostly follow from shape, so that records have a schema.
func randomLike(random *rand.Rand, shape uint64, depth int) string {
	if random.IntN(200) == 0 {
		shape = random.Uint64()
	}
	child := func(i int) uint64 { return rand.NewPCG(shape, uint64(i)).Uint64() }
	space := func() string { return pick(random, "", "", "", " ", "\r\n\t") }
	var members []string
	switch kind := shape % 8; {
	case random.IntN(10) == 0:
		return "null"
	case kind == 0:
		return pick(random, "true", "false")
	case kind == 1:
		return randomString(random)
	case kind == 2:
		return fmt.Sprint(int64(random.Uint64()) >> random.IntN(64))
	case kind == 3 || depth == 0:
		return randomNumber(random)
	case kind == 4:
		for range random.IntN(4) {
			members = append(members, space()+randomLike(random, child(0), depth-1)+space())
		}
		return "[" + strings.Join(members, ",") + "]"
	case kind == 5:
		for range random.IntN(4) {
			members = append(members, fmt.Sprintf(`"%d":%s`, random.IntN(5), randomLike(random, child(0), depth-1)))
		}
	default:
		names := []string{"a", "A", "id", `\u0069d2`, "a rather long name", "a rather long game", "é"}
		for range random.IntN(8) {
			i := random.IntN(len(names))
			members = append(members, space()+`"`+names[i]+`"`+space()+":"+space()+randomLike(random, child(i), depth-1)+space())
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func reference(t testing.TB, text string) (value any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&value), text)
	return value
}

func isBlank(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		for _, member := range v {
			if !isBlank(member) {
				return false
			}
		}
		return true
	case []any:
		for _, element := range v {
			if !isBlank(element) {
				return false
			}
		}
		return true
	}
	return value == nil
}

// requireSame checks that a cell of an inferred column holds all that encoding/json read.
func requireSame(t testing.TB, want any, field arrow.Field, column arrow.Array, row int) {
	t.Helper()
	if column.IsNull(row) {
		require.Nil(t, want)
		return
	}
	exact := func() *big.Rat {
		value, _ := new(big.Rat).SetString(string(want.(json.Number)))
		return value
	}
	switch c := column.(type) {
	case *array.Struct:
		members, _ := want.(map[string]any)
		for i, child := range field.Type.(*arrow.StructType).Fields() {
			name, renamed := child.Metadata.GetValue(ddl.SourceKey)
			if !renamed {
				name = child.Name
			}
			requireSame(t, members[name], child, c.Field(i), row)
			delete(members, name)
		}
		require.True(t, isBlank(members), "dropped %v", members)
	case *array.Map:
		start, end := c.ValueOffsets(row)
		require.Len(t, want, int(end-start))
		for i := int(start); i < int(end); i++ {
			requireSame(t, want.(map[string]any)[c.Keys().ValueStr(i)], field.Type.(*arrow.MapType).ItemField(), c.Items(), i)
		}
	case *array.List:
		start, end := c.ValueOffsets(row)
		require.Len(t, want, int(end-start))
		for i, element := range want.([]any) {
			requireSame(t, element, field.Type.(*arrow.ListType).ElemField(), c.ListValues(), int(start)+i)
		}
	case *array.String:
		if field.Metadata.FindKey(ddl.FormatKey) >= 0 {
			require.Equal(t, want, reference(t, c.Value(row)))
		} else {
			require.Equal(t, want, c.Value(row))
		}
	case *array.Boolean:
		require.Equal(t, want, c.Value(row))
	case *array.Int64:
		require.Equal(t, exact().RatString(), fmt.Sprint(c.Value(row)))
	case *array.Float64:
		f, err := want.(json.Number).Float64()
		require.NoError(t, err)
		require.Equal(t, math.Float64bits(f), math.Float64bits(c.Value(row)), want)
	case *array.Decimal128:
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(field.Type.(*arrow.Decimal128Type).Scale)), nil)
		require.Equal(t, exact().RatString(), new(big.Rat).SetFrac(c.Value(row).BigInt(), unit).RatString())
	default:
		require.Fail(t, "inference gave "+field.Type.String())
	}
}

func TestInferenceAndDecodingAgreeWithEncodingJSON(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		shape := random.Uint64()
		records := make([]string, 1+random.IntN(30))
		for i := range records {
			records[i] = fmt.Sprintf(`{"row":%d,"x":%s}`, i, randomLike(random, shape, 3))
		}
		learnt := survey(t, nil, records...)
		column, rejects := decode(t, withType(t, learnt), records...)
		require.Empty(t, rejects, "seed %d", seed)
		for row, record := range records {
			requireSame(t, reference(t, record), arrow.Field{Type: learnt}, column, row)
		}
	}
}

func TestNumbersAgreeWithBigRat(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	numbers := make([]string, 5000)
	for i := range numbers {
		numbers[i] = randomNumber(random)
	}
	integers, _ := decode(t, withSchema(t, "BIGINT"), numbers...)
	decimals, _ := decode(t, withSchema(t, "DECIMAL(30,6)"), numbers...)
	floats, _ := decode(t, withSchema(t, "DOUBLE"), numbers...)
	for row, number := range numbers {
		exact, _ := new(big.Rat).SetString(number)
		want := "null"
		if exact.IsInt() && exact.Num().IsInt64() {
			want = exact.RatString()
		}
		require.Equal(t, want, show(integers, row), number)

		want = "null"
		if scaled := new(big.Rat).Mul(exact, big.NewRat(1e6, 1)); scaled.IsInt() && len(new(big.Int).Abs(scaled.Num()).String()) <= 30 {
			want = scaled.RatString()
		}
		require.Equal(t, want, show(decimals, row), number)

		if f, isExact := exact.Float64(); floats.IsValid(row) {
			require.Zero(t, f-floats.(*array.Float64).Value(row), number)
		} else {
			require.False(t, isExact || strings.ContainsAny(number, ".eE"), number)
		}
	}
}

func TestTimestampsAgreeWithPackageTime(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	first, last := time.Date(0, 1, 2, 0, 0, 0, 0, time.UTC).UnixMicro(), time.Date(9999, 12, 30, 0, 0, 0, 0, time.UTC).UnixMicro()
	var records []string
	var want []arrow.Timestamp
	for range 5000 {
		instant := time.UnixMicro(first + random.Int64N(last-first)).In(time.FixedZone("ABC", 900*(random.IntN(100)-50)))
		records = append(records, strconv.Quote(instant.Format(pick(random, time.RFC3339Nano, "2006-01-02 15:04:05.999999 -0700 MST"))))
		want = append(want, arrow.Timestamp(instant.UnixMicro()))
	}
	column, rejects := decode(t, withSchema(t, "TIMESTAMP"), records...)
	require.Empty(t, rejects)
	assert.Equal(t, want, column.(*array.Timestamp).TimestampValues())
}

// beyondReference matches what is read differently from encoding/json on purpose.
var beyondReference = regexp.MustCompile(`NaN|Infinity|(?i:\\ud[89a-f])|[eE][-+]?\d{4}|^\x{feff}`)

const everyType = "a INT, A STRING, id ARRAY<DOUBLE>, m MAP<BIGINT, DECIMAL(40,2)>, t TIMESTAMP, d DATE FORMAT 'yyyyMMdd', c TIME, " +
	"b BINARY, ok BOOLEAN, s STRUCT<a: JSON, rest: MAP<STRING, JSON> OTHERS>"

func FuzzDecode(f *testing.F) {
	random := rand.New(rand.NewPCG(4, 4))
	for range 100 {
		record := []byte(`{"a":` + randomLike(random, 7, 3) + `}`)
		f.Add(bytes.Clone(record))
		record[random.IntN(len(record))] = pick(random, []byte("\"\\,:{}[]0e.- \xff")...)
		f.Add(record)
	}
	f.Add([]byte(`{"a":1,"A":"x","id":[1.5,NaN],"m":{"1":2.5,"1":3},"t":"2024-03-01T12:00:00.5+01:00[X]","d":20240301,"c":"12:00","b":"AA==","ok":true,"s":{"a":[],"z":1}}`))
	anyType, skipping := withSchema(f, everyType), withSchema(f, "`never used` JSON")

	f.Fuzz(func(t *testing.T, payload []byte) {
		record := string(payload)
		const neighbour = `{"a":1,"id":[2],"m":{"3":4},"s":{"z":5}}`
		got := rows(t, anyType, neighbour, record, neighbour)
		require.Equal(t, "{a=1 id=[2] m={3:400} s={rest={z:5}}}", got[0])
		require.Equal(t, got[0], got[2])

		wrapped := `{"row":0,"x":` + record + `}`
		learnt := survey(t, nil, wrapped, `{"row":1}`)
		column, rejects := decode(t, withType(t, learnt), wrapped)
		reparsed, err := ddl.Parse(ddl.Format(learnt))
		require.NoError(t, err)
		require.True(t, arrow.TypeEqual(learnt, reparsed, arrow.CheckMetadata()))

		if beyondReference.Match(payload) || strings.Count(record, "[")+strings.Count(record, "{") >= 59 {
			return
		}
		valid := json.Valid([]byte(wrapped))
		if utf8.Valid(payload) {
			_, skipRejects := decode(t, skipping, wrapped)
			require.Equal(t, valid, len(skipRejects) == 0)
			require.Equal(t, valid, len(rejects) == 0)
		}
		if len(rejects) == 0 {
			requireSame(t, reference(t, wrapped), arrow.Field{Type: learnt}, column, 0)
		}
	})
}
