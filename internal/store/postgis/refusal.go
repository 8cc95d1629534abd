package postgis

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// failures are the classes of error that say nothing about a row: the
// connection, the transaction, resources, the operator, the system.
var failures = []string{"08", "25", "40", "53", "57", "58", "F0"}

var copyColumn = lazy.Regexp(`(?m)^COPY .*?, line \d+, column (.*?): `)

// refusal turns the database's objection to a statement into a [*store.RefusedError].
// It returns any other error, such as a lost connection, as it is.
func (s *session) refusal(err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || s.contended != nil || s.conn.IsClosed() {
		return err
	}
	if slices.Contains(failures, e.Code[:2]) || e.Code == dataCorrupted || e.Code == indexCorrupted {
		return err
	}
	if m := copyColumn().FindStringSubmatch(e.Where); m != nil {
		return misfit(m[1], e.Message)
	}
	return &store.RefusedError{Reason: message(err)}
}

// unreadable turns the database's objection to reading a table into a [*store.UnfitError]. The caller must roll back.
func (s *session) unreadable(err error) error {
	if refused, ok := errors.AsType[*store.RefusedError](s.refusal(err)); ok {
		return &store.UnfitError{Reason: "it cannot be read (" + refused.Reason + "); mend that"}
	}
	return err
}

// objection is why the database has refused a statement.
type objection struct{ reason, code string }

// isDuplicate reports whether what the statement makes is there already.
func (o *objection) isDuplicate() bool {
	return slices.Contains([]string{duplicateSchema, duplicateColumn, duplicateObject, duplicateTable, secondPrimaryKey}, o.code)
}

// try runs a statement that the database may refuse, and returns its objection, or nil.
func (t *tx) try(sql string) (*objection, error) {
	var failure error
	err := t.Savepoint(func() error {
		_, failure = t.exec(sql)
		return t.refusal(failure)
	})
	if r, ok := errors.AsType[*store.RefusedError](err); ok {
		return &objection{reason: r.Reason, code: code(failure)}, nil
	}
	return nil, err
}

// message leaves out the server's detail, which can quote a whole row.
func message(err error) string {
	e, _ := errors.AsType[*pgconn.PgError](err)
	if e.Code == uniqueViolation || e.Code == foreignKeyViolation {
		return fmt.Sprintf("%s (%.200s)", e.Message, strings.TrimSuffix(e.Detail, "."))
	}
	return e.Message
}
