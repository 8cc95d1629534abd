package judge

import (
	"errors"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// fill works out, at central, the cells of new rows that their author has left to it.
func (d *Docket) fill() error {
	if !d.db.IsCentral() || d.by.parked != "" {
		return nil
	}
	for _, ly := range d.db.Layers.Synced() {
		for i, c := range ly.Columns {
			if c.Fill == "" || c.Dropped || ly.IsNumber(i) || !d.cases.Has(ly) || !ly.Usable() {
				continue
			}
			if err := d.fillColumn(ly, i); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Docket) fillColumn(ly *ledger.Layer, column int) error {
	f := &filler{Docket: d, layer: ly, column: column}
	if ly.Columns[column].Fill == wire.FillNext {
		f.last = wire.IntValue(d.highestTyped(ly, column))
	}
	for _, cases := range d.casesOf([]*ledger.Layer{ly}) {
		d.db.Base.Prefetch(ly, caseIDs(cases))
		cases = slices.DeleteFunc(cases, func(c Case) bool { return !d.leavesToCentral(c, column) })
		if len(cases) == 0 {
			continue
		}
		values, err := f.values(cases)
		if refusal, ok := errors.AsType[*store.RefusedError](err); ok {
			for _, c := range cases {
				d.Reject(ly, c.ID, reason.New(reason.Refused, refusal.Reason))
			}
			d.grouping.checkDependents()
			continue
		} else if err != nil {
			return err
		}
		for n, c := range cases {
			cells, _ := d.draft.Fills().Get(ly, c.ID)
			d.draft.Fills().Put(ly, c.ID, withCell(ly, cells, column, values[n]))
		}
	}
	return nil
}

// leavesToCentral reports whether an edit adds a row whose cell in a column is for central to fill.
func (d *Docket) leavesToCentral(c Case, column int) bool {
	ly := c.Layer
	fill := ly.Columns[column].Fill
	switch v := c.Edit.New[column]; {
	case c.Edit.Op != wire.Insert || c.rejected() && (fill != wire.FillDefault || ly.IsKey(column)):
		return false
	case v.Kind != wire.Null:
		return c.Prior == nil && (ly.IsStandIn(column, v) || d.isCopy(c, column))
	case d.db.Base.Get(ly, c.ID).Known():
		// A row that comes back has had its defaults.
		return false
	}
	// A database of central's own kind works out most defaults itself, so NULL is then what its editor meant.
	return fill == wire.FillCentral || !fill.OnlyAtCentral() && d.by.engine != ly.Origin.Engine
}

// isCopy reports whether a unique value with a default is another row's, with the suffix that QGIS gives the copy of a
// feature. In central's own table the copy would have got the default.
func (d *Docket) isCopy(c Case, column int) bool {
	ly := c.Layer
	original, copied := wire.CopiedFrom(c.Edit.New[column])
	fill, sameEngine := ly.Columns[column].Fill, d.by.engine == ly.Origin.Engine
	// QGIS adds no suffix where the unit's table has a default, be that only a stand-in.
	if !copied || fill == wire.FillTrigger || sameEngine && (fill != wire.FillCentral || ly.IsKey(column)) {
		return false
	}
	if ly.TakesStandIn(column) {
		id := ly.Identity(c.Edit.New.Patched(withCell(ly, nil, column, original)))
		was := d.db.Base.Get(ly, id)
		return slices.ContainsFunc([]wire.Row{d.draft.Row(ly, id), was.Row, was.Last}, c.resembles)
	}
	isUnique := func(x wire.Index) bool { return x.Unique && slices.Equal(x.Columns, []int{column}) }
	if ly.Columns[column].Type != wire.TypeText || ly.Refers(column) || !slices.ContainsFunc(ly.Indexes, isUnique) {
		return false
	}
	row, err := d.db.Tables.Keys.Find(ly, column, original)
	d.db.Fail(err)
	if row != nil {
		d.db.Numbers.ToWire(ly, []wire.Row{row})
	}
	return c.resembles(row)
}

// resembles reports whether a new row has at least half of the attributes that a copy would have taken from another.
func (c Case) resembles(original wire.Row) bool {
	lead := 0
	for i, v := range original {
		column, own := &c.Layer.Columns[i], c.Edit.New[i]
		switch {
		case c.Layer.IsKey(i) || column.Fill != "" || column.Spatial != nil || v.Kind <= wire.Null && own.Kind <= wire.Null:
		case column.Same(v, own):
			lead++
		default:
			lead--
		}
	}
	return original != nil && lead >= 0
}

// highestTyped returns the highest whole number that the edits have in a column, or 0.
func (d *Docket) highestTyped(ly *ledger.Layer, column int) (highest int64) {
	for _, cases := range d.casesOf([]*ledger.Layer{ly}) {
		for _, c := range cases {
			if v := c.Edit.New[column]; v.Kind == wire.Int {
				highest = max(highest, v.Num)
			}
		}
	}
	return highest
}

// keepFillsOfRejected puts into each rejected edit the defaults of its day, which a later resolution could not work out.
func (d *Docket) keepFillsOfRejected() {
	if d.draft.Fills().Empty() {
		return
	}
	for c := range d.rejections() {
		cells, filled := d.draft.Fills().Get(c.Layer, c.ID)
		for i := range cells {
			if c.Layer.Columns[i].Fill != wire.FillDefault || c.Layer.IsKey(i) {
				cells[i] = wire.Value{}
			}
		}
		if filled {
			d.put(c.patched(cells))
		}
	}
}
