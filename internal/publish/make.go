package publish

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/qgs"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// Make writes a new project at path, from the definitions of the node's layers. It returns how many layers that has.
func Make(ctx context.Context, d *nodedir.Dir, path string) (layers int, err error) {
	if !qgs.IsProject(path) {
		return 0, fmt.Errorf("%s is no name for a project; end it with .qgs or .qgz", path)
	}
	if _, err := os.Lstat(path); err == nil {
		return 0, fmt.Errorf("%s exists already; name another file, or move it away", path)
	}
	var content []byte
	err = d.Do(ctx, store.Read, func(db *replica.DB) error {
		b, err := readDatabase(d, db)
		layers = len(b.tables)
		if err == nil {
			content, err = makeProject(db, b, path)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	if layers == 0 {
		return 0, fmt.Errorf("there is no layer to put in %s yet; `satchel status` says what to do next", path)
	}
	return layers, disk.Write(path, 0o666, bytes.NewReader(content))
}

func makeProject(db *replica.DB, b database, path string) ([]byte, error) {
	var tables []qgs.Table
	for _, t := range b.tables {
		if t.Name == ledger.StylesTable || b.path != "" && isHiddenFromGDAL(t.Origin) {
			continue
		}
		box, dimensions := sample(db, t.Layer)
		for _, part := range partsOf(t.Layer) {
			var view qgs.View
			if part != "" {
				view.Shape = part + dimensions
			} else if i := t.Geometry(); i >= 0 && b.path == "" && dimensions != "" {
				view.Shape = t.Columns[i].Spatial.Type + dimensions
			}
			source, _ := b.source(t, view, filepath.Dir(path))
			readOnly := t.View || t.Mode == policy.Publish && !db.Meta.Admin
			tables = append(tables, qgs.Table{Layer: &t.Layer.Layer, Part: part, Source: source, ReadOnly: readOnly, Extent: box})
		}
	}
	return qgs.Make(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), tables).Bytes(path)
}

// partsOf returns the [qgs.Table.Part] of each layer that QGIS needs to show a table.
func partsOf(ly *ledger.Layer) []string {
	if i := ly.Geometry(); i >= 0 && holdsAnyShape(ly.Columns[i].Spatial) {
		return []string{"Point", "LineString", "Polygon"}
	}
	return []string{""}
}

// isHiddenFromGDAL reports whether a table is one that an extension of GeoPackage keeps for itself.
func isHiddenFromGDAL(origin wire.Origin) bool {
	isContent := func(v wire.Value) bool { return v == wire.TextValue("features") || v == wire.TextValue("attributes") }
	return origin.Engine == gpkg.Engine && !slices.ContainsFunc(origin.Catalog, func(c wire.CatalogRows) bool {
		return c.Table == "gpkg_contents" && slices.ContainsFunc(slices.Concat(c.Rows...), isContent)
	})
}

// sample returns the box around a layer's first features, which is enough to open the map on, and their dimensions.
func sample(db *replica.DB, ly *ledger.Layer) (box geom.Box, suffix string) {
	const enough = 2000
	box, column, n := geom.NoBox, ly.Geometry(), 0
	if column < 0 {
		return box, ""
	}
	z, m := ly.Columns[column].Spatial.Z == 1, ly.Columns[column].Spatial.M == 1
	for _, r := range db.Base.All(ly) {
		if column < len(r.Row) && r.Row[column].Kind == wire.Geometry && r.Row[column].Num <= 0 {
			if outline, err := geom.Measure([]byte(r.Row[column].Data)); err == nil {
				box, z, m = box.Union(outline.Box), z || outline.Z, m || outline.M
			}
		}
		if n++; n == enough {
			break
		}
	}
	return box, dimensions(z, m)
}

// madeName returns the name of the project that a unit makes for itself.
func madeName(db *replica.DB, b database) string {
	if b.path == "" {
		return db.Meta.Node.Name + ".qgs"
	}
	return strings.TrimSuffix(filepath.Base(b.path), filepath.Ext(b.path)) + ".qgs"
}
