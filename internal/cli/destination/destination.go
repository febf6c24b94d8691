// Package destination is where a command's output goes: a file that appears
// whole or not at all, or a stream.
package destination

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// ErrReaderGone reports that the program reading standard output has ended, as head does.
var ErrReaderGone = errors.New("standard output is closed")

// Destination is an open output. Always call Abandon; after Commit it does nothing.
type Destination struct {
	Name     string // what messages call it
	IsStdout bool
	out      io.Writer
	commit   func() error
	abandon  func() error
}

// Stdout is standard output as a destination.
func Stdout(stdout io.Writer) *Destination {
	nothing := func() error { return nil }
	return &Destination{Name: "standard output", out: stdout, IsStdout: true, commit: nothing, abandon: nothing}
}

// Open starts the output for a path, where "" and "-" mean stdout. A regular
// file is written under a hidden name beside it. Devices and pipes cannot be
// replaced, so they are written directly.
func Open(path string, stdout io.Writer) (*Destination, error) {
	if path == "" || path == "-" || isSameFile(path, stdout) {
		return Stdout(stdout), nil
	}
	d := &Destination{Name: path}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		device, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return nil, d.explain(err)
		}
		d.out, d.commit, d.abandon = device, device.Close, device.Close
		return d, nil
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // Replace the file, and keep the link.
	}
	if err := d.stage(path); err != nil {
		return nil, d.explain(err)
	}
	return d, nil
}

// isSameFile recognises names such as /dev/stdout.
func isSameFile(path string, stdout io.Writer) bool {
	_, open := Stdout(stdout).stat()
	named, err := os.Stat(path)
	return open != nil && err == nil && os.SameFile(open, named)
}

// Underlying returns the writer beneath, to ask whether it is a terminal.
func (d *Destination) Underlying() io.Writer { return d.out }

func (d *Destination) Write(p []byte) (int, error) {
	n, err := d.out.Write(p)
	if d.IsStdout && errors.Is(err, syscall.EPIPE) {
		return n, ErrReaderGone
	}
	return n, d.explain(err)
}

// Commit syncs a file and gives it its name.
func (d *Destination) Commit() error { return d.explain(d.commit()) }

// Abandon removes an uncommitted file, and leaves any earlier one as it was.
func (d *Destination) Abandon() { _ = d.abandon() }

// explain names the user's path in place of the hidden one.
func (d *Destination) explain(err error) error {
	if err == nil {
		return nil
	}
	if hidden, ok := errors.AsType[*fs.PathError](err); ok {
		err = hidden.Err
	}
	return fmt.Errorf("cannot write %s: %w", d.Name, err)
}
