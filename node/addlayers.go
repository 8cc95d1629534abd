package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

const (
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
	// Schemas confine All to the tables in them. Exclude holds patterns, such as "log_*" or "audit.*", of tables that it leaves out.
	Schemas, Exclude []string
	// As names the layer, if one table is added. Nodes of the other engine give its table that name.
	As string
	// Mode is "sync", which is the default, "publish" or "backup". A backup
	// layer needs OwnerColumn, which names each row's unit.
	Mode, OwnerColumn string
	// ByArea gives a unit with an area only the features that touch it. It
	// applies to the tables that have a geometry.
	ByArea bool
	// Follow names the column by whose reference a row goes where its parent goes by area, or is "none". By default
	// a layer without geometry follows all such references.
	Follow string
	// Geometry names, among several columns, the one that is the feature's geometry.
	Geometry string
	// Merge is "vertex", which is the default, "column" or "feature".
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
	opts.Merge = cmp.Or(opts.Merge, wire.MergeByVertex)
	if err := cmp.Or(checkMerge(opts.Merge), checkNumbers(opts.Numbers)); err != nil {
		return added, err
	}
	if opts.As != "" && len(opts.Tables) != 1 {
		return added, errors.New("--as names one layer; add that table on its own")
	}
	if !opts.All && len(opts.Schemas)+len(opts.Exclude) > 0 {
		return added, errors.New("--schema and --exclude narrow --all, and do not go with named tables")
	}
	// Some faults of a table show only when its rows are read. The others are then added in a fresh transaction.
	unfit := map[string]string{}
	for {
		err = n.changeSetup(ctx, func(db *replica.DB) error {
			added = Added{Layers: []Layer{}, Skipped: []Skipped{}, Notes: []string{}, Locked: db.IsCentral() && !db.Meta.AllowEdits}
			if err := (&addition{db: db, opts: opts, report: &added, unfit: unfit}).run(); err != nil || !opts.DryRun {
				return err
			}
			return nodedir.ErrDryRun
		})
		failed, ofTable := errors.AsType[*orders.TableError](err)
		why, isUnfit := errors.AsType[*store.UnfitError](err)
		if !opts.All || !ofTable || !isUnfit || unfit[failed.Table] != "" {
			return added, err
		}
		unfit[failed.Table] = why.Reason
	}
}

// addition is one call of AddLayers.
type addition struct {
	db     *replica.DB
	opts   LayerOptions
	report *Added
	// unfit says, by table, why an earlier try could not add it.
	unfit map[string]string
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
	if err := a.indexKeys(); err != nil {
		return err
	}
	if err := orders.Add(db, a.tables); err != nil {
		return err
	}
	for _, d := range a.tables {
		ly := db.Layers.Get(d.Layer.ID)
		a.report.Layers = append(a.report.Layers, describeLayer(db, ly))
		a.report.Notes = append(a.report.Notes, attachmentHints(db, ly)...)
		if auditLog().MatchString(ly.Name) && ly.Mode != policy.Backup {
			a.note(ly.Name + " may be an audit log, which every unit would get whole; if so, run `satchel layer remove` on it")
		}
		for _, column := range d.Mixed {
			a.note(fmt.Sprintf("the rows of %s are in several coordinate systems; a GeoPackage shows them in the commonest, "+
				"to within 10 m; for exact places, bring %s into one with ST_Transform", ly.Name, column))
		}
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

var auditLog = lazy.Regexp(`(?i)(^|[._])(audit|logged_actions)($|[._])`)

// indexKeys makes a key of the serial column of each table that has no other.
func (a *addition) indexKeys() error {
	for _, d := range a.tables {
		if !d.Unindexed {
			continue
		}
		if err := a.db.Tables.Rules.IndexKey(&d.Layer); err != nil {
			return err
		}
		a.note(fmt.Sprintf("%s has no key, so its serial column %s gets a unique constraint",
			d.Layer.Name, d.Layer.Columns[d.Layer.Key[0]].Name))
	}
	return nil
}

func (a *addition) note(text string) { a.report.Notes = append(a.report.Notes, text) }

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
		def.ByArea = a.opts.ByArea && def.Geometry() >= 0
		spatial = spatial || def.ByArea
		if a.opts.OwnerColumn != "" {
			def.Owner, err = spelling.PickName("column", a.opts.OwnerColumn, columnNames(def), "add it to "+def.Name+" first")
			if err != nil {
				return err
			}
		}
		def.Ignored = d.Ignored
		def.FollowsNone = strings.EqualFold(a.opts.Follow, wire.FollowNone)
	}
	if follow := strings.ToLower(a.opts.Follow); follow != "" && follow != wire.FollowNone && follow != wire.FollowAll {
		err := a.eachColumn(a.opts.Follow, func(d *store.Description, i int) {
			if !d.Layer.ByArea {
				d.Layer.Follow = &i
			}
		})
		if err != nil {
			return err
		}
	}
	if a.opts.ByArea && !spatial {
		return errors.New("--by-area needs a table with a geometry")
	}
	return nil
}

// applyGeometry marks the feature's geometry in each table that has the column.
func (a *addition) applyGeometry() error {
	if a.opts.Geometry == "" {
		return nil
	}
	spatial := false
	err := a.eachColumn(a.opts.Geometry, func(d *store.Description, i int) {
		if d.Layer.Columns[i].Spatial != nil {
			spatial = true
			d.Layer.SetGeometry(i)
		}
	})
	if err == nil && !spatial {
		return fmt.Errorf("column %s holds no geometry; name one that does", a.opts.Geometry)
	}
	return err
}

func (a *addition) applyOptions() error {
	if err := a.applyGeometry(); err != nil {
		return err
	}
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
			err = a.eachColumn(at.Column, func(d *store.Description, i int) { d.Layer.Columns[i].AddFolder(dir) })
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
