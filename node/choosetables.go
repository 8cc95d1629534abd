package node

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// chosen returns the tables that the options name, by their names or their aliases.
func (a *addition) chosen() ([]store.Listing, error) {
	all, err := a.db.Tables.Catalog().Tables()
	a.listed = all
	if err != nil {
		return nil, err
	}
	if a.opts.All {
		return a.narrowed(all)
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

// narrowed applies --schema and --exclude. A pattern that matches nothing is an error, since a slip in one would send
// units the very tables that were to be kept from them.
func (a *addition) narrowed(all []store.Listing) ([]store.Listing, error) {
	chosen, err := inSchemas(all, a.opts.Schemas)
	if err != nil {
		return nil, err
	}
	for _, pattern := range a.opts.Exclude {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("%q is not a pattern; write a table's name, with * for any letters", pattern)
		}
		excluded := func(t store.Listing) bool { return matches(pattern, t) }
		if !slices.ContainsFunc(all, excluded) {
			return nil, fmt.Errorf("--exclude %s matches no table; `satchel layer add --all --dry-run --json` lists them", pattern)
		}
		chosen = slices.DeleteFunc(chosen, excluded)
	}
	return chosen, nil
}

// inSchemas returns a copy of the tables that are in the named schemas, or with no names of all.
func inSchemas(all []store.Listing, names []string) ([]store.Listing, error) {
	var schemas, wanted []string
	for _, t := range all {
		if t.Schema != "" && !slices.Contains(schemas, t.Schema) {
			schemas = append(schemas, t.Schema)
		}
	}
	for _, name := range names {
		i, err := spelling.PickName("schema", name, schemas, "only PostgreSQL has schemas, and satchel's role must see a table in it")
		if err != nil {
			return nil, err
		}
		wanted = append(wanted, schemas[i])
	}
	elsewhere := func(t store.Listing) bool { return wanted != nil && !slices.Contains(wanted, t.Schema) }
	return slices.DeleteFunc(slices.Clone(all), elsewhere), nil
}

// bareName returns a table's name without its schema.
func bareName(t store.Listing) string {
	return strings.TrimPrefix(cmp.Or(t.Alias, t.Name), t.Schema+".")
}

// matches reports whether a pattern fits a table's name, with or without its schema, in any letter case.
func matches(pattern string, t store.Listing) bool {
	// A slash would otherwise end what a star stands for.
	fold := func(s string) string { return strings.ToLower(strings.ReplaceAll(s, "/", "\x00")) }
	return slices.ContainsFunc([]string{t.Name, t.Alias, bareName(t)}, func(name string) bool {
		found, _ := path.Match(fold(pattern), fold(name)) // the caller has checked the pattern
		return name != "" && (found || strings.EqualFold(pattern, name))
	})
}

// noData says why --all leaves out the tables in which programs keep their own records.
var noData = map[string]string{
	"qgis_projects":         "it holds QGIS's stored projects, which name this database",
	"qgis_layer_metadata":   "it holds QGIS's notes on the layers of this database",
	"alembic_version":       migrationRecords,
	"databasechangelog":     migrationRecords,
	"databasechangeloglock": migrationRecords,
	"django_migrations":     migrationRecords,
	"flyway_schema_history": migrationRecords,
	"pum_migrations":        migrationRecords,
	"schema_migrations":     migrationRecords,
}

const migrationRecords = "it records this database's migrations; name it to add it all the same"

// reasonToSkip says why a table is not to be added, as far as that is known before it is read. synced names the
// tables of the layers that there are.
func (a *addition) reasonToSkip(t store.Listing, synced []string) string {
	switch {
	case t.Skip != "":
		return t.Skip
	case t.View && a.opts.Mode != policy.Publish:
		return "it is a view, which units can only read; add it with --mode publish"
	case !a.opts.All:
		return ""
	case t.Name == ledger.StylesTable && (t.Alias != "" || len(synced) > 0):
		// Its rows name tables as only this database does, or the styles have reached the units with their layers already.
		return "each layer's default style travels with it"
	}
	return cmp.Or(noData[strings.ToLower(bareName(t))], a.unfit[t.Name])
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
		if slices.Contains(synced, t.Name) {
			a.report.Skipped = append(a.report.Skipped, Skipped{Name: t.Name, Reason: "it is a layer already"})
			continue
		}
		var d *store.Description
		name := cmp.Or(a.opts.As, t.Name)
		t.Skip = cmp.Or(a.reasonToSkip(t, synced), a.objectToName(name))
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
			d.Layer.ByFeature = a.opts.Merge == wire.MergeByFeature
			d.Layer.ByVertex = a.opts.Merge == wire.MergeByVertex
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
