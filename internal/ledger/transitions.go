package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/store"
)

// These are the ways in which a layer's status changes from outside the ledger.

// Hold makes the layer wait for a person.
func (s *Status) Hold(why string) { s.Held = why }

// HoldEdits is Hold for edits that look like an accident. deletes counts the
// deleted rows, if those are why, and dependent says that the layer only waits for another.
func (s *Status) HoldEdits(why string, deletes int64, dependent bool) {
	s.Held = why
	s.HeldDeletes = deletes
	s.Dependent = dependent
	s.Apart = false
}

// HoldApart makes the layer wait for a person, since one of its features cannot be made to fit its neighbour.
func (s *Status) HoldApart(why string) {
	s.HoldEdits(why, 0, false)
	s.Apart = true
}

// Release ends a hold. The next seal decides anew.
func (s *Status) Release() { s.HoldEdits("", 0, false) }

// TieTo names the held layer with which this one must pause, or with "" none.
func (s *Status) TieTo(held string) { s.Tied = held }

// EditsWait records that central has turned edits away which may go in later.
func (s *Status) EditsWait() { s.Waiting = true }

// EditsResumed records that the edits which waited are being judged again.
func (s *Status) EditsResumed() { s.Waiting = false }

// MissChanges records that central's changes were passed over, so that only a snapshot will do.
func (s *Status) MissChanges() { s.Stale = true }

// SnapshotArrived records that the layer is up to date again, unless it cannot take even a snapshot.
func (s *Status) SnapshotArrived() { s.Stale = s.Frozen() }

// HasChangesUpTo records the last of central's revisions that the layer has, before an answer that it may miss.
func (s *Status) HasChangesUpTo(seq uint64) {
	if !s.Stale {
		s.StaleSince = seq
	}
}

// Reported records that central has the layer, and where the unit is to count from.
func (s *Status) Reported(nextKey int64) {
	s.NumberedUpTo(nextKey)
	s.Dropped = false
	s.AwaitsCentral = false
}

// Unreported records that central no longer has the layer.
func (s *Status) Unreported() {
	s.Stale = true
	s.Dropped = true
}

// CompareWith records whether central's count and sum differ from those that the unit takes for central's.
func (s *Status) CompareWith(rows int64, sum uint64) {
	s.Drift = s.UpstreamRows != rows || s.UpstreamSum != sum
}

// OweOffer records that central was restored after it had acknowledged a unit's revisions up to acked.
// The layer's rows have their numbers as of the unit's revision numbered.
func (s *Status) OweOffer(acked, numbered uint64) {
	if !s.Unoffered {
		s.NumberedThen = numbered
	}
	s.Unoffered = true
	s.AckedThen = max(s.AckedThen, acked)
}

// Offered records that the unit has looked for what central has lost.
func (s *Status) Offered() {
	s.Unoffered = false
	s.AckedThen, s.NumberedThen = 0, 0
}

// Restored records that central has noticed its restore.
func (s *Status) Restored() { s.OldNotes = true }

// SealedUpTo records that all of the layer's notes are in central's revisions up to seq.
func (s *Status) SealedUpTo(seq uint64) {
	if s.OldNotes {
		s.OldNotes = false
		s.FirstSealed = seq
	}
}

// Redefined makes central's revision seq send the definition again.
func (s *Status) Redefined(seq uint64) { s.Changed = seq }

// OrderedIn records an admin unit's revision that changes the layer's columns.
func (s *Status) OrderedIn(seq uint64) { s.Ordered = seq }

// AddedHere records an admin unit's revision that adds the layer. Its rows then become edits.
func (s *Status) AddedHere(seq uint64) {
	s.Absent = false
	s.Recheck = true
	s.AwaitsCentral = true
	s.OrderedIn(seq)
}

// Propose names local columns that need no further order.
func (s *Status) Propose(columns ...string) { s.Proposed = slices.Concat(s.Proposed, columns) }

// KeepLocal names all of the columns that need no order, in a table that was there before its layer.
func (s *Status) KeepLocal(columns []string) { s.Proposed = columns }

// AwaitParents records the table's foreign keys that lead to no layer yet.
func (s *Status) AwaitParents(keys []store.ForeignKey) { s.PendingForeignKeys = keys }

// ForeignKeysRead records the hash of the table's foreign keys.
func (s *Status) ForeignKeysRead(sum uint64) { s.ForeignSum = sum }

// StyleRead records the hash of the table's default style.
func (s *Status) StyleRead(sum uint64) { s.StyleSum = sum }

// StyleArrived records the hash of the style that a definition has brought.
func (s *Status) StyleArrived(sum uint64) { s.Styled = sum }

// ChooseForExisting says what is to become of the rows that the table had before the layer.
func (s *Status) ChooseForExisting(choice string) { s.Existing = choice }

// BackedUp records the file in which the table's rows were saved.
func (s *Status) BackedUp(file string) { s.Backup = file }

// TableExists records that the layer has a table, with the columns of its definition.
func (s *Status) TableExists() {
	s.Absent = false
	s.OldColumns = nil
}

// Reshaped records that the table has the columns of the definition. With rescan, any row may differ from the base.
func (s *Status) Reshaped(rescan bool) {
	s.OldColumns = nil
	s.Rescan = s.Rescan || rescan
}

// NoteRetyped names a column of central's whose values a new type may have cut short. The next seal takes those as edits.
func (s *Status) NoteRetyped(column string) { s.Retyped = including(s.Retyped, column) }

// AcceptTypes records the types that the table's columns are declared with. With nil, the next seal accepts any.
func (s *Status) AcceptTypes(declared []string) { s.Declared = declared }

// SetUnconverted records whether the table has geometries that are yet to be converted.
func (s *Status) SetUnconverted(has bool) { s.Unconverted = has }

// DistrustNotes has the next seal compare every row.
func (s *Status) DistrustNotes() { s.Recheck = true }

// Compared records that a seal has read all the rows that it had to.
func (s *Status) Compared() {
	s.Recheck = false
	s.Rescan = false
	s.Retyped = nil
}

// NoteAltered names a column that this node's own triggers change during an import.
func (s *Status) NoteAltered(column string) { s.Altered = including(s.Altered, column) }

// ForgetAltered keeps only the first count of the columns in [Status.Altered].
func (s *Status) ForgetAltered(count int) {
	s.Altered = s.Altered[:count]
	if count == 0 {
		s.Altered = nil
	}
}

// NoteRounded names a column in which an editor's rounding was undone.
func (s *Status) NoteRounded(column string) { s.Rounded = including(s.Rounded, column) }

// NoteRefusal records the database's objection to a row from central.
func (s *Status) NoteRefusal(why string) { s.Refused = why }

// SetLocked records whether any row is locked.
func (s *Status) SetLocked(locked bool) { s.Locked = locked }

// DoubtSince records the age at which a number moved while an editor may have held it, or with 0 that none has lately.
func (s *Status) DoubtSince(age int64) { s.NumberMovedAge = age }

// NoteBirth records that some row has a birth id.
func (s *Status) NoteBirth() { s.Births = true }

// NumberedUpTo records that central has given out the numbers below next.
func (s *Status) NumberedUpTo(next int64) { s.NextKey = max(s.NextKey, next) }

// DrawnUpTo records that this node has taken the numbers below next.
func (s *Status) DrawnUpTo(next int64) { s.NextFree = next }

// ReservedUpTo records, at central, that blocks reach up to next.
func (s *Status) ReservedUpTo(next int64) { s.Reserved = next }

// CounterPlaced records the number at which satchel has left the table's counter.
func (s *Status) CounterPlaced(next int64) { s.Placed = next }

// Inspected records what the store has found of the layer's table in this transaction.
func (ly *Layer) Inspected(table store.Table) { ly.Table = table }

// ForgetTable records that the table cannot be used in this transaction.
func (ly *Layer) ForgetTable() { ly.Table = store.Table{} }

// NoteSequence records which counter the inspected table draws on.
func (ly *Layer) NoteSequence() { ly.Sequence = ly.Table.Sequence }

// including returns names with name in it. It leaves the given list as it is.
func including(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(slices.Clip(names), name)
}

// RulesRead records the hash of the defaults and constraints that central's table has.
func (s *Status) RulesRead(sum uint64) { s.RulesSum = sum }

// Conform records that a unit's table has been given the rules of its definition, or all that its rows allow.
func (ly *Layer) Conform(complete bool) {
	ly.Conformed = true
	ly.Lax = !complete
	if complete {
		ly.Constraints = store.ConstraintsOf(&ly.Layer)
	}
}

// DoubtRules records that a unit's table may no longer have the rules of its definition.
func (s *Status) DoubtRules() { s.Conformed = false }

// SpeltFor records the zone for which the table's times are spelt.
func (s *Status) SpeltFor(zone string) { s.Zone = zone }
