package fromjson_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/converter/ddl"
	"github.com/karrow-go/karrow/internal/base/jsontext"
)

// readings are as spellings are. The times at clock changes are java.time's.
var readings = map[string]map[string]string{
	"TIMESTAMP ZONE 'Europe/Berlin'":                        {`"2026-10-25 02:30:00"`: "2026-10-25T00:30:00", `"2026-03-29 02:30:00"`: "2026-03-29T01:30:00"},
	"TIMESTAMP ZONE 'America/New_York'":                     {`"2026-03-08 02:30:00"`: "2026-03-08T07:30:00", `"2026-11-01 01:30:00"`: "2026-11-01T05:30:00"},
	"TIMESTAMP FORMAT 'd.M.yyyy H:mm' ZONE 'Europe/Berlin'": {`"25.10.2026 2:30"`: "2026-10-25T00:30:00"},
	"TIMESTAMP_NTZ": {`"2024-03-01T12:00:00+02:00"`: noon, `"2024-03-01T12:00:00Z"`: noon},
	"TIMESTAMP_NTZ FORMAT 'yyyy-MM-dd HH:mmXXX' ZONE 'Asia/Tokyo'": {`"2024-03-01 12:00-05:00"`: noon},
	"TIMESTAMP(3)": {
		`"20240301"`: "2024-03-01T00:00:00", `"20240301T140000+0200"`: noon, `"20240301T120000.5Z"`: noon + ".5", `"1709294400000"`: noon,
		`20240301`: "1970-01-01T05:37:20.301", `"20241301"`: "!part of a date", `"2024061"`: "!part of a date", `"202403"`: "!part of a date",
		`"2016-12-31T23:59:60Z"`: "2016-12-31T23:59:59", `"2016-12-31T23:58:60Z"`: "!ISO 8601",
	},
	"TIMESTAMP(3) FORMAT 'epoch_millis'": {`"20240301"`: "1970-01-01T05:37:20.301"},
	"TIME(3)":                            {`"120000"`: "12:00:00.000", `"14:00:00+02:00"`: "12:00:00.000", `"1500"`: "00:00:01.500"},
	"TIMESTAMP": {
		`"infinity"`: "294247-01-10T04:00:25.2", `"-infinity"`: "-290308-12-21T19:59:27.6", `""`: "!NULL IF ''",
		`"0000-00-00 00:00:00"`: "!NULL IF '0000-00-00 00:00:00'", `"2024-03-01T12:00:00.0000000001Z"`: "!TRUNCATE",
		`{"$date":1709294400000}`: noon, `{"$date":{"$numberLong":"1709294400000"}}`: noon, `{"$date":"2024-03-01T12:00:00Z"}`: noon,
	},
	"TIMESTAMP(9)":                                  {`"0001-01-01T00:00:00Z"`: "!TRUNCATE", `"Infinity"`: "2262-04-11T23:47:16.854775807"},
	"TIMESTAMP TRUNCATE":                            {`"2024-03-01T12:00:00.12345678912Z"`: noon + ".123456", `"0001-01-01T00:00:00Z"`: "0001-01-01T00:00:00"},
	"TIMESTAMP FORMAT 'epoch_nanos' TRUNCATE":       {`1709294400000001999`: noon + ".000001", `-1`: "1969-12-31T23:59:59.999999"},
	"TIMESTAMP FORMAT 'epoch_millis'":               {`9223372036825200000`: "294247-01-10T04:00:25.2"},
	"DATE TRUNCATE":                                 {`"1969-12-31T23:00:00.5-05:00"`: "1969-12-31", `"20240301"`: "2024-03-01"},
	"DECIMAL(5,2) TRUNCATE":                         {`1.239`: "123", `-0.009`: "0", `10.001`: "1000", `1e-99`: "0", `1000`: "!out of range"},
	"TIMESTAMP FORMAT 'yyyy-MM-dd HH:mm:ss.SSS'":    {`"2024-03-01 12:00:00.12"`: noon + ".12", `"2024-03-01 12:00:00"`: "!not a valid"},
	"TIMESTAMP FORMAT 'yyyy-MM-dd HH:mm:ss[.SSS]X'": {`"2024-03-01 17:30:00+0530"`: noon, `"2024-03-01 12:00:00.5Z"`: noon + ".5"},
	"TIMESTAMP FORMAT 'M/d/yy h:mm a'":              {`"3/1/24 12:00 pm"`: noon, `"3/1/99 12:00 am"`: "2099-03-01T00:00:00"},
	"TIMESTAMP FORMAT 'yyyyMMddHHmmssSSS'":          {`20240301120000250`: noon + ".25"},
	"TIMESTAMP FORMAT 'EEE MMM d HH:mm z yyyy'": {
		`"Fri Mar  1 04:00 PST 2024"`: noon, `"fri MAR 1 21:00 Asia/Tokyo 2024"`: noon, `"Fri Mar 1 14:00 GMT+2 2024"`: noon,
		`"Sun Nov 3 01:30 EST 2024"`: "2024-11-03T06:30:00", `"Fri Mar 1 12:00 IST 2024"`: "!not a valid",
	},
	"DATE FORMAT 'yyyy-DDD'": {`"2024-061"`: "2024-03-01", `"2023-366"`: "!not a valid"},

	"DOUBLE": {`1234567890123456800`: "1.2345678901234568e+18", `1234567890123456801`: "!digits would be lost", `{"$numberDouble":"-Infinity"}`: "-Inf"},
	"FLOAT":  {`123456790`: "1.2345679e+08"},
	"BIGINT": {`{"$numberLong":"5"}`: "5", `{"$numberLong":"5","x":1}`: "!an object"},

	"DECIMAL(9,2) FORMAT 'base64'": {`"B88="`: "1999", `"/w=="`: "-1", `"1234"`: "-2658824", `19.99`: "1999", `"f////w=="`: "!out of range", `""`: "!no bytes"},
	"DECIMAL(9,2)": {
		`"B88="`: "!FORMAT 'base64'", `"1234"`: "123400", `{"scale":1,"value":"B88="}`: "19990", `{"scale":3,"value":"B88="}`: "!digits would be lost",
		`{"$numberDecimal":"19.99"}`: "1999",
	},
	"BINARY FORMAT 'hex'":    {`"fbff"`: "+/8=", `"\\xFBFF"`: "+/8=", `"fbf"`: "!not hex", `"-fb"`: "!not hex"},
	"BINARY(2)":              {`"fbff"`: "!FORMAT 'hex'", `{"$binary":{"base64":"+/8=","subType":"00"}}`: "+/8=", `{"$binary":"+/8=","$type":"00"}`: "+/8="},
	"STRING FORMAT 'base64'": {`"w6k="`: "é", `"/w=="`: "!UTF-8"},
	"JSON FORMAT 'json'":     {`"{\"a\": 1}"`: `{"a": 1}`, `"{"`: "!not JSON"},
	"STRUCT<a: INT>":         {`"{\"a\":1}"`: `!cannot read "{\"a\":1}" as STRUCT; JSON inside a string needs FORMAT 'json'`},
	"STRUCT<a: INT, m: MAP<STRING, INT>> FORMAT 'json'": {
		`"{\"a\":1,\"m\":{\"k\":1,\"k\":2}}"`: "{a=1 m={k:2}}", `{"a":1}`: "{a=1}", `"{\"a\":\"x\"}"`: `!x.a: cannot read "x"`, `"{} 1"`: "!not JSON",
	},
	"STRUCT<a: INT> FORMAT 'base64'":             {`"eyJhIjoxfQ=="`: "{a=1}"},
	"ARRAY<BIGINT NULL IF '' NULL IF '-1'>":      {`[1,"",-1,"2"]`: "[1 null null 2]"},
	"ARRAY<ARRAY<INT> FORMAT 'json' NULL IF ''>": {`["[1]","","null"]`: "[[1] null null]"},
}

func TestReadings(t *testing.T) { checkSpellings(t, readings) }

func TestDDLPrintsHowFieldsAreRead(t *testing.T) {
	for dataType := range readings {
		parsed := ddl.MustParse("x " + dataType)
		assert.Equal(t, parsed, ddl.MustParse(ddl.Format(parsed)))
	}
	_, err := ddl.Parse("a BYTES")
	assert.ErrorContains(t, err, "did you mean BINARY?")
}

func TestAWholeRecordMayBeJSONInAString(t *testing.T) {
	const schema = "STRUCT<a: INT> FORMAT 'json'"
	assert.Equal(t, []string{"{a=1}", "{a=2}"}, rows(t, withSchema(t, schema), `"{\"a\":1}"`, `{"a":2}`))
	assert.Equal(t, schema, ddl.Format(ddl.MustParse(schema)))
}

// Until the later of a change's two clock times, the offset from before it holds.
func TestClockChangesFollowOneRuleInEveryZone(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia", "Africa/Casablanca", "Europe/Dublin"} {
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		var records, want []string
		for at := time.Date(2009, 1, 1, 0, 0, 0, 0, zone); ; {
			_, before := at.Zone()
			_, at = at.ZoneBounds()
			if at.IsZero() || at.Year() >= 2020 {
				break
			}
			_, after := at.Zone()
			for minutes := int64(-150); minutes <= 1560; minutes += 30 {
				wall := at.Unix() + int64(min(before, after)) + 60*minutes
				offset := before
				if wall >= at.Unix()+int64(max(before, after)) {
					offset = after
				}
				records = append(records, time.Unix(wall, 0).UTC().Format(`{"t":"2006-01-02 15:04"}`))
				want = append(want, time.Unix(wall-int64(offset), 0).UTC().Format("{t=2006-01-02T15:04:05}"))
			}
		}
		assert.Equal(t, want, rows(t, withSchema(t, "t TIMESTAMP ZONE '"+name+"'"), records...), name)
	}
}

var layouts = [][2]string{
	{"yyyy-MM-dd HH:mm:ss", time.DateTime}, {"d/M/yyyy h:mm:ss a", "2/1/2006 3:04:05 PM"}, {"yyyyMMddHHmmss", "20060102150405"},
	{"EEEE, dd MMMM yyyy HH:mm:ss.SSS XXX", "Monday, 02 January 2006 15:04:05.000 Z07:00"}, {"yyyy DDD MMM Z", "2006 002 Jan -0700"},
}

func FuzzPatternsTakeWhatPackageTimeDoes(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 8))
	for i := range 50 {
		instant := time.Unix(random.Int64N(1<<35), random.Int64N(1e9)).In(time.FixedZone("", 900*(random.IntN(96)-48)))
		f.Add(uint8(i), instant.Format(layouts[i%len(layouts)][1]))
	}
	f.Fuzz(func(t *testing.T, choice uint8, text string) {
		layout := layouts[int(choice)%len(layouts)]
		decoder := withSchema(t, "t TIMESTAMP TRUNCATE FORMAT '"+layout[0]+"'")
		got := rows(t, decoder, `{"t":`+string(jsontext.AppendString(nil, text))+"}")
		parsed, err := time.Parse(layout[1], text)
		if _, offset := parsed.Zone(); err == nil && parsed.Format(layout[1]) == text && offset > -86400 && offset < 86400 {
			require.Equal(t, parsed.UTC().Format("{t=2006-01-02T15:04:05.999999}"), got[0])
		}
	})
}

func FuzzBinaryDecimalsAgreeWithBigInt(f *testing.F) {
	f.Add([]byte{0x80, 0, 0, 0, 0, 0, 0, 0}, int8(2))
	f.Add([]byte{0x7f, 1, 2, 3, 4, 5, 6, 7, 8, 9}, int8(5))
	f.Add([]byte{0xff}, int8(-3))
	decoder := withSchema(f, "d DECIMAL(38,2) TRUNCATE")
	f.Fuzz(func(t *testing.T, unscaled []byte, scale int8) {
		if len(unscaled) == 0 || len(unscaled) > 100 {
			return
		}
		want := new(big.Int).SetBytes(unscaled)
		if unscaled[0] >= 0x80 {
			want.Sub(want, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
		}
		power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(n, 0))), nil) }
		want.Quo(want.Mul(want, power(2-int(scale))), power(int(scale)-2))
		got := rows(t, decoder, fmt.Sprintf(`{"d":{"scale":%d,"value":%s}}`, scale, jsontext.AppendBase64(nil, unscaled)))[0]
		if want.CmpAbs(power(38)) >= 0 {
			require.Contains(t, got, "out of range")
		} else {
			require.Equal(t, "{d="+want.String()+"}", got)
		}
	})
}
