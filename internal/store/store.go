// Package store is the interface between satchel and a database. The engines in its
// sub-packages hold all SQL, and no merge logic.
//
// A layer is a table that syncs. Triggers on it record a [Note] of each row that
// an editor changes, and a seal later turns those notes into a revision. Beside the
// layers, each database holds satchel's own [State].
//
// Rows that pass through this interface are local: they hold the keys that this
// node's tables hold, never the birth ids by which nodes name rows to each other.
package store

import (
	"context"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Version is the version of satchel's own tables in a database. Triggers need none,
// since Track replaces any that differ from this release's.
const Version = 7

// Store is one node's database.
type Store interface {
	// Do runs fn in one transaction, and commits if it returns nil. fn may be
	// run again from the start, so it must keep nothing from an earlier try.
	Do(ctx context.Context, a Access, fn func(Tx) error) error
	Close() error
}

// Access says what a transaction will do, so that locks can be taken first.
type Access struct {
	Level Level
	// Judge turns on the foreign keys of an engine that can run without them. Central sets
	// it, to refuse edits that break them. A unit must take central's rows, orphans included.
	Judge bool
	// Install makes satchel's own tables, which must not exist yet.
	Install bool
}

type impatience struct{}

// Impatient returns a context in which a transaction fails with [ErrLocked] rather than wait for an editor.
func Impatient(ctx context.Context) context.Context {
	return context.WithValue(ctx, impatience{}, true)
}

// IsImpatient reports whether ctx is from [Impatient].
func IsImpatient(ctx context.Context) bool { return ctx.Value(impatience{}) != nil }

type rehearsal struct{}

// Rehearsal returns a context for transactions that will be undone, and so must use up no number of a sequence.
func Rehearsal(ctx context.Context) context.Context { return context.WithValue(ctx, rehearsal{}, true) }

// IsRehearsal reports whether ctx is from [Rehearsal].
func IsRehearsal(ctx context.Context) bool { return ctx.Value(rehearsal{}) != nil }

type touching struct{}

// Reach is the layers that a write is expected to change, and others that it may.
type Reach struct{ Likely, Possible []wire.LayerID }

// Touching returns a context in which a write lets editors go on in the layers that it does not change. One that needs
// more than the likely ones runs again.
func Touching(ctx context.Context, r Reach) context.Context {
	return context.WithValue(ctx, touching{}, r)
}

// Touches returns the reach of a context from [Touching].
func Touches(ctx context.Context) (r Reach, known bool) {
	r, known = ctx.Value(touching{}).(Reach)
	return r, known
}

// Level is how much a transaction may change.
type Level int

const (
	// Read changes nothing.
	Read Level = iota
	// Seal changes satchel's state, and reads the layers.
	Seal
	// Write changes the layers too. No editor can write to those meanwhile.
	Write
)

// Pair is one entry of the state. An empty Value deletes.
type Pair struct{ Key, Value string }

// Span is the keys from From up to, but without, To.
type Span struct{ From, To string }

// State is an ordered map of bytes.
type State interface {
	// Get calls found for each key that exists, in any order. found must not use the state.
	Get(keys []string, found func(Pair)) error
	// Scan returns the first batch of entries in the spans, which are sorted and
	// do not overlap. It returns none only if there are none.
	Scan(spans []Span) ([]Pair, error)
	// Above returns, in order and once each, the first entry after each of some sorted keys. It takes at most [AboveKeys],
	// and may stop after a batch.
	Above(keys []string) ([]Pair, error)
	// PageBytes is the size of value that the database keeps best.
	PageBytes() int
	// Put takes sorted, distinct keys, none of them empty.
	Put(pairs []Pair) error
}

// Tx is a transaction. The callbacks of Notes and Rows may use it.
type Tx interface {
	State

	// Upgrade brings satchel's own tables from an earlier version to [Version].
	Upgrade(from int) error

	// Engine returns the store's name, as a layer's origin has it.
	Engine() string
	// SetZone names the zone in which this node's editors work. It is UTC until then.
	SetZone(zone *time.Location)

	// Tables lists what `layer add --all` considers.
	Tables() ([]Listing, error)
	// Describe reads a table's definition. Its error is [ErrNoTable], or an
	// [*UnfitError] if the table cannot be synced.
	Describe(table string, ignore []string) (*Description, error)
	// ForeignKeys returns those of a layer's table, which must be tracked.
	ForeignKeys(l *wire.Layer) ([]ForeignKey, error)
	// Projects lists the QGIS projects that are stored in the database.
	Projects() ([]Project, error)
	// Create makes the table of a layer. Load it with Apply, then call Track,
	// which builds its indexes. It returns [ErrExists] if the name is taken.
	Create(l *wire.Layer, others []*wire.Layer) error
	// Track checks a layer's columns and triggers, and installs the triggers
	// where they are missing or out of date. A table that is gone or no longer
	// matches the layer is an [*UnfitError].
	Track(l *wire.Layer, g Guard) (Table, error)

	// TrackTogether runs fn, which may call Track once for each layer, but must change no row.
	// The triggers may come into force only when it ends.
	TrackTogether(fn func() error) error

	// Locate finds the table of a layer, which need not be tracked.
	Locate(l *wire.Layer) (Location, error)
	// Alter brings a table's columns to those of l. A change that the table
	// already has is passed over. One that it cannot have is an [*UnfitError].
	Alter(l *wire.Layer, changes []ColumnChange) error
	// Conform gives a unit's table the defaults, constraints and comments of l. had is what it was last
	// given. Conform reports false if a constraint has to wait for rows that break it.
	Conform(l *wire.Layer, others []*wire.Layer, had Constraints) (complete bool, err error)
	// Widen changes the columns that cannot hold the cells of a row from central, and reports whether there were any.
	Widen(l *wire.Layer, row wire.Row) (bool, error)
	// Respell rewrites the times that a table holds for editors in another zone.
	Respell(l *wire.Layer, from *time.Location) error
	// RestoreKey makes a layer's key that of its table again, if a program has replaced the table with one that has
	// the same values in plain columns. Unless keepRows is set, it may empty the table.
	RestoreKey(l *wire.Layer, others []*wire.Layer, keepRows bool) error
	// Untrack removes a layer's triggers, notes and locks.
	Untrack(l *wire.Layer) error
	// Unlink drops the foreign keys of a table that no longer syncs, so that they cannot
	// stop changes to the layers that still do.
	Unlink(l *wire.Layer) error
	// Uninstall removes satchel's own tables, once every layer is untracked.
	Uninstall() error
	// Style returns a layer's default style in QGIS, or nil. SetStyle sets it.
	Style(l *wire.Layer) (*wire.Style, error)
	SetStyle(l *wire.Layer, s *wire.Style) error

	// NoteTimes hands over each distinct [Stamp.Time] of a layer's notes, in order, with the role that saved then. A
	// GeoPackage has no roles.
	NoteTimes(l *wire.Layer, fn func(at int64, role string)) error
	// Pulse returns a text that changes when an editor saves.
	Pulse() (string, error)
	// Notes hands over each noted key once, and deletes the notes that it saw.
	Notes(l *wire.Layer, fn func([]Note) error) error
	// Rows reads the rows with the given keys, in any order, or all if keys is nil.
	Rows(l *wire.Layer, keys []wire.Row, fn func([]wire.Row) error) error

	// Apply inserts whole rows, updates the cells that are set, or deletes by key. If the
	// database refuses a row, the error is a [*RefusedError], and the caller must roll back
	// to a savepoint. The rows are noted like an editor's, unless the store is sure
	// that it holds them as given and that nothing else has changed.
	Apply(l *wire.Layer, op wire.Op, rows []wire.Row) error
	// Insert is Apply for new rows, and returns them as they were stored, in order. A cell in a column with
	// [wire.FillCentral] may be unset, and then gets its default.
	Insert(l *wire.Layer, rows []wire.Row) ([]wire.Row, error)
	// Rekey sets cells of the row with a key, in its key too. A row that is missing is passed over.
	Rekey(l *wire.Layer, key, cells wire.Row) error
	// Defaults works out a column's default once for each time, as if a row had been made then, in that time's zone.
	// For [wire.FillNext] it returns the numbers above the highest. Its error may be a [*RefusedError].
	Defaults(l *wire.Layer, column int, times []time.Time) ([]wire.Value, error)
	// Check tests the deferred constraints now, and returns a [*RefusedError].
	Check() error
	// Renumber changes keys of a numbered layer, in every column that holds them:
	// those given, and those declared in tables that are not layers. No move's
	// To is another's From. Its error is [ErrInUse] if an editor has the database open.
	Renumber(l *wire.Layer, holders []Holder, moves []Move) error
	// Editors returns what is known of them. A [Read] transaction does not look.
	Editors() (Editors, error)
	// Server returns nil if the database is a file.
	Server() Server
	// Advance makes sure that the next key of a numbered layer is at least next,
	// and returns a key above all that the table has had.
	Advance(l *wire.Layer, next int64) (int64, error)
	// Lock adds to the rows that editors may not change, or with nil frees them all.
	Lock(l *wire.Layer, keys []wire.Row) error

	// Savepoint runs fn, and undoes what it did if it returns an error.
	Savepoint(fn func() error) error
	// Attribute names the node whose edits the next writes are, for audit triggers.
	Attribute(node string) error
}

// After returns the key that follows key, or key itself if none can.
func After(key int64) int64 { return max(key, key+1) }

// Join maps items to SQL, and joins the results.
func Join[T any](items []T, separator string, sql func(int, T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = sql(i, item)
	}
	return strings.Join(parts, separator)
}
