package prismtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	beamPackage = "github.com/apache/beam/sdks/v2/go/pkg/beam"
	ownPackage  = "github.com/karrow-go/karrow/contrib/beam/internal/prismtest"

	listenEverywhere = `net.Listen("tcp", fmt.Sprintf(":%d", port))`
	listenLocally    = `net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))`

	onlyWorker   = `wk := wks[s.envID]`
	eitherWorker = `wk := workerFor(s, wks)`
)

// build compiles Prism from the source of the Beam module, into dir.
//
// Prism listens on every interface, has no option against it, and runs any
// command that a job names. So its packages are compiled as if they were ours,
// with that one line changed. This also spares us its command's web pages and
// cloud storage client, which take minutes to compile.
//
// A second changed line lets [RunOnTwoWorkers] have its second worker.
func build(dir string) (binary string, err error) {
	listed, err := goCommand("list", "-f", "{{.Dir}}", beamPackage, ownPackage)
	if err != nil {
		return "", err
	}
	beamDir, ownDir, _ := strings.Cut(strings.TrimSpace(listed), "\n")
	root := filepath.Join(ownDir, "testdata", "prism")

	rewrite := strings.NewReplacer(
		beamPackage+"/runners/prism/internal", ownPackage+"/testdata/prism/runners/prism",
		beamPackage+"/internal/errors", ownPackage+"/testdata/prism/internal/errors",
		listenEverywhere, listenLocally,
		onlyWorker, eitherWorker,
	)
	overlay, patched := map[string]string{}, false
	for from, to := range map[string]string{"runners/prism/internal": "runners/prism", "internal/errors": "internal/errors"} {
		tree := os.DirFS(filepath.Join(beamDir, from))
		err := fs.WalkDir(tree, ".", func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
				return err
			}
			source, err := fs.ReadFile(tree, name)
			if err != nil {
				return err
			}
			patched = patched || bytes.Contains(source, []byte(listenEverywhere))
			copied := filepath.Join(dir, fmt.Sprint(len(overlay), ".go"))
			overlay[filepath.Join(root, to, name)] = copied
			return os.WriteFile(copied, []byte(rewrite.Replace(string(source))), 0o600)
		})
		if err != nil {
			return "", err
		}
	}
	if !patched {
		return "", fmt.Errorf("cannot keep Prism on loopback: its source no longer has %s", listenEverywhere)
	}

	listing, err := json.Marshal(map[string]any{"Replace": overlay})
	if err != nil {
		return "", err
	}
	overlayFile, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "prism")
	if err := os.WriteFile(overlayFile, listing, 0o600); err != nil {
		return "", err
	}
	_, err = goCommand("build", "-overlay", overlayFile, "-ldflags=-s -w", "-o", binary, ownPackage+"/testdata/prism")
	return binary, err
}

func goCommand(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w\n%s", cmd, err, &stderr)
	}
	return string(out), nil
}
