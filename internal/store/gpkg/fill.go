package gpkg

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// The groups of a version 4 UUID: those that a stand-in replaces, and the rest.
const (
	uuidHead = `hex(randomblob(4)) || '-' || hex(randomblob(2)) || '-4' || substr(hex(randomblob(2)), 2) || '-'`
	uuidTail = `substr('89ab', 1 + abs(random() % 4), 1) || substr(hex(randomblob(2)), 2) || '-' || hex(randomblob(6))`
)

// fillSQL returns the value that a trigger gives a new row in a column that was left empty, or "".
func fillSQL(l *wire.Layer, i int) string {
	c := &l.Columns[i]
	lowest, count := c.StandInRange()
	// A central on the first release says nothing of how a column is filled.
	uuidKey := c.Fill == "" && c.Type == wire.TypeUUID && len(l.Key) == 1 && l.IsKey(i) && !l.Refers(i)
	switch {
	case l.Origin.Engine == Engine:
		return ""
	case hasLateDefault(l, i):
		return literal(c.Default[0])
	case isClockKey(l, i):
		return nowSQL
	case c.Fill == wire.FillUUID || uuidKey:
		return "lower(" + uuidHead + " || " + uuidTail + ")"
	case !l.TakesStandIn(i):
		return ""
	case c.Type == wire.TypeUUID:
		return "lower(" + quote(wire.StandInUUID) + " || " + uuidTail + ")"
	case count > 0:
		// Counting on keeps the rows apart, and a random start keeps them from those of earlier days.
		return fmt.Sprintf("1 + coalesce((SELECT max(%s) FROM %s WHERE %[1]s BETWEEN %[3]d AND %d), %[3]d + abs(random() %% %[5]d))",
			ident(c.Name), ident(tableName(l)), lowest, lowest+count-1, count/4)
	}
	return fmt.Sprintf("%s || lower(substr(hex(randomblob(8)), 1, %d))", quote(wire.StandInMark), c.StandInDigits())
}

const nowSQL = "strftime('%Y-%m-%dT%H:%M:%fZ', 'now')"

// hasLateDefault reports whether a column's constant default is left to a trigger. GDAL would take a wall time's for
// UTC. QGIS's form may drop a pick list's, and takes an empty text for none.
func hasLateDefault(l *wire.Layer, i int) bool {
	c := &l.Columns[i]
	if len(c.Default) == 0 || l.Origin.Engine == Engine {
		return false
	}
	return c.Type == wire.TypeWallTime || c.Choices != nil || c.NotNull && c.Default[0] == wire.TextValue("")
}

// isClockKey reports whether a column is the part of a key that says when its row was made. That cannot wait for central.
func isClockKey(l *wire.Layer, i int) bool {
	return l.Columns[i].Clock && l.IsKey(i) && l.Origin.Engine != Engine
}

// asHeldSQL spells a time in UTC as a column of some type holds it.
func (s *triggerSet) asHeldSQL(of wire.Type, utc string) string {
	local := "rtrim(" + utc + ", 'Z')"
	if s.zoned {
		local = toLocalSQL(utc, false)
	}
	switch of {
	case wire.TypeDate:
		return "substr(" + local + ", 1, 10)"
	case wire.TypeWallTime:
		return local
	}
	return utc
}

// addFills adds the triggers that fill the columns which a new row cannot do without.
func (s *triggerSet) addFills() {
	for i, c := range s.layer.Columns {
		if value := fillSQL(s.layer, i); value != "" {
			if isClockKey(s.layer, i) {
				value = s.asHeldSQL(c.Type, value)
			}
			when := "WHEN coalesce(NEW." + ident(c.Name) + ", '') = '' AND " + byEditor
			s.add(fmt.Sprintf("rule_fill%d", i), "AFTER INSERT", when, s.setOwn(ident(c.Name)+" = "+value), store.Intact)
		}
	}
}

// clockCall matches what reads the clock in a default. It matches other strings too, so that they are left alone.
var clockCall = lazy.Regexp(`(?i)'now'\s*,\s*'localtime'|'(?:[^']|'')*'|\bCURRENT_(?:TIMESTAMP|DATE|TIME)\b`)

// atTimeOfEdit has a default read two parameters in place of the clock: the time in UTC, and the local time.
func atTimeOfEdit(sql string) string {
	return clockCall().ReplaceAllStringFunc(sql, func(found string) string {
		switch word := strings.ToLower(strings.Join(strings.Fields(found), "")); word {
		case "'now'":
			return "utc"
		case "'now','localtime'":
			return "local"
		case "current_timestamp":
			return "datetime(utc)"
		case "current_date", "current_time":
			return strings.TrimPrefix(word, "current_") + "(utc)"
		}
		return found
	})
}

// Defaults implements [store.Tx].
func (t *tx) Defaults(l *wire.Layer, column int, times []time.Time) ([]wire.Value, error) {
	tb, err := t.tableOf(l)
	if err != nil {
		return nil, err
	}
	value := cmp.Or(atTimeOfEdit(tb.column(l.Columns[column].Name).defaultSQL), "NULL")
	values := make([]wire.Value, len(times))
	for n, at := range times {
		values[n], err = t.conn.One("SELECT "+value+" FROM (SELECT ? AS utc, ? AS local)",
			text(spelling.Clock(at.UTC())), text(spelling.Clock(at)))
		if err != nil {
			return nil, t.refusal(err)
		}
	}
	return values, nil
}

// rewrites lists the layer's columns that a trigger of the user's may set in a new row.
func (t *tx) rewrites(l *wire.Layer, tb *table) (places []int, err error) {
	setters, err := t.meta.objectsWhere(func(o object) bool {
		return o.kind == "trigger" && o.owner == foldName(tb.name) && !tb.isHousekeeping(o.name) && updatesOnInsert().MatchString(o.sql)
	})
	for i, c := range l.Columns {
		namesIt := func(o object) bool { return strings.Contains(foldName(o.sql), foldName(c.Name)) }
		// Such a trigger finds its row by the number.
		if slices.ContainsFunc(setters, namesIt) && !l.IsNumber(i) {
			places = append(places, i)
		}
	}
	return places, err
}

var updatesOnInsert = lazy.Regexp(`(?is)\bINSERT\s+ON\b.*\bUPDATE\b`)
