package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"

	"github.com/google/uuid"

	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// Conflict is the record of an edit that did not go in: the part that travels, and what only this node keeps.
type Conflict struct {
	// Conflict is the part that travels in a bundle.
	wire.Conflict `msgpack:",inline"`
	// Mentioned is this node's last revision to make, complete or close the record. The record travels with that
	// revision.
	Mentioned uint64 `msgpack:"Mentioned"`
	// Aged is the node's age when the record last changed. Retention counts from there.
	Aged int64 `msgpack:"Aged,omitempty"`
	// Seen is the last of central's revisions that the author had when it made the edit.
	Seen uint64 `msgpack:"Seen,omitempty"`
	// LastSeen is the same for the last of its edits, if the record holds several.
	LastSeen uint64 `msgpack:"LastSeen,omitempty"`
	// Opened is central's revision that made the record. A row that has changed in a later one is no longer as it was
	// judged.
	Opened uint64 `msgpack:"Opened,omitempty"`
	// Retried is the revision in which an edit that had waited was judged again, and rejected for another cause.
	Retried uint64 `msgpack:"Retried,omitempty"`
	// Saves says, at central, which of the author's saves the edit came from, so that it is known if a copy of the
	// database sends it again.
	Saves Saves `msgpack:"Saves,omitempty"`
	// Answered says, at central, that the author's own choice has arrived, so that a repeat of it is ignored.
	Answered bool `msgpack:"Answered,omitempty"`
	// SupersededBy is the author's revision whose edit of the row took the place of this one, or 0.
	SupersededBy uint64 `msgpack:"SupersededBy,omitempty"`
	// Shown is a fingerprint of the rows as a person was last shown them, to tell whether they have changed before a
	// choice is made.
	Shown string `msgpack:"Shown,omitempty"`
	// Parted holds, for a polygon in a group, the edges that its edits changed and no neighbour's did. It is nil if that
	// has not been worked out.
	Parted *[]uint64 `msgpack:"Parted,omitempty"`
	// Agreed says, at a unit, that central's copy has the same rows.
	Agreed bool `msgpack:"Agreed,omitempty"`
	// Withheld says that the record stays at central, since its group has rows that the author does not get.
	Withheld bool `msgpack:"Withheld,omitempty"`
	// Overwritten says that the edit had gone in, and that a late save at central, or a mend, has taken it out again.
	Overwritten bool `msgpack:"Overwritten,omitempty"`
	// SettledIn is the revision that holds the choice which a person has made at this node.
	SettledIn uint64 `msgpack:"SettledIn,omitempty"`
}

// The ways in which a conflict ends.
const (
	// KeptCentral means that central's version stays.
	KeptCentral = "central"
	// KeptUnit means that the unit's version replaces it.
	KeptUnit = "unit"
	// TookColumns means that only some columns are taken from the unit's version.
	TookColumns = "columns"
	// KeptBoth means that the unit's version becomes a new row beside central's.
	KeptBoth = "both"
	// SupersededEdit means that no choice was left to make.
	SupersededEdit = "superseded"
)

// SetVersions sets the record's Base and Unit from the rows before and after its own edit. Over those it lays OverBase
// and OverUnit: the cells from the unit's other edits of the row, and the numbers that have moved.
func (c *Conflict) SetVersions(base, unit wire.Row) {
	over := func(row, cells wire.Row) wire.Row { return row.Patched(cells[:min(len(cells), len(row))]) }
	known := c.Base
	c.Base, c.Unit = over(base, c.OverBase), over(unit, c.OverUnit)
	if c.Added && unit != nil {
		c.Base = nil
	} else if base == nil && known != nil && c.OverBase != nil {
		// OverBase lacks the columns that were added since it was made.
		c.Base = over(known, c.OverBase)
	} else if base == nil {
		c.Base = c.OverBase
	}
}

// LastVantage returns from where the last of the record's edits was made.
func (c *Conflict) LastVantage() Vantage {
	return Vantage{Author: c.Author, Revision: c.Revision.Seq, On: max(c.Seen, c.LastSeen)}
}

// WentInLater reports whether the edit only had to wait for a held layer.
func (c *Conflict) WentInLater() bool { return c.Cause.Code == reason.Held && c.Resolution == KeptUnit }

// Words returns why the edit did not go in, for people.
func (c *Conflict) Words() string {
	if c.Author == wire.CentralID && c.Overwritten {
		return reason.Words(c.Cause) + ", and the unit's side is the edit that was made at central"
	}
	if c.AtCentral {
		return reason.Words(c.Cause) + "; other features may have to change with it, so only central can keep the unit's side"
	}
	return reason.Words(c.Cause)
}

// Outgoing returns the record as it travels.
func (c *Conflict) Outgoing() *wire.Conflict {
	out := c.Conflict
	out.Reason = c.Words()
	return &out
}

// CopyKey returns the key of the row that keeping both versions adds, if the layer's
// kind of key can be made up. It is the same at both ends, so that two such choices make one copy.
func (c *Conflict) CopyKey(ly *Layer) (key wire.Row, ok bool) {
	seed := sha256.Sum256([]byte("copy of " + c.ID))
	at := ly.Key[0]
	key = make(wire.Row, len(ly.Columns))
	switch {
	case ly.Numbered:
		key[at] = wire.Value{Kind: wire.Birth, Data: string(seed[:wire.BirthSize]), Num: NoProposal}
	case len(ly.Key) == 1 && ly.Columns[at].Type == wire.TypeUUID:
		key[at] = wire.TextValue(uuid.Must(uuid.NewRandomFromReader(bytes.NewReader(seed[:]))).String())
	case len(ly.Key) == 1 && ly.TakesStandIn(at):
		key[at] = ly.Columns[at].StandIn(seed)
	default:
		return nil, false
	}
	return key, true
}

// ConflictID names the conflict of one row in one revision.
func ConflictID(revision wire.RevisionID, ly *Layer, id string) string {
	sum := sha256.Sum256([]byte(string(revision[:]) + ly.Prefix + id))
	return hex.EncodeToString(sum[:8])
}

// Key returns a row of the record that holds the key.
func (c *Conflict) Key() wire.Row {
	if c.Unit != nil {
		return c.Unit
	}
	return c.Base
}
