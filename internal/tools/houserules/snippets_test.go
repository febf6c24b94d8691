package houserules_test

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/internal/testkit/manual"
	"github.com/karrow-go/karrow/internal/tools/exportdata"
)

// A snippet may use karrow's packages and these without importing them.
var snippetImports = []string{
	"context", "crypto/sha256", "crypto/tls", "encoding/json", "errors", "fmt", "io", "log", "log/slog", "math/big", "net/http", "os", "strings",
	"testing", "testing/synctest", "time",
	"github.com/apache/arrow/go/v17/arrow", "github.com/apache/arrow/go/v17/arrow/array", "github.com/apache/arrow/go/v17/arrow/memory",
	"github.com/prometheus/client_golang/prometheus", "github.com/prometheus/client_golang/prometheus/promhttp",
}

// The manual takes these for granted.
const snippetScope = `
var (
	ctx    context.Context
	source *batch.Source
	query  batch.Query
	config cluster.Config
)
`

func TestTheManualsGoSnippetsCompile(t *testing.T) {
	importer, imports, err := exportdata.Load(t.Context(), root, append([]string{"./..."}, snippetImports...)...)
	require.NoError(t, err)
	header := `package snippet; import ("` + strings.Join(imports, `";"`) + `")` + snippetScope

	assert.Error(t, compile(importer, header, "source.NoSuchMethod()"), "the check must be able to fail")
	programs := programTexts(t)
	for _, snippet := range manual.Blocks(t, root, "go") {
		// An excerpt is compiled with its program, which may be in a nested module.
		isExcerpt := slices.ContainsFunc(programs, func(program string) bool { return strings.Contains(program, squeeze(snippet.Text)) })
		if !isExcerpt {
			assert.NoError(t, compile(importer, header, snippet.Text), snippet.Place)
		}
	}
}

// compile takes a snippet as the body of a function that returns an error, or else as declarations.
func compile(importer types.Importer, header, snippet string) error {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", fmt.Sprintf("%sfunc _() error {\n//line snippet:1\n%s\nreturn nil }", header, snippet), 0)
	if err != nil {
		if file, err = parser.ParseFile(files, "", header+"//line snippet:1\n"+snippet, 0); err != nil {
			return err
		}
	}
	var problems []error
	checker := types.Config{Importer: importer, Error: func(err error) {
		if !strings.Contains(err.Error(), "and not used") {
			problems = append(problems, err)
		}
	}}
	_, _ = checker.Check("snippet", files, []*ast.File{file}, nil) // It returns only the first problem.
	return errors.Join(problems...)
}

func programTexts(t *testing.T) (texts []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || !strings.Contains(path, "example") {
			return err
		}
		text, err := os.ReadFile(path)
		texts = append(texts, squeeze(string(text)))
		return err
	}))
	return texts
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }
