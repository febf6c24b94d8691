package consumerpool

import (
	"github.com/karrow-go/karrow/internal/consumers"
	"github.com/karrow-go/karrow/internal/kclient"
)

// Client is about to be removed: convert the pool to a consumers.Pool.
func (p *Pool) Client() *kclient.Client { return (*consumers.Pool)(p).Client() }
