package postgis

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel-sync/satchel/internal/store"
)

// failures are the classes of error that say nothing about a row: the
// connection, the transaction, resources, the operator, the system.
var failures = []string{"08", "25", "40", "53", "57", "58", "F0"}

var copyColumn = regexp.MustCompile(`(?m)^COPY .*?, line \d+, column (.*?): `)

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
	if m := copyColumn.FindStringSubmatch(e.Where); m != nil {
		return misfit(m[1], e.Message)
	}
	return &store.RefusedError{Reason: message(err)}
}

// message leaves out the server's detail, which can quote a whole row.
func message(err error) string {
	e, _ := errors.AsType[*pgconn.PgError](err)
	if e.Code == uniqueViolation || e.Code == foreignKeyViolation {
		return fmt.Sprintf("%s (%.200s)", e.Message, strings.TrimSuffix(e.Detail, "."))
	}
	return e.Message
}
