package main

import (
	"strconv"
	"strings"
	"testing"
)

const ignoring = "ignoring what is invalid or unknown"

func TestProtobufIsReadAsItsWriterMeant(t *testing.T) {
	const events = `message Paid { int64 cents = 1; } message Refunded { int64 refunded = 1; }`
	metas := list(proto3(`message Meta { int64 v = 1; }`), proto3(`message Meta { int64 v = 1; int64 w = 2; }`),
		proto3(`import "meta.proto"; message C { Meta m = 1; } <- meta.proto=1`))
	root := proto3(`import "meta.proto"; import "c.proto"; message O { Meta m = 1; C c = 2; }`)
	qty, quantity := proto3(`message O { int32 qty = 1; }`), proto3(`message O { int32 quantity = 1; }`)
	zeroTime := payloadCase{
		schemas: list(proto3(`import "google/protobuf/timestamp.proto"; message M { google.protobuf.Timestamp a = 1; }`)),
		records: list("[1] 00 0a 0b 08 80 92 b8 c3 98 fe ff ff ff 01"),
	}
	runPayloadCases(t, map[string]payloadCase{
		"a map has no index": {
			schemas: list(proto3(`message E { map<string, string> tags = 1; ` + events + `}`)),
			records: list("[1] 04 00 02 08 07", "[1] 04 00 00 08 07"), flags: list("--record-type", "Paid,Refunded"),
			rows: `{"cents":null,"refunded":7} {"cents":7,"refunded":null}`,
		},
		"an entry that is spelt out has one": {
			schemas: list(proto3(`message E { repeated TagsEntry tags = 1;
				message TagsEntry { option map_entry = true; string key = 1; string value = 2; } ` + events + `}`)),
			records: list("[1] 04 00 02 08 07"), rows: `{"cents":7}`,
		},
		"the first version of an import": {
			schemas: append(metas, root+" <- meta.proto=2 c.proto=3"), records: list("[4] 00 0a 04 08 01 10 02"), rows: `{"m":{"v":1,"w":2},"c":null}`,
		},
		"the root's own version of an import": {
			schemas: append(metas, root+" <- c.proto=3 meta.proto=2"), records: list("[4] 00 0a 04 08 01 10 02"), rows: `{"m":{"v":1,"w":2},"c":null}`,
		},
		"a renamed field": {schemas: list(qty, quantity), records: list("[1] 00 08 05", "[2] 00 08 07"), rows: `{"quantity":5} {"quantity":7}`},
		"a renamed field in a list of messages": {
			schemas: list(proto3(`message O { repeated L l = 1; } message L { int32 a = 1; }`), proto3(`message O { repeated L k = 1; } message L { int64 b = 1; }`)),
			records: list("[1] 00 0a 02 08 05", "[2] 00 0a 02 08 07"), rows: `{"k":[{"b":5}]} {"k":[{"b":7}]}`,
		},
		"swapped names": {
			schemas: list(proto3(`message O { int32 a = 1; int32 b = 2; }`), proto3(`message O { int32 b = 1; int32 a = 2; }`)),
			records: list("[1] 00 08 01 10 02", "[2] 00 08 01 10 02"), rows: `{"b":1,"a":2} {"b":1,"a":2}`,
		},
		"a reader's message": {
			schemas: list(qty), records: list("[1] 00 08 05"), files: map[string]string{"o.proto": quantity}, flags: list("--schema", "o.proto"),
			rows: `{"quantity":5}`,
		},
		"a message becomes a Timestamp": {
			schemas: list(proto3(`message M { T a = 1; } message T { int64 x = 1; }`), zeroTime.schemas[0]),
			records: list("[1] 00 0a 02 08 01", "[2] 00 0a 02 08 01"), flags: list("--on-bad-record", "skip"),
			rows: `{"a":{"x":1}}`, warning: "skipped 1 bad record",
		},
		"the year 1": {schemas: zeroTime.schemas, records: zeroTime.records, fault: "--proto-micros"},
		"the year 1 in microseconds": {
			schemas: zeroTime.schemas, records: zeroTime.records, flags: list("--proto-micros"), rows: `{"a":"0001-01-01T00:00:00.000Z"}`,
		},
	})
}

func TestProtobufThatJavaReads(t *testing.T) {
	const message = `message M { int64 a = 1; }`
	cases := map[string]payloadCase{}
	for name, c := range map[string]struct{ schema, warning string }{
		"rules":              {proto3(`import "confluent/meta.proto"; message M { int64 a = 1 [(confluent.field_meta) = {rules: [{name: "p", expr: "this>0"}]}]; }`), ""},
		"no import for meta": {proto3(`message M { int64 a = 1 [(confluent.field_meta) = {doc: "d"}]; }`), ""},
		"a custom option":    {proto3(`message M { option (ours.table) = "t"; int64 a = 1 [(ours.pii).level = 2]; }`), "the option (ours.pii).level"},
		"a removed option":   {proto3(`option php_generic_services = true; ` + message), "php_generic_services"},
		"a mistyped option":  {proto3(`option java_package = 1; ` + message), "java_package"},
		"an option's import": {proto3(`import "validate/validate.proto"; message M { int64 a = 1 [(validate.rules).int64.gt = 0]; }`), "validate/validate.proto"},
		"built-in imports":   {proto3(`import "confluent/type/variant.proto"; import "confluent/types/decimal.proto"; import "google/type/localized_text.proto"; ` + message), ""},
		"undeclared aliases": {proto3(message + `enum E { X = 0; Y = 0; }`), ""},
		"a public import":    {proto3(`import public "m.proto"; <- m.proto=1`), ""},
		"edition 2024":       {`edition = "2024"; export ` + message, ""},
		"a message set":      {`message M { optional int64 a = 1; } message S { option message_set_wire_format = true; extensions 4 to max; }`, ""},
	} {
		cases[name] = payloadCase{schemas: list(proto3(message), c.schema), records: list("[2] 00 08 07"), rows: `{"a":7}`, warning: c.warning}
	}
	cases["a type that is missing"] = payloadCase{
		schemas: list(proto3(message), proto3(`import "gone.proto"; message M { Gone a = 1; }`)), records: list("[2] 00", "[1] 00 08 07"),
		flags: list("--on-bad-record", "skip"), rows: `{"a":7}`, warning: `"gone.proto" is not among`,
	}
	runPayloadCases(t, cases)
}

func TestAvroIsReadAsItsWriterMeant(t *testing.T) {
	reading := func(writer, record, reader, rows string) payloadCase {
		return payloadCase{schemas: list(writer), records: list(record), files: map[string]string{"r.avsc": reader}, flags: list("--schema", "r.avsc"), rows: rows}
	}
	const decimal = `p {"type":"bytes","logicalType":"decimal","precision":2,"scale":0}`
	meta, user := avroRecord("Meta", `v "long"`), avroRecord("C", `m "Meta"`)+" <- Meta=1"
	runPayloadCases(t, map[string]payloadCase{
		"below the recursion's cut": reading(avroRecord("N", `s "int"`, `n ["null","N"]`), "[1] 02 02 02 02 02 02 02 00",
			avroRecord("N", `n ["null","N"]`, `z "int","default":9`), `{"n":{"n":{"n":"{\"n\":null,\"z\":9}","z":9},"z":9},"z":9}`),
		"an enum at the root":  reading(`{"type":"enum","name":"E","symbols":["X","Y"]}`, "[1] 02", `{"type":"enum","name":"E","symbols":["X","U"],"default":"U"}`, `"U"`),
		"bytes as a decimal":   reading(avroRecord("E", `p "bytes"`), "[1] 02 07", avroRecord("E", decimal), `{"p":7}`),
		"beyond the precision": {schemas: list(avroRecord("E", decimal)), records: list("[1] 04 03 e8"), fault: "as in DECIMAL(38,0)"},
		"with more digits":     {schemas: list(avroRecord("E", decimal)), records: list("[1] 04 03 e8"), flags: list("--schema", "p DECIMAL(38,0)"), rows: `{"p":1000}`},
		"a type at two versions": {
			schemas: list(meta, avroRecord("Meta", `v "long"`, `w "long"`), user, avroRecord("O", `m "Meta"`, `c "C"`)+" <- Meta=2 C=3"),
			records: list("[4] 02 04 06 08"), rows: `{"m":{"v":1,"w":2},"c":{"m":{"v":3,"w":4}}}`,
		},
	})
}

func TestAvroThatJavaReads(t *testing.T) {
	cases := map[string]payloadCase{}
	for _, field := range list(
		`"long","default":null`, `"long","default":"0"`, `"int","default":3000000000`, `"long","aliases":"old"`, `"long","order":"up"`,
	) {
		cases[field] = payloadCase{schemas: list(avroRecord("E", "s "+field)), records: list("[1] 0e", "[1] 0e"), rows: `{"s":7} {"s":7}`, warning: ignoring}
	}
	invalid := avroRecord("E", `s ["null","long"],"default":"null"`)
	cases["older records get null"] = payloadCase{
		schemas: list(avroRecord("E", `a "int"`), invalid), records: list("[1] 02", "[2] 02 0e"),
		rows: `{"a":1,"s":null} {"a":null,"s":7}`, warning: "the default of E.s",
	}
	cases["in a file"] = payloadCase{records: list("02 0e"), flags: list("--value", "avro", "--schema", invalid), rows: `{"s":7}`, warning: ignoring}
	cases["a schema that cannot be used"] = payloadCase{
		schemas: list(avroRecord("E", `s "Gone"`), avroRecord("E", `s "long"`)), records: list("[1] 02", "[2] 0e"), flags: list("--on-bad-record", "skip"),
		rows: `{"s":7}`, warning: "schema 1 from the registry cannot be used",
	}
	runPayloadCases(t, cases)
}

func TestJSONSchemaTakesWhatItAllows(t *testing.T) {
	of := func(property, rows string, values ...string) payloadCase {
		c := payloadCase{schemas: list(`{"type":"object","properties":{"p":` + property + `}}`), rows: rows}
		for _, value := range values {
			c.records = append(c.records, `[1] {"p":`+value+`}`)
		}
		return c
	}
	const dateTime = `{"type":"string","format":"date-time"}`
	invalid := of(`{"type":"integer","description":null}`, `{"p":1}`, "1")
	invalid.warning = "/properties/p/description"
	runPayloadCases(t, map[string]payloadCase{
		"an invalid keyword": invalid,
		"seven digits":       of(dateTime, `{"p":"2026-01-02T02:04:05.123456700Z"}`, `"2026-01-02T03:04:05.1234567+01:00"`),
		"a leap second":      of(dateTime, `{"p":"2016-12-31T23:59:59.000Z"}`, `"2016-12-31T23:59:60Z"`),
		"times that no unit holds": of(dateTime, `{"p":"0001-01-01T00:00:00Z"} {"p":"2026-01-02T03:04:05.123456789Z"}`,
			`"0001-01-01T00:00:00Z"`, `"2026-01-02T03:04:05.123456789Z"`),
		"a name beside the patterns": of(`{"type":"object","patternProperties":{"^n":{"type":"integer"}}}`, `{"p":{"zip":"\"007\""}}`, `{"zip":"007"}`),
		"an item after the tuple":    of(`{"type":"array","items":[{"type":"integer"}]}`, `{"p":["1","\"2\""]}`, `[1,"2"]`),
		"a condition that fails":     of(`{"type":"object","if":{"required":["b"]},"then":{"properties":{"a":{"type":"integer"}}}}`, `{"p":{"a":"\"1\""}}`, `{"a":"1"}`),
	})
}

func TestARecordIsNotTakenForAnotherType(t *testing.T) {
	opened, closed := avroRecord("Opened", `id "long"`), avroRecord("Closed", `id "long"`)
	files := map[string]string{"opened.avsc": opened, "x.proto": eventsProto}
	of := func(c payloadCase, records []string, flags ...string) payloadCase {
		c.schemas, c.records, c.files, c.flags = list(opened, closed, eventsProto, "["+opened+","+closed+"]"), records, files, flags
		return c
	}
	avro, proto, union := list("[1] 02", "[2] 04"), list("[3] 00 08 01", "[3] 02 02 08 02"), list("[4] 00 02", "[4] 02 04")
	refused := payloadCase{rows: `{"id":1}`, fault: "the record is of the type Closed"}
	const noMatch = `none of the schema's fields, so its row holds nothing of it schema="ident, at" record="id"`
	runPayloadCases(t, map[string]payloadCase{
		"no schema":           of(payloadCase{rows: `{"id":1} {"id":2}`, warning: "several types, such as Closed and Opened"}, avro),
		"a reader's record":   of(refused, avro, "--schema", "opened.avsc"),
		"the other one first": of(payloadCase{fault: refused.fault}, list(avro[1], avro[0]), "--schema", "opened.avsc"),
		"only another name":   of(payloadCase{rows: `{"id":2}`, warning: "type Closed are read by the schema for Opened"}, avro[1:], "--schema", "opened.avsc"),
		"a subject by type":   of(payloadCase{subjects: `[{"subject":"doors-Closed"}]`, fault: refused.fault}, avro[1:], "--schema", "opened.avsc"),
		"only its sibling":    of(payloadCase{fault: refused.fault}, proto[1:], "--schema", "x.proto", "--message", "Opened"),
		"a union":             of(refused, union, "--schema", "opened.avsc"),
		"a reader's message":  of(refused, proto, "--schema", "x.proto", "--message", "Opened"),
		"one type":            of(payloadCase{rows: `{"id":1}`}, avro, "--schema", "opened.avsc", "--record-type", "Opened"),
		"a message alone":     of(payloadCase{usage: "--record-type"}, proto, "--message", "Opened"),
		"no field of Avro's":  of(payloadCase{rows: `{"ident":null,"at":null}`, warning: noMatch}, avro[:1], "--schema", "ident INT, at DATE"),
		"none of Protobuf's":  of(payloadCase{rows: `{"ident":null,"at":null}`, warning: noMatch}, proto[:1], "--schema", "ident INT, at DATE"),
	})
}

func TestAvroSchemasInFiles(t *testing.T) {
	address, order := avroRecord("Address", `city "string"`), avroRecord("Order", `id "int"`, `to "Address"`)
	files := map[string]string{
		"address.avsc": address, "order.avsc": order, "both.avsc": "[" + address + "," + order + "]", "broken.avsc": "{",
		"saved.avsc": `{"subject":"s","id":1,"schema":` + strconv.Quote(address) + `}`, "address.json": address,
	}
	const oslo, row = "08 4f 73 6c 6f", `{"id":0,"to":{"city":"Oslo"}}`
	bare := func(c payloadCase, names ...string) payloadCase {
		c.records, c.files, c.flags = list("00 "+oslo), files, list("--value", "avro")
		for _, name := range names {
			c.flags = append(c.flags, "--schema", name)
		}
		return c
	}
	registered := list(strings.Replace(order, `"Address"`, address, 1))
	runPayloadCases(t, map[string]payloadCase{
		"the part first":       bare(payloadCase{rows: row}, "address.avsc", "order.avsc"),
		"the part last":        bare(payloadCase{rows: row}, "order.avsc", "address.avsc"),
		"a registry's answer":  bare(payloadCase{rows: row}, "order.avsc", "saved.avsc"),
		"a part is missing":    bare(payloadCase{usage: "another --schema"}, "order.avsc"),
		"a part is broken":     bare(payloadCase{usage: "broken.avsc: "}, "order.avsc", "broken.avsc"),
		"both in a list":       bare(payloadCase{rows: `{"Address":{"city":"Oslo"},"Order":null}`, warning: "so a union"}, "both.avsc"),
		"a reader in two":      {schemas: registered, records: list("[1] 00 " + oslo), files: files, flags: list("--schema", "order.avsc", "--schema", "address.avsc"), rows: row},
		"a reader named .json": {schemas: registered, files: files, flags: list("--schema", "address.json"), usage: "ends in .avsc"},
		"DDL is not joined":    {records: list(`{"b":1}`), flags: list("--value", "json", "--schema", "a INT", "--schema", "b INT"), rows: `{"b":1}`, warning: "only the last"},
	})
}
