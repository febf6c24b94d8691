package durable

import (
	"fmt"
	"os"
)

// Scratch is a temporary file that no crash leaves behind: it is deleted as soon as
// it is open, where the system allows that.
type Scratch struct {
	*os.File
	named bool
}

// OpenScratch takes an empty dir for [os.TempDir].
func OpenScratch(dir string) (*Scratch, error) {
	file, err := os.CreateTemp(dir, "karrow-spill-")
	if err != nil {
		return nil, fmt.Errorf("making a temporary file: %w", err)
	}
	return &Scratch{File: file, named: os.Remove(file.Name()) != nil}, nil
}

// Discard closes and deletes the file. It can be repeated.
func (s *Scratch) Discard() {
	_ = s.Close()
	if s.named {
		_ = os.Remove(s.Name())
	}
}
