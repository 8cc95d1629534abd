package postgis

import (
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/satchel-sync/satchel/internal/wire"
)

// addForeignKeys links the tables that this transaction made. It comes last, when every parent has its rows and its key.
func (t definer) addForeignKeys() error {
	if len(t.fresh) > 0 {
		if err := t.script("SET CONSTRAINTS ALL IMMEDIATE"); err != nil {
			return err
		}
	}
	for _, id := range slices.Sorted(maps.Keys(t.fresh)) {
		if made := t.fresh[id]; made.finished {
			if err := t.link(made.layer, made.others, t.tracked[id]); err != nil {
				return err
			}
		}
	}
	return nil
}

// foreignKey is one that a table has.
type foreignKey struct {
	Name               string
	Columns            []string
	OnDelete, OnUpdate string
	// Made says that satchel made it, and not the unit's administrator.
	Made bool
}

// link gives a unit's table the foreign keys that central declares, and takes away those that it no longer does.
// They are added unchecked, since a GeoPackage at central may hold orphans.
func (t definer) link(l *wire.Layer, others []*wire.Layer, child place) error {
	const query = `SELECT conname,
			ARRAY(SELECT attname::text FROM unnest(conkey) WITH ORDINALITY AS k(number, n)
				JOIN pg_attribute ON attrelid = conrelid AND attnum = number ORDER BY n),
			confdeltype::text, confupdtype::text, condeferrable AND conname ~ '_fkey\d+$'
		FROM pg_constraint WHERE conrelid = to_regclass($1) AND contype = 'f' AND conparentid = 0`
	present, err := collect(t.session, pgx.RowToStructByPos[foreignKey], query, text(child.sql()))
	if err != nil {
		return err
	}
	alter := "ALTER TABLE " + child.sql()
	var kept []foreignKey
	for _, k := range present {
		declared := func(r wire.Reference) bool {
			return r.Declared && k.isOn(l, r) && actions[k.OnDelete] == r.OnDelete && actions[k.OnUpdate] == r.OnUpdate
		}
		if !k.Made || slices.ContainsFunc(l.References, declared) {
			kept = append(kept, k)
		} else if err := t.script(alter + " DROP CONSTRAINT " + ident(k.Name)); err != nil {
			return err
		}
	}
	for n, r := range l.References {
		parent := slices.IndexFunc(others, func(o *wire.Layer) bool { return o.ID == r.Layer })
		_, tracked := t.tracked[r.Layer]
		if !r.Declared || parent < 0 || !tracked || slices.ContainsFunc(kept, func(k foreignKey) bool { return k.isOn(l, r) }) {
			continue
		}
		name := ident(fmt.Sprintf("%s_fkey%d", cut(child.name, 50), n+1))
		sql := fmt.Sprintf("%s ADD CONSTRAINT %s FOREIGN KEY (%s) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s DEFERRABLE NOT VALID",
			alter, name, names(l, r.Columns), t.tracked[r.Layer].sql(), names(others[parent], r.To),
			actionSQL(r.OnDelete), actionSQL(r.OnUpdate))
		if _, err := t.addIfPossible(l, sql); err != nil {
			return err
		}
		if _, err := t.try(alter + " VALIDATE CONSTRAINT " + name); err != nil {
			return err
		}
	}
	return nil
}

// isOn reports whether the foreign key has the columns of a reference.
func (k foreignKey) isOn(l *wire.Layer, r wire.Reference) bool {
	return slices.EqualFunc(k.Columns, r.Columns, func(name string, i int) bool { return name == columnName(l, l.Columns[i].Name) })
}

func actionSQL(a wire.Action) string {
	if a == wire.Cascade || a == wire.SetNull || a == wire.SetDefault {
		return string(a)
	}
	return "NO ACTION"
}
