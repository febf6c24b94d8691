package batch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/karrow-go/karrow/offsetrange"
)

// ErrCheckpointAmbiguous says that a Spark checkpoint has more than one place to
// go on from. Like [ErrCheckpointDamaged], it is never taken for a fresh start.
var ErrCheckpointAmbiguous = errors.New("the checkpoint is ambiguous")

// sparkCheckpoint is a Spark query's progress. Spark logs a batch's end in
// offsets/N before it runs the batch, and writes commits/N afterwards.
type sparkCheckpoint struct {
	files              sparkFiles
	planned, committed []int64
}

func openSparkCheckpoint(dir fs.FS) (c sparkCheckpoint, err error) {
	c.files = sparkFiles{dir}
	if c.planned, err = c.files.batches("offsets"); err == nil {
		c.committed, err = c.files.batches("commits")
	}
	return c, err
}

func lastBatch(ids []int64) int64 {
	if len(ids) == 0 {
		return -1
	}
	return ids[len(ids)-1]
}

// progress changes whenever Spark plans or commits a batch. It is empty before the first.
func (c sparkCheckpoint) progress() string {
	if len(c.planned) == 0 {
		return ""
	}
	return fmt.Sprintf("planned %d, committed %d", lastBatch(c.planned), lastBatch(c.committed))
}

// state gives where Spark would go on, or nil if the directory is not Spark's.
func (c sparkCheckpoint) state() (*checkpoint, error) {
	last, lastCommitted := lastBatch(c.planned), lastBatch(c.committed)
	if lastCommitted > last {
		return nil, sparkDamage(sparkOffsetsFile(lastCommitted), "is missing, but that batch was committed")
	}
	source, err := c.kafkaSource()
	if err != nil || source == "" {
		return nil, err
	}
	end, err := c.endOf(source, last)
	if err != nil {
		return nil, err
	}
	if last == lastCommitted {
		return &checkpoint{NextID: last + 1, Positions: end}, nil
	}

	// Asynchronous progress tracking leaves whole batches out of both logs, and
	// Spark then repeats them. A hole in only one log is damage.
	previous := lastBatch(c.planned[:len(c.planned)-1])
	if previous < 0 || previous < lastCommitted {
		previous = last - 1
	}
	start, err := c.endOf(source, previous)
	if err != nil {
		return nil, err
	}
	return &checkpoint{NextID: last, Positions: start, Pending: new(sparkPlan(start, end)), PlannedBySpark: true}, nil
}

// kafkaSource names the query's one Kafka source, and is empty if there is no query.
func (c sparkCheckpoint) kafkaSource() (string, error) {
	kafka := map[string]bool{}
	var unreadable error // says why, if no source turns out to be Kafka
	note := func(source string, err error) {
		if err == nil {
			kafka[source] = true
		}
		unreadable = cmp.Or(unreadable, err)
	}
	if len(c.planned) > 0 {
		last := lastBatch(c.planned)
		ends, err := c.files.ends(last)
		if err != nil {
			return "", err
		}
		for _, source := range slices.Sorted(maps.Keys(ends)) {
			_, err := parseSparkPositions(sparkOffsetsFile(last), ends[source])
			note(source, err)
		}
	}
	// A source that has had no data is known only by its initial offsets.
	started, err := fs.Glob(c.files, sparkInitialFile("*"))
	if err != nil {
		return "", err
	}
	for _, file := range started {
		source := path.Base(path.Dir(file))
		_, err := c.files.initial(source)
		note(source, err)
	}

	switch sources := slices.Sorted(maps.Keys(kafka)); len(sources) {
	case 0:
		return "", cmp.Or(unreadable, c.checkNoQuery())
	case 1:
		return sources[0], nil
	default:
		return "", fmt.Errorf("%w: Spark's query has several Kafka sources, %q, and a stream can continue only one", ErrCheckpointAmbiguous, sources)
	}
}

// checkNoQuery refuses a directory without offsets in which Spark has left other traces.
func (c sparkCheckpoint) checkNoQuery() error {
	if _, err := fs.Stat(c.files, "metadata"); err == nil {
		return sparkDamage("metadata", "is there, but no offsets are; to start afresh, use an empty directory")
	}
	nested, err := fs.Glob(c.files, "*/offsets/[0-9]*")
	if len(nested) > 0 {
		return fmt.Errorf("%w: Spark's checkpoint is not this directory but its subdirectory %q",
			ErrCheckpointAmbiguous, path.Dir(path.Dir(nested[0])))
	}
	return err
}

// endOf gives a source's positions after a batch. Batch -1 ends at the initial offsets.
func (c sparkCheckpoint) endOf(source string, batch int64) (offsetrange.Positions, error) {
	if batch < 0 {
		return c.files.initial(source)
	}
	ends, err := c.files.ends(batch)
	if err != nil {
		return nil, err
	}
	switch end, listed := ends[source]; {
	case !listed:
		return nil, sparkDamage(sparkOffsetsFile(batch), "lacks source %q", source)
	case end == sparkNoOffset:
		return c.files.initial(source)
	default:
		return parseSparkPositions(sparkOffsetsFile(batch), end)
	}
}

// sparkPlan is the batch between two of Spark's offsets. A new partition starts
// at 0, so that reading finds out whether its first records are gone.
func sparkPlan(start, end offsetrange.Positions) Plan {
	plan := Plan{End: end}
	for _, tp := range end.Partitions() {
		if r := offsetrange.Between(tp, start[tp], end[tp]); r.From < r.Until {
			plan.Ranges = append(plan.Ranges, r)
		}
	}
	for _, tp := range start.Partitions() {
		from := start[tp].Offset
		if until, kept := end[tp]; !kept {
			plan.Gaps = append(plan.Gaps, offsetrange.Gap{TopicPartition: tp, From: from, Until: offsetrange.Latest, Cause: offsetrange.PartitionDeleted})
		} else if until.Offset < from {
			plan.Gaps = append(plan.Gaps, offsetrange.Gap{TopicPartition: tp, From: until.Offset, Until: from, Cause: offsetrange.PastLogEnd})
		}
	}
	return plan
}

// adoptSparkPlan applies the query to a batch that Spark logged. Spark judges
// loss and splits ranges only after it has written its log.
func (s *Stream) adoptSparkPlan() error {
	plan := s.state.Pending
	plan.Ranges = offsetrange.Split(plan.Ranges, s.query.MinPartitions, s.query.MaxRecordsPerPartition)
	return s.source.session.Tolerate(plan.Gaps, s.query.AllowDataLoss)
}
