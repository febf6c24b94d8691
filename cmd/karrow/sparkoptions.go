package main

import (
	"strings"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster/properties"
)

// sparkJob makes a job of Kafka properties and Spark's options, over those of a file.
// If the options name the topics, it is a Spark job, and has Spark's defaults.
func sparkJob(proc *process, fromFile, options properties.List, streaming bool) (job, error) {
	mode := batch.SparkBatch
	if streaming {
		mode = batch.SparkStream
	}
	settings, err := batch.FromSparkProperties(fromFile, options, mode)
	if err != nil {
		return job{}, err
	}
	if len(settings.Ignored) > 0 {
		proc.warnf("-X: ignoring settings that have no effect here: %s", strings.Join(settings.Ignored, ", "))
	}
	return job{config: settings.Cluster, query: settings.Query, stream: settings.Stream}, nil
}
