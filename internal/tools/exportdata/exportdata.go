// Package exportdata gives development tools the types of compiled packages.
package exportdata

import (
	"context"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
)

// Load compiles the packages that match patterns in dir. It returns an importer
// for them and their dependencies, and the paths of those that another module may import.
func Load(ctx context.Context, dir string, patterns ...string) (_ types.Importer, public []string, _ error) {
	const format = "{{.ImportPath}}\t{{.Export}}\t{{and (not .DepOnly) (ne .Name `main`)}}"
	cmd := exec.CommandContext(ctx, "go", append([]string{"list", "-export", "-deps", "-f", format}, patterns...)...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, nil, fmt.Errorf("compiling %s: %w", dir, err)
	}
	files := map[string]string{}
	for line := range strings.Lines(string(output)) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		files[fields[0]] = fields[1]
		if fields[2] == "true" && !strings.Contains(fields[0], "/internal/") {
			public = append(public, fields[0])
		}
	}
	open := func(path string) (io.ReadCloser, error) { return os.Open(files[path]) }
	return importer.ForCompiler(token.NewFileSet(), "gc", open), public, nil
}
