package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/files/filedir"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// keepBound gives a row from the table the contents that its paths were bound to.
// Central's triggers may change a path; that is still the same file.
func (s *survey) keepBound(seen, now wire.Row) {
	for i, v := range now {
		if seen[i].Kind == wire.File && v.Kind == wire.Text {
			if path, sum := seen[i].File(); path == v.Data || s.as == effects {
				now[i] = wire.FileValue(v.Data, sum)
			}
		}
	}
}

// binds reports whether cells are to name f, the file at their path. Cameras
// reuse names, so a file that is merely there proves nothing about another node's row.
func (l *Ledger) binds(n *fileName, c citation, f *diskFile) bool {
	switch {
	case f == nil || !l.editable(c):
		return false
	case c.bound && l.IsCentral() && !l.Meta.AllowEdits:
		return false
	case c.bound:
		// The new content is a new version, unless it was put there for another row.
		return c.sum == f.Was && c.sum != f.Sum && !n.is(func(o citation) bool { return !o.bound && o.own })
	case c.fresh:
		return true
	case c.own:
		return !n.is(func(o citation) bool { return o.bound && o.sum == f.Sum && !o.own })
	}
	m := decode[Missing](l, l.state.get(keyMissing+n.key))
	return m != nil && m.Absent && !n.is(func(o citation) bool { return o.bound || o.own })
}

// waits reports whether a name has to be left as it is, since a layer that cites it takes no edits now.
// It waits too if its file has changed from a version whose row is still to come back after a restore.
func (l *Ledger) waits(n *fileName) bool {
	return n.is(func(c citation) bool {
		if c.layer.Held != "" || c.layer.Absent {
			return true
		}
		if !c.bound || c.conflict || c.fault != "" || !l.wasRestored(l.Meta.Node.ID) {
			return false
		}
		f, _ := l.look(c.path)
		if f == nil || f.Knew != c.sum || f.Was == (wire.Sum{}) {
			return false
		}
		return !n.is(func(o citation) bool { return o.sum == f.Was && !o.conflict || !o.bound && o.own })
	})
}

// bindFiles writes, into the open revision, the contents of the files that are new or changed.
func (l *Ledger) bindFiles() error {
	if !l.Meta.Files {
		return nil
	}
	l.replayFiles()
	l.rescan()
	for names := range l.untended("") {
		l.FilesChanged = true
		var keys []string
		var settled []filedir.Path
		cells := map[citation]wire.Value{}
		for _, n := range slices.DeleteFunc(names, l.waits) {
			for _, c := range n.citations {
				if c.fault != "" {
					continue
				}
				f, _ := l.look(c.path) // Shelve reports what cannot be read
				if l.binds(n, c, f) {
					keys, cells[c] = append(keys, n.key), wire.FileValue(c.text, f.Sum)
				}
				if f != nil && f.Was != (wire.Sum{}) {
					settled = append(settled, f.Path)
				}
			}
		}
		for batch := range l.citers(keys) {
			l.prefetchCiters(batch)
			for _, c := range batch {
				if cell, ok := cells[c.citation]; ok {
					l.bind(c, cell)
				}
			}
		}
		for _, p := range settled {
			l.amendFile(p, func(f *diskFile) { f.Was = wire.Sum{} })
		}
		l.announce()
	}
	return l.renameFiles()
}

func (l *Ledger) amendFile(p filedir.Path, change func(*diskFile)) {
	if f := decode[diskFile](l, l.state.get(diskKey(p))); f != nil {
		change(f)
		save(l, diskKey(p), f)
	}
}

func (l *Ledger) prefetchCiters(batch []citer) {
	l.Breathe()
	keys := make([]string, len(batch))
	for i, c := range batch {
		keys[i] = keyBase + c.layer.key + c.id
	}
	l.state.prefetch(keys)
}

// bind changes nothing in the table, which holds only the path.
func (l *Ledger) bind(c citer, cell wire.Value) {
	old := l.Record(c.layer, c.id)
	if old.isOtherVersion() {
		return
	}
	row := slices.Clone(old.Row)
	row[c.column] = cell
	rec := l.log(c.layer, c.id, old, change{before: old.Row, after: row})
	if rec.Row = row; rec.Stored != nil && Plain(rec.Stored[c.column]) == Plain(cell) {
		rec.Stored = slices.Clone(rec.Stored)
		rec.Stored[c.column] = cell
	}
	l.storeOwn(c.layer, c.id, old, rec)
	if !l.IsCentral() {
		l.queue(0, []wire.Row{{cell}}, l.open.Seq, false)
	}
}

// yields reports whether cells that are new in the open revision must leave their name to another file.
func (l *Ledger) yields(n *fileName, c citation) bool {
	if !c.fresh || !c.bound || c.conflict || c.fault != "" {
		return false
	}
	if n.is(func(o citation) bool { return !o.fresh && !o.conflict }) {
		return !n.is(func(o citation) bool { return !o.fresh && !o.conflict && o.sum == c.sum })
	}
	rival := func(o citation) bool { return o.bound && !o.conflict }
	if f, _ := l.look(c.path); f != nil && (!f.Cited || n.is(func(o citation) bool { return rival(o) && o.sum == f.Sum })) {
		return f.Sum != c.sum
	}
	return n.citations[slices.IndexFunc(n.citations, rival)].sum != c.sum
}

// renameFiles gives, at central, the later of two files with one name another.
// Like a trigger's work, that is part of the open revision and goes to its author too.
func (l *Ledger) renameFiles() error {
	if !l.Meta.Files || !l.IsCentral() {
		return nil
	}
	d := l.NewDraft()
	for names := range l.untended("") {
		var keys []string
		later := map[citation]bool{}
		for _, n := range names {
			for _, c := range n.citations {
				if l.yields(n, c) {
					keys, later[c] = append(keys, n.key), true
				}
			}
		}
		for batch := range l.citers(keys) {
			l.prefetchCiters(batch)
			for _, c := range batch {
				if later[c.citation] {
					row := slices.Clone(d.Row(c.layer, c.id))
					row[c.column] = wire.FileValue(filedir.Alias(c.text, c.sum), c.sum)
					d.Put(c.layer, c.id, row)
				}
			}
		}
		l.announce()
	}
	if d.rows.Empty() {
		return nil
	} else if l.Level != store.Write {
		return store.ErrNeedsWrite
	}
	// A row whose table refuses the new name keeps the old, and status reports it.
	if err := d.Force(); err != nil {
		return err
	}
	for ly, items := range d.rows.All() {
		l.Prefetch(ly, IDs(items))
		for _, it := range items {
			if _, skipped := d.skipped.Get(ly, it.ID); !skipped {
				old, row := l.Record(ly, it.ID), it.Rows[0]
				rec := l.log(ly, it.ID, old, change{before: old.Row, after: row, echo: true})
				rec.Sent = ly.KeyOf(row).Patched(ly.Diff(row, old.Row)).Patched(old.Sent)
				l.store(ly, it.ID, old, rec.with(row))
			}
		}
	}
	_, err := l.settle(effects)
	return err
}
