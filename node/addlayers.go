package node

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/geo/area"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

const (
	mergeByColumn   = "column"
	mergeByFeature  = "feature"
	numbersInBlocks = "blocks"
	numbersDense    = "dense"
)

func checkNumbers(way string) error {
	if way != "" && way != numbersInBlocks && way != numbersDense {
		return fmt.Errorf("%q is not a way to number rows; use blocks or dense", way)
	}
	return nil
}

// LayerOptions say which tables [Node.AddLayers] adds, and how. An option that
// names a column applies to each of the tables that has it.
type LayerOptions struct {
	// Tables are the tables to add, unless All is set.
	Tables []string
	All    bool
	// As names the layer, if one table is added. Nodes of the other engine give its table that name.
	As string
	// Mode is "sync", which is the default, "publish" or "backup". A backup
	// layer needs OwnerColumn, which names each row's unit.
	Mode, OwnerColumn string
	// ByArea gives a unit with an area only the features that touch it. It
	// applies to the tables that have a geometry.
	ByArea bool
	// Merge is "column", which is the default, or "feature".
	Merge string
	// References are foreign keys that the database does not declare.
	References []Reference
	// NoReferences names columns whose numbers are no keys, though they may look so.
	NoReferences []string
	// Numbers is "blocks", the default, under which a new row keeps its number, or "dense", which leaves no gaps.
	Numbers string
	// Latest names edit stamps, which never conflict. Ignore names columns that stay local.
	Latest, Ignore []string
	Attachments    []Attachments
	// DryRun reports what would be added, and changes nothing.
	DryRun bool
}

// Added is what [Node.AddLayers] did.
type Added struct {
	Layers  []Layer   `json:"added"`
	Skipped []Skipped `json:"skipped"`
	// Notes are things about the data that a person should know.
	Notes []string `json:"notes"`
	// Locked says that central's copy now refuses direct edits.
	Locked bool `json:"locked"`
}

// Skipped is a table that was not added.
type Skipped struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// AddLayers puts tables of central, or of an admin unit, under sync. With All it skips those that
// cannot be synced; a table that is named and cannot be is an error.
func (n *Node) AddLayers(ctx context.Context, opts LayerOptions) (added Added, err error) {
	opts.Mode = cmp.Or(opts.Mode, policy.Sync)
	if (opts.Mode == policy.Backup) != (opts.OwnerColumn != "") {
		return added, errors.New("--mode backup and --owner-column, the column that names each row's unit, go together")
	}
	opts.Merge = cmp.Or(opts.Merge, mergeByColumn)
	if opts.Merge != mergeByColumn && opts.Merge != mergeByFeature {
		return added, fmt.Errorf("%q is not a way to merge; use column or feature", opts.Merge)
	}
	if err := checkNumbers(opts.Numbers); err != nil {
		return added, err
	}
	if opts.As != "" && len(opts.Tables) != 1 {
		return added, errors.New("--as names one layer; add that table on its own")
	}
	err = n.changeSetup(ctx, func(db *replica.DB) error {
		added = Added{Layers: []Layer{}, Skipped: []Skipped{}, Notes: []string{}, Locked: db.IsCentral() && !db.Meta.AllowEdits}
		if err := (&addition{db: db, opts: opts, report: &added}).run(); err != nil || !opts.DryRun {
			return err
		}
		return nodedir.ErrDryRun
	})
	return added, err
}

// addition is one call of AddLayers.
type addition struct {
	db     *replica.DB
	opts   LayerOptions
	report *Added
	// listed is every table of the database; tables, those being added.
	listed []store.Listing
	tables []*store.Description
}

func (a *addition) run() error {
	db := a.db
	if err := a.describe(); err != nil || a.tables == nil {
		return err
	}
	if err := a.applyOptions(); err != nil {
		return err
	}
	if err := orders.Add(db, a.tables); err != nil {
		return err
	}
	for _, d := range a.tables {
		ly := db.Layers.Get(d.Layer.ID)
		a.report.Layers = append(a.report.Layers, describeLayer(db, ly))
		a.report.Notes = append(a.report.Notes, attachmentHints(db, ly)...)
		for _, k := range ly.PendingForeignKeys {
			if slices.ContainsFunc(a.listed, func(t store.Listing) bool { return t.Name == k.Table }) {
				a.note(fmt.Sprintf("%s refers to %s, which is not a layer; "+
					"add it, or units will lack the rows referred to",
					ly.Name, k.Table))
			}
		}
		for _, k := range db.Layers.Outbound(ly) {
			if n := db.Orphans(k); n > 0 {
				a.note(fmt.Sprintf("%d rows of %s refer to a row of %s that does not exist; they sync as they are",
					n, ly.Name, k.Parent.Name))
			}
		}
	}
	return nil
}

func (a *addition) note(text string) { a.report.Notes = append(a.report.Notes, text) }

// chosen returns the tables that the options name, by their names or their aliases.
func (a *addition) chosen() ([]store.Listing, error) {
	all, err := a.db.Tables.Catalog().Tables()
	a.listed = all
	if err != nil || a.opts.All {
		return all, err
	}
	names := make([]string, len(all))
	for i, t := range all {
		names[i] = t.Name
	}
	var chosen []store.Listing
	for _, name := range a.opts.Tables {
		i, err := spelling.PickName("table", name, names, "`satchel layer add --all --dry-run` lists them")
		if err != nil {
			i = slices.IndexFunc(all, func(t store.Listing) bool { return t.Alias != "" && strings.EqualFold(t.Alias, name) })
			if i < 0 {
				return nil, err
			}
		}
		if !slices.Contains(chosen, all[i]) {
			chosen = append(chosen, all[i])
		}
	}
	return chosen, nil
}

// describe reads the definition of each chosen table into a.tables, and reports the tables that it skips.
func (a *addition) describe() error {
	db := a.db
	chosen, err := a.chosen()
	if err != nil {
		return err
	}
	var synced []string
	for _, ly := range db.Layers.Synced() {
		synced = append(synced, db.Tables.NameOf(ly))
	}
	for _, t := range chosen {
		// The table of styles is skipped if its rows name tables as only this database does, or if the styles have
		// reached the units with their layers already.
		if t.Name == ledger.StylesTable && a.opts.All && (t.Alias != "" || len(synced) > 0) && !slices.Contains(synced, t.Name) {
			t.Skip = "each layer's default style travels with it"
		}
		if slices.Contains(synced, t.Name) {
			a.report.Skipped = append(a.report.Skipped, Skipped{Name: t.Name, Reason: "it is a layer already"})
			continue
		}
		var d *store.Description
		name := cmp.Or(a.opts.As, t.Name)
		t.Skip = cmp.Or(t.Skip, a.objectToName(name))
		if t.Skip == "" {
			d, err = db.Tables.Catalog().Describe(t.Name, a.opts.Ignore)
			if unfit, ok := errors.AsType[*store.UnfitError](err); ok {
				t.Skip = unfit.Reason
			} else if err != nil {
				return fmt.Errorf("table %q: %w", t.Name, err)
			}
		}
		switch {
		case t.Skip == "":
			d.Layer.ID = a.newID()
			d.Layer.Name = name
			d.Layer.Mode = a.opts.Mode
			d.Layer.ByFeature = a.opts.Merge == mergeByFeature
			d.Layer.Dense = a.opts.Numbers == numbersDense
			a.tables = append(a.tables, d)
		case a.opts.All:
			a.report.Skipped = append(a.report.Skipped, Skipped{Name: t.Name, Reason: t.Skip})
		default:
			return fmt.Errorf("table %q cannot be synced: %s", t.Name, t.Skip)
		}
	}
	return nil
}

func (a *addition) objectToName(name string) string {
	if slices.ContainsFunc(a.tables, func(d *store.Description) bool { return strings.EqualFold(d.Layer.Name, name) }) {
		return orders.NameTaken(name)
	}
	return orders.ObjectToName(a.db, name)
}

func (a *addition) newID() wire.LayerID {
	for {
		id := wire.LayerID(binary.BigEndian.Uint32(a.db.RandomBytes(4))>>1 | 1)
		hasID := func(d *store.Description) bool { return d.Layer.ID == id }
		if a.db.Err() != nil || a.db.Layers.Get(id) == nil && !slices.ContainsFunc(a.tables, hasID) {
			return id
		}
	}
}

// columnNames returns a layer's column names by place, with "" for a dropped column.
func columnNames(l *wire.Layer) []string {
	names := make([]string, len(l.Columns))
	for i, c := range l.Columns {
		if !c.Dropped {
			names[i] = c.Name
		}
	}
	return names
}

// eachColumn calls fn for each new table that has the named column. If several tables are added, it passes over a
// table whose own numbered key has that name.
func (a *addition) eachColumn(name string, fn func(*store.Description, int)) error {
	var all []string
	found := false
	for _, d := range a.tables {
		names := columnNames(&d.Layer)
		if i := spelling.FindName(name, names); i >= 0 && (len(a.tables) == 1 || !d.Layer.Numbered || !d.Layer.IsKey(i)) {
			found = true
			fn(d, i)
		}
		all = append(all, names...)
	}
	if found {
		return nil
	}
	slices.Sort(all)
	if _, err := spelling.PickName("column", name, slices.Compact(all), "check the tables that you are adding"); err != nil {
		return err
	}
	return fmt.Errorf("column %q is a table's own key; name another", name)
}

// applyAccess sets who gets which rows.
func (a *addition) applyAccess() (err error) {
	spatial := false
	for _, d := range a.tables {
		def := &d.Layer
		def.ByArea = a.opts.ByArea && area.Column(def) >= 0
		spatial = spatial || def.ByArea
		if a.opts.OwnerColumn != "" {
			def.Owner, err = spelling.PickName("column", a.opts.OwnerColumn, columnNames(def), "add it to "+def.Name+" first")
			if err != nil {
				return err
			}
		}
		def.Ignored = d.Ignored
	}
	if a.opts.ByArea && !spatial {
		return errors.New("--by-area needs a table with a geometry")
	}
	return nil
}

func (a *addition) applyOptions() error {
	if err := a.applyAccess(); err != nil {
		return err
	}
	for _, name := range a.opts.Ignore {
		if !slices.ContainsFunc(a.tables, func(d *store.Description) bool { return slices.Contains(d.Ignored, name) }) {
			notFound := a.eachColumn(name, func(*store.Description, int) {})
			return cmp.Or(notFound, fmt.Errorf("column %q cannot be ignored; check its spelling", name))
		}
	}
	for _, name := range a.opts.Latest {
		markLatest := func(d *store.Description, i int) { d.Layer.Columns[i].Latest = !d.Layer.IsKey(i) }
		if err := a.eachColumn(name, markLatest); err != nil {
			return err
		}
	}
	for _, at := range a.opts.Attachments {
		dir, err := at.cleanDir()
		if err == nil {
			err = a.eachColumn(at.Column, func(d *store.Description, i int) { d.Layer.Columns[i].Attachments = dir })
		}
		if err != nil {
			return err
		}
	}
	return a.applyReferences()
}

func (a *addition) applyReferences() error {
	for _, name := range a.opts.NoReferences {
		if err := a.eachColumn(name, func(d *store.Description, i int) { d.Layer.Columns[i].Unrelated = true }); err != nil {
			return err
		}
	}
	targets := layerTargets(a.db)
	for _, d := range a.tables {
		targets = append(targets, target{name: d.Layer.Name, table: d.Layer.Origin.Table, def: &d.Layer, described: d})
	}
	for _, r := range a.opts.References {
		if err := a.applyReference(r, targets); err != nil {
			return err
		}
	}
	return nil
}

// applyReference gives a foreign key to each added table that has the column.
func (a *addition) applyReference(r Reference, targets []target) error {
	keys := map[*store.Description]store.ForeignKey{}
	unfit := map[*store.Description]error{}
	var referredTo *store.Description
	err := a.eachColumn(r.Column, func(d *store.Description, i int) {
		var parent target
		keys[d], parent, unfit[d] = relate(a.db, d, i, targets, r)
		// The column that is referred to may have the same name, and is no reference itself.
		if unfit[d] == nil && slices.Equal(keys[d].To, keys[d].Columns) {
			referredTo = parent.described
		}
	})
	for _, d := range a.tables {
		if k, has := keys[d]; has && d != referredTo {
			d.Foreign = append(d.Foreign, k)
			err = cmp.Or(err, unfit[d])
		}
	}
	return err
}
