// Package batch is karrow's front door: it plans offset ranges across topics
// and partitions, and reads them in parallel as Arrow batches.
package batch

import (
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
)

// Source reads from one cluster. It is safe for concurrent use, and its reads
// share connections, warm consumers and one memory budget.
type Source struct {
	pool     *consumerpool.Pool
	members  members
	activity activity
}

// Open makes a source with the default pool. It does not connect yet.
func Open(config cluster.Config) (*Source, error) {
	pool, err := consumerpool.Open(config, consumerpool.Config{})
	if err != nil {
		return nil, err
	}
	return NewSource(pool), nil
}

// NewSource makes a source that owns pool, for when the pool's defaults, such
// as the memory budget, do not suit.
func NewSource(pool *consumerpool.Pool) *Source { return &Source{pool: pool} }

// Close closes the pool and its connections. It can be repeated.
func (s *Source) Close() { s.pool.Close() }

// Pool is for opening a plan's ranges with package reader.
func (s *Source) Pool() *consumerpool.Pool { return s.pool }
