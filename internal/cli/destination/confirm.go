package destination

import (
	"context"
	"io/fs"
	"os"
)

// Confirm returns once what was written is as safe as the destination can tell:
// a file is synced, and a pipe has been read.
func (d *Destination) Confirm(ctx context.Context) error {
	file, ok := d.out.(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	switch {
	case err != nil:
		return d.explain(err)
	case info.Mode().IsRegular():
		return d.explain(file.Sync())
	case info.Mode().Type() == fs.ModeNamedPipe:
		return awaitDrained(ctx, file)
	}
	return nil
}
