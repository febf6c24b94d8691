package cluster

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// ErrorCode is an error code of Kafka's protocol. Every code is an error that
// [errors.Is] can find, also those without a constant here: ErrorCode(87).
type ErrorCode int16

// The codes that a reader is most likely to meet.
const (
	UnknownServerError         ErrorCode = -1
	OffsetOutOfRange           ErrorCode = 1
	CorruptMessage             ErrorCode = 2
	UnknownTopicOrPartition    ErrorCode = 3
	LeaderNotAvailable         ErrorCode = 5
	NotLeaderOrFollower        ErrorCode = 6
	RequestTimedOut            ErrorCode = 7
	TopicAuthorizationFailed   ErrorCode = 29
	GroupAuthorizationFailed   ErrorCode = 30
	ClusterAuthorizationFailed ErrorCode = 31
	UnsupportedSASLMechanism   ErrorCode = 33
	IllegalSASLState           ErrorCode = 34
	UnsupportedVersion         ErrorCode = 35
	SASLAuthenticationFailed   ErrorCode = 58
	FencedLeaderEpoch          ErrorCode = 74
	UnknownLeaderEpoch         ErrorCode = 75
	OffsetNotAvailable         ErrorCode = 78
	UnknownTopicID             ErrorCode = 100
	InconsistentTopicID        ErrorCode = 103
)

// The codes that a group's coordinator answers with.
const (
	CoordinatorLoadInProgress ErrorCode = 14
	CoordinatorNotAvailable   ErrorCode = 15
	NotCoordinator            ErrorCode = 16
	IllegalGeneration         ErrorCode = 22
	InconsistentGroupProtocol ErrorCode = 23
	InvalidGroupID            ErrorCode = 24
	UnknownMemberID           ErrorCode = 25
	InvalidSessionTimeout     ErrorCode = 26
	RebalanceInProgress       ErrorCode = 27
	MemberIDRequired          ErrorCode = 79
	FencedInstanceID          ErrorCode = 82
)

// ErrorOf gives the error for a code, and nil for 0.
func ErrorOf(code int16) error {
	if code == 0 {
		return nil
	}
	return ErrorCode(code)
}

// CodeOf gives the code that err wraps: 0 for nil, and [UnknownServerError] if
// there is none.
func CodeOf(err error) ErrorCode {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[ErrorCode](err); ok {
		return code
	}
	return UnknownServerError
}

var aclAdvice = map[ErrorCode]string{
	TopicAuthorizationFailed: " This user needs ACLs that allow Describe and Read on the topic",
	GroupAuthorizationFailed: " This user needs an ACL that allows Read on the group",
}

// Error gives Kafka's name and description for the code.
func (c ErrorCode) Error() string {
	if known := kerr.TypedErrorForCode(int16(c)); known != nil && known.Code == int16(c) {
		return known.Error() + aclAdvice[c]
	}
	return fmt.Sprintf("Kafka error code %d", int16(c))
}

// Retriable reports whether the same request may succeed later, perhaps at
// another broker.
func (c ErrorCode) Retriable() bool {
	// A fenced epoch only means that our metadata is old.
	return c == FencedLeaderEpoch || kerr.IsRetriable(kerr.ErrorForCode(int16(c)))
}

// Is makes the codes for refused access match [ErrAccessDenied].
func (c ErrorCode) Is(target error) bool {
	switch c {
	case TopicAuthorizationFailed, GroupAuthorizationFailed, ClusterAuthorizationFailed,
		UnsupportedSASLMechanism, IllegalSASLState, SASLAuthenticationFailed:
		return target == ErrAccessDenied
	}
	return false
}
