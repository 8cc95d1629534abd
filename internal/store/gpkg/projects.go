package gpkg

import (
	"errors"

	"github.com/satchel-sync/satchel/internal/store"
)

// Projects implements [store.Tx]. QGIS keeps the time of the last save in metadata, and the project as hex.
func (t *tx) Projects() (projects []store.Project, err error) {
	tb, err := t.meta.inspect("qgis_projects")
	if errors.Is(err, store.ErrNoTable) {
		return nil, nil
	}
	if err != nil || tb.column("name") == nil || tb.column("metadata") == nil || tb.column("content") == nil {
		return nil, err
	}
	rows, err := t.conn.All(`SELECT name, concat_ws(' ', name, metadata, octet_length(content)), octet_length(content) / 2
		FROM qgis_projects ORDER BY name`)
	for _, row := range rows {
		var p store.Project
		unpack(row, &p.Name, &p.Version, &p.Size)
		p.Read = func() ([]byte, error) {
			content, err := t.conn.One("SELECT unhex(content) FROM qgis_projects WHERE name = ?", row[0])
			return []byte(content.Data), err
		}
		projects = append(projects, p)
	}
	return projects, err
}
