package ledger

import (
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Status is what changes as a layer is synced.
type Status struct {
	// Rows and Sum are the count of the base rows and the sum of their hashes.
	Rows int64  `msgpack:"Rows"`
	Sum  uint64 `msgpack:"Sum"`
	// NextKey is above every key that central has given out; NextFree, above
	// every one that this node has.
	NextKey  int64 `msgpack:"NextKey"`
	NextFree int64 `msgpack:"NextFree"`
	// Reserved is, at central, above every block. Placed is the number that satchel last left
	// the table's counter at, and Sequence names that counter if other tables can share it.
	Reserved int64  `msgpack:"Reserved,omitempty"`
	Placed   int64  `msgpack:"Placed,omitempty"`
	Sequence string `msgpack:"Sequence,omitempty"`
	// Doubted is the age at which a number last moved while an editor may have held it.
	Doubted int64 `msgpack:"Doubted,omitempty"`
	// ForeignSum is a hash of the table's foreign keys, as they were last read.
	ForeignSum uint64 `msgpack:"ForeignSum,omitempty"`
	// Births says that some row has a birth id.
	Births bool `msgpack:"Births"`
	// Added and Changed are the central revisions that made and last altered the definition.
	Added   uint64 `msgpack:"Added"`
	Changed uint64 `msgpack:"Changed"`
	// Held says why the layer waits for a person. Each seal decides anew.
	Held string `msgpack:"Held"`
	// HeldDeletes counts the deleted rows, if those are why.
	HeldDeletes int64 `msgpack:"HeldDeletes,omitempty"`
	// Dependent says that it is held only because some of its edits rest on those of another held layer.
	Dependent bool `msgpack:"Dependent,omitempty"`
	// Unoffered says that central was restored while the layer took nothing, so that the unit has yet
	// to look for what central has lost. AckedThen is the last revision that was acknowledged before.
	Unoffered bool   `msgpack:"Unoffered,omitempty"`
	AckedThen uint64 `msgpack:"AckedThen,omitempty"`
	// Tied names a held layer that shares numbered keys with this one. Neither
	// can be renumbered without the other, so neither takes central's changes.
	Tied string `msgpack:"Tied"`
	// Dropped says that central no longer has the layer.
	Dropped bool `msgpack:"Dropped"`
	// Retired says that the layer is removed, or no longer this unit's.
	Retired bool `msgpack:"Retired"`
	// Shape, if set, is the columns that the table has, and is yet to be changed from.
	Shape []wire.Column `msgpack:"Shape"`
	// Declared is the columns' types in the table, as last accepted.
	Declared []string `msgpack:"Declared"`
	// Unheard says that an admin unit added the layer, and central has not
	// reported it yet. Ordered is the last revision to add it or change its
	// columns. Proposed names the local columns that need no further order.
	Unheard  bool     `msgpack:"Unheard"`
	Ordered  uint64   `msgpack:"Ordered"`
	Proposed []string `msgpack:"Proposed"`
	// StyleSum is a hash of the default style here, and Styled of the last that a definition brought.
	StyleSum uint64 `msgpack:"StyleSum"`
	Styled   uint64 `msgpack:"Styled"`
	// Existing overrides [Meta.Existing].
	Existing string `msgpack:"Existing"`
	// Departures says that some rows are kept only for unacknowledged edits.
	Departures bool `msgpack:"Departures"`
	// Absent says that the table could not be made yet.
	Absent bool `msgpack:"Absent"`
	// Stale says that central's changes were passed over, so only a snapshot will do.
	Stale bool `msgpack:"Stale"`
	// StaleSince is then the last of central's revisions that the layer has.
	StaleSince uint64 `msgpack:"StaleSince,omitempty"`
	// Recheck says that the notes are not to be trusted. Rescan says only that they may miss
	// rows: they still tell a new row from the one that had its number.
	Recheck bool `msgpack:"Recheck"`
	Rescan  bool `msgpack:"Rescan"`
	// Upstream is the count and sum of central's rows as this unit knows them,
	// and Drift that central's own figures differ.
	UpstreamRows int64  `msgpack:"UpstreamRows"`
	UpstreamSum  uint64 `msgpack:"UpstreamSum"`
	Drift        bool   `msgpack:"Drift"`
	// Altered names the columns that this node's own triggers change during an import.
	Altered []string `msgpack:"Altered"`
	// Rounded names the columns in which an editor's rounding was undone.
	Rounded []string `msgpack:"Rounded"`
	// Refused is the database's last objection to a row from central.
	Refused string `msgpack:"Refused"`
	// Locked says that some row is locked.
	Locked bool `msgpack:"Locked"`
	// Waiting says that central turned edits away only because the layer was held, or
	// because of a question about one of its columns, which may since have been answered.
	Waiting bool `msgpack:"Waiting"`
	// Backup is the file in which the rows were saved that the table had before.
	Backup string `msgpack:"Backup"`
	// Loose lists, at central, the foreign keys to tables that are not layers yet.
	Loose []store.ForeignKey `msgpack:"Loose"`
}

// Paused reports whether a unit passes over central's changes to the layer.
func (s *Status) Paused() bool { return s.Frozen() || s.Stale }

// Frozen reports whether a unit cannot take even a snapshot of the layer.
func (s *Status) Frozen() bool { return s.Held != "" || s.Tied != "" || s.Retired }
