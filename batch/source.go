// Package batch is karrow's front door: it plans offset ranges across topics
// and partitions, and reads them in parallel as Arrow batches.
//
// [Open] a [Source], and describe the records with a [Query]. [Source.Read] reads
// them once, up to an end. [Source.Stream] follows them in micro-batches, each of
// which the caller commits. [Source.Plan] only resolves the offsets, so that they
// can be stored, or read elsewhere.
//
// Every Arrow batch is borrowed until the next call of Next; Retain it to keep it.
package batch

import (
	"context"
	"maps"
	"slices"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/kafka/session"
)

// Source reads from one cluster. It is safe for concurrent use, and its reads
// share connections, warm consumers and one memory budget.
type Source struct {
	_ [0]func() // not comparable, so that any field can be added

	pool    *consumerpool.Pool
	session *session.Session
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
func NewSource(pool *consumerpool.Pool) *Source {
	return &Source{pool: pool, session: session.Of(pool)}
}

// Close closes the pool and its connections. Reads and streams that are still open
// stop, and fail with [cluster.ErrClosed]. It can be repeated.
func (s *Source) Close() { s.pool.Close() }

// Pool is for opening a plan's ranges with package reader, and for joining a
// group with package group. The source closes it.
func (s *Source) Pool() *consumerpool.Pool { return s.pool }

// Topics lists the topics that this user may see, in order.
func (s *Source) Topics(ctx context.Context) ([]string, error) {
	metadata, err := s.session.Client.Metadata(ctx, nil)
	return slices.Sorted(maps.Keys(metadata.Topics)), err
}
