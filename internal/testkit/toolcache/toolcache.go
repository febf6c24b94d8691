// Package toolcache keeps the programs that tests and benchmarks install in
// the user's cache folder.
package toolcache

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Path is where the tool of that name belongs. It may not be there yet.
func Path(name string) (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "karrow", name), err
}

// Install returns the tool's folder. The first call on a machine has it filled,
// while other callers wait.
func Install(ctx context.Context, name string, fill func(dir string) error) (string, error) {
	dir, err := Path(name)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()

	// An environment cannot be moved into place, so a marker says that it is whole.
	marker := filepath.Join(dir, "complete")
	if _, err := os.Stat(marker); err == nil {
		return dir, nil
	}
	if err := fill(dir); err != nil {
		return "", err
	}
	return dir, os.WriteFile(marker, nil, 0o600)
}

// FromCondaForge is [Install] for a package that micromamba fetches.
func FromCondaForge(ctx context.Context, name, version string) (string, error) {
	return Install(ctx, name+"-"+version, func(dir string) error {
		create := exec.CommandContext(ctx, "micromamba", "create", "-y", "-q", "-p", dir, "--override-channels", "-c", "conda-forge", name+"="+version)
		if output, err := create.CombinedOutput(); err != nil {
			return fmt.Errorf("install %s with micromamba: %w\n%s", name, err, output)
		}
		return nil
	})
}
