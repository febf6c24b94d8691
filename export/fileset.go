package export

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/parquetfile"
)

// rowGroupBytes is the most in a row group, before compression.
const rowGroupBytes = 128 << 20

// fileSet is the files of one commit. Each open file has a page of each column in
// memory, and the rest in the spill. One that is full is staged in the background.
type fileSet struct {
	options Options
	store   Store
	name    func() string // for the next staged file
	spill   *spill

	open map[folder]*openFile
	// What the open files hold.
	rowGroupMemory, footerMemory int64
	letters                      *spilled
	letterCount                  int64

	files, deadLetters []storedFile
	uploads            *errgroup.Group
	uploading          context.Context
	cancel             context.CancelFunc
}

type openFile struct {
	path string
	out  spilled
	*parquetfile.Writer
}

func newFileSet(ctx context.Context, store Store, options Options, name func() string) (*fileSet, error) {
	spill, err := openSpill(options.TempDir)
	if err != nil {
		return nil, err
	}
	s := &fileSet{options: options, store: store, name: name, spill: spill, open: map[folder]*openFile{}}
	ctx, s.cancel = context.WithCancel(ctx)
	s.uploads, s.uploading = errgroup.WithContext(ctx)
	s.uploads.SetLimit(storeCalls)
	return s, nil
}

// add borrows a batch, and reports whether it has filled a file.
func (s *fileSet) add(shape *fileShape, record arrow.Record) (filled bool, err error) {
	columns := shape.columns(record)
	for key, rows := range shape.stretches(record) {
		file := s.open[key]
		if file == nil {
			file = &openFile{path: shape.path(key), out: spilled{spill: s.spill}}
			file.Writer, s.open[key] = shape.format.NewWriter(&file.out, rowGroupBytes), file
		}
		s.account(file, -1)
		err := file.WriteRows(columns, rows.from, rows.until)
		full := err == nil && file.Reached(s.options.FileSize)
		s.account(file, +1)
		if full {
			filled, err = true, s.end(key)
		}
		if err == nil && s.rowGroupMemory+s.footerMemory > s.options.Memory {
			err = s.makeRoom()
		}
		if err != nil {
			return false, err
		}
	}
	return filled, context.Cause(s.uploading)
}

func (s *fileSet) account(file *openFile, sign int64) {
	rowGroup, footer := file.Memory()
	s.rowGroupMemory += sign * rowGroup
	s.footerMemory += sign * footer
}

// makeRoom ends the row groups that hold the most, until a quarter of their memory is freed.
func (s *fileSet) makeRoom() error {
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

// spillBefore frees the memory of the folders before a period. Their files stay open.
func (s *fileSet) spillBefore(period int64) error {
	for key, file := range s.open {
		if key.period < period {
			if err := s.endRowGroup(file); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *fileSet) endRowGroup(file *openFile) error {
	s.account(file, -1)
	defer s.account(file, +1)
	return file.Flush()
}

func (s *fileSet) reject(bad *converter.BadRecordError) error {
	if s.letters == nil {
		s.letters = &spilled{spill: s.spill}
	}
	if err := json.NewEncoder(s.letters).Encode(deadLetterOf(bad)); err != nil {
		return err
	}
	if s.letterCount++; s.letters.size >= s.options.FileSize {
		return s.endLetters()
	}
	return nil
}

func (s *fileSet) fill() fill {
	return fill{open: len(s.open), full: len(s.files) + len(s.deadLetters), bytes: s.spill.size, footerMemory: s.footerMemory}
}

func (s *fileSet) end(key folder) error {
	file := s.open[key]
	delete(s.open, key)
	s.account(file, -1)
	if err := file.Close(); err != nil {
		return err
	}
	return s.stage(&s.files, &file.out, file.path, file.Rows())
}

func (s *fileSet) endLetters() error {
	letters, count := s.letters, s.letterCount
	if s.letters, s.letterCount = nil, 0; letters == nil {
		return nil
	}
	return s.stage(&s.deadLetters, letters, deadLetterFolder, count)
}

func (s *fileSet) endAll() error {
	inOrder := func(a, b folder) int { return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.period, b.period)) }
	for _, key := range slices.SortedFunc(maps.Keys(s.open), inOrder) {
		if err := s.end(key); err != nil {
			return err
		}
	}
	return s.endLetters()
}

func (s *fileSet) stage(list *[]storedFile, file *spilled, folder string, rows int64) error {
	content, err := file.content()
	if err != nil {
		return err
	}
	if err := context.Cause(s.uploading); err != nil {
		return err
	}
	name := s.name()
	*list = append(*list, storedFile{Path: folder, Staged: name, Rows: rows, Bytes: file.size})
	s.uploads.Go(func() error {
		// Nobody else has this name: if it is taken, the store has retried a write that had worked.
		if err := s.store.Create(s.uploading, name, content); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("staging a file: %w", err)
		}
		return nil
	})
	return nil
}

// wait returns once no file is being staged, and frees the spill. It can be repeated.
func (s *fileSet) wait() error {
	defer s.cancel()
	defer s.spill.close()
	return s.uploads.Wait()
}

// discard deletes files that are certain never to be committed. What it cannot
// delete, a later run sweeps up.
func (s *fileSet) discard(ctx context.Context) {
	s.cancel()
	_ = s.wait()
	_ = each(ctx, slices.Concat(s.files, s.deadLetters), func(ctx context.Context, file storedFile) error {
		return s.store.Delete(ctx, file.Staged)
	})
}
