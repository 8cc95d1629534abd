package gpkg

import (
	"errors"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Projects implements [store.Tx]. QGIS keeps the time of the last save in metadata, and the project as hex.
func (t *tx) Projects(known func(string) bool, fn func(string, []byte) error) error {
	tb, err := t.meta.inspect("qgis_projects")
	if errors.Is(err, store.ErrNoTable) {
		return nil
	}
	if err != nil || tb.column("name") == nil || tb.column("metadata") == nil || tb.column("content") == nil {
		return err
	}
	projects, err := t.conn.All("SELECT name, concat_ws(' ', name, metadata, octet_length(content)) FROM qgis_projects")
	if err != nil {
		return err
	}
	for _, p := range projects {
		var name wire.Value
		var version string
		unpack(p, &name, &version)
		if known(version) {
			continue
		}
		content, err := t.conn.One("SELECT unhex(content) FROM qgis_projects WHERE name = ?", name)
		if err != nil {
			return err
		}
		if err := fn(version, []byte(content.Data)); err != nil {
			return err
		}
	}
	return nil
}
