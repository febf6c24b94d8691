package commitlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/lake"
)

// elsewhere starts the names in the store for dead letters. Jobs may share that, so they also hold the job's ID.
const elsewhere = "rejected:"

func isElsewhere(name string) bool { return strings.HasPrefix(name, elsewhere) }

// stagingElsewhere is the folder of this job's staged dead letters.
func (l *Log) stagingElsewhere() string { return elsewhere + stagingFolder + l.id + "/" }

// deadLetterName is in the store in which the file is staged.
func deadLetterName(staged string, c commit, index int) string {
	if isElsewhere(staged) {
		return finalName(elsewhere, c, index, "-"+path.Base(path.Dir(staged))+deadLetterEnding)
	}
	return finalName(deadLetterFolder, c, index, deadLetterEnding)
}

// learnID takes the token of the first commit, which is never deleted.
func (l *Log) learnID(ctx context.Context) error {
	if l.id != "" || l.setup.RejectedTo == nil {
		return nil
	}
	first, err := l.mustRead(ctx, 0)
	l.id = first.Token
	return err
}

// DeadLetterFiles implements [lake.Destination].
func (l *Log) DeadLetterFiles(ctx context.Context) (names []string, _ error) {
	endings := map[string]string{deadLetterFolder + "part-": deadLetterEnding}
	if l.setup.RejectedTo != nil {
		endings[elsewhere+"part-"] = "-" + l.id + deadLetterEnding
	}
	for start, ending := range endings {
		for name, err := range l.store.List(ctx, start) {
			if err != nil {
				return nil, fmt.Errorf("listing dead letters: %w", err)
			}
			_, isOurName := ownerOf(name) // A user's copy of a file must not be retried as well.
			if strings.HasSuffix(name, ending) && (isOurName || isElsewhere(name)) {
				names = append(names, name)
			}
		}
	}
	part := func(name string) string { return path.Base(strings.TrimPrefix(name, elsewhere)) }
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(part(a), part(b)) })
	return names, nil
}

// ReadDeadLetters implements [lake.Destination].
func (l *Log) ReadDeadLetters(ctx context.Context, name string) ([]byte, error) {
	data, err := l.store.Read(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s is gone", lake.ErrOvertaken, name)
	}
	return data, err
}

// stores is the destination and the store for dead letters as one.
type stores struct{ main, rejected lake.Store }

func (s stores) locate(name string) (lake.Store, string, error) {
	rest, isElsewhere := strings.CutPrefix(name, elsewhere)
	switch {
	case !isElsewhere:
		return s.main, name, nil
	case s.rejected == nil:
		return nil, "", invalid.Errorf("%w, and this run has not been told where", lake.ErrRejectedElsewhere)
	}
	return s.rejected, rest, nil
}

func (s stores) Create(ctx context.Context, name string, content *io.SectionReader) error {
	store, name, err := s.locate(name)
	if err != nil {
		return err
	}
	return store.Create(ctx, name, content)
}

func (s stores) Read(ctx context.Context, name string) ([]byte, error) {
	store, name, err := s.locate(name)
	if err != nil {
		return nil, err
	}
	return store.Read(ctx, name)
}

func (s stores) Copy(ctx context.Context, from, to string) error {
	store, from, err := s.locate(from)
	if err != nil {
		return err
	}
	return store.Copy(ctx, from, strings.TrimPrefix(to, elsewhere))
}

func (s stores) Delete(ctx context.Context, name string) error {
	store, name, err := s.locate(name)
	if err != nil {
		return err
	}
	return store.Delete(ctx, name)
}

func (s stores) List(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		store, rest, err := s.locate(prefix)
		if err != nil {
			yield("", err)
			return
		}
		for name, err := range store.List(ctx, rest) {
			if !yield(strings.TrimSuffix(prefix, rest)+name, err) {
				return
			}
		}
	}
}
