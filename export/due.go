package export

const (
	// maxOpenFiles caps the folders that a commit has rows for.
	maxOpenFiles = 4096
	// maxSpillBytes caps the temporary file, unless the files are so large that four need more.
	maxSpillBytes = 8 << 30
	// fullPerShort is how many full files make up for cutting one short.
	fullPerShort = 4
)

// fill is how much is waiting for a commit.
type fill struct {
	// open counts the files that a commit would cut short, and full the others.
	open, full int
	bytes      int64
	// footerMemory is what the open files hold that spilling does not free.
	footerMemory int64
}

// moment is where the reading stands.
type moment int

const (
	afterBatch moment = iota
	afterFullFile
	// afterSlice is between two folders in time, where the open files would grow little.
	afterSlice
)

// due decides whether to commit. A commit covers whole ranges of offsets, so it
// ends every open file: committing early makes small files, and committing late
// takes disk space and loses more work to a crash.
func (f fill) due(at moment, o Options) bool {
	switch {
	case f.open == 0:
		return f.full > 0
	case f.open >= maxOpenFiles, f.footerMemory > o.Memory/2, f.bytes >= max(maxSpillBytes, fullPerShort*o.FileSize):
		return true
	case at == afterSlice:
		return f.bytes >= fullPerShort*o.FileSize || f.open >= maxOpenFiles/8
	}
	return at == afterFullFile && f.full >= fullPerShort*f.open
}
