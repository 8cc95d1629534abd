package postgis

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

var (
	madeDomain = lazy.Regexp(`^CREATE DOMAIN ((?:"[^"]*"|[^" ])+) AS `)
	// checkStart matches strings and quoted names too, so that they are passed over.
	checkStart = lazy.Regexp(`'[^']*'|"[^"]*"| CHECK \(`)
)

// conformDomains gives the domains of a unit's table the checks that central's have now.
func (t definer) conformDomains(l *wire.Layer) error {
	for _, create := range l.Origin.Create {
		m := madeDomain().FindStringSubmatch(create)
		if m == nil {
			continue
		}
		type constraint struct{ Name, Definition string }
		const query = `SELECT conname::text, replace(pg_get_constraintdef(oid), ') NOT VALID', ')') FROM pg_constraint
			WHERE contypid = to_regtype($1) AND contype = 'c'`
		present, err := collect(t.session, pgx.RowToStructByPos[constraint], query, text(m[1]))
		if err != nil {
			return err
		}
		var changes []string
		wanted := checksIn(create)
		for _, k := range present {
			if at := slices.Index(wanted, k.Definition); at >= 0 {
				wanted = slices.Delete(wanted, at, at+1)
			} else {
				changes = append(changes, "DROP CONSTRAINT "+ident(k.Name))
			}
		}
		for _, check := range wanted {
			// Rows that break it are for central to judge.
			changes = append(changes, "ADD "+check+" NOT VALID")
		}
		for _, change := range changes {
			if _, err := t.define(l, "ALTER DOMAIN "+m[1]+" "+change); err != nil {
				return err
			}
		}
	}
	return nil
}

// checksIn returns the CHECK clauses of a domain's definition.
func checksIn(create string) (checks []string) {
	for _, at := range slices.Backward(checkStart().FindAllStringIndex(create, -1)) {
		if create[at[0]] == ' ' {
			checks = append(checks, strings.TrimSpace(create[at[0]:]))
			create = create[:at[0]]
		}
	}
	return checks
}
