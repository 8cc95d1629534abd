// Package store is the seam between satchel and a database. The engines in its
// sub-packages hold all SQL, and no merge logic.
//
// Rows on this side of the seam are local: they hold the keys that the tables
// hold, never birth ids.
package store

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/satchel-sync/satchel/internal/wire"
)

// A batch is closed at BatchRows rows, or once it holds BatchBytes.
const (
	BatchRows  = 2000
	BatchBytes = 2 << 20
)

// Version is that of satchel's own tables in a database. Triggers need none,
// since Track replaces any that differ from this release's.
const Version = 2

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
	// Judge turns on the foreign keys of an engine that can run without them.
	// Central judges by them; a unit must take central's rows, orphans included.
	Judge bool
	// Install makes satchel's own tables, which must not exist yet.
	Install bool
}

// Level is how much a transaction may change.
type Level int

const (
	// Read changes nothing.
	Read Level = iota
	// Seal changes satchel's state, and reads the layers.
	Seal
	// Write changes the layers too. No editor can write meanwhile.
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
	// Put takes sorted, distinct keys, none of them empty.
	Put(pairs []Pair) error
}

// Tx is a transaction. The callbacks of Notes and Rows may use it.
type Tx interface {
	State

	// Upgrade brings satchel's own tables from an earlier version to [Version].
	Upgrade(from int) error

	// Tables lists what `layer add --all` considers.
	Tables() ([]Listing, error)
	// Describe reads a table's definition. Its error is [ErrNoTable], or an
	// [*UnfitError] if the table cannot be synced.
	Describe(table string, ignore []string) (*Description, error)
	// ForeignKeys returns those of a layer's table, which must be tracked.
	ForeignKeys(l *wire.Layer) ([]ForeignKey, error)
	// Projects hands over each QGIS project that is stored in the database, as a .qgz, with a text that
	// changes when it does. It passes over those for whose text known returns true.
	Projects(known func(version string) bool, fn func(version string, content []byte) error) error
	// Create makes the table of a layer. Load it with Apply, then call Track,
	// which builds its indexes. It returns [ErrExists] if the name is taken.
	Create(l *wire.Layer, others []*wire.Layer) error
	// Track checks a layer's columns and triggers, and installs the triggers
	// where they are missing or out of date. A table that is gone or no longer
	// matches the layer is an [*UnfitError].
	Track(l *wire.Layer, g Guard) (Table, error)

	// Locate finds the table of a layer, which need not be tracked.
	Locate(l *wire.Layer) (Location, error)
	// Alter brings a table's columns to those of l. A change that the table
	// already has is passed over. One that it cannot have is an [*UnfitError].
	Alter(l *wire.Layer, changes []ColumnChange) error
	// Untrack removes a layer's triggers, notes and locks.
	Untrack(l *wire.Layer) error
	// Unlink keeps a table that no longer syncs from holding on to rows of those that do.
	Unlink(l *wire.Layer) error
	// Uninstall removes satchel's own tables, once every layer is untracked.
	Uninstall() error
	// Style returns a layer's default style in QGIS, or nil. SetStyle sets it.
	Style(l *wire.Layer) (*wire.Style, error)
	SetStyle(l *wire.Layer, s *wire.Style) error

	// NoteTimes hands over each distinct [Stamp.Time] of a layer's notes, in order.
	NoteTimes(l *wire.Layer, fn func(int64)) error
	// Notes hands over each noted key once, and deletes the notes that it saw.
	Notes(l *wire.Layer, fn func([]Note) error) error
	// Rows reads the rows with the given keys, in any order, or all if keys is nil.
	Rows(l *wire.Layer, keys []wire.Row, fn func([]wire.Row) error) error

	// Apply writes whole rows, patches with their key, or deletes by key. If the
	// database will not have a row, the error is a [*RefusedError], and the caller
	// must roll back to a savepoint. The rows are noted, unless the store is sure
	// that it holds them as given and that nothing else has changed.
	Apply(l *wire.Layer, op wire.Op, rows []wire.Row) error
	// Check tests the deferred constraints now, and returns a [*RefusedError].
	Check() error
	// Renumber changes keys of a numbered layer, in every column that holds them:
	// those given, and those declared in tables that are not layers. No move's
	// To is another's From. Its error is [ErrInUse] if it has to wait.
	Renumber(l *wire.Layer, holders []Holder, moves []Move) error
	// Alone reports whether it is proven that no editor has the database open.
	Alone() bool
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

// Listing is a table, with the reason why it is not synced, if there is one.
type Listing struct {
	Name, Skip string
	// Alias is another name that people may give it by.
	Alias string
}

// Location is what is there under a layer's table name.
type Location struct {
	// Name is the one that Describe takes.
	Name             string
	Exists, Occupied bool
}

// ColumnChange adds a column if Old is nil, drops it if New is, and else renames or retypes it.
type ColumnChange struct {
	Old, New *wire.Column
	Retyped  bool
}

// Name returns the column's name for a message.
func (c ColumnChange) Name() string { return cmp.Or(c.Old, c.New).Name }

// Description is a table as a layer, but for what depends on other layers.
type Description struct {
	Layer   wire.Layer
	Foreign []ForeignKey
	// Declared is the type of each column, as the engine spells it.
	Declared []string
	// Ignored lists those of the columns to ignore that the table has.
	Ignored []string
}

// ForeignKey is a reference by names. An empty To means the table's key.
type ForeignKey struct {
	Columns  []string    `msgpack:"Columns"`
	Table    string      `msgpack:"Table"`
	To       []string    `msgpack:"To"`
	Declared bool        `msgpack:"Declared"`
	OnDelete wire.Action `msgpack:"OnDelete"`
	OnUpdate wire.Action `msgpack:"OnUpdate"`
	// List says that each cell holds several keys.
	List bool `msgpack:"List,omitempty"`
}

// Guard is what a layer's triggers refuse.
type Guard struct {
	// All, if set, is the message with which every edit is refused.
	All string
	// Locked is the message for a row that was passed to Lock.
	Locked string
	// OwnerColumn, if set, must hold Owner, which it is given when it is empty.
	// An edit of any other row is refused with the message Foreign.
	OwnerColumn, Owner, Foreign string
}

// Capture is the state in which Track found the triggers.
type Capture int

const (
	// Intact triggers have noted every change.
	Intact Capture = iota
	// Partial notes may lack changes, so the whole table must be compared.
	Partial
	// Gone triggers mean that the table may have been replaced.
	Gone
)

// Table is what this node's table is like, beyond its layer's definition.
type Table struct {
	Capture Capture
	// Reuses says that the database may give a deleted row's number to a new row.
	Reuses bool
	// Sequence names the sequence that numbers the rows, if other tables can share
	// it, and Drawn is the last number that anyone has taken from it.
	Sequence string
	Drawn    int64
	// KeepsSRID says that each geometry keeps an SRID of its own.
	KeepsSRID bool
	// Unique lists the layer's columns that are in a unique index, other than the key's.
	Unique []int
	// Declared is the type of each of the layer's columns, as the engine spells it.
	Declared []string
	// Extra names the columns that do not travel.
	Extra []string
	// Cascades reports whether deleting a row may change others.
	Cascades func() (bool, error)
	// Holds reports whether stored is exact, as far as this engine and its
	// editors can keep it.
	Holds func(c *wire.Column, exact, stored wire.Value) bool
}

// Holder is a column that holds the keys of a numbered layer.
type Holder struct {
	Layer  *wire.Layer
	Column int
}

// Move is a change of key.
type Move struct{ From, To int64 }

// RefusedError is a database's objection to a row, as opposed to a failure.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

// UnfitError says why a table cannot be synced, and what to do about it.
type UnfitError struct {
	Reason string
	// Column, if set, is one that the table has lost.
	Column string
}

func (e *UnfitError) Error() string { return e.Reason }

// LostColumn is the error for a table that lacks one of its layer's columns.
func LostColumn(name string) error {
	return &UnfitError{Reason: "its column " + strconv.Quote(name) + " is gone or renamed; put it back", Column: name}
}

// Errors that callers act on.
var (
	ErrNoTable      = errors.New("no such table")
	ErrExists       = errors.New("the table exists")
	ErrInstalled    = errors.New("the database already belongs to a satchel node")
	ErrNotInstalled = errors.New("the database holds no satchel state")
	// ErrNeedsWrite asks for the transaction to be run again at [Write].
	ErrNeedsWrite = errors.New("the layers must be written")
	ErrInUse      = errors.New("rows must be renumbered while another program has the GeoPackage open, and an unsaved edit could land on the wrong feature; save, close the file in QGIS, and run this again")
)

// Batcher gathers rows and hands them on in batches.
type Batcher struct {
	To   func([]wire.Row) error
	rows []wire.Row
	size int
}

// Add adds a row, and hands the batch on if it is full.
func (b *Batcher) Add(row wire.Row) error {
	b.rows = append(b.rows, row)
	if b.size += row.Size() + 32*len(row); len(b.rows) < BatchRows && b.size < BatchBytes {
		return nil
	}
	return b.Flush()
}

// Flush hands on what is left.
func (b *Batcher) Flush() error {
	rows := b.rows
	if b.rows, b.size = nil, 0; rows == nil {
		return nil
	}
	return b.To(rows)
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
