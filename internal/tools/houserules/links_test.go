package houserules_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/testkit/manual"
)

var (
	localLink   = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	codeBlock   = regexp.MustCompile("(?s)```.*?```") // where a generic call looks like a link
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	readme := readText(t, filepath.Join(root, "README.md"))
	for _, page := range manual.Pages(t, root) {
		if name := filepath.Base(page); filepath.Base(filepath.Dir(page)) == "docs" {
			assert.Contains(t, readme, "(docs/"+name+")")
		}
		for _, link := range localLink.FindAllStringSubmatch(codeBlock.ReplaceAllString(readText(t, page), ""), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); assert.NoError(t, err, page) && link[2] != "" {
				assert.Contains(t, anchors(readText(t, target)), link[2], "%s links to %s", page, target)
			}
		}
	}
}

func anchors(markdown string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(markdown, -1) {
		names = append(names, strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(match[1], "")), " ", "-"))
	}
	return names
}

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}
