package export

import (
	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/internal/consumers"
	"github.com/karrow-go/karrow/internal/kclient"
	"github.com/karrow-go/karrow/internal/stamps"
)

// clientOf borrows the connections of a source.
func clientOf(source *batch.Source) *kclient.Client { return (*consumers.Pool)(source.Pool()).Client() }

func finderOf(source *batch.Source, q batch.Query) stamps.Finder {
	return (*consumers.Pool)(source.Pool()).Finder(q.PollTimeout)
}
