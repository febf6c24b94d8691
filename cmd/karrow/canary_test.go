package main

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/karrow-go/karrow/export"
	"github.com/karrow-go/karrow/internal/cli/demo"
	"github.com/karrow-go/karrow/internal/testkit/testbatch"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
	"github.com/karrow-go/karrow/internal/testkit/testexport"
)

const canary = "CANARYcanary4711"

// spellings has a text as it is, and in base64 at each alignment.
func spellings(text string) []string {
	all := []string{text}
	for shift := range 3 {
		all = append(all, base64.StdEncoding.EncodeToString([]byte(text[shift:]))[:16])
	}
	return all
}

// written is all that some runs have printed, and all the files below a folder: as they
// are, and unpacked if they are Parquet.
func written(t *testing.T, dir string, runs []result) string {
	var all strings.Builder
	for _, r := range runs {
		all.WriteString(r.stdout + r.stderr)
	}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all.WriteString(path + contentOf(t, path))
		}
		if err == nil && filepath.Ext(path) == ".parquet" {
			all.WriteString(parquetText(t, contentOf(t, path)))
		}
		return err
	}))
	return all.String()
}

// everyWay runs reads, plans, streams and exports under each policy, with the debug log.
func everyWay(u topicUnderTest, dir string, flags ...string) (runs []result) {
	for _, policy := range []string{"fail", "keep", "skip"} {
		in := func(name string) string { return filepath.Join(dir, policy+"-"+name) }
		for _, args := range [][]string{
			{"read"}, {"read", "--format", "arrow"}, {"read", "-o", in("file.parquet")}, {"read", "--checkpoint", in("state"), "--format", "csv"},
			{"plan"}, {"export", "--to", in("lake")}, {"export", "--to", in("window"), "--until", "latest"},
		} {
			r := karrow(u.t, u.args(args[0], slices.Concat(args[1:], flags, []string{"--on-bad-record", policy, "-v"})...)...)
			require.Contains(u.t, []int{exitDone, exitBadRecord}, r.code, "%v %s", args, r.stderr)
			runs = append(runs, r)
		}
	}
	return runs
}

func TestNothingDroppedOrMaskedLeaks(t *testing.T) {
	registry := httptest.NewServer(demo.Registry())
	defer registry.Close()
	text := func(s string) string { return string(binary.AppendVarint(nil, int64(len(s)))) + s }
	field := func(number byte, s string) string { return string([]byte{number<<3 | 2, byte(len(s))}) + s }
	json := []string{
		`{"id":1,"user":{"email":"@","age":3},"scores":{"0000-@":1}}`, `{"id":2,"user":{"email":{"x":"@"}}}`,
		`{"id":"@","user":{"email":"@"}}`, `{"user":{"email":"@"`, `{"user":{"email":@}}`, `"@"`, `@`, "{\"user\":{\"email\":\"@\xff\"}}",
		`{"id":3,"scores":{"@":"@"}}`,
	}
	for name, test := range map[string]struct {
		values, flags []string
		paths         string
	}{
		"declared JSON": {json, []string{"--value", "json", "--schema", "id INT, user STRUCT<email: STRING, age: INT>, scores MAP<STRING, INT>"}, "value.user.email,value.scores"},
		"inferred JSON": {slices.Delete(slices.Clone(json), 2, 3)[1:7], []string{"--value", "json", "--flatten", "--where", "user.email IS NULL OR id > 0"}, "user.email"},
		"Avro": {[]string{text(canary) + "\x02", text(canary), "\x02@"}, []string{
			"--value", "avro", "--schema", writeFile(t, "user.avsc", `{"type":"record","name":"U","fields":[{"name":"email","type":"string"},{"name":"age","type":"int"}]}`),
		}, "value.email"},
		"Protobuf": {[]string{framed(3, "\x00\x08\x01"+field(2, canary)), framed(3, "\x00"+field(2, canary)+"\xff"), "@"},
			[]string{"--value", "registry", "-r", registry.URL}, "value.city"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newTopic(t, 1)
			for _, value := range test.values {
				u.Produce(u.name, 0, testbroker.Record{
					Key: []byte(canary), Value: []byte(strings.ReplaceAll(value, "@", canary)), Timestamp: testbatch.BaseTimestamp,
					Headers: []testbatch.Header{{Key: "sender", Value: []byte(canary)}},
				})
			}
			paths := test.paths + ",sender," + map[bool]string{true: "kafka_key", false: "key"}[slices.Contains(test.flags, "--flatten")]
			flags := slices.Concat(test.flags, []string{"--key", "string", "--header", "sender"})
			for _, conceal := range [][]string{{"--drop", paths}, {"--mask", paths, "--mask-key-file", writeFile(t, "key", maskKey)}} {
				dir := t.TempDir()
				all := written(t, dir, everyWay(u, dir, slices.Concat(flags, conceal)...))
				for _, secret := range slices.Concat(spellings(canary), spellings(maskKey)) {
					if at := strings.Index(all, secret); at >= 0 {
						t.Errorf("%s leaks: %q", conceal[0], all[max(at-200, 0):at+len(secret)])
					}
				}
				letters := testexport.DeadLetters(t, export.Dir(filepath.Join(dir, "skip-lake")))
				require.NotEmpty(t, letters)
				assert.Subset(t, letters[0], testexport.Row{"topic": u.name, "value": nil, "withheld": true})
				assert.Contains(t, letters[0]["reason"], "value")
			}
		})
	}
}

func TestARenamedFieldStaysConcealed(t *testing.T) {
	registry := srfake.New()
	defer registry.Close()
	for i, field := range []string{`"name":"phone"`, `"name":"mobile","aliases":["phone"]`} {
		schema := `{"type":"record","name":"U","fields":[{"name":"id","type":"int"},{` + field + `,"type":"string"}]}`
		registry.SeedSchema("users", i+1, i+1, sr.Schema{Schema: schema})
	}
	payload := string(binary.AppendVarint([]byte{2}, int64(len(canary)))) + canary
	u := topicOf(t, framed(1, payload), framed(2, payload))
	t.Setenv("KARROW_MASK_KEY", maskKey)
	flags := []string{"--value", "registry", "-r", registry.URL(), "--checkpoint"}

	assert.Equal(t, slices.Repeat([]string{`{"value":{"id":1}}`}, 2), u.values(append(flags, t.TempDir(), "--drop", "value.phone")...))
	assert.Equal(t, slices.Repeat([]string{`{"mobile":` + masked(canary) + `}`}, 2),
		strings.Fields(u.read(append(flags, t.TempDir(), "--flatten", "--columns", "mobile", "--mask", "phone")...).ok(t)))
}

func TestOnlyDropAndMaskWithholdADeadLettersPayload(t *testing.T) {
	u, to := topicOf(t, `{"id":1}`, canary), t.TempDir()

	r := u.export(to, "--value", "json", "--on-bad-record", "skip", "--where", "value.id > 0", "--columns", "value.id")

	require.Equal(t, exitDone, r.code, r.stderr)
	assert.Contains(t, written(t, to, nil), spellings(canary)[1])
}

func TestConcealedFieldsDoNotEscapeByAStreamsGrowth(t *testing.T) {
	t.Setenv("KARROW_MASK_KEY", maskKey)
	for _, conceal := range []string{"--drop", "--mask"} {
		u, dir := topicOf(t, `{"attrs":{"id":1}}`), t.TempDir()
		var runs []result
		run := func(values ...string) {
			u.ProduceValues(u.name, 0, values...)
			r := u.read("--value", "json", "--checkpoint", dir, conceal, "value.attrs.email,value.phone", "--where", "value.attrs.email IS NULL")
			require.Equal(t, exitDone, r.code, r.stderr)
			runs = append(runs, r)
		}
		run(`{"attrs":{"id":2}}`)
		run(`{"attrs":{"2026-01-01":1},"phone":"` + canary + `"}`)
		run(fmt.Sprintf(`{"attrs":{"email":%q,"2026-01-02":2},"Phone":"1"}`, canary))

		assert.Contains(t, runs[2].stdout, `"_others":{"2026-01-02":"2"}`)
		assert.NotContains(t, written(t, dir, runs), canary)
	}
}
