package main

import (
	"strings"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/offsetrange"
)

type selectionFlags struct {
	Topic        []string `short:"t" xor:"selection" placeholder:"NAME" help:"Topics to read; repeat the flag or use commas."`
	TopicPattern string   `xor:"selection" placeholder:"REGEXP" help:"Read the topics whose whole name matches."`
	Partition    []int32  `short:"p" placeholder:"N" help:"Read only these partitions of each topic."`
}

func (f *selectionFlags) apply(query *batch.Query) error {
	topics := withoutBlanks(f.Topic)
	switch {
	case len(f.Partition) > 0 && len(topics) == 0:
		return usagef("--partition needs --topic")
	case len(f.Partition) > 0:
		var partitions []offsetrange.TopicPartition
		for _, topic := range topics {
			for _, partition := range f.Partition {
				partitions = append(partitions, offsetrange.TopicPartition{Topic: topic, Partition: partition})
			}
		}
		query.Topics = offsetrange.Partitions(partitions...)
	case len(topics) > 0:
		query.Topics = offsetrange.Topics(topics...)
	case f.TopicPattern != "":
		query.Topics = offsetrange.Pattern(f.TopicPattern)
	case query.Topics.Validate() != nil: // -X has selected none either
		return usagef("no topic is given: use -t NAME or --topic-pattern REGEXP")
	}
	return query.Topics.Validate()
}

// withoutBlanks tidies a list typed as "a, b,".
func withoutBlanks(names []string) (tidy []string) {
	for _, name := range names {
		if name = strings.TrimSpace(name); name != "" {
			tidy = append(tidy, name)
		}
	}
	return tidy
}
