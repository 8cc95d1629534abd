package tables

import (
	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A new row may be an offshoot of one that has an SRID of its own: a copy, a piece of a split, or the same row under another key.
// Its editor had only the converted shape. So it gets that SRID and the exact vertices, or it would lie off its source at central.

// offshoots finds the sources of a layer's new rows.
type offshoots struct {
	*scan
	layer *ledger.Layer
	// shapes holds each new row's geometry by its local key, and after it the former ones of the rows that it was cut from.
	shapes *ledger.Set[wire.Row]
}

// findOffshoots must run before the base takes in a layer's edits.
func (s *scan) findOffshoots(ly *ledger.Layer) error {
	// The rows of a layer that began in a GeoPackage have one system.
	if s.mode != asEdits || ly.Table.InOwnSystem == nil || ly.Geometry() < 0 || ly.Origin.Engine == gpkg.Engine {
		return nil
	}
	o := offshoots{scan: s, layer: ly, shapes: ledger.NewSet(s.Layers, ledger.RowCodec)}
	if err := o.eachFinding(o.noteIfNew); err != nil || o.shapes.Empty() {
		return err
	}
	if err := o.eachFinding(o.findPieces); err != nil {
		return err
	}
	return o.eachFinding(o.restore)
}

func (o offshoots) eachFinding(fn func(id string, f finding) error) error {
	for items := range o.found.Batches(o.layer) {
		o.Base.Prefetch(o.layer, ledger.IDs(items))
		for _, it := range items {
			if err := fn(it.ID, it.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o offshoots) noteIfNew(id string, f finding) error {
	ly := o.layer
	if ly.ShapeOf(f.row) == "" {
		return nil
	}
	if o.Base.Get(ly, id).InTable() == nil || ly.Numbered && o.born.Contains(ly, state.Num(f.row[ly.Key[0]].Num)) {
		o.shapes.Put(ly, ly.Identity(f.row), wire.Row{f.row[ly.Geometry()]})
	}
	return nil
}

// converted returns a base row's geometry as it was written and as the table had it, if those differ by a conversion.
func (o offshoots) converted(id string) (written wire.Value, stored string, ok bool) {
	ly, i := o.layer, o.layer.Geometry()
	row := o.Base.Get(ly, id).InTable()
	if row == nil || !hasOwnSystem(row[i]) {
		return written, "", false
	}
	stored, ok = ly.Table.InColumnSystem(&ly.Columns[i], row[i])
	return row[i], stored, ok
}

// standsFor reports whether a geometry in the table is a written one, converted. To compare them in the table's
// system would miss vertices that were drawn here, since those are not rounded.
func (o offshoots) standsFor(shape, written wire.Value) bool {
	return o.layer.Table.InOwnSystem(&o.layer.Columns[o.layer.Geometry()], written, shape) == written
}

// findPieces makes an edited or deleted row a source of the new rows that have gained what it has lost.
func (o offshoots) findPieces(id string, f finding) error {
	ly := o.layer
	written, stored, ok := o.converted(id)
	if !ok {
		return nil
	}
	left := ly.ShapeOf(f.row)
	if left != "" && o.shapes.Contains(ly, ly.Identity(f.row)) {
		left = "" // a new row has taken its key
	}
	lost := reshape.NewChange(stored, left)
	if lost == nil {
		return nil
	}
	return ly.Table.Around([]string{stored}, func(keys []wire.Row) error {
		for _, key := range keys {
			place := ly.Identity(key)
			shapes, isNew := o.shapes.Get(ly, place)
			if !isNew {
				continue
			}
			gained := reshape.NewChange("", shapes[0].Data)
			if o.standsFor(shapes[0], written) || gained != nil && (reshape.Trade(lost, gained) || lost.Strands(gained)) {
				o.shapes.Put(ly, place, append(shapes, written))
			}
		}
		return nil
	})
}

// restore brings a finding back to the system of its sources, if it is a new row and has some.
func (o offshoots) restore(id string, f finding) (err error) {
	ly, i := o.layer, o.layer.Geometry()
	if f.row == nil {
		return nil
	}
	shapes, isNew := o.shapes.Get(ly, ly.Identity(f.row))
	if !isNew {
		return nil
	}
	sources := shapes[1:]
	if len(sources) == 0 {
		sources, err = o.copiedFrom(shapes[0])
	}
	if len(sources) > 0 {
		f.row[i] = ly.Table.InOwnSystem(&ly.Columns[i], sources[0], f.row[i], sources[1:]...)
		o.found.Put(ly, id, f)
	}
	return err
}

// copiedFrom returns the shape of a row that the table shows with just this geometry.
func (o offshoots) copiedFrom(shape wire.Value) (wire.Row, error) {
	ly := o.layer
	keys, err := ly.Table.SameBox(shape.Data)
	// The row itself is always among them.
	if len(keys) < 2 {
		return nil, err
	}
	for _, id := range o.identify(ly, keys) {
		if written, _, ok := o.converted(id); ok && o.standsFor(shape, written) {
			return wire.Row{written}, nil
		}
	}
	return nil, nil
}
