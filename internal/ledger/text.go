package ledger

import (
	"encoding/base64"
	"fmt"
	"strconv"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Text words a value of a [Numbers.Local] row for people: geometry as WKT, and bytes in base64.
func Text(v wire.Value) string {
	switch v.Kind {
	case wire.Null:
		return "NULL"
	case wire.Int:
		return strconv.FormatInt(v.Num, 10)
	case wire.Float:
		return fmt.Sprint(v.Float())
	case wire.Text:
		return v.Data
	case wire.Geometry:
		if text, err := geom.Text([]byte(v.Data)); err == nil {
			return text
		}
		fallthrough
	case wire.Blob:
		return base64.StdEncoding.EncodeToString([]byte(v.Data))
	}
	return "(not known yet)"
}

// KeyText is a row's key at this node, with commas between several columns.
func (ns *Numbers) KeyText(ly *Layer, row wire.Row) string {
	return ly.LocalKeyText(ns.Local(ly, ly.KeyOf(row))[0])
}

// LocalKeyText is [Numbers.KeyText] for a row that was read from the table.
func (ly *Layer) LocalKeyText(row wire.Row) string {
	return store.Join(ly.Key, ",", func(_, i int) string { return Text(row[i]) })
}
