package postgis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

var randomUUID = lazy.Regexp(`^\(*(\S+\.)?(gen_random_uuid|uuid_generate_v4|uuidv4)\(\)(\)|::[a-z ]+)*$`)

// describeFills says of each column what would fill it in a new row. An editor at a unit may leave those empty.
func (cat catalog) describeFills(tb *table, d *store.Description) error {
	if tb.view {
		return nil
	}
	set, err := cat.setByTriggers(tb)
	if err != nil {
		return err
	}
	l := &d.Layer
	// A trigger's key is not to be overruled by a number from a block.
	l.Numbered = l.Numbered && !slices.Contains(set.named, tb.synced[l.Key[0]].name)
	for i, c := range tb.synced {
		out := &l.Columns[i]
		refers := slices.ContainsFunc(d.Foreign, func(k store.ForeignKey) bool { return slices.Contains(k.Columns, c.name) })
		ownKey := len(l.Key) == 1 && l.IsKey(i) && !refers
		switch computed := c.defaultSQL != "" && out.Default == nil; {
		case randomUUID().MatchString(c.defaultSQL):
			out.Fill = wire.FillUUID
		case c.sequence != "" || computed && (c.ownDefault || strings.Contains(c.defaultSQL, "nextval(")):
			out.Fill = wire.FillCentral
		case computed:
			out.Fill = wire.FillDefault
			out.Clock = justTheClock().MatchString(atTimeOfEdit(c.defaultSQL)) &&
				slices.Contains([]wire.Type{wire.TypeDate, wire.TypeInstant, wire.TypeWallTime}, c.kind)
		case slices.Contains(set.named, c.name) || set.any && !l.IsKey(i):
			out.Fill = wire.FillTrigger
		case ownKey && c.kind == wire.TypeUUID:
			out.Fill = wire.FillUUID
		case ownKey && c.isInteger():
			out.Fill = wire.FillNext
		}
		out.NotNull = out.NotNull && out.Fill == ""
	}
	return nil
}

// assigned says which columns the triggers of a table may set in a new row.
type assigned struct {
	// named lists those that a trigger is seen to set, and any says that one may set others too.
	named []string
	any   bool
}

// These read a function in PL/pgSQL.
var (
	sqlComment = lazy.Regexp(`(?s)--[^\n]*|/\*.*?\*/`)
	assignment = lazy.Regexp(`(?i)(?:;|\bBEGIN|\bTHEN|\bELSE|\bLOOP)\s*(NEW(?:\.(?:"[^"]+"|[\pL\pN_]+))?)\s*:?=`)
	intoClause = lazy.Regexp(`(?i)\bINTO\s+(?:STRICT\s+)?((?:(?:"[^"]+"|[\pL\pN_.])+(?:\s*,\s*)?)+)`)
	returned   = lazy.Regexp(`(?i)\bRETURN\s+(\w+)`)
)

// setByTriggers reads the user's triggers that run before a row is inserted.
func (cat catalog) setByTriggers(tb *table) (set assigned, err error) {
	// The bits of the type stand for ROW, BEFORE and INSERT.
	const query = `SELECT l.lanname = 'plpgsql', f.prosrc, g.tgargs FROM pg_trigger g
		JOIN pg_proc f ON f.oid = g.tgfoid JOIN pg_language l ON l.oid = f.prolang
		WHERE g.tgrelid = $1::oid AND g.tgtype & 7 = 7 AND g.tgenabled IN ('O', 'A') AND g.tgname NOT LIKE 'satchel\_%'`
	type function struct {
		Readable  bool
		Source    string
		Arguments []byte
	}
	functions, err := collect(cat.session, pgx.RowToStructByPos[function], query, number(tb.oid))
	for _, f := range functions {
		given := slices.DeleteFunc(strings.Split(string(f.Arguments), "\x00"), func(name string) bool { return tb.column(name) == nil })
		set.named = append(set.named, given...)
		if f.Readable {
			set.read(sqlComment().ReplaceAllString(f.Source, " "))
		} else if len(given) == 0 {
			set.any = true
		}
	}
	return set, err
}

// read adds what a function in PL/pgSQL sets.
func (set *assigned) read(source string) {
	var targets []string
	for _, m := range assignment().FindAllStringSubmatch(source, -1) {
		targets = append(targets, m[1])
	}
	for _, m := range intoClause().FindAllStringSubmatch(source, -1) {
		targets = append(targets, strings.Split(m[1], ",")...)
	}
	for _, target := range targets {
		record, field, _ := strings.Cut(strings.TrimSpace(target), ".")
		switch {
		case !strings.EqualFold(record, "NEW"):
		case field == "":
			set.any = true
		case field[0] == '"':
			set.named = append(set.named, strings.Trim(field, `"`))
		default:
			set.named = append(set.named, strings.ToLower(field))
		}
	}
	for _, m := range returned().FindAllStringSubmatch(source, -1) {
		set.any = set.any || !slices.Contains([]string{"NEW", "OLD", "NULL"}, strings.ToUpper(m[1]))
	}
}

// rewrites lists the layer's columns whose values in a new row satchel cannot foretell.
func (set assigned) rewrites(tb *table) (places []int) {
	for i, c := range tb.synced {
		if set.any || slices.Contains(set.named, c.name) || !c.plain || c.kind == wire.TypeDecimal {
			places = append(places, i)
		}
	}
	return places
}

// unitDefault returns the default that stands for a column's Fill in a unit's table, or "".
func unitDefault(l *wire.Layer, i int) string {
	c := &l.Columns[i]
	lowest, count := c.StandInRange()
	leftToCentral := c.Fill.OnlyAtCentral() || c.Fill != "" && l.Origin.Engine != Engine
	switch {
	case c.Fill == wire.FillUUID:
		return "gen_random_uuid()"
	case !leftToCentral || !l.TakesStandIn(i):
		return ""
	case c.Type == wire.TypeUUID:
		return fmt.Sprintf("overlay(gen_random_uuid()::text PLACING %s FROM 1)::uuid", quote(wire.StandInUUID))
	case count > 0:
		// The clock tells the rows of one statement apart, which chance would not in a small range.
		return fmt.Sprintf("%d + (extract(epoch FROM clock_timestamp()) * 1000000)::bigint %% %d", lowest, count)
	}
	return fmt.Sprintf("%s || left(md5(gen_random_uuid()::text), %d)", quote(wire.StandInMark), c.StandInDigits())
}

// clockCall matches what reads the clock in a default. It matches strings and quoted names too, so that they are left alone.
var clockCall = lazy.Regexp(`'now'::text|'(?:[^']|'')*'|"[^"]*"|[\w.]*\(\)|` +
	`\b(CURRENT_TIMESTAMP|CURRENT_DATE|CURRENT_TIME|LOCALTIMESTAMP|LOCALTIME)\b(\(\d\))?`)

// justTheClock matches a default that only reads the clock, once [atTimeOfEdit] has respelt it.
var justTheClock = lazy.Regexp(`^\(*satchel_time(\)|::[a-z ]+|\(\d\))*$`)

var clockTypes = map[string]string{
	"CURRENT_TIMESTAMP": "timestamptz", "CURRENT_DATE": "date", "CURRENT_TIME": "timetz",
	"LOCALTIMESTAMP": "timestamp", "LOCALTIME": "time",
}

// atTimeOfEdit has a default read satchel_time in place of the clock.
func atTimeOfEdit(sql string) string {
	return clockCall().ReplaceAllStringFunc(sql, func(found string) string {
		switch found {
		case "now()", "transaction_timestamp()", "statement_timestamp()", "clock_timestamp()", "'now'::text":
			return "satchel_time"
		}
		if m := clockCall().FindStringSubmatch(found); m[1] != "" {
			return "(satchel_time::" + clockTypes[m[1]] + m[2] + ")"
		}
		return found
	})
}

// Defaults implements [store.Tx].
func (t *tx) Defaults(l *wire.Layer, column int, times []time.Time) (values []wire.Value, err error) {
	tb, err := t.tableOf(l)
	if err != nil {
		return nil, err
	}
	c := tb.synced[column]
	value := "NULL"
	switch {
	case l.Columns[column].Fill == wire.FillNext:
		value = fmt.Sprintf("(SELECT greatest(max(%s), 0) FROM %s) + satchel_place", ident(c.name), tb.sql())
	case c.defaultSQL != "":
		value = atTimeOfEdit(c.defaultSQL)
	case c.sequence != "":
		value = "nextval(" + quote(c.sequence) + ")"
	}
	if c.sequence != "" {
		// Another role's sequence is drawn from all the same, since the row needs its value.
		if _, err := t.mayMove(c.sequence); err != nil {
			return nil, err
		}
	}
	query := "SELECT " + c.selected("("+value+")::"+c.base) +
		" FROM unnest($1) WITH ORDINALITY AS edits(satchel_time, satchel_place) ORDER BY satchel_place"
	var buffer []byte
	var unreadable error
	read := func() error {
		_, err := t.each(query, []param{newParam(pgtype.TimestamptzArrayOID, times)}, []int16{c.resultFormat()}, func(r rawRow) {
			v, err := c.value(r[0], c.usualSRID(l, column), &buffer)
			values = append(values, v)
			unreadable = cmp.Or(unreadable, err)
		})
		return cmp.Or(err, unreadable)
	}
	err = t.Savepoint(func() error { return t.refusal(t.withSetting("TimeZone", times[0].Location().String(), read)) })
	return values, err
}
