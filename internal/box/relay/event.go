package relay

// Outcome is what became of a bundle.
type Outcome string

// The outcomes. Their names must not change, since they label metrics.
const (
	Taken     Outcome = "taken"
	Published Outcome = "published"
	// Delivered is a bundle whose copy was taken from where the relay put it.
	Delivered  Outcome = "delivered"
	Repeated   Outcome = "repeated"
	Superseded Outcome = "superseded"
	Evicted    Outcome = "evicted"
	// Incomplete is a bundle on a drive with a part missing.
	Incomplete Outcome = "incomplete"
	// Repaired is one that was damaged there. It is also taken.
	Repaired Outcome = "repaired"
	// Foreign is another network's, which may share a box.
	Foreign Outcome = "foreign"

	Forged  Outcome = "forged"
	Revoked Outcome = "revoked"
	// Misplaced is a bundle in another's folder, or from one unit to another.
	Misplaced Outcome = "misplaced"
	Oversized Outcome = "oversized"
)

// Refusals are the outcomes that a person should hear of, and Outcomes are all.
var (
	Refusals = []Outcome{Forged, Revoked, Misplaced, Oversized}
	Outcomes = append([]Outcome{Taken, Published, Delivered, Repeated, Superseded, Evicted, Incomplete, Repaired, Foreign}, Refusals...)
)

// Event is one step in a bundle's way through the relay.
type Event struct {
	Outcome Outcome `json:"outcome"`
	Box     string  `json:"box,omitempty"`
	File    string  `json:"file"`
	From    string  `json:"from,omitempty"`
	To      string  `json:"to,omitempty"`
	Bytes   int64   `json:"bytes"`
	Reason  string  `json:"reason,omitempty"`
	SHA256  string  `json:"sha256,omitempty"`
	// Link is where the relay's own copy is, once taken or published.
	Link string `json:"link,omitempty"`
}
