// Package consumers is the inside of a consumerpool.Pool. A consumer is a cursor
// on one partition, with the bytes that were fetched ahead of it. The pool lends
// consumers to readers, keeps them warm between ranges, merges their fetches into
// shared requests per broker, and holds them all within one memory budget.
package consumers

import (
	"runtime"
	"time"
)

// Config is a consumerpool.Config that has been checked and given its defaults.
type Config struct {
	Memory        int64
	FetchBytes    int
	MaxBatchBytes int
	IdleTimeout   time.Duration
	MaxIdle       int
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
