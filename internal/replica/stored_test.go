package replica

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/files"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/query/book"
	"github.com/satchel-sync/satchel/internal/shelf"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
)

var pin = flag.Bool("pin", false, "add new fields to testdata/stored.list")

// storedTypes are those that state.Encode is given, by their names in the list.
var storedTypes = map[string]any{
	"Meta": ledger.Meta{}, "Status": ledger.Status{}, "Revision": ledger.Revision{}, "Conflict": ledger.Conflict{},
	"Peer": peers.Peer{}, "Written": peers.Written{}, "Claim": peers.Claim{}, "Arrival": peers.Arrival{},
	"Missing": files.Missing{}, "diskFile": files.DiskFile{}, "allotment": tables.Allotment{}, "Audience": tables.Audience{},
	"Layer": wire.Layer{}, "Unit": wire.Unit{}, "Census": wire.Census{},
	"Query": book.Query{}, "Catalog": book.Held{}, "Fetch": book.Fetch{}, "Sheet": wire.Sheet{},
	"Entry": shelf.Entry{}, "Link": shelf.Link{}, "Listing": shelf.Listing{}, "Content": shelf.Content{},
	"Variant": shelf.Variant{}, "Placed": shelf.Placed{},
}

// storedFields lists each value that a type stores, by its path of names, with its kind.
func storedFields(t *testing.T, path string, typ reflect.Type) (lines []string) {
	switch {
	case typ == reflect.TypeFor[wire.Row]() || typ == reflect.TypeFor[wire.Chain]():
		return []string{path + " " + typ.Name()}
	case typ.Kind() == reflect.Pointer:
		return storedFields(t, path, typ.Elem())
	case typ.Kind() == reflect.Slice || typ.Kind() == reflect.Array:
		return storedFields(t, path+"[]", typ.Elem())
	case typ.Kind() != reflect.Struct:
		return []string{path + " " + typ.Kind().String()}
	}
	for field := range typ.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("msgpack"), ",")
		switch {
		case options == "inline":
			lines = append(lines, storedFields(t, path, field.Type)...)
		case name == "-":
		case name == "":
			t.Errorf("%s.%s is stored, and has no tag to pin its name", typ, field.Name)
		default:
			lines = append(lines, storedFields(t, path+"."+name, field.Type)...)
		}
	}
	return lines
}

// A name that changes would read as zero from the state of every earlier release.
func TestStoredNamesArePinned(t *testing.T) {
	const list = "testdata/stored.list"
	var found []string
	for name, v := range storedTypes {
		found = append(found, storedFields(t, name, reflect.TypeOf(v))...)
	}
	text, err := os.ReadFile(list)
	if err != nil {
		t.Fatal(err)
	}
	pinned := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range pinned {
		if !slices.Contains(found, line) {
			t.Errorf("%s is no longer stored; put it back, or migrate it and take it out of %s", line, list)
		}
	}
	for _, line := range found {
		if slices.Contains(pinned, line) {
			continue
		}
		text = fmt.Appendln(text, line)
		if !*pin {
			t.Errorf("%s is new; pin it with -pin", line)
		}
	}
	if *pin {
		if err := os.WriteFile(list, text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
