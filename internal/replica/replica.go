// Package replica puts together the parts of a node's database for one transaction: the ledger,
// the attachments, the peers and the users' tables. It also has what concerns them all:
// migrating the stored state, pruning it, and noticing that it was restored.
package replica

import (
	"cmp"
	"fmt"

	"github.com/satchel-sync/satchel/internal/files"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/query/book"
	"github.com/satchel-sync/satchel/internal/shelf"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Config is what a transaction takes from the node's folder and the world.
type Config struct {
	ledger.Env
	Files  files.Config
	Tables tables.Config
}

// DB is a node's database within one transaction. Each part owns some of the sync state.
type DB struct {
	*ledger.Ledger

	Files *files.Files
	Queue *files.Queue

	Peers     *peers.Peers
	Exchanges *peers.Exchanges
	Parts     *peers.Parts

	Queries *book.Book
	Shelf   *shelf.Shelf

	Tables    *tables.Tables
	Numbering *tables.Numbering
	Blocks    *tables.Blocks

	state *state.State
	// reopen reads the state again, into the same DB.
	reopen func()
}

// New starts the state of a new node. The caller must call Close.
func New(tx store.Tx, config Config, network string, node wire.Peer) *DB {
	s := state.Open(tx, config.Tables.Spool)
	meta := ledger.Meta{Format: Format, Store: store.Version, Network: network, Node: node}
	return assemble(tx, s, ledger.New(s, config.Env, meta), config)
}

// Open reads a node's state. The caller must call Close.
func Open(tx store.Tx, config Config) (*DB, error) {
	s := state.Open(tx, config.Tables.Spool)
	meta := ledger.ReadMeta(s)
	switch {
	case s.Err() != nil:
		return nil, s.Err()
	case meta == nil:
		return nil, store.ErrNotInstalled
	case meta.Format > Format || meta.Store > store.Version:
		format := max(meta.Format, meta.Store)
		return nil, fmt.Errorf("the database's sync state is in format %d, which needs a newer satchel", format)
	}
	db := assemble(tx, s, ledger.Open(s, config.Env, *meta), config)
	db.reopen = func() { *db = *assemble(tx, s, ledger.Open(s, config.Env, *meta), config) }
	return db, s.Err()
}

func assemble(tx store.Tx, s *state.State, l *ledger.Ledger, config Config) *DB {
	db := &DB{Ledger: l, state: s}
	db.Files, db.Queue = files.Open(l, s, config.Files)
	db.Shelf = shelf.Open(l, s)
	db.Peers, db.Exchanges, db.Parts = peers.Open(l, s, db.Queue, db.Shelf)
	db.Queries = book.Open(l, s)
	db.Tables, db.Numbering, db.Blocks = tables.Open(tx, l, s, db.Peers, db.Files, config.Tables)
	return db
}

// Close ends the use of db. Unless result is an error it writes what is cached.
// The transaction may commit only if Close returns nil.
func (db *DB) Close(result error) error {
	if result == nil && db.Level != store.Read && !db.Tables.Detached() {
		db.Peers.Save()
		db.Save()
		db.state.Finish()
	}
	// A result reached after the state failed is a symptom, not the cause.
	return cmp.Or(db.Err(), result, db.Files.Close(), db.state.Close())
}
