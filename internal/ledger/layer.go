package ledger

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// Layer is a layer at this node.
type Layer struct {
	wire.Layer
	Status
	// Table is known once the layer has been sealed in this transaction.
	Table store.Table
	// Inbound lists the references to this layer.
	Inbound []Link
	// Pointed lists those of the pointers to it that the database enforces.
	Pointed []Link

	key string
}

// Status is what changes as a layer is synced.
type Status struct {
	// Rows and Sum are the count of the base rows and the sum of their hashes.
	Rows int64  `msgpack:"Rows"`
	Sum  uint64 `msgpack:"Sum"`
	// NextKey is above every key that central has given out; NextFree, above
	// every one that this node has.
	NextKey  int64 `msgpack:"NextKey"`
	NextFree int64 `msgpack:"NextFree"`
	// Reserved is, at central, above every block. Placed is the number that satchel last left
	// the table's counter at, and Sequence names that counter if other tables can share it.
	Reserved int64  `msgpack:"Reserved,omitempty"`
	Placed   int64  `msgpack:"Placed,omitempty"`
	Sequence string `msgpack:"Sequence,omitempty"`
	// Doubted is the age at which a number last moved while an editor may have held it.
	Doubted int64 `msgpack:"Doubted,omitempty"`
	// ForeignSum is a hash of the table's foreign keys, as they were last read.
	ForeignSum uint64 `msgpack:"ForeignSum,omitempty"`
	// Births says that some row has a birth id.
	Births bool `msgpack:"Births"`
	// Added and Changed are the central revisions that made and last altered the definition.
	Added   uint64 `msgpack:"Added"`
	Changed uint64 `msgpack:"Changed"`
	// Held says why the layer waits for a person. Each seal decides anew.
	Held string `msgpack:"Held"`
	// HeldDeletes counts the deleted rows, if those are why.
	HeldDeletes int64 `msgpack:"HeldDeletes,omitempty"`
	// Dependent says that it is held only because some of its edits rest on those of another held layer.
	Dependent bool `msgpack:"Dependent,omitempty"`
	// Unoffered says that central was restored while the layer took nothing, so that the unit has yet
	// to look for what central has lost. AckedThen is the last revision that was acknowledged before.
	Unoffered bool   `msgpack:"Unoffered,omitempty"`
	AckedThen uint64 `msgpack:"AckedThen,omitempty"`
	// Tied names a held layer that shares numbered keys with this one. Neither
	// can be renumbered without the other, so neither takes central's changes.
	Tied string `msgpack:"Tied"`
	// Dropped says that central no longer has the layer.
	Dropped bool `msgpack:"Dropped"`
	// Retired says that the layer is removed, or no longer this unit's.
	Retired bool `msgpack:"Retired"`
	// Shape, if set, is the columns that the table has, and is yet to be changed from.
	Shape []wire.Column `msgpack:"Shape"`
	// Declared is the columns' types in the table, as last accepted.
	Declared []string `msgpack:"Declared"`
	// Unheard says that an admin unit added the layer, and central has not
	// reported it yet. Ordered is the last revision to add it or change its
	// columns. Proposed names the local columns that need no further order.
	Unheard  bool     `msgpack:"Unheard"`
	Ordered  uint64   `msgpack:"Ordered"`
	Proposed []string `msgpack:"Proposed"`
	// StyleSum is a hash of the default style here, and Styled of the last that a definition brought.
	StyleSum uint64 `msgpack:"StyleSum"`
	Styled   uint64 `msgpack:"Styled"`
	// Existing overrides [Meta.Existing].
	Existing string `msgpack:"Existing"`
	// Departures says that some rows are kept only for unacknowledged edits.
	Departures bool `msgpack:"Departures"`
	// Absent says that the table could not be made yet.
	Absent bool `msgpack:"Absent"`
	// Stale says that central's changes were passed over, so only a snapshot will do.
	Stale bool `msgpack:"Stale"`
	// StaleSince is then the last of central's revisions that the layer has.
	StaleSince uint64 `msgpack:"StaleSince,omitempty"`
	// Recheck says that the notes are not to be trusted. Rescan says only that they may miss
	// rows: they still tell a new row from the one that had its number.
	Recheck bool `msgpack:"Recheck"`
	Rescan  bool `msgpack:"Rescan"`
	// Upstream is the count and sum of central's rows as this unit knows them,
	// and Drift that central's own figures differ.
	UpstreamRows int64  `msgpack:"UpstreamRows"`
	UpstreamSum  uint64 `msgpack:"UpstreamSum"`
	Drift        bool   `msgpack:"Drift"`
	// Altered names the columns that this node's own triggers change during an import.
	Altered []string `msgpack:"Altered"`
	// Rounded names the columns in which an editor's rounding was undone.
	Rounded []string `msgpack:"Rounded"`
	// Refused is the database's last objection to a row from central.
	Refused string `msgpack:"Refused"`
	// Locked says that some row is locked.
	Locked bool `msgpack:"Locked"`
	// Waiting says that central turned edits away only because the layer was held, or
	// because of a question about one of its columns, which may since have been answered.
	Waiting bool `msgpack:"Waiting"`
	// Backup is the file in which the rows were saved that the table had before.
	Backup string `msgpack:"Backup"`
	// Loose lists, at central, the foreign keys to tables that are not layers yet.
	Loose []store.ForeignKey `msgpack:"Loose"`
}

// Paused reports whether a unit passes over central's changes to the layer.
func (s *Status) Paused() bool { return s.Frozen() || s.Stale }

// Frozen reports whether a unit cannot take even a snapshot of the layer.
func (s *Status) Frozen() bool { return s.Held != "" || s.Tied != "" || s.Retired }

// tie spreads each hold at a unit to the layers that share numbered keys with the held one.
func (l *Ledger) tie() {
	frozen := map[wire.LayerID]string{}
	for _, ly := range l.layers {
		ly.Tied = ""
	}
	for spread := !l.IsCentral(); spread; {
		spread = false
		for _, ly := range l.layers {
			for i := range ly.Columns {
				of := l.keysIn(ly, i)
				// Its rows would arrive with numbers that mean other rows here.
				for _, parent := range l.layers {
					if of == 0 && frozen[parent.ID] != "" && !ly.Frozen() && l.likelyRefers(ly, i, parent) {
						of = parent.ID
					}
				}
				switch cause := frozen[of]; {
				case of == 0 || ly.Absent || ly.Dropped:
				case cause != "" && !ly.Frozen():
					ly.Tied, spread = cause, true
				case cause == "" && ly.Frozen():
					frozen[of], spread = cmp.Or(ly.Tied, ly.Name), true
				}
			}
		}
	}
}

// Layers returns every layer, parents before their children.
func (l *Ledger) Layers() []*Layer { return l.layers }

// AllLayers is Layers with the retired ones too.
func (l *Ledger) AllLayers() []*Layer { return l.all }

// Layer returns the layer with the given id, or nil.
func (l *Ledger) Layer(id wire.LayerID) *Layer { return l.byID[id] }

func (l *Ledger) loadLayers() {
	for pairs := range l.state.scan(keyStatus, keyLayer) {
		for _, p := range pairs {
			id := layerID(p.Key[1:])
			if l.byID[id] == nil {
				l.byID[id] = &Layer{key: p.Key[1:]}
				l.all = append(l.all, l.byID[id])
			}
			if p.Key[:1] == keyLayer {
				l.byID[id].Layer = *decode[wire.Layer](l, p.Value)
			} else {
				l.state.remember(p.Key, p.Value)
				l.byID[id].Status = *decode[Status](l, p.Value)
			}
		}
	}
	l.arrange()
}

func (l *Ledger) arrange() {
	all := slices.SortedFunc(slices.Values(l.all), func(a, b *Layer) int { return cmp.Compare(a.Name, b.Name) })
	l.layers = nil
	seen := map[*Layer]bool{}
	var visit func(*Layer)
	visit = func(ly *Layer) {
		if seen[ly] || ly.Retired {
			return
		}
		seen[ly] = true
		for _, link := range l.enforced(ly) {
			visit(link.Parent)
			if link.numbers == nil {
				link.Parent.Inbound = append(link.Parent.Inbound, link)
			} else {
				link.Parent.Pointed = append(link.Parent.Pointed, link)
			}
		}
		l.layers = append(l.layers, ly)
	}
	for _, ly := range all {
		ly.Inbound, ly.Pointed = nil, nil
	}
	for _, ly := range all {
		visit(ly)
	}
	l.all = slices.Concat(l.layers, slices.DeleteFunc(all, func(ly *Layer) bool { return !ly.Retired }))
}

// Define stores new and changed definitions. A new layer is Absent until it is
// adopted or made.
func (l *Ledger) Define(defs []*wire.Layer) {
	before := map[*Layer][]wire.Reference{}
	references := func(ly *Layer) (refs []wire.Reference) {
		for _, link := range l.enforced(ly) {
			refs = append(refs, link.Reference)
		}
		return refs
	}
	for _, ly := range l.layers {
		before[ly] = references(ly)
	}
	for _, def := range defs {
		ly := l.byID[def.ID]
		if ly == nil {
			ly = &Layer{key: be32(def.ID), Status: Status{Absent: true, Added: l.open.Seq}}
			l.all, l.byID[def.ID] = append(slices.Clip(l.all), ly), ly
		}
		folders := ly.folders()
		l.shed(ly, def)
		columns := ly.Columns
		// Central's base has plain numbers where it is now to have birth ids.
		ly.Rescan = ly.Rescan || l.IsCentral() && !ly.Absent && len(def.References) > len(ly.References)
		ly.Layer, ly.Changed, ly.Retired = *def, l.open.Seq, false
		save(l, keyLayer+ly.key, def)
		l.recite(ly, folders)
		if changes := columnChanges(columns, def.Columns); !ly.Absent && changes != nil {
			if ly.Shape == nil {
				ly.Shape = columns
			}
			if slices.ContainsFunc(changes, func(c store.ColumnChange) bool { return c.New == nil || c.Retyped }) ||
				slices.ContainsFunc(columns, func(c wire.Column) bool { return c.Dropped }) {
				l.Recount(ly)
			}
		}
	}
	l.arrange()
	for _, ly := range l.layers {
		if !reflect.DeepEqual(before[ly], references(ly)) {
			l.relink(ly)
		}
	}
}

func (l *Ledger) guard(ly *Layer) store.Guard {
	g := store.Guard{Locked: "This feature is in conflict, and is locked until that is resolved. Run: satchel conflicts list"}
	switch name := l.Meta.Node.Name; {
	case l.IsCentral():
		// QGIS must be able to save a style.
		if !l.Meta.AllowEdits && ly.Name != StylesTable {
			g.All = "This layer is synced by satchel, and central's copy is locked. Edit it at a unit, or run: satchel config allow-edits true"
		}
	case ly.Mode == policy.Publish && !l.Meta.Admin:
		g.All = fmt.Sprintf("The layer %s is published by headquarters, and is read-only here. Ask your administrator to make this change.", ly.Name)
	case ly.Mode == policy.Backup:
		g.OwnerColumn, g.Owner = ly.Columns[ly.Owner].Name, name
		g.Foreign = fmt.Sprintf("In the layer %s you can edit only the features of %s. Leave the field %s empty, or set it to %[2]s.", ly.Name, name, g.OwnerColumn)
	}
	return g
}

// Track checks a layer's table and installs its triggers.
func (l *Ledger) Track(ly *Layer) (err error) {
	ly.Table, err = l.Tx.Track(&ly.Layer, l.guard(ly))
	return err
}

// Adopt takes the rows that a new layer's table holds at central as its base.
func (l *Ledger) Adopt(ly *Layer) error {
	if err := l.Track(ly); err != nil {
		return err
	}
	ly.Absent = false
	l.Progress.Start("reading "+ly.Name, 0)
	err := l.Tx.Rows(&ly.Layer, nil, func(rows []wire.Row) error {
		l.Breathe()
		l.toWire(ly, rows)
		for _, row := range rows {
			if err := ly.check(row); err != nil {
				return err
			}
			l.storeOwn(ly, ly.Identity(row), Record{}, Record{Row: row})
		}
		l.Progress.Add(int64(len(rows)))
		return l.err
	})
	if err != nil || !ly.Numbered {
		return err
	}
	ly.Sequence = ly.Table.Sequence
	ly.NextKey, err = l.Tx.Advance(&ly.Layer, 1)
	return err
}

// check finds a row that cannot travel.
func (ly *Layer) check(row wire.Row) error {
	for _, i := range ly.Key {
		if row[i].Kind == wire.Null {
			return &store.UnfitError{Reason: fmt.Sprintf("a row has nothing in its key column %q; fill that in", ly.Columns[i].Name)}
		}
	}
	if size := row.Size(); size > wire.MaxRow {
		return &store.UnfitError{Reason: fmt.Sprintf("a row holds %d MiB, and the limit is %d; make it smaller", size>>20, wire.MaxRow>>20)}
	}
	return nil
}

func (l *Ledger) definitions() []*wire.Layer {
	defs := make([]*wire.Layer, len(l.layers))
	for i, ly := range l.layers {
		defs[i] = &ly.Layer
	}
	return defs
}

// Whole gives a row that was stored before columns were added its full width.
func (ly *Layer) Whole(row wire.Row) wire.Row {
	for row != nil && len(row) < len(ly.Columns) {
		row = append(slices.Clip(row), ly.Columns[len(row)].Blank())
	}
	return row
}

// Label names a column for people, and tells a dropped one from its namesake.
func (ly *Layer) Label(i int) string {
	name := ly.Columns[i].Name
	for n, c := range ly.Columns {
		if ly.Columns[i].Dropped && n != i && strings.EqualFold(c.Name, name) {
			return fmt.Sprintf("%s (dropped, %d)", name, i+1)
		}
	}
	return name
}

// partial is Whole for a patch.
func (ly *Layer) partial(patch wire.Row) wire.Row {
	if missing := len(ly.Columns) - len(patch); patch != nil && missing > 0 {
		return slices.Concat(patch, make(wire.Row, missing))
	}
	return patch
}

// FindLayer returns the layer that a person named.
func (l *Ledger) FindLayer(name string) (*Layer, error) {
	names := make([]string, len(l.layers))
	for i, ly := range l.layers {
		names[i] = ly.Name
	}
	i, err := spelling.PickName("layer", name, names, "`satchel layer list` shows them")
	if err != nil {
		return nil, err
	}
	return l.layers[i], nil
}
