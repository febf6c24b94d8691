package destination

import (
	"errors"
	"os"
	"path/filepath"
)

// stage does without renameio, which does not build on Windows.
func (d *Destination) stage(path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err != nil {
		return err
	}
	d.out = file
	d.commit = func() error {
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
		return os.Rename(file.Name(), path)
	}
	d.abandon = func() error { return errors.Join(file.Close(), os.Remove(file.Name())) }
	return nil
}
