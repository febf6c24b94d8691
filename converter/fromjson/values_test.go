package fromjson_test

import (
	"strings"
	"testing"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
)

// spellings maps a type to what each JSON value becomes: a cell, or "!" and
// part of the cause. Decimals are unscaled.
var spellings = map[string]map[string]string{
	"BIGINT": {
		`42`: "42", `"42"`: "42", `42.0`: "42", `4.2e1`: "42", `4200E-2`: "42", `-0`: "0", `0e999999999999`: "0", `"\u00342"`: "42",
		`9007199254740993`: "9007199254740993", `9007199254740993.0`: "9007199254740993",
		`9223372036854775807`: "9223372036854775807", `-9223372036854775808`: "-9223372036854775808",
		`9223372036854775808`: "!out of range", `-9223372036854775809`: "!out of range", `18446744073709551617`: "!out of range",
		`1e999999999999`: "!out of range", `42.5`: "!digits would be lost", `1e-1`: "!digits would be lost",
		`"4x"`: `!cannot read "4x" as BIGINT`, `"007"`: "!as BIGINT", `""`: "!as BIGINT", `true`: "!cannot read true", `NaN`: "!cannot read NaN",
		`{}`: "!an object", `[1]`: "!an array", `007`: "!not JSON", `-`: "!not JSON", `1.`: "!not JSON", `+1`: "!not JSON",
	},
	"TINYINT":  {`127`: "127", `-128`: "-128", `128`: "!out of range", `-129`: "!out of range"},
	"SMALLINT": {`-32768`: "-32768", `"32768"`: "!out of range"},
	"INT":      {`2147483647`: "2147483647", `2147483648`: "!out of range"},
	"UINTEGER": {`4294967295`: "4294967295", `-1`: "!out of range", `-0`: "0"},
	"UBIGINT":  {`18446744073709551615`: "18446744073709551615", `18446744073709551616`: "!out of range", `-1`: "!out of range"},
	"DOUBLE": {
		`NaN`: "NaN", `-Infinity`: "-Inf", `Infinity`: "+Inf", `"NaN"`: "NaN", `"-inf"`: "-Inf", `1.5`: "1.5", `"1.5"`: "1.5", `-0.0`: "-0",
		`0.30000000000000004`: "0.30000000000000004", `3.14159265358979323846`: "3.141592653589793", `5e-324`: "5e-324",
		`9007199254740992`: "9.007199254740992e+15", `9007199254740993`: "!digits would be lost",
		`123456789012345680000`: "1.2345678901234568e+20", `123456789012345678901`: "!digits would be lost",
		`1e400`: "!out of range", `1e-400`: "!out of range", `"0x10"`: "!as DOUBLE", `"1_0"`: "!as DOUBLE", `01.5`: "!not JSON", `.5`: "!not JSON",
	},
	"FLOAT": {`0.1`: "0.1", `16777217`: "!digits would be lost", `1e39`: "!out of range", `NaN`: "NaN"},
	"DECIMAL(5,2)": {
		`1.5`: "150", `"-999.99"`: "-99999", `1.500`: "150", `1e2`: "10000", `0.001e1`: "1", `1000`: "!out of range", `0.005`: "!digits would be lost",
	},
	"DECIMAL(38,0)": {`123456789012345678901`: "123456789012345678901", "-" + strings.Repeat("9", 38): "-" + strings.Repeat("9", 38), `1e38`: "!out of range"},
	"DECIMAL(76,1)": {"-" + strings.Repeat("9", 75) + ".9": "-" + strings.Repeat("9", 76)},
	"BOOLEAN":       {`true`: "true", `false`: "false", `"True"`: "true", `1`: "!as BOOLEAN", `"yes"`: "!as BOOLEAN", `True`: "!not JSON"},
	"STRING": {
		`"a\"\\\/\n\u00e9\ud83d\ude00é"`: "a\"\\/\né😀é", `""`: "", `"\u0000"`: "\x00", `1.50`: "1.50", `true`: "true", `{"a": [1]}`: `{"a": [1]}`,
		"\"\xff\"": "!UTF-8", "[\"\xff\"]": "!UTF-8", `"\ud83d"`: "!surrogate", `"\ude00\ud83d"`: "!surrogate", `"\x"`: "!an escape", "\"\n\"": "!closing quote",
	},
	"JSON":      {`"a\n"`: `"a\n"`, `1.50`: "1.50", `{"a": [1, null]}`: `{"a": [1, null]}`, `{"a"}`: "!a colon"},
	"BINARY":    {`"+/8="`: "+/8=", `"-_8"`: "+/8=", `"+\/8="`: "+/8=", `""`: "", `"a b"`: "!base64", `1234`: "!as BINARY"},
	"BINARY(2)": {`"+/8="`: "+/8=", `"AAAA"`: "!another length"},
	"VOID":      {`1`: "!as VOID"},
	"TIMESTAMP": {
		`"2024-03-01T12:00:00Z"`: noon, `"2024-03-01T14:00:00+02:00"`: noon, `"2024-03-01T12:00:00+0000"`: noon, `"2024-03-01 12:00:00+00"`: noon,
		`"2024-03-01t12:00:00z"`: noon, `"2024-03-01T12:00"`: noon, `"2024-03-01 12:00:00"`: noon, `"2024-03-01 12:00:00 UTC"`: noon,
		`"2024-03-01 06:30:00 -0530 XYZ"`: noon, `"2024-03-01T13:00+01:00[Europe/Paris]"`: noon, `"2024-03-01T14:00:00\u002B02:00"`: noon,
		`"2024-03-01T12:00:00,5Z"`: noon + ".5", `"2024-03-01T12:00:00.123456000Z"`: noon + ".123456", `"2024-02-29"`: "2024-02-29T00:00:00",
		`"1969-12-31T23:59:59.999999Z"`: "1969-12-31T23:59:59.999999", `"0001-01-01T00:00:00Z"`: "0001-01-01T00:00:00",
		`"2024-03-01T12:00:00.1234567Z"`: "!TIMESTAMP(9)", `1709294400000`: "!epoch_millis", `"2023-02-29"`: "!ISO 8601",
		`"2024-03-01T24:00:00Z"`: "!ISO 8601", `"2024-03-01 12:00:00 EST"`: "!ISO 8601", `"2024-03-01T12:00:00+2"`: "!ISO 8601", `"03/01/2024"`: "!FORMAT",
	},
	"TIMESTAMP(3)": {`1709294400000`: noon},
	"TIMESTAMP(9)": {`"2024-03-01T12:00:00.123456789Z"`: noon + ".123456789", `"9999-12-31T00:00:00Z"`: "!out of range"},
	"TIMESTAMP FORMAT 'epoch_millis'": {
		`1709294400000`: noon, `"1709294400000"`: noon, `1.7092944E12`: noon, `"2024-03-01T12:00:00Z"`: noon, `1709294400000000000`: "!out of range",
	},
	"TIMESTAMP FORMAT 'epoch_seconds'":                   {`1709294400.123456`: noon + ".123456", `-0.5`: "1969-12-31T23:59:59.5"},
	"TIMESTAMP FORMAT 'epoch_nanos'":                     {`1709294400000001000`: noon + ".000001", `1709294400000000001`: "!digits would be lost"},
	"TIMESTAMP FORMAT 'yyyyMMddHHmmss'":                  {`20240301120000`: noon, `"20240301120000"`: noon, `20240230120000`: "!yyyyMMddHHmmss"},
	"TIMESTAMP FORMAT 'dd/MMM/yyyy:HH:mm:ss Z'":          {`"01\/Mar\/2024:13:00:00 +0100"`: noon},
	`TIMESTAMP FORMAT "M/d/yyyy 'at' h:mm:ss.SSS a"`:     {`"3/1/2024 at 12:00:00.250 PM"`: noon + ".25"},
	"TIMESTAMP ZONE 'Europe/Berlin'":                     {`"2024-03-01 13:00:00"`: noon, `"2024-03-01T12:00:00Z"`: noon},
	"TIMESTAMP FORMAT 'd.M.yyyy H:mm' ZONE 'Asia/Tokyo'": {`"1.3.2024 21:00"`: noon},
	"DATE": {
		`"2024-03-01"`: "2024-03-01", `"1969-12-31T00:00:00Z"`: "1969-12-31", `"2024-03-01T12:00:00Z"`: "!time of day", `19783`: "!declared unit",
	},
	"DATE FORMAT 'epoch_days'":   {`19783`: "2024-03-01", `-1`: "1969-12-31"},
	"DATE FORMAT 'yyyyMMdd'":     {`20240301`: "2024-03-01"},
	"TIME":                       {`"12:00:01.5"`: "12:00:01.500000", `"25:00"`: "!ISO 8601"},
	"TIME(3)":                    {`1500`: "00:00:01.500", `86400000`: "!out of range"},
	"TIME(0) FORMAT 'hh:mm a'":   {`"01:30 PM"`: "13:30:00"},
	"ARRAY<INT>":                 {`[]`: "[]", `[ 1 , null,"2" ]`: "[1 null 2]", `1`: "!as ARRAY", `[1,]`: "!a value", `[1 2]`: "!a comma or ]"},
	"MAP<STRING, INT>":           {`{}`: "{}", `{"a":1,"\u0062":null}`: "{a:1 b:null}", `{"a":1,"b":2,"\u0061":3}`: "{b:2 a:3}", `[]`: "!as MAP"},
	"MAP<INT, MAP<STRING, INT>>": {`{"1":{"a":1,"a":2},"2":{"a":3}}`: "{1:{a:2} 2:{a:3}}", `{"x":{}}`: `!cannot read "x" as INT`},
	"STRUCT<a: INT, b: ARRAY<INT>>": {
		`{}`: "{}", `{"b":[1],"c":{"a":2},"a":1}`: "{a=1 b=[1]}", `{"b":[1,2],"b":[3]}`: "{b=[3]}", `{ "\u0061" : 1 }`: "{a=1}",
		`"a"`: "!as STRUCT", `{"a":1,}`: "!a quoted name", `{"c":tru}`: "!a value",
	},
	"STRUCT<a: INT, rest: MAP<STRING, JSON> OTHERS>": {
		`{"a":1}`: "{a=1}", `{"x":[1],"a":1,"rest":"y"}`: `{a=1 rest={x:[1] rest:"y"}}`, `{"x":1,"x":2}`: "{rest={x:2}}",
	},
}

const noon = "2024-03-01T12:00:00"

func TestSpellings(t *testing.T) { checkSpellings(t, spellings) }

func checkSpellings(t *testing.T, spellings map[string]map[string]string) {
	for dataType, cells := range spellings {
		t.Run(dataType, func(t *testing.T) {
			decoder := withSchema(t, "before INT, x "+dataType+", after STRING")
			const neighbour = `{"before":1,"x":null,"after":"z"}`
			for value, want := range cells {
				got := rows(t, decoder, neighbour, `{"before":2,"x":`+value+`,"after":"y"}`, neighbour)
				assert.Equal(t, "{before=1 after=z}", got[0], value)
				assert.Equal(t, got[0], got[2], value)
				if cause, bad := strings.CutPrefix(want, "!"); bad {
					assert.True(t, strings.HasPrefix(got[1], "bad x"), "%s gave %s", value, got[1])
					assert.Contains(t, got[1], cause, value)
				} else {
					assert.Equal(t, "{before=2 x="+want+" after=y}", got[1], value)
				}
			}
		})
	}
}
