// Package ledger keeps a node's sync state in its database: the base, the
// revisions, the positions and the conflicts. It turns what editors did into
// revisions ([Ledger.Seal]), and what others did into writes ([Draft]).
//
// Rows here are in wire form: a row made after its layer was added has a birth
// id where the table has its number, in its key and in every reference to it.
//
// Errors of the state stick: reads then find nothing, and [Ledger.Close] returns
// the first. So only methods that touch users' tables return one.
package ledger

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/satchel-sync/satchel/internal/files/filedir"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/scratch"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Env is what a ledger takes from the world.
type Env struct {
	Level store.Level
	// Spool is a folder for working files.
	Spool    string
	Now      time.Time
	Random   io.Reader
	Progress progress.Watcher
	// Grow orders, for the network, what a seal has found to be new about a table.
	Grow func(*Ledger, *Layer, Growth) error
	// LargestBlock, unless it is 0, bounds the blocks of numbers.
	LargestBlock int64
	// NotesDir is a unit's folder for the record of the notes that it has sealed.
	NotesDir string
	// Backup saves a table that is about to be replaced, and returns where.
	Backup func(*Ledger, *Layer) (string, error)
	// Place is where the attachments are. Rescan has a seal check all of them, however many.
	Place filedir.Place
	// FileLog is the path of the log of what was done to them.
	FileLog string
	Rescan  bool
	// Glance reads only known files whose size has changed, and writes none. It is for a transaction that is undone.
	Glance bool
}

// Meta is the state of the node as a whole.
type Meta struct {
	Format int `msgpack:"Format"`
	// Store is the version of the store's own tables.
	Store   int       `msgpack:"Store,omitempty"`
	Network string    `msgpack:"Network"`
	Node    wire.Peer `msgpack:"Node"`
	// Head is this node's last revision.
	Head wire.Position `msgpack:"Head"`
	// Upstream is the central revision that a unit has reached, and Acked the
	// last of its own that central has judged.
	Upstream wire.Position `msgpack:"Upstream"`
	Acked    uint64        `msgpack:"Acked"`
	// Stranded says that a unit keeps rows from a state that central has lost.
	Stranded bool `msgpack:"Stranded"`
	// Resent is a unit's last revision from before central's last restart.
	Resent uint64 `msgpack:"Resent,omitempty"`
	// Apart says that a unit's tables have rows that only an answer can put right.
	Apart bool `msgpack:"Apart,omitempty"`
	// Serial counts the bundles made.
	Serial     uint64 `msgpack:"Serial"`
	AllowEdits bool   `msgpack:"AllowEdits"`
	Admin      bool   `msgpack:"Admin"`
	// Existing is what a unit does with tables that hold rows before their layers arrive.
	Existing string `msgpack:"Existing"`
	// Roster is central's last revision to change a unit.
	Roster uint64 `msgpack:"Roster"`
	// Refusals are central's reasons for not carrying out an admin unit's orders, until it gives another.
	Refusals []string `msgpack:"Refusals"`
	// KeepDays is how long history is kept. Pruned is the last revision to have
	// lost its entries, and PrunedOn the day when that was last seen to.
	KeepDays int64  `msgpack:"KeepDays"`
	PrunedOn int64  `msgpack:"PrunedOn"`
	Pruned   uint64 `msgpack:"Pruned"`
	// KeyCount is the length of the longest chain that the node has had, and KeysSaved of the last that was backed up.
	KeyCount  int `msgpack:"KeyCount"`
	KeysSaved int `msgpack:"KeysSaved"`
	// Recoveries are the restores that were noticed.
	Recoveries []Recovery `msgpack:"Recoveries"`
	// Restored is when central noticed that it was restored, until a person has
	// seen to that. RestoredAt is the revision that it had then.
	Restored   int64  `msgpack:"Restored,omitempty"`
	RestoredAt uint64 `msgpack:"RestoredAt,omitempty"`
	// Revoked counts the invites that are known to have ended.
	Revoked int `msgpack:"Revoked,omitempty"`
	// Age is the node's own clock, which started at FirstAge. Clock is the machine's when Age last followed it.
	Age      int64 `msgpack:"Age,omitempty"`
	FirstAge int64 `msgpack:"FirstAge,omitempty"`
	Clock    int64 `msgpack:"Clock,omitempty"`
	// Projects holds a hash for each stored QGIS project whose relations have been read.
	Projects []uint64 `msgpack:"Projects,omitempty"`
	// Files says that a layer has, or had, attachments. FileCount counts those known on the disk, and Missing the names that lack theirs.
	Files     bool  `msgpack:"Files"`
	FileCount int64 `msgpack:"FileCount"`
	Missing   int64 `msgpack:"Missing"`
}

// Ledger is the state within one transaction.
type Ledger struct {
	Env
	Meta Meta
	Tx   store.Tx
	// ConflictsChanged says that what people see of the conflicts is out of date.
	ConflictsChanged bool
	// FilesChanged asks for [Ledger.Shelve]. Rescanned says that a seal has checked every file.
	FilesChanged, Rescanned bool
	// SealedNotes are to go into NotesDir once the transaction has committed, and else be deleted.
	SealedNotes []NotesFile

	// layers are those under sync; all has the retired ones after them.
	layers, all []*Layer
	byID        map[wire.LayerID]*Layer
	names       map[wire.NodeID]string
	// open is the revision being written; its Seq is 0 if there is none.
	open Revision

	state, scratch kv
	file           *scratch.File
	sets           uint32
	files          *filedir.Dirs
	fileLog        *fileLog
	// turnedUp holds contents that were found on the disk, until they are announced.
	turnedUp []wire.Sum
	// unseen holds the provisional numbers given in this transaction, which no editor can have.
	unseen *Set
	// proposals holds, at central, the provisional numbers of births that were born with none.
	proposals *Set
	err       error
	// detached says that the state is gone.
	detached bool
}

func newLedger(tx store.Tx, env Env) *Ledger {
	l := &Ledger{Env: env, byID: map[wire.LayerID]*Layer{}, names: map[wire.NodeID]string{}}
	l.Tx = projection{tx, l}
	l.unseen, l.proposals = l.NewSet(), l.NewSet()
	l.state = kv{state: tx, err: &l.err}
	l.scratch = kv{err: &l.err, open: func() (_ store.State, err error) {
		l.file, err = scratch.Open(env.Spool)
		return l.file, err
	}}
	return l
}

// New starts the state of a new node. The caller must call Close.
func New(tx store.Tx, env Env, meta Meta) *Ledger {
	l := newLedger(tx, env)
	l.Meta = meta
	l.Meta.Format, l.Meta.Store = Format, store.Version
	l.startAge()
	return l
}

// Open reads a node's state. The caller must call Close.
func Open(tx store.Tx, env Env) (*Ledger, error) {
	l := newLedger(tx, env)
	meta := decode[Meta](l, l.state.get(keyMeta))
	switch {
	case l.err != nil:
		return nil, l.err
	case meta == nil:
		return nil, store.ErrNotInstalled
	case meta.Format > Format || meta.Store > store.Version:
		return nil, fmt.Errorf("the database's sync state is in format %d, which needs a newer satchel", max(meta.Format, meta.Store))
	}
	l.Meta = *meta
	l.tick()
	l.loadLayers()
	return l, l.err
}

// Close ends the use of l. Unless result is an error it writes what is cached.
// The transaction may commit only if Close returns nil.
func (l *Ledger) Close(result error) error {
	if result == nil && l.Level != store.Read && !l.detached {
		for _, ly := range l.all {
			save(l, keyStatus+ly.key, &ly.Status)
		}
		save(l, keyMeta, &l.Meta)
		l.state.flush()
	}
	// A result reached after the state failed is a symptom, not the cause.
	if l.err != nil {
		result = l.err
	}
	if l.files != nil {
		l.files.Close()
	}
	if l.fileLog != nil {
		result = cmp.Or(result, l.fileLog.Close())
	}
	if l.file != nil {
		if err := l.file.Close(); result == nil {
			result = err
		}
	}
	return result
}

// Fail makes err, unless it is nil, the reason why the transaction cannot commit.
func (l *Ledger) Fail(err error) { l.state.fail(err) }

// Err returns the first failure.
func (l *Ledger) Err() error { return l.err }

// IsCentral reports whether this node judges.
func (l *Ledger) IsCentral() bool { return l.Meta.Node.ID == 0 }

// Position returns the central revision that this node has reached.
func (l *Ledger) Position() wire.Position {
	if l.IsCentral() {
		return l.Meta.Head
	}
	return l.Meta.Upstream
}

// Try runs fn, and undoes what it did to tables and state if it returns an
// error. Sets are not undone.
func (l *Ledger) Try(fn func() error) error {
	if l.state.flush(); l.err != nil {
		return l.err
	}
	meta, open, rescanned := l.Meta, l.open, l.Rescanned
	all, saved := l.all, make([]Layer, len(l.all))
	for i, ly := range all {
		saved[i] = *ly
	}
	err := l.Tx.Savepoint(func() error {
		if err := fn(); l.err == nil {
			return err
		}
		return l.err
	})
	if err != nil {
		l.state.forget()
		l.Meta, l.open, l.Rescanned = meta, open, rescanned
		clear(l.byID)
		for i, ly := range all {
			ly.Layer, ly.Status, l.byID[ly.ID] = saved[i].Layer, saved[i].Status, ly
		}
		l.all = all
		l.arrange()
	}
	return err
}

// Breathe frees the caches if they are full. Call it between batches, so that
// what is prefetched for one stays until it is used.
func (l *Ledger) Breathe() {
	l.state.trim(softCache)
	if l.file == nil {
		l.scratch.trim(softScratch)
	} else {
		l.scratch.trim(softCache)
	}
}

// RandomBytes returns n bytes from the environment's source.
func (l *Ledger) RandomBytes(n int) []byte {
	b := make([]byte, n)
	_, err := io.ReadFull(l.Random, b)
	l.Fail(err)
	return b
}

// Detach removes satchel from the database. Nothing else may follow but Close.
func (l *Ledger) Detach() error {
	for _, ly := range l.all {
		if err := l.Tx.Untrack(&ly.Layer); err != nil {
			return err
		}
	}
	l.detached = true
	return l.Tx.Uninstall()
}

// Detached reports whether Detach was called.
func (l *Ledger) Detached() bool { return l.detached }

// Self returns this unit as the rules of access see it.
func (l *Ledger) Self() wire.Unit { return wire.Unit{Peer: l.Meta.Node, Admin: l.Meta.Admin} }
