package postgis

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/satchel-sync/satchel/internal/store/postgis/check"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// checksSQL returns the checks of the table $1, and of its columns' domains. The latter come with their column's name.
const checksSQL = `WITH RECURSIVE domains(name, id) AS (
		SELECT attname::text, atttypid FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
		UNION SELECT name, typbasetype FROM domains JOIN pg_type y ON y.oid = id AND y.typtype = 'd')
	SELECT '', pg_get_expr(conbin, conrelid), pg_get_expr(conbin, conrelid, true) FROM pg_constraint k
		WHERE conrelid = $1::oid AND contype = 'c' AND to_jsonb(k)->>'conenforced' IS DISTINCT FROM 'false'
	UNION SELECT name, pg_get_expr(conbin, 0), pg_get_expr(conbin, 0, true) FROM domains
		JOIN pg_constraint ON contypid = id AND contype = 'c'
	ORDER BY 1, 2`

// cast matches what PostgreSQL adds to a rule, and people can do without. Its group is a string, which is to stay.
var cast = lazy.Regexp(`('[^']*')|::(?:double precision|character varying|timestamp with(?:out)? time zone|[\w.]+)(?:\[\])?`)

// describeChecks returns those of a table's checks that a GeoPackage can enforce.
func (cat catalog) describeChecks(tb *table, l *wire.Layer) (checks []wire.Check, err error) {
	if tb.view {
		return nil, nil
	}
	type constraint struct{ Column, Condition, Plain string }
	found, err := collect(cat.session, pgx.RowToStructByPos[constraint], checksSQL, number(tb.oid))
	if err != nil || len(found) == 0 {
		return nil, err
	}
	set, err := cat.setByTriggers(tb)
	if err != nil || set.any {
		return nil, err
	}
	for _, k := range found {
		columns := map[string]check.Column{}
		for i, c := range tb.synced {
			// A trigger may mend a value before central checks it, and a key may have a stand-in until then.
			standsIn := l.IsKey(i) && l.Columns[i].Fill != ""
			if !slices.Contains(set.named, c.name) && !standsIn {
				columns[c.name] = c.inCheck(i, l.Columns[i].Size)
			}
		}
		if k.Column != "" {
			value, known := columns[k.Column]
			if !known {
				continue
			}
			columns = map[string]check.Column{"VALUE": value}
			k.Plain = strings.ReplaceAll(k.Plain, "VALUE", k.Column)
		}
		if sql, places, ok := check.Translate(k.Condition, columns); ok {
			checks = append(checks, wire.Check{Rule: cast().ReplaceAllString(k.Plain, "$1"), SQL: sql, Columns: places})
		}
	}
	return checks, nil
}

// inCheck describes a column for [check.Translate].
func (c *column) inCheck(place, size int) check.Column {
	out := check.Column{Place: place, Scale: -1}
	switch {
	case c.isInteger():
		out.Kind = check.Whole
	case c.kind == wire.TypeFloat32, c.kind == wire.TypeFloat64, c.kind == wire.TypeDecimal && size <= wire.ExactDigits:
		out.Kind = check.Number
	case c.kind == wire.TypeBool:
		out.Kind = check.Truth
	case c.kind == wire.TypeDate:
		out.Kind = check.Date
	case c.kind == wire.TypeInstant || c.kind == wire.TypeWallTime:
		out.Kind = check.Time
	case c.collation != "":
		// A collation may take two texts for one.
	case c.baseName == "bpchar":
		out.Kind = check.Padded
	case c.baseName == "text" || c.baseName == "varchar" || c.labels != nil:
		out.Kind = check.Text
	}
	if c.kind == wire.TypeDecimal && size > 0 {
		// The scale is in the low bits of the modifier. A negative one shows as one above any precision.
		out.Scale = int(c.modifier-4) & 0x7ff
		if out.Scale > size {
			out.Kind = check.Other
		}
	}
	return out
}
