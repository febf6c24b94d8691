package main

import (
	"fmt"
	"os"

	"github.com/dustin/go-humanize"

	"github.com/karrow-go/karrow/internal/cli/format"
)

const (
	minBudget = 16 << 20
	maxBudget = 1 << 50
	// runtimeAllowance is Go's part of the 64 MiB that the process may use beyond
	// the budget. The rest is for the program's code, which Go's limit leaves out.
	runtimeAllowance = 24 << 20
	maxRowGroupBytes = 128 << 20
)

// memoryBudget is the value of --memory, in bytes.
type memoryBudget int64

// UnmarshalText reads a size such as 256MiB.
func (b *memoryBudget) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size < minBudget || size > maxBudget {
		return fmt.Errorf("%q is not a size of at least %s, such as 512MiB or 2GiB", text, humanize.IBytes(minBudget))
	}
	*b = memoryBudget(size)
	return nil
}

// enforce has the garbage collector keep the process near the budget, unless
// the user has set a limit of their own.
func (b memoryBudget) enforce(proc *process) {
	if os.Getenv("GOMEMLIMIT") == "" {
		proc.setMemoryLimit(int64(b) + runtimeAllowance)
	}
}

// share gives the output its part of the budget, and returns what is left for reading.
func (b memoryBudget) share(out *output) memoryBudget {
	if out.format != format.Parquet {
		return b
	}
	rowGroup := min(b/8, maxRowGroupBytes)
	out.options.Parquet.RowGroupBytes = int64(rowGroup)
	// The open row group's buffers grow by doubling, and leave garbage behind.
	return b - 4*rowGroup
}
