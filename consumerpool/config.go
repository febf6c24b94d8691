package consumerpool

import (
	"cmp"
	"runtime"
	"time"

	"github.com/karrow-go/karrow/internal/base/invalid"
)

// Config sizes a pool. The zero value suits most programs.
type Config struct {
	// Memory is the budget in bytes for fetched data and conversion, however
	// many partitions are open. Batches stop counting once they are delivered. A
	// record batch larger than its share overdraws the budget while it is read.
	// Default 256 MiB, at least 1 MiB.
	Memory int64
	// FetchBytes is the most that one fetch asks of one partition
	// (max.partition.fetch.bytes). By default it is 2 MiB, and grows up to 8 MiB
	// with the round trip to the broker. Larger records are read all the same.
	FetchBytes int
	// MaxBatchBytes refuses a record batch that is larger, as fetched or
	// decompressed. Default 128 MiB, at most 1 GiB.
	MaxBatchBytes int
	// IdleTimeout evicts a consumer that nobody borrowed for this long. Default 5 min.
	IdleTimeout time.Duration
	// MaxIdle is how many idle consumers are kept. Default 4,096.
	MaxIdle int

	_ [0]func() // not comparable, so that any field can be added
}

const (
	minMemory     = 1 << 20
	maxBatchBytes = 1 << 30
)

func (c Config) withDefaults() (Config, error) {
	c.Memory = cmp.Or(c.Memory, 256<<20)
	c.MaxBatchBytes = cmp.Or(c.MaxBatchBytes, 128<<20)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, 5*time.Minute)
	c.MaxIdle = cmp.Or(c.MaxIdle, 4096)
	switch {
	case c.Memory < minMemory:
		return c, invalid.Errorf("a memory budget of %d bytes is below the minimum of 1 MiB", c.Memory)
	case c.FetchBytes < 0 || c.MaxBatchBytes < 0 || c.IdleTimeout < 0 || c.MaxIdle < 0:
		return c, invalid.Errorf("the pool's sizes and timeouts must not be negative")
	case max(c.FetchBytes, c.MaxBatchBytes) > maxBatchBytes:
		return c, invalid.Errorf("the fetch size and the record batch limit must not exceed 1 GiB")
	}
	return c, nil
}

// conversionBytes covers one decompressed batch, the Arrow batch being
// built and one that waits for the caller.
const conversionBytes = 4 << 20

// split divides the budget between conversions, which never wait for memory,
// and fetched bytes.
func (c Config) split() (conversions int, fetched int64) {
	conversions = int(min(max(c.Memory/4/conversionBytes, 1), int64(runtime.GOMAXPROCS(0))))
	return conversions, c.Memory - min(int64(conversions)*conversionBytes, c.Memory/2)
}
