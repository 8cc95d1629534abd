package replica

import (
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/system/zone"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// Format is the version of the state's layout. A release refuses a later one.
const Format = 3

// Outdated reports whether the state is an earlier release's. Nothing but Migrate may then be called.
func (db *DB) Outdated() bool { return db.Meta.Format < Format || db.Meta.Store < store.Version }

// Migrate brings the state and the store's own tables up to date. It needs [store.Write].
func (db *DB) Migrate() error {
	if err := db.Tables.UpgradeStore(max(db.Meta.Store, 1)); err != nil {
		return err
	}
	// Nothing can be read until it is in pages, so that step is the first.
	if db.Meta.Format < 3 {
		db.state.Repage()
		db.reopen()
		db.Conflicts.Respell()
	}
	if db.Meta.Format < 2 {
		toFormat2(db)
	}
	for _, ly := range db.Layers.Synced() {
		if db.Meta.Store < 5 && ly.Origin.Engine != db.Tables.Engine() {
			tables.MarkUnconverted(db.Ledger, ly)
		}
	}
	db.Meta.Migrated(Format, store.Version)
	return db.Err()
}

// heldInFormat1 matches the reason of an edit that waits for a held layer. Format 1 stored reasons as text, and this
// is the only one that it acted on.
var heldInFormat1 = lazy.Regexp(`(?s)^layer (.*) is held at (\S+); the edit is tried again when that ends$`)

// toFormat2 starts the node's age, takes the machine's time zone, counts its revocations, and gives each conflict a
// coded cause in place of its text.
func toFormat2(db *DB) {
	db.StartAge()
	db.Fail(db.Tables.Rules.SetZone(zone.Machine()))
	for range db.state.Pairs(state.KeyRevoked) {
		db.Meta.InviteEnded()
	}
	for c := range db.Conflicts.All("") {
		db.TrimCaches()
		c.Cause = reason.Of(&c.Conflict)
		if held := heldInFormat1().FindStringSubmatch(c.Reason); held != nil {
			c.Cause = reason.New(reason.Held, held[1:]...)
		}
		c.Reason = ""
		c.Opened = c.Mentioned
		// This also indexes a unit's records by their rows.
		db.Conflicts.Put(c)
	}
	// Rows now follow their parents, and more coordinates are converted rightly.
	for _, unit := range db.Peers.All() {
		if db.IsCentral() {
			unit.DoubtPart()
		}
	}
	// Central is to hear of a unit's upgrade at once.
	if central := db.Peers.Get(wire.CentralID); !db.IsCentral() && central != nil {
		central.Owe()
	}
}
