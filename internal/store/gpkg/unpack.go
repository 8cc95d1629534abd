package gpkg

import "github.com/satchel-sync/satchel/internal/wire"

// unpack gives names to the values of a query's result, by copying them into targets in order.
// A target is a *string, *int64, *bool or *wire.Value, or nil to skip a value. NULL reads as "", 0 or false.
func unpack(row wire.Row, targets ...any) {
	for i, target := range targets {
		switch target := target.(type) {
		case nil:
		case *string:
			*target = row[i].Data
		case *int64:
			*target = row[i].Num
		case *bool:
			*target = row[i].Num != 0
		case *wire.Value:
			*target = row[i]
		default:
			panic("unpack: a target of an unknown type")
		}
	}
}
