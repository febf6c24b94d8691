package lake

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/lake/parquetfile"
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
	name    func() string // for the next staged file
	spill   *spill

	open map[folder]*openFile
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
	path string
	out  spilled
	*parquetfile.Writer
}

// NewFileSet makes an empty set, whose uploads the context governs.
func NewFileSet(ctx context.Context, staging Staging, limits Limits, name func() string) (*FileSet, error) {
	spill, err := openSpill(limits.TempDir)
	if err != nil {
		return nil, err
	}
	s := &FileSet{limits: limits, staging: staging, name: name, spill: spill, open: map[folder]*openFile{}}
	ctx, s.cancel = context.WithCancel(ctx)
	s.uploads, s.uploading = errgroup.WithContext(ctx)
	s.uploads.SetLimit(parallelUploads)
	return s, nil
}

// Add borrows a batch, and reports whether it has filled a file.
func (s *FileSet) Add(shape *Shape, record arrow.Record) (filled bool, err error) {
	columns := shape.columns(record)
	for key, rows := range shape.stretches(record) {
		file := s.open[key]
		if file == nil {
			file = &openFile{path: shape.path(key), out: spilled{spill: s.spill}}
			file.Writer, s.open[key] = shape.format.NewWriter(&file.out, rowGroupBytes), file
		}
		s.account(file, -1)
		err := file.WriteRows(columns, rows.from, rows.until)
		full := err == nil && file.Reached(s.limits.FileSize)
		s.account(file, +1)
		if full {
			filled, err = true, s.end(key)
		}
		if err == nil && s.overBudget() {
			err = s.makeRoom()
		}
		if err != nil {
			return false, err
		}
	}
	return filled, context.Cause(s.uploading)
}

func (s *FileSet) account(file *openFile, sign int64) {
	rowGroup, footer := file.Memory()
	s.rowGroupMemory += sign * rowGroup
	s.footerMemory += sign * footer
}

func (s *FileSet) overBudget() bool { return s.rowGroupMemory+s.footerMemory > s.limits.Memory }

// makeRoom waits for the pages in the background. If that is not enough, it ends the row
// groups that hold the most, until a quarter of their memory is freed.
func (s *FileSet) makeRoom() error {
	if err := s.waitForPages(); err != nil || !s.overBudget() {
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

// SpillBefore frees the memory of the folders before a period. Their files stay open.
func (s *FileSet) SpillBefore(period int64) error {
	for key, file := range s.open {
		if key.period < period {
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
func (s *FileSet) Reject(bad *converter.BadRecordError) error {
	if s.letters == nil {
		s.letters = &spilled{spill: s.spill}
	}
	if err := json.NewEncoder(s.letters).Encode(deadLetterOf(bad)); err != nil {
		return err
	}
	s.letterCount++
	if s.letters.size >= s.limits.FileSize {
		return s.endLetters()
	}
	return nil
}

func (s *FileSet) end(key folder) error {
	file := s.open[key]
	delete(s.open, key)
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
	inOrder := func(a, b folder) int { return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.period, b.period)) }
	for _, key := range slices.SortedFunc(maps.Keys(s.open), inOrder) {
		if err := s.end(key); err != nil {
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
	name := s.name()
	*list = append(*list, File{Path: folder, Staged: name, Rows: rows, Bytes: file.size})
	s.uploads.Go(func() error { return s.staging.Stage(s.uploading, name, content) })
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
