package tables

import (
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// keepBound copies the sums of attachments from seen, the row as last seen, into now, the row as just read, since a
// table holds only their paths. A path that central's triggers have changed still means the same file.
func (s *scan) keepBound(seen, now wire.Row) {
	for i, v := range now {
		if seen[i].Kind == wire.File && v.Kind == wire.Text {
			if path, sum := seen[i].File(); path == v.Data || s.mode == asEffects {
				now[i] = wire.FileValue(v.Data, sum)
			}
		}
	}
}

// renameFiles gives a new name, at central, to the later of two files that have the same one. Like a trigger's work,
// that is part of the open revision and goes to its author too.
func (ts *Tables) renameFiles() error {
	if !ts.Meta.Files || !ts.IsCentral() {
		return nil
	}
	d := ts.files.Renames()
	if d.Empty() {
		return nil
	}
	if ts.Level != store.Write {
		return store.ErrNeedsWrite
	}
	// A row whose table refuses the new name keeps the old, and status reports it.
	if err := ts.Force(d); err != nil {
		return err
	}
	for ly, items := range d.Replaced() {
		ts.Base.Prefetch(ly, ledger.IDs(items))
		for _, it := range items {
			if d.Skips(ly, it.ID) {
				continue
			}
			old := ts.Base.Get(ly, it.ID)
			row := it.Value.Row
			rec := ts.Log.Write(ly, it.ID, old, ledger.Change{Before: old.Row, After: row, Echo: true})
			rec.Sent = ly.KeyOf(row).Patched(ly.Diff(row, old.Row)).Patched(old.Sent)
			ts.Base.Store(ly, it.ID, old, rec.With(row))
		}
	}
	_, err := ts.readBack(asEffects)
	return err
}

// bindFiles writes the contents of new and changed attachments into the open revision.
func (s *scan) bindFiles() error {
	for why, edits := range s.aside {
		s.aside[why] = s.withFiles(edits)
	}
	s.files.Bind()
	return s.renameFiles()
}

// withFiles returns edits that are set aside with the contents of their attachments.
func (s *scan) withFiles(edits *ledger.Set[ledger.Versions]) *ledger.Set[ledger.Versions] {
	if !s.Meta.Files {
		return edits
	}
	bound := ledger.NewSet(s.Layers, ledger.VersionsCodec)
	for ly, items := range edits.All() {
		for _, it := range items {
			bound.Put(ly, it.ID, ledger.Versions{Before: it.Value.Before, After: s.files.BindAside(ly, it.Value)})
		}
	}
	return bound
}
