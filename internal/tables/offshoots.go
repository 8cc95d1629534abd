package tables

import (
	"math"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A new row may be an offshoot of one that has an SRID of its own: a copy, a piece of a split, or the same row under another key.
// Its editor had only the converted shape. So it gets that SRID and the exact vertices, or it would lie off its source at central.

// offshoots finds the sources of a scan's new rows.
type offshoots struct {
	*scan
	// shapes holds the geometries of the scan's rows that had an SRID of their own, and owners has, by vertex, the identity of one of those.
	shapes, owners *ledger.Set[wire.Value]
}

// mayHaveOffshoots is false for a layer that began in a GeoPackage, since its rows have one system.
func (s *scan) mayHaveOffshoots(ly *ledger.Layer) bool {
	return s.mode == asEdits && ly.Table.InOwnSystem != nil && ly.Geometry() >= 0 && ly.Origin.Engine != gpkg.Engine
}

// findOffshoots must run before the base takes in a layer's edits.
func (s *scan) findOffshoots(ly *ledger.Layer) error {
	if !s.mayHaveOffshoots(ly) || !s.found.Has(ly) {
		return nil
	}
	o := offshoots{scan: s, shapes: ledger.NewSet(s.Layers, ledger.ValueCodec), owners: ledger.NewSet(s.Layers, ledger.ValueCodec)}
	anyNew := false
	for items := range s.found.Batches(ly) {
		s.Base.Prefetch(ly, ledger.IDs(items))
		for _, it := range items {
			o.note(ly, it.ID, it.Value.row)
			anyNew = anyNew || o.isNewShape(ly, it.ID, it.Value.row)
		}
	}
	if !anyNew {
		return nil
	}
	for items := range s.found.Batches(ly) {
		s.Base.Prefetch(ly, ledger.IDs(items))
		for _, it := range items {
			if err := o.restore(ly, it.ID, it.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

func vertexKeys(wkb string) (keys []string) {
	figure, _ := geom.Dissect(wkb) // one that cannot be read has no vertices
	for _, v := range figure.Vertices() {
		keys = append(keys, state.Num(math.Float64bits(v.X))+state.Num(math.Float64bits(v.Y)))
	}
	return keys
}

// note takes in the vertices that the table had for a row, and those that it has now, which a split adds to both pieces.
func (o offshoots) note(ly *ledger.Layer, id string, now wire.Row) {
	i := ly.Geometry()
	seen := o.Base.Get(ly, id).InTable()
	if seen == nil || !hasOwnSystem(seen[i]) {
		return
	}
	o.shapes.Put(ly, id, seen[i])
	stored, _ := ly.Table.InColumnSystem(&ly.Columns[i], seen[i])
	for _, key := range append(vertexKeys(stored), vertexKeys(ly.ShapeOf(now))...) {
		o.owners.Put(ly, key, wire.TextValue(id))
	}
}

// restore brings a finding back to the system of its sources, if it is a new row and has some.
func (o offshoots) restore(ly *ledger.Layer, id string, f finding) (err error) {
	i := ly.Geometry()
	if !o.isNewShape(ly, id, f.row) {
		return nil
	}
	sources := o.cutFrom(ly, f.row[i].Data)
	if sources == nil {
		sources, err = o.copiedFrom(ly, f.row[i].Data)
	}
	if sources != nil {
		f.row[i] = ly.Table.InOwnSystem(&ly.Columns[i], sources[0], f.row[i], sources[1:]...)
		o.found.Put(ly, id, f)
	}
	return err
}

func (o offshoots) isNewShape(ly *ledger.Layer, id string, row wire.Row) bool {
	if ly.ShapeOf(row) == "" {
		return false
	}
	return o.Base.Get(ly, id).InTable() == nil || ly.Numbered && o.born.Contains(ly, state.Num(row[ly.Key[0]].Num))
}

// cutFrom returns the former shapes of edited or deleted rows, if most of a geometry's vertices are theirs.
func (o offshoots) cutFrom(ly *ledger.Layer, wkb string) (sources []wire.Value) {
	if o.owners.Empty() {
		return nil
	}
	keys, shared := vertexKeys(wkb), 0
	met := map[string]bool{}
	for _, key := range keys {
		owner, ok := o.owners.Get(ly, key)
		if !ok {
			continue
		}
		shared++
		if !met[owner.Data] {
			met[owner.Data] = true
			shape, _ := o.shapes.Get(ly, owner.Data)
			sources = append(sources, shape)
		}
	}
	if 2*shared <= len(keys) {
		return nil
	}
	return sources
}

// copiedFrom returns the shape of a row that the table shows with just this geometry.
func (o offshoots) copiedFrom(ly *ledger.Layer, wkb string) ([]wire.Value, error) {
	i := ly.Geometry()
	keys, err := ly.Table.SameBox(wkb)
	// The row itself is always among them.
	if len(keys) < 2 {
		return nil, err
	}
	for n, key := range keys {
		keys[n] = ly.Spread(key, ly.Key)
	}
	for _, id := range o.identify(ly, keys) {
		if other := o.Base.Get(ly, id).InTable(); other != nil && hasOwnSystem(other[i]) {
			if stored, _ := ly.Table.InColumnSystem(&ly.Columns[i], other[i]); stored == wkb {
				return other[i : i+1], nil
			}
		}
	}
	return nil, nil
}
