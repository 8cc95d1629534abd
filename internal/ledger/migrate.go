package ledger

import (
	"regexp"
	"slices"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// Format is the version of the state's layout. A release refuses a later one.
const Format = 2

// migrations[i] takes the state from format i+1 to the next. A released one never changes.
var migrations = [Format - 1]func(*Ledger){toFormat2}

// Outdated reports whether the state is an earlier release's. Nothing but Migrate may then be called.
func (l *Ledger) Outdated() bool { return l.Meta.Format < Format || l.Meta.Store < store.Version }

// Migrate brings the state and the store's own tables up to date. It needs [store.Write].
func (l *Ledger) Migrate() error {
	if err := l.Tx.Upgrade(max(l.Meta.Store, 1)); err != nil {
		return err
	}
	for _, migrate := range migrations[max(l.Meta.Format, 1)-1:] {
		migrate(l)
	}
	l.Meta.Format, l.Meta.Store = Format, store.Version
	return l.err
}

// heldInFormat1 is the one reason that format 1 acted on.
var heldInFormat1 = regexp.MustCompile(`(?s)^layer (.*) is held at (\S+); the edit is tried again when that ends$`)

func toFormat2(l *Ledger) {
	l.startAge()
	for range l.state.pairs(keyRevoked) {
		l.Meta.Revoked++
	}
	for c := range l.Conflicts("") {
		l.Breathe()
		c.Cause = reason.Of(&c.Conflict)
		if held := heldInFormat1.FindStringSubmatch(c.Reason); held != nil {
			c.Cause = reason.New(reason.Held, held[1:]...)
		}
		c.Reason, c.Opened = "", c.Mentioned
		// This also indexes a unit's records by their rows.
		l.PutConflict(c)
	}
	// Central is to hear of a unit's upgrade at once.
	if central := l.Peer(0); !l.IsCentral() && central != nil {
		central.Owed = true
		l.PutPeer(central)
	}
}

// ReadsFormat2 reports whether a peer has said, or its invite ensures, that it reads bundles of format 2.
func (p *Peer) ReadsFormat2() bool { return p.Reads >= 2 }

// Retell has central send again, to a unit that has been upgraded, the definitions
// and open conflicts of which its earlier release has dropped a part.
func (l *Ledger) Retell(unit *Peer) {
	l.Begin(0, wire.Position{})
	l.open.Note = "unit " + unit.Name + " was upgraded"
	for _, ly := range l.layers {
		since := func(r wire.Reference) bool { return r.Since != 0 }
		unrelated := func(c wire.Column) bool { return c.Unrelated }
		if ly.Dense || ly.Pointers != nil || slices.ContainsFunc(ly.References, since) || slices.ContainsFunc(ly.Columns, unrelated) {
			ly.Changed = l.open.Seq
		}
		for c := range l.OpenConflicts(ly) {
			if c.Author == unit.ID {
				l.Mention(c)
			}
		}
	}
	l.End(true)
}
