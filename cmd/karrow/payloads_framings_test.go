package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karrow-go/karrow/internal/testkit/testbatch"
)

const (
	numberAvro   = `{"name":"E","type":"record","fields":[{"name":"n","type":"long"}]}`
	singleObject = "c3 01 40 72 80 7f 1e d4 da 4b 0e"
	glueVersion  = "00112233445566778899aabbccddeeff"
)

// containerOf has one block, whose count, size and rows are in hex.
func containerOf(schema, block string) string {
	sync := strings.Repeat("aa", 16)
	return fmt.Sprintf("4f626a01 02 16%x %x01%x 00 %s %s %[4]s", "avro.schema", 2*len(schema), schema, sync, block) // of 64 to 127 bytes
}

func TestAvroFramings(t *testing.T) {
	container, bare := containerOf(numberAvro, "04 04 0e 10"), list("--value", "avro", "--schema", numberAvro)
	wider := containerOf(avroRecord("E", `n "long"`, `s "string"`), "02 06 12 02 61")
	containers := list("--value", "avro-container")
	runPayloadCases(t, map[string]payloadCase{
		"a single object":        {records: list(singleObject, "10"), flags: bare, rows: `{"n":7} {"n":8}`},
		"another fingerprint":    {records: list("c3 01 41 72 80 7f 1e d4 da 4b 0e"), flags: bare, fault: "no given schema has its fingerprint 4172807f1ed4da4b"},
		"the second's":           {records: list(singleObject), flags: append(list("--schema", avroRecord("E", `m "int"`)), bare...), rows: `{"m":null,"n":7}`},
		"containers":             {records: list(container, wider), flags: containers, rows: `{"n":7,"s":null} {"n":8,"s":null} {"n":9,"s":"a"}`},
		"containers with DDL":    {records: list(container), flags: append(containers, "--schema", "n DOUBLE"), rows: `{"n":7} {"n":8}`},
		"DDL of other fields":    {records: list(wider), flags: append(containers, "--schema", "x INT"), rows: `{"x":null}`, warning: `schema="x" record="n, s"`},
		"a container cut short":  {records: list(container[:len(container)-2]), flags: containers, fault: "sync marker"},
		"a container as bare":    {records: list(container), flags: bare, fault: "--value avro-container reads"},
		"a container as framed":  {schemas: list(numberAvro), records: list(container), fault: "--value avro-container reads"},
		"an object as framed":    {schemas: list(numberAvro), records: list(singleObject), fault: "single-object encoding, which --value avro"},
		"Glue's as bare":         {records: list("03 00" + glueVersion + "0e"), flags: bare, fault: "--registry-kind glue"},
		"Glue's as Confluent's":  {schemas: list(numberAvro), records: list("03 00" + glueVersion + "0e"), fault: "--registry-kind glue"},
		"8 bytes as Confluent's": {schemas: list(numberAvro), records: list("00 0000000000000001 0e"), fault: "--registry-kind apicurio"},
		"framed as bare": {
			records: list("[1] 00 00 00 00 00"), flags: list("--value", "avro", "--schema", avroRecord("E", `a "int"`, `b "int"`, `c "int"`, `d "int"`, `e "int"`)),
			fault: "schema registry",
		},
	})
}

func TestProtobufInAnotherFramingIsNoRowOfDefaults(t *testing.T) {
	of := func(c payloadCase, record string) payloadCase {
		c.records, c.files = list(record), map[string]string{"m.proto": proto3(`message M { string s = 1; }`)}
		c.flags = list("--value", "protobuf", "--schema", "m.proto")
		return c
	}
	runPayloadCases(t, map[string]payloadCase{
		"after its length": of(payloadCase{fault: "delimited+"}, "19 0a 17 616161616161 10"+strings.Repeat("61 10", 7)+"61 61"),
		"of another type":  of(payloadCase{rows: `{"s":""}`, warning: "only fields that M lacks"}, "10 01"),
		"after a prefix":   of(payloadCase{fault: "registry"}, "[1] 00 0a 01 61"),
	})
}

func TestApicurio(t *testing.T) {
	const v2, v3, missing = "/apis/registry/v2", "/apis/registry/v3", `{"error_code":404,"name":"ArtifactNotFoundException"}`
	other, messages := avroRecord("E", `other "long"`), proto3(`message N { int64 n = 1; } message O { int64 o = 1; }`)
	second := serve(t, map[string]string{"": missing, v2 + "/ids/globalIds/5": numberAvro, v2 + "/ids/contentIds/5/": other, v2 + "/ids/globalIds/6": messages})
	third := serve(t, map[string]string{
		"": missing, v3 + "/ids/contentIds/5": numberAvro, v3 + "/ids/globalIds/5": other, v3 + "/ids/contentIds/6": messages,
		v3 + "/ids/contentIds/7": `{"type":"object","properties":{"n":{"type":"integer"}}}`, v3 + "/ids/contentIds/8": avroRecord("R", `e "E"`),
		v3 + "/ids/contentIds/8/references":                   `[{"groupId":null,"artifactId":"e","version":"1","name":"E"}]`,
		v3 + "/groups/default/artifacts/e/versions/1/content": numberAvro,
	})
	at := func(url, kind string) []string {
		return list("--value", "registry", "-r", url, "--registry-kind", kind)
	}
	header := func(name string, id byte) []testbatch.Header {
		return []testbatch.Header{{Key: "apicurio.value." + name, Value: []byte{7: id}}}
	}
	named := append(header("globalId", 6), testbatch.Header{Key: "apicurio.value.msgType", Value: []byte("com.acme.Outer$O")})
	runPayloadCases(t, map[string]payloadCase{
		"8 bytes":                {records: list("00 0000000000000005 0e"), flags: at(second, "apicurio"), rows: `{"n":7}`},
		"4 bytes":                {records: list("[5] 0e"), flags: at(third, "apicurio"), rows: `{"n":7}`},
		"4 bytes at version 2":   {records: list("[5] 0e"), flags: at(second+v2, "apicurio"), rows: `{"n":7}`},
		"4 bytes that are told":  {records: list("[5] 0e"), flags: at(third, "apicurio-global-ids"), rows: `{"other":7}`},
		"8 bytes that are told":  {records: list("00 0000000000000005 0e"), flags: at(second, "apicurio-content-ids"), rows: `{"other":7}`},
		"a global ID's header":   {records: list("0e"), headers: header("globalId", 5), flags: at(second, "apicurio"), rows: `{"n":7}`},
		"a content ID's header":  {records: list("0e"), headers: header("contentId", 5), flags: at(third+v3, "apicurio"), rows: `{"n":7}`},
		"a message's name":       {records: list("[6] 03 0a 01 4f 08 05"), flags: at(third, "apicurio"), rows: `{"o":5}`},
		"a name in a header":     {records: list("08 05"), headers: named, flags: at(second, "apicurio"), rows: `{"o":5}`},
		"JSON Schema":            {records: list(`[7] {"n":7}`), flags: at(third, "apicurio"), rows: `{"n":7}`},
		"a reference":            {records: list("[8] 0e"), flags: at(third, "apicurio"), rows: `{"e":{"n":7}}`},
		"an unknown ID":          {records: list("[9] 0e"), flags: at(third, "apicurio"), fault: "has no schema 9"},
		"a header for Confluent": {schemas: list(numberAvro), records: list("0e"), headers: header("globalId", 1), fault: "--registry-kind apicurio"},
		"a name for Confluent":   {schemas: list(messages), records: list("[1] 03 0a 01 4f 08 05"), fault: "--registry-kind apicurio"},
	})
}

func TestGlue(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_REGION": "eu-north-1", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(name, value)
	}
	versions := map[string]map[string]string{
		"00": {"DataFormat": "AVRO", "SchemaDefinition": numberAvro},
		"01": {"DataFormat": "PROTOBUF", "SchemaDefinition": proto3(`message B { message C { int64 c = 1; } message A { message D { int64 d = 1; } } }`)},
		"02": {"DataFormat": "JSON", "SchemaDefinition": `{"properties":{"n":{"type":"integer"}}}`},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "POST AWSGlue.GetSchemaVersion", r.Method+" "+r.Header.Get("X-Amz-Target"))
		assert.Regexp(t, `^AWS4-HMAC-SHA256 Credential=id/\d+/eu-north-1/glue/aws4_request`, r.Header.Get("Authorization"))
		body, _ := io.ReadAll(r.Body)
		id := strings.TrimSuffix(strings.TrimPrefix(string(body), `{"SchemaVersionId":"`), `112233-4455-6677-8899-aabbccddeeff"}`)
		switch {
		case versions[id] != nil:
			assert.NoError(t, json.NewEncoder(w).Encode(versions[id]))
		case id == "03":
			http.Error(w, `{"__type":"AccessDeniedException","Message":"no"}`, http.StatusBadRequest)
		default:
			http.Error(w, `{"__type":"EntityNotFoundException"}`, http.StatusBadRequest)
		}
	}))
	defer server.Close()
	flags, rest := list("--value", "registry", "--registry-kind", "glue", "-r", server.URL), glueVersion[2:]
	runPayloadCases(t, map[string]payloadCase{
		"Avro":          {records: list("03 00 00"+rest+"0e", "03 05 00"+rest+"78 9c e3 03 00 00 0f 00 0f"), flags: flags, rows: `{"n":7} {"n":7}`},
		"Protobuf":      {records: list("03 00 01" + rest + "02 08 05"), flags: flags, rows: `{"d":5}`},
		"JSON Schema":   {records: list("03 00 02" + rest + `{"n":7}`), flags: flags, rows: `{"n":7}`},
		"a bad stream":  {records: list("03 05 00" + rest + "78 9c e3 03"), flags: flags, fault: "zlib"},
		"an unknown ID": {records: list("03 00 04" + rest + "0e"), flags: flags, fault: "has no schema 04112233-"},
		"Confluent's":   {records: list("[1] 0e"), flags: flags, fault: "looks like Confluent's"},
	})
	topicOf(t, string(recordOf(t, "03 00 03"+rest+"0e"))).read(flags...).fails(t, exitUnreachable, "AccessDenied")
}

func TestEachTopicHasItsOwnContext(t *testing.T) {
	clicks := topicOf(t, framed(1, "\x0e"))
	payments := clicks.Topic(1)
	clicks.ProduceValues(payments, 0, framed(1, "\x0e"))
	answers := confluentAnswers(t, list(avroRecord("E", `clicks "long"`), avroRecord("E", `cents "long"`)))
	answers["/schemas/ids/1?subject="+payments+"-value"] = answers["/schemas/ids/2"]

	got := clicks.values("-t", payments, "--value", "registry", "-r", serve(t, answers), "--where", "topic = '"+payments+"'")
	assert.Len(t, got, 1)
	assert.JSONEq(t, `{"value":{"clicks":null,"cents":7}}`, got[0])
}
