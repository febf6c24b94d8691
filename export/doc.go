// Package export writes Kafka's records to Parquet files exactly once, in a
// directory or, with package s3, in a bucket. [Run] may be killed and repeated at
// any moment, and even run twice at once. Readers that only list the destination
// see each record once, and never a partial file.
//
// The destination keeps the job's progress, in a numbered log of commits. A
// writer stages files under names of its own, commits them by creating the log's
// next entry, which only one writer can do, and then publishes them under their
// final names, which any writer can repeat. docs/export.md has the stored format.
package export
