package karrowio

import (
	"math"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"

	"github.com/karrow-go/karrow/offsetrange"
)

// A tracker settles which offsets of a range are this bundle's, while the runner
// may take its tail away. Beam's own offset tracker claims single offsets, and
// knows no epochs.
type tracker struct {
	mu      sync.Mutex
	offsets offsetrange.Range
	claimed offsetrange.Position
}

var _ sdf.BoundableRTracker = (*tracker)(nil)

func newTracker(r offsetrange.Range) *tracker { return &tracker{offsets: r, claimed: r.Start()} }

// TryClaim claims all offsets before an [offsetrange.Position], or none of them.
func (t *tracker) TryClaim(position any) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	reached := position.(offsetrange.Position)
	if reached.Offset > t.offsets.Until {
		return false
	}
	if reached.Offset > t.claimed.Offset {
		t.claimed = reached
	}
	return true
}

func (t *tracker) TrySplit(fraction float64) (primary, residual any, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rest := t.rest()
	keep := int64(math.Ceil(float64(rest.Size()) * min(max(fraction, 0), 1)))
	if keep >= rest.Size() {
		return t.offsets, nil, nil
	}
	if keep > 0 {
		rest.From, rest.FromEpoch = rest.From+keep, offsetrange.Epoch{}
	}
	t.offsets.Until = rest.From
	return t.offsets, rest, nil
}

func (t *tracker) GetProgress() (done, remaining float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return float64(t.claimed.Offset - t.offsets.From), float64(t.rest().Size())
}

func (t *tracker) GetRestriction() any {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.offsets
}

func (t *tracker) IsDone() bool { return t.unclaimed().Size() == 0 }

func (*tracker) IsBounded() bool { return true }

func (*tracker) GetError() error { return nil }

func (t *tracker) unclaimed() offsetrange.Range {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.rest()
}

// rest needs the lock.
func (t *tracker) rest() offsetrange.Range {
	rest := t.offsets
	rest.From, rest.FromEpoch = t.claimed.Offset, t.claimed.Epoch
	return rest
}
