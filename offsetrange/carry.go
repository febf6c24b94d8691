package offsetrange

// Carry says that a change event has left a field unchanged, and which earlier record of its topic has the value.
type Carry struct {
	TopicPartition
	Offset        int64  `json:"offset"`
	Field         string `json:"field"`
	FromPartition int32  `json:"fromPartition"`
	FromOffset    int64  `json:"fromOffset"`
}
