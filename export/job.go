package export

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/cluster"
	"github.com/karrow-go/karrow/converter"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/lake"
	"github.com/karrow-go/karrow/internal/pipeline/stages"
	"github.com/karrow-go/karrow/offsetrange"
)

// describeJob is part of the stored format: see [lake.Job].
func describeJob(clusterID string, isolation cluster.Isolation, q batch.Query, o Options) lake.Job {
	j := lake.Job{
		"cluster":   clusterID,
		"isolation": isolation.String(),
		"selection": q.Topics.String(),
		"from":      cmp.Or(q.From.String(), offsetrange.AtEarliest().String()),
		"until":     q.Until.String(),
		"key":       describeDecoder(q.Convert.Key),
		"value":     describeDecoder(q.Convert.Value),
		"columns":   strings.Join(q.Convert.Columns, ","),
		"folders":   strings.Join(o.PartitionBy.keys(), ","),
	}
	set := func(key string, applies bool, value string) {
		if applies {
			j[key] = value
		}
	}
	set("exactTime", q.ExactTime, q.Lateness.String())
	set("exactTime", q.Lateness == batch.AnyLateness, "all")
	set("latestPerKey", q.LatestPerKey, "true")
	set("headers", q.Convert.Headers, "true")
	set("flatten", q.Convert.Flatten, "true")
	// Failing and skipping give the same columns, and skipping is the way past a bad record.
	set("keepBadRecords", q.Convert.OnBadRecord == converter.Keep, "true")
	set("timezone", o.PartitionBy&ByDate != 0, o.Zone.String())
	maps.Copy(j, stages.Describe(q.Convert))
	maps.DeleteFunc(j, func(_, value string) bool { return value == "" })
	return j
}

func describeDecoder(decoder converter.Decoder) string {
	if decoder == nil {
		return "raw"
	}
	name := "custom"
	if named, ok := decoder.(converter.Named); ok {
		name = named.Name()
	}
	if _, learns := decoder.(converter.Learner); learns {
		return name + ", types learnt"
	}
	return name
}

// admits refuses a run of another job. A job without an end may add fields to
// the schemas that it declares.
func admits(s lake.State, ours lake.Job, convert converter.Options) error {
	var differences []string
	keys := slices.AppendSeq(slices.Collect(maps.Keys(ours)), maps.Keys(s.Job))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if s.Job[key] != ours[key] {
			differences = append(differences, fmt.Sprintf("%s is %s there and %s here", key, quoted(s.Job[key]), quoted(ours[key])))
		}
	}
	if len(differences) > 0 {
		return invalid.Errorf("%w: %s", ErrOtherJob, strings.Join(differences, "; "))
	}
	types := lake.WithDeclared(s.Types, convert)
	if err := lake.CheckCovered(types, s.Types); err != nil {
		return err
	}
	if found := lake.Shortfall(s.Types, types); found != "" && ours.Bounded() {
		return invalid.Errorf("%w: in the schema that the window was begun with, %s", ErrOtherJob, found)
	}
	return nil
}

func quoted(value string) string {
	if value == "" {
		return "not set"
	}
	return fmt.Sprintf("%.200q", value)
}
