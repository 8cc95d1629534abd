package tables

import (
	"fmt"
	"math"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Numbering gives rows their numbers, and moves those in the tables when it has to.
type Numbering struct {
	*ledger.Ledger
	state  *state.State
	tables *Tables
	blocks *Blocks
	// held reads the notes of held layers, once those are needed.
	held *scan
}

// Assign makes keys[i] the final number of births[i]. Rows that have other numbers move, and rows that sit on those
// numbers move out of the way. It returns how many of the births moved.
func (nb *Numbering) Assign(ly *ledger.Layer, births []wire.Value, keys []int64) (moved int, err error) {
	nb.Numbers.PrefetchOwners(ly, births, keys)
	var taken, present []int64
	for i, b := range births {
		h := nb.Numbers.Holder(ly, keys[i])
		if h.Final.Kind == wire.Birth && h.Final != b {
			// Only a central restored from a backup gives a number out twice.
			nb.Numbers.SetNumber(ly, h.Final, keys[i], false)
			nb.Numbers.SetHolder(ly, keys[i], ledger.Holder{Now: h.Now})
		}
		if h.Now.Kind == wire.Birth && h.Now != b {
			taken = append(taken, keys[i])
		}
		if n := nb.Numbers.Lookup(ly, b); n.Known {
			present = append(present, n.Key)
		}
		ly.NumberedUpTo(store.After(keys[i]))
	}
	nb.Numbers.PrefetchOwners(ly, nil, present)
	if err := nb.evict(ly, taken); err != nil {
		return 0, err
	}
	var moves []store.Move
	// A deleted row gets its number back from the one that sat on it, but no row in the tables has it then.
	left := map[int64]bool{}
	for i, b := range births {
		n := nb.Numbers.Lookup(ly, b)
		if n.Known && n.Key != keys[i] {
			wasInTables := nb.Numbers.Vacate(ly, b, n.Key)
			if wasInTables && !left[n.Key] {
				moves = append(moves, store.Move{From: n.Key, To: keys[i]})
				left[n.Key] = true
				nb.noteVacated(ly, b, n.Key)
			}
		}
		final := ledger.Number{Key: keys[i], Known: true, Final: true}
		holder := ledger.Holder{Now: b, Final: b}
		if n != final || nb.Numbers.Holder(ly, keys[i]) != holder {
			nb.Numbers.SetNumber(ly, b, keys[i], true)
			nb.Numbers.SetHolder(ly, keys[i], holder)
		}
	}
	return len(moves), nb.renumber(ly, moves)
}

// Leave moves the rows that have any of these numbers only provisionally to others.
func (nb *Numbering) Leave(ly *ledger.Layer, keys []int64) error {
	nb.Numbers.PrefetchOwners(ly, nil, keys)
	return nb.evict(ly, slices.DeleteFunc(keys, func(key int64) bool {
		holder := nb.Numbers.Holder(ly, key)
		return holder.Now.Kind != wire.Birth || holder.Now == holder.Final
	}))
}

// evict gives fresh provisional numbers to the births that sit on keys.
func (nb *Numbering) evict(ly *ledger.Layer, keys []int64) error {
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	if len(keys) == 0 {
		return nil
	}
	free, err := nb.free(ly, len(keys))
	if err != nil {
		return err
	}
	moves := make([]store.Move, len(keys))
	for i, key := range keys {
		moves[i] = store.Move{From: key, To: free[i]}
		birth := nb.Numbers.Holder(ly, key).Now
		nb.Numbers.Vacate(ly, birth, key)
		nb.Numbers.SetNumber(ly, birth, moves[i].To, false)
		nb.Numbers.SetHolder(ly, moves[i].To, ledger.Holder{Now: birth})
		nb.noteVacated(ly, birth, key)
		nb.Moves.NoteProvisional(ly, birth, moves[i])
	}
	return nb.renumber(ly, moves)
}

// claim makes sure that each identity in rows, which are about to be written,
// has a number that means it and nothing else in the tables.
func (nb *Numbering) claim(ly *ledger.Layer, rows []wire.Row) (err error) {
	nb.Numbers.Prefetch(ly, nb.Numbers.Local(ly, rows...))
	taken := map[*ledger.Layer][]int64{}
	nb.Numbers.Numbered(ly, rows, func(of *ledger.Layer, cell *wire.Value) {
		n := ledger.Number{Key: cell.Num, Known: true, Final: true}
		if cell.Kind == wire.Birth {
			n = nb.Numbers.Lookup(of, *cell)
		} else if cell.Kind != wire.Int {
			return
		}
		h := nb.Numbers.Holder(of, n.Key)
		switch {
		case n.Known && h.Now == *cell || err != nil:
			// The number means this row already, or an earlier cell has failed.
		case !n.Final:
			var free []int64
			free, err = nb.free(of, 1)
			if err == nil {
				nb.Numbers.Occupy(of, *cell, free[0])
				nb.Moves.NoteProvisional(of, *cell, store.Move{From: ledger.NoProposal, To: free[0]})
			}
		case h.Now != h.Final:
			taken[of] = append(taken[of], n.Key)
		}
	})
	for _, of := range nb.Layers.Synced() {
		if err == nil {
			err = nb.evict(of, taken[of])
		}
	}
	return err
}

// keyLimits keep a stray huge number from using up a layer's keys for everyone.
var keyLimits = map[wire.Type]int64{wire.TypeInt16: 1 << 14, wire.TypeInt32: 1 << 30}

// NumberBirths gives, at central, a final number to each birth in the set that has
// none: the one that it was born with if that was never used and is in no other
// node's block, else a free one.
func (nb *Numbering) NumberBirths(births *ledger.Set[ledger.Birth], by ledger.Vantage) error {
	// Those that can keep their number go first, so that no other takes it.
	for ly, items := range births.All() {
		chosen, keys := nb.keepProposed(ly, nb.unnumbered(ly, items), by)
		if _, err := nb.Assign(ly, chosen, keys); err != nil {
			return err
		}
	}
	for ly, items := range births.All() {
		rest := nb.unnumbered(ly, items)
		keys, err := nb.free(ly, len(rest))
		if err != nil {
			return err
		}
		if _, err := nb.Assign(ly, rest, keys); err != nil {
			return err
		}
		nb.noteTenures(ly, items, by)
	}
	return nb.Err()
}

// unnumbered returns the ids of the births that have no final number yet.
func (nb *Numbering) unnumbered(ly *ledger.Layer, births []ledger.Item[ledger.Birth]) []wire.Value {
	ids := make([]wire.Value, len(births))
	for i, it := range births {
		ids[i] = it.Value.ID
	}
	nb.Numbers.PrefetchOwners(ly, ids, nil)
	return slices.DeleteFunc(ids, func(b wire.Value) bool { return nb.Numbers.Lookup(ly, b).Final })
}

// noteTenures records, for each birth that did not keep its number, that its author knows it by the old one.
// That includes those that had a final number before: another copy of the unit's database may have brought them first.
func (nb *Numbering) noteTenures(ly *ledger.Layer, births []ledger.Item[ledger.Birth], by ledger.Vantage) {
	returned := map[wire.Value]bool{}
	for _, it := range births {
		if it.Value.Returned {
			returned[it.Value.ID] = true
		}
	}
	for _, it := range births {
		b := it.Value.ID
		if nb.Numbers.Lookup(ly, b).Key != b.Num && b.Num < ledger.NoProposal && !returned[b] {
			t := ledger.Tenure{Birth: b, From: by.Revision, FromID: by.ID, Until: ledger.Forever, Told: nb.Log.Open().Seq}
			nb.Moves.AddTenure(by.Author, ly, b.Num, t)
		}
	}
}

// keepProposed returns the births that can keep the numbers that their author proposes, and those numbers.
func (nb *Numbering) keepProposed(
	ly *ledger.Layer, births []wire.Value, by ledger.Vantage,
) (chosen []wire.Value, keys []int64) {
	limit, ok := keyLimits[ly.Columns[ly.Key[0]].Type]
	if !ok {
		limit = ledger.NoProposal
	}
	limit = min(max(limit, nb.blocks.aboveBlocks(ly)+limit/1024), ledger.NoProposal)
	reserved := nb.blocks.othersBlocks(ly, by.Author)
	proposals := make([]int64, len(births))
	for i, b := range births {
		proposals[i] = b.Num
		if key, ok := nb.Moves.Proposal(ly, b); ok {
			proposals[i] = key
		}
	}
	used := nb.used(ly, proposals)
	for i, b := range births {
		key := proposals[i]
		h := nb.Numbers.Holder(ly, key)
		if used[key] {
			continue
		}
		if h.Now == b || h.Now.Kind == wire.Unset && key < limit && !inBlocks(reserved, key) {
			used[key] = true
			chosen = append(chosen, b)
			keys = append(keys, key)
		}
	}
	nb.blocks.noteUsed(ly, by.Author, keys)
	return chosen, keys
}

// used finds the keys that a row of the layer's series has had, or that an orphan refers to.
func (nb *Numbering) used(ly *ledger.Layer, keys []int64) map[int64]bool {
	used := map[int64]bool{}
	for _, o := range nb.blocks.series(ly) {
		nb.Numbers.FindUsed(o, keys, used)
		if nb.IsCentral() && o.Held != "" && !o.Absent {
			nb.findUnsealed(o, keys, used)
		}
	}
	return used
}

// findUnsealed marks in used those of the keys that a held layer's unsealed rows may have. A unit's row must not
// keep such a number even if it has to wait, or the rows that refer to it would be joined to central's own.
func (nb *Numbering) findUnsealed(ly *ledger.Layer, keys []int64, used map[int64]bool) {
	if nb.held == nil {
		nb.held = nb.tables.newScan(asEdits)
	}
	for _, number := range keys {
		key := make(wire.Row, len(ly.Columns))
		key[ly.Key[0]] = wire.IntValue(number)
		used[number] = used[number] || nb.held.heldStamps(ly, key) != nil || ly.LacksNotes() && nb.held.hasRow(ly, key)
	}
}

// free returns n numbers that nothing here has had, or refers to.
func (nb *Numbering) free(ly *ledger.Layer, n int) (keys []int64, err error) {
	for len(keys) < n && nb.Err() == nil {
		first := nb.blocks.aboveBlocks(ly)
		if ly.Usable() {
			first, err = nb.tables.tx.Advance(&ly.Layer, first)
			if err != nil {
				return nil, err
			}
		}
		if first > math.MaxInt64-int64(n) {
			return nil, fmt.Errorf("layer %s has run out of keys", ly.Name)
		}
		candidates := make([]int64, n-len(keys))
		for i := range candidates {
			candidates[i] = first + int64(i)
		}
		ly.DrawnUpTo(first + int64(len(candidates)))
		used := nb.used(ly, candidates)
		keys = append(keys, slices.DeleteFunc(candidates, func(k int64) bool { return used[k] })...)
	}
	return keys, nb.Err()
}

// Advance moves each table's counter to where this node's new rows are to be numbered from.
func (nb *Numbering) Advance() error {
	for _, ly := range nb.Layers.Synced() {
		if !ly.Numbered || !ly.Usable() {
			continue
		}
		if _, err := nb.tables.tx.Advance(&ly.Layer, max(ly.NextKey, ly.NextFree)); err != nil {
			return err
		}
		if nb.IsCentral() {
			if err := nb.blocks.placeOwnCounter(ly); err != nil {
				return err
			}
		}
	}
	return nil
}

// renumber changes numbers in the tables. The base is in wire form, and stays as it is.
func (nb *Numbering) renumber(of *ledger.Layer, moves []store.Move) error {
	if len(moves) == 0 {
		return nil
	}
	if nb.Level != store.Write {
		return store.ErrNeedsWrite
	}
	if err := nb.checkHeldSuspects(of); err != nil {
		return err
	}
	var holders []store.Holder
	for _, ly := range nb.Layers.Synced() {
		for i, c := range ly.Columns {
			if c.Numbers != of.ID {
				continue
			}
			if ly.Held != "" && !ly.Usable() && !ly.Absent && !ly.Dropped {
				const why = "a new row needs another key, and %s, which refers to it, is held; release that"
				return hold(of, fmt.Sprintf(why, ly.Name))
			}
			if ly.Usable() {
				holders = append(holders, store.Holder{Layer: &ly.Layer, Column: i})
				// A held layer's notes wait, and would name the old numbers.
				if ly.Held != "" {
					ly.DistrustNotes()
				}
			}
		}
	}
	nb.Conflicts.MarkChanged()
	return nb.tables.tx.Renumber(&of.Layer, holders, moves)
}

// PostponedError says why an answer cannot be applied yet.
type PostponedError struct{ Reason string }

func (e *PostponedError) Error() string { return e.Reason }

// keepsOldNumbers reports whether a layer takes no changes now, and has rows with numbers that an answer may move: edits
// that are unsealed or were unacknowledged, or any row after a restore of central. Only a person's release can end that.
func (nb *Numbering) keepsOldNumbers(ly *ledger.Layer) bool {
	if !ly.Frozen() || ly.Absent || ly.Dropped {
		return false
	}
	return ly.Unoffered || nb.Upstream.HasEdits(ly) || nb.tables.HoldsBack(ly)
}

// checkHeldSuspects keeps a unit's numbers from moving while a held layer may have
// them in a suspect column. Its rows would then be joined to the wrong ones.
func (nb *Numbering) checkHeldSuspects(parent *ledger.Layer) error {
	for _, ly := range nb.Layers.Synced() {
		if nb.IsCentral() || !nb.keepsOldNumbers(ly) {
			continue
		}
		for i, c := range ly.Columns {
			if !ly.Unexplained(i) {
				continue
			}
			mayRefer := ledger.NamesLayer(c.Name, ly, parent) ||
				ledger.IsWhole(&c) && nb.Suspects.IsSuspect(ly, i, wire.IntValue(1), parent)
			if mayRefer {
				const why = "new rows of %s need other numbers, and the column %s of %s, which is held, " +
					"may refer to them; release that layer, and run this again"
				name := ly.Name
				if ly.Held == "" {
					name += ", paused with " + ly.Tied
				}
				return &PostponedError{Reason: fmt.Sprintf(why, parent.Name, c.Name, name)}
			}
		}
	}
	return nil
}

// noteVacated records that a row has left a number, and puts that in doubt if an editor can have seen the row there.
func (nb *Numbering) noteVacated(ly *ledger.Layer, birth wire.Value, number int64) {
	wasSeen := nb.Moves.NoteVacated(ly, birth, number)
	if wasSeen {
		nb.doubtNumber(ly, number)
	}
}
