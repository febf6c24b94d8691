package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/cli/demo"
	"github.com/karrow-go/karrow/internal/testkit/manual"
)

// Those of one block share a folder. Runs that would follow end once they have caught up.
func TestTheManualsCommandsRun(t *testing.T) {
	texts := []string{run(t, "export", "--help").stdout + run(t, "status", "--help").stdout + run(t, "maintain", "--help").stdout}
	for _, block := range manual.Blocks(t, "../../../..", "sh") {
		texts = append(texts, block.Text)
	}
	broker, err := demo.Start(t.Context(), 0)
	require.NoError(t, err)
	defer broker.Close()
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	adapt, count := strings.NewReplacer("\\\n", " ", "localhost:9092", broker.ListenAddrs()[0], "--follow", ""), 0
	for _, text := range texts {
		t.Chdir(t.TempDir())
		for line := range strings.Lines(adapt.Replace(text)) {
			if words := strings.Fields(line); len(words) > 1 && words[0] == program.Name && slices.Contains(words, "--table") {
				r := run(t, words[1:]...)
				assert.Zero(t, r.code, line+r.stderr)
				assert.NotContains(t, r.stderr, "warning", line)
				count++
			}
		}
	}
	assert.GreaterOrEqual(t, count, 10, "the commands are no longer found")
}
