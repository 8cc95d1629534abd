package ledger

import (
	"errors"
	"slices"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

var (
	errRefused  = errors.New("some rows were refused")
	errDeferred = errors.New("a deferred constraint is broken")
)

// queue holds writes that wait, as rows in local form, by operation.
type queue [wire.Delete + 1]*Set

func (l *Ledger) newQueue() queue {
	return queue{wire.Insert: l.NewSet(), wire.Update: l.NewSet(), wire.Delete: l.NewSet()}
}

// writer finds an order in which a database takes a draft. Constraints are
// meant for the end state, but most are checked at every row.
type writer struct {
	*Draft
	// strict checks deferred constraints after every batch, to find the row to blame.
	strict bool
	// late marks layers whose deletes must wait until rows have moved away from them.
	late map[*Layer]bool
	// parked counts the temporary values used.
	parked int64
}

// Write puts the draft into the tables: all of it, or none. If the database
// refuses rows, it returns them, each with its [Reason].
func (d *Draft) Write() (refused *Set, err error) {
	for _, strict := range []bool{false, true} {
		refused = d.l.NewSet()
		w := &writer{Draft: d, strict: strict, late: map[*Layer]bool{}}
		if err = d.l.Try(func() error { return w.run(refused) }); !errors.Is(err, errDeferred) {
			break
		}
	}
	if errors.Is(err, errRefused) {
		return refused, nil
	}
	return refused, err
}

// Reason returns why the database refused a row that Write returned.
func Reason(it Item) string { return it.Rows[1][0].Data }

func (w *writer) run(refused *Set) error {
	plan, late, err := w.plan()
	if err != nil {
		return err
	}
	left, n, err := w.pass(plan)
	if err == nil && n > 0 {
		left, n, err = w.pass(left)
	}
	if err == nil && n > 0 {
		if err = w.park(left, late); err == nil {
			left, n, err = w.drain(left)
		}
	}
	if err == nil && n == 0 {
		left, n, err = w.drain(late)
	}
	if err != nil {
		return err
	}
	if n > 0 {
		for _, set := range left[wire.Insert:] {
			for ly, items := range set.All() {
				for _, it := range items {
					refused.Put(ly, it.ID, it.Tuple)
				}
			}
		}
		return errRefused
	}
	err = w.l.Tx.Savepoint(w.l.Tx.Check)
	if _, ok := errors.AsType[*store.RefusedError](err); ok {
		return errDeferred
	}
	return err
}

// writes returns, for a batch of the draft, what each row's table is to be
// given, in wire form, and how. A nil row needs nothing.
func (w *writer) writes(ly *Layer, items []Item) ([]wire.Row, []wire.Op) {
	w.l.Prefetch(ly, IDs(items))
	rows, ops := make([]wire.Row, len(items)), make([]wire.Op, len(items))
	for i, it := range items {
		old, row := w.l.Record(ly, it.ID), it.Rows[0]
		there := old.InTable()
		if _, skipped := w.skipped.Get(ly, it.ID); skipped || !wanted(ly, old, row) || ly.Same(there, row) {
			continue
		}
		switch ops[i] = opOf(there, row); ops[i] {
		case wire.Insert:
			rows[i] = row
		case wire.Update:
			rows[i] = ly.KeyOf(there).Patched(ly.Diff(there, row))
		case wire.Delete:
			rows[i] = ly.KeyOf(there)
		}
	}
	return rows, ops
}

func (w *writer) plan() (plan, late queue, err error) {
	l := w.l
	// Every claim comes first, since one can change the number of a row already planned.
	if slices.ContainsFunc(l.layers, func(ly *Layer) bool { return ly.Births || len(l.enforced(ly)) > 0 }) {
		for ly, items := range w.rows.All() {
			rows, ops := w.writes(ly, items)
			for i, row := range rows {
				if ops[i] == wire.Update {
					w.noteMove(ly, row)
				}
			}
			if err := l.claim(ly, rows); err != nil {
				return plan, late, err
			}
		}
	}
	plan, late = l.newQueue(), l.newQueue()
	for ly, items := range w.rows.All() {
		rows, ops := w.writes(ly, items)
		for i, row := range l.Local(ly, rows...) {
			to := plan
			if ops[i] == wire.Delete && w.late[ly] {
				to = late
			}
			if row != nil {
				to[ops[i]].Put(ly, items[i].ID, Tuple{Rows: []wire.Row{row}})
			}
		}
	}
	return plan, late, l.err
}

// noteMove delays the deletes of every layer that a patch moves a row away
// from, and of those above it, or a cascade would take the row with them.
func (w *writer) noteMove(ly *Layer, patch wire.Row) {
	var delay func(*Layer)
	delay = func(parent *Layer) {
		if !w.late[parent] {
			w.late[parent] = true
			for _, k := range w.l.enforced(parent) {
				delay(k.Parent)
			}
		}
	}
	for _, k := range w.l.enforced(ly) {
		if slices.ContainsFunc(k.Columns, func(i int) bool { return patch[i].Kind != wire.Unset && !ly.IsKey(i) }) {
			delay(k.Parent)
		}
	}
}

// pass tries every write of q once: deletes from the children up, which frees
// unique values, then updates and inserts from the parents down. It returns what
// was refused.
func (w *writer) pass(q queue) (left queue, n int, err error) {
	left = w.l.newQueue()
	run := func(ly *Layer, op wire.Op) {
		for items := range q[op].Batches(ly) {
			if err != nil {
				return
			}
			err = w.l.attempt(ly, op, items, w.strict, func(it Item, reason string) {
				left[op].Put(ly, it.ID, Tuple{Rows: []wire.Row{it.Rows[0], {wire.TextValue(reason)}}})
				n++
			})
			w.l.Progress.Add(int64(len(items)))
		}
	}
	for _, ly := range slices.Backward(w.l.layers) {
		run(ly, wire.Delete)
	}
	for _, ly := range w.l.layers {
		run(ly, wire.Update)
		run(ly, wire.Insert)
	}
	return left, n, errors.Join(err, w.l.err)
}

// drain repeats pass for as long as that gets anywhere.
func (w *writer) drain(q queue) (queue, int, error) {
	for before := -1; ; {
		left, n, err := w.pass(q)
		if err != nil || n == 0 || n == before {
			return left, n, err
		}
		q, before = left, n
	}
}

// attempt writes the first row of each item under one savepoint, and bisects if
// the database objects.
func (l *Ledger) attempt(ly *Layer, op wire.Op, items []Item, strict bool, refused func(Item, string)) error {
	if len(items) == 0 {
		return nil
	}
	rows := make([]wire.Row, len(items))
	for i, it := range items {
		rows[i] = it.Rows[0]
	}
	err := l.Tx.Savepoint(func() error {
		if err := l.Tx.Apply(&ly.Layer, op, rows); err != nil || !strict {
			return err
		}
		return l.Tx.Check()
	})
	refusal, ok := errors.AsType[*store.RefusedError](err)
	switch {
	case !ok:
		return err
	case len(items) == 1:
		refused(items[0], refusal.Reason)
		return nil
	}
	if err := l.attempt(ly, op, items[:len(items)/2], strict, refused); err != nil {
		return err
	}
	return l.attempt(ly, op, items[len(items)/2:], strict, refused)
}

// Load puts rows of a snapshot straight into a fresh table and its base.
func (l *Ledger) Load(ly *Layer, rows []wire.Row) error {
	l.Breathe()
	if err := l.claim(ly, rows); err != nil {
		return err
	}
	items := make([]Item, len(rows))
	for i, row := range l.Local(ly, rows...) {
		items[i] = Item{ly.Identity(rows[i]), Tuple{Rows: []wire.Row{row}}}
	}
	behind := map[string]bool{}
	err := l.attempt(ly, wire.Insert, items, false, func(it Item, reason string) { behind[it.ID], ly.Refused = true, reason })
	for i, it := range items {
		rec := Record{Row: rows[i]}
		if behind[it.ID] {
			rec.Fit, rec.Mend = Behind, true
		}
		l.store(ly, it.ID, Record{}, rec)
	}
	l.Progress.Add(int64(len(rows)))
	return errors.Join(err, l.err)
}
