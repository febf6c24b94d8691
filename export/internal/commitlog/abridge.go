package commitlog

import (
	"context"
	"fmt"
	"maps"

	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/offsetrange"
)

const (
	// manyPartitions is how many a job must begin with for its commits to be abridged.
	manyPartitions = 100
	// A commit has all the positions once more than one in so many has moved.
	mostMovedOneIn = 8
)

// A base is a commit that has all the positions. An abridged commit stores only those
// that differ from its base's, so that no state takes more than two reads.
type base struct {
	Number    int64  `json:"number"`
	Token     string `json:"token"`
	positions offsetrange.Positions
}

// lastBase is the commit's own base, or else the commit itself.
func (c commit) lastBase() *base {
	if c.Base != nil {
		return c.Base
	}
	return &base{c.Number, c.Token, c.Positions}
}

func (b *base) moved(positions offsetrange.Positions) offsetrange.Positions {
	moved := maps.Clone(positions)
	maps.DeleteFunc(moved, func(tp offsetrange.TopicPartition, now offsetrange.Position) bool {
		before, known := b.positions[tp]
		return known && before == now
	})
	return moved
}

// suits reports whether few partitions have moved, and none is gone.
func (b *base) suits(positions offsetrange.Positions) bool {
	for tp := range b.positions {
		if _, remains := positions[tp]; !remains {
			return false
		}
	}
	return len(b.moved(positions))*mostMovedOneIn <= len(positions)
}

// complete gives a commit that has been read all its positions.
func (l *Log) complete(ctx context.Context, c commit) (commit, error) {
	if c.Base == nil {
		return c, nil
	}
	found := l.head.lastBase()
	if found.Number != c.Base.Number {
		stored, err := l.mustRead(ctx, c.Base.Number)
		if err != nil {
			return c, err
		}
		found = stored.lastBase()
	}
	if found.Number != c.Base.Number || found.Token != c.Base.Token {
		return c, fmt.Errorf("%w: %s does not follow from %s", lake.ErrDamaged, commitName(c.Number), commitName(c.Base.Number))
	}
	positions := offsetrange.Positions{}
	maps.Copy(positions, found.positions)
	maps.Copy(positions, c.Positions)
	c.Base, c.Positions = found, positions
	return c, nil
}
