package export_test

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/tracing"
)

type commitTracer struct{ offsets atomic.Int64 }

func (c *commitTracer) Start(ctx context.Context, span tracing.Span) (context.Context, func(tracing.Outcome)) {
	return ctx, func(outcome tracing.Outcome) {
		if span.Kind == tracing.Commit {
			c.offsets.Add(outcome.Offsets)
		}
	}
}

func TestCommitsAreTraced(t *testing.T) {
	j := newJob(t, 2)
	j.fill(3, 4)
	tracer, config := new(commitTracer), j.Config()
	config.Tracer = tracer
	var err error
	j.source, err = batch.Open(config)
	require.NoError(t, err)
	defer j.source.Close()
	j.mustRun(newMemory())
	assert.Equal(t, int64(7), tracer.offsets.Load())
}

// On the caller's goroutine a panic stays one.
func TestAPanicInAnyCallOfTheStoreReachesTheCaller(t *testing.T) {
	j := newJob(t, 1)
	j.fill(3)
	j.query.Allocator = nil
	for faulty := int64(1); ; faulty++ {
		var calls atomic.Int64
		store := newMemory()
		var outcome any
		func() {
			defer func() { outcome = cmp.Or(recover(), outcome) }()
			outcome = j.failure(store.with(func(_, _ string, effect func() error) error {
				if calls.Add(1) == faulty {
					panic("in the store")
				}
				return effect()
			}))
		}()
		if calls.Load() < faulty {
			return
		}
		assert.Contains(t, fmt.Sprint(outcome), "in the store", "call %d", faulty)
		j.mustRun(store)
		requireOnce(t, store, 3)
	}
}
