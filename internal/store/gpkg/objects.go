package gpkg

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/wire"
)

// object is a row of sqlite_master. The key is its name, and the owner its table's, both in lower case.
type object struct{ kind, name, sql, key, owner string }

// listing is sqlite_master as last read. That table has no index, and every
// layer is looked up in it several times in each transaction.
type listing struct {
	objects []object
	// schema tells of this connection's changes, and data of any other's, even
	// of a file copied over this one. A rollback turns schema back, so it must
	// empty the listing.
	schema, data wire.Value
}

// objects returns what the file holds, with tables before indexes, and then by name. The caller must not change it.
func (t *tx) objects() ([]object, error) {
	schema, err := t.conn.One("PRAGMA schema_version")
	if err != nil {
		return nil, err
	}
	data, err := t.conn.One("PRAGMA data_version")
	if err != nil || schema == t.listed.schema && data == t.listed.data {
		return t.listed.objects, err
	}
	rows, err := t.conn.All("SELECT type, name, sql, tbl_name FROM sqlite_master ORDER BY type DESC, name")
	if err != nil {
		return nil, err
	}
	*t.listed = listing{make([]object, len(rows)), schema, data}
	for i, r := range rows {
		t.listed.objects[i] = object{r[0].Data, r[1].Data, r[2].Data, foldName(r[1].Data), foldName(r[3].Data)}
	}
	return t.listed.objects, nil
}

// objectsWhere returns those that match.
func (t *tx) objectsWhere(match func(object) bool) (found []object, _ error) {
	all, err := t.objects()
	for _, o := range all {
		if match(o) {
			found = append(found, o)
		}
	}
	return found, err
}

func (t *tx) hasTable(name string) (bool, error) {
	all, err := t.objects()
	key := foldName(name)
	return err == nil && slices.ContainsFunc(all, func(o object) bool { return o.key == key && (o.kind == "table" || o.kind == "view") }), err
}
