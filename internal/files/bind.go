package files

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/files/filedir"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// binds reports whether cells are to name f, the file at their path. Cameras
// reuse names, so a file that is merely there proves nothing about another node's row.
func (fl *Files) binds(n *fileName, c ledger.Citation, f *DiskFile) bool {
	switch {
	case f == nil || !fl.editable(c):
		return false
	case c.Bound && fl.IsCentral() && !fl.Meta.AllowEdits:
		return false
	case c.Bound:
		// The new content is a new version, unless it was put there for another row.
		return c.Sum == f.Was && c.Sum != f.Sum && !n.is(func(o ledger.Citation) bool { return !o.Bound && o.Own })
	case c.Fresh:
		return true
	case c.Own:
		return !n.is(func(o ledger.Citation) bool { return o.Bound && o.Sum == f.Sum && !o.Own })
	}
	m := state.Decode[Missing](fl.state, fl.state.Get(state.KeyMissing+n.key))
	return m != nil && m.Absent && !n.is(func(o ledger.Citation) bool { return o.Bound || o.Own })
}

// waits reports whether a name has to be left as it is, since a layer that cites it takes no edits now.
// It waits too if its file has changed from a version whose row is still to come back after a restore.
func (fl *Files) waits(n *fileName) bool {
	return n.is(func(c ledger.Citation) bool {
		if c.Layer.Held != "" || c.Layer.Absent {
			return true
		}
		if !c.Bound || c.Conflict || c.Fault != "" || !fl.WasRestored(fl.Meta.Node.ID) {
			return false
		}
		f, _ := fl.look(c.Path)
		if f == nil || f.Knew != c.Sum || f.Was == (wire.Sum{}) {
			return false
		}
		return !n.is(func(o ledger.Citation) bool { return o.Sum == f.Was && !o.Conflict || !o.Bound && o.Own })
	})
}

// Bind writes, into the open revision, the contents of the files that are new or changed.
func (fl *Files) Bind() {
	if !fl.Meta.Files {
		return
	}
	fl.replayFiles()
	fl.rescan()
	for names := range fl.touchedNames("") {
		fl.Citations.MarkChanged()
		var keys []string
		var settled []filedir.Path
		cells := map[ledger.Citation]wire.Value{}
		for _, n := range slices.DeleteFunc(names, fl.waits) {
			for _, c := range n.citations {
				if c.Fault != "" {
					continue
				}
				f, _ := fl.look(c.Path) // Shelve reports what cannot be read
				if fl.binds(n, c, f) {
					keys, cells[c] = append(keys, n.key), wire.FileValue(c.Text, f.Sum)
				}
				if f != nil && f.Was != (wire.Sum{}) {
					settled = append(settled, f.Path)
				}
			}
		}
		for batch := range fl.Citations.Citers(keys) {
			fl.prefetchCiters(batch)
			for _, c := range batch {
				if cell, ok := cells[c.Citation]; ok {
					fl.bind(c, cell)
				}
			}
		}
		for _, p := range settled {
			fl.amendFile(p, func(f *DiskFile) { f.Was = wire.Sum{} })
		}
		fl.announce()
	}
}

func (fl *Files) amendFile(p filedir.Path, change func(*DiskFile)) {
	if f := state.Decode[DiskFile](fl.state, fl.state.Get(diskKey(p))); f != nil {
		change(f)
		state.Save(fl.state, diskKey(p), f)
	}
}

func (fl *Files) prefetchCiters(batch []ledger.Citer) {
	fl.TrimCaches()
	keys := make([]string, len(batch))
	for i, c := range batch {
		keys[i] = state.KeyBase + c.Layer.Prefix + c.Id
	}
	fl.state.Prefetch(keys)
}

// bind changes nothing in the table, which holds only the path.
func (fl *Files) bind(c ledger.Citer, cell wire.Value) {
	old := fl.Base.Get(c.Layer, c.Id)
	if old.IsOtherVersion() {
		return
	}
	row := slices.Clone(old.Row)
	row[c.Column] = cell
	rec := fl.Log.Write(c.Layer, c.Id, old, ledger.Change{Before: old.Row, After: row})
	rec.Row = row
	if rec.Stored != nil && ledger.Plain(rec.Stored[c.Column]) == ledger.Plain(cell) {
		rec.Stored = slices.Clone(rec.Stored)
		rec.Stored[c.Column] = cell
	}
	fl.Base.StoreOwn(c.Layer, c.Id, old, rec)
	if !fl.IsCentral() {
		fl.queue.Add(0, []wire.Row{{cell}}, fl.Log.Open().Seq, false)
	}
}

// yields reports whether cells that are new in the open revision must leave their name to another file.
func (fl *Files) yields(n *fileName, c ledger.Citation) bool {
	if !c.Fresh || !c.Bound || c.Conflict || c.Fault != "" {
		return false
	}
	if n.is(func(o ledger.Citation) bool { return !o.Fresh && !o.Conflict }) {
		return !n.is(func(o ledger.Citation) bool { return !o.Fresh && !o.Conflict && o.Sum == c.Sum })
	}
	rival := func(o ledger.Citation) bool { return o.Bound && !o.Conflict }
	if f, _ := fl.look(c.Path); f != nil && (!f.Cited || n.is(func(o ledger.Citation) bool { return rival(o) && o.Sum == f.Sum })) {
		return f.Sum != c.Sum
	}
	return n.citations[slices.IndexFunc(n.citations, rival)].Sum != c.Sum
}

// Renames returns, at central, the rows whose files must leave their names to others, each with a new one.
func (fl *Files) Renames() *ledger.Draft {
	d := fl.NewDraft()
	for names := range fl.touchedNames("") {
		var keys []string
		later := map[ledger.Citation]bool{}
		for _, n := range names {
			for _, c := range n.citations {
				if fl.yields(n, c) {
					keys, later[c] = append(keys, n.key), true
				}
			}
		}
		for batch := range fl.Citations.Citers(keys) {
			fl.prefetchCiters(batch)
			for _, c := range batch {
				if later[c.Citation] {
					row := slices.Clone(d.Row(c.Layer, c.Id))
					row[c.Column] = wire.FileValue(filedir.Alias(c.Text, c.Sum), c.Sum)
					d.Put(c.Layer, c.Id, row)
				}
			}
		}
		fl.announce()
	}
	return d
}
