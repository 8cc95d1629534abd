package postgis

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/system/nocopy"
	"github.com/satchel-sync/satchel/internal/wire"
)

var (
	typeModifier = lazy.Regexp(`\((\w+)(?:,(\d+))?\)$`)
	sridCheck    = lazy.Regexp(`(?i)st_srid\(.*?\) = (\d+)`)
	shapeName    = lazy.Regexp(`^([A-Z]+?)(Z?)(M?)$`)
)

// readGeometryLimits reads a column's limits from its type, such as geometry(PointZ,4326), or its checks.
func (c *column) readGeometryLimits(typeName, declared, checks string) {
	var srid string
	if m := typeModifier().FindStringSubmatch(declared); m != nil {
		c.shape = strings.ToUpper(m[1])
		srid = m[2]
	}
	if m := shapeName().FindStringSubmatch(c.shape); m != nil {
		c.wanted = geom.Shape{Type: geom.Code(m[1]), Z: m[2] != "", M: m[3] != ""}
	}
	if m := sridCheck().FindStringSubmatch(checks); m != nil {
		srid = m[1]
	}
	if srid == "" && typeName == "geography" && c.shape != "" {
		srid = "4326"
	}
	n, _ := strconv.ParseInt(srid, 10, 32) // none is 0
	c.srid = int32(n)
}

// usualSRID is the one that a geometry has unless it says otherwise. In a column
// that fixes none, each row may have its own.
func (c *column) usualSRID(l *wire.Layer, i int) int32 {
	if s := l.Columns[i].Spatial; c.srid == 0 && s != nil && l.Origin.Engine == Engine {
		return s.CRS.ID
	}
	return c.srid
}

// noSRID stands for an unset SRID in a column that usually has one.
const noSRID = -1

// geometryValue converts a geometry that PostGIS sent. It keeps the SRID only if that is not the usual one.
// buffer is scratch space, which the caller keeps between calls.
func geometryValue(ewkb []byte, usual int32, buffer *[]byte) (wire.Value, error) {
	wkb, srid, err := geom.Normalize((*buffer)[:0], ewkb)
	*buffer = wkb
	if err != nil {
		return wire.Value{}, &store.UnfitError{Reason: "a row's " + err.Error() + "; simplify it"}
	}
	v := wire.Value{Kind: wire.Geometry, Data: string(wkb)}
	if srid != usual {
		v.Num = int64(cmp.Or(srid, noSRID))
	}
	return v, nil
}

// appendGeometry appends hexadecimal WKB with an SRID, which PostGIS reads with ISO type codes too.
func appendGeometry(dst []byte, v wire.Value, usual int32) ([]byte, error) {
	if v.Kind != wire.Geometry || len(v.Data) < 5 {
		return nil, errors.New("it holds no standard geometry")
	}
	srid := cmp.Or(int32(v.Num), usual)
	if srid <= 0 {
		return hex.AppendEncode(dst, nocopy.Bytes(v.Data)), nil
	}
	var head [9]byte
	copy(head[:], v.Data[:5])
	head[4] |= 0x20 // the flag in the type code which says that an SRID follows
	binary.LittleEndian.PutUint32(head[5:], uint32(srid))
	return hex.AppendEncode(hex.AppendEncode(dst, head[:]), nocopy.Bytes(v.Data[5:])), nil
}

// postgisSchema returns the quoted schema that PostGIS is in.
func (cat catalog) postgisSchema() (string, error) {
	var schema string
	found, err := cat.scanRow("SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'postgis'", nil, &schema)
	if err != nil {
		return "", err
	}
	if !found {
		const reason = "it has geometry, and this database lacks PostGIS; have an administrator run: CREATE EXTENSION postgis"
		return "", &store.UnfitError{Reason: reason}
	}
	return schema, nil
}

func (cat catalog) describeGeometry(tb *table, c *column, d *store.Description) (*wire.Spatial, error) {
	schema, err := cat.postgisSchema()
	if err != nil {
		return nil, err
	}
	s := &wire.Spatial{Type: "GEOMETRY", Z: 2, M: 2, Indexed: true, CRS: wire.CRS{ID: c.srid}}
	if m := shapeName().FindStringSubmatch(c.shape); m != nil {
		s.Type = m[1]
		s.Z, s.M = len(m[2]), len(m[3])
	}
	crs := &s.CRS
	if c.srid == 0 {
		var commonest int64
		var mixed bool
		const sql = `SELECT mode() WITHIN GROUP (ORDER BY srid), coalesce(min(nullif(srid, 0)) != max(srid), false)
			FROM (SELECT %s.st_srid(%s) AS srid FROM %s) AS systems`
		if _, err := cat.scanRow(fmt.Sprintf(sql, schema, ident(c.name), tb.own()), nil, orZero(&commonest), &mixed); err != nil {
			return nil, err
		}
		if mixed {
			d.Mixed = append(d.Mixed, c.name)
		}
		crs.ID = int32(commonest)
		if crs.ID == 0 && strings.HasSuffix(c.base, ".geography") {
			crs.ID = 4326
		}
	}
	query := "SELECT auth_name, auth_srid, srtext, proj4text FROM " + schema + ".spatial_ref_sys WHERE srid = $1"
	found, err := cat.scanRow(query, []param{number(int64(crs.ID))},
		orEmpty(&crs.Authority), orZero(&crs.Code), orEmpty(&crs.WKT), orEmpty(&crs.Proj))
	if found {
		// The name is the first quoted text of the WKT.
		if parts := strings.SplitN(s.CRS.WKT, `"`, 3); len(parts) == 3 {
			s.CRS.Name = parts[1]
		}
	}
	return s, err
}

// chooseGeometry picks the feature's geometry among several: one that is NOT NULL, or else the one that most rows have.
func (cat catalog) chooseGeometry(tb *table, l *wire.Layer) error {
	spatial := slices.DeleteFunc(slices.Clone(tb.synced), func(c *column) bool { return c.kind != wire.TypeGeometry })
	if len(spatial) < 2 {
		return nil
	}
	best := slices.IndexFunc(spatial, func(c *column) bool { return c.notNull })
	if best < 0 {
		var filled []int64
		counts := store.Join(spatial, ", ", func(_ int, c *column) string { return "count(" + ident(c.name) + ")" })
		if _, err := cat.scanRow("SELECT ARRAY["+counts+"] FROM "+tb.own(), nil, &filled); err != nil {
			return err
		}
		best = slices.Index(filled, slices.Max(filled))
	}
	l.SetGeometry(slices.Index(tb.synced, spatial[best]))
	return nil
}

// PostGIS leaves the SRIDs from firstCustom on to its users.
const firstCustom, customCount = 910000, 80000

// sridFor returns the SRID of a system in this database, and adds it if need be.
func (t definer) sridFor(l *wire.Layer, crs wire.CRS) (int32, error) {
	schema, err := t.catalog.postgisSchema()
	if err != nil {
		return 0, err
	}
	if crs.WKT == "undefined" {
		crs.WKT = crs.WKT2
	}
	native := l.Origin.Engine == Engine
	// GDAL has a number of its own for "no system".
	gdalUndefined := crs.Authority == "GDAL" && crs.Code == 99999
	unidentified := crs.WKT == "" && !strings.EqualFold(crs.Authority, "EPSG")
	if crs.ID <= 0 || !native && (gdalUndefined || unidentified) {
		return 0, nil
	}
	// Between two PostGIS nodes the number itself is kept, since SQL and rows name it.
	srid := crs.ID
	find := "srid = $1"
	params := []param{number(int64(crs.ID))}
	if !native {
		srid = firstCustom + int32(xxhash.Sum64String(crs.WKT)%customCount)
		find = "upper(auth_name) = upper($1) AND upper($1) != 'NONE' AND auth_srid = $2 OR srtext = nullif($3, '') " +
			"ORDER BY auth_srid = $2 DESC"
		params = []param{text(crs.Authority), number(crs.Code), text(crs.WKT)}
	}
	known, err := collect(t.session, pgx.RowTo[int32], "SELECT srid FROM "+schema+".spatial_ref_sys WHERE "+find, params...)
	switch {
	case err != nil:
		return srid, err
	case len(known) > 0:
		return known[0], nil
	case crs.WKT == "" && crs.Proj == "":
		return srid, nil // there is no definition to add
	}
	insert := fmt.Sprintf("INSERT INTO %s.spatial_ref_sys VALUES (%d, %s, %d, %s, %s)",
		schema, srid, quote(crs.Authority), int32(crs.Code), quote(crs.WKT), quote(crs.Proj))
	refused, err := t.try(insert)
	if err != nil {
		return 0, err
	}
	if refused != nil {
		slog.WarnContext(t.ctx, "a layer syncs, but its coordinate system is not registered here",
			"layer", l.Name, "remedy", "have an administrator run: "+insert)
	}
	return srid, nil
}

// geometrySQL is the type for a geometry column that comes from another engine.
func (t definer) geometrySQL(l *wire.Layer, c *wire.Column) (string, error) {
	srid, err := t.sridFor(l, c.Spatial.CRS)
	if err != nil {
		return "", err
	}
	schema, err := t.catalog.postgisSchema()
	s := c.Spatial
	shape := "GEOMETRY"
	if geom.Code(s.Type) != 0 && !s.Mixed {
		shape = s.Type
	}
	// A type such as geometry(Geometry) still fixes the dimension.
	if s.Z > 1 || s.M > 1 || s.Z < 0 || s.M < 0 || s.Uneven {
		return fmt.Sprintf("%s.geometry CHECK (%[1]s.st_srid(%s) = %d)", schema, ident(columnName(l, c.Name)), srid), err
	}
	return fmt.Sprintf("%s.geometry(%s%s%s, %d)", schema, shape, "Z"[:s.Z], "M"[:s.M], srid), err
}
