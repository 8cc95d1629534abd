package postgis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/satchel-sync/satchel/internal/wire"
)

// A check on a key says what central's keys look like, which a stand-in does not. So a unit's checks get an exception.

// mayHoldStandIn reports whether a column of a unit's table is given stand-ins, or refers to one that is.
func mayHoldStandIn(l *wire.Layer, i int, others []*wire.Layer, depth int) bool {
	if l.TakesStandIn(i) || depth == 0 {
		return l.TakesStandIn(i) && l.Columns[i].Fill.OnlyAtCentral()
	}
	return slices.ContainsFunc(l.References, func(r wire.Reference) bool {
		at := slices.Index(r.Columns, i)
		parent := slices.IndexFunc(others, func(other *wire.Layer) bool { return other.ID == r.Layer })
		return at >= 0 && parent >= 0 && mayHoldStandIn(others[parent], r.To[at], others, depth-1)
	})
}

// standInPattern matches the text of any stand-in: a text, a uuid or a number.
const standInPattern = "^(" + wire.StandInMark + "[0-9a-f]+ *$|" + wire.StandInUUID + "|-[0-9]{5,}$)"

// checksOnSQL returns the checks on the column $2 of the table $1, and on its domains. The latter come with their domain.
const checksOnSQL = `WITH RECURSIVE domains(id) AS (
		SELECT atttypid FROM pg_attribute WHERE attrelid = $1::oid AND attname = $2::name
		UNION SELECT typbasetype FROM domains JOIN pg_type y ON y.oid = id AND y.typtype = 'd')
	SELECT CASE WHEN contypid != 0 THEN contypid::regtype::text ELSE '' END, conname::text, pg_get_expr(conbin, conrelid)
	FROM pg_constraint WHERE contype = 'c' AND (contypid IN (SELECT id FROM domains) OR conrelid = $1::oid AND
		(SELECT attnum FROM pg_attribute WHERE attrelid = $1::oid AND attname = $2::name) = ANY (conkey))`

// admitStandIns makes the checks of a unit's table take stand-ins. It leaves those that its role may not change.
func (t definer) admitStandIns(l *wire.Layer, others []*wire.Layer, tb *table) error {
	const deepest = 8
	type constraint struct{ Domain, Name, Condition string }
	for i, c := range tb.synced {
		if !mayHoldStandIn(l, i, others, deepest) {
			continue
		}
		found, err := collect(t.session, pgx.RowToStructByPos[constraint], checksOnSQL, number(tb.oid), text(c.name))
		if err != nil {
			return err
		}
		for _, k := range found {
			alter, value := "ALTER TABLE "+tb.sql(), ident(c.name)
			if k.Domain != "" {
				alter, value = "ALTER DOMAIN "+k.Domain, "VALUE"
			}
			// The exception names its column in a comment of the pattern's, by which it is found again.
			pattern := standInPattern + fmt.Sprintf("(?#%x)", value)
			if strings.Contains(k.Condition, pattern) {
				continue
			}
			const replace = "BEGIN %s DROP CONSTRAINT %s; " +
				"%[1]s ADD CONSTRAINT %[2]s CHECK (%s OR coalesce(%s::text ~ %s, false)) NOT VALID; END"
			block := fmt.Sprintf(replace, alter, ident(k.Name), k.Condition, value, quote(pattern))
			if _, err := t.try("DO " + quote(block)); err != nil {
				return err
			}
		}
	}
	return nil
}
