package postgis

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// The op of a note. The first three are those of a [store.Stamp].
const (
	noteTouched   = "0"
	noteDeleted   = "1"
	noteRekeyed   = "2"
	noteTruncated = "3"
)

func functionName(l *wire.Layer) string {
	return fmt.Sprintf("satchel_sync.capture_%08x", uint32(l.ID))
}

// integerKey reports whether notes and locks keep the key as a number.
func integerKey(l *wire.Layer, tb *table) bool {
	return len(l.Key) == 1 && tb.of[l.Key[0]].isInteger()
}

func rekeyed(l *wire.Layer, tb *table) string {
	return store.Join(l.Key, " OR ", func(_, i int) string {
		if tb.of[i].isInteger() {
			return fmt.Sprintf("OLD.%s != NEW.%[1]s", ident(tb.of[i].name))
		}
		return fmt.Sprintf(`OLD.%s::text != NEW.%[1]s::text COLLATE "C"`, ident(tb.of[i].name))
	})
}

// functionBody notes keys, and refuses edits of what is locked. It runs with its
// owner's rights, so editors need none on satchel's schema.
func functionBody(l *wire.Layer, tb *table, g store.Guard) string {
	note := func(op, row, from string) string {
		column, key := "n", row+"."+ident(tb.of[l.Key[0]].name)
		if !integerKey(l, tb) {
			column, key = "key", "ARRAY["+store.Join(l.Key, ", ", func(_, i int) string { return row + "." + ident(tb.of[i].name) + "::text" })+"]"
		}
		return fmt.Sprintf("INSERT INTO satchel_sync.notes (layer, op, %s) SELECT %d, %s, %s%s;", column, l.ID, op, key, from)
	}
	guard := func(row, from string) string {
		hit, message := "true", g.All
		if message == "" {
			message, hit = g.Locked, "k.n = "+row+"."+ident(tb.of[l.Key[0]].name)
			if !integerKey(l, tb) {
				hit = store.Join(l.Key, " AND ", func(n, i int) string {
					return fmt.Sprintf("k.key[%d]::%s = %s.%s", n+1, tb.of[i].base, row, ident(tb.of[i].name))
				})
			}
			if row == "" {
				hit = "true"
			}
			// OFFSET keeps the casts away from other layers' keys.
			hit = fmt.Sprintf("EXISTS (SELECT FROM satchel_sync.locks WHERE layer = %d) AND EXISTS (SELECT FROM (SELECT * FROM satchel_sync.locks WHERE layer = %[1]d OFFSET 0) AS k%s WHERE %s)",
				l.ID, strings.Replace(from, " FROM", ",", 1), hit)
		} else if from != "" {
			hit = "EXISTS (SELECT" + from + ")"
		}
		return fmt.Sprintf("IF %s AND NOT EXISTS (SELECT FROM satchel_sync.marker) THEN RAISE object_in_use USING MESSAGE = %s; END IF;", hit, quote(message))
	}
	return strings.Join([]string{
		"BEGIN" + ownerCheck(g),
		"IF TG_OP = 'TRUNCATE' THEN", guard("", ""),
		fmt.Sprintf("INSERT INTO satchel_sync.notes (layer, op) VALUES (%d, %s);", l.ID, noteTruncated),
		"ELSIF TG_LEVEL = 'STATEMENT' THEN", guard("c", " FROM changed AS c"),
		"IF TG_OP = 'DELETE' THEN", note(noteDeleted, "c", " FROM changed AS c"), "ELSE", note(noteTouched, "c", " FROM changed AS c"), "END IF;",
		"ELSIF TG_OP = 'DELETE' THEN", guard("OLD", ""), note(noteDeleted, "OLD", ""),
		"ELSIF TG_OP = 'UPDATE' AND (" + rekeyed(l, tb) + ") THEN", guard("OLD", ""), note(noteDeleted, "OLD", ""), note(noteRekeyed, "NEW", ""),
		"ELSE", guard("NEW", ""), note(noteTouched, "NEW", ""),
		"END IF;", "RETURN NULL;", "END",
	}, "\n")
}

// ownerCheck keeps a unit's editors to its own rows, and stamps those that name no owner.
func ownerCheck(g store.Guard) string {
	if g.OwnerColumn == "" {
		return ""
	}
	return fmt.Sprintf(`
IF TG_WHEN = 'BEFORE' THEN
IF NOT EXISTS (SELECT FROM satchel_sync.marker) THEN
IF lower(OLD.%[1]s) NOT IN ('', lower(%[2]s)) OR lower(NEW.%[1]s) NOT IN ('', lower(%[2]s)) THEN RAISE insufficient_privilege USING MESSAGE = %[3]s; END IF;
IF TG_OP != 'DELETE' AND coalesce(NEW.%[1]s, '') = '' THEN NEW.%[1]s := %[2]s; END IF;
END IF;
IF TG_OP = 'DELETE' THEN RETURN OLD; END IF;
RETURN NEW;
END IF;`, ident(localName(g.OwnerColumn)), quote(g.Owner), quote(g.Foreign))
}

// NoteTimes implements [store.Tx].
func (t *tx) NoteTimes(l *wire.Layer, fn func(int64)) error {
	query := "SELECT DISTINCT at FROM satchel_sync.notes WHERE layer = $1 AND op != " + noteTruncated + " ORDER BY at"
	_, err := t.each(query, []param{number(int64(l.ID))}, nil, func(r row) { fn(r.int(0)) })
	return err
}

// Notes implements [store.Tx]. In a seal's snapshot the delete removes only
// the notes that were read; in a write, no one else can add any.
func (t *tx) Notes(l *wire.Layer, fn func([]store.Note) error) error {
	id := number(int64(l.ID))
	if noted, err := t.exists("SELECT FROM satchel_sync.notes WHERE layer = $1", id); !noted {
		return err
	}
	tb, err := t.tableOf(l)
	if err != nil {
		return err
	}
	key := "n"
	if !integerKey(l, tb) {
		key = store.Join(l.Key, ", ", func(n, _ int) string { return "key[" + strconv.Itoa(n+1) + "]" })
	}
	var notes []store.Note
	batch := min(store.BatchRows, store.BatchBytes/32/len(l.Columns))
	query := fmt.Sprintf(`SELECT string_agg((at * 4 + op)::text, ','), %s FROM satchel_sync.notes
		WHERE layer = $1 AND op != %s GROUP BY %[1]s ORDER BY %[1]s`, key, noteTruncated)
	var unreadable error
	err = t.cursor(query, []param{id}, nil, &batch, func(r row) {
		stamps, err := store.ParseStamps(r.text(0))
		unreadable = cmp.Or(unreadable, err)
		n := store.Note{Key: make(wire.Row, len(l.Columns)), Stamps: stamps}
		for place, i := range l.Key {
			if n.Key[i] = (wire.Value{Kind: wire.Null}); r[1+place] != nil {
				n.Key[i] = tb.of[i].parse(r.text(1 + place))
			}
		}
		notes = append(notes, n)
	}, func() error {
		full := notes
		notes = nil
		if unreadable != nil {
			return unreadable
		}
		return fn(full)
	})
	if err == nil {
		_, err = t.exec("DELETE FROM satchel_sync.notes WHERE layer = $1", id)
	}
	return err
}

// Lock implements [store.Tx].
func (t *tx) Lock(l *wire.Layer, keys []wire.Row) error {
	if keys == nil {
		_, err := t.exec("DELETE FROM satchel_sync.locks WHERE layer = $1", number(int64(l.ID)))
		return err
	}
	tb, err := t.tableOf(l)
	if err != nil {
		return err
	}
	from, params, err := tb.unnest(l, l.Key, keys)
	if err != nil {
		return err
	}
	values := fmt.Sprintf("v.c%d::bigint, NULL", l.Key[0])
	if !integerKey(l, tb) {
		values = "NULL, ARRAY[" + store.Join(l.Key, ", ", func(_, i int) string { return fmt.Sprintf("v.c%d", i) }) + "]"
	}
	_, err = t.exec(fmt.Sprintf("INSERT INTO satchel_sync.locks SELECT %d, %s FROM %s", l.ID, values, from), params...)
	return err
}

// unnest sends columns of rows as one text array each. The FROM item that it
// returns is called v, and has column i of the layer as ci.
func (tb *table) unnest(l *wire.Layer, columns []int, rows []wire.Row) (from string, params []param, err error) {
	var buffer []byte
	for _, i := range columns {
		values := make([]pgtype.Text, len(rows))
		for n, r := range rows {
			if r[i].Kind > wire.Null {
				if buffer, err = tb.appendValue(buffer[:0], l, i, r[i]); err != nil {
					return "", nil, err
				}
				values[n] = pgtype.Text{String: string(buffer), Valid: true}
			}
		}
		params = append(params, texts(values))
	}
	return fmt.Sprintf("unnest(%s) AS v(%s)", store.Join(columns, ", ", func(n, _ int) string { return "$" + strconv.Itoa(n+1) }),
		store.Join(columns, ", ", func(_, i int) string { return "c" + strconv.Itoa(i) })), params, nil
}

// keyMatch joins the table, as t, to the keys in v.
func (tb *table) keyMatch(l *wire.Layer) string {
	return store.Join(l.Key, " AND ", func(_, i int) string { return fmt.Sprintf("t.%s = v.c%d::%s", ident(tb.of[i].name), i, tb.of[i].base) })
}
