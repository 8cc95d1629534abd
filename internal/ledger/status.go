package ledger

import (
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Status is the stored state of a layer at this node, apart from its definition and its rows. Other packages change it
// through the methods in transitions.go.
type Status struct {
	// Rows counts the layer's rows in the base.
	Rows int64 `msgpack:"Rows"`
	// Recent counts its records that are kept apart, as recent.go explains.
	Recent int64 `msgpack:"Recent,omitempty"`
	// Sum is the sum of their hashes. With Rows, it shows cheaply whether two nodes have the same rows.
	Sum uint64 `msgpack:"Sum"`

	// NextKey is above every number that central has given out, as far as this node knows.
	NextKey int64 `msgpack:"NextKey"`
	// NextFree is above every number that this node has used, so provisional numbers are taken from there.
	NextFree int64 `msgpack:"NextFree"`
	// Reserved is, at central, above every block of numbers that it has reserved for a node.
	Reserved int64 `msgpack:"Reserved,omitempty"`
	// Placed is the number at which satchel last left the table's counter. Those from there on were drawn by editors.
	Placed int64 `msgpack:"Placed,omitempty"`
	// Sequence names the table's counter, if it is of a kind that other tables can share.
	Sequence string `msgpack:"Sequence,omitempty"`
	// NumberMovedAge is the node's age when a row last left a number by which an editor may still know it, or 0 if none has
	// lately.
	NumberMovedAge int64 `msgpack:"Doubted,omitempty"`
	// ForeignSum is a hash of the table's foreign keys as they were last read, to notice when they change.
	ForeignSum uint64 `msgpack:"ForeignSum,omitempty"`
	// RulesSum is, at central, a hash of the table's defaults and constraints as they were last read.
	RulesSum uint64 `msgpack:"RulesSum,omitempty"`
	// Conformed says that a unit's table has been given the defaults and constraints of the definition. Lax says that
	// rows were in the way of some, so that each import tries those again.
	Conformed bool `msgpack:"Conformed,omitempty"`
	Lax       bool `msgpack:"Lax,omitempty"`
	// Constraints are those that the table was last given in full.
	Constraints store.Constraints `msgpack:"Constraints,omitempty"`
	// Zone is the [Meta.Zone] for which the table's times are spelt.
	Zone string `msgpack:"Zone,omitempty"`
	// Unconverted says that the table still has some geometries with an SRID of their own as format 1 wrote them.
	Unconverted bool `msgpack:"Unconverted,omitempty"`
	// Aliased says that central has replaced some row's key, or other values that rows refer to.
	Aliased bool `msgpack:"Aliased,omitempty"`
	// Births says that some row has a birth id. Until then every number is its row's identity, and needs no look-up.
	Births bool `msgpack:"Births"`

	// Added is central's revision that made the definition.
	Added uint64 `msgpack:"Added"`
	// Changed is central's revision that last altered the definition. Central sends it again to a unit that is behind that.
	Changed uint64 `msgpack:"Changed"`

	// Held says why the layer waits for a person, or is empty. Each seal decides anew.
	Held string `msgpack:"Held"`
	// HeldDeletes counts the deleted rows, if those are why it is held.
	HeldDeletes int64 `msgpack:"HeldDeletes,omitempty"`
	// Dependent says that it is held only because some of its edits rest on those of another held layer.
	Dependent bool `msgpack:"Dependent,omitempty"`
	// Apart says that it is held only because a feature cannot be made to fit its neighbour. Its own edits are sealed.
	Apart bool `msgpack:"Apart,omitempty"`
	// Unoffered says that central was restored while the layer took none of its changes, so the unit has yet to look
	// for the rows that central has lost.
	Unoffered bool `msgpack:"Unoffered,omitempty"`
	// AckedThen is, while Unoffered is set, the unit's last revision that central had acknowledged before the restore.
	AckedThen uint64 `msgpack:"AckedThen,omitempty"`
	// NumberedThen is the unit's last revision before it heard of the restore. The plain numbers in the rows mean what they did then.
	NumberedThen uint64 `msgpack:"NumberedThen,omitempty"`
	// OldNotes says that central was restored, and has not sealed the layer since. Its notes may be from the backup.
	OldNotes bool `msgpack:"OldNotes,omitempty"`
	// FirstSealed is central's revision that then sealed those notes. Its edits may be older than what was lost.
	FirstSealed uint64 `msgpack:"FirstSealed,omitempty"`
	// Tied names a held layer that shares numbered keys with this one. Neither can be renumbered without the other, so
	// neither takes central's changes.
	Tied string `msgpack:"Tied"`
	// Dropped says that central's answers no longer report the layer, as after a restore to before it was added.
	Dropped bool `msgpack:"Dropped"`
	// Retired says that the layer is removed, or no longer this unit's. Its definition stays, for the edits and
	// conflicts that name it.
	Retired bool `msgpack:"Retired"`

	// OldColumns is the columns that the table still has, while it is yet to be altered to a new definition. Otherwise it
	// is nil.
	OldColumns []wire.Column `msgpack:"Shape"`
	// Declared is the types of the table's columns as last accepted, to notice when someone alters one.
	Declared []string `msgpack:"Declared"`
	// AwaitsCentral says that this admin unit has added the layer, and central has not reported it yet.
	AwaitsCentral bool `msgpack:"Unheard"`
	// Ordered is this admin unit's last revision to add the layer or change its columns. Central's reports of the
	// layer are out of date until that is acknowledged.
	Ordered uint64 `msgpack:"Ordered"`
	// Proposed names the table's columns that are not the layer's and need no order, because one was given or they are
	// to stay local.
	Proposed []string `msgpack:"Proposed"`
	// StyleSum is a hash of the table's default style as it was last read, to notice when a person saves another.
	StyleSum uint64 `msgpack:"StyleSum"`
	// Styled is a hash of the last style that a definition has brought, so that each is applied once.
	Styled uint64 `msgpack:"Styled"`
	// Existing overrides [Meta.Existing] for this layer.
	Existing string `msgpack:"Existing"`

	// Departures says that some rows have left the unit's part, and are kept only for its unacknowledged edits.
	Departures bool `msgpack:"Departures"`
	// Absent says that the layer has no table yet.
	Absent bool `msgpack:"Absent"`
	// Stale says that the unit has passed over central's changes to the layer, so only a snapshot can bring it up to
	// date.
	Stale bool `msgpack:"Stale"`
	// StaleSince is, while Stale is set, the last of central's revisions that the layer has.
	StaleSince uint64 `msgpack:"StaleSince,omitempty"`
	// Recheck says that the triggers' notes are not to be trusted, so the next seal compares every row.
	Recheck bool `msgpack:"Recheck"`
	// Rescan says only that the notes may miss rows. The next seal compares every row, but still uses the notes to
	// tell a new row from the one that had its number.
	Rescan bool `msgpack:"Rescan"`
	// Retyped names, at central, the columns that have got another type since the last seal.
	Retyped []string `msgpack:"Retyped,omitempty"`

	// UpstreamRows counts central's rows as this unit knows them, that is, without its unacknowledged edits.
	UpstreamRows int64 `msgpack:"UpstreamRows"`
	// UpstreamSum is the sum of those rows' hashes.
	UpstreamSum uint64 `msgpack:"UpstreamSum"`
	// Drift says that central has reported another count or sum, so the unit's copy is not what it should be.
	Drift bool `msgpack:"Drift"`

	// Altered names the columns that this node's own triggers change during an import, for a person to know.
	Altered []string `msgpack:"Altered"`
	// Rounded names the columns in which an editor's rounding was undone, for a person to know.
	Rounded []string `msgpack:"Rounded"`
	// Refused is the database's last objection to a row from central.
	Refused string `msgpack:"Refused"`
	// Locked says that a unit has locked some rows of the table against edits, because they have open conflicts.
	Locked bool `msgpack:"Locked"`
	// Waiting says that central has turned edits away only because the layer was held, or because of a question about
	// one of its columns. They are judged again when that may have ended.
	Waiting bool `msgpack:"Waiting"`
	// Backup is the file with the rows that the table had before the layer replaced them.
	Backup string `msgpack:"Backup"`
	// PendingForeignKeys lists, at central, the foreign keys to tables that are not layers yet. Each becomes a reference when its
	// table is added.
	PendingForeignKeys []store.ForeignKey `msgpack:"Loose"`
}

// Paused reports whether a unit passes over central's changes to the layer.
func (s *Status) Paused() bool { return s.Frozen() || s.Stale }

// Frozen reports whether a unit cannot take even a snapshot of the layer.
func (s *Status) Frozen() bool { return s.Held != "" || s.Tied != "" || s.Retired }
