package lake

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/karrow-go/karrow/internal/base/guard"
	"github.com/karrow-go/karrow/internal/base/recycle"
	"github.com/karrow-go/karrow/internal/lake/parquetfile"
	"github.com/karrow-go/karrow/internal/pipeline/take"
)

const (
	// rowGroupBytes is the most in a row group, before compression.
	rowGroupBytes = 128 << 20
	// parallelUploads is how many files are staged at once.
	parallelUploads = 8
)

// Limits is what export.Options says of the files.
type Limits struct {
	FileSize, Memory int64
	TempDir          string
}

// FileSet is the files of one commit. Each open file has a page of each column in
// memory, and the rest in the spill. One that is full is staged in the background.
type FileSet struct {
	limits  Limits
	staging Staging
	name    func(holdsDeadLetters bool) string // for the next staged file
	spill   *spill

	// open is by the identity of the folder.
	open   map[string]*openFile
	values valueCount
	// getsStragglers says that folders go by the events' own times.
	getsStragglers bool
	// What the open files hold.
	rowGroupMemory, footerMemory int64
	letters                      *spilled
	letterCount                  int64

	files, deadLetters []File
	uploads            *errgroup.Group
	uploading          context.Context
	cancel             context.CancelFunc
}

type openFile struct {
	folder
	out spilled
	*parquetfile.Writer
}

// NewFileSet makes an empty set, whose uploads the context governs.
func NewFileSet(ctx context.Context, staging Staging, limits Limits, name func(holdsDeadLetters bool) string) (*FileSet, error) {
	spill, err := openSpill(limits.TempDir)
	if err != nil {
		return nil, err
	}
	s := &FileSet{limits: limits, staging: staging, name: name, spill: spill, open: map[string]*openFile{}}
	ctx, s.cancel = context.WithCancel(ctx)
	s.uploads, s.uploading = errgroup.WithContext(ctx)
	s.uploads.SetLimit(parallelUploads)
	return s, nil
}

// Add borrows a batch, and reports whether it has filled a file.
func (s *FileSet) Add(shape *Shape, record arrow.Record) (filled bool, err error) {
	stretches := shape.stretches(record)
	if order := gather(stretches); order != nil {
		record = take.Record(recycle.Allocator{}, record, order)
		defer record.Release()
		stretches = shape.stretches(record)
	}
	usual := shape.usual.columns(record)
	for _, rows := range stretches {
		file, err := s.fileFor(shape, rows)
		if err != nil {
			return false, err
		}
		columns := usual
		if file.form != shape.usual {
			columns = file.form.columns(record)
		}
		s.account(file, -1)
		err = file.WriteRows(columns, rows.from, rows.until)
		full := err == nil && file.Reached(s.limits.FileSize)
		s.account(file, +1)
		if full {
			filled, err = true, s.end(rows.identity)
		}
		if err == nil {
			err = s.Shrink(s.limits.Memory)
		}
		if err != nil {
			return false, err
		}
	}
	return filled, context.Cause(s.uploading)
}

func (s *FileSet) fileFor(shape *Shape, rows stretch) (*openFile, error) {
	if file := s.open[rows.identity]; file != nil {
		return file, nil
	}
	folder, err := shape.folderAt(rows.from)
	if err == nil {
		err = s.values.add(shape, folder)
	}
	if err != nil {
		return nil, err
	}
	s.getsStragglers = slices.ContainsFunc(shape.keys, func(key keyColumn) bool { return key.Unit != Whole && !key.IsKafkas })
	file := &openFile{folder: folder, out: spilled{spill: s.spill}}
	file.Writer = folder.form.format.NewWriter(&file.out, rowGroupBytes)
	s.open[rows.identity] = file
	return file, nil
}

// Shrink ends row groups until the open files hold no more than some bytes, or have none to end.
func (s *FileSet) Shrink(memory int64) error {
	for s.rowGroupMemory > 0 && s.rowGroupMemory+s.footerMemory > memory {
		if err := s.makeRoom(memory); err != nil {
			return err
		}
	}
	return nil
}

func (s *FileSet) account(file *openFile, sign int64) {
	rowGroup, footer := file.Memory()
	s.rowGroupMemory += sign * rowGroup
	s.footerMemory += sign * footer
}

// makeRoom waits for the pages in the background. If that is not enough, it ends the row
// groups that hold the most, until a quarter of their memory is freed.
func (s *FileSet) makeRoom(memory int64) error {
	if err := s.waitForPages(); err != nil || s.rowGroupMemory+s.footerMemory <= memory {
		return err
	}
	largestFirst := func(a, b *openFile) int {
		first, _ := a.Memory()
		second, _ := b.Memory()
		return cmp.Compare(second, first)
	}
	goal := s.rowGroupMemory * 3 / 4
	for _, file := range slices.SortedFunc(maps.Values(s.open), largestFirst) {
		if err := s.endRowGroup(file); err != nil || s.rowGroupMemory <= goal {
			return err
		}
	}
	return nil
}

func (s *FileSet) waitForPages() (err error) {
	for _, file := range s.open {
		s.account(file, -1)
		err = cmp.Or(err, file.Wait())
		s.account(file, +1)
	}
	return err
}

// SpillUntil frees the memory of the folders whose time has ended by an hour. Their files stay open.
func (s *FileSet) SpillUntil(hour int64) error {
	for _, file := range s.open {
		if file.hour <= hour {
			if err := s.endRowGroup(file); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *FileSet) endRowGroup(file *openFile) error {
	s.account(file, -1)
	defer s.account(file, +1)
	return file.Flush()
}

// Reject adds a dead letter.
func (s *FileSet) Reject(letter DeadLetter) error {
	if s.letters == nil {
		s.letters = &spilled{spill: s.spill}
	}
	if err := json.NewEncoder(s.letters).Encode(letter); err != nil {
		return err
	}
	s.letterCount++
	if s.letters.size >= s.limits.FileSize {
		return s.endLetters()
	}
	return nil
}

func (s *FileSet) end(identity string) error {
	file := s.open[identity]
	delete(s.open, identity)
	s.account(file, -1)
	if err := file.Close(); err != nil {
		return err
	}
	return s.stage(&s.files, &file.out, file.path, file.Rows())
}

func (s *FileSet) endLetters() error {
	letters, count := s.letters, s.letterCount
	s.letters, s.letterCount = nil, 0
	if letters == nil {
		return nil
	}
	return s.stage(&s.deadLetters, letters, "", count)
}

// EndAll ends the open files, and starts to stage them.
func (s *FileSet) EndAll() error {
	inOrder := func(a, b string) int { return cmp.Compare(s.open[a].path, s.open[b].path) }
	for _, identity := range slices.SortedFunc(maps.Keys(s.open), inOrder) {
		if err := s.end(identity); err != nil {
			return err
		}
	}
	return s.endLetters()
}

func (s *FileSet) stage(list *[]File, file *spilled, folder string, rows int64) error {
	content, err := file.content()
	if err != nil {
		return err
	}
	if err := context.Cause(s.uploading); err != nil {
		return err
	}
	name := s.name(list == &s.deadLetters)
	*list = append(*list, File{Path: folder, Staged: name, Rows: rows, Bytes: file.size})
	stage := func() error { return s.staging.Stage(s.uploading, name, content) }
	s.uploads.Go(func() error { return guard.Call(stage) })
	return nil
}

// Staged waits until no file is being staged, lists them, and frees the spill. It can be repeated.
func (s *FileSet) Staged() (files, deadLetters []File, err error) {
	defer s.cancel()
	defer s.spill.close()
	_ = s.waitForPages() // Files that are still open are given up.
	return s.files, s.deadLetters, s.uploads.Wait()
}

// Discard deletes the files, which must be certain never to be committed.
func (s *FileSet) Discard(ctx context.Context) {
	s.cancel()
	files, deadLetters, _ := s.Staged()
	s.staging.Discard(ctx, slices.Concat(files, deadLetters))
}
