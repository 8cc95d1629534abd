package ledger

import (
	"fmt"
	"strconv"
	"time"

	"github.com/satchel-sync/satchel/bundle"
)

// park frees the unique values that rows are about to give up, so that rows
// can swap them. It first tries temporary values. A row that cannot have one is
// taken out and queued as an insert, if that loses nothing.
func (w *writer) park(left, late queue) error {
	for _, set := range []*Set{left[bundle.Update], left[bundle.Delete], late[bundle.Delete]} {
		updates := set == left[bundle.Update]
		for ly, items := range set.All() {
			var patches, stuck []Item
			for _, it := range items {
				if patch := w.parking(ly, it.Rows[0], !updates); patch != nil {
					patches = append(patches, Item{it.ID, Tuple{Rows: []bundle.Row{patch}}})
				}
			}
			err := w.l.attempt(ly, bundle.Update, patches, w.strict, func(it Item, _ string) { stuck = append(stuck, it) })
			if err == nil && updates && stuck != nil {
				err = w.lift(ly, stuck, left)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// parking returns the patch that moves a row off the unique values that its
// write changes, or off all of them; or nil if there are none.
func (w *writer) parking(ly *Layer, write bundle.Row, all bool) (patch bundle.Row) {
	for _, i := range ly.Table.Unique {
		if all || write[i].Kind != bundle.Unset {
			if patch == nil {
				patch = ly.KeyOf(write)
			}
			w.parked++
			patch[i] = temporary(&ly.Columns[i], w.parked)
		}
	}
	return patch
}

// temporary returns the nth value that no real row is likely to have.
func temporary(c *bundle.Column, n int64) bundle.Value {
	if !c.NotNull {
		return bundle.Value{Kind: bundle.Null}
	}
	switch c.Type {
	case bundle.TypeInt16:
		return bundle.IntValue(1<<15 - n)
	case bundle.TypeInt32, bundle.TypeInt64, bundle.TypeFloat64, bundle.TypeDecimal:
		return bundle.IntValue(1<<31 - n)
	case bundle.TypeFloat32:
		return bundle.IntValue(1<<24 - n)
	case bundle.TypeUUID:
		return bundle.TextValue(fmt.Sprintf("ffffffff-ffff-ffff-ffff-%012x", n))
	case bundle.TypeDate, bundle.TypeInstant, bundle.TypeWallTime:
		return bundle.TextValue(time.Date(7000, 1, int(n), 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
	case bundle.TypeBlob:
		return bundle.Value{Kind: bundle.Blob, Data: "~" + strconv.FormatInt(n, 36)}
	}
	return bundle.TextValue("~" + strconv.FormatInt(n, 36))
}

func (w *writer) lift(ly *Layer, items []Item, left queue) error {
	if len(ly.Table.Extra) > 0 {
		return nil
	}
	if cascades, err := ly.Table.Cascades(); cascades || err != nil {
		return err
	}
	stays := map[string]bool{}
	if err := w.l.attempt(ly, bundle.Delete, items, w.strict, func(it Item, _ string) { stays[it.ID] = true }); err != nil {
		return err
	}
	for _, it := range items {
		if !stays[it.ID] {
			left[bundle.Update].Delete(ly, it.ID)
			left[bundle.Insert].Put(ly, it.ID, Tuple{Rows: w.l.Local(ly, w.Row(ly, it.ID))})
		}
	}
	return nil
}
