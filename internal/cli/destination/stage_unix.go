//go:build !windows

package destination

import (
	"path/filepath"

	"github.com/google/renameio/v2"
)

func (d *Destination) stage(path string) error {
	file, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	d.out, d.commit, d.abandon = file, file.CloseAtomicallyReplace, file.Cleanup
	return nil
}
