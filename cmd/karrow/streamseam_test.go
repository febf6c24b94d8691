//go:build linux

package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/cli"
	"github.com/karrow-go/karrow/internal/testkit/testbroker"
)

func (u topicUnderTest) readInto(stdout io.Writer, flags ...string) int {
	return program.Run(u.t.Context(), u.args("read", flags...), &cli.Process{Stdout: stdout, Stderr: io.Discard, SetMemoryLimit: func(int64) int64 { return 0 }})
}

// readAppending is read >> file, and gives what the file gained.
func (u topicUnderTest) readAppending(earlier string, flags ...string) string {
	file, err := os.OpenFile(writeFile(u.t, "out", earlier), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(u.t, err)
	defer file.Close()
	require.Equal(u.t, exitDone, u.readInto(file, flags...))
	return strings.TrimPrefix(contentOf(u.t, file.Name()), earlier)
}

func (u topicUnderTest) readPiped(flags ...string) string {
	from, to, err := os.Pipe()
	require.NoError(u.t, err)
	defer from.Close()
	code := make(chan int, 1)
	go func() {
		defer to.Close()
		code <- u.readInto(to, flags...)
	}()
	got, err := io.ReadAll(from)
	require.NoError(u.t, err)
	require.Equal(u.t, exitDone, <-code)
	return string(got)
}

func TestAppendingEndsTheRowThatWasCut(t *testing.T) {
	topic := newTopic(t, 1)
	topic.ProduceValues(topic.name, 0, "v")
	const jsonl, table = `{"offset":0,"value":"v"}` + "\n", "offset,value\n0,v\n"
	for _, c := range []struct{ format, earlier, want string }{
		{"jsonl", "", jsonl},
		{"jsonl", jsonl, jsonl},
		{"jsonl", jsonl + `{"off`, "\n" + jsonl},
		{"csv", table + "1,\"two\nlines\"\n2,\"\"\n", table},
		{"raw", "v\n", "v\n"},
		{"raw", "cu", "\nv\n"},
		{"csv", table + "1,cu", ",,\n" + table},
		{"csv", table + `1,"`, "\",,\n" + table},
		{"csv", table + `1,"half a pair"`, ",,\n" + table},
		{"csv", table + `1,"a pair""`, "\",,\n" + table},
		{"csv", table + "1,\"first line\n", "\",,\n" + table},
		{"csv", table + `1,"` + strings.Repeat("long\n", 40_000), "\",,\n" + table},
	} {
		for _, keeper := range [][]string{{"--checkpoint", t.TempDir()}, {"-G", testbroker.Name()}} {
			got := topic.readAppending(c.earlier, append(keeper, "--format", c.format, "--columns", "offset,value", "--value", "string")...)
			assert.Equal(t, c.want, got, "%s after %.40q", keeper[0], c.earlier)
		}
	}
}

func TestPipeGetsANewLineOnlyWhereACrashIsPossible(t *testing.T) {
	topic, dir, id := newTopic(t, 1), t.TempDir(), testbroker.Name()
	checkpoint, group := []string{"--columns", "offset", "--checkpoint", dir}, []string{"--columns", "offset", "-G", id}
	for _, want := range []string{`{"offset":0}`, `{"offset":1}`} {
		topic.ProduceValues(topic.name, 0, "v")
		assert.Equal(t, want+"\n", topic.readPiped(checkpoint...))
	}
	assert.Equal(t, "{\"offset\":0}\n{\"offset\":1}\n", topic.readPiped(group...), "a new group has no earlier run")
	assert.Empty(t, topic.readPiped(group...))

	topic.ProduceValues(topic.name, 0, "v")
	for _, flags := range [][]string{checkpoint, group} {
		require.Equal(t, exitFailure, topic.readInto(fullDisk{func() {}}, flags...))
		assert.Equal(t, "\n{\"offset\":2}\n", topic.readPiped(flags...))
	}
}

func TestCSVReplayedIntoAPipeParsesBehindAnyCut(t *testing.T) {
	topic := newTopic(t, 1)
	topic.ProduceValues(topic.name, 0, "plain", "a \"quoted\",\nline")
	for _, keeper := range [][]string{{"--checkpoint", t.TempDir()}, {"-G", testbroker.Name()}} {
		flags := append([]string{"--format", "csv", "--columns", "offset,value", "--value", "string"}, keeper...)
		require.Equal(t, exitFailure, topic.readInto(fullDisk{func() {}}, flags...))
		replay := topic.readPiped(flags...)
		for cut := range len(replay) {
			reader := csv.NewReader(bytes.NewBufferString(replay[:cut] + replay))
			reader.FieldsPerRecord = -1
			var rows [][]string
			for row, err := reader.Read(); !errors.Is(err, io.EOF); row, err = reader.Read() {
				rows = append(rows, row)
			}
			require.Greater(t, len(rows), 2)
			assert.NotContains(t, rows, []string{"0", "pla"})
			assert.Equal(t, [][]string{{"0", "plain"}, {"1", "a \"quoted\",\nline"}}, rows[len(rows)-2:], "behind %q", replay[:cut])
		}
	}
}
