package destination

import (
	"context"
	"fmt"
	"io/fs"
	"os"
)

// OpenForReading opens the regular file behind the destination once more, since a
// shell's >> opens it for writing only. It gives nil where that cannot be done.
func (d *Destination) OpenForReading() *os.File {
	file, written := d.stat()
	if written == nil || !written.Mode().IsRegular() {
		return nil
	}
	again, _ := os.Open(fmt.Sprintf("/proc/self/fd/%d", file.Fd()))
	return again
}

// MayFollowEarlierOutput reports whether what is written may end up behind the
// output of another run. A pipe may lead to tee -a.
func (d *Destination) MayFollowEarlierOutput() bool {
	_, info := d.stat()
	switch {
	case info == nil:
		return false
	case info.Mode().IsRegular():
		return info.Size() > 0
	}
	return info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

// stat gives no info unless the destination is a file that can be asked.
func (d *Destination) stat() (*os.File, fs.FileInfo) {
	file, ok := d.out.(*os.File)
	if !ok {
		return nil, nil
	}
	info, _ := file.Stat()
	return file, info
}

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
