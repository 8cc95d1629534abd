package judge

import (
	"fmt"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// rivals is how the map differs from the one on which some edit was made.
type rivals struct {
	base *ledger.Base
	// before holds the rows that have changed since, as the edit's author had them. settled overrides it with the author's
	// earlier edits that were rejected.
	before, settled *ledger.Set[wire.Row]
	index           *shapeIndex
	// parted has the seams of those rejected edits.
	parted recordSeams
	// known is false if the log does not tell.
	known bool
}

// rivalsOf returns those of a record's edit.
func (a *Amendment) rivalsOf(c *ledger.Conflict) rivals {
	db, v := a.db, c.LastVantage()
	if r, ok := a.rivals[rivalsKey(c)]; ok {
		return r
	}
	r := newRivals(db, c)
	if r.known && db.IsCentral() {
		r.settled = db.SettledUnheard(v, r.parted.add)
	}
	a.setRivals(c, r)
	return r
}

func rivalsKey(c *ledger.Conflict) string {
	v := c.LastVantage()
	return fmt.Sprint(v.Author, v.Revision, v.On)
}

// newRivals returns those that the log tells of, with an empty index.
func newRivals(db *replica.DB, c *ledger.Conflict) rivals {
	r := rivals{base: db.Base, settled: ledger.NewSet(db.Layers, ledger.RowCodec), index: newShapeIndex(db.Layers), parted: recordSeams{}}
	r.before, r.known = db.ReshapedSince(c)
	return r
}

// setRivals fills their index, and keeps them for a record's edit.
func (a *Amendment) setRivals(c *ledger.Conflict, r rivals) {
	for ly, ids := range r.batches {
		if ly.Retired {
			continue
		}
		r.base.Prefetch(ly, ids)
		for _, id := range ids {
			f := feature{layer: ly, id: id}
			r.index.add(f, shapeChange(ly, r.row(f), r.base.Get(ly, id).Row))
		}
	}
	a.rivals[rivalsKey(c)] = r
}

// batches yields the identities of the features that differ. One may come twice.
func (r rivals) batches(yield func(*ledger.Layer, []string) bool) {
	for _, rows := range []*ledger.Set[wire.Row]{r.before, r.settled} {
		for ly, items := range rows.All() {
			if !yield(ly, ledger.IDs(items)) {
				return
			}
		}
	}
}

// changed marks each of them once.
func (r rivals) changed(layers *ledger.Layers) *ledger.Marks {
	marks := layers.NewMarks()
	for ly, ids := range r.batches {
		for _, id := range ids {
			marks.Add(ly, id)
		}
	}
	return marks
}

// row returns a feature as the edit's author had it.
func (r rivals) row(f feature) wire.Row {
	for _, rows := range []*ledger.Set[wire.Row]{r.settled, r.before} {
		if row, differs := rows.Get(f.layer, f.id); differs {
			return row
		}
	}
	return r.base.Get(f.layer, f.id).Row
}
