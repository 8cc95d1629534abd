package protocol

// Outcome is what became of a bundle that was not refused.
type Outcome int

// The fates. Only an applied bundle changes a row.
const (
	Applied Outcome = iota
	// Repeat is a bundle that was imported before.
	Repeat
	// Outdated is a bundle that a later one has overtaken, or an answer to a state that the unit is not in.
	Outdated
)

// Report is what taking one bundle did. The public importer.Result explains its fields.
type Report struct {
	Outcome Outcome
	Reason  string

	Revisions, Renumbered, Conflicts            int
	Loaded, Inserted, Updated, Deleted, Removed int64
	Orders, Declined, Queries                   []string

	// asked says that the bundle asks for a reply.
	asked bool
}
