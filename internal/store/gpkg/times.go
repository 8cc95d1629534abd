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
		if isTime(l, i) {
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
		minute := "substr(" + saved + ", 1, 16)"
		seconds := fmt.Sprintf("rtrim(substr(%s, 17), 'Z') || CASE WHEN instr(%[1]s, '.') THEN '' ELSE '.000' END", saved)
		shift, since, zoneLetter := "shift", "utc", ""
		when := saved + " GLOB '????-??-??T??:??:??*Z'"
		switch {
		case c.Type == wire.TypeInstant && links(s.layer, i):
			shift, since, zoneLetter = "-shift", "local", " || 'Z'"
			when = fmt.Sprintf("(%s GLOB '????-??-??T??:??:??' OR %[1]s GLOB '????-??-??T??:??:??.???')", saved)
		case c.Type == wire.TypeInstant:
			shift = "CASE WHEN NOT repeated THEN shift END"
		}
		modifier := fmt.Sprintf("(SELECT %s FROM %s WHERE %s <= %s ORDER BY utc DESC LIMIT 1) || ' minutes'",
			shift, zoneTable, since, minute)
		respelt := fmt.Sprintf("strftime('%%Y-%%m-%%dT%%H:%%M', %s, %s) || %s%s", minute, modifier, seconds, zoneLetter)
		body := s.setOwn(name + " = " + respelt)
		// GDAL lets triggers recurse, so one must not fire for a time that stays as it is.
		when = "WHEN " + when + " AND " + byEditor + " AND " + respelt + " IS NOT NULL "
		s.add(fmt.Sprintf("rule_time%d_insert", i), "AFTER INSERT", when, body, store.Intact)
		s.add(fmt.Sprintf("rule_time%d_update", i), "AFTER UPDATE OF "+name, when, body, store.Intact)
	}
}

// zoneTable says, for those triggers, by how many minutes the editors' clocks are ahead of UTC from each moment on.
// SQLite's own local time would be that of whichever program saves the row.
const zoneTable = prefix + "zone"

// The years that the table covers. A time outside them stays as it was saved, and is converted when it is read.
const firstYear, lastYear = 1970, 2100

// keepZone fills the table of the zone, unless it has the right one.
func (t *tx) keepZone() error {
	name := text(t.zone.String())
	rows, err := t.meta.queryIfExists(zoneTable, "SELECT name FROM "+zoneTable+" LIMIT 1")
	if err != nil || rows != nil && rows[0][0] == name {
		return err
	}
	err = t.conn.Exec("CREATE TABLE IF NOT EXISTS " + zoneTable +
		" (utc TEXT PRIMARY KEY, local TEXT, shift INTEGER, repeated BOOLEAN, name TEXT); DELETE FROM " + zoneTable)
	put := func(since time.Time, repeated int64) {
		const layout = "2006-01-02T15:04"
		_, offset := since.Zone()
		err = cmp.Or(err, t.conn.Run("INSERT OR REPLACE INTO "+zoneTable+" VALUES (?, ?, ?, ?, ?)",
			text(since.UTC().Format(layout)), text(since.Format(layout)), num(int64(offset/60)), num(repeated), name))
	}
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
