package converter

// Options chooses columns. The zero value gives all but headers, undecoded.
type Options struct {
	// Columns keeps only these, in this order, by the names that they have in the
	// result. Columns left out cost nothing.
	Columns []string
	// Headers adds the headers column (Spark's includeHeaders).
	Headers bool

	// Key and Value decode their column; nil leaves it binary.
	Key, Value Decoder
	// Flatten makes the value's fields top-level columns. Ours follow them, with
	// the prefix kafka_, and kafka_tombstone tells a null value from an empty one.
	Flatten bool
	// Types is what surveys have learnt for decoders that are a [Learner]. Set it
	// from a plan to read the plan's ranges with package reader. In a query, it
	// is where the survey starts.
	Types Types

	// OnBadRecord says what becomes of a record that cannot be decoded.
	OnBadRecord Policy
	// OnSkip is told of each record that [Skip] leaves out. It is called from
	// Next, in each partition's order, and may keep its argument.
	OnSkip func(*BadRecordError)
}

// Policy is what to do with a bad record.
type Policy int

const (
	// Fail ends the read with a [BadRecordError], after the rows before it.
	Fail Policy = iota
	// Keep gives the row a null for what could not be decoded, and adds the columns
	// error and raw_value (and raw_key, if keys are decoded), null for good rows.
	Keep
	// Skip leaves the row out, and counts it.
	Skip
)
