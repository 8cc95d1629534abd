// Package postgis is the store for PostgreSQL 14 and later, with or without
// PostGIS. It relies on nothing in the session, so it works behind a pooler.
package postgis

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel-sync/satchel/internal/store"
)

// Engine is this store's name in a layer's origin.
const Engine = "postgis"

const (
	// lockWait is how long satchel queues for a layer. Editors queue behind it
	// meanwhile, so it soon rolls back, and tries again until giveUpAfter has passed.
	lockWait    = "2s"
	giveUpAfter = time.Minute
	// tellAfter is when it says what it waits for.
	tellAfter = 3 * time.Second
	// The pause between tries starts at firstPause and doubles up to longestPause. Chance makes it up to twice as long.
	firstPause   = 20 * time.Millisecond
	longestPause = time.Second
	// maxNextWait is the longest that a write which holds one layer queues for the next. It is below the
	// second after which the server checks a waiting editor for a deadlock.
	maxNextWait = 300 * time.Millisecond
	// otherRunWait is how long it waits for another satchel on the same database.
	otherRunWait = "10min"
)

// IsURL reports whether a database's name is meant for this store.
func IsURL(database string) bool {
	scheme, _, ok := strings.Cut(database, "://")
	return ok && (strings.EqualFold(scheme, "postgres") || strings.EqualFold(scheme, "postgresql"))
}

// Redact returns a URL without its password or parameters, which can hold one.
func Redact(database string) string {
	u, err := url.Parse(database)
	if err != nil {
		return "the PostgreSQL database"
	}
	u.RawQuery, u.Fragment = "", ""
	if u.User != nil {
		u.User = url.User(u.User.Username())
	}
	return u.String()
}

// Store is a connection to one database.
type Store struct {
	name   string
	config *pgconn.Config
	conn   *pgconn.PgConn
	// prepared names the statements that the connection has prepared, by their SQL. It is nil behind a pooler.
	prepared map[string]string
	// busy lists the tables that a write has failed to lock, the latest first.
	busy []string
	// listed is the layers' tables as the last transaction found them, which spares the next a query.
	listed []string
}

// Open connects. The PG* variables and the password file fill in what the URL leaves out.
func Open(database string) (*Store, error) {
	config, err := parseURL(database)
	if err != nil {
		return nil, err
	}
	s := &Store{name: Redact(database), config: config}
	if err := s.connect(context.Background()); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) connect(ctx context.Context) (err error) {
	s.conn, err = pgconn.ConnectConfig(ctx, s.config)
	if err != nil {
		return fmt.Errorf("cannot reach %s: %w; check the address, the role and its password", s.name, err)
	}
	// A pooler greets a client with a process id of its own making.
	s.prepared = nil
	found, err := s.conn.Exec(ctx, fmt.Sprint("SELECT WHERE pg_catalog.pg_backend_pid() = ", s.conn.PID())).ReadAll()
	if err == nil && found[0].CommandTag.RowsAffected() == 1 {
		s.prepared = map[string]string{}
	}
	return nil
}

// Close implements [store.Store].
func (s *Store) Close() error {
	if s.conn == nil {
		return nil
	}
	return s.conn.Close(context.Background())
}

// Do implements [store.Store]. It starts again after a deadlock or a lock timeout.
func (s *Store) Do(ctx context.Context, a store.Access, fn func(store.Tx) error) error {
	giveUp := time.Now().Add(giveUpAfter)
	// A third either side of one and a half pauses is from one to two pauses.
	pauses := &backoff.ExponentialBackOff{
		InitialInterval:     firstPause * 3 / 2,
		MaxInterval:         longestPause * 3 / 2,
		Multiplier:          2,
		RandomizationFactor: 1.0 / 3,
	}
	nextWait := firstPause
	reach, known := store.Touches(ctx)
	locks := &locking{all: !known, wanted: slices.Clone(reach.Likely), possible: reach.Possible}
	var again bool
	_, err := backoff.Retry(ctx, func() (_ struct{}, err error) {
		again, err = s.attempt(ctx, a, fn, nextWait, giveUp, locks)
		nextWait = min(2*nextWait, maxNextWait)
		if err != nil && !again {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	if again {
		// The context ended during a pause. Retry gives its cause, and callers expect its error.
		return ctx.Err()
	}
	return err
}

// attempt runs the transaction once, and reports whether it met another's locks and should be tried again.
func (s *Store) attempt(
	ctx context.Context, a store.Access, fn func(store.Tx) error, nextWait time.Duration, giveUp time.Time, locks *locking,
) (again bool, err error) {
	// A connection that sat idle between runs may have been dropped.
	if s.conn == nil || s.conn.Ping(ctx) != nil {
		if err := s.connect(ctx); err != nil {
			return false, err
		}
	}
	t := s.newTx(ctx, a.Level, nextWait, locks)
	blocked, err := locks.stillBlocked(t.session)
	if blocked {
		t.contended = locks.obstacle()
		err = t.contended
	} else if err == nil {
		locks.missed = ""
		err = t.run(a, fn)
	}
	s.busy = t.busy
	s.listed = t.listed
	const idle = 'I' // the status of a connection that is in no transaction
	if !s.conn.IsClosed() && s.conn.TxStatus() != idle {
		_ = s.conn.Exec(context.WithoutCancel(ctx), "ROLLBACK").Close() // if it fails the connection is gone, which undoes it too
	}
	if c := code(t.contended); c == serializationFailure || c == lockNotAvailable && t.locked != nil && locks.missed == "" {
		locks.all = true // an editor has a row that a trigger or a foreign key needs
	}
	if code(t.contended) == lockNotAvailable && locks.missed != "" {
		locks.blockers, _ = t.blockersOf(locks.missed) // without them, the next try queues again
	}
	if blocked && !locks.told && time.Until(giveUp) < giveUpAfter-tellAfter {
		locks.told = true
		slog.WarnContext(ctx, "waiting up to a minute for an editor to save or cancel", "because", t.contended)
	}
	switch {
	case err == nil:
		return false, nil
	case ctx.Err() != nil:
		return false, ctx.Err()
	case s.conn.IsClosed():
		return false, fmt.Errorf("the connection to %s was lost (%w); "+
			"the step under way took effect wholly or not at all, so run this again", s.name, err)
	case t.contended == nil:
		return false, err
	case time.Now().After(giveUp) && !errors.Is(t.contended, errWiden):
		return false, fmt.Errorf("another transaction keeps a layer of %s locked (%w); "+
			"nothing was changed; let it finish, and run this again", s.name, t.contended)
	}
	return true, err
}
