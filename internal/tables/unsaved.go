package tables

import (
	"cmp"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// An edit may be typed before an import and saved after it, and would then replace a value that its author never saw. So while an
// editor is open, an import keeps the cells that it changes, as they were "shown". The row's next save counts as made on those.

// unsaved keeps the shown cells, and applies them to saves.
type unsaved struct{ *Tables }

// keepShown must be called before a draft of another node's changes becomes the base.
func (u unsaved) keepShown(d *ledger.Draft) {
	if d.Empty() || u.IsCentral() && !u.Meta.AllowEdits {
		return
	}
	importLog(u).add(d)
	sessions := u.presence().Sessions
	if len(sessions) == 0 {
		return
	}
	audiences := map[*ledger.Layer]*Audience{}
	for ly, items := range d.Replaced() {
		u.admit(ly, sessions, audiences)
		u.Base.Prefetch(ly, ledger.IDs(items))
		for _, it := range items {
			before, row := u.Base.Get(ly, it.ID).InTable(), it.Value.Row
			u.keepEdges(ly, it.ID, newEdgeChange(ly, before, row, audiences[ly].Turn))
			if row == nil {
				u.keepDeleted(ly, it.ID, before, audiences[ly].Turn)
			} else if !ly.Same(before, row) {
				u.keepRow(ly, it.ID, before, row, audiences)
			}
		}
	}
}

// admit starts a turn in the audiences of a layer and of its parents, and adds them to those that have started one.
func (u unsaved) admit(ly *ledger.Layer, sessions []store.Session, started map[*ledger.Layer]*Audience) {
	layers := []*ledger.Layer{ly}
	for _, k := range u.Layers.Outbound(ly) {
		layers = append(layers, k.Parent)
	}
	for _, ly := range layers {
		if started[ly] == nil {
			started[ly] = cmp.Or(readAudience(u.state, ly), &Audience{})
			started[ly].admit(sessions)
			state.Save(u.state, audienceKey(ly), started[ly])
		}
	}
}

func (u unsaved) keepRow(ly *ledger.Layer, id string, before, row wire.Row, audiences map[*ledger.Layer]*Audience) {
	u.markParents(ly, row, func(parent *ledger.Layer) uint64 { return audiences[parent].Turn })
	if ly.ShapeOf(row) != ly.ShapeOf(before) {
		u.keepReshaped(ly, id, audiences[ly].Turn)
	}
	if before == nil && (!u.IsCentral() || len(u.Layers.Outbound(ly)) == 0) && ly.ShapeOf(row) == "" {
		return
	}
	sh := readShown(u.state, ly, id)
	if sh.turn < audiences[ly].Viewers[0].Opened {
		// All who were shown those cells have gone.
		sh = noneShown(ly)
	}
	sh.turn = audiences[ly].Turn
	if before == nil {
		sh.added = max(u.Log.Open().Seq, 1)
	} else {
		sh.note(ly.Diff(row, before), u.Log.Open().Seq)
	}
	sh.write(u.state, ly, id)
}

// markParents notes, at a unit, the rows to which one that comes in refers. To delete those can take along a row that the editor never had.
func (u unsaved) markParents(ly *ledger.Layer, row wire.Row, turnOf func(*ledger.Layer) uint64) {
	for _, k := range u.Layers.Outbound(ly) {
		if target := k.Refers(row); target != "" && !u.IsCentral() {
			u.state.Put(parentKey(k.Parent, target), state.Tuple{Nums: []uint64{turnOf(k.Parent)}}.Encode())
		}
	}
}

// MayHaveLateSaves reports whether the next seal can find a save that was made before an import.
func MayHaveLateSaves(ts *Tables) bool { return ts.state.Any(state.KeyShown) }

// audiences returns those of the layers that have shown cells. It forgets the cells of removed layers.
func (u unsaved) audiences() map[*ledger.Layer]*Audience {
	if !u.state.Any(state.KeyShown) {
		return nil
	}
	all := map[*ledger.Layer]*Audience{}
	for _, ly := range u.Layers.All() {
		if ly.Retired {
			u.state.Clear(state.KeyShown + ly.Prefix)
		}
		all[ly] = readAudience(u.state, ly)
	}
	return all
}

// release forgets the editors of a sealed layer that have gone, and with the last its shown cells. A save of other rows proves nothing,
// since a project may have the table in two layers.
func (u unsaved) release(ly *ledger.Layer, a *Audience, p presence) {
	a.keep(p)
	if len(a.Viewers) == 0 {
		u.state.Clear(state.KeyShown + ly.Prefix)
	} else {
		u.forgetShapes(ly, a.Viewers[0].Opened)
		state.Save(u.state, audienceKey(ly), a)
	}
}

// hasUnseenChildren reports, at a unit, whether rows that refer to one have come in since its editor opened.
func (u unsaved) hasUnseenChildren(ly *ledger.Layer, row wire.Row, opened uint64) bool {
	return slices.ContainsFunc(ly.Inbound, func(k ledger.Link) bool {
		mark := u.state.Get(parentKey(ly, k.Offers(row)))
		return mark != "" && opened <= u.state.Tuple(mark, 1, 0).Nums[0]
	})
}

// asMade returns the change that the log is to have for a save. At a unit it starts from the shown cells, so central finds the clash.
// Central's own edits always go in, so there its result has the units' vertices, and the edits that it overwrites become the conflicts.
func (u unsaved) asMade(ly *ledger.Layer, id string, c ledger.Change, a *Audience, opened uint64) ledger.Change {
	sh := readShown(u.state, ly, id)
	if opened > sh.turn {
		return c
	}
	if a.mayBeSeveral() && c.Before != nil && c.After != nil {
		sh.without(ly.Diff(c.Before, c.After)).write(u.state, ly, id)
	} else {
		u.state.Put(shownKey(ly, id), "")
	}
	if c.Before == nil {
		return c
	}
	unseen := sh.unseenBy(ly, c)
	switch {
	case !u.IsCentral():
		if (sh.mergedHere || u.mergedHere.Contains(ly, id)) && shapeMerges(ly, unseen, c) {
			c.After = u.mergeShape(ly, id, sh, unseen, c)
		}
		c.Before = c.Before.Patched(unseen)
		if unseen != nil && ly.ShapeOf(unseen) != "" {
			u.Log.NoteLateShape()
		}
	case sh.added != 0 && c.After == nil && u.hasLostParent(ly, c.Before):
		u.recordOverwritten(ly, id, sh.added, nil, c, reason.New(reason.ChangedDeleted))
	case unseen != nil:
		u.noteLateShape(ly, id, unseen, c)
		c.After = u.mergeShape(ly, id, sh, unseen, c)
		if ly.ShapeOf(unseen) != "" && !slices.Contains(u.overwritten, ly) {
			u.overwritten = append(u.overwritten, ly)
		}
		u.recordEachOverwritten(ly, id, sh, unseen, c)
	}
	return c
}

// shapeMerges reports whether a save was drawn on an earlier shape, and does not clash with the present one.
func shapeMerges(ly *ledger.Layer, unseen wire.Row, c ledger.Change) bool {
	if c.After == nil || ly.ShapeOf(unseen) == "" {
		return false
	}
	_, merges := reshape.Merge(ly.ShapeOf(unseen), ly.ShapeOf(c.After), ly.ShapeOf(c.Before))
	return merges
}

func (u unsaved) noteLateShape(ly *ledger.Layer, id string, unseen wire.Row, c ledger.Change) {
	if i := ly.Geometry(); i < 0 || unseen[i].Kind != wire.Geometry {
		return
	}
	if u.LateShapes == nil {
		u.LateShapes = ledger.NewSet(u.Layers, ledger.VersionsCodec)
	}
	u.LateShapes.Put(ly, id, ledger.Versions{Before: c.Before.Patched(unseen), After: c.After})
}

// mergeShape returns a saved row with those of the imported vertices that do not clash with it. If that is all of them, it
// takes the geometry out of unseen.
func (u unsaved) mergeShape(ly *ledger.Layer, id string, sh shown, unseen wire.Row, c ledger.Change) wire.Row {
	i := ly.Geometry()
	if i < 0 || c.After == nil || unseen[i].Kind != wire.Geometry || c.Before[i].Kind != wire.Geometry {
		return c.After
	}
	kept := c.Before[i]
	kept.Data = reshape.Yield(unseen[i].Data, ly.ShapeOf(c.After), kept.Data, nil)
	merged, ok := policy.Blend(&ly.Layer, unseen[i], c.After[i], kept)
	if !ok {
		return c.After
	}
	if kept == c.Before[i] {
		unseen[i] = wire.Value{}
	}
	// The editor still has the shape that it saved.
	next := readShown(u.state, ly, id)
	next.turn, next.mergedHere = sh.turn, true
	next.note(ly.Spread(wire.Row{c.After[i]}, []int{i}), uint64(sh.changed[i].Num))
	next.write(u.state, ly, id)
	return ly.WithShape(c.After, merged.Data)
}

// hasLostParent relies on a seal's order, in which parents come first.
func (u unsaved) hasLostParent(ly *ledger.Layer, row wire.Row) bool {
	return slices.ContainsFunc(u.Layers.Outbound(ly), func(k ledger.Link) bool {
		target := k.Refers(row)
		return target != "" && (!k.ToKey() || u.Base.Get(k.Parent, target).Row == nil)
	})
}

// recordEachOverwritten opens a conflict for each revision whose cells a change at central replaces.
func (u unsaved) recordEachOverwritten(ly *ledger.Layer, id string, sh shown, unseen wire.Row, c ledger.Change) {
	columns := map[int64][]int{}
	for i, v := range unseen {
		if v.Kind != wire.Unset && (c.After == nil || !ly.Columns[i].Same(c.Before[i], c.After[i])) {
			columns[sh.changed[i].Num] = append(columns[sh.changed[i].Num], i)
		}
	}
	for seq, places := range columns {
		cause := reason.New(reason.ChangedDeleted)
		if c.After != nil {
			cause = reason.New(reason.Clash, store.Join(places, ", ", func(_, i int) string { return ly.Columns[i].Name }))
		}
		base := c.Before.Patched(ly.Spread(ledger.Pick(unseen, places), places))
		u.recordOverwritten(ly, id, uint64(seq), base, c, cause)
	}
}

// recordOverwritten opens the conflict that a unit's edit of base would have been, had central's editor saved before revision seq.
func (u unsaved) recordOverwritten(ly *ledger.Layer, id string, seq uint64, base wire.Row, c ledger.Change, cause wire.Cause) {
	judged := u.Log.Get(seq)
	if judged == nil {
		return
	}
	open := u.Log.Open()
	record := &ledger.Conflict{Opened: open.Seq, Seen: seq, Conflict: wire.Conflict{
		ID:       ledger.ConflictID(open.ID, ly, state.Num(seq)+id),
		Layer:    ly.ID,
		Author:   judged.Author,
		Revision: judged.Source,
		Made:     judged.Edited,
		Cause:    cause,
		Base:     base,
		Unit:     c.Before,
		Central:  c.After,
	}}
	u.Conflicts.Mention(record)
}
