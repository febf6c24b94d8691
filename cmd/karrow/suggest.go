package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
)

// suggestTimeout keeps a huge or slow cluster from delaying the error itself.
const suggestTimeout = time.Second

// withSuggestion adds the nearest existing name to the error for an unknown topic.
func withSuggestion(ctx context.Context, source *batch.Source, err error) error {
	if unknown, ok := errors.AsType[*cluster.UnknownTopicError](err); ok {
		if near := nearestTopic(ctx, source, unknown.Topic); near != "" {
			return fmt.Errorf("%w; did you mean %q?", err, near)
		}
	}
	return err
}

func nearestTopic(ctx context.Context, source *batch.Source, typed string) (nearest string) {
	ctx, cancel := context.WithTimeout(ctx, suggestTimeout)
	defer cancel()
	topics, err := source.Topics(ctx)
	if err != nil {
		return ""
	}
	limit := min(len(typed)/2, 2)
	for _, name := range topics {
		if distance := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name)); distance <= limit {
			nearest, limit = name, distance-1
		}
	}
	return nearest
}
