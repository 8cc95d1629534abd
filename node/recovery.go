package node

import (
	"fmt"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
)

func (n *Node) keyProblems(l *ledger.Ledger) (problems []Problem) {
	for _, c := range l.Claims() {
		name := c.Keys.Owner().Name
		problems = append(problems, Problem{"key", name, fmt.Sprintf("a bundle from %s was refused: %s", name, c.Reason)})
	}
	if name := l.Meta.Node.Name; l.Meta.KeyCount > n.site().Keys().Chain.Len() {
		problems = append(problems, Problem{"key", name, "the keys in this folder are older than the database, since they were rotated after the folder was saved; " +
			"put the newer ones back with `satchel key restore`; if they are lost, run `satchel key rotate` and `satchel export` here, " +
			"and have each node that refuses the bundle run `satchel key trust " + name + "`"})
	}
	return problems
}

func (n *Node) recoveryNotes(l *ledger.Ledger) (notes []string) {
	for _, r := range l.Recoveries() {
		var text string
		switch own := r.Of == l.Meta.Node.ID; {
		case own && l.IsCentral():
			text = "central was restored from a backup; its units send their edits again by themselves; " +
				"repeat any change to layers or units that was made here since the backup, revocations above all"
		case own:
			text = "this unit was restored from a backup, or has a copy elsewhere; the edits that it lacks come back from central by themselves"
		case l.IsCentral():
			text = fmt.Sprintf("unit %s was restored from a backup, or copied; it is sent what it lacks", l.NameOf(r.Of))
		default:
			text = "central was restored from a backup; this unit sends the edits that it lost again by itself"
			if slices.ContainsFunc(l.Recoveries(), func(r ledger.Recovery) bool { return r.Of == l.Meta.Node.ID }) {
				text = "central was restored from a backup, and so was this unit, which cannot send again what both have lost; look for those edits in backups/"
			}
		}
		notes = append(notes, fmt.Sprintf("for the record (%s): %s", time.Unix(r.Noticed, 0).Format(time.DateOnly), text))
	}
	for _, p := range l.Peers() {
		if l.Lapsed(p) && !p.Revoked {
			notes = append(notes, fmt.Sprintf("unit %s never answered its invite, which has expired, so it is sent nothing; `satchel unit reinvite` writes another", p.Name))
		}
	}
	for _, path := range n.site().Exposed() {
		notes = append(notes, fmt.Sprintf("other users of this machine may be able to read %s; move the node's folder to a drive that has permissions", path))
	}
	return notes
}
