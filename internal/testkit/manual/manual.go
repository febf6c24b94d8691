// Package manual gives tests the code blocks of the README and the pages under docs.
package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Block is a fenced code block.
type Block struct {
	// Place is its page and line.
	Place string
	Text  string
}

// Pages lists the manual's files, given the module's root.
func Pages(t testing.TB, root string) []string {
	t.Helper()
	pages, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	require.NoError(t, err)
	return append(pages, filepath.Join(root, "README.md"), filepath.Join(root, "CONTRIBUTING.md"))
}

// Blocks lists the blocks of one language, of which there must be some.
func Blocks(t testing.TB, root, language string) (blocks []Block) {
	t.Helper()
	fence := regexp.MustCompile("(?ms)^ *```" + language + "\r?\n(.*?)^ *```")
	for _, page := range Pages(t, root) {
		data, err := os.ReadFile(page)
		require.NoError(t, err)
		text := string(data)
		for _, at := range fence.FindAllStringSubmatchIndex(text, -1) {
			line := strings.Count(text[:at[0]], "\n") + 1
			blocks = append(blocks, Block{Place: fmt.Sprintf("%s:%d", filepath.Base(page), line), Text: text[at[2]:at[3]]})
		}
	}
	require.NotEmpty(t, blocks)
	return blocks
}
