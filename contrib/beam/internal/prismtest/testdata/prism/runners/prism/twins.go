package internal

import (
	"sync"

	"github.com/karrow-go/karrow/contrib/beam/internal/prismtest/testdata/prism/runners/prism/worker"
)

var turns = struct {
	sync.Mutex
	twinIsNext map[*stage]bool
}{twinIsNext: map[*stage]bool{}}

// workerFor gives every other bundle of a stage to the worker of the environment's twin, if the job has one.
func workerFor(s *stage, workers map[string]*worker.W) *worker.W {
	own, twin := workers[s.envID], workers[s.envID+"-twin"]
	if twin == nil {
		return own
	}
	turns.Lock()
	defer turns.Unlock()
	if twin.Env != own.Env {
		twin.Env, twin.Descriptors = own.Env, own.Descriptors
	}
	twinIsNext := turns.twinIsNext[s]
	turns.twinIsNext[s] = !twinIsNext
	if twinIsNext {
		return twin
	}
	return own
}
