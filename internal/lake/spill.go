package lake

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/karrow-go/karrow/internal/base/durable"
	"github.com/karrow-go/karrow/internal/lake/parquetfile"
)

// spill is one temporary file that holds the pieces of all the files of a commit,
// however many they are, until they are staged.
type spill struct {
	file *durable.Scratch
	// mu guards out and size: pages come from the goroutines that compressed them.
	mu   sync.Mutex
	out  *bufio.Writer
	size int64
}

func openSpill(dir string) (*spill, error) {
	file, err := durable.OpenScratch(dir)
	if err != nil {
		return nil, err
	}
	return &spill{file: file, out: bufio.NewWriterSize(file, 64<<10)}, nil
}

func (s *spill) add(data []byte) (at int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.out.Write(data); err != nil {
		return 0, fmt.Errorf("writing a temporary file: %w", err)
	}
	at = s.size
	s.size += int64(len(data))
	return at, nil
}

func (s *spill) written() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}

func (s *spill) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.out.Flush(); err != nil {
		return fmt.Errorf("writing a temporary file: %w", err)
	}
	return nil
}

func (s *spill) read(into []byte, at int64) error {
	if _, err := s.file.ReadAt(into, at); err != nil {
		return fmt.Errorf("reading a temporary file: %v", err) //nolint:errorlint // its EOF is not the end of ours
	}
	return nil
}

func (s *spill) close() { s.file.Discard() }

// spilled is one file within a spill.
type spilled struct {
	spill  *spill
	pieces []piece
	size   int64
}

// piece is the bytes [from, until) of a file, which the spill has at an offset.
type piece struct{ from, until, at int64 }

var _ parquetfile.Shelf = (*spilled)(nil)

func (f *spilled) Write(data []byte) (int, error) {
	at, err := f.Shelve(data)
	if err != nil {
		return 0, err
	}
	f.Place(at, int64(len(data)))
	return len(data), nil
}

func (f *spilled) Shelve(data []byte) (at int64, err error) { return f.spill.add(data) }

func (f *spilled) Recall(into []byte, at int64) error {
	return cmp.Or(f.spill.flush(), f.spill.read(into, at))
}

func (f *spilled) Place(at, size int64) {
	last := len(f.pieces) - 1
	if last < 0 || f.pieces[last].at+f.size-f.pieces[last].from != at {
		f.pieces, last = append(f.pieces, piece{from: f.size, at: at}), last+1
	}
	f.size += size
	f.pieces[last].until = f.size
}

// content ends the writing. Any goroutine may read the result until the spill is closed.
func (f *spilled) content() (*io.SectionReader, error) {
	if err := f.spill.flush(); err != nil {
		return nil, err
	}
	return io.NewSectionReader(f, 0, f.size), nil
}

func (f *spilled) ReadAt(buffer []byte, offset int64) (total int, err error) {
	first, _ := slices.BinarySearchFunc(f.pieces, offset+1, func(p piece, until int64) int { return cmp.Compare(p.until, until) })
	for _, p := range f.pieces[first:] {
		part := buffer[total:min(int64(len(buffer)), p.until-offset)]
		if err := f.spill.read(part, p.at+offset+int64(total)-p.from); err != nil {
			return total, err
		}
		total += len(part)
		if total == len(buffer) {
			return total, nil
		}
	}
	return total, io.EOF
}
