package group

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/karrow-go/karrow/internal/base/interrupt"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/internal/kafka/planning"
	"github.com/karrow-go/karrow/offsetrange"
)

// LostError refuses a commit for a partition that the member does not own.
// Whoever owns it goes on from the last commit, so the work since then is repeated.
type LostError struct {
	Group string
	// Partitions is those of the commit that are not owned.
	Partitions []offsetrange.TopicPartition
	// Err is why the member last lost its partitions, if it ever did.
	Err error
}

func (e *LostError) Error() string {
	text := fmt.Sprintf("group %q: this member does not own %v", e.Group, e.Partitions[0])
	if more := len(e.Partitions) - 1; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

func (e *LostError) Unwrap() error { return e.Err }

// Commit stores positions as the group's offsets. It outlasts rebalances and
// moves of the coordinator, and fails with a [LostError] unless the member has
// owned the partitions ever since Poll gave them.
func (m *Member) Commit(ctx context.Context, positions offsetrange.Positions) error {
	if len(positions) == 0 {
		return nil
	}
	offsets := make(map[partition]kclient.GroupOffset, len(positions))
	for tp, position := range positions {
		m.mu.Lock()
		metadata, err := m.initial.metadataFor(tp.Topic, position.TopicID).encode()
		m.mu.Unlock()
		if err != nil || position.Offset < 0 {
			return errors.Join(err, invalid.Errorf("%v cannot be committed at offset %d", tp, position.Offset))
		}
		offsets[tp] = kclient.GroupOffset{Offset: position.Offset, Epoch: position.Epoch, Metadata: metadata}
	}
	err := m.commit(ctx, offsets)
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		m.stats.Commits++
	} else {
		m.stats.CommitFailures++
	}
	return err
}

func (m *Member) commit(ctx context.Context, offsets map[partition]kclient.GroupOffset) error {
	for ctx.Err() == nil {
		m.mu.Lock()
		self, changed, inRound, err := m.self, m.changed, m.phase == syncing, m.checkOwned(offsets)
		m.mu.Unlock()
		if err != nil {
			return err
		}
		if !inRound {
			err = m.coordinator.Commit(ctx, self, offsets)
			if err == nil {
				return nil
			}
			if !m.commitRefused(self, err) {
				return fmt.Errorf("committing to group %q: %w", m.config.ID, err)
			}
		}
		interrupt.Await(ctx, changed, time.Now().Add(longestBackoff))
	}
	return ctx.Err()
}

// commitRefused reports whether the next change of state will settle the commit's fate.
func (m *Member) commitRefused(self kclient.GroupMember, err error) bool {
	if !concernsMembership(err) {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	// During a join the coordinator knows of the new generation before we do.
	if m.self == self && m.phase == stable {
		m.react(reactionTo(err), err)
	}
	return true
}

func (m *Member) checkOwned(offsets map[partition]kclient.GroupOffset) error {
	if errors.Is(m.err, ErrClosed) {
		return m.err
	}
	others := set{}
	for tp := range offsets {
		if !m.owned[tp] {
			others[tp] = true
		}
	}
	if len(others) > 0 {
		return &LostError{m.config.ID, sorted(others), m.lossCause}
	}
	return nil
}

// Committed looks up the group's offsets. A partition is left out only if it has
// none: a coordinator that is loading or has moved is waited for, and a partition
// that it does not know is an error, [cluster.UnknownTopicOrPartition].
//
// A partition that was made after the group began to read is never left out. Until
// its first commit it has the zero position, so that none of its records is skipped.
func (m *Member) Committed(ctx context.Context, partitions []offsetrange.TopicPartition) (offsetrange.Positions, error) {
	positions, err := committed(ctx, m.coordinator, m.config.ID, partitions)
	if err != nil || len(positions) == len(partitions) {
		return positions, err
	}
	if err := m.loadInitialTopics(ctx); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, tp := range partitions {
		_, committed := positions[tp]
		isNew := m.wants(tp) && !m.initial.counts.has(tp)
		if isNew && !committed {
			positions[tp] = offsetrange.Position{}
		}
	}
	return positions, nil
}

// initialTopics is what existed when the group began to read. Whatever is newer has to be
// read from offset 0, and a member that joins later cannot tell by itself, so every
// commit carries the initial topics forward. It does no I/O. Where accounts differ the
// smallest wins, as that skips nothing.
type initialTopics struct {
	// counts has no partitions for a topic that is newer.
	counts partitionCounts
	ids    map[string]offsetrange.TopicID
	// matched is the checksum of the names that a pattern matched, and 0 without a pattern.
	matched uint32
}

// initialTopicsAt is the initial topics of a group that begins now.
func initialTopicsAt(metadata kclient.Metadata, selection offsetrange.Selection) initialTopics {
	o := initialTopics{counts: partitionCounts{}, ids: map[string]offsetrange.TopicID{}}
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
func (o *initialTopics) learn(now initialTopics, commits map[partition]commitMetadata) {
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

func (o *initialTopics) metadataFor(topic string, id offsetrange.TopicID) commitMetadata {
	count := o.counts[topic]
	if planning.Conflict(id, o.ids[topic]) {
		count = 0
	}
	return commitMetadata{Version: commitMetadataVersion, TopicID: id, Partitions: &count, Matched: o.matched}
}

// loadInitialTopics reads what all the selected partitions' commits say of the initial topics.
func (m *Member) loadInitialTopics(ctx context.Context) error {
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
	m.initial.learn(initialTopicsAt(metadata, m.selection), commits)
	return nil
}
