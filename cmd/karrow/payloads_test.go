package main

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/testkit/testbatch"
)

// A payloadCase is a read of some records, and what comes of it.
type payloadCase struct {
	// schemas are in a registry, with IDs from 1. Each may be followed by references, as in " <- meta.proto=2".
	schemas []string
	// subjects is the answer to where schema 2 is registered.
	subjects string
	// records are in hex. [N] is the prefix for that schema, and JSON may follow it.
	records []string
	headers []testbatch.Header
	// files are written, and their names in the flags become their paths.
	files map[string]string
	flags []string
	// rows are the values, with blanks between them.
	rows string
	// warning is the only one, and fault is that of a bad record. usage is an error in the flags.
	warning, fault, usage string
}

func runPayloadCases(t *testing.T, cases map[string]payloadCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, c.run)
	}
}

func (c payloadCase) run(t *testing.T) {
	topic := newTopic(t, 1)
	for _, record := range c.records {
		topic.Produce(topic.name, 0, testbatch.Record{Value: recordOf(t, record), Headers: c.headers})
	}
	flags := append(slices.Clone(c.flags), "--columns", "value")
	for i, flag := range flags {
		if content, isFile := c.files[flag]; isFile {
			flags[i] = writeFile(t, flag, content)
		}
	}
	if c.schemas != nil {
		answers := confluentAnswers(t, c.schemas)
		if c.subjects != "" {
			answers["/schemas/ids/2/versions"] = c.subjects
		}
		flags = append(flags, "--value", "registry", "-r", serve(t, answers))
	}
	got := topic.read(flags...)
	switch {
	case c.usage != "":
		got.fails(t, exitUsage, c.usage)
	case c.fault != "":
		got.fails(t, exitBadRecord, c.fault)
	case c.warning != "":
		got.warns(t, c.warning)
	default:
		got.ok(t)
	}
	var values []string
	for line := range strings.Lines(got.stdout) {
		values = append(values, strings.TrimSuffix(strings.TrimPrefix(line, `{"value":`), "}\n"))
	}
	assert.Equal(t, c.rows, strings.Join(values, " "))
}

func recordOf(t *testing.T, text string) (record []byte) {
	t.Helper()
	var id uint32
	if _, err := fmt.Sscanf(text, "[%d]", &id); err == nil {
		record = []byte(framed(id, ""))
		_, text, _ = strings.Cut(text, "] ")
	}
	digits, tail := text, ""
	if at := strings.IndexByte(text, '{'); at >= 0 {
		digits, tail = text[:at], text[at:]
	}
	record, err := hex.AppendDecode(record, []byte(strings.ReplaceAll(digits, " ", "")))
	require.NoError(t, err)
	return append(record, tail...)
}

// serve answers by the path and the query, or else by the path. The answer to "" is the body of a 404.
func serve(t *testing.T, answers map[string]string) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, key := range []string{r.URL.RequestURI(), r.URL.Path} {
			if answer, ok := answers[key]; ok {
				fmt.Fprint(w, answer)
				return
			}
		}
		http.Error(w, answers[""], http.StatusNotFound)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// confluentAnswers has all the schemas under one subject, whose versions are the IDs.
func confluentAnswers(t *testing.T, schemas []string) map[string]string {
	t.Helper()
	answers := map[string]string{"": `{"error_code":40403}`}
	for i, schema := range schemas {
		text, links, _ := strings.Cut(schema, " <- ")
		references := []map[string]any{}
		for link := range strings.FieldsSeq(links) {
			name, version, _ := strings.Cut(link, "=")
			references = append(references, map[string]any{"name": name, "subject": "s", "version": json.Number(version)})
		}
		format := "AVRO"
		if !json.Valid([]byte(text)) {
			format = "PROTOBUF"
		} else if strings.Contains(text, `"properties"`) {
			format = "JSON"
		}
		answer, err := json.Marshal(map[string]any{"schema": text, "schemaType": format, "references": references})
		require.NoError(t, err)
		answers[fmt.Sprint("/schemas/ids/", i+1)], answers[fmt.Sprint("/subjects/s/versions/", i+1)] = string(answer), string(answer)
	}
	return answers
}

func list(items ...string) []string { return items }

// avroRecord takes each field as its name, a blank, and what follows "type" in its JSON.
func avroRecord(name string, fields ...string) string {
	for i, field := range fields {
		fieldName, rest, _ := strings.Cut(field, " ")
		fields[i] = fmt.Sprintf(`{"name":%q,"type":%s}`, fieldName, rest)
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func proto3(body string) string { return `syntax = "proto3"; ` + body }
