// Package export writes Kafka's records to Parquet files exactly once, in a
// directory or, with package s3, in a bucket. [Run] may be killed and repeated at
// any moment, and even run twice at once. Readers that only list the destination
// see each record once, and never a partial file.
//
// The destination keeps the job's progress. docs/formats.md has the protocol and the
// stored format.
package export
