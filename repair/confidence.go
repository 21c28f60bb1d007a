package repair

// Confidence says how a task scores its valid values, and which of them are sure enough to publish.
type Confidence struct {
	// Votes is the most readings of an input that are compared, the value's own among them. Zero means one.
	Votes int

	// Min is the lowest score that is published. A value below it goes to the
	// ladder's next model, and after the last one to review. Above 1, every value does.
	Min float64
}

// Score is how sure emend is of a value, from 0 to 1. It ranks values; it is no probability.
type Score struct {
	// Confidence is that of the whole value. It is nil unless the task has [Task.Confidence].
	Confidence *float64 `json:"confidence,omitzero"`

	// FieldConfidence is that of each field of an object or a list, by JSON Pointer.
	FieldConfidence map[string]float64 `json:"field_confidence,omitempty"`
}
