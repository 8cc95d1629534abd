package gpkg

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/system/zone"
	"github.com/satchel-sync/satchel/internal/wire"
)

// QGIS shows the digits of a time, whatever its zone. Version 3.22 saves what was typed with no zone. Version 3.44
// converts it to UTC if the old value had no zone, and otherwise only appends a Z. So a time from PostgreSQL is kept as
// the editors' clocks show it, with no zone, and a trigger brings what is saved in UTC back to that form at once.

// isTime reports whether a column holds times that PostgreSQL has defined.
func isTime(l *wire.Layer, i int) bool {
	c := &l.Columns[i]
	if c.Type != wire.TypeInstant && c.Type != wire.TypeWallTime {
		return false
	}
	defined := cmp.Or(l.Origin.Engine, c.Engine)
	return defined != "" && defined != Engine
}

func hasTimes(l *wire.Layer) bool {
	for i := range l.Columns {
		if isTime(l, i) || isClockKey(l, i) {
			return true
		}
	}
	return false
}

// showsLocalTime reports whether a column's times are converted as they are read and written. Those that identify
// rows are not, since a row must be found again by the very text that was read.
func showsLocalTime(l *wire.Layer, i int) bool { return isTime(l, i) && !links(l, i) }

func localColumns(l *wire.Layer) (places []int) {
	for i := range l.Columns {
		if showsLocalTime(l, i) {
			places = append(places, i)
		}
	}
	return places
}

var finerThanMilliseconds = lazy.Regexp(`(:\d\d\.\d{3})\d+`)

// toMilliseconds cuts a time to what the standard has room for, unless its column tells rows apart. The base keeps the rest.
func toMilliseconds(l *wire.Layer, column int, time string) string {
	isUnique := func(x wire.Index) bool { return x.Unique && slices.Contains(x.Columns, column) }
	if l.IsKey(column) || slices.ContainsFunc(l.Indexes, isUnique) {
		return time
	}
	return finerThanMilliseconds().ReplaceAllString(time, "$1")
}

// localTime returns what a table holds for a time that travels as s.
func localTime(of wire.Type, s string, here *time.Location) string {
	t, ok := spelling.Time(s)
	switch {
	case !ok || here == time.UTC:
		return s
	case of == wire.TypeWallTime:
		return spelling.Clock(t)
	}
	local := t.In(here)
	// The first of the two hours that have the same digits stays in UTC, since those digits are read as the second.
	if !zone.Instant(local, here).Equal(t) || local.Year() < 1 || local.Year() > 9999 {
		return spelling.Clock(t.UTC()) + "Z"
	}
	return spelling.Clock(local)
}

// wireTime returns how a time travels that a table holds as s.
func wireTime(of wire.Type, s string, here *time.Location) string {
	t, ok := spelling.Time(s)
	switch {
	case ok && of == wire.TypeWallTime && spelling.InUTC(s):
		return spelling.Clock(t.In(here))
	case ok && of == wire.TypeInstant && !spelling.HasZone(s):
		return spelling.Clock(zone.Instant(t, here).UTC()) + "Z"
	}
	return s
}

// isSkipped reports whether a wall time is in the hour that the clocks skip. A form shows it as NULL, and saves that.
func isSkipped(c *wire.Column, v wire.Value, here *time.Location) bool {
	if c.Type != wire.TypeWallTime {
		return false
	}
	t, ok := spelling.Time(v.Data)
	return ok && spelling.Clock(zone.Instant(t, here)) != spelling.Clock(t)
}

// addTimes adds the triggers that respell the times which editors save.
func (s *triggerSet) addTimes() {
	for i, c := range s.layer.Columns {
		if !isTime(s.layer, i) {
			continue
		}
		name := ident(c.Name)
		saved := "NEW." + name
		when, respelt := inUTCSQL(saved), toLocalSQL(saved, c.Type == wire.TypeInstant)
		if c.Type == wire.TypeInstant && links(s.layer, i) {
			when = fmt.Sprintf("(%s GLOB '????-??-??T??:??:??' OR %[1]s GLOB '????-??-??T??:??:??.???')", saved)
			respelt = shiftedSQL(saved, "-shift", "local") + " || 'Z'"
		}
		body := s.setOwn(name + " = " + respelt)
		// GDAL lets triggers recurse, so one must not fire for a time that stays as it is.
		when = "WHEN " + when + " AND " + byEditor + " AND " + respelt + " IS NOT NULL "
		s.add(fmt.Sprintf("rule_time%d_insert", i), "AFTER INSERT", when, body, store.Intact)
		s.add(fmt.Sprintf("rule_time%d_update", i), "AFTER UPDATE OF "+name, when, body, store.Intact)
		if c.Type == wire.TypeInstant && !s.layer.Refers(i) {
			s.addRetyped(i)
		}
	}
}

// addRetyped refuses new digits in a time that is held in UTC. Nothing tells whether their editor meant UTC.
func (s *triggerSet) addRetyped(i int) {
	c := &s.layer.Columns[i]
	old, saved := "OLD."+ident(c.Name), "NEW."+ident(c.Name)
	remedy := "clear it, save, and type it again"
	if s.layer.IsKey(i) || c.NotNull {
		remedy = "add a new feature with the right time, and delete this one"
	}
	when := fmt.Sprintf("WHEN %s AND %s AND substr(%s, 1, 19) != substr(%s, 1, 19) AND %s ",
		inUTCSQL(old), inUTCSQL(saved), old, saved, byEditor)
	message := fmt.Sprintf("This feature's %s is shown in UTC, so a time typed over it could be in either zone; %s", c.Name, remedy)
	body := "SELECT RAISE(ABORT, " + quote(message) + ");"
	s.add(fmt.Sprintf("rule_time%d_retyped", i), "BEFORE UPDATE OF "+ident(c.Name), when, body, store.Intact)
}

func inUTCSQL(value string) string { return value + " GLOB '????-??-??T??:??:??*Z'" }

// toLocalSQL gives a time in UTC as the editors' clocks show it. If exact is set, it gives NULL where those digits
// would be read back as another time.
func toLocalSQL(value string, exact bool) string {
	if exact {
		return shiftedSQL(value, "CASE WHEN NOT inexact THEN shift END", "utc")
	}
	return shiftedSQL(value, "shift", "utc")
}

// shiftedSQL moves a time by some minutes, which it reads from the zone's last row whose column since is not later.
func shiftedSQL(value, minutes, since string) string {
	minute := "substr(" + value + ", 1, 16)"
	seconds := fmt.Sprintf("rtrim(substr(%s, 17), 'Z') || CASE WHEN instr(%[1]s, '.') THEN '' ELSE '.000' END", value)
	modifier := fmt.Sprintf("(SELECT %s FROM %s WHERE %s <= %s ORDER BY utc DESC LIMIT 1) || ' minutes'", minutes, zoneTable, since, minute)
	return fmt.Sprintf("strftime('%%Y-%%m-%%dT%%H:%%M', %s, %s) || %s", minute, modifier, seconds)
}

// shownSQL gives a value of a row that is being saved, with a time as the editors' clocks show it.
func (s *triggerSet) shownSQL(i int) string {
	saved := "NEW." + columnSQL(s.layer, i)
	if !s.zoned || !isTime(s.layer, i) {
		return saved
	}
	return fmt.Sprintf("coalesce(CASE WHEN %s THEN %s END, %s)", inUTCSQL(saved), toLocalSQL(saved, false), saved)
}

// zoneTable says, for those triggers, by how many minutes the editors' clocks are ahead of UTC from each moment on.
// SQLite's own local time would be that of whichever program saves the row.
const zoneTable = prefix + "zone"

// The years in which the table follows the zone. Qt 5, and so QGIS, takes all earlier times for standard time.
const firstYear, lastYear = 1970, 2100

// keepZone fills the table of the zone, unless it has the right one.
func (t *tx) keepZone() error {
	name := text(t.zone.String())
	rows, err := t.meta.queryIfExists(zoneTable, "SELECT name FROM "+zoneTable+" LIMIT 1")
	if err != nil || rows != nil && rows[0][0] == name {
		return err
	}
	err = t.conn.Exec("CREATE TABLE IF NOT EXISTS " + zoneTable +
		" (utc TEXT PRIMARY KEY, local TEXT, shift INTEGER, inexact BOOLEAN, name TEXT); DELETE FROM " + zoneTable)
	put := func(since time.Time, inexact int64) {
		const layout = "2006-01-02T15:04"
		_, offset := since.Zone()
		err = cmp.Or(err, t.conn.Run("INSERT OR REPLACE INTO "+zoneTable+" VALUES (?, ?, ?, ?, ?)",
			text(since.UTC().Format(layout)), text(since.Format(layout)), num(int64(offset/60)), num(inexact), name))
	}
	put(time.Date(1, 1, 2, 0, 0, 0, 0, standardTime(t.zone)), 1)
	for since := time.Date(firstYear, 1, 1, 0, 0, 0, 0, t.zone); !since.IsZero() && since.Year() < lastYear; {
		put(since, 0)
		_, end := since.ZoneBounds()
		// Past its list of changes, Go ends a leap year's last stretch a day early, and then says so again.
		if !end.IsZero() && !end.After(since) {
			end = since.Add(24 * time.Hour)
		}
		_, before := since.Zone()
		if _, after := end.Zone(); !end.IsZero() && after < before {
			put(end.Add(time.Duration(after-before)*time.Second), 1)
		}
		since = end
	}
	return cmp.Or(err, t.meta.registerOwn(zoneTable))
}

// standardTime returns a zone as it is in its winter, once all its known changes are past.
func standardTime(here *time.Location) *time.Location {
	_, january := time.Date(lastYear, time.January, 1, 0, 0, 0, 0, here).Zone()
	_, july := time.Date(lastYear, time.July, 1, 0, 0, 0, 0, here).Zone()
	return time.FixedZone("", min(january, july))
}

// Respell implements [store.Tx].
func (t *tx) Respell(l *wire.Layer, from *time.Location) error {
	places := localColumns(l)
	if places == nil {
		return nil
	}
	tb, err := t.fitTable(l)
	if err != nil || tb.view {
		return err
	}
	names := make([]string, len(places))
	for n, i := range places {
		names[n] = ident(l.Columns[i].Name)
	}
	key := store.Join(l.Key, ", ", func(_, i int) string { return columnSQL(l, i) })
	query := fmt.Sprintf("SELECT _rowid_, (%s) IN (SELECT %s FROM %s WHERE layer = %d), %s FROM %s WHERE _rowid_ >= ? ORDER BY 1 LIMIT %d",
		key, strings.Join(keyColumns(len(l.Key)), ", "), notesTable, l.ID, strings.Join(names, ", "), ident(tb.name), store.BatchRows)
	update := fmt.Sprintf("UPDATE %s SET (%s) = (%s) WHERE _rowid_ = ?",
		ident(tb.name), strings.Join(names, ", "), placeholders(len(names)))
	return t.withoutTriggers(tb, func() error {
		for next := int64(math.MinInt64); ; {
			rows, err := t.conn.All(query, num(next))
			for _, r := range rows {
				rowid, edited, had := r[0], r[1].Num == 1, r[2:]
				respelt := slices.Clone(had)
				for n, i := range places {
					respelt[n].Data = t.respelt(l.Columns[i].Type, had[n].Data, from, edited)
				}
				if !slices.Equal(respelt, had) {
					err = cmp.Or(err, t.conn.Run(update, append(respelt, rowid)...))
				}
				next = store.After(rowid.Num)
			}
			if err != nil || len(rows) < store.BatchRows {
				return err
			}
		}
	})
}

// respelt returns a time that was held for editors in the zone from, as it is to be held now. edited says that its row
// has an unsealed edit. That was made in the present zone.
func (t *tx) respelt(of wire.Type, s string, from *time.Location, edited bool) string {
	if edited {
		from = t.zone
	}
	return localTime(of, wireTime(of, s, from), t.zone)
}
