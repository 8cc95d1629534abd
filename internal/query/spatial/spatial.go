// Package spatial runs one read-only query, in SQLite's dialect with spatial functions, over a throw-away copy of its
// inputs. The SQL can reach nothing but that copy.
//
// A caller takes these steps:
//  1. [Open] checks the SQL, and asks for the definition of each table that it names.
//  2. [Input.Add] copies the rows in.
//  3. [Session.Run] gives the result, and [Input.Needed] the rows on which that depends.
package spatial

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/rtree"

	"github.com/satchel-sync/satchel/internal/store/lite"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// The limits on a query. Those on its text and its result are in package wire, and those on shapes in overlay.go.
const (
	// MaxTime is how long the SQL may run, once its inputs are copied.
	MaxTime = 20 * time.Second
	// maxMemory is what SQLite may use. It sorts and groups on disk.
	maxMemory = 128 << 20
	// maxTables bounds the tables that one query names.
	maxTables = 64
)

// Refusal is the error for a query that cannot be answered, however often it is tried.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Config is what a query takes from its node.
type Config struct {
	// Dir is a folder for the copy.
	Dir string
	// Area is what my_area() gives, or nil.
	Area *wire.Area
	// Now is when and where the query was asked. Its zone is that of the times in it.
	Now time.Time
	// Time, unless it is 0, takes the place of [MaxTime].
	Time time.Duration
	// Find returns the table that the SQL means by a name, or a [Refusal].
	Find func(name string) (*wire.Sheet, error)
}

// Session is one query, with the copy of its inputs.
type Session struct {
	// Inputs are the tables that the SQL names.
	Inputs []*Input
	// Volatile says that the SQL may give another result each time, as when it draws random numbers.
	Volatile bool

	config Config
	conn   *lite.Conn
	path   string
	// sql is the query as it is run, and names are those of its columns.
	sql   string
	names []string
	// forbidden is why the authorizer has stopped the SQL.
	forbidden error
	// notATime is a text that the SQL has compared with a time, and that is none.
	notATime *string
	// oddTimes holds such texts that the inputs have, as "infinity". They are no mistake of the query's.
	oddTimes map[string]bool
	// timeKeys remembers the latest results of [Session.timeKey], since a scan compares each row with the same text.
	timeKeys map[string]string
	shapes   *shapes
	index    *index
	// running is closed when a run has ended. A function that cannot be interrupted may keep it going past its time.
	running chan struct{}
}

var volatile = lazy.Regexp(
	`(?i)\brandom(?:blob)?\s*\(|\b(?:date|time|datetime|julianday|unixepoch)\s*\(\s*\)`)

// Open checks a query. The caller must close the session, unless there is an error.
func Open(sql string, config Config) (_ *Session, err error) {
	if len(sql) > wire.MaxSQL {
		return nil, refuse("the SQL is longer than the limit of %d KiB; put long lists into a table", wire.MaxSQL>>10)
	}
	file, err := os.CreateTemp(config.Dir, "query-*")
	if err != nil {
		return nil, err
	}
	s := &Session{config: config, path: file.Name(), Volatile: volatile().MatchString(sql)}
	s.oddTimes, s.timeKeys = map[string]bool{}, map[string]string{}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if err := errors.Join(file.Close(), s.connect()); err != nil {
		return nil, err
	}
	return s, s.prepare(sql)
}

func (s *Session) connect() error {
	conn, err := sqlite3.OpenContext(sqlite3.WithMaxMemory(context.Background(), maxMemory), s.path)
	if err != nil {
		return err
	}
	s.conn = lite.Wrap(conn)
	s.shapes = newShapes(s.config.Area)
	s.index = &index{session: s, probes: map[int32]int{}}
	conn.Limit(sqlite3.LIMIT_ATTACHED, 0)
	conn.Limit(sqlite3.LIMIT_LENGTH, wire.MaxRow+1<<20)
	// A mistyped name in double quotes would otherwise be taken for a text.
	_, err = conn.Config(sqlite3.DBCONFIG_DQS_DML, false)
	err = errors.Join(err, rtree.Register(conn), s.shapes.register(conn), s.index.register(), s.registerTouch())
	err = errors.Join(err, s.conn.CreateCollation(timeCollation, s.compareTimes), s.registerConversions())
	if err != nil {
		return err
	}
	// One transaction that never commits: small inputs never reach the disk.
	return conn.Exec(`PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -8192; PRAGMA temp_store = FILE;
		PRAGMA trusted_schema = ON; BEGIN; CREATE VIRTUAL TABLE satchel_tree USING rtree(id, x0, x1, y0, y1); ANALYZE sqlite_schema`)
}

// Close deletes the copy.
func (s *Session) Close() {
	clean := func() {
		if s.conn != nil {
			_ = s.conn.Close() // nothing in it is to be kept
		}
		_ = os.Remove(s.path) // the folder is swept
	}
	if s.running == nil {
		clean()
		return
	}
	select {
	case <-s.running:
		clean()
		return
	default:
	}
	go func() {
		<-s.running
		clean()
	}()
}

var noTable = lazy.Regexp(`(?s)no such table: (?:main\.)?(.+)$`)

// prepare compiles the SQL until it has every table that it names.
func (s *Session) prepare(sql string) (err error) {
	defer s.explain(&err)
	tokens := withTheClockStopped(withoutCasts(tokenize(sql)), s.config.Now)
	if !readsOnly(tokens) {
		return errWrites
	}
	for {
		err := s.compile(strings.Join(tokens, ""))
		if err == nil {
			break
		}
		missing := noTable().FindStringSubmatch(err.Error())
		if missing == nil || s.forbidden != nil {
			return err
		}
		if qualified := withOneName(tokens, missing[1]); qualified != nil {
			tokens = qualified
		} else if err := s.addInput(missing[1]); err != nil {
			return err
		}
	}
	tokens, err = withTypes(tokens, s.Inputs)
	if err != nil {
		return err
	}
	// SQLite does not tell the authorizer of the columns that a join compares by their names.
	if slices.ContainsFunc(tokens, func(t string) bool { return strings.EqualFold(t, "USING") || strings.EqualFold(t, "NATURAL") }) {
		for _, in := range s.Inputs {
			for _, c := range in.Columns {
				in.noteRead(in.name, c.Name)
			}
		}
	}
	s.sql, err = withIndexTerms(tokens)
	if err != nil {
		return err
	}
	// An index term cannot hold an aggregate.
	stmt, _, err := s.conn.Prepare(s.sql)
	if err != nil {
		s.sql = strings.Join(tokens, "")
	}
	return stmt.Close()
}

var errWrites = Refusal("a query can only read, so it must be one SELECT; it cannot write, attach a file or change a setting")

// compile checks the SQL, and notes the columns that it reads and gives.
func (s *Session) compile(sql string) (err error) {
	if err := s.conn.SetAuthorizer(s.authorize); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.conn.SetAuthorizer(nil)) }()
	stmt, tail, err := s.conn.Prepare(sql)
	if err != nil {
		return err
	}
	defer func() { _ = stmt.Close() }()
	if !stmt.ReadOnly() || !isBlank(tail) {
		return errWrites
	}
	if stmt.BindCount() > 0 {
		return refuse("the SQL has a parameter, such as ? or :name; write the value in its place")
	}
	s.names = nil
	for i := range stmt.ColumnCount() {
		s.names = append(s.names, stmt.ColumnName(i))
	}
	return nil
}

func (s *Session) authorize(action sqlite3.AuthorizerActionCode, table, column, _, within string) sqlite3.AuthorizerReturnCode {
	// An input's view may read its own copy.
	internal := func(name string) bool {
		isOwn := func(in *Input) bool { return in.name == within && (name == in.table() || name == "satchel_touch") }
		return internalName().MatchString(name) && !slices.ContainsFunc(s.Inputs, isOwn)
	}
	switch action {
	case sqlite3.AUTH_SELECT, sqlite3.AUTH_RECURSIVE:
	case sqlite3.AUTH_READ:
		if column != "" && internal(table) {
			s.forbidden = refuse("%s is no layer", table)
		}
		for _, in := range s.Inputs {
			in.noteRead(table, column)
		}
	case sqlite3.AUTH_FUNCTION:
		if internal(column) {
			s.forbidden = refuse("no such function: %s", column)
		} else if strings.EqualFold(column, "my_area") && s.config.Area == nil {
			s.forbidden = refuse("my_area() has nothing to give, since this node has no area or was not sent it; use ST_GeomFromText")
		}
	default:
		// SQLite changes its own catalog when it first meets a function that yields rows, such as json_each.
		if table != "sqlite_master" {
			s.forbidden = errWrites
		}
	}
	if s.forbidden != nil {
		return sqlite3.AUTH_DENY
	}
	return sqlite3.AUTH_OK
}

var internalName = lazy.Regexp(`(?i)^(satchel|pragma)_`)

// explain turns what SQLite objects to in the query into a [Refusal]. It must be deferred, since the driver panics
// when it runs out of memory.
func (s *Session) explain(err *error) {
	if cause := recover(); cause != nil {
		*err = refuse("the query failed: %v", cause)
		if strings.Contains(fmt.Sprint(cause), "out of memory") {
			*err = sqlite3.NOMEM
		}
	}
	refusal, refused := errors.AsType[Refusal](*err)
	switch {
	case *err == nil:
	case s.forbidden != nil:
		*err = s.forbidden
	case refused:
		*err = refusal
	case errors.Is(*err, sqlite3.NOMEM):
		*err = refuse("the query needs more than the limit of %d MiB of memory; ask for less at once", maxMemory>>20)
	case errors.Is(*err, sqlite3.TOOBIG):
		*err = refuse("the query makes a value that is over the limit of %d MiB", wire.MaxRow>>20)
	case errors.Is(*err, sqlite3.ERROR), errors.Is(*err, sqlite3.MISMATCH):
		text := strings.TrimPrefix((*err).Error(), "sqlite3: SQL logic error: ")
		if strings.Contains(text, "syntax error") || strings.Contains(text, "unrecognized token") {
			text += "; a query is in SQLite's dialect, and not PostgreSQL's"
		}
		*err = Refusal(text)
	}
}
