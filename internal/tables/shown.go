package tables

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// shown is what an open editor may still have of a row that imports have changed. Its rows are patches.
type shown struct {
	// oldest has the cells from before the first of those imports, and previous those from before the last to change each.
	oldest, previous wire.Row
	// changed has, at central, that last revision for each cell, and added the one that brought the row. That is 0
	// unless the row has come in, at a unit too.
	changed wire.Row
	added   uint64
	// turn is the [Audience.Turn] of the last import.
	turn uint64
	// mergedHere says that the oldest shape is one that a seal has merged with an import, so that no log has it.
	mergedHere bool
}

func shownKey(ly *ledger.Layer, id string) string { return state.KeyShown + ly.Prefix + id }

// parentKey marks a row to which one that came in refers. No row's identity starts with 0xff.
func parentKey(parent *ledger.Layer, target string) string { return shownKey(parent, "\xff"+target) }

func noneShown(ly *ledger.Layer) shown {
	width := len(ly.Columns)
	return shown{oldest: make(wire.Row, width), previous: make(wire.Row, width), changed: make(wire.Row, width)}
}

func readShown(s *state.State, ly *ledger.Layer, id string) shown {
	t := s.Tuple(s.Get(shownKey(ly, id)), 3, 4)
	if t.Rows[3] == nil {
		return noneShown(ly)
	}
	cells := func(i int) wire.Row { return stillThere(ly, t.Rows[i], t.Rows[3]) }
	return shown{oldest: cells(0), previous: cells(1), changed: cells(2), added: t.Nums[0], turn: t.Nums[1], mergedHere: t.Nums[2] != 0}
}

func (sh shown) write(s *state.State, ly *ledger.Layer, id string) {
	rows := []wire.Row{sh.oldest, sh.previous, sh.changed, columnTags(ly)}
	s.Put(shownKey(ly, id), s.Pack(state.Tuple{Nums: []uint64{sh.added, sh.turn, state.Flag(sh.mergedHere)}, Rows: rows}))
}

// columnTags is stored with patches, for [stillThere].
func columnTags(ly *ledger.Layer) wire.Row {
	tags := make(wire.Row, len(ly.Columns))
	for i, c := range ly.Columns {
		tags[i] = wire.IntValue(int64(c.Tag))
	}
	return tags
}

// stillThere returns a stored patch without the columns that a restore of central has taken away, even if others have their places now.
func stillThere(ly *ledger.Layer, patch, tags wire.Row) wire.Row {
	if patch == nil {
		return nil
	}
	cells := make(wire.Row, len(ly.Columns))
	for i, tag := range tags {
		if i < len(ly.Columns) && tag.Num == int64(ly.Columns[i].Tag) {
			cells[i] = patch[i]
		}
	}
	return cells
}

// note takes in that revision seq replaces some cells.
func (sh shown) note(replaced wire.Row, seq uint64) {
	for i, v := range replaced {
		if v.Kind == wire.Unset {
			continue
		}
		if sh.oldest[i].Kind == wire.Unset {
			sh.oldest[i] = v
		}
		sh.previous[i], sh.changed[i] = v, wire.IntValue(int64(seq))
	}
}

// noteEarlier takes in revision seq, from before all that it has. It passes over a value whose earliest known one is not what the
// revision left, since that has been noted already or saved over. A shape that has been edited since still has the revision's vertices.
func (sh shown) noteEarlier(ly *ledger.Layer, rows ledger.Versions, present wire.Row, seq uint64) {
	earliest := present.Patched(sh.oldest)
	for i, v := range ly.Diff(rows.After, rows.Before) {
		if v.Kind == wire.Unset || i != ly.Geometry() && !ly.Columns[i].Same(earliest[i], rows.After[i]) {
			continue
		}
		if sh.oldest[i].Kind == wire.Unset {
			sh.previous[i], sh.changed[i] = v, wire.IntValue(int64(seq))
		}
		sh.oldest[i] = v
	}
}

// without returns a copy that lacks the cells which a patch sets.
func (sh shown) without(patch wire.Row) shown {
	sh.oldest = slices.Clone(sh.oldest)
	for i, v := range patch {
		if v.Kind != wire.Unset {
			sh.oldest[i] = wire.Value{}
		}
	}
	return sh
}

// unseenBy returns, as they were shown, the cells whose new values an update or a delete overrides. It returns nil if there are none.
func (sh shown) unseenBy(ly *ledger.Layer, c ledger.Change) (cells wire.Row) {
	for i, v := range sh.oldest {
		column := &ly.Columns[i]
		// An editor who types a value had another in the cell.
		if c.After != nil && v.Kind != wire.Unset && column.Same(v, c.After[i]) {
			v = sh.previous[i]
		}
		switch {
		case v.Kind == wire.Unset || ly.IsKey(i) || column.Latest || column.Dropped || column.Same(v, c.Before[i]):
		case c.After == nil || !column.Same(v, c.After[i]) && (ly.ByFeature || !column.Same(c.Before[i], c.After[i])):
			cells = ly.Spread(wire.Row{v}, []int{i}).Patched(cells)
		}
	}
	return cells
}
