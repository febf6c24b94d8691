package lake

const (
	// maxOpenFiles caps the folders that a commit has rows for.
	maxOpenFiles = 4096
	// maxSpillBytes caps the temporary file, unless the files are so large that four need more.
	maxSpillBytes = 8 << 30
	// fullPerShort is how many full files make up for cutting one short.
	fullPerShort = 4
)

// Moment is where the reading stands.
type Moment int

// The moments.
const (
	AfterBatch Moment = iota
	AfterFullFile
	// AfterSlice is between two folders in time, where the open files would grow little.
	AfterSlice
)

// Due decides whether to commit. A commit covers whole ranges of offsets, so it
// ends every open file: committing early makes small files, and committing late
// takes disk space and loses more work to a crash.
func (s *FileSet) Due(at Moment) bool {
	open, full := len(s.open), len(s.files)+len(s.deadLetters)
	worthwhile := fullPerShort * s.limits.FileSize
	switch {
	case s.Ledger != nil && s.Ledger.IsFull():
		return true
	case open == 0:
		return full > 0
	case open >= maxOpenFiles, s.footerMemory > s.limits.Memory/2, s.spill.written() >= max(maxSpillBytes, worthwhile):
		return true
	case at == AfterSlice && s.getsStragglers: // Each commit then adds a small file to many folders.
		return s.spill.written() >= fullPerShort*worthwhile || open >= maxOpenFiles/2
	case at == AfterSlice:
		return s.spill.written() >= worthwhile || open >= maxOpenFiles/8
	}
	return at == AfterFullFile && full >= fullPerShort*open
}
