package converter

// ChangeFormat is a layout of change events.
type ChangeFormat string

// Debezium is the envelope of before, after, op and source. docs/cdc.md has the rules.
const Debezium ChangeFormat = "debezium"

// DefaultPlaceholder is what Debezium writes for a value that the database has not sent.
const DefaultPlaceholder = "__debezium_unavailable_value"

// The fields that [Options.CDC] puts after a table's own.
const (
	// CDCOp is text: "r" for a snapshot's row, "c", "u", "d", "t" for a truncate, or "m" for a message.
	CDCOp = "cdc_op"
	// CDCTime is when the database changed, in milliseconds.
	CDCTime = "cdc_time"
	// CDCSource is the event's source, a struct.
	CDCSource = "cdc_source"
	// CDCUnchanged lists the fields that are null only because the event lacks their
	// values, by the names that the records have. It is null if there are none.
	CDCUnchanged = "cdc_unchanged"
)

// AllUnchanged stands in [CDCUnchanged] for every field, where an update comes without its row.
const AllUnchanged = "*"
