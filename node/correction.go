package node

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store/postgis"
	"github.com/satchel-sync/satchel/internal/system/zone"
	"github.com/satchel-sync/satchel/internal/wire"
)

// correction is a value that a person has typed for a column.
type correction struct{ column, text string }

// Set corrects one value in the row that the resolution makes. value is as a person types it: a geometry as WKT or as WKB in hex, a
// time in the node's zone unless it has its own, and "" or "NULL" for no value.
func (how Resolution) Set(column, value string) Resolution {
	how.set = append(slices.Clip(how.set), correction{column: column, text: value})
	return how
}

// label is what a conflict's record says of the resolution. A corrected row is neither side's.
func (how Resolution) label() string {
	if how.way == keptMerged || how.shapeOnly || how.set != nil && how.way != ledger.KeptBoth {
		return ledger.TookColumns
	}
	return how.way
}

func (how Resolution) setsShape(ly *ledger.Layer) bool {
	return slices.ContainsFunc(how.set, func(s correction) bool { return isShape(ly, s.column) })
}

// isShape reports whether a name, as a person has typed it, is that of the feature's geometry.
func isShape(ly *ledger.Layer, column string) bool {
	return ly.Geometry() >= 0 && spelling.FindName(column, columnNames(&ly.Layer)) == ly.Geometry()
}

func (how Resolution) setsKey(ly *ledger.Layer) bool {
	return slices.ContainsFunc(how.set, func(s correction) bool { return ly.IsKey(spelling.FindName(s.column, columnNames(&ly.Layer))) })
}

// typeable names the columns of a conflict's row that can be set to a few typed words.
func typeable(ly *ledger.Layer, c *ledger.Conflict) (names []string) {
	for i, column := range ly.Columns {
		fixed := ly.IsNumber(i) || ly.IsKey(i) && c.Base != nil
		if !fixed && !column.Hidden && !column.Dropped && column.Type != wire.TypeGeometry && column.Type != wire.TypeBlob {
			names = append(names, ly.Label(i))
		}
	}
	return names
}

// corrected returns a row with the values that were set.
func (how Resolution) corrected(db *replica.DB, c *ledger.Conflict, row wire.Row) (wire.Row, error) {
	ly := db.Layers.Get(c.Layer)
	isNew := how.way == ledger.KeptBoth || how.way == ledger.KeptUnit && c.Base == nil
	row = slices.Clone(row)
	for _, s := range how.set {
		i, err := spelling.PickName("column", s.column, columnNames(&ly.Layer), "`satchel conflicts show` lists them")
		switch {
		case err != nil:
			return nil, err
		case row == nil:
			return nil, errors.New("that side has no row to correct; keep the other, or leave out --set")
		case ly.IsNumber(i):
			return nil, fmt.Errorf("satchel gives out the numbers in %s, so it cannot be set", s.column)
		case ly.IsKey(i) && !isNew:
			return nil, fmt.Errorf("%s is the row's key, which only a new row can be given; add --as-new", s.column)
		}
		v, err := typedValue(&ly.Columns[i], s.text, zone.Named(db.Meta.Zone))
		if err != nil {
			return nil, fmt.Errorf("%.200q does not suit column %s; %w", s.text, ly.Columns[i].Name, err)
		}
		if v.Kind == wire.Geometry && row[i].Kind == wire.Geometry {
			// The row keeps its SRID.
			v.Num = row[i].Num
		}
		cell := ly.Spread(wire.Row{v}, []int{i})
		db.Numbers.ToWire(ly, []wire.Row{cell})
		row[i] = cell[i]
	}
	return withLayersDimensions(ly, row), nil
}

// withLayersDimensions drops the heights and measures that central's column has no room for, and adds zeros where it
// demands them. A person who keeps the row has accepted that.
func withLayersDimensions(ly *ledger.Layer, row wire.Row) wire.Row {
	const mandatory, optional = 1, 2
	for i, v := range row {
		s := ly.Columns[i].Spatial
		if s == nil || v.Kind != wire.Geometry || ly.Origin.Engine != postgis.Engine || s.Z == optional || s.M == optional {
			continue
		}
		if wkb, _, err := geom.WithDimensions([]byte(v.Data), s.Z == mandatory, s.M == mandatory); err == nil {
			v.Data = string(wkb)
			row = row.Patched(ly.Spread(wire.Row{v}, []int{i}))
		}
	}
	return row
}

// typedValue reads what a person has typed for a column. Its error says what to type.
func typedValue(c *wire.Column, text string, here *time.Location) (wire.Value, error) {
	trimmed := strings.TrimSpace(text)
	if text == "" || text == "NULL" {
		return wire.Value{Kind: wire.Null}, nil
	}
	if c.Choices != nil {
		i := spelling.FindName(text, c.Choices)
		if i < 0 {
			return wire.Value{}, fmt.Errorf("write one of %s", strings.Join(c.Choices, ", "))
		}
		return wire.TextValue(c.Choices[i]), nil
	}
	switch c.Type {
	case wire.TypeBool:
		return typedBool(trimmed)
	case wire.TypeInt16, wire.TypeInt32, wire.TypeInt64:
		// A GeoPackage would store a larger one, which QGIS then shows as another.
		bits := map[wire.Type]int{wire.TypeInt16: 16, wire.TypeInt32: 32, wire.TypeInt64: 64}[c.Type]
		n, err := strconv.ParseInt(trimmed, 10, bits)
		return wire.IntValue(n), advice(err, fmt.Sprint("write a whole number, up to ", uint64(1)<<(bits-1)-1))
	case wire.TypeFloat32, wire.TypeFloat64, wire.TypeDecimal:
		f, err := strconv.ParseFloat(trimmed, 64)
		if err == nil && c.Type == wire.TypeDecimal {
			return wire.TextValue(trimmed), nil
		}
		return wire.FloatValue(f), advice(err, "write a number, with a point before any decimals")
	case wire.TypeDate, wire.TypeInstant, wire.TypeWallTime:
		return typedTime(c.Type, trimmed, here)
	case wire.TypeGeometry:
		return typedGeometry(trimmed)
	case wire.TypeBlob:
		return wire.Value{}, errors.New("it holds bytes, which cannot be typed")
	}
	return wire.TextValue(text), nil
}

// advice replaces a parser's error with what to do.
func advice(err error, text string) error {
	if err != nil {
		return errors.New(text)
	}
	return nil
}

func typedBool(text string) (wire.Value, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "1":
		return wire.IntValue(1), nil
	case "false", "f", "no", "0":
		return wire.IntValue(0), nil
	}
	return wire.Value{}, errors.New("write true or false")
}

func typedTime(of wire.Type, text string, here *time.Location) (wire.Value, error) {
	t, ok := spelling.Time(text)
	switch {
	case !ok:
		return wire.Value{}, errors.New("write the year first, as in 2026-03-01 or 2026-03-01 14:30")
	case of == wire.TypeDate:
		return wire.TextValue(t.Format(time.DateOnly)), nil
	case of == wire.TypeWallTime:
		return wire.TextValue(spelling.Clock(t)), nil
	case !spelling.HasZone(text):
		t = zone.Instant(t, here)
	}
	return wire.TextValue(spelling.Clock(t.UTC()) + "Z"), nil
}

func typedGeometry(text string) (wire.Value, error) {
	given, err := hex.DecodeString(text)
	if err != nil {
		g, err := sf.UnmarshalWKT(text, sf.NoValidate{})
		if err != nil {
			return wire.Value{}, errors.New("write WKT without curves, such as POINT (7.4 46.9), or WKB in hex")
		}
		given = g.AsBinary()
	}
	wkb, _, err := geom.Normalize(nil, given)
	return wire.Value{Kind: wire.Geometry, Data: string(wkb)}, err
}
