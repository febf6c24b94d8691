package batch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/gofrs/flock"

	"github.com/karrow-go/karrow/internal/base/durable"
	"github.com/karrow-go/karrow/internal/base/invalid"
)

const (
	checkpointFile = "karrow-checkpoint.json"
	checkpointLock = "karrow-checkpoint.lock"
	// takeoverFile notes how far Spark was when karrow took over from it.
	takeoverFile = "karrow-checkpoint.spark"
)

// urlScheme needs two letters, as one is a Windows drive.
var urlScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]+:/`)

// CheckpointDir is a [CheckpointStore] in a local directory.
type CheckpointDir struct {
	_ [0]func() // not comparable, so that any field can be added

	path string
	lock *flock.Flock
	// holdsOnlySpark says that the last Load found nothing of karrow's.
	holdsOnlySpark bool
}

// OpenCheckpointDir creates the directory if need be, and locks it until Close or
// the end of the process. A second opener gets [ErrCheckpointInUse].
//
// It may be the checkpoint directory of a stopped Spark query, which is then
// continued. karrow adds files of its own, and leaves Spark's untouched.
func OpenCheckpointDir(path string) (*CheckpointDir, error) {
	if path == "" {
		return nil, invalid.Errorf("the checkpoint directory's path is empty")
	}
	// Spark's s3a://bucket/job would become a new local directory, and so a fresh start.
	if urlScheme.MatchString(path) {
		return nil, invalid.Errorf("the checkpoint directory must be a local path, not a %s URL", urlScheme.FindString(path))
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
	return &CheckpointDir{path: path, lock: lock}, nil
}

// Load implements [CheckpointStore].
func (d *CheckpointDir) Load(context.Context) ([]byte, error) {
	spark, err := openSparkCheckpoint(os.DirFS(d.path))
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(d.path, checkpointFile))
	d.holdsOnlySpark = errors.Is(err, fs.ErrNotExist) && spark.progress() != ""
	if errors.Is(err, fs.ErrNotExist) {
		return d.takeOver(spark)
	} else if err != nil {
		return nil, err
	}
	return data, d.checkSparkStayedStopped(spark)
}

func (d *CheckpointDir) takeOver(spark sparkCheckpoint) ([]byte, error) {
	state, err := spark.state()
	if state == nil {
		return nil, err
	}
	if err := durable.WriteFile(filepath.Join(d.path, takeoverFile), []byte(spark.progress())); err != nil {
		return nil, err
	}
	return state.encode()
}

// checkSparkStayedStopped notices that both have used the same batch IDs, for different rows.
func (d *CheckpointDir) checkSparkStayedStopped(spark sparkCheckpoint) error {
	if spark.progress() == "" {
		return nil
	}
	noted, err := os.ReadFile(filepath.Join(d.path, takeoverFile))
	if errors.Is(err, fs.ErrNotExist) || err == nil && string(noted) != spark.progress() {
		return fmt.Errorf("%w: Spark has run in %s since karrow did; remove %s to go on from Spark's offsets, or the folder offsets to go on from karrow's",
			ErrCheckpointAmbiguous, d.path, checkpointFile)
	}
	return err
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
