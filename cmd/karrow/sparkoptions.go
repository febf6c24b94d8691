package main

import (
	"strconv"
	"strings"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster/properties"
	"github.com/karrow-go/karrow/offsetrange"
)

// takeSparkOptions applies Spark's source options to the query, and returns the other properties.
func takeSparkOptions(list properties.List, query *batch.Query) (rest properties.List, err error) {
	for _, option := range list {
		switch strings.ToLower(option.Key) {
		case "minpartitions":
			var count int64
			count, err = positiveOption(option, 32)
			query.MinPartitions = int(count)
		case "maxrecordsperpartition":
			query.MaxRecordsPerPartition, err = positiveOption(option, 64)
		default:
			rest = append(rest, option)
		}
		if err != nil {
			return nil, err
		}
	}
	return rest, nil
}

func positiveOption(option properties.Property, bits int) (int64, error) {
	n, err := strconv.ParseInt(option.Value, 10, bits)
	if err != nil || n <= 0 {
		return 0, offsetrange.Invalidf("-X %s: %q is not a positive %d-bit integer", option.Key, option.Value, bits)
	}
	return n, nil
}
