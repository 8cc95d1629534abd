// Package storetest is the suite that every [store.Store] passes.
package storetest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Database is an empty database, with nothing of satchel's in it.
type Database struct {
	Open func() (store.Store, error)
	// Edit runs SQL as an editor would, on a connection of its own that soon
	// gives up waiting for a lock. The suite's SQL suits every engine.
	Edit func(sql string) error
	// DropTriggers removes every trigger of a table.
	DropTriggers func(table string) error
}

// Run tests an engine, with a new database for each case.
func Run(t *testing.T, fresh func(*testing.T) Database) {
	for name, test := range map[string]func(*fixture){
		"Install": install, "State": state, "ScanBatches": scanBatches, "LargePuts": largePuts,
		"Rollback": rollback, "Savepoint": savepoint,
		"Create": create, "Describe": describe, "Values": values, "Geometry": geometry, "Facts": facts, "Unfit": unfit,
		"Notes": notes, "CompositeKeys": compositeKeys, "Batches": batches, "LostTriggers": lostTriggers,
		"Apply": apply, "Refusals": refusals, "Check": check, "Renumber": renumber, "Advance": advance,
		"Guard": guard, "Locks": locks, "WriteExcludesEditors": writeExcludesEditors,
	} {
		t.Run(name, func(t *testing.T) {
			f := &fixture{T: t, db: fresh(t)}
			f.reopen()
			if name != "Install" {
				f.must(f.store.Do(t.Context(), store.Access{Level: store.Write, Install: true}, nothing))
			}
			test(f)
		})
	}
}

// fixture is one case's test, with its database and the store that is open on it.
type fixture struct {
	*testing.T
	db    Database
	store store.Store
}

var (
	errUndo = errors.New("undo this")
	null    = wire.Value{Kind: wire.Null}
	unset   = wire.Value{}
	num     = wire.IntValue
	text    = wire.TextValue
	open    = store.Guard{Locked: "this row's locked"}
)

func nothing(store.Tx) error { return nil }

// reopen gives the fixture a connection that remembers nothing.
func (f *fixture) reopen() {
	s, err := f.db.Open()
	f.must(err)
	f.store = s
	f.Cleanup(func() {
		if err := s.Close(); err != nil {
			f.Error(err)
		}
	})
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) is(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("got error %v, want %v", err, want)
	}
}

func equal[T comparable](f *fixture, what string, got, want T) {
	f.Helper()
	if got != want {
		f.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func same[T comparable](f *fixture, what string, got []T, want ...T) {
	f.Helper()
	if !slices.Equal(got, want) {
		f.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (f *fixture) try(level store.Level, fn func(store.Tx) error) error {
	return f.store.Do(f.Context(), store.Access{Level: level, Judge: true}, fn)
}

func (f *fixture) do(level store.Level, fn func(store.Tx) error) {
	f.Helper()
	f.must(f.try(level, fn))
}

func (f *fixture) edit(sql string) {
	f.Helper()
	f.must(f.db.Edit(sql))
}

func (f *fixture) editRefused(sql, message string) {
	f.Helper()
	if err := f.db.Edit(sql); err == nil || !strings.Contains(err.Error(), message) {
		f.Fatalf("%s: got error %v, want %q", sql, err, message)
	}
}

// foreignLayer is a layer from a central of some other engine, keyed by its first column.
func foreignLayer(id wire.LayerID, name string, columns ...wire.Column) *wire.Layer {
	key := wire.Column{Name: "fid", Type: wire.TypeInt64, NotNull: true, Numbers: id}
	return &wire.Layer{
		ID: id, Name: name, Mode: "sync", Key: []int{0}, Numbered: true,
		Columns: append([]wire.Column{key}, columns...), Origin: wire.Origin{Engine: "other", Table: name},
	}
}

// load makes a layer's table as a first snapshot does.
func (f *fixture) load(l *wire.Layer, others []*wire.Layer, rows ...wire.Row) *wire.Layer {
	f.Helper()
	f.do(store.Write, func(tx store.Tx) error {
		f.must(tx.Create(l, append(slices.Clone(others), l)))
		f.must(tx.Apply(l, wire.Insert, rows))
		_, err := tx.Track(l, open)
		return err
	})
	return l
}

const threeTrees = "1|oak|10; 2|ash|20; 3|elm|30"

// trees makes a layer with the rows threeTrees, whose names are unique and required.
func (f *fixture) trees() *wire.Layer {
	f.Helper()
	l := foreignLayer(1, "trees",
		wire.Column{Name: "name", Type: wire.TypeText, NotNull: true},
		wire.Column{Name: "height", Type: wire.TypeInt32})
	l.Indexes = []wire.Index{{Columns: []int{1}, Unique: true}}
	return f.load(l, nil, tree(1, "oak", 10), tree(2, "ash", 20), tree(3, "elm", 30))
}

func tree(fid int64, name string, height int64) wire.Row {
	return wire.Row{num(fid), text(name), num(height)}
}

// visits has one row, of tree 1.
func (f *fixture) visits(trees *wire.Layer, declared bool, onDelete wire.Action) *wire.Layer {
	f.Helper()
	l := foreignLayer(3, "visits", wire.Column{Name: "tree", Type: wire.TypeInt64, Numbers: trees.ID})
	l.References = []wire.Reference{{Columns: []int{1}, Layer: trees.ID, To: []int{0}, Declared: declared, OnDelete: onDelete}}
	return f.load(l, []*wire.Layer{trees}, wire.Row{num(1), num(1)})
}

func keys(l *wire.Layer, fids ...int64) (rows []wire.Row) {
	for _, fid := range fids {
		rows = append(rows, l.KeyOf(wire.Row{num(fid)}))
	}
	return rows
}

func (f *fixture) track(l *wire.Layer, g store.Guard) (table store.Table) {
	f.Helper()
	f.do(store.Write, func(tx store.Tx) (err error) {
		table, err = tx.Track(l, g)
		return err
	})
	return table
}

func (f *fixture) rows(l *wire.Layer, keys []wire.Row) (rows []wire.Row) {
	f.Helper()
	f.do(store.Read, func(tx store.Tx) error {
		rows = nil
		return tx.Rows(l, keys, func(batch []wire.Row) error {
			rows = append(rows, batch...)
			return nil
		})
	})
	slices.SortFunc(rows, func(a, b wire.Row) int {
		return cmp.Or(cmp.Compare(a[0].Num, b[0].Num), cmp.Compare(spell(a), spell(b)))
	})
	return rows
}

// spell writes the cells that are set as "1|oak|NULL".
func spell(r wire.Row) string {
	r = slices.DeleteFunc(slices.Clone(r), func(v wire.Value) bool { return v == unset })
	return store.Join(r, "|", func(_ int, v wire.Value) string {
		if v.Kind == wire.Int {
			return fmt.Sprint(v.Num)
		} else if v == null {
			return "NULL"
		}
		return v.Data
	})
}

func spellAll(rows []wire.Row) string {
	return store.Join(rows, "; ", func(_ int, r wire.Row) string { return spell(r) })
}

// holds checks all of a layer's rows, written as spellAll writes them.
func (f *fixture) holds(l *wire.Layer, want string) {
	f.Helper()
	equal(f, l.Name, spellAll(f.rows(l, nil)), want)
}

func did(n store.Note, op int) bool {
	return slices.ContainsFunc(n.Stamps, func(s store.Stamp) bool { return s.Op() == op })
}

// takeNotes returns a layer's notes as "1; 2 deleted; 9 rekeyed".
func (f *fixture) takeNotes(l *wire.Layer) string {
	f.Helper()
	var lines []string
	f.do(store.Seal, func(tx store.Tx) error {
		lines = nil
		return tx.Notes(l, func(batch []store.Note) error {
			for _, n := range batch {
				line := spell(n.Key)
				if did(n, store.Deleted) {
					line += " deleted"
				}
				if did(n, store.Rekeyed) {
					line += " rekeyed"
				}
				lines = append(lines, line)
			}
			return nil
		})
	})
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}
