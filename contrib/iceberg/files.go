package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	iceio "github.com/apache/iceberg-go/io"
	_ "github.com/apache/iceberg-go/io/gocloud/s3" // registers itself
	"github.com/apache/iceberg-go/table"

	"github.com/karrow-go/karrow/internal/base/durable"
)

// The catalogs write metadata through whatever is registered, so this is the only way to have that synced.
func init() { //nolint:gochecknoinits // see above
	for _, scheme := range []string{"file", ""} {
		iceio.Unregister(scheme)
		iceio.Register(scheme, func(context.Context, *url.URL, map[string]string) (iceio.IO, error) { return syncedFS{}, nil })
	}
}

// syncedFS keeps a power cut from leaving a commit without its files.
type syncedFS struct{ iceio.LocalFS }

func (local syncedFS) Create(name string) (iceio.FileWriter, error) {
	if err := durable.MkdirAll(filepath.Dir(localPath(name))); err != nil {
		return nil, err
	}
	file, err := local.LocalFS.Create(name)
	if err != nil {
		return nil, err
	}
	return syncedFile{file.(*os.File)}, nil
}

func (local syncedFS) WriteFile(name string, content []byte) error {
	return writeFile(local, name, bytes.NewReader(content))
}

type syncedFile struct{ *os.File }

func (f syncedFile) Close() error {
	return cmp.Or(f.Sync(), f.File.Close(), durable.SyncDir(filepath.Dir(f.Name())))
}

// localPath takes file:/dir, as Hadoop writes it, and file:///dir.
func localPath(location string) string {
	local := strings.TrimPrefix(strings.TrimPrefix(location, "file:"), "//")
	if windows := strings.TrimPrefix(local, "/"); filepath.VolumeName(windows) != "" {
		local = windows
	}
	return filepath.FromSlash(local)
}

func writeFile(files iceio.WriteFileIO, name string, content io.Reader) error {
	file, err := files.Create(name)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, make([]byte, 256<<10))
	return cmp.Or(err, file.Close())
}

// fileAccessAge is how long a client is kept. A catalog's credentials last much longer.
const fileAccessAge = time.Minute

// fileAccess spares the table's files a new client for each call. It is safe for concurrent use.
type fileAccess struct {
	// ctx is that of all requests, as the library binds it to the client.
	ctx context.Context

	mu     sync.Mutex
	table  *table.Table
	files  iceio.WriteFileIO
	madeAt time.Time
}

func (a *fileAccess) follow(t *table.Table) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.table = t
}

func (a *fileAccess) source() *table.Table {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.table
}

func (a *fileAccess) get() (iceio.WriteFileIO, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.madeAt) < fileAccessAge {
		return a.files, nil
	}
	files, err := a.table.FS(a.ctx)
	if err != nil {
		return nil, fmt.Errorf("the table's files at %s: %w", a.table.Location(), err)
	}
	writable, ok := files.(iceio.WriteFileIO)
	if !ok {
		return nil, fmt.Errorf("the table's files at %s cannot be written", a.table.Location())
	}
	a.files, a.madeAt = writable, time.Now()
	return writable, nil
}

// draft notes the files that one attempt at a commit writes, so that they can be taken back.
type draft struct {
	iceio.WriteFileIO
	written sync.Map
}

func (d *draft) Create(name string) (iceio.FileWriter, error) {
	d.written.Store(name, true)
	return d.WriteFileIO.Create(name)
}

func (d *draft) WriteFile(name string, content []byte) error {
	return writeFile(d, name, bytes.NewReader(content))
}

// Remove takes no offence if a REST catalog has deleted the old metadata itself.
func (d *draft) Remove(name string) error {
	if err := d.WriteFileIO.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d *draft) discard() {
	for name := range d.written.Range {
		_ = d.Remove(name.(string)) // What is left is only garbage.
	}
}

// placing puts the data files that the library writes into a writer's folder. It would name folders
// by partitions' values, which are users' text, and which it unescapes where readers do not.
type placing struct {
	*draft
	folder string
}

func (p placing) Create(name string) (iceio.FileWriter, error) {
	if strings.HasSuffix(name, ".parquet") {
		name = placeIn(p.folder, name)
	}
	return p.draft.Create(name)
}

func placeIn(folder, name string) string { return folder + path.Base(name) }
