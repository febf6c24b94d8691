package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/karrow-go/karrow/internal/cli/format"
)

type readingFlags struct {
	FailOnDataLoss *bool          `help:"Fail if records of the range are gone, which is the default. With --fail-on-data-loss=false, read what is left and report each gap."`
	PollTimeout    *time.Duration `placeholder:"2m" help:"Fail if a partition delivers nothing for this long."`
	Memory         memoryBudget   `default:"256MiB" help:"The memory budget. The process stays within this plus 64 MiB."`
	MaxBatchBytes  batchLimit     `default:"128MiB" help:"Refuse one of Kafka's record batches that is larger, as fetched or decompressed. At most 1GiB."`
}

func (f *readingFlags) apply(j *Job) error {
	j.maxBatchBytes = int(f.MaxBatchBytes)
	if f.FailOnDataLoss != nil {
		j.Query.AllowDataLoss = !*f.FailOnDataLoss
	}
	if f.PollTimeout != nil {
		if *f.PollTimeout <= 0 {
			return Usagef("--poll-timeout must be positive")
		}
		j.Query.PollTimeout = *f.PollTimeout
	}
	return nil
}

const (
	minBudget = 16 << 20
	maxBudget = 1 << 50
	// runtimeAllowance is Go's part of the 64 MiB that the process may use beyond
	// the budget. The rest is for the program's code, which Go's limit leaves out.
	runtimeAllowance = 24 << 20
	maxRowGroupBytes = 128 << 20
)

// batchLimit is the value of --max-batch-bytes.
type batchLimit int

// UnmarshalText reads a size such as 128MiB.
func (l *batchLimit) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size < 1 || size > humanize.GiByte {
		return fmt.Errorf("%q is not a size of up to 1GiB, such as 256MiB", text)
	}
	*l = batchLimit(size)
	return nil
}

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
func (b memoryBudget) enforce(proc *Process) {
	if os.Getenv("GOMEMLIMIT") == "" {
		proc.SetMemoryLimit(int64(b) + runtimeAllowance)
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
