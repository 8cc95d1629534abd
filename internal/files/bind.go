package files

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// Bind writes, into the open revision, the contents of the files that are new or changed.
func (fl *Files) Bind() {
	if !fl.Meta.Files {
		return
	}
	fl.replayLog()
	fl.rescan()
	for names := range fl.touchedNames("") {
		fl.Citations.MarkChanged()
		var keys []string
		var settled []filedir.Path
		cells := map[ledger.Citation]wire.Value{}
		for _, n := range slices.DeleteFunc(names, fl.mustWait) {
			for _, c := range n.citations {
				if c.Fault != "" {
					continue
				}
				f, _ := fl.look(c.Path) // PlaceAll reports what cannot be read
				if fl.shouldBind(n, c, f) {
					keys = append(keys, n.key)
					cells[c] = wire.FileValue(c.Text, f.Sum)
				}
				if f != nil && f.Was != (wire.Sum{}) {
					settled = append(settled, f.Path)
				}
			}
		}
		for batch := range fl.Citations.Citers(keys) {
			fl.Citations.PrefetchRows(batch)
			for _, c := range batch {
				if cell, ok := cells[c.Citation]; ok {
					fl.bind(c, cell)
				}
			}
		}
		for _, p := range settled {
			fl.amendFile(p, func(f *DiskFile) { f.Was = wire.Sum{} })
		}
		fl.touchWaitingNames()
	}
}

// BindAside returns the row of an edit that is kept out of the open revision, with the contents of the files that it is the first to name.
// Another row's file may have taken such a name by the time that its conflict is settled. It must come before [Files.Bind].
func (fl *Files) BindAside(ly *ledger.Layer, edit ledger.Versions) wire.Row {
	if edit.After == nil {
		return nil
	}
	row := slices.Clone(edit.After)
	for i, dirs := range ly.Folders() {
		if row[i].Kind != wire.Text || edit.Before != nil && edit.Before[i] == row[i] {
			continue
		}
		path, err := filedir.Parse(dirs, row[i].Data)
		if err != nil {
			continue
		}
		fl.replayLog()
		if f, _ := fl.look(path); f != nil { // what cannot be read stays unbound, as it does in a row
			row[i] = wire.FileValue(row[i].Data, f.Sum)
			// The content was put there for this row, and is no new version of another's.
			fl.amendFile(f.Path, func(f *DiskFile) { f.Was = wire.Sum{} })
		}
	}
	return row
}

// shouldBind reports whether the cells of c are to be bound to f, the file at their path. Cameras reuse names, so a file
// that is merely there proves nothing about another node's row.
func (fl *Files) shouldBind(n *citedName, c ledger.Citation, f *DiskFile) bool {
	switch {
	case f == nil || !fl.editable(c):
		return false
	case c.Bound && fl.IsCentral() && !fl.Meta.AllowEdits:
		return false
	case c.Bound:
		// The new content is a new version, unless it was put there for another row.
		return c.Sum == f.Was && c.Sum != f.Sum && !n.anyCitation(awaitsOwnFile)
	case c.Fresh:
		return true
	case c.Own:
		return !n.anyCitation(func(o ledger.Citation) bool { return o.Bound && o.Sum == f.Sum && !o.Own })
	}
	// Another node's row came without its file. It gets this one only if the name was seen to have no file before.
	m := fl.missing(n.key)
	return m != nil && m.Absent && !n.anyCitation(func(o ledger.Citation) bool { return o.Bound || o.Own })
}

// editable reports whether this node may bind the cell, once its layer is not held.
func (fl *Files) editable(c ledger.Citation) bool {
	return !c.Conflict && c.Fault == "" && (fl.IsCentral() || fl.Meta.Admin || c.Layer.Mode != policy.Publish)
}

// awaitsOwnFile reports whether the cells were written on this node, and are not bound yet.
func awaitsOwnFile(c ledger.Citation) bool { return !c.Bound && c.Own }

// mustWait reports whether a name has to be left as it is, since a layer that cites it takes no edits now.
// It waits too if its file has changed from a version whose row is still to come back after a restore.
func (fl *Files) mustWait(n *citedName) bool {
	return n.anyCitation(func(c ledger.Citation) bool {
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
		return !n.anyCitation(func(o ledger.Citation) bool { return o.Sum == f.Was && !o.Conflict || awaitsOwnFile(o) })
	})
}

// bind gives a row's cell its file's content, as an edit in the open revision. That changes nothing in the table,
// which holds only the path.
func (fl *Files) bind(c ledger.Citer, cell wire.Value) {
	old := fl.Base.Get(c.Layer, c.ID)
	if old.IsOtherVersion() {
		return
	}
	row := slices.Clone(old.Row)
	row[c.Column] = cell
	rec := fl.Log.Write(c.Layer, c.ID, old, ledger.Change{Before: old.Row, After: row})
	rec.Row = row
	if rec.Stored != nil && ledger.Plain(rec.Stored[c.Column]) == ledger.Plain(cell) {
		rec.Stored = slices.Clone(rec.Stored)
		rec.Stored[c.Column] = cell
	}
	fl.Base.StoreOwn(c.Layer, c.ID, old, rec)
	if !fl.IsCentral() {
		fl.queue.add(wire.CentralID, []wire.Row{{cell}}, fl.Log.Open().Seq, false)
	}
}
