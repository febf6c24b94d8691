package batch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/karrow-go/karrow/internal/durable"
	"github.com/karrow-go/karrow/offsetrange"
)

const (
	checkpointFile = "karrow-checkpoint.json"
	checkpointLock = "karrow-checkpoint.lock"
)

// CheckpointDir is a [CheckpointStore] in a local directory.
type CheckpointDir struct {
	path string
	lock *flock.Flock
}

// OpenCheckpointDir creates the directory if need be, and locks it until Close or
// the end of the process. A second opener gets [ErrCheckpointInUse].
//
// It may be the checkpoint directory of a stopped Spark query, which is then
// continued. karrow adds its own two files, and leaves Spark's untouched.
func OpenCheckpointDir(path string) (*CheckpointDir, error) {
	if path == "" {
		return nil, offsetrange.Invalidf("the checkpoint directory's path is empty")
	}
	if err := durable.MkdirAll(path); err != nil {
		return nil, fmt.Errorf("checkpoint directory: %w", err)
	}
	lock := flock.New(filepath.Join(path, checkpointLock))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking the checkpoint: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("%s: %w", path, ErrCheckpointInUse)
	}
	return &CheckpointDir{path, lock}, nil
}

// Load implements [CheckpointStore].
func (d *CheckpointDir) Load(context.Context) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(d.path, checkpointFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// Save implements [CheckpointStore].
func (d *CheckpointDir) Save(_ context.Context, data []byte) error {
	if !d.lock.Locked() {
		return fmt.Errorf("%s: %w", d.path, fs.ErrClosed)
	}
	final := filepath.Join(d.path, checkpointFile)
	draft := final + ".tmp"
	if err := durable.WriteFile(draft, data); err != nil {
		return err
	}
	if err := os.Rename(draft, final); err != nil {
		return err
	}
	return durable.SyncDir(d.path)
}

// Close releases the lock. It can be repeated.
func (d *CheckpointDir) Close() error { return d.lock.Close() }
