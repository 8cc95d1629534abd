package gpkg

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/wire"
)

// buildRtree indexes a loaded table, and installs the triggers of version 1.2.1.
func (t *tx) buildRtree(tb *table, extent geom.Box) error {
	name := rtreeName(tb.name, tb.geometry)
	rtree, table, g, id := ident(name), ident(tb.name), ident(tb.geometry), "rowid"
	if tb.alias {
		id = ident(tb.primary[0])
	}
	entry := fmt.Sprintf("NEW.%s, ST_MinX(NEW.%s), ST_MaxX(NEW.%[2]s), ST_MinY(NEW.%[2]s), ST_MaxY(NEW.%[2]s)", id, g)
	var (
		some   = "(NEW." + g + " NOT NULL AND NOT ST_IsEmpty(NEW." + g + "))"
		none   = "(NEW." + g + " IS NULL OR ST_IsEmpty(NEW." + g + "))"
		stays  = "OLD." + id + " = NEW." + id + " AND "
		moves  = "OLD." + id + " != NEW." + id + " AND "
		put    = "INSERT OR REPLACE INTO " + rtree + " VALUES (" + entry + ");"
		remove = "DELETE FROM " + rtree + " WHERE id = OLD." + id + ";"
	)
	err := t.conn.Run("CREATE VIRTUAL TABLE " + rtree + " USING rtree(id, minx, maxx, miny, maxy)")
	if err == nil {
		err = t.packRtree(name, tb, extent)
	}
	for _, trigger := range [][4]string{
		{"insert", "INSERT", some, put},
		{"update1", "UPDATE OF " + g, stays + some, put},
		{"update2", "UPDATE OF " + g, stays + none, remove},
		{"update3", "UPDATE", moves + some, remove + " " + put},
		{"update4", "UPDATE", moves + none, "DELETE FROM " + rtree + " WHERE id IN (OLD." + id + ", NEW." + id + ");"},
		{"delete", "DELETE", "OLD." + g + " NOT NULL", remove},
	} {
		if err == nil {
			err = t.conn.Run(fmt.Sprintf("CREATE TRIGGER %s AFTER %s ON %s WHEN %s BEGIN %s END", ident(name+"_"+trigger[0]), trigger[1], table, trigger[2], trigger[3]))
		}
	}
	if err != nil {
		return fmt.Errorf("indexing table %q: %w", tb.name, err)
	}
	return t.register(tb.name, text(tb.geometry), "gpkg_rtree_index", "http://www.geopackage.org/spec120/#extension_rtree", "write-only")
}

// indexedExtent finds a table's exact extent without scanning it. The root node
// of the rtree gives the extent in rounded floats, and so the few rows at its edge.
func (t *tx) indexedExtent(tb *table) (geom.Box, error) {
	root, err := t.conn.One("SELECT data FROM " + ident(tb.rtree+"_node") + " WHERE nodeno = 1")
	if err != nil || len(root.Data) < nodeHead {
		return geom.NoBox, err
	}
	node, rough := []byte(root.Data), geom.NoBox
	for n, cell := binary.BigEndian.Uint16(node[2:]), node[nodeHead:]; n > 0 && len(cell) >= cellSize; n, cell = n-1, cell[cellSize:] {
		rough = rough.Union(cellBox(cell))
	}
	if rough.Empty() {
		return rough, nil
	}
	for _, side := range []struct {
		edge           *float64
		measure, close string
		inward         float64
	}{
		{&rough.MinX, "min(ST_MinX", "minx <=", 1}, {&rough.MaxX, "max(ST_MaxX", "maxx >=", -1},
		{&rough.MinY, "min(ST_MinY", "miny <=", 1}, {&rough.MaxY, "max(ST_MaxY", "maxy >=", -1},
	} {
		exact, err := t.conn.One(fmt.Sprintf("SELECT %s(%s)) FROM %s WHERE _rowid_ IN (SELECT id FROM %s WHERE %s ?)",
			side.measure, ident(tb.geometry), ident(tb.name), ident(tb.rtree), side.close),
			wire.FloatValue(*side.edge+side.inward*math.Abs(*side.edge)/(1<<21)))
		if err != nil {
			return rough, err
		}
		if exact.Kind == wire.Float {
			*side.edge = exact.Float()
		}
	}
	return rough, nil
}
