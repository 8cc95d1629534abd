package postgis

import (
	"fmt"
	"strings"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// The op of a note. The first three are those of a [store.Stamp], and the last is [store.Inserted].
const (
	noteTouched   = "0"
	noteDeleted   = "1"
	noteRekeyed   = "2"
	noteTruncated = "3"
	noteInserted  = "4"
)

// functionName is the name of a layer's trigger function.
func functionName(l *wire.Layer) string {
	return fmt.Sprintf("satchel_sync.capture_%08x", uint32(l.ID))
}

// integerKey reports whether notes and locks keep the key as a number.
func integerKey(l *wire.Layer, tb *table) bool {
	return len(l.Key) == 1 && tb.synced[l.Key[0]].isInteger()
}

// rekeyed returns the condition under which an update changes a row's key.
func rekeyed(l *wire.Layer, tb *table) string {
	return store.Join(l.Key, " OR ", func(_, i int) string {
		if tb.synced[i].isInteger() {
			return fmt.Sprintf("OLD.%s != NEW.%[1]s", ident(tb.synced[i].name))
		}
		return fmt.Sprintf(`OLD.%s::text != NEW.%[1]s::text COLLATE "C"`, ident(tb.synced[i].name))
	})
}

// noteSQL returns the statement that notes the key of row. from is the FROM clause that row needs, if any.
func noteSQL(l *wire.Layer, tb *table, op, row, from string) string {
	column := "n"
	key := row + "." + ident(tb.synced[l.Key[0]].name)
	if !integerKey(l, tb) {
		column = "key"
		key = "ARRAY[" + store.Join(l.Key, ", ", func(_, i int) string { return row + "." + ident(tb.synced[i].name) + "::text" }) + "]"
	}
	return fmt.Sprintf("INSERT INTO satchel_sync.notes (layer, op, editor, %s) SELECT %d, %s, satchel.editor, %s%s;",
		column, l.ID, op, key, from)
}

// lockedSQL returns the condition that row is locked, or with no row, that any of the layer's rows is.
func lockedSQL(l *wire.Layer, tb *table, row, from string) string {
	var match string
	switch {
	case row == "":
		match = "true"
	case integerKey(l, tb):
		match = "k.n = " + row + "." + ident(tb.synced[l.Key[0]].name)
	default:
		match = store.Join(l.Key, " AND ", func(n, i int) string {
			c := tb.synced[i]
			return fmt.Sprintf("k.key[%d]::%s %s %s.%s", n+1, c.base, c.equals, row, ident(c.name))
		})
	}
	// OFFSET keeps the casts away from other layers' keys.
	return fmt.Sprintf("EXISTS (SELECT FROM satchel_sync.locks WHERE layer = %d) AND "+
		"EXISTS (SELECT FROM (SELECT * FROM satchel_sync.locks WHERE layer = %[1]d OFFSET 0) AS k%s WHERE %s)",
		l.ID, strings.Replace(from, " FROM", ",", 1), match)
}

// notSubscriber is false in the worker that applies a subscription. A row that is refused there would stop all
// replication, until the publisher's disk is full.
const notSubscriber = "NOT EXISTS (SELECT FROM pg_stat_subscription WHERE pid = pg_backend_pid())"

// functionBody returns a layer's trigger function, which notes keys and refuses edits of what is locked.
// It runs with its owner's rights, so editors need none on satchel's schema.
func functionBody(l *wire.Layer, tb *table, g store.Guard) string {
	note := func(op, row, from string) string { return noteSQL(l, tb, op, row, from) }
	guard := func(row, from string) string {
		refused := "true"
		message := g.All
		if message == "" {
			refused = lockedSQL(l, tb, row, from)
			message = g.Locked
		} else if from != "" {
			refused = "EXISTS (SELECT" + from + ")"
		}
		return fmt.Sprintf("IF %s AND NOT EXISTS (SELECT FROM satchel_sync.marker) THEN "+
			"IF %s THEN RAISE object_in_use USING MESSAGE = %s; END IF; END IF;", refused, notSubscriber, quote(message))
	}
	const changed = " FROM changed AS c"
	return strings.Join([]string{
		// The label keeps the variables apart from columns of those names.
		"<<satchel>> DECLARE editor oid; encoding_source text; in_savepoint boolean; told bigint;",
		"BEGIN",
		"IF TG_NAME = '" + qgisTrigger + "' THEN",
		recognizeSQL,
		"RETURN NULL;",
		"END IF;" + ownerCheck(g),
		"satchel.editor := " + editorID("session_user", ownApplication) + ";",
		"IF TG_OP = 'TRUNCATE' THEN",
		guard("", ""),
		fmt.Sprintf("INSERT INTO satchel_sync.notes (layer, op) VALUES (%d, %s);", l.ID, noteTruncated),

		"ELSIF TG_NAME = '" + missedTrigger + "' THEN",
		missedSQL(l),

		"ELSIF TG_LEVEL = 'STATEMENT' THEN",
		exactSQL(l),
		// The grids of other programs save one row at a time, so more than that come from a typed statement.
		"IF satchel.editor IS NOT NULL AND NOT " + isQGIS + " AND EXISTS (SELECT FROM changed OFFSET 1) THEN",
		"satchel.editor := NULL;",
		"END IF;",
		guard("c", changed),
		"IF TG_OP = 'DELETE' THEN", note(noteDeleted, "c", changed),
		"ELSIF TG_OP = 'INSERT' THEN", note(noteInserted, "c", changed),
		"ELSE", note(noteTouched, "c", changed),
		"END IF;",

		"ELSIF TG_OP = 'DELETE' THEN",
		guard("OLD", ""),
		note(noteDeleted, "OLD", ""),
		// This may be a change of key that moves a row to another partition.
		refuseNoMoreSQL,

		"ELSIF TG_OP = 'UPDATE' AND (" + rekeyed(l, tb) + ") THEN",
		guard("OLD", ""),
		note(noteDeleted, "OLD", ""),
		note(noteRekeyed, "NEW", ""),
		refuseNoMoreSQL,

		"ELSIF TG_OP = 'INSERT' THEN",
		guard("NEW", ""),
		note(noteInserted, "NEW", ""),

		"ELSE",
		guard("NEW", ""),
		note(noteTouched, "NEW", ""),
		"END IF;",
		"RETURN NULL;",
		"END",
	}, "\n")
}

// ownerCheck keeps a unit's editors to its own rows, and fills in the owner where it is empty.
func ownerCheck(g store.Guard) string {
	if g.OwnerColumn == "" {
		return ""
	}
	return fmt.Sprintf(`
IF TG_WHEN = 'BEFORE' THEN
IF NOT EXISTS (SELECT FROM satchel_sync.marker) THEN
IF lower(OLD.%[1]s) NOT IN ('', lower(%[2]s)) OR lower(NEW.%[1]s) NOT IN ('', lower(%[2]s)) `+
		`THEN RAISE insufficient_privilege USING MESSAGE = %[3]s; END IF;
IF TG_OP != 'DELETE' AND coalesce(NEW.%[1]s, '') = '' THEN NEW.%[1]s := %[2]s; END IF;
END IF;
IF TG_OP = 'DELETE' THEN RETURN OLD; END IF;
RETURN NEW;
END IF;`, ident(localName(g.OwnerColumn)), quote(g.Owner), quote(g.Foreign))
}
