package files

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Renames returns, at central, the rows whose files must leave their names to others, each with a new one. It adds the copies
// whose originals have got their files.
func (fl *Files) Renames() *ledger.Draft {
	d := fl.NewDraft()
	for names := range fl.touchedNames("") {
		var keys, awaited []string
		later := map[ledger.Citation]bool{}
		for _, n := range names {
			if n.anyCitation(func(c ledger.Citation) bool { return !c.Bound }) {
				awaited = append(awaited, n.key)
			}
			for _, c := range n.citations {
				if fl.mustRename(n, c) {
					keys = append(keys, n.key)
					later[c] = true
				}
			}
		}
		for batch := range fl.Citations.Citers(keys) {
			fl.Citations.PrefetchRows(batch)
			for _, c := range batch {
				if later[c.Citation] {
					row := slices.Clone(d.Row(c.Layer, c.ID))
					row[c.Column] = wire.FileValue(filedir.Alias(c.Text, c.Sum), c.Sum)
					d.Put(c.Layer, c.ID, row)
				}
			}
		}
		fl.bindCopies(d, awaited)
		fl.touchWaitingNames()
	}
	return d
}

// bindCopies gives each copy that waits for a file under one of the names the cell of its original, if that has the file now.
func (fl *Files) bindCopies(d *ledger.Draft, names []string) {
	for batch := range fl.Citations.Citers(names) {
		for _, c := range batch {
			id := fl.Citations.OriginalOf(c.Layer, c.ID)
			if c.Bound || id == "" {
				continue
			}
			original := d.Row(c.Layer, id)
			if original == nil || original[c.Column].Kind != wire.File {
				continue
			}
			if path, sum := original[c.Column].File(); path == c.Text || path == filedir.Alias(c.Text, sum) {
				row := slices.Clone(d.Row(c.Layer, c.ID))
				row[c.Column] = original[c.Column]
				d.Put(c.Layer, c.ID, row)
				if !c.Layer.AwaitsFile(row) {
					fl.Citations.ForgetOriginal(c.Layer, c.ID)
				}
			}
		}
	}
}

// mustRename reports whether cells that are new in the open revision must leave their name to another file.
func (fl *Files) mustRename(n *citedName, c ledger.Citation) bool {
	if !c.Fresh || !c.Bound || c.Conflict || c.Fault != "" {
		return false
	}
	// Rows of earlier revisions keep the name.
	earlier := func(o ledger.Citation) bool { return !o.Fresh && !o.Conflict }
	if n.anyCitation(earlier) {
		return !n.anyCitation(func(o ledger.Citation) bool { return earlier(o) && o.Sum == c.Sum })
	}
	// Otherwise the file that is there keeps it, unless only rows that have since gone were bound to that.
	rival := func(o ledger.Citation) bool { return o.Bound && !o.Conflict }
	f, _ := fl.look(c.Path)
	if f != nil && (!f.Cited || n.anyCitation(func(o ledger.Citation) bool { return rival(o) && o.Sum == f.Sum })) {
		return f.Sum != c.Sum
	}
	// Otherwise the first of the new rows gets it.
	first := n.citations[slices.IndexFunc(n.citations, rival)]
	return first.Sum != c.Sum
}

// Versions is [ledger.Numbers.Local] for versions of one row that people compare. Where
// they have different files under one path, each shows where its own is kept.
func (fl *Files) Versions(ly *ledger.Layer, rows ...wire.Row) []wire.Row {
	out := fl.Numbers.Local(ly, rows...)
	for i, dirs := range ly.Folders() {
		for n, row := range rows {
			if row == nil || row[i].Kind != wire.File {
				continue
			}
			text, sum := row[i].File()
			p, err := filedir.Parse(dirs, text)
			otherFile := func(r wire.Row) bool { return r != nil && r[i] != row[i] && ledger.Plain(r[i]).Data == text }
			if err != nil || !slices.ContainsFunc(rows, otherFile) {
				continue
			}
			if f := fl.known(fl.dirs().Spell(p)); f == nil || f.Sum != sum {
				out[n][i] = wire.TextValue(filedir.Alias(text, sum))
			}
		}
	}
	return out
}
