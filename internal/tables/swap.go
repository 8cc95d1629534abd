package tables

import (
	"fmt"
	"strconv"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// freeUniqueValues frees the unique values that rows are about to give up, so that rows
// can swap them. It first tries temporary values. A row that cannot have one is
// taken out and queued as an insert, if that loses nothing.
func (w *writer) freeUniqueValues(left, late queue) error {
	for _, set := range []*ledger.Set[Write]{left[wire.Update], left[wire.Delete], late[wire.Delete]} {
		updates := set == left[wire.Update]
		for ly, items := range set.All() {
			var patches, stuck []ledger.Item[Write]
			for _, it := range items {
				patch := w.temporaryPatch(ly, it.Value.Row, !updates)
				if patch != nil {
					patches = append(patches, ledger.Item[Write]{ID: it.ID, Value: Write{Row: patch}})
				}
			}
			err := w.attempt(ly, wire.Update, patches, func(it ledger.Item[Write], _ string) { stuck = append(stuck, it) })
			if err == nil && updates && stuck != nil {
				err = w.reinsert(ly, stuck, left)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// temporaryPatch returns the patch that moves a row off the unique values that its
// write changes, or off all of them; or nil if there are none.
func (w *writer) temporaryPatch(ly *ledger.Layer, write wire.Row, all bool) (patch wire.Row) {
	for _, i := range ly.Table.Unique {
		if all || write[i].Kind != wire.Unset {
			if patch == nil {
				patch = ly.KeyOf(write)
			}
			w.temporaries++
			patch[i] = temporary(&ly.Columns[i], w.temporaries)
		}
	}
	return patch
}

// temporary returns the nth value that no real row is likely to have.
func temporary(c *wire.Column, n int64) wire.Value {
	if !c.NotNull {
		return wire.Value{Kind: wire.Null}
	}
	switch c.Type {
	case wire.TypeInt16:
		return wire.IntValue(1<<15 - n)
	case wire.TypeInt32, wire.TypeInt64, wire.TypeFloat64, wire.TypeDecimal:
		return wire.IntValue(1<<31 - n)
	case wire.TypeFloat32:
		return wire.IntValue(1<<24 - n)
	case wire.TypeUUID:
		return wire.TextValue(fmt.Sprintf("ffffffff-ffff-ffff-ffff-%012x", n))
	case wire.TypeDate, wire.TypeInstant, wire.TypeWallTime:
		return wire.TextValue(time.Date(7000, 1, int(n), 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
	case wire.TypeBlob:
		return wire.Value{Kind: wire.Blob, Data: "~" + strconv.FormatInt(n, 36)}
	}
	return wire.TextValue("~" + strconv.FormatInt(n, 36))
}

// reinsert deletes rows whose updates are stuck, and queues them as inserts instead. It does nothing if that could lose
// something: the values of local columns, or rows that a cascade would delete.
func (w *writer) reinsert(ly *ledger.Layer, items []ledger.Item[Write], left queue) error {
	if len(ly.Table.Extra) > 0 {
		return nil
	}
	if cascades, err := ly.Table.Cascades(); cascades || err != nil {
		return err
	}
	stays := map[string]bool{}
	err := w.attempt(ly, wire.Delete, items, func(it ledger.Item[Write], _ string) { stays[it.ID] = true })
	if err != nil {
		return err
	}
	for _, it := range items {
		if !stays[it.ID] {
			left[wire.Update].Delete(ly, it.ID)
			left[wire.Insert].Put(ly, it.ID, Write{Row: w.tables.Numbers.Local(ly, w.Row(ly, it.ID))[0]})
		}
	}
	return nil
}
