package latest

import (
	"context"
	"fmt"
)

// sorter finds the greatest mark of each of any number of keys. Whenever its table
// is full, that is emptied into the buckets of a spill, which are then sorted out one by one.
type sorter struct {
	table   *table
	tempDir string
	spill   *spill // nil while the table has been enough
}

func (s *sorter) add(key []byte, m mark) error {
	if s.table.put(key, m) {
		return nil
	}
	if err := s.spillTable(); err != nil {
		return err
	}
	s.table.put(key, m)
	return nil
}

func (s *sorter) spillTable() (err error) {
	if s.spill == nil {
		s.spill, err = openSpill(s.tempDir)
	}
	if err == nil {
		err = s.spill.write(s.table.entries())
	}
	if err != nil {
		return fmt.Errorf("the keys do not fit in the memory budget, and need room in the temporary directory: %w", err)
	}
	s.table.reset()
	return nil
}

// drain lends each key once, and leaves the table empty.
func (s *sorter) drain(ctx context.Context, emit func(key []byte, greatest mark)) error {
	if s.spill == nil {
		for e := range s.table.entries() {
			emit(e.key(), e.mark())
		}
		s.table.reset()
		return nil
	}
	if err := s.spillTable(); err != nil {
		return err
	}
	s.table.shrink()
	for bucket := range buckets {
		if err := s.drainBucket(ctx, bucket, emit); err != nil {
			return err
		}
	}
	return nil
}

func (s *sorter) drainBucket(ctx context.Context, bucket int, emit func([]byte, mark)) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	inner := &sorter{table: s.table, tempDir: s.tempDir}
	defer inner.close()
	if err := s.spill.read(bucket, inner.add); err != nil {
		return err
	}
	return inner.drain(ctx, emit)
}

func (s *sorter) close() {
	if s.spill != nil {
		s.spill.file.Discard()
	}
}
