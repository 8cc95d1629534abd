package postgis

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// maxName is the most bytes that PostgreSQL keeps of a name.
const maxName = 63

func cut(name string, size int) string { return strings.ToValidUTF8(name[:min(len(name), size)], "") }

// localName fits a name from another engine to PostgreSQL, which would cut a
// long one itself, and keeps a few for its own columns.
func localName(name string) string {
	if slices.Contains([]string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}, name) {
		return name + "_"
	}
	return cut(name, maxName)
}

// distinctName is for a long name that is cut to the same as another.
func distinctName(name string) string {
	suffix := fmt.Sprintf("_%08x", uint32(xxhash.Sum64String(name)))
	return cut(name, maxName-len(suffix)) + suffix
}

// columnName returns the name that a layer's column has here.
func columnName(l *wire.Layer, name string) string {
	local := localName(name)
	if len(name) <= maxName {
		return local
	}
	first := slices.IndexFunc(l.Columns, func(c wire.Column) bool { return localName(c.Name) == local })
	if l.Column(local) >= 0 || first >= 0 && l.Columns[first].Name != name {
		return distinctName(name)
	}
	return local
}

// ColumnName returns the name that a layer's column has in PostgreSQL.
func ColumnName(l *wire.Layer, column int) string { return columnName(l, l.Columns[column].Name) }

// names lists columns of a layer as SQL.
func names(l *wire.Layer, columns []int) string {
	return store.Join(columns, ", ", func(_, i int) string { return ident(columnName(l, l.Columns[i].Name)) })
}

// placeOf returns where a layer's table is, or is to be.
func (t *tx) placeOf(l *wire.Layer) (place, error) {
	if p, ok := t.tracked[l.ID]; ok {
		return p, nil
	}
	if l.Origin.Engine == Engine {
		return place{schema: l.Origin.Schema, name: l.Origin.Relation}, nil
	}
	schema, err := t.catalog.defaultSchema()
	p := place{schema: schema, name: localName(l.Name)}
	others := slices.Collect(maps.Values(t.tracked))
	for id, made := range t.fresh {
		if id == l.ID {
			return made.place, err
		}
		others = append(others, made.place)
	}
	mayBeCut := len(l.Name) > maxName-utf8.UTFMax
	if mayBeCut && slices.ContainsFunc(others, func(other place) bool { return other.sql() == p.sql() }) {
		p.name = distinctName(l.Name)
	}
	return p, err
}

func (cat catalog) defaultSchema() (schema string, err error) {
	_, err = cat.scanRow("SELECT coalesce(current_schema(), 'public')", nil, &schema)
	return schema, err
}
