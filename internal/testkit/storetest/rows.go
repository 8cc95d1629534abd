package storetest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

func notes(f *fixture) {
	l := f.trees()
	visits := f.visits(l, false, "")
	equal(f, "notes of a first load", f.takeNotes(l), "")
	f.edit(`UPDATE trees SET height = 11 WHERE fid = 1; UPDATE trees SET height = 12 WHERE fid = 1;
		DELETE FROM trees WHERE fid = 2; INSERT INTO trees VALUES (2, 'fir', 1);
		UPDATE trees SET fid = 9 WHERE fid = 3; INSERT INTO trees VALUES (7, 'yew', 1); DELETE FROM visits`)
	f.is(f.try(store.Seal, func(tx store.Tx) error {
		f.must(tx.Notes(l, func([]store.Note) error { return nil }))
		return errUndo
	}), errUndo)
	f.is(f.try(store.Seal, func(tx store.Tx) error {
		return tx.Notes(l, func([]store.Note) error { return errUndo })
	}), errUndo)
	equal(f, "notes", f.takeNotes(l), "1; 2 deleted; 3 deleted; 7; 9 rekeyed")
	equal(f, "notes again", f.takeNotes(l), "")
	equal(f, "another layer's notes", f.takeNotes(visits), "1 deleted")
	f.edit("BEGIN; DELETE FROM trees; ROLLBACK")
	equal(f, "notes of an undone edit", f.takeNotes(l), "")
}

func compositeKeys(f *fixture) {
	f.edit(`CREATE TABLE plots (zone TEXT NOT NULL, owner TEXT, n INTEGER NOT NULL, PRIMARY KEY (zone, n));
		INSERT INTO plots VALUES ('a,"b', 'x', 1), ('a,"b', 'y', 2), ('c', 'z', 1)`)
	l := &f.described("plots").Layer
	l.ID = 1
	same(f, "key", l.Key, 0, 2)
	f.track(l, open)
	first := []wire.Row{{text(`a,"b`), unset, num(1)}}
	equal(f, "by key", spellAll(f.rows(l, first)), `a,"b|x|1`)
	f.do(store.Write, func(tx store.Tx) error { return tx.Lock(l, first) })
	f.editRefused("DELETE FROM plots WHERE owner = 'x'", open.Locked)
	f.edit("UPDATE plots SET owner = 'w' WHERE n = 2; UPDATE plots SET zone = 'C' WHERE zone = 'c'")
	equal(f, "notes", f.takeNotes(l), `C|1 rekeyed; a,"b|2; c|1 deleted`)
	f.do(store.Write, func(tx store.Tx) error { return tx.Apply(l, wire.Delete, first) })
	f.holds(l, `C|z|1; a,"b|w|2`)
}

// batches also has the callbacks use the transaction, as a seal does.
func batches(f *fixture) {
	const total = 2*store.BatchRows + 1
	l := foreignLayer(1, "many", wire.Column{Name: "n", Type: wire.TypeInt64})
	var all []wire.Row
	for i := range int64(total) {
		all = append(all, wire.Row{num(i + 1), num(0)})
	}
	f.load(l, nil, all...)
	f.edit("UPDATE many SET n = fid")
	f.do(store.Seal, func(tx store.Tx) error {
		seen := map[int64]int{}
		count := func(rows []wire.Row) error {
			equal(f, "a batch is neither empty nor too long", len(rows) > 0 && len(rows) <= store.BatchRows, true)
			for _, r := range rows {
				seen[r[1].Num]++
			}
			return put(tx, pair("last", spell(rows[0])))
		}
		f.must(tx.Notes(l, func(batch []store.Note) error {
			equal(f, "a batch of notes is not too long", len(batch) <= store.BatchRows, true)
			noted := make([]wire.Row, len(batch))
			for i, n := range batch {
				noted[i] = n.Key
			}
			return tx.Rows(l, noted, count)
		}))
		f.must(tx.Rows(l, nil, count))
		for i := range int64(total) {
			equal(f, fmt.Sprint("sightings of row ", i+1), seen[i+1], 2)
		}
		return nil
	})
	equal(f, "by key", spellAll(f.rows(l, keys(l, 7, total+1, 2))), "2|2; 7|7")
	equal(f, "rows of no keys", len(f.rows(l, []wire.Row{})), 0)
	f.is(f.try(store.Read, func(tx store.Tx) error { return tx.Rows(l, nil, func([]wire.Row) error { return errUndo }) }), errUndo)
}

func lostTriggers(f *fixture) {
	l := f.trees()
	f.must(f.db.DropTriggers("trees"))
	var capture store.Capture
	track := func(tx store.Tx) error {
		table, err := tx.Track(l, open)
		capture = table.Capture
		return err
	}
	err := f.try(store.Seal, track)
	if errors.Is(err, store.ErrNeedsWrite) {
		err = f.try(store.Write, track)
	}
	f.must(err)
	equal(f, "capture", capture, store.Gone)
	f.do(store.Seal, track)
	equal(f, "capture once mended", capture, store.Intact)
	f.edit("DELETE FROM trees WHERE fid = 1")
	equal(f, "notes", f.takeNotes(l), "1 deleted")
}

func apply(f *fixture) {
	l := f.trees()
	visits := f.visits(l, true, wire.Cascade)
	f.do(store.Write, func(tx store.Tx) error {
		f.must(tx.Attribute("north"))
		f.must(tx.Apply(l, wire.Insert, []wire.Row{tree(4, "yew", 40), {num(5), text("fir"), null}}))
		f.must(tx.Apply(l, wire.Update, []wire.Row{{num(2), text("box"), unset}, {num(3), unset, null}, {num(4), text("bay"), unset}}))
		f.must(tx.Apply(l, wire.Delete, keys(l, 1)))
		// The cascade has taken this row already.
		f.must(tx.Apply(visits, wire.Delete, keys(visits, 1)))
		return tx.Check()
	})
	f.holds(l, "2|box|20; 3|elm|NULL; 4|bay|40; 5|fir|NULL")
	f.holds(visits, "")
	equal(f, "notes of a cascade", f.takeNotes(visits), "1 deleted")
}

func (f *fixture) isRefused(what string, err error) {
	f.Helper()
	if e, ok := errors.AsType[*store.RefusedError](err); !ok || e.Reason == "" {
		f.Fatalf("%s: got error %v, want a RefusedError with a reason", what, err)
	}
}

func refusals(f *fixture) {
	l := f.trees()
	f.do(store.Write, func(tx store.Tx) error {
		for _, c := range []struct {
			what      string
			op        wire.Op
			good, bad wire.Row
		}{
			{what: "a key that is taken", op: wire.Insert, good: tree(8, "fir", 1), bad: tree(1, "yew", 1)},
			{what: "a unique value that is taken", op: wire.Insert, good: tree(8, "fir", 1), bad: tree(9, "oak", 1)},
			{what: "no required value", op: wire.Insert, good: tree(8, "fir", 1), bad: wire.Row{num(9), null, null}},
			{what: "a change to a taken value", op: wire.Update, good: tree(1, "oak", 1), bad: tree(2, "elm", 1)},
			{what: "a change to no value", op: wire.Update, good: tree(1, "oak", 1), bad: wire.Row{num(2), null, unset}},
			{what: "a change of a missing row", op: wire.Update, good: tree(1, "oak", 1), bad: tree(9, "yew", 1)},
		} {
			for _, rows := range [][]wire.Row{{c.bad}, {c.good, c.bad}} {
				f.isRefused(c.what, tx.Savepoint(func() error { return tx.Apply(l, c.op, rows) }))
			}
		}
		return tx.Apply(l, wire.Insert, []wire.Row{tree(4, "yew", 40)})
	})
	f.holds(l, threeTrees+"; 4|yew|40")
}

func check(f *fixture) {
	l := f.trees()
	visits := f.visits(l, true, "")
	f.do(store.Write, func(tx store.Tx) error {
		early := []wire.Row{{num(2), num(4)}}
		f.isRefused("an orphan", tx.Savepoint(func() error {
			f.must(tx.Apply(visits, wire.Insert, early))
			return tx.Check()
		}))
		f.isRefused("deleting a parent", tx.Savepoint(func() error {
			f.must(tx.Apply(l, wire.Delete, keys(l, 1)))
			return tx.Check()
		}))
		f.must(tx.Check())
		// A check leaves the constraints deferred.
		f.must(tx.Apply(visits, wire.Insert, early))
		f.must(tx.Apply(l, wire.Insert, []wire.Row{tree(4, "yew", 40)}))
		return tx.Check()
	})
	f.holds(visits, "1|1; 2|4")
}

func renumber(f *fixture) {
	l := f.trees()
	visits := f.visits(l, false, "")
	f.edit("CREATE TABLE private (id INTEGER PRIMARY KEY, tree INTEGER REFERENCES trees (fid)); " +
		"INSERT INTO private VALUES (1, 1), (2, 2), (3, 3), (4, NULL)")
	f.track(l, store.Guard{All: "no edits"})
	f.do(store.Write, func(tx store.Tx) error {
		return tx.Renumber(l, []store.Holder{{Layer: visits, Column: 1}}, []store.Move{{From: 1, To: 11}, {From: 3, To: 13}})
	})
	f.holds(l, "2|ash|20; 11|oak|10; 13|elm|30")
	f.holds(visits, "1|11")
	private := &f.described("private").Layer
	private.ID = 5
	f.track(private, open)
	f.holds(private, "1|11; 2|2; 3|13; 4|NULL")
}

func advance(f *fixture) {
	l := f.trees()
	to := func(next int64) (free int64) {
		f.do(store.Write, func(tx store.Tx) (err error) {
			free, err = tx.Advance(l, next)
			return err
		})
		return free
	}
	equal(f, "above the rows", to(1), 4)
	equal(f, "as asked", to(100), 100)
	equal(f, "never back", to(50), 100)
	f.edit("INSERT INTO trees (name) VALUES ('yew')")
	f.holds(l, threeTrees+"; 100|yew|NULL")
	f.edit("DELETE FROM trees WHERE fid = 100")
	equal(f, "above a deleted row", to(1), 101)
}

var changesOfTree1 = []string{
	"UPDATE trees SET height = 0 WHERE fid = 1",
	"UPDATE trees SET fid = 9 WHERE fid = 1",
	"DELETE FROM trees WHERE fid = 1",
	"DELETE FROM trees",
}

func guard(f *fixture) {
	l := f.trees()
	closed := store.Guard{All: "central's copy is 100% locked"}
	equal(f, "capture under a new guard", f.track(l, closed).Capture == store.Gone, false)
	f.do(store.Write, func(tx store.Tx) error { return tx.Apply(l, wire.Delete, keys(l, 3)) })
	for _, sql := range append(slices.Clone(changesOfTree1), "INSERT INTO trees VALUES (9, 'yew', 1)") {
		f.editRefused(sql, closed.All)
	}
	f.track(l, open)
	f.edit("DELETE FROM trees WHERE fid = 2")
	f.holds(l, "1|oak|10")
}

func locks(f *fixture) {
	l := f.trees()
	visits := f.visits(l, false, "")
	lock := func(l *wire.Layer, keys []wire.Row) {
		f.do(store.Write, func(tx store.Tx) error { return tx.Lock(l, keys) })
	}
	lock(l, keys(l, 1))
	lock(l, keys(l, 2, 8))
	lock(l, []wire.Row{})
	lock(visits, nil)
	for _, sql := range append(slices.Clone(changesOfTree1), "DELETE FROM trees WHERE fid = 2", "INSERT INTO trees VALUES (8, 'yew', 1)") {
		f.editRefused(sql, open.Locked)
	}
	f.edit("UPDATE trees SET height = 31 WHERE fid = 3; DELETE FROM visits")
	f.do(store.Write, func(tx store.Tx) error { return tx.Apply(l, wire.Update, []wire.Row{tree(1, "oak", 11)}) })
	lock(l, nil)
	f.edit("DELETE FROM trees WHERE fid = 2")
	f.holds(l, "1|oak|11; 3|elm|31")
}

func writeExcludesEditors(f *fixture) {
	l := f.trees()
	const sql = "UPDATE trees SET height = height + 1 WHERE fid = 1"
	f.do(store.Write, func(store.Tx) error {
		f.editRefused(sql, "lock")
		return nil
	})
	f.edit(sql)
	f.holds(l, "1|oak|11; 2|ash|20; 3|elm|30")
}
