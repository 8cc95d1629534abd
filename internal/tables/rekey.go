package tables

import (
	"errors"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Keys follows the rows whose keys central replaces: at central as they are stored, and at a unit when it hears of that.
type Keys struct{ *Tables }

// rekeying follows, while central writes a draft, the new rows that are stored under other keys than were sent. The
// rows that refer to those are given the new keys as they are written. All rows here are in local form.
type rekeying struct {
	*Tables
	draft   *ledger.Draft
	aliases *ledger.Translator
	// stored holds, by the draft's identities, a patch with the stored cells.
	stored *ledger.Set[wire.Row]
	// unforeseen says, for each layer that has been asked about, whether only the database can tell its new keys.
	unforeseen map[*ledger.Layer]bool
	// early marks the layers that were written with a stand-in whose row had no key yet.
	early map[*ledger.Layer]bool
	// anyStandIns says that some layer's new rows get stand-ins.
	anyStandIns bool
}

func (ks Keys) newRekeying(d *ledger.Draft) *rekeying {
	aliases := ledger.NewTranslator(ks.Layers)
	// The keys that central has filled are known already, so new rows may refer to each other in a ring.
	for ly, items := range d.Fills().All() {
		targets := ks.Layers.Targets(ly)
		for _, it := range items {
			if sent := ks.Numbers.Local(ly, d.Row(ly, it.ID))[0]; sent != nil {
				filled := sent.Patched(it.Value)
				for _, columns := range ly.Replaced(targets, sent, filled) {
					aliases.Add(ly, columns, sent, filled)
				}
			}
		}
	}
	return &rekeying{
		Tables:      ks.Tables,
		draft:       d,
		aliases:     aliases,
		stored:      ledger.NewSet(ks.Layers, ledger.RowCodec),
		unforeseen:  map[*ledger.Layer]bool{},
		anyStandIns: len(ks.Layers.WithStandIns()) > 0,
		early:       map[*ledger.Layer]bool{},
	}
}

// Rekeyed returns, after central has written a draft, the cells in which new rows were stored with other values than
// the draft has. It covers their keys, and the columns that rows refer to. The cells are in local form.
func (ks Keys) Rekeyed() *ledger.Set[wire.Row] { return ks.rekeyed }

// Find returns a row of the table that has a value in a column, in local form, or nil.
func (ks Keys) Find(ly *ledger.Layer, column int, v wire.Value) (found wire.Row, err error) {
	byColumn := ly.Layer
	byColumn.Key = []int{column}
	byColumn.Numbered = false
	err = ks.tx.Rows(&byColumn, []wire.Row{ly.Spread(wire.Row{v}, byColumn.Key)}, func(rows []wire.Row) error {
		if len(rows) > 0 {
			found = slices.Clone(rows[0])
		}
		return nil
	})
	return found, err
}

// apply writes rows with the keys that their parents have been given. It returns new rows as they were stored.
func (rk *rekeying) apply(ly *ledger.Layer, op wire.Op, rows []wire.Row) ([]wire.Row, error) {
	if op != wire.Delete && !rk.aliases.Empty() {
		for n, row := range rows {
			rows[n] = row.Patched(rk.references(ly, op, row))
		}
	}
	if op != wire.Delete && rk.anyStandIns {
		rk.early[ly] = rk.early[ly] || slices.ContainsFunc(rows, ly.HoldsStandIn)
	}
	if op != wire.Insert {
		return rows, rk.tx.Apply(&ly.Layer, op, rows)
	}
	leftToTable := slices.ContainsFunc(rows, func(row wire.Row) bool { return slices.Contains(row, wire.Value{}) })
	unforeseen, err := rk.isUnforeseen(ly)
	switch {
	case err != nil:
		return nil, err
	case !unforeseen && !leftToTable:
		return rows, rk.tx.Apply(&ly.Layer, op, rows)
	}
	stored, err := rk.tx.Insert(&ly.Layer, rows)
	if err != nil || !ly.Numbered {
		return stored, err
	}
	return stored, rk.keepNumbers(ly, rows, stored)
}

// references returns the cells that must replace those of a row which refer to others.
func (rk *rekeying) references(ly *ledger.Layer, op wire.Op, row wire.Row) wire.Row {
	patch := rk.aliases.References(ly, row)
	for i := range patch {
		if op == wire.Update && ly.IsKey(i) {
			patch[i] = wire.Value{}
		}
	}
	return patch
}

func (rk *rekeying) isUnforeseen(ly *ledger.Layer) (bool, error) {
	unforeseen, known := rk.unforeseen[ly]
	if known || !ly.Usable() {
		return unforeseen, nil
	}
	rewrites, err := ly.Table.Rewrites()
	targets := slices.Concat(rk.Layers.Targets(ly)...)
	rk.unforeseen[ly] = slices.ContainsFunc(rewrites, func(i int) bool { return slices.Contains(targets, i) })
	return rk.unforeseen[ly], err
}

// keepNumbers gives a row its number back if a trigger has drawn another, which may be promised to another unit.
func (rk *rekeying) keepNumbers(ly *ledger.Layer, given, stored []wire.Row) error {
	key := ly.Key[0]
	for n, row := range stored {
		switch {
		case row[key] == given[n][key]:
			continue
		case len(stored) > 1:
			// The writer halves the batch. One row's number may be in another's way.
			return &store.RefusedError{Reason: "a trigger changed the row's number"}
		}
		if err := rk.numbering.renumber(ly, []store.Move{{From: row[key].Num, To: given[n][key].Num}}); err != nil {
			return err
		}
		row[key] = given[n][key]
	}
	return nil
}

// note compares new rows, which are in the table for good, with those of the draft.
func (rk *rekeying) note(ly *ledger.Layer, ids []string, stored []wire.Row) {
	if !rk.unforeseen[ly] && !rk.draft.Fills().Has(ly) && rk.aliases.Empty() {
		return
	}
	targets := rk.Layers.Targets(ly)
	for n, id := range ids {
		sent := rk.Numbers.Local(ly, rk.draft.Row(ly, id))[0]
		replaced := ly.Replaced(targets, sent, stored[n])
		for _, columns := range replaced {
			rk.aliases.Add(ly, columns, sent, stored[n])
		}
		if columns := slices.Concat(replaced...); columns != nil {
			rk.stored.Put(ly, id, ly.Spread(ledger.Pick(stored[n], columns), columns))
		}
	}
}

// relinks returns the updates for rows that may have been written before the rows that they refer to.
func (rk *rekeying) relinks() queue {
	q := newQueue(rk.Layers)
	if rk.aliases.Empty() {
		return q
	}
	for ly, items := range rk.draft.Replaced() {
		later := rk.Layers.Synced()[max(0, slices.Index(rk.Layers.Synced(), ly)):]
		refersAhead := func(k ledger.Link) bool { return slices.Contains(later, k.Parent) && rk.aliases.Has(k.Parent) }
		if !rk.early[ly] && !slices.ContainsFunc(append(rk.Layers.Outbound(ly), rk.Layers.Pointers(ly)...), refersAhead) {
			continue
		}
		for _, it := range items {
			row := rk.Numbers.Local(ly, it.Value.Row)[0]
			patch := rk.references(ly, wire.Update, row)
			if slices.ContainsFunc(patch, func(v wire.Value) bool { return v.Kind != wire.Unset }) {
				stored, _ := rk.stored.Get(ly, it.ID)
				q[wire.Update].Put(ly, it.ID, Write{Row: ly.KeyOf(row.Patched(stored)).Patched(patch)})
			}
		}
	}
	return q
}

// Follow gives a unit's row the values that central has put in place of from, in its table and its base. The rows that
// refer to it follow. The row is changed where it is, so it keeps its feature id and its local columns.
func (ks Keys) Follow(ly *ledger.Layer, columns []int, from, to wire.Row) error {
	old := ly.Spread(from, columns)
	target := ly.IdentityOf(columns, old, columns)
	var ids []string
	if slices.Equal(columns, ly.Key) {
		ids = []string{target}
	} else if at := slices.IndexFunc(ly.Inbound, func(k ledger.Link) bool { return slices.Equal(k.To, columns) }); at >= 0 {
		for found := range ks.Base.Offerers(ly.Inbound[at], []string{target}) {
			ids = append(ids, ledger.MatchIDs(found)...)
		}
	}
	for _, id := range ids {
		if row := ks.Base.Get(ly, id).Row; row != nil && ly.IdentityOf(columns, row, columns) == target {
			return ks.move(ly, id, ly.Spread(to, columns))
		}
	}
	return nil
}

// move patches one row, and then those that refer to it. A row that cannot be changed here is left to the replay,
// which deletes it and inserts it again.
func (ks Keys) move(ly *ledger.Layer, id string, patch wire.Row) error {
	rec := ks.Base.Get(ly, id)
	if rec.Row == nil || rec.IsOtherVersion() || ly.Paused() || !ly.Usable() {
		return nil
	}
	moved := rec.Row.Patched(patch)
	to := ly.Identity(moved)
	if slices.Equal(moved, rec.Row) || to != id && ks.Base.Get(ly, to).InTable() != nil {
		return nil
	}
	if pinned, err := ks.isPinned(ly, rec.Row); pinned || err != nil {
		return err
	}
	local := ks.Numbers.Local(ly, ly.KeyOf(rec.InTable()), patch)
	err := ks.tx.Savepoint(func() error { return ks.tx.Rekey(&ly.Layer, local[0], local[1]) })
	if errors.As(err, new(*store.RefusedError)) {
		return nil
	}
	if err != nil {
		return err
	}
	ks.Move(ly, id, patch)
	for _, k := range slices.Concat(ly.Inbound, ly.Pointed) {
		cells := ledger.Pick(moved, k.To)
		if slices.Equal(cells, ledger.Pick(rec.Row, k.To)) {
			continue
		}
		for children := range ks.Base.Referrers(k, []string{k.Offers(rec.Row)}) {
			for _, child := range children {
				if err := ks.move(k.Child, child.ID, k.Child.Spread(cells, k.Columns)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// isPinned reports whether a foreign key ties a row to one in a paused layer, which could not follow it.
func (ks Keys) isPinned(ly *ledger.Layer, row wire.Row) (bool, error) {
	for _, k := range slices.Concat(ly.Inbound, ly.Pointed) {
		if !k.Declared || !k.Child.Paused() || !k.Child.Usable() {
			continue
		}
		last := len(k.To) - 1
		child, err := ks.Find(k.Child, k.Columns[last], ks.Numbers.Local(ly, row)[0][k.To[last]])
		if child != nil || err != nil {
			return true, err
		}
	}
	return false, nil
}
