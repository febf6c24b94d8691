package group

import (
	"context"
	"fmt"

	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// origin is what existed when the group began to read. Whatever is newer has to be
// read from offset 0, and a member that joins later cannot tell by itself, so every
// commit carries the origin forward. It does no I/O. Where accounts differ the
// smallest wins, as that skips nothing.
type origin struct {
	// counts has no partitions for a topic that is newer.
	counts layout
	ids    map[string]offsetrange.TopicID
	// matched is the checksum of the names that a pattern matched, and 0 without a pattern.
	matched uint32
}

// originAt is the origin of a group that begins now.
func originAt(metadata kclient.Metadata, selection offsetrange.Selection) origin {
	o := origin{counts: layout{}, ids: map[string]offsetrange.TopicID{}}
	for _, tp := range metadata.Partitions(selection) {
		o.counts[tp.Topic]++
		o.ids[tp.Topic] = metadata.Topics[tp.Topic].ID
	}
	if selection.TopicNames() == nil {
		o.matched = checksumOfNames(o.counts.topics())
	}
	return o
}

// learn takes in the topics as they are now, and the group's commits for them.
func (o *origin) learn(now origin, commits map[partition]commitMetadata) {
	recorded, matchesChanged := map[string]bool{}, false
	for tp, commit := range commits {
		if commit.Partitions != nil {
			recorded[tp.Topic] = true
			o.counts[tp.Topic] = min(o.counts[tp.Topic], *commit.Partitions)
		}
		if now.matched != 0 && commit.Matched != 0 && commit.Matched != now.matched {
			o.matched, matchesChanged = commit.Matched, true
		}
	}
	for topic, id := range now.ids {
		if planning.Conflict(id, o.ids[topic]) || matchesChanged && !recorded[topic] {
			o.counts[topic] = 0
		}
	}
}

func (o *origin) metadataFor(topic string, id offsetrange.TopicID) commitMetadata {
	count := o.counts[topic]
	if planning.Conflict(id, o.ids[topic]) {
		count = 0
	}
	return commitMetadata{Version: commitMetadataVersion, TopicID: id, Partitions: &count, Matched: o.matched}
}

// recallOrigin reads what all the selected partitions' commits say of the origin.
func (m *Member) recallOrigin(ctx context.Context) error {
	metadata, err := m.selectedMetadata(ctx)
	if err != nil {
		return err
	}
	offsets, err := m.coordinator.Offsets(ctx, metadata.Partitions(m.selection))
	if err != nil {
		return fmt.Errorf("looking up the offsets of group %q: %w", m.config.ID, err)
	}
	commits := make(map[partition]commitMetadata, len(offsets))
	for tp, offset := range offsets {
		commits[tp] = decodeCommitMetadata(offset.Metadata)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.origin.learn(originAt(metadata, m.selection), commits)
	return nil
}
