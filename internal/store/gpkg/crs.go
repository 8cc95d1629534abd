package gpkg

import (
	"cmp"
	"errors"

	"github.com/satchel-sync/satchel/internal/wire"
)

// An extension of the standard adds these columns, for a coordinate system as WKT 2 and for its epoch.
const (
	srsTable    = "gpkg_spatial_ref_sys"
	wkt2Column  = "definition_12_063"
	epochColumn = "epoch"
)

func (meta metadata) srsColumns() (wkt2, epoch bool, err error) {
	tb, err := meta.inspect(srsTable)
	if err != nil {
		return false, false, err
	}
	return tb.column(wkt2Column) != nil, tb.column(epochColumn) != nil, nil
}

func (meta metadata) readCRS(id int32) (crs wire.CRS, found bool, err error) {
	hasWKT2, hasEpoch, err := meta.srsColumns()
	if err != nil {
		return crs, false, err
	}
	wkt2, epoch := "NULL", "NULL"
	if hasWKT2 {
		wkt2 = "nullif(" + wkt2Column + ", 'undefined')"
	}
	if hasEpoch {
		epoch = epochColumn
	}
	rows, err := meta.conn.All("SELECT srs_name, organization, organization_coordsys_id, definition, description, "+wkt2+
		", CAST(coalesce("+epoch+", 0) AS REAL) FROM gpkg_spatial_ref_sys WHERE srs_id = ?", num(int64(id)))
	if rows == nil {
		return wire.CRS{ID: id}, false, err
	}
	crs.ID, crs.Epoch = id, rows[0][6].Float()
	unpack(rows[0][:6], &crs.Name, &crs.Authority, &crs.Code, &crs.WKT, &crs.Description, &crs.WKT2)
	return crs, true, nil
}

// firstCustomSRS is where GDAL too starts to number systems of the user's own.
const firstCustomSRS = 100000

// writeCRS returns the id of crs in this file: its own, unless that is taken by
// another system.
func (meta metadata) writeCRS(crs wire.CRS) (int32, error) {
	if crs.WKT == "" {
		crs.WKT = "undefined"
	}
	if crs.Authority == "" {
		crs.Authority = "NONE"
		crs.Code = int64(crs.ID)
	}
	for id := crs.ID; ; id = max(id+1, firstCustomSRS) {
		there, found, err := meta.readCRS(id)
		if err != nil {
			return 0, err
		}
		if !found {
			return id, meta.insertCRS(id, crs)
		}
		named := !sameName(crs.Authority, "NONE") && sameName(there.Authority, crs.Authority) && there.Code == crs.Code
		same := named || there.WKT == crs.WKT && there.WKT2 == crs.WKT2
		if id == 0 || id == -1 || same && there.Epoch == crs.Epoch {
			return id, nil
		}
	}
}

func (meta metadata) insertCRS(id int32, crs wire.CRS) error {
	columns := "srs_name, srs_id, organization, organization_coordsys_id, definition, description"
	row := wire.Row{text(crs.Name), num(int64(id)), text(crs.Authority), num(crs.Code), text(crs.WKT), text(crs.Description)}
	hasWKT2, hasEpoch, err := meta.srsColumns()
	if err == nil && !hasWKT2 && (crs.WKT2 != "" && crs.WKT == "undefined" || crs.Epoch != 0) {
		hasWKT2, err = true, meta.addWKT2()
	}
	if err == nil && !hasEpoch && crs.Epoch != 0 {
		err = meta.addEpoch()
	}
	if err != nil {
		return err
	}
	if hasWKT2 {
		columns, row = columns+", "+wkt2Column, append(row, text(cmp.Or(crs.WKT2, "undefined")))
	}
	if crs.Epoch != 0 {
		columns, row = columns+", "+epochColumn, append(row, wire.FloatValue(crs.Epoch))
	}
	return meta.conn.Run("INSERT INTO gpkg_spatial_ref_sys ("+columns+") VALUES ("+placeholders(len(row))+")", row...)
}

const (
	wkt2Declared = wkt2Column + " TEXT NOT NULL"
	wkt2Default  = " DEFAULT 'undefined'"
	wgs84        = `GEOGCRS["WGS 84",DATUM["World Geodetic System 1984",ELLIPSOID["WGS 84",6378137,298.257223563,LENGTHUNIT["metre",1]]],` +
		`CS[ellipsoidal,2],AXIS["latitude",north],AXIS["longitude",east],ANGLEUNIT["degree",0.0174532925199433],ID["EPSG",4326]]`
)

func (meta metadata) addWKT2() error {
	if err := meta.conn.Run("ALTER TABLE gpkg_spatial_ref_sys ADD COLUMN " + wkt2Declared + wkt2Default); err != nil {
		return err
	}
	const definition = "http://www.geopackage.org/spec120/#extension_crs_wkt"
	return errors.Join(meta.conformWKT2(), meta.register(srsTable, text(wkt2Column), "gpkg_crs_wkt", definition, "read-write"))
}

// conformWKT2 makes that column as the standard has it: with WGS 84 filled in, and without the default that SQLite needs to add it.
func (meta metadata) conformWKT2() error {
	const declaredIn = "name = 'gpkg_spatial_ref_sys' AND instr(sql, ?1 || ?2)"
	added, err := meta.conn.One("SELECT 1 FROM sqlite_master WHERE "+declaredIn, text(wkt2Declared), text(wkt2Default))
	if err != nil || added.Num == 0 {
		return err
	}
	// Every row is written, since until then the default stands for its value.
	const fill = "UPDATE gpkg_spatial_ref_sys SET definition_12_063 = " +
		"iif(srs_id = 4326 AND definition_12_063 = 'undefined', ?, definition_12_063)"
	if err := meta.conn.Run(fill, text(wgs84)); err != nil {
		return err
	}
	return meta.editSchema(func() error {
		const strip = "UPDATE sqlite_master SET sql = replace(sql, ?1 || ?2, ?1) WHERE " + declaredIn
		return meta.conn.Run(strip, text(wkt2Declared), text(wkt2Default))
	})
}

func (meta metadata) addEpoch() error {
	const name, definition = "gpkg_crs_wkt_1_1", "http://www.geopackage.org/spec/#extension_crs_wkt"
	return errors.Join(
		meta.conn.Run("ALTER TABLE gpkg_spatial_ref_sys ADD COLUMN "+epochColumn+" DOUBLE"),
		meta.register(srsTable, text(epochColumn), name, definition, "read-write"),
		meta.conn.Run("UPDATE gpkg_extensions SET extension_name = ? WHERE extension_name = 'gpkg_crs_wkt'", text(name)),
	)
}
