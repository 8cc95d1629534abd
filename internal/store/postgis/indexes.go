package postgis

import (
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// index is one of a table's indexes.
type index struct {
	primary, unique bool
	// opaque says that its columns do not tell what it enforces: it is on an expression, partial, or an exclusion.
	opaque       bool
	name, method string
	columns      []*column
	// sql makes it, or the constraint that it stands behind.
	sql string
}

// indexes returns a table's valid indexes, with the primary key's first.
func (cat catalog) indexes(tb *table) (list []index, err error) {
	const query = planOnce + `SELECT x.indisprimary, x.indisunique OR x.indisexclusion,
			x.indexprs IS NOT NULL OR x.indpred IS NOT NULL OR x.indisexclusion,
			c.relname, m.amname, array_to_string((x.indkey::int2[])[0:x.indnkeyatts - 1], ' '), pg_get_indexdef(x.indexrelid),
			k.conname, pg_get_constraintdef(k.oid)
		FROM pg_index x JOIN pg_class c ON c.oid = x.indexrelid JOIN pg_am m ON m.oid = c.relam
		LEFT JOIN pg_constraint k ON k.conindid = x.indexrelid AND k.conrelid = x.indrelid AND k.contype IN ('p', 'u', 'x')
		WHERE x.indrelid = $1::oid AND x.indisvalid ORDER BY 1 DESC, c.relname`
	var x index
	var columnNumbers, constraint, definition string
	targets := []any{
		&x.primary, &x.unique, &x.opaque, &x.name, &x.method, &columnNumbers, &x.sql, orEmpty(&constraint), orEmpty(&definition),
	}
	err = cat.forEach(query, []param{number(tb.oid)}, targets, func() {
		x.columns = tb.numbered(columnNumbers)
		if constraint != "" {
			x.sql = fmt.Sprintf("ALTER TABLE %s ADD CONSTRAINT %s %s", tb.sql(), ident(constraint), definition)
		}
		list = append(list, x)
	})
	return list, err
}

// identifies reports whether no two rows can have the same values in the index's columns. That is so of a primary key
// WITHOUT OVERLAPS too.
func (x index) identifies() bool { return x.primary || x.unique && !x.opaque }

// isOn reports whether the index has just the named columns of a layer.
func (x index) isOn(l *wire.Layer, columns []string) bool {
	return slices.EqualFunc(x.columns, columns, func(c *column, name string) bool { return c.name == columnName(l, name) })
}

// hasKey reports whether one of a table's indexes keeps its layer's key unique.
func (tb *table) hasKey(l *wire.Layer, indexes []index) bool {
	key := slices.Sorted(slices.Values(l.Key))
	return slices.ContainsFunc(indexes, func(x index) bool {
		return x.identifies() && slices.Equal(slices.Sorted(slices.Values(tb.places(x.columns))), key)
	})
}

// chooseKey returns the columns that identify a table's rows: its primary key, or else a unique index with no NULL in it.
func (cat catalog) chooseKey(tb *table, indexes []index) ([]*column, error) {
	if len(indexes) > 0 && indexes[0].primary {
		return indexes[0].columns, nil
	}
	unusable := func(c *column) bool { return c.generated || c.kind == wire.TypeGeometry }
	candidates := slices.DeleteFunc(slices.Clone(indexes), func(x index) bool {
		return !x.identifies() || slices.ContainsFunc(x.columns, unusable)
	})
	slices.SortStableFunc(candidates, func(a, b index) int { return b.fitness() - a.fitness() })
	for _, x := range candidates {
		lacksKey := store.Join(x.columns, " OR ", func(_ int, c *column) string { return ident(c.name) + " IS NULL" })
		unkeyed, err := cat.exists("SELECT FROM " + tb.own() + " WHERE " + lacksKey)
		if err != nil || !unkeyed {
			return x.columns, err
		}
	}
	return nil, nil
}

// chooseCounter returns a serial column that has a different number in every row, though no index says so.
func (cat catalog) chooseCounter(tb *table) ([]*column, error) {
	for _, c := range tb.synced {
		if c.sequence == "" || !c.notNull || !c.isInteger() || tb.partitioned {
			continue
		}
		repeated, err := cat.exists("SELECT FROM " + tb.own() + " GROUP BY " + ident(c.name) + " HAVING count(*) > 1")
		if err != nil || !repeated {
			return []*column{c}, err
		}
	}
	return nil, nil
}

// fitness ranks an index as a key. A counted number is the least likely to be edited, and a column that allows NULL the
// most likely to be left empty.
func (x index) fitness() int {
	switch {
	case len(x.columns) == 1 && x.columns[0].sequence != "":
		return 2
	case !slices.ContainsFunc(x.columns, func(c *column) bool { return !c.notNull }):
		return 1
	}
	return 0
}
