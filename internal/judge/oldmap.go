package judge

import (
	"cmp"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// oldMap tells of a unit's rejected shapes that were drawn before its last import, and saved after it. To keep them is to undo some
// of that import too, in the neighbours as well.
type oldMap struct {
	// drawnOn is central's revision that the editor had, or 0 if no shape was drawn so.
	drawnOn uint64
	// hasNeighbours says that some of those have no record. The unit no longer knows what the import did to them.
	hasNeighbours bool
}

func findOldMap(d *Docket) (m oldMap) {
	if !d.anyRejected || d.by.peer == nil || d.by.parked != "" {
		return m
	}
	late := d.db.Layers.NewMarks()
	for c := range d.rejections() {
		if seq := drawnOn(d, c); seq != 0 {
			late.Add(c.Layer, c.ID)
			m.drawnOn = min(cmp.Or(m.drawnOn, seq), seq)
		}
	}
	m.hasNeighbours = m.drawnOn != 0 && tiesOthers(d, m.drawnOn, late)
	return m
}

// drawnOn returns the last revision that had the shape which an edit starts from, if the unit had a later one. Otherwise it returns 0.
func drawnOn(d *Docket, c Case) uint64 {
	if c.Layer.Geometry() < 0 || c.Edit.Op == wire.Insert || !c.reshapes() || c.couldBeMadeOn(c.Prior) {
		return 0
	}
	row := c.Prior
	for e := range d.db.Log.History(c.Layer, c.ID) {
		if row = e.Undo(row); !c.couldBeMadeOn(row) {
			continue
		}
		if e.Seq > d.by.vantage.SeenIn(c.Layer) {
			return 0
		}
		return e.Seq - 1
	}
	return 0
}

// tiesOthers reports whether what the unit has imported since one of central's revisions ties some features to others whose edits
// the docket has not rejected.
func tiesOthers(d *Docket, since uint64, features *ledger.Marks) bool {
	log, until := d.db.Log, d.by.vantage.On
	t := newTies(d.db.Layers, func(f feature) *reshape.Change {
		return shapeChange(f.layer, log.RowAfter(since, f.layer, f.id), log.RowAfter(until, f.layer, f.id))
	})
	indexed := d.db.Layers.NewMarks()
	for entries := range log.Entries(since+1, until) {
		for _, e := range entries {
			if f := (feature{layer: e.Layer, id: e.ID}); e.Reshapes() && !indexed.Contains(f.layer, f.id) {
				indexed.Add(f.layer, f.id)
				t.index.add(f, t.changeOf(f))
			}
		}
	}
	for f := range t.fromAll(features) {
		if c, edited := d.find(f.layer, f.id); !edited || !c.rejected() {
			return true
		}
	}
	return false
}

// mark makes a choice in a record start from that map, and be made where it is known.
func (m oldMap) mark(record *ledger.Conflict, c Case) {
	if m.drawnOn != 0 && c.Layer.Geometry() >= 0 && c.reshapes() {
		record.Seen = min(record.Seen, m.drawnOn)
		record.AtCentral = m.hasNeighbours
	}
}
