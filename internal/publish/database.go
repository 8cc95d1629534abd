package publish

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/qgs"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/postgis"
	"github.com/satchel-sync/satchel/internal/wire"
)

// database is a node's layers, as QGIS is to find them.
type database struct {
	// path is the GeoPackage's, or empty for PostGIS.
	path   string
	server postgis.Server
	engine string
	tables []table
}

// table is a layer, and where it is in the database.
type table struct {
	*ledger.Layer
	at store.Location
}

// layerKey is how a project in transit names a layer.
func layerKey(id wire.LayerID) string { return fmt.Sprintf("%08x", uint32(id)) }

// present returns the layers that have tables here.
func present(db *replica.DB) []*ledger.Layer {
	return slices.DeleteFunc(slices.Clone(db.Layers.Synced()), func(ly *ledger.Layer) bool { return ly.Absent })
}

// setupSum changes when a project's sources or forms may have to. It is 0 while there is no layer.
func setupSum(d *nodedir.Dir, db *replica.DB) uint64 {
	layers := present(db)
	if len(layers) == 0 {
		return 0
	}
	h := xxhash.New()
	// A folder that is moved keeps its projects as they are.
	_, _ = h.WriteString(filepath.Base(d.Database())) // it cannot fail
	if postgis.IsURL(nodedir.Address(d)) {
		_, _ = h.WriteString(d.Database())
	}
	for _, ly := range layers {
		db.Fail(msgpack.NewEncoder(h).Encode(&ly.Layer))
	}
	return h.Sum64()
}

func readDatabase(d *nodedir.Dir, db *replica.DB) (b database, err error) {
	b.engine = db.Tables.Engine()
	if address := nodedir.Address(d); postgis.IsURL(address) {
		b.server, err = postgis.ServerOf(address)
	} else {
		b.path = address
	}
	for _, ly := range present(db) {
		at, failure := db.Tables.Catalog().Locate(&ly.Layer)
		err = cmp.Or(err, failure)
		b.tables = append(b.tables, table{Layer: ly, at: at})
	}
	return b, err
}

func (b database) find(test func(table) bool) (t table, found bool) {
	at := slices.IndexFunc(b.tables, test)
	if at < 0 {
		return table{}, false
	}
	return b.tables[at], true
}

// byKey returns the layer that a source in transit names.
func (b database) byKey(s qgs.Source) (table, bool) {
	return b.find(func(t table) bool { return s.Kind == qgs.Synced && layerKey(t.ID) == s.Table })
}

// byName returns the layer whose table a source names, here or at central. It does not ask which database that is in.
func (b database) byName(s qgs.Source) (table, bool) {
	if s.Kind == qgs.Postgres {
		return b.find(func(t table) bool {
			return t.at.Schema == s.Schema && t.at.Relation == s.Table || t.Origin.Schema == s.Schema && t.Origin.Relation == s.Table ||
				t.Origin.Schema+t.at.Schema == "" && t.Name == s.Table
		})
	}
	return b.find(func(t table) bool { return strings.EqualFold(t.at.Name, s.Table) || strings.EqualFold(t.Name, s.Table) })
}

// source returns how a project in the folder home reaches a table. ok is false if it asks for a second geometry, which
// a GeoPackage cannot draw.
func (b database) source(t table, v qgs.View, home string) (s qgs.Source, ok bool) {
	geometry := t.Geometry()
	if b.path != "" {
		path := filepath.ToSlash(realPath(b.path))
		if relative, err := filepath.Rel(realPath(home), realPath(b.path)); err == nil {
			path = strings.Replace("./"+filepath.ToSlash(relative), "./../", "../", 1)
		}
		if geometry < 0 || !t.Columns[geometry].Spatial.Mixed && !holdsAnyShape(t.Columns[geometry].Spatial) {
			v.Shape = ""
		}
		return qgs.GeoPackageSource(path, t.at.Name, v), v.Geometry == "" || t.Column(v.Geometry) == geometry
	}
	if v.Geometry != "" {
		geometry = t.Column(v.Geometry)
	}
	var key []string
	for _, i := range t.Key {
		key = append(key, `"`+strings.ReplaceAll(postgis.ColumnName(&t.Layer.Layer, i), `"`, `""`)+`"`)
	}
	settings := []qgs.Setting{
		{Name: "service", Value: b.server.Service},
		{Name: "dbname", Value: b.server.Database},
		{Name: "host", Value: b.server.Host},
		{Name: "port", Value: b.server.Port},
		{Name: "user", Value: b.server.User},
		{Name: "sslmode", Value: b.server.SSLMode},
		{Name: "key", Value: strings.Join(key, ",")},
	}
	v.Geometry = ""
	if geometry >= 0 && t.Columns[geometry].Spatial != nil {
		v.Geometry = postgis.ColumnName(&t.Layer.Layer, geometry)
		// QGIS cannot open a column of mixed types unless it is told which to show.
		if spatial := t.Columns[geometry].Spatial; v.Shape == "" && !holdsAnyShape(spatial) {
			v.Shape = spatial.Type + dimensions(spatial.Z == 1, spatial.M == 1)
		}
	}
	return qgs.PostgresSource(settings, t.at.Schema, t.at.Relation, v), true
}

func holdsAnyShape(s *wire.Spatial) bool { return strings.HasPrefix(s.Type, "GEOMETRY") }

// dimensions returns what follows the name of a type of geometry.
func dimensions(z, m bool) (suffix string) {
	if z {
		suffix += "Z"
	}
	if m {
		suffix += "M"
	}
	return suffix
}

// point makes a project in transit one for this database, in the folder home.
func (b database) point(p *qgs.Project, home string) {
	sources := map[string]qgs.Source{}
	var gone []string
	for _, l := range p.Layers() {
		if l.Source.Kind != qgs.Synced {
			continue
		}
		t, ok := b.byKey(l.Source)
		view := l.Source.View
		if b.path == "" {
			view.Shape = cmp.Or(view.Shape, l.Shape())
		}
		if ok {
			sources[l.ID], ok = b.source(t, view, home)
		}
		if !ok {
			gone = append(gone, l.ID)
		} else if t.Origin.Engine != b.engine {
			l.Adapt(&t.Layer.Layer)
		}
	}
	p.LeaveOut(gone)
	p.Point(sources)
}
