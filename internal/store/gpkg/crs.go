package gpkg

import "github.com/satchel-sync/satchel/internal/wire"

// wkt2Column is the column in which an extension of the standard keeps a coordinate system as WKT 2.
const wkt2Column = "definition_12_063"

func (meta metadata) hasWKT2() (bool, error) {
	tb, err := meta.inspect("gpkg_spatial_ref_sys")
	return err == nil && tb.column(wkt2Column) != nil, err
}

func (meta metadata) readCRS(id int32) (crs wire.CRS, found bool, err error) {
	wkt2 := "NULL"
	if ok, err := meta.hasWKT2(); err != nil {
		return crs, false, err
	} else if ok {
		wkt2 = "nullif(" + wkt2Column + ", 'undefined')"
	}
	rows, err := meta.conn.All("SELECT srs_name, organization, organization_coordsys_id, definition, description, "+wkt2+
		" FROM gpkg_spatial_ref_sys WHERE srs_id = ?", num(int64(id)))
	if rows == nil {
		return wire.CRS{ID: id}, false, err
	}
	crs.ID = id
	unpack(rows[0], &crs.Name, &crs.Authority, &crs.Code, &crs.WKT, &crs.Description, &crs.WKT2)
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
		if named || id == 0 || id == -1 || there.WKT == crs.WKT && there.WKT2 == crs.WKT2 {
			return id, nil
		}
	}
}

func (meta metadata) insertCRS(id int32, crs wire.CRS) error {
	columns := "srs_name, srs_id, organization, organization_coordsys_id, definition, description"
	row := wire.Row{text(crs.Name), num(int64(id)), text(crs.Authority), num(crs.Code), text(crs.WKT), text(crs.Description)}
	extended, err := meta.hasWKT2()
	if err != nil {
		return err
	}
	if !extended && crs.WKT2 != "" && crs.WKT == "undefined" {
		const add = "ALTER TABLE gpkg_spatial_ref_sys ADD COLUMN " + wkt2Column + " TEXT NOT NULL DEFAULT 'undefined'"
		if err := meta.conn.Run(add); err != nil {
			return err
		}
		const definition = "http://www.geopackage.org/spec120/#extension_crs_wkt"
		if err := meta.register("gpkg_spatial_ref_sys", text(wkt2Column), "gpkg_crs_wkt", definition, "read-write"); err != nil {
			return err
		}
		extended = true
	}
	if extended {
		if crs.WKT2 == "" {
			crs.WKT2 = "undefined"
		}
		columns += ", " + wkt2Column
		row = append(row, text(crs.WKT2))
	}
	return meta.conn.Run("INSERT INTO gpkg_spatial_ref_sys ("+columns+") VALUES ("+placeholders(len(row))+")", row...)
}
