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
	// Ledger is set by a table's shape.
	Ledger Ledger

	limits  Limits
	staging Staging
	name    func(holdsDeadLetters bool) string // for the next staged file
	spill   *spill

	// open is by the identity of the folder.
	open   map[string]*openFile
	opened int32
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
	Folder
	serial int32
	out    spilled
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

// Put borrows a batch, and reports whether it has filled a file. Unless spots is nil, it gets one for each row.
func (s *FileSet) Put(sorter Sorter, record arrow.Record, spots []Spot) (filled bool, err error) {
	stretches := stretchesOf(sorter, record)
	order := gather(stretches)
	if order != nil {
		record = take.Record(recycle.Allocator{}, record, order)
		defer record.Release()
		stretches = stretchesOf(sorter, record)
	}
	var form *Form
	var columns []arrow.Array
	for _, rows := range stretches {
		file, err := s.fileFor(sorter, rows)
		if err != nil {
			return false, err
		}
		if file.Form != form {
			form, columns = file.Form, file.Form.columns(record)
		}
		for row := rows.from; row < rows.until && spots != nil; row++ {
			original := row
			if order != nil {
				original = int(order[row])
			}
			spots[original] = Spot{file.serial, file.Rows() + int64(row-rows.from)}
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

func (s *FileSet) fileFor(sorter Sorter, rows stretch) (*openFile, error) {
	if file := s.open[rows.identity]; file != nil {
		return file, nil
	}
	folder, err := sorter.FolderAt(rows.from)
	if err == nil {
		err = s.values.add(folder)
	}
	if err != nil {
		return nil, err
	}
	s.getsStragglers = s.getsStragglers || folder.IsByEventTime
	s.opened++
	file := &openFile{Folder: folder, serial: s.opened, out: spilled{spill: s.spill}}
	file.Writer = folder.Form.Format.NewWriter(&file.out, cmp.Or(folder.Form.RowGroupBytes, rowGroupBytes))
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
		if file.Hour <= hour {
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
	return s.stage(&s.files, &file.out, File{Path: file.Path, Rows: file.Rows(), Serial: file.serial, Identity: identity, Metrics: file.Metrics()})
}

func (s *FileSet) endLetters() error {
	letters, count := s.letters, s.letterCount
	s.letters, s.letterCount = nil, 0
	if letters == nil {
		return nil
	}
	return s.stage(&s.deadLetters, letters, File{Rows: count})
}

// EndAll ends the open files, and starts to stage them.
func (s *FileSet) EndAll() error {
	inOrder := func(a, b string) int { return cmp.Compare(s.open[a].Path, s.open[b].Path) }
	for _, identity := range slices.SortedFunc(maps.Keys(s.open), inOrder) {
		if err := s.end(identity); err != nil {
			return err
		}
	}
	return s.endLetters()
}

func (s *FileSet) stage(list *[]File, file *spilled, described File) error {
	content, err := file.content()
	if err != nil {
		return err
	}
	if err := context.Cause(s.uploading); err != nil {
		return err
	}
	name := s.name(list == &s.deadLetters)
	described.Staged, described.Bytes = name, file.size
	*list = append(*list, described)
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
