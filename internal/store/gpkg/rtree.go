package gpkg

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/wire"
)

// buildRtree indexes a loaded table.
func (t registrar) buildRtree(tb *table, extent geom.Box) error {
	name := rtreeName(tb.name, tb.geometry)
	err := t.conn.Run("CREATE VIRTUAL TABLE " + ident(name) + " USING rtree(id, minx, maxx, miny, maxy)")
	if err == nil {
		err = t.packRtree(name, tb, extent)
	}
	if err == nil {
		err = t.installRtreeTriggers(tb)
	}
	if err != nil {
		return fmt.Errorf("indexing table %q: %w", tb.name, err)
	}
	const definition = "http://www.geopackage.org/spec120/#extension_rtree"
	return t.meta.register(tb.name, text(tb.geometry), "gpkg_rtree_index", definition, "write-only")
}

func (t registrar) installRtreeTriggers(tb *table) error {
	version, err := t.meta.version()
	if err != nil {
		return err
	}
	for _, trigger := range rtreeTriggers(tb, version) {
		name := rtreeName(tb.name, tb.geometry) + "_" + trigger.suffix
		err := t.createOn(tb.name, name, fmt.Sprintf("CREATE TRIGGER %s AFTER %s ON %s WHEN %s BEGIN %s END",
			ident(name), trigger.event, ident(tb.name), trigger.when, trigger.body))
		if err != nil {
			return err
		}
	}
	return nil
}

// renewRtreeTriggers replaces the triggers of version 1.2, which the first release gave its tables in a file of any version.
func (t registrar) renewRtreeTriggers() error {
	version, err := t.meta.version()
	if err != nil || version < version14 {
		return err
	}
	outdated, err := t.conn.All(`SELECT tbl_name FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'rtree_*_update1'
		AND tbl_name IN (SELECT tbl_name FROM sqlite_master WHERE type = 'trigger' AND name GLOB ?)`, text(prefix+"*"))
	if err != nil {
		return err
	}
	for _, row := range outdated {
		tb, err := t.meta.inspect(row[0].Data)
		if err != nil {
			return err
		}
		if tb.rtree == "" {
			continue
		}
		for _, trigger := range append(rtreeTriggers(tb, 0), rtreeTriggers(tb, version)...) {
			if err := t.conn.Run("DROP TRIGGER IF EXISTS " + ident(tb.rtree+"_"+trigger.suffix)); err != nil {
				return err
			}
		}
		if err := t.installRtreeTriggers(tb); err != nil {
			return err
		}
	}
	return nil
}

type rtreeTrigger struct{ suffix, event, when, body string }

// rtreeTriggers returns those of a version of the standard, or of 1.2.1 in place of faulty older ones.
func rtreeTriggers(tb *table, version int64) []rtreeTrigger {
	rtree, g := ident(rtreeName(tb.name, tb.geometry)), ident(tb.geometry)
	id := "rowid"
	if tb.keyIsRowid {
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
	removeBoth := "DELETE FROM " + rtree + " WHERE id IN (OLD." + id + ", NEW." + id + ");"
	updates := []rtreeTrigger{
		{suffix: "update1", event: "UPDATE OF " + g, when: stays + some, body: put},
		{suffix: "update3", event: "UPDATE", when: moves + some, body: remove + " " + put},
	}
	if version >= version14 {
		// These replace no row, which fails in an upsert.
		had := "(OLD." + g + " NOT NULL AND NOT ST_IsEmpty(OLD." + g + "))"
		change := fmt.Sprintf("UPDATE %s SET (id, minx, maxx, miny, maxy) = (%s) WHERE id = NEW.%s;", rtree, entry, id)
		add := "INSERT INTO " + rtree + " VALUES (" + entry + ");"
		updates = []rtreeTrigger{
			{suffix: "update5", event: "UPDATE", when: moves + some, body: remove + " " + put},
			{suffix: "update6", event: "UPDATE OF " + g, when: stays + some + " AND " + had, body: change},
			{suffix: "update7", event: "UPDATE OF " + g, when: stays + some + " AND NOT " + had, body: add},
		}
	}
	return append(updates,
		rtreeTrigger{suffix: "insert", event: "INSERT", when: some, body: put},
		rtreeTrigger{suffix: "update2", event: "UPDATE OF " + g, when: stays + none, body: remove},
		rtreeTrigger{suffix: "update4", event: "UPDATE", when: moves + none, body: removeBoth},
		rtreeTrigger{suffix: "delete", event: "DELETE", when: "OLD." + g + " NOT NULL", body: remove},
	)
}

// indexedExtent finds a table's exact extent without scanning it. The root node
// of the rtree gives the extent in rounded floats, and so the few rows at its edge.
func (t registrar) indexedExtent(tb *table) (geom.Box, error) {
	root, err := t.conn.One("SELECT data FROM " + ident(tb.rtree+"_node") + " WHERE nodeno = 1")
	if err != nil || len(root.Data) < nodeHead {
		return geom.NoBox, err
	}
	node := []byte(root.Data)
	count := min(int(binary.BigEndian.Uint16(node[2:])), (len(node)-nodeHead)/cellSize)
	rough := geom.NoBox
	for i := range count {
		rough = rough.Union(cellBox(node[nodeHead+i*cellSize:]))
	}
	if rough.Empty() {
		return rough, nil
	}
	for _, side := range []struct {
		edge           *float64
		measure, close string
		inward         float64
	}{
		{edge: &rough.MinX, measure: "min(ST_MinX", close: "minx <=", inward: 1},
		{edge: &rough.MaxX, measure: "max(ST_MaxX", close: "maxx >=", inward: -1},
		{edge: &rough.MinY, measure: "min(ST_MinY", close: "miny <=", inward: 1},
		{edge: &rough.MaxY, measure: "max(ST_MaxY", close: "maxy >=", inward: -1},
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
