package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/changes"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Status is where a node stands.
type Status struct {
	Network string `json:"network"`
	Name    string `json:"name"`
	// Role is "central" or "unit".
	Role string `json:"role"`
	// Admin says that the unit may change the network's set-up.
	Admin  bool `json:"admin,omitempty"`
	Layers int  `json:"layers"`
	// Unsent counts the features with an edit that no bundle has held yet; Unacknowledged,
	// the others with one that has no answer so far. Central adds up the edits that its units lack.
	Unsent         int64 `json:"unsent"`
	Unacknowledged int64 `json:"unacknowledged"`
	// Conflicts counts the open ones.
	Conflicts int `json:"conflicts"`
	// Queries counts this node's that wait for central.
	Queries int `json:"queries,omitempty"`
	// Projects has the paths of the QGIS projects that a unit can open.
	Projects []string `json:"projects,omitempty"`
	// Files is nil unless the node has attachments or published files.
	Files *Files `json:"files,omitempty"`
	// MissingFiles lists the first hundred attachments that are not here.
	MissingFiles []MissingFile `json:"missing_files,omitempty"`
	// LastSync is when a unit last applied an answer.
	LastSync *time.Time `json:"last_sync,omitempty"`
	// Arrived is the last of those that changed any row.
	Arrived   *Arrival  `json:"arrived,omitempty"`
	LastError string    `json:"last_error,omitempty"`
	Problems  []Problem `json:"problems"`
	// Notes are worth knowing, and need no action.
	Notes   []string `json:"notes"`
	Units   []Unit   `json:"units,omitzero"`
	Remotes []Remote `json:"remotes"`
	// Headline is the one thing that matters most, for people. Attention is [Status.NeedsAttention].
	Headline  string `json:"headline"`
	Attention bool   `json:"attention"`
	// Saving says that an editor held the database, so that the last saves are not counted.
	Saving bool `json:"-"`
	// KeysSaved says that the node's present keys have been backed up.
	KeysSaved bool `json:"keys_saved"`
}

// Arrival is what an answer has done to a unit's layers.
type Arrival struct {
	At time.Time `json:"at"`
	// Loaded counts the rows of snapshots, and Changed the other features that came, changed or went.
	Loaded  int64 `json:"loaded"`
	Changed int64 `json:"changed"`
}

// Problem is something that needs a person.
type Problem struct {
	// Kind is "held", "drift", "refused", "declined", "key", "file", "remote", "unit", "restored" or "dropped".
	// Later releases may add kinds.
	Kind string `json:"kind"`
	// Subject is the layer, the remote or the unit.
	Subject string `json:"subject"`
	// Text says what is wrong and what to do.
	Text string `json:"text"`
	// Remedies are the commands that settle it, each as satchel's arguments. They are alternatives, for a person to choose from.
	Remedies [][]string `json:"remedies,omitempty"`
	// Choices are the remedies with words for their buttons. If there are any, Brief is Text without what to type.
	Choices []Choice `json:"choices,omitempty"`
	Brief   string   `json:"brief,omitempty"`
}

// NeedsAttention reports whether a person has something to see to: a problem, a
// conflict, a failed import, or a unit that has gone quiet.
func (s Status) NeedsAttention() bool {
	return s.trouble() != ""
}

// Status looks at the tables as an export would, and changes nothing.
func (n *Node) Status(ctx context.Context) (s Status, err error) {
	err = n.preview(ctx, func(db *replica.DB) error {
		s = n.describe(db)
		if s.Saving = db.Level == store.Read; !s.Saving {
			describeFiles(db, &s)
			describeEditors(db, &s)
		}
		describePublishing(n.dir(), db, &s)
		return nil
	})
	if err != nil {
		return s, err
	}
	s.Remotes, err = n.Remotes()
	for _, r := range s.Remotes {
		if r.LastError != "" {
			s.Problems = append(s.Problems, Problem{
				Kind:    "remote",
				Subject: r.Name,
				Text:    fmt.Sprintf("the last visit to %s failed: %s", r.Name, r.LastError),
			})
		}
	}
	s.Headline, s.Attention = s.headline(), s.NeedsAttention()
	return s, err
}

// Problems lists what was found to need a person in the last exchange. Unlike
// Status it does not look at the tables.
func (n *Node) Problems(ctx context.Context) ([]Problem, error) {
	return read(ctx, n, func(db *replica.DB) ([]Problem, error) {
		return append(layerProblems(db), slices.Concat(lapsedUnits(db), areaProblems(db), publishingProblems(db))...), nil
	})
}

func (n *Node) describe(db *replica.DB) Status {
	s := Status{
		Network:   db.Meta.Network,
		Name:      db.Meta.Node.Name,
		Role:      "unit",
		Admin:     db.Meta.Admin,
		Layers:    len(db.Layers.Synced()),
		Conflicts: db.Conflicts.CountOpen(),
		Queries:   len(db.Queries.Waiting(db.Meta.Node.ID)),
		LastError: n.dir().LastError(),
		Problems:  layerProblems(db),
		Notes:     layerNotes(db),
		KeysSaved: db.Meta.KeysSaved == n.dir().Keys().Chain.Len(),
	}
	s.Problems = append(s.Problems, slices.Concat(n.keyProblems(db), lapsedUnits(db), areaProblems(db), restoreProblems(db))...)
	s.Notes = append(s.Notes, slices.Concat(n.recoveryNotes(db), upgradeNotes(db))...)
	if db.IsCentral() {
		describeCentral(db, &s)
	} else {
		n.describeOwnUnit(db, &s)
	}
	return s
}

// describeOwnUnit adds to a unit's status what it has yet to deliver, and what central has declined.
func (n *Node) describeOwnUnit(db *replica.DB, s *Status) {
	central := db.Peers.Get(wire.CentralID)
	if n.dir().Journal().HasStrays(db) {
		s.Notes = append(s.Notes, "the database is older than the node's folder; "+
			"the edits that it lost leave with each export, and come back from central")
	}
	s.Problems = append(s.Problems, journalProblems(db, n.dir().Journal())...)
	s.LastSync = optionalTime(central.Heard)
	if last, ok := db.Exchanges.LastWithRows(); ok {
		s.Arrived = &Arrival{At: moment(last.At)}
		for _, brought := range last.Layers {
			s.Arrived.Loaded += brought.Loaded
			s.Arrived.Changed += brought.Total() + brought.Removed
		}
	}
	sent := min(max(db.Meta.Acked, central.Sent.Head.Seq), db.Meta.Head.Seq)
	counted := db.Layers.NewMarks()
	s.Unsent = changes.Features(db.Ledger, sent, db.Meta.Head.Seq, counted)
	s.Unacknowledged = changes.Features(db.Ledger, db.Meta.Acked, sent, counted)
	for r := range db.Log.After(db.Meta.Acked) {
		// A resolution that changes no row still has to travel.
		others := max(r.Mentions-r.Counts.Total(), 0)
		if r.Order != nil {
			others++
		}
		if r.Seq > sent {
			s.Unsent += others
		} else {
			s.Unacknowledged += others
		}
	}
	for _, reason := range db.Meta.Refusals {
		s.Problems = append(s.Problems, Problem{
			Kind:    "declined",
			Subject: wire.CentralName,
			Text:    "central declined a change to the set-up: " + reason,
		})
	}
}

// describeCentral adds the units, and their problems, to central's status.
func describeCentral(db *replica.DB, s *Status) {
	s.Role = "central"
	s.Units = describeUnits(db)
	for i, p := range db.Peers.All() {
		u := s.Units[i]
		if u.Revoked {
			continue
		}
		s.Unsent += u.Unsent
		s.Unacknowledged += u.Unacknowledged
		warnings := []string{
			db.Peers.Warning(p),
			layerWarning("it holds back", u.Held),
			layerWarning("its copy differs from central's in", u.Drift),
		}
		for _, text := range warnings {
			if text != "" {
				s.Problems = append(s.Problems, Problem{
					Kind:    "unit",
					Subject: p.Name,
					Text:    fmt.Sprintf("unit %s: %s", p.Name, text),
				})
			}
		}
	}
}

func layerWarning(what string, layers []string) string {
	if layers == nil {
		return ""
	}
	return fmt.Sprintf("%s %s; run `satchel status` there", what, strings.Join(layers, ", "))
}

func layerProblems(db *replica.DB) []Problem {
	problems := []Problem{}
	for _, ly := range db.Layers.Synced() {
		if ly.Held != "" {
			problems = append(problems, Problem{
				Kind:    "held",
				Subject: ly.Name,
				Text:    fmt.Sprintf("layer %s is held: %s", ly.Name, withLayerNamed(ly)),
			}.offering(releases(ly)...))
		}
		if ly.Drift && !ly.Stale {
			problems = append(problems, Problem{
				Kind:    "drift",
				Subject: ly.Name,
				Text:    fmt.Sprintf("layer %s differs from central's copy; `satchel repair` fetches it again", ly.Name),
			}.offering(Choice{Label: "Fetch it again with the next sync", Command: []string{"repair"}}))
		}
		if n := db.Base.Count(ly, ledger.Behind); n > 0 {
			problems = append(problems, Problem{Kind: "refused", Subject: ly.Name, Text: fmt.Sprintf(
				"the database here will not take %d rows of %s from central (%s); "+
					"remove the cause, and the next import writes them", n, ly.Name, ly.Refused)})
		}
	}
	return problems
}

func layerNotes(db *replica.DB) []string {
	notes := []string{}
	for _, ly := range db.Layers.Synced() {
		if ly.Rounded != nil {
			notes = append(notes, fmt.Sprintf("an editor rounded or blanked values of %s in %s that it cannot hold; "+
				"imports put them back", strings.Join(ly.Rounded, ", "), ly.Name))
		}
		if ly.Tied != "" {
			notes = append(notes, fmt.Sprintf("layer %s takes no changes from central while %s, whose keys it shares, is held",
				ly.Name, ly.Tied))
		} else if ly.Stale && ly.Held == "" {
			notes = append(notes, fmt.Sprintf("layer %s waits for a fresh copy, which the next exchanges bring", ly.Name))
		}
		if ly.Altered != nil {
			notes = append(notes, fmt.Sprintf("triggers here change %s in %s during imports; those changes stay here",
				strings.Join(ly.Altered, ", "), ly.Name))
		}
		if ly.Table.Extra != nil {
			notes = append(notes, fmt.Sprintf("columns of %s that stay here: %s", ly.Name, strings.Join(ly.Table.Extra, ", ")))
		}
		if found := describeLayer(db, ly).Unconfirmed; found != nil && db.MayGiveOrders() {
			notes = append(notes, fmt.Sprintf("satchel has found that %s has the relations %s, and keeps their numbers right; "+
				"`satchel layer set %[1]s --reference %[3]s` also sends units the rows that are referred to",
				ly.Name, strings.Join(found, ", "), found[0]))
		}
		if ly.Backup != "" {
			notes = append(notes, fmt.Sprintf("the rows that %s had before are in %s, in the node's folder", ly.Name, ly.Backup))
		}
	}
	for _, ly := range db.Layers.All()[len(db.Layers.Synced()):] {
		if _, err := db.Layers.Find(ly.Name); err != nil && !ly.Absent && !db.IsCentral() {
			notes = append(notes, fmt.Sprintf("%s is no longer synced here; its table stays, and may be deleted", ly.Name))
		}
	}
	return notes
}
