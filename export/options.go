package export

import (
	"cmp"
	"time"

	"github.com/karrow-go/karrow/batch"
	"github.com/karrow-go/karrow/group"
	"github.com/karrow-go/karrow/internal/base/invalid"
	"github.com/karrow-go/karrow/internal/lake/parquetfile"
	"github.com/karrow-go/karrow/offsetrange"
)

// Options says how an export runs, and what its files look like. Only
// PartitionBy and Zone are part of the job; the rest may change between runs.
type Options struct {
	// PartitionBy puts the files in Hive-style folders. Default: no folders.
	PartitionBy Folders
	// Zone is where the days and hours of the folders are counted. The job is
	// known by its name, so it cannot be [time.Local]. Default UTC.
	Zone *time.Location
	// FileSize is the size in bytes that files aim for. Default 128 MiB; from 4 KiB to 4 GiB.
	FileSize int64
	// Compression defaults to Snappy.
	Compression Compression

	// Follow keeps exporting until the context ends. The query must have no end.
	Follow bool
	// Interval is the longest that Follow holds rows back for the sake of fuller
	// files. Default 1 min.
	Interval time.Duration
	// Group shares the partitions with other processes that export into the same
	// destination. The query must have no end. The group's offsets are only for
	// lag tools: positions come from the destination.
	Group *group.Config

	// Memory is the budget in bytes for open files, on top of the source's own.
	// Default 64 MiB, at least 64 KiB.
	Memory int64
	// TempDir holds the files until they are staged, in one that is deleted as soon
	// as it is open, where the system allows that. Surveyed records that wait
	// for their read go there too. Default [os.TempDir].
	TempDir string

	// OnProgress is called after each batch and each commit, one call at a time.
	// It must be quick.
	OnProgress func(Progress)
}

// Folders is a set of folder keys, such as ByTopic|ByDate. A key is left out of
// the files. If the columns are flattened, the keys get the prefix kafka_ too.
type Folders uint

// The folder keys, from the outermost. Times are those of Kafka's timestamps.
const (
	ByTopic Folders = 1 << iota // topic=orders
	ByDate                      // date=2026-12-24
	ByHour                      // date=2026-12-24/hour=08
)

// Compression is a Parquet codec.
type Compression string

// The codecs.
const (
	Snappy Compression = "snappy"
	Zstd   Compression = "zstd"
	Gzip   Compression = "gzip"
)

// Summary is what a run has committed.
type Summary struct {
	// Rows, Files and Bytes are those of the Parquet files.
	Rows, Files, Bytes int64
	// Rejected counts the bad records that went to dead-letter files.
	Rejected int64
	// Filtered counts the rows that Where left out, and the records with nothing to explode.
	Filtered int64
	// Gaps is the loss that AllowDataLoss tolerated.
	Gaps []offsetrange.Gap
	// These are the caveats of the job's first plan, as in [batch.Plan]. Only the
	// run that begins the job has them.
	OpenTransactions []batch.OpenTransaction
	ExpiredStarts    []batch.ExpiredStart
	StrayStamps      []batch.StrayStamp
	// AlreadyComplete says that an earlier run had finished the window.
	AlreadyComplete bool
	// Unpublished says that the run was stopped before it had published its last
	// commit. Readers may miss those rows until the next run.
	Unpublished bool
}

// Progress is how far a run has come.
type Progress struct {
	// Done counts the offsets that have been read, of the Total known so far.
	Done, Total int64
	// Committed must not be changed.
	Committed Summary
}

const (
	minFileSize, maxFileSize = 4 << 10, 4 << 30
	// lastBatchRoom keeps a file within maxFileSize, though it ends after a whole batch.
	lastBatchRoom = 512 << 20
	minMemory     = 64 << 10
)

// Validate reports what [Run] would refuse before it asks a broker or the store.
func (o Options) Validate(q batch.Query) error {
	bounded := !q.Until.IsZero()
	switch {
	case o.PartitionBy > ByTopic|ByDate|ByHour:
		return invalid.Errorf("unknown folder key in %#b", uint(o.PartitionBy))
	case o.FileSize != 0 && (o.FileSize < minFileSize || o.FileSize > maxFileSize):
		return invalid.Errorf("a file size of %d bytes is outside 4 KiB to 4 GiB", o.FileSize)
	case o.Memory != 0 && o.Memory < minMemory:
		return invalid.Errorf("%d bytes for open files is below the minimum of 64 KiB", o.Memory)
	case o.Interval < 0:
		return invalid.Errorf("the interval must not be negative")
	case o.PartitionBy&(ByDate|ByHour) != 0 && o.Zone != nil && (o.Zone == time.Local || o.Zone.String() == "Local" || o.Zone.String() == ""):
		return invalid.Errorf("folders by time need a time zone that is the same on every machine: name one, such as Europe/Berlin, in place of Local")
	case bounded && o.Follow:
		return invalid.Errorf("an export that follows its topics cannot have an end")
	case bounded && o.Group != nil:
		return invalid.Errorf("an export with an end cannot be shared by a group")
	case o.Group != nil && len(q.Topics.Assigned()) > 0:
		return invalid.Errorf("a group shares whole topics, so it cannot be given partitions")
	case !bounded && q.ExactTime:
		return invalid.Errorf("exact time needs an export with an end")
	case !bounded && q.LatestPerKey:
		return invalid.Errorf("the latest per key needs an export with an end, such as latest: a later run could not take replaced rows out of the files")
	}
	if err := parquetfile.Compression(o.Compression).Validate(); err != nil {
		return invalid.Errorf("%w", err)
	}
	if o.Group != nil {
		return o.Group.Validate()
	}
	return nil
}

func (o Options) withDefaults() Options {
	if o.PartitionBy&ByHour != 0 {
		o.PartitionBy |= ByDate
	}
	o.Zone = cmp.Or(o.Zone, time.UTC)
	o.FileSize = min(cmp.Or(o.FileSize, 128<<20), maxFileSize-lastBatchRoom)
	o.Interval = cmp.Or(o.Interval, time.Minute)
	o.Memory = cmp.Or(o.Memory, 64<<20)
	return o
}

func (f Folders) keys() (keys []string) {
	for i, key := range []string{"topic", "date", "hour"} {
		if f&(1<<i) != 0 {
			keys = append(keys, key)
		}
	}
	return keys
}
