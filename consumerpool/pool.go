// Package consumerpool holds what the reads of one cluster share: connections,
// warm consumers and one memory budget.
//
// A consumer is a cursor on one partition, with the bytes that were fetched ahead
// of it. Readers borrow one, and the pool keeps it for the range that follows. The
// fetches of all consumers go into shared requests per broker.
//
// [Open] one pool for each cluster, and give it to batch.NewSource, reader.Open or
// group.Join. A program that is content with the defaults needs only batch.Open.
package consumerpool

import (
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/internal/consumers"
)

// Pool is made by [Open]. It is safe for concurrent use.
type Pool consumers.Pool

// Open checks the settings and makes a pool. It does not connect yet.
func Open(connection cluster.Config, config Config) (*Pool, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	pool, err := consumers.Open(connection, consumers.Config{
		Memory: config.Memory, FetchBytes: config.FetchBytes, MaxBatchBytes: config.MaxBatchBytes,
		IdleTimeout: config.IdleTimeout, MaxIdle: config.MaxIdle,
	})
	return (*Pool)(pool), err
}

// Close ends all fetches and closes the connections. Open readers then fail with
// [cluster.ErrClosed]. It can be repeated.
func (p *Pool) Close() { (*consumers.Pool)(p).Close() }
