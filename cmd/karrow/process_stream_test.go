//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func nextLine(t *testing.T, lines *bufio.Reader) string {
	t.Helper()
	line, err := lines.ReadString('\n')
	require.NoError(t, err)
	return line
}

func TestFollowStopsCleanlyAndGoesOn(t *testing.T) {
	topic, dir := newTopic(t, 1), t.TempDir()
	var got string
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		c := newChild(t, topic.args("read", "--follow", "--checkpoint", dir)...)
		lines := bufio.NewReader(c.startPiped())
		for range 2 {
			topic.ProduceValues(topic.name, 0, "live")
			got += nextLine(t, lines)
		}
		require.NoError(t, c.Process.Signal(signal))
		c.wait().ok(t)
	}
	assert.Equal(t, []int64{0, 1, 2, 3}, offsetsOf(t, got))
	assert.Empty(t, topic.read("--checkpoint", dir).ok(t))
}

// The micro-batch is larger than the pipe's buffer, so karrow is inside it when the signal comes.
func TestSignalLetsTheMicroBatchInHandFinish(t *testing.T) {
	topic := newTopic(t, 1)
	topic.Fill(topic.name, 0, 3001, 1000)
	dir := t.TempDir()
	c := newChild(t, topic.args("read", "--follow", "--checkpoint", dir, "--max-offsets", "3000", "--trigger", "1h")...)
	lines := bufio.NewReader(c.startPiped())
	first := nextLine(t, lines)
	require.NoError(t, c.Process.Signal(syscall.SIGTERM))
	rest, err := io.ReadAll(lines)
	require.NoError(t, err)

	c.wait().ok(t)
	assert.Len(t, rowsOf(t, first+string(rest)), 3000)
	assert.Equal(t, []int64{3000}, offsetsOf(t, topic.read("--checkpoint", dir).ok(t)))
}

func TestKilledStreamWritesItsLastMicroBatchAgain(t *testing.T) {
	topic, dir := newTopic(t, 1), t.TempDir()
	topic.Fill(topic.name, 0, 3000, 1000)
	c := newChild(t, topic.args("read", "--follow", "--checkpoint", dir)...)
	nextLine(t, bufio.NewReader(c.startPiped()))
	topic.read("--checkpoint", dir).fails(t, exitFailure, "in use")
	require.NoError(t, c.Process.Kill())
	c.wait()

	assert.Len(t, rowsOf(t, topic.read("--checkpoint", dir).ok(t)), 3000)
}

func TestClosedPipeCommitsNothing(t *testing.T) {
	topic, dir := newTopic(t, 1), t.TempDir()
	topic.Fill(topic.name, 0, 3, 3)
	c := newChild(t, topic.args("read", "--follow", "--checkpoint", dir)...)
	require.NoError(t, c.startPiped().Close())
	c.wait().ok(t)

	assert.Equal(t, []int64{0, 1, 2}, offsetsOf(t, topic.read("--checkpoint", dir).ok(t)))
}

func TestRowsLeftInAPipeAreNotCommitted(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells a pipe's writer what is unread")
	}
	topic, dir := newTopic(t, 1), t.TempDir()
	topic.Fill(topic.name, 0, 3, 3)
	start := func() (*child, io.Closer) {
		c := newChild(t, topic.args("read", "--follow", "--checkpoint", dir)...)
		pipe := c.startPiped()
		_, err := io.ReadFull(pipe, make([]byte, 1))
		require.NoError(t, err)
		return c, pipe
	}

	left, pipe := start()
	require.NoError(t, pipe.Close())
	left.wait().ok(t)

	stuck, _ := start()
	require.NoError(t, stuck.Process.Signal(os.Interrupt))
	stuck.wait().warns(t, "micro-batch 0, which the next run will write again")

	assert.Equal(t, []int64{0, 1, 2}, offsetsOf(t, topic.read("--checkpoint", dir).ok(t)))
}

func TestFollowIntoAFileTellsGapsWhileItRuns(t *testing.T) {
	topic, dir := newTopic(t, 1), t.TempDir()
	topic.Fill(topic.name, 0, 4, 1)
	topic.DeleteRecords(topic.name, 0, 3)
	file, err := os.Create(filepath.Join(dir, "out.jsonl"))
	require.NoError(t, err)
	defer file.Close()

	c := newChild(t, topic.args("read", "--follow", "--checkpoint", dir, "--from", "1", "--fail-on-data-loss=false")...)
	c.Stdout, c.Stderr = file, nil
	warnings, err := c.StderrPipe()
	require.NoError(t, err)
	c.start()
	assert.Contains(t, nextLine(t, bufio.NewReader(warnings)), "[1, 3)")
	require.Eventually(t, func() bool {
		content, _ := os.ReadFile(file.Name())
		return strings.HasSuffix(string(content), "\n")
	}, 30*time.Second, 5*time.Millisecond)
	require.NoError(t, c.Process.Signal(syscall.SIGTERM))

	assert.Equal(t, exitDone, c.wait().code)
	assert.Equal(t, []int64{3}, offsetsOf(t, contentOf(t, file.Name())))
	assert.Empty(t, topic.read("--checkpoint", dir).ok(t))
}
