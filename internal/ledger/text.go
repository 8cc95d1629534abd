package ledger

import (
	"encoding/base64"
	"fmt"
	"strconv"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/geom"
	"github.com/satchel-sync/satchel/internal/store"
)

// Text words a value of a [Ledger.Local] row for people: geometry as WKT, and bytes in base64.
func Text(v bundle.Value) string {
	switch v.Kind {
	case bundle.Null:
		return "NULL"
	case bundle.Int:
		return strconv.FormatInt(v.Num, 10)
	case bundle.Float:
		return fmt.Sprint(v.Float())
	case bundle.Text:
		return v.Data
	case bundle.Geometry:
		if text, err := geom.Text([]byte(v.Data)); err == nil {
			return text
		}
		fallthrough
	case bundle.Blob:
		return base64.StdEncoding.EncodeToString([]byte(v.Data))
	}
	return "(not known yet)"
}

// KeyText is a row's key at this node, with commas between several columns.
func (l *Ledger) KeyText(ly *Layer, row bundle.Row) string {
	key := l.Local(ly, ly.KeyOf(row))[0]
	return store.Join(ly.Key, ",", func(_, i int) string { return Text(key[i]) })
}
