package gpkg

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/store/lite"
	"github.com/satchel-sync/satchel/internal/wire"
)

// metadata reads and writes what a file says about its tables, in sqlite_master and in the standard's own tables.
type metadata struct {
	conn *lite.Conn
	// known and listed are the store's caches, which outlast a transaction.
	known  map[string]table
	listed *listing
}

// object is a row of sqlite_master. The key is its name, and the owner its table's, both in lower case.
type object struct{ kind, name, sql, key, owner string }

// listing is sqlite_master as last read. That table has no index, and every
// layer is looked up in it several times in each transaction.
type listing struct {
	objects []object
	// schema and data are SQLite's version counters when it was read. schema moves with this connection's
	// changes, and data with any other's, even a file copied over this one. A rollback turns schema back,
	// so whoever rolls back must empty the listing.
	schema, data wire.Value
}

// objects returns what the file holds, with tables before indexes, and then by name. The caller must not change it.
func (meta metadata) objects() ([]object, error) {
	schema, err := meta.conn.One("PRAGMA schema_version")
	if err != nil {
		return nil, err
	}
	data, err := meta.conn.One("PRAGMA data_version")
	if err != nil || schema == meta.listed.schema && data == meta.listed.data {
		return meta.listed.objects, err
	}
	rows, err := meta.conn.All("SELECT type, name, sql, tbl_name FROM sqlite_master ORDER BY type DESC, name")
	if err != nil {
		return nil, err
	}
	*meta.listed = listing{objects: make([]object, len(rows)), schema: schema, data: data}
	for i, r := range rows {
		o := &meta.listed.objects[i]
		var table string
		unpack(r, &o.kind, &o.name, &o.sql, &table)
		o.key = foldName(o.name)
		o.owner = foldName(table)
	}
	return meta.listed.objects, nil
}

// objectsWhere returns those that match.
func (meta metadata) objectsWhere(match func(object) bool) (found []object, _ error) {
	all, err := meta.objects()
	for _, o := range all {
		if match(o) {
			found = append(found, o)
		}
	}
	return found, err
}

func (meta metadata) hasTable(name string) (bool, error) {
	all, err := meta.objects()
	key := foldName(name)
	matches := func(o object) bool { return o.key == key && (o.kind == "table" || o.kind == "view") }
	return err == nil && slices.ContainsFunc(all, matches), err
}

// editSchema runs fn, which may write to sqlite_master, and then has SQLite read that again.
func (meta metadata) editSchema(fn func() error) error {
	version, err := meta.conn.One("PRAGMA schema_version")
	if err = errors.Join(err, meta.conn.Exec("PRAGMA writable_schema = ON")); err != nil {
		return err
	}
	// The query fails if SQLite cannot read the result.
	const reload = "PRAGMA schema_version = %d; PRAGMA writable_schema = RESET; SELECT 1 FROM sqlite_master LIMIT 1"
	return errors.Join(fn(), meta.conn.Exec(fmt.Sprintf(reload, version.Num+1)))
}

// The versions of the standard in which something that satchel writes has changed.
const (
	version11 = 10100
	version14 = 10400
)

// version returns that of the standard, as 10200 for 1.2. The first two stated it in the application's id.
func (meta metadata) version() (int64, error) {
	v, err := meta.conn.One(`SELECT CASE application_id WHEN 0x47503130 THEN 10000 WHEN 0x47503131 THEN 10100
		ELSE max(user_version, 10200) END FROM pragma_application_id, pragma_user_version`)
	return v.Num, err
}
