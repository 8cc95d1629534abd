package tables

import (
	"errors"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

var (
	errRefused  = errors.New("some rows were refused")
	errDeferred = errors.New("a deferred constraint is broken")
)

// Write is one row that a table is to be given, in local form.
type Write struct {
	Row wire.Row
	// Refusal is the database's objection, if it has refused the row.
	Refusal string
}

var writeCodec = ledger.Codec[Write]{
	Encode: func(w Write) state.Tuple {
		if w.Refusal == "" {
			return state.Tuple{Rows: []wire.Row{w.Row}}
		}
		return state.Tuple{Rows: []wire.Row{w.Row, {wire.TextValue(w.Refusal)}}}
	},
	Decode: func(t state.Tuple) Write {
		if len(t.Rows) == 1 {
			return Write{Row: t.Rows[0]}
		}
		return Write{Row: t.Rows[0], Refusal: t.Rows[1][0].Data}
	},
}

// queue holds writes that wait, as rows in local form, by operation.
type queue [wire.Delete + 1]*ledger.Set[Write]

func newQueue(layers *ledger.Layers) queue {
	return queue{
		wire.Insert: ledger.NewSet(layers, writeCodec),
		wire.Update: ledger.NewSet(layers, writeCodec),
		wire.Delete: ledger.NewSet(layers, writeCodec),
	}
}

// writer finds an order in which a database takes a draft. Constraints are
// meant for the end state, but most are checked at every row.
type writer struct {
	*ledger.Draft
	tables *Tables
	// strict checks deferred constraints after every batch, to find the row to blame.
	strict bool
	// late marks layers whose deletes must wait until rows have moved away from them.
	late map[*ledger.Layer]bool
	// temporaries counts the temporary values used.
	temporaries int64
	// keys is set at central, where a new row may be stored under another key.
	keys *rekeying
}

// Write puts the draft into the tables: all of it, or none. If the database
// refuses rows, it returns them, each with its objection.
func (ts *Tables) Write(d *ledger.Draft) (refused *ledger.Set[Write], err error) {
	for _, strict := range []bool{false, true} {
		refused = ledger.NewSet(ts.Layers, writeCodec)
		w := &writer{Draft: d, tables: ts, strict: strict, late: map[*ledger.Layer]bool{}}
		if ts.IsCentral() {
			w.keys = ts.Keys.newRekeying(d)
			ts.rekeyed = w.keys.stored
		}
		err = ts.Try(func() error { return w.run(refused) })
		if !errors.Is(err, errDeferred) {
			break
		}
	}
	if errors.Is(err, errRefused) {
		spreadRefusals(ts.Ledger, d, refused)
		return refused, nil
	}
	return refused, err
}

// run writes the draft. If some rows cannot go in, it adds them to refused and returns errRefused. It returns
// errDeferred if a deferred constraint is broken at the end. The caller must undo the writes after any error.
func (w *writer) run(refused *ledger.Set[Write]) error {
	plan, late, err := w.plan()
	if err != nil {
		return err
	}
	left, n, err := w.pass(plan)
	if err == nil && n > 0 {
		left, n, err = w.pass(left)
	}
	if err == nil && n > 0 {
		err = w.freeUniqueValues(left, late)
		if err == nil {
			left, n, err = w.drain(left)
		}
	}
	if err == nil && n == 0 {
		left, n, err = w.drain(late)
	}
	if err == nil && n == 0 && w.keys != nil {
		left, n, err = w.drain(w.keys.relinks())
	}
	if err != nil {
		return err
	}
	if n > 0 {
		for _, set := range left[wire.Insert:] {
			for ly, items := range set.All() {
				for _, it := range items {
					refused.Put(ly, it.ID, it.Value)
				}
			}
		}
		return errRefused
	}
	err = w.tables.tx.Savepoint(w.tables.tx.Check)
	if _, ok := errors.AsType[*store.RefusedError](err); ok {
		return errDeferred
	}
	return err
}

// writes returns, for a batch of the draft, what each row's table is to be
// given, in wire form, and how. A nil row needs nothing.
func (w *writer) writes(ly *ledger.Layer, items []ledger.Item[ledger.Edited]) ([]wire.Row, []wire.Op) {
	w.tables.Base.Prefetch(ly, ledger.IDs(items))
	rows := make([]wire.Row, len(items))
	ops := make([]wire.Op, len(items))
	for i, it := range items {
		old := w.tables.Base.Get(ly, it.ID)
		row := it.Value.Row
		there := old.InTable()
		if w.Skips(ly, it.ID) || !ledger.Wanted(ly, old, row) || ly.Same(there, row) {
			continue
		}
		ops[i] = ledger.OpOf(there, row)
		switch ops[i] {
		case wire.Insert:
			rows[i] = row
			if fill, ok := w.Fills().Get(ly, it.ID); ok {
				rows[i] = filled(ly, row, fill)
			}
		case wire.Update:
			rows[i] = ly.KeyOf(there).Patched(ly.Diff(there, row))
		case wire.Delete:
			rows[i] = ly.KeyOf(there)
		}
	}
	return rows, ops
}

// filled returns a new row with the cells that central has worked out. One of its own defaults that is still NULL is
// unset, which leaves it to the table.
func filled(ly *ledger.Layer, row, fill wire.Row) wire.Row {
	row = row.Patched(fill)
	for i, v := range fill {
		if v.Kind == wire.Null && ly.Columns[i].Fill == wire.FillCentral {
			row[i] = wire.Value{}
		}
	}
	return row
}

// plan turns the draft into writes in local form. late holds the deletes that must come after all the others.
func (w *writer) plan() (plan, late queue, err error) {
	ts := w.tables
	// Every claim comes first, since one can change the number of a row already planned.
	hasBirthsOrParents := func(ly *ledger.Layer) bool { return ly.Births || len(ts.Layers.Enforced(ly)) > 0 }
	if slices.ContainsFunc(ts.Layers.Synced(), hasBirthsOrParents) {
		for ly, items := range w.Replaced() {
			rows, ops := w.writes(ly, items)
			for i, row := range rows {
				if ops[i] == wire.Update {
					w.delayDeletes(ly, row)
				}
			}
			if err := ts.numbering.claim(ly, rows); err != nil {
				return plan, late, err
			}
		}
	}
	plan, late = newQueue(ts.Layers), newQueue(ts.Layers)
	for ly, items := range w.Replaced() {
		rows, ops := w.writes(ly, items)
		for i, row := range ts.Numbers.Local(ly, rows...) {
			to := plan
			if ops[i] == wire.Delete && w.late[ly] {
				to = late
			}
			if row != nil {
				to[ops[i]].Put(ly, items[i].ID, Write{Row: row})
			}
		}
	}
	return plan, late, ts.Err()
}

// delayDeletes delays the deletes of every layer that a patch moves a row away
// from, and of those above it, or a cascade would take the row with them.
func (w *writer) delayDeletes(ly *ledger.Layer, patch wire.Row) {
	var delay func(*ledger.Layer)
	delay = func(parent *ledger.Layer) {
		if !w.late[parent] {
			w.late[parent] = true
			for _, k := range w.tables.Layers.Enforced(parent) {
				delay(k.Parent)
			}
		}
	}
	for _, k := range w.tables.Layers.Enforced(ly) {
		if slices.ContainsFunc(k.Columns, func(i int) bool { return patch[i].Kind != wire.Unset && !ly.IsKey(i) }) {
			delay(k.Parent)
		}
	}
}

// pass tries every write of q once: deletes from the children up, which frees
// unique values, then updates and inserts from the parents down. It returns the
// writes that were refused, and their count.
func (w *writer) pass(q queue) (left queue, n int, err error) {
	left = newQueue(w.tables.Layers)
	run := func(ly *ledger.Layer, op wire.Op) {
		for items := range q[op].Batches(ly) {
			if err != nil {
				return
			}
			err = w.attempt(ly, op, items, func(it ledger.Item[Write], reason string) {
				left[op].Put(ly, it.ID, Write{Row: it.Value.Row, Refusal: reason})
				n++
			})
			w.tables.Progress.Add(int64(len(items)))
		}
	}
	for _, ly := range slices.Backward(w.tables.Layers.Synced()) {
		run(ly, wire.Delete)
	}
	for _, ly := range w.tables.Layers.Synced() {
		run(ly, wire.Update)
		run(ly, wire.Insert)
	}
	return left, n, errors.Join(err, w.tables.Err())
}

// drain repeats pass until no write is left, or a pass gets no further than the one before.
func (w *writer) drain(q queue) (queue, int, error) {
	before := -1
	for {
		left, n, err := w.pass(q)
		if err != nil || n == 0 || n == before {
			return left, n, err
		}
		q = left
		before = n
	}
}

// attempt writes the items under one savepoint. If the database objects, it tries each half by itself, and so on. It
// calls refused for each single row that is turned down, with the objection.
func (w *writer) attempt(
	ly *ledger.Layer, op wire.Op, items []ledger.Item[Write], refused func(ledger.Item[Write], string),
) error {
	if len(items) == 0 {
		return nil
	}
	rows := make([]wire.Row, len(items))
	for i, it := range items {
		rows[i] = it.Value.Row
	}
	tx := w.tables.tx
	err := tx.Savepoint(func() (err error) {
		if w.keys != nil {
			rows, err = w.keys.apply(ly, op, rows)
		} else {
			err = tx.Apply(&ly.Layer, op, rows)
		}
		if err != nil || !w.strict {
			return err
		}
		return tx.Check()
	})
	refusal, ok := errors.AsType[*store.RefusedError](err)
	switch {
	case err == nil && op == wire.Insert && w.keys != nil:
		w.keys.note(ly, ledger.IDs(items), rows)
		return nil
	case !ok:
		return err
	case len(items) == 1:
		refused(items[0], refusal.Reason)
		return nil
	}
	if err := w.attempt(ly, op, items[:len(items)/2], refused); err != nil {
		return err
	}
	return w.attempt(ly, op, items[len(items)/2:], refused)
}
