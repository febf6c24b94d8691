package batch

import (
	"context"
	"slices"
	"sync"

	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/offsetrange"
)

// Join is [group.Join] on the source's connections, for programs that plan their
// own reads. The member's figures are part of [Source.Stats]. Close it before the source.
func (s *Source) Join(ctx context.Context, topics offsetrange.Selection, config group.Config) (*group.Member, error) {
	member, err := group.Join(ctx, s.Pool(), topics, config)
	if err == nil {
		s.members.add(member)
	}
	return member, err
}

// members is a source's group members, until they are seen to be closed.
type members struct {
	mu   sync.Mutex
	list []*group.Member
}

func (m *members) add(member *group.Member) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.prune()
	m.list = append(m.list, member)
}

func (m *members) stats() (stats []group.Stats) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.prune()
	for _, member := range m.list {
		stats = append(stats, member.Stats())
	}
	return stats
}

func (m *members) prune() {
	m.list = slices.DeleteFunc(m.list, func(member *group.Member) bool { return member.Stats().Closed })
}
