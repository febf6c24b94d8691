package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/karrow-go/karrow/export/internal/commitlog"
	"github.com/karrow-go/karrow/internal/base/durable"
	"github.com/karrow-go/karrow/internal/base/recycle"
)

// Dir is a [Store] in the directory at this path, which is made when it is first
// written to. Its file system must have hard links: making one is the only
// create-only write that appears whole.
type Dir string

// dirAttempts bounds the retries of a write that another process has deleted something from under.
const dirAttempts = 5

func (d Dir) locate(name string) (string, error) {
	if d == "" {
		return "", errors.New("the destination's path is empty")
	}
	local, err := filepath.Localize(name)
	if err != nil {
		return "", &fs.PathError{Op: "locate", Path: name, Err: err}
	}
	return filepath.Join(string(d), local), nil
}

// Create implements [Store].
func (d Dir) Create(ctx context.Context, name string, content *io.SectionReader) error {
	target, err := d.locate(name)
	if err != nil {
		return err
	}
	// A run that starts meanwhile takes our temporary file for a leftover.
	for range dirAttempts {
		err = d.createOnce(ctx, target, io.NewSectionReader(content, 0, content.Size()))
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

func (d Dir) createOnce(ctx context.Context, target string, content io.Reader) error {
	temporary, err := d.locate(commitlog.TemporaryName())
	if err != nil {
		return err
	}
	if err := makeFolderOf(temporary); err != nil {
		return err
	}
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	err = copyAll(ctx, file, content)
	if err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return link(temporary, target)
}

func copyAll(ctx context.Context, to io.Writer, from io.Reader) error {
	buffer := recycle.Get(256 << 10)
	defer recycle.Put(buffer)
	for ctx.Err() == nil {
		// A file would copy through a smaller buffer of its own, if it were seen to be one.
		count, err := io.CopyBuffer(struct{ io.Writer }{to}, io.LimitReader(from, int64(len(buffer))), buffer)
		if count == 0 || err != nil {
			return err
		}
	}
	return ctx.Err()
}

// makeFolderOf never says that a name is taken, which would pass for the file's.
func makeFolderOf(file string) error {
	err := durable.MkdirAll(filepath.Dir(file))
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s is not a folder, or links to one that is gone", filepath.Dir(file))
	}
	return err
}

// link makes the name durable even if it was taken: whoever took it may not have got that far.
func link(from, to string) error {
	if err := makeFolderOf(to); err != nil {
		return err
	}
	linkErr := os.Link(from, to)
	if linkErr != nil && !errors.Is(linkErr, fs.ErrExist) {
		return linkErr
	}
	if err := durable.SyncDir(filepath.Dir(to)); err != nil {
		return err
	}
	return linkErr
}

// Read implements [Store].
func (d Dir) Read(_ context.Context, name string) ([]byte, error) {
	source, err := d.locate(name)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(source)
	if err != nil {
		return nil, err
	}
	// Nobody may act on a commit that a power cut could still undo.
	return data, durable.SyncDir(filepath.Dir(source))
}

// Copy implements [Store].
func (d Dir) Copy(_ context.Context, from, to string) error {
	source, err := d.locate(from)
	if err != nil {
		return err
	}
	target, err := d.locate(to)
	if err != nil {
		return err
	}
	// Whoever moves files away may remove the folder that they leave empty.
	for range dirAttempts {
		if _, err := os.Lstat(source); err != nil { // before a folder is made for nothing
			return err
		}
		err = link(source, target)
		switch {
		case errors.Is(err, fs.ErrExist):
			return nil
		case !errors.Is(err, fs.ErrNotExist):
			return err
		}
	}
	return fmt.Errorf("the folder of %s is gone: %v", target, err) //nolint:errorlint // it must not pass for a missing source
}

// Delete implements [Store].
func (d Dir) Delete(_ context.Context, name string) error {
	target, err := d.locate(name)
	if err != nil {
		return err
	}
	err = os.Remove(target)
	if strings.HasSuffix(name, ".jsonl") && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		err = durable.SyncDir(filepath.Dir(target)) // Dead letters that a power cut brought back would be retried twice.
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// List implements [Store].
func (d Dir) List(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		err := fs.WalkDir(os.DirFS(string(d)), path.Dir(prefix), func(name string, entry fs.DirEntry, err error) error {
			switch {
			case errors.Is(err, fs.ErrNotExist):
			case errors.Is(err, fs.ErrPermission) && isPrivate(name):
			case err != nil:
				return err
			case entry.Name() == "lost+found": // at the top of a volume, and closed to us
				return fs.SkipDir
			case !entry.IsDir() && strings.HasPrefix(name, prefix) && !yield(name, nil):
				return fs.SkipAll
			}
			return ctx.Err()
		})
		if err != nil {
			yield("", err)
		}
	}
}

// isPrivate reports whether a folder is one that readers skip and karrow does not
// write to, such as the _temporary of a job that compacts under another user.
func isPrivate(folder string) bool {
	base := path.Base(folder)
	hidden := strings.HasPrefix(base, "_") || strings.HasPrefix(base, ".")
	return hidden && base != "." && base != commitlog.Root
}
