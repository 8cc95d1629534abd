package judge

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
)

// Central cannot always tell on what map a unit drew: an edit may build on others that were settled the other way, for
// example. This file is the check that keeping such an edit does not tear polygons apart.

// errUnfit refuses the shapes of a group.
var errUnfit = errors.New("its shapes no longer fit their neighbours, and would leave a gap or an overlap; " +
	"keep central's version, and draw the change again")

// noteParted sets [ledger.Conflict.Parted] in the record of an edit, given the older one that it has taken in, or nil.
func (g *grouping) noteParted(record, older *ledger.Conflict, c Case) {
	ly := c.Layer
	if record.Groups == nil || ly.Geometry() < 0 {
		return
	}
	var parted []uint64
	if row, known := g.docket.origins.rowBefore(c); known && c.reshapes() {
		parted = g.seamsWith(c).Of(ly.ShapeOf(row), ly.ShapeOf(offered(c.Edit)))
	}
	switch {
	case older == nil:
	case older.Parted != nil:
		parted = append(parted, *older.Parted...)
	case older.Groups == nil:
		alone := reshape.Seams{}
		alone.Add(ly.ShapeOf(older.Base), ly.ShapeOf(older.Unit))
		parted = slices.AppendSeq(parted, maps.Keys(alone))
	}
	slices.Sort(parted)
	parted = append([]uint64{}, slices.Compact(parted)...)
	record.Parted = &parted
}

// seamsWith returns those of an edit, together with the ones in its layer that are rejected in groups.
func (g *grouping) seamsWith(c Case) reshape.Seams {
	ly := c.Layer
	add := func(seams reshape.Seams, c Case) reshape.Seams {
		if c.reshapes() {
			seams.Add(g.docket.origins.shapeBefore(c), ly.ShapeOf(offered(c.Edit)))
		}
		return seams
	}
	if c.groups == nil {
		return add(reshape.Seams{}, c)
	}
	if g.seams[ly] == nil {
		g.seams[ly] = reshape.Seams{}
		for _, cases := range g.docket.casesOf([]*ledger.Layer{ly}) {
			for _, other := range slices.DeleteFunc(cases, func(c Case) bool { return c.groups == nil }) {
				add(g.seams[ly], other)
			}
		}
	}
	return g.seams[ly]
}

// recordSeams are those that rejected edits leave open, by layer: as their records say, or else as their rows do.
type recordSeams map[*ledger.Layer]struct{ noted, summed reshape.Seams }

func (s recordSeams) add(ly *ledger.Layer, record *ledger.Conflict) {
	seams := s[ly]
	if seams.noted == nil {
		seams.noted, seams.summed = reshape.Seams{}, reshape.Seams{}
		s[ly] = seams
	}
	if record.Parted == nil {
		seams.summed.Add(ly.ShapeOf(record.Base), ly.ShapeOf(record.Unit))
		return
	}
	for _, edge := range *record.Parted {
		seams.noted[edge] = true
	}
}

// Check refuses a result that parts polygons along an edge where no edit of either side has parted them.
func (o *Overruling) Check() error {
	r := o.amendment.rivalsOf(o.last)
	if f := o.inTheWay; f.layer != nil {
		return fmt.Errorf("%s has since been drawn against central's shape; move it clear of that, or keep central's version",
			nameOf(o.amendment.db, f.layer, o.amendment.Row(f.layer, f.id)))
	}
	if err := o.checkWholeFeatures(); err != nil {
		return err
	}
	if err := o.checkFits(); err != nil {
		return err
	}
	if o.drawn || !r.known {
		return nil
	}
	for ly, own := range o.seams {
		// The amendment's earlier groups are central's side too.
		made, earlier, features := reshape.Seams{}, reshape.Seams{}, 0
		for items := range o.features.Batches(ly) {
			for _, it := range items {
				made.Add(it.Value.present, ly.ShapeOf(o.result(ly, it.ID, it.Value)))
				earlier.Add(it.Value.present, ly.ShapeOf(r.base.Get(ly, it.ID).Row))
			}
			features += len(items)
		}
		for _, seams := range []reshape.Seams{own.noted, own.summed, r.parted[ly].noted, r.parted[ly].summed, earlier} {
			made.Excuse(seams)
		}
		// An edit that never had a group parts nothing. One whose companions were settled otherwise can.
		if features < 2 && o.last.Groups == nil || len(made) == 0 {
			continue
		}
		for seams := range o.centralsSeams(ly, r) {
			made.Excuse(seams)
		}
		if len(made) > 0 {
			return errUnfit
		}
	}
	return nil
}

// checkWholeFeatures refuses to give a neighbour an earlier shape with later values, in a layer that merges whole features.
func (o *Overruling) checkWholeFeatures() error {
	for other := range o.Others() {
		ly := other.Layer
		c, _ := o.features.Get(ly, other.ID)
		if !ly.ByFeature || other.Before == nil || other.After == nil {
			continue
		}
		for i, column := range ly.Columns {
			if i != ly.Geometry() && !column.Latest && !column.Same(c.base[i], other.Before[i]) {
				return fmt.Errorf("that would undo only the shape of %s, whose values have changed too; "+
					"keep central's version, and draw the change again", other.Name(o.amendment.db))
			}
		}
	}
	return nil
}

// centralsSeams yields those of each revision since the unit's edit or, at the unit, of all that has changed since.
func (o *Overruling) centralsSeams(ly *ledger.Layer, r rivals) iter.Seq[reshape.Seams] {
	db := o.amendment.db
	return func(yield func(reshape.Seams) bool) {
		if !db.IsCentral() {
			seams := reshape.Seams{}
			for items := range r.before.Batches(ly) {
				db.Base.Prefetch(ly, ledger.IDs(items))
				for _, it := range items {
					seams.Add(ly.ShapeOf(it.Value), ly.ShapeOf(db.Base.Get(ly, it.ID).Row))
				}
			}
			yield(seams)
			return
		}
		for seq := o.last.LastVantage().On + 1; seq <= db.Meta.Head.Seq; seq++ {
			seams := reshape.Seams{}
			for entries := range db.Log.LayerEntries(seq, ly) {
				for _, e := range entries {
					seams.Add(ly.ShapeOf(e.Before), ly.ShapeOf(e.Result()))
				}
			}
			if !yield(seams) {
				return
			}
		}
	}
}
