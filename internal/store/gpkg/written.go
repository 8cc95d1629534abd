package gpkg

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/wire"
)

// written is what a transaction did to one layer, as far as the catalogue cares.
type written struct {
	layer *wire.Layer
	// fresh is a table that Create made and Track has not finished.
	fresh bool
	// reshaped says that a geometry came, changed or went; counted, that a row came or went.
	reshaped, counted bool
	// box, types, z and m sum up the geometries that were written. types has a bit for each type code.
	box   geom.Box
	types uint32
	z, m  bool
}

func unwritten(l *wire.Layer) written { return written{layer: l, box: geom.NoBox} }

func (w *written) add(o geom.Outline) {
	w.box = w.box.Union(o.Box)
	w.types |= o.Types
	w.z = w.z || o.Z
	w.m = w.m || o.M
}

// updateCatalog does for the written layers what GDAL does when it saves.
func (t registrar) updateCatalog() error {
	for _, w := range t.written {
		tb, err := t.tableOf(w.layer)
		if err != nil {
			return err
		}
		name := text(tb.name)
		const touch = "UPDATE gpkg_contents SET last_change = strftime('%Y-%m-%dT%H:%M:%fZ', 'now') WHERE table_name = ? COLLATE NOCASE"
		err = t.conn.Run(touch, name)
		if err != nil {
			return err
		}
		if w.counted {
			// With no trigger to keep the count, NULL makes GDAL count again.
			_, err = t.meta.queryIfExists("gpkg_ogr_contents", `UPDATE gpkg_ogr_contents SET feature_count = NULL
				WHERE table_name = ?1 COLLATE NOCASE
				AND (SELECT count(*) FROM sqlite_master
					WHERE type = 'trigger' AND tbl_name = ?1 COLLATE NOCASE AND sql LIKE '%gpkg_ogr_contents%') < 2`, name)
			if err != nil {
				return err
			}
		}
		if w.reshaped && tb.geometry != "" {
			if err := t.updateExtent(tb, w); err != nil {
				return err
			}
			if err := t.updateTypes(tb, w); err != nil {
				return err
			}
		}
	}
	return nil
}

// updateExtent is exact with an rtree. Without one the extent only grows, since
// finding that it shrank would take a scan.
func (t registrar) updateExtent(tb *table, w written) (err error) {
	box := w.box
	set := "min_x = min(min_x, ?1), min_y = min(min_y, ?2), max_x = max(max_x, ?3), max_y = max(max_y, ?4)"
	if tb.rtree != "" {
		box, err = t.indexedExtent(tb)
		if err != nil {
			return err
		}
	}
	exact := tb.rtree != "" || w.fresh
	if exact {
		set = "min_x = ?1, min_y = ?2, max_x = ?3, max_y = ?4"
	}
	f := wire.FloatValue
	args := wire.Row{f(box.MinX), f(box.MinY), f(box.MaxX), f(box.MaxY), text(tb.name)}
	if box.Empty() {
		if !exact {
			return nil
		}
		copy(args, wire.Row{null, null, null, null})
	}
	return t.conn.Run("UPDATE gpkg_contents SET "+set+" WHERE table_name = ?5 COLLATE NOCASE", args...)
}

// updateTypes registers the curve types that were written, and marks Z and M as optional where a column of any type got them.
func (t registrar) updateTypes(tb *table, w written) error {
	for code := geom.CircularString; code <= geom.Triangle; code++ {
		if kind := geom.Name(code); w.types&(1<<code) != 0 && slices.Contains(extendedTypes, kind) {
			if err := t.registerType(tb.name, tb.geometry, kind); err != nil {
				return err
			}
		}
	}
	for flag, used := range map[string]bool{"z": w.z, "m": w.m} {
		if used {
			err := t.conn.Run("UPDATE gpkg_geometry_columns SET "+flag+" = 2 WHERE "+flag+
				" = 0 AND upper(geometry_type_name) = 'GEOMETRY' AND table_name = ? COLLATE NOCASE", text(tb.name))
			if err != nil {
				return err
			}
		}
	}
	return nil
}
