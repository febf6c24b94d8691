package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/offsetrange"
)

func TestClientAndGroupInstanceIDsFollowKafkasRules(t *testing.T) {
	t.Parallel()
	plain := []string{"a", "Reader_7.eu-west", "...", strings.Repeat("x", 249)}
	free := []string{"a b", "a/b", "a:b", "me@host,team=data", "é", strings.Repeat("x", 250)}
	unfit := []string{"", "a\n", "\x1b[2J", "\xff", strings.Repeat("x", 1<<15)}
	check := func(validate func(string) error, allowed, refused []string) {
		for _, id := range allowed {
			assert.NoError(t, validate(id), id)
		}
		for _, id := range refused {
			err := validate(id)
			require.ErrorIs(t, err, offsetrange.ErrInvalid, "%q", id)
			assert.NotRegexp(t, "[\n\x1b]", err.Error())
		}
	}
	check(cluster.ValidateClientID, slices.Concat(plain, free), unfit)
	check(cluster.ValidateGroupInstanceID, plain, slices.Concat(free, unfit))
	assert.ErrorIs(t, cluster.ValidateGroupInstanceID("."), offsetrange.ErrInvalid)
	assert.ErrorIs(t, cluster.ValidateGroupInstanceID(".."), offsetrange.ErrInvalid)
}

func TestEveryErrorCodeMapsToAnErrorAndBack(t *testing.T) {
	t.Parallel()
	assert.NoError(t, cluster.ErrorOf(0))
	assert.Zero(t, cluster.CodeOf(nil))
	assert.Equal(t, cluster.UnknownServerError, cluster.CodeOf(errors.New("not Kafka's")))

	messages := map[string]bool{}
	for code := int16(-1); code < 200; code++ {
		if code == 0 {
			continue
		}
		wrapped := fmt.Errorf("orders-0: %w", cluster.ErrorOf(code))
		assert.Equal(t, cluster.ErrorCode(code), cluster.CodeOf(wrapped))
		assert.ErrorIs(t, wrapped, cluster.ErrorCode(code))
		assert.NotErrorIs(t, wrapped, cluster.ErrorCode(code+1))
		assert.NotContains(t, messages, wrapped.Error(), "code %d shares its message", code)
		messages[wrapped.Error()] = true
	}
}

func TestNamedErrorCodesHaveKafkasNumbersAndRetriability(t *testing.T) {
	t.Parallel()
	for code, want := range map[cluster.ErrorCode]struct {
		kafka             *kerr.Error
		retriable, denied bool
	}{
		cluster.UnknownServerError:         {kafka: kerr.UnknownServerError},
		cluster.OffsetOutOfRange:           {kafka: kerr.OffsetOutOfRange},
		cluster.UnsupportedVersion:         {kafka: kerr.UnsupportedVersion},
		cluster.CorruptMessage:             {kafka: kerr.CorruptMessage, retriable: true},
		cluster.UnknownTopicOrPartition:    {kafka: kerr.UnknownTopicOrPartition, retriable: true},
		cluster.LeaderNotAvailable:         {kafka: kerr.LeaderNotAvailable, retriable: true},
		cluster.NotLeaderOrFollower:        {kafka: kerr.NotLeaderForPartition, retriable: true},
		cluster.RequestTimedOut:            {kafka: kerr.RequestTimedOut, retriable: true},
		cluster.FencedLeaderEpoch:          {kafka: kerr.FencedLeaderEpoch, retriable: true},
		cluster.UnknownLeaderEpoch:         {kafka: kerr.UnknownLeaderEpoch, retriable: true},
		cluster.OffsetNotAvailable:         {kafka: kerr.OffsetNotAvailable, retriable: true},
		cluster.UnknownTopicID:             {kafka: kerr.UnknownTopicID, retriable: true},
		cluster.InconsistentTopicID:        {kafka: kerr.InconsistentTopicID, retriable: true},
		cluster.TopicAuthorizationFailed:   {kafka: kerr.TopicAuthorizationFailed, denied: true},
		cluster.GroupAuthorizationFailed:   {kafka: kerr.GroupAuthorizationFailed, denied: true},
		cluster.ClusterAuthorizationFailed: {kafka: kerr.ClusterAuthorizationFailed, denied: true},
		cluster.UnsupportedSASLMechanism:   {kafka: kerr.UnsupportedSaslMechanism, denied: true},
		cluster.IllegalSASLState:           {kafka: kerr.IllegalSaslState, denied: true},
		cluster.SASLAuthenticationFailed:   {kafka: kerr.SaslAuthenticationFailed, denied: true},
	} {
		name := want.kafka.Message
		assert.EqualValues(t, want.kafka.Code, code, name)
		assert.ErrorContains(t, code, name)
		assert.Equal(t, want.retriable, code.Retriable(), name)
		assert.Equal(t, want.retriable, cluster.Retriable(fmt.Errorf("wrapped: %w", code)), name)
		assert.Equal(t, want.denied, errors.Is(code, cluster.ErrAccessDenied), name)
	}
	assert.False(t, cluster.ErrorCode(30_000).Retriable(), "a code from a later Kafka")
}
