// Package book keeps the state of queries: their records and results, what a unit may ask about, and the features that
// it has fetched. Package query runs them.
package book

import (
	"cmp"
	"encoding/hex"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Book is that state within one transaction.
type Book struct {
	*ledger.Ledger
	state *state.State
}

// Open returns the book of a transaction.
func Open(l *ledger.Ledger, s *state.State) *Book { return &Book{Ledger: l, state: s} }

// Query is the record of one query: a node's own, or at central a unit's.
type Query struct {
	wire.Question `msgpack:"Question"`
	Asker         wire.NodeID `msgpack:"Asker"`
	// Aged is the node's age when the record last changed.
	Aged int64 `msgpack:"Aged"`
	// Open says that the asker does not have the outcome yet.
	Open bool `msgpack:"Open,omitempty"`
	// Reply is the outcome, or nil. At a unit, an open query with one waits to be run on the features that came.
	Reply *wire.Reply `msgpack:"Reply,omitempty"`
	// AtCentral says where the result was worked out, and Rows counts its rows.
	AtCentral bool `msgpack:"AtCentral,omitempty"`
	Rows      int  `msgpack:"Rows,omitempty"`
	// Edited says that the result includes edits which central had not acknowledged.
	Edited bool `msgpack:"Edited,omitempty"`
	// Inherited names the layers of which an earlier result that it reads covers only a part.
	Inherited []string `msgpack:"Inherited,omitempty"`
	// Into is a file that the result is still to be written to.
	Into string `msgpack:"Into,omitempty"`

	// The rest is central's, for a unit's query.

	// Serial and Made are those of the last bundle that asked.
	Serial uint64 `msgpack:"Serial,omitempty"`
	Made   int64  `msgpack:"Made,omitempty"`
	// Layers are those that it read, and Basis is their [Book.Basis] at the time.
	Layers []wire.LayerID `msgpack:"Layers,omitempty"`
	Basis  uint64         `msgpack:"Basis,omitempty"`
	// Tries counts the runs that were started and have not ended.
	Tries int `msgpack:"Tries,omitempty"`
	// Rights is the [Book.Rights] under which it ran, or 0 if it did not.
	Rights uint64 `msgpack:"Rights,omitempty"`
}

// Partial names the layers of which the result covers only the unit's part.
func (q *Query) Partial() []string {
	names := slices.Clone(q.Inherited)
	if q.Reply != nil {
		names = append(names, q.Reply.Partial...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// NewID returns an id for a query or a fetch.
func (b *Book) NewID() string { return hex.EncodeToString(b.RandomBytes(wire.QueryIDSize / 2)) }

func (q *Query) suffix() string { return state.Num(q.Asker) + q.ID }

// Get returns a query, or nil.
func (b *Book) Get(asker wire.NodeID, id string) *Query {
	return state.Decode[Query](b.state, b.state.Get(state.KeyQuery+state.Num(asker)+id))
}

// Put stores a query.
func (b *Book) Put(q *Query) {
	q.Aged = b.Meta.Age
	state.Save(b.state, state.KeyQuery+q.suffix(), q)
	open := ""
	if q.Open {
		open = state.Present
	}
	b.state.Put(state.KeyAsking+q.suffix(), open)
}

// Remove forgets a query and its rows.
func (b *Book) Remove(q *Query) {
	b.state.Put(state.KeyQuery+q.suffix(), "")
	b.state.Put(state.KeyAsking+q.suffix(), "")
	b.state.Clear(state.KeySheet + q.suffix())
}

// All returns every query, oldest first.
func (b *Book) All() (all []*Query) {
	for _, value := range b.state.Pairs(state.KeyQuery) {
		if q := state.Decode[Query](b.state, value); q != nil {
			all = append(all, q)
		}
	}
	return byAge(all)
}

// Waiting returns a node's open queries, oldest first.
func (b *Book) Waiting(asker wire.NodeID) (open []*Query) {
	for id := range b.state.Pairs(state.KeyAsking + state.Num(asker)) {
		if q := b.Get(asker, id); q != nil {
			open = append(open, q)
		}
	}
	return byAge(open)
}

func byAge(all []*Query) []*Query {
	slices.SortStableFunc(all, func(a, b *Query) int { return cmp.Compare(a.Asked, b.Asked) })
	return all
}

// Use is what a query has some sheets for.
type Use string

// The uses. They are part of the state's keys.
const (
	// Inputs are the tables that only the asker has.
	Inputs Use = "i"
	// Result is one sheet.
	Result Use = "r"
	// Features are what central sends instead of the result. A unit keeps here only the lists of those that are gone.
	Features Use = "f"
)

// SetSheets replaces those that a query has for one use.
func (b *Book) SetSheets(q *Query, use Use, sheets ...*wire.Sheet) {
	stem := state.KeySheet + q.suffix() + string(use)
	b.state.Clear(stem)
	for n, s := range sheets {
		key := stem + state.Num32(uint32(n))
		b.state.Put(key, state.Encode(b.state, s))
		var count uint32
		batches := store.Batcher{To: func(rows []wire.Row) error {
			for some := range slices.Chunk(rows, state.MaxTupleRows) {
				count++
				b.state.Put(key+state.Num32(count), state.Tuple{Rows: some}.Encode())
			}
			return nil
		}}
		for _, row := range s.Rows {
			b.Fail(batches.Add(row))
		}
		b.Fail(batches.Flush())
	}
}

// Sheets returns those that a query has for one use, with their rows.
func (b *Book) Sheets(q *Query, use Use) (sheets []*wire.Sheet) {
	const headerKey = 4
	for key, value := range b.state.Pairs(state.KeySheet + q.suffix() + string(use)) {
		if len(key) == headerKey {
			sheets = append(sheets, cmp.Or(state.Decode[wire.Sheet](b.state, value), &wire.Sheet{}))
		} else if len(sheets) > 0 {
			last := sheets[len(sheets)-1]
			last.Rows = append(last.Rows, b.state.Tuple(value, 0, 0).Rows...)
		}
	}
	return sheets
}

// Prune forgets the queries and the fetches that are past keeping. A unit's own wait for as long as it takes.
func (b *Book) Prune() {
	for _, q := range b.All() {
		if b.PastKeeping(q.Aged) && (!q.Open || b.IsCentral()) {
			b.Remove(q)
		}
	}
	b.forgetFetches("", func(f Fetch) bool { return b.PastKeeping(f.Aged) })
}
