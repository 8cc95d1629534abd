package tables

import (
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// An edit may be typed before an import and saved after it, and would then replace a value that its author never saw. So while an
// editor is open, an import keeps the cells that it changes, as they were "shown". The layer's next save counts as made on those.

// unsaved keeps the shown cells, and applies them to saves.
type unsaved struct{ *Tables }

func shownKey(ly *ledger.Layer, id string) string { return state.KeyShown + ly.Prefix + id }

// shown returns a row's shown cells as a patch, or nil. At central, seq is the last revision in which a unit has changed them.
func (u unsaved) shown(ly *ledger.Layer, id string) (cells wire.Row, seq uint64) {
	t := u.state.Tuple(u.state.Get(shownKey(ly, id)), 1, 1)
	if cells = t.Rows[0]; cells != nil {
		cells = append(cells, make(wire.Row, max(len(ly.Columns)-len(cells), 0))...)
	}
	return cells, t.Nums[0]
}

// keepShown must be called before a draft of another node's changes becomes the base.
func (u unsaved) keepShown(d *ledger.Draft) {
	if u.tx.Editors() != store.OpenEditor || u.IsCentral() && !u.Meta.AllowEdits {
		return
	}
	for ly, items := range d.Replaced() {
		u.Base.Prefetch(ly, ledger.IDs(items))
		for _, it := range items {
			before := u.Base.Get(ly, it.ID).InTable()
			if before == nil || it.Value.Row == nil || ly.Same(before, it.Value.Row) {
				continue
			}
			// After several imports the editor may still have the oldest value.
			oldest, _ := u.shown(ly, it.ID)
			t := state.Tuple{Nums: []uint64{u.Log.Open().Seq}, Rows: []wire.Row{ly.Diff(it.Value.Row, before).Patched(oldest)}}
			u.state.Put(shownKey(ly, it.ID), u.state.Pack(t))
		}
	}
}

// layersShown marks the layers that have shown cells.
func (u unsaved) layersShown() map[*ledger.Layer]bool {
	if !u.state.Any(state.KeyShown) {
		return nil
	}
	layers := map[*ledger.Layer]bool{}
	for _, ly := range u.Layers.Synced() {
		layers[ly] = u.state.Any(state.KeyShown + ly.Prefix)
	}
	return layers
}

// release forgets a sealed layer's shown cells if no edit of them can still be unsaved. QGIS saves all of a layer's edits at once.
func (u unsaved) release(ly *ledger.Layer, saved bool) {
	if saved || u.tx.Editors() != store.OpenEditor {
		u.state.Clear(state.KeyShown + ly.Prefix)
	}
}

// asMade returns the change that the log is to have for a save. At a unit it starts from the shown cells, so central finds the clash.
// Central's own edits always go in, so there the unit's edit that it overwrites becomes the conflict.
func (u unsaved) asMade(ly *ledger.Layer, id string, c ledger.Change) ledger.Change {
	cells, seq := u.shown(ly, id)
	unseen := unseenBy(ly, c, cells)
	if unseen == nil {
		return c
	}
	if u.IsCentral() {
		u.recordOverwritten(ly, id, seq, c, unseen)
		return c
	}
	shown := c.Before.Patched(unseen)
	if c.After != nil {
		c.After = shown.Patched(ly.Diff(c.Before, c.After))
	}
	c.Before = shown
	return c
}

// unseenBy leaves, of some shown cells, those whose new values a change overrides. It returns nil if there are none.
func unseenBy(ly *ledger.Layer, c ledger.Change, cells wire.Row) wire.Row {
	if c.Before == nil {
		return nil
	}
	for i, v := range cells {
		column := &ly.Columns[i]
		switch {
		case v.Kind == wire.Unset:
		case ly.IsKey(i) || column.Latest || column.Dropped || column.Same(v, c.Before[i]):
			cells[i] = wire.Value{}
		case c.After == nil:
			// A delete overrides every cell.
		case column.Same(v, c.After[i]):
			// Only someone who has seen the new value can type the old one back.
			cells[i] = wire.Value{}
		case column.Same(c.Before[i], c.After[i]) && !ly.ByFeature:
			cells[i] = wire.Value{}
		}
	}
	if !slices.ContainsFunc(cells, func(v wire.Value) bool { return v.Kind != wire.Unset }) {
		return nil
	}
	return cells
}

// recordOverwritten opens the conflict that a unit's edit in revision seq would have been, had central's editor saved before it came.
func (u unsaved) recordOverwritten(ly *ledger.Layer, id string, seq uint64, c ledger.Change, unseen wire.Row) {
	judged := u.Log.Get(seq)
	if judged == nil {
		return
	}
	var names []string
	for i, v := range unseen {
		if v.Kind != wire.Unset && c.After != nil && !ly.Columns[i].Same(c.Before[i], c.After[i]) {
			names = append(names, ly.Columns[i].Name)
		}
	}
	cause := reason.New(reason.Clash, strings.Join(names, ", "))
	if c.After == nil {
		cause = reason.New(reason.ChangedDeleted)
	} else if names == nil {
		// The editor has changed other columns, so nothing of the unit's is gone.
		return
	}
	open := u.Log.Open()
	u.Conflicts.Mention(&ledger.Conflict{Opened: open.Seq, Seen: seq, Conflict: wire.Conflict{
		ID:       ledger.ConflictID(open.ID, ly, id),
		Layer:    ly.ID,
		Author:   judged.Author,
		Revision: judged.Source,
		Made:     judged.Edited,
		Cause:    cause,
		Base:     c.Before.Patched(unseen),
		Unit:     c.Before,
		Central:  c.After,
	}})
}
