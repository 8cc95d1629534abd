// Package ledger is what a node knows of its rows: the layers, the base, the log of revisions, the
// numbers of new rows, and the conflicts. It touches no table of the users'; the package tables does that.
//
// Rows here are in wire form: a row made after its layer was added has a birth
// id where the table has its number, in its key and in every reference to it.
//
// Errors of the state stick, so few methods here return one: see [Node.Err].
package ledger

import (
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Ledger is all the parts of the ledger, within one transaction.
type Ledger struct {
	*Node
	Layers    *Layers
	Base      *Base
	Log       *Log
	Upstream  *Upstream
	Conflicts *Conflicts
	Numbers   *Numbers
	Moves     *Moves
	Aliases   *Aliases
	Suspects  *Suspects
	Citations *Citations
}

// New starts the ledger of a new node.
func New(s *state.State, env Env, meta Meta) *Ledger {
	l := assemble(&Node{Env: env, Meta: meta, state: s})
	l.StartAge()
	return l
}

// ReadMeta returns what a node has stored about itself, or nil if it has stored nothing.
func ReadMeta(s *state.State) *Meta { return state.Decode[Meta](s, s.Get(state.KeyMeta)) }

// Open reads the ledger of the node whose [ReadMeta] is meta.
func Open(s *state.State, env Env, meta Meta) *Ledger {
	l := assemble(&Node{Env: env, Meta: meta, state: s})
	l.tick()
	l.Layers.load()
	return l
}

// assemble gives each part the others that it uses.
func assemble(n *Node) *Ledger {
	layers := &Layers{Node: n, byID: map[wire.LayerID]*Layer{}}
	base := &Base{Node: n, layers: layers, recent: map[wire.LayerID]bool{}}
	numbers := &Numbers{Node: n, layers: layers, base: base}
	upstream := &Upstream{Node: n, layers: layers}
	log := &Log{Node: n, layers: layers, base: base, upstream: upstream}
	citations := &Citations{Node: n, layers: layers, base: base, log: log}
	conflicts := &Conflicts{Node: n, layers: layers, base: base, log: log, citations: citations}
	suspects := &Suspects{Node: n, layers: layers, base: base, numbers: numbers}
	moves := &Moves{Node: n, layers: layers, log: log, numbers: numbers, suspects: suspects}
	moves.unseen = layers.NewMarks()
	moves.proposals = NewSet(layers, NumberCodec[int64]())

	layers.numbers = numbers
	base.citations = citations
	citations.conflicts = conflicts
	return &Ledger{
		Node: n, Layers: layers, Base: base, Log: log, Upstream: upstream, Conflicts: conflicts,
		Numbers: numbers, Moves: moves, Suspects: suspects, Citations: citations,
		Aliases: &Aliases{Node: n, layers: layers, log: log},
	}
}

// Save writes what the ledger keeps in memory to the state.
func (l *Ledger) Save() {
	for _, ly := range l.Layers.All() {
		if hasManyRecent(ly) {
			l.Base.Fold(ly)
		}
		state.Save(l.state, state.KeyStatus+ly.Prefix, &ly.Status)
	}
	state.Save(l.state, state.KeyMeta, &l.Meta)
}

// Checkpoint returns a function that puts back what the ledger now keeps in memory. The caller takes one with each
// savepoint of the database, and calls it after rolling back to that.
func (l *Ledger) Checkpoint() (rollBack func()) {
	meta := l.Meta
	open := l.Log.open
	layers := l.Layers.all
	saved := make([]Layer, len(layers))
	for i, ly := range layers {
		saved[i] = *ly
	}
	return func() {
		l.Meta = meta
		l.Log.open = open
		clear(l.Layers.byID)
		for i, ly := range layers {
			ly.Layer = saved[i].Layer
			ly.Status = saved[i].Status
			l.Layers.byID[ly.ID] = ly
		}
		l.Layers.all = layers
		l.Layers.arrange()
	}
}
