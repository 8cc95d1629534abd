package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
)

func (n *Node) keyProblems(db *replica.DB) (problems []Problem) {
	for _, c := range db.Peers.Claims() {
		name := c.Keys.Owner().Name
		problems = append(problems, Problem{
			Kind:    "key",
			Subject: name,
			Text:    fmt.Sprintf("a bundle from %s was refused: %s", name, c.Reason),
		})
	}
	if name := db.Meta.Node.Name; db.Meta.KeyCount > n.dir().Keys().Chain.Len() {
		problems = append(problems, Problem{
			Kind:    "key",
			Subject: name,
			Text: "the keys in this folder are older than the database, " +
				"since they were rotated after the folder was saved; " +
				"put the newer ones back with `satchel key restore`; " +
				"if they are lost, run `satchel key rotate` and `satchel export` here, " +
				"and have each node that refuses the bundle run `satchel key trust " + name + "`",
		})
	}
	return problems
}

func (n *Node) recoveryNotes(db *replica.DB) (notes []string) {
	for _, r := range db.Recoveries() {
		var text string
		switch own := r.Of == db.Meta.Node.ID; {
		case own && db.IsCentral():
			text = "central was restored from a backup; its units send their edits again by themselves"
		case own:
			text = "this unit was restored from a backup, or has a copy elsewhere; " +
				"the edits that it lacks come back from central by themselves"
		case db.IsCentral():
			text = fmt.Sprintf("unit %s was restored from a backup, or copied; it is sent what it lacks", db.Peers.NameOf(r.Of))
		default:
			text = "central was restored from a backup; this unit sends the edits that it lost again by itself"
			if slices.ContainsFunc(db.Recoveries(), func(r ledger.Recovery) bool { return r.Of == db.Meta.Node.ID }) {
				text = "central was restored from a backup, and so was this unit, which cannot send again what both have lost; " +
					"look for those edits in backups/"
			}
		}
		notes = append(notes, fmt.Sprintf("for the record (%s): %s", time.Unix(r.Noticed, 0).Format(time.DateOnly), text))
	}
	for _, path := range n.dir().Exposed() {
		notes = append(notes, fmt.Sprintf("other users of this machine may be able to read %s; "+
			"move the node's folder to a drive that has permissions", path))
	}
	return notes
}

func lapsedUnits(db *replica.DB) (problems []Problem) {
	for _, p := range db.Peers.All() {
		if db.Peers.Lapsed(p) && !p.Revoked {
			problems = append(problems, Problem{
				Kind:    "unit",
				Subject: p.Name,
				Text: fmt.Sprintf("unit %s never answered its invite, which has expired, so it is sent nothing; "+
					"if it has joined, import a bundle from it and run `satchel key trust %[1]s`; "+
					"if not, `satchel unit reinvite` or `unit revoke` it", p.Name),
			})
		}
	}
	return problems
}

// restoreProblems reports that central was restored. The problem stands until a person ends it, since nothing can
// tell what every copy has lost.
func restoreProblems(db *replica.DB) []Problem {
	if db.Meta.Restored == 0 {
		return nil
	}
	var awaited []string
	for _, p := range db.Peers.All() {
		if !p.Revoked && p.Heard != 0 && (p.UnheardSinceRestore || p.Gap || db.Log.Lost(p.Report.Position)) {
			awaited = append(awaited, p.Name)
		}
	}
	progress := "every unit has sent back what it had, and what was not its own is among the conflicts"
	if awaited != nil {
		progress = "these units have yet to send back what they have: " + strings.Join(awaited, ", ")
	}
	text := fmt.Sprintf("central was restored from a backup, to revision %d; %s; "+
		"edits that no unit had received are lost, and so are changes to layers and units that were made here; "+
		"repeat those, and end this with `satchel status --seen`", db.Meta.RestoredAt, progress)
	return []Problem{Problem{Kind: "restored", Subject: wire.CentralName, Text: text}.offering(seenToLoss)}
}

// journalProblems tells of edits that both a unit's database and its folder have lost.
func journalProblems(db *replica.DB, journal nodedir.Journal) []Problem {
	if !journal.HasDamagedStrays(db) {
		return nil
	}
	const text = "the database is older than the node's folder, and the folder's spare copy of the edits is damaged or gone; " +
		"those that the database holds are sent again, or else saved in backups/; " +
		"later ones are lost unless a bundle with them reaches central; " +
		"see what the next answer brings, repeat the rest, and end this with `satchel status --seen`"
	return []Problem{Problem{Kind: "restored", Subject: db.Meta.Node.Name, Text: text}.offering(seenToLoss)}
}

var seenToLoss = Choice{Label: "I have seen to what was lost", Command: []string{"status", "--seen"}}

// AcknowledgeLosses says that a person has dealt with what a restore has lost and with dropped edits, and ends those problems in [Status].
func (n *Node) AcknowledgeLosses(ctx context.Context) error {
	return n.dir().Do(ctx, store.Seal, func(db *replica.DB) error {
		db.Meta.RestoreSeen()
		if err := tables.SeeDroppedEdits(db.Tables); err != nil {
			return err
		}
		return n.dir().Journal().GiveUpDamagedStrays(db)
	})
}

// upgradeNotes says what waits for a peer that runs an earlier release.
func upgradeNotes(db *replica.DB) []string {
	var old []string
	for _, p := range db.Peers.All() {
		if !p.ReadsFormat2() && !p.Revoked && (db.IsCentral() || p.Heard != 0) {
			old = append(old, p.Name)
		}
	}
	switch {
	case old == nil:
		return nil
	case db.IsCentral():
		return []string{"these wait for an upgrade of satchel at " + strings.Join(old, ", ") + " (as last heard): " +
			"one conflict for each feature, projects and published files, " +
			"edits sealed once from any copy, the guard against open editors, " +
			"and the return of what a restored central has lost"}
	}
	return []string{"these wait for an upgrade of satchel at central: numbers from blocks, " +
		"questions about columns that may be references, " +
		"one conflict for each feature, and the return of what a restored central has lost"}
}
