package replicatest

import (
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Row reads a row from cells with spaces between them, such as "1 oak NULL". An empty text is no row.
//
// A cell is a whole number, NULL, _ for one that is unset, a birth id, or else text. The birth id
// a#5 is that of a row which was born as number 5; the letter tells it from others born with that number.
func Row(text string) wire.Row {
	var row wire.Row
	for cell := range strings.FieldsSeq(text) {
		row = append(row, Value(cell))
	}
	return row
}

// Value reads one cell of a [Row].
func Value(cell string) wire.Value {
	origin, digits, isBirth := strings.Cut(cell, "#")
	if !isBirth {
		digits = cell
	}
	number, err := strconv.ParseInt(digits, 10, 64)
	switch {
	case cell == "_":
		return wire.Value{}
	case cell == "NULL":
		return wire.Value{Kind: wire.Null}
	case err != nil:
		return wire.TextValue(cell)
	case isBirth:
		return wire.Value{Kind: wire.Birth, Data: strings.Repeat(origin, wire.BirthSize), Num: number}
	}
	return wire.IntValue(number)
}

// Show writes a row as [Row] reads it.
func Show(row wire.Row) string {
	cells := make([]string, len(row))
	for i, v := range row {
		switch v.Kind {
		case wire.Unset:
			cells[i] = "_"
		case wire.Birth:
			cells[i] = v.Data[:1] + "#" + strconv.FormatInt(v.Num, 10)
		default:
			cells[i] = ledger.Text(v)
		}
	}
	return strings.Join(cells, " ")
}

// ID returns the identity of the row whose key, of one column, is the given cell.
func ID(ly *ledger.Layer, key string) string { return ly.IdentityOf(ly.Key, Row(key), []int{0}) }

// Must ends the test if err is not nil.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test, which goes on, unless got is deeply equal to want. what names the value.
func Equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}
