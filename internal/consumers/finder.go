package consumers

import (
	"cmp"
	"time"

	"github.com/karrow-go/karrow/internal/stamps"
)

// Finder searches logs by time, within the pool's limits. A poll timeout of 0 is the default.
func (p *Pool) Finder(pollTimeout time.Duration) stamps.Finder {
	return stamps.Finder{Client: p.client, MaxBatchBytes: p.config.MaxBatchBytes, Patience: cmp.Or(pollTimeout, 2*time.Minute)}
}
