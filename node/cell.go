package node

import (
	"encoding/json"
	"math"
	"strconv"
	"time"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/system/zone"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Row is one version of a row, in its layer's column order. It is nil if there
// is no such version. In JSON it is an object from column name to value.
type Row []Cell

// Cell is one value of a row.
type Cell struct {
	Column string
	Value  bundle.Value
	// of is the column's type, and zone names the one in which the node's editors work.
	of   wire.Type
	zone string
}

func newCell(db *ledger.Ledger, l *ledger.Layer, column int, v bundle.Value) Cell {
	return Cell{Column: l.Label(column), Value: v, of: l.Columns[column].Type, zone: db.Meta.Zone}
}

func newRow(db *ledger.Ledger, l *ledger.Layer, values bundle.Row) (row Row) {
	for i, v := range values {
		if !l.Columns[i].Hidden {
			row = append(row, newCell(db, l, i, v))
		}
	}
	return row
}

// String returns the value as text: geometry as WKT, and bytes in base64.
func (c Cell) String() string { return ledger.Text(c.Value) }

// Display is [Cell.String] for people, with a boolean as true or false, and an instant as the node's editors see it.
func (c Cell) Display() string {
	switch v := c.Value; {
	case c.of == wire.TypeBool && v.Kind == bundle.Int && (v.Num == 0 || v.Num == 1):
		return strconv.FormatBool(v.Num == 1)
	case v.Kind == bundle.Float && math.Abs(v.Float()) >= 1 && math.Abs(v.Float()) < 1e15:
		return strconv.FormatFloat(v.Float(), 'f', -1, 64)
	case c.of == wire.TypeInstant && c.zone != "" && spelling.HasZone(v.Data):
		if t, ok := spelling.Time(v.Data); ok {
			return t.In(zone.Named(c.zone)).Format(time.RFC3339Nano)
		}
	}
	return c.String()
}

// MarshalJSON writes numbers and NULL as such, and all else as [Cell.String] does.
func (c Cell) MarshalJSON() ([]byte, error) {
	switch v := c.Value; {
	case v.Kind == bundle.Null || v.Kind == bundle.Unset:
		return []byte("null"), nil
	case v.Kind == bundle.Int:
		return json.Marshal(v.Num)
	case v.Kind == bundle.Float && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0):
		return json.Marshal(v.Float())
	}
	return json.Marshal(c.String())
}

// MarshalJSON keeps the order of the columns.
func (r Row) MarshalJSON() ([]byte, error) {
	if r == nil {
		return []byte("null"), nil
	}
	out := []byte{'{'}
	for i, c := range r {
		name, err := json.Marshal(c.Column)
		if err != nil {
			return nil, err
		}
		value, err := c.MarshalJSON()
		if err != nil {
			return nil, err
		}
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, name...)
		out = append(out, ':')
		out = append(out, value...)
	}
	return append(out, '}'), nil
}
