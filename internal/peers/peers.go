// Package peers is what a node knows of the others: whose keys it trusts, what each has sent and
// been sent, which rows each unit gets, and when one is late.
package peers

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/satchel-sync/satchel/internal/files"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/shelf"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Peers is the nodes that this one exchanges bundles with: central's units, or a unit's central.
//
// Within a transaction there is one [Peer] for each. It changes through its methods, and is stored with the
// transaction.
type Peers struct {
	*ledger.Ledger
	state *state.State
	shelf *shelf.Shelf

	// loaded holds the peers that have been read in this transaction.
	loaded map[wire.NodeID]*Peer
}

// Exchanges is the record of the bundles and revisions that have gone to and come from the peers.
type Exchanges struct {
	*ledger.Ledger
	state *state.State
	peers *Peers
	queue *files.Queue
}

// Parts is, at central, which layers and rows each unit gets.
type Parts struct {
	*ledger.Ledger
	state *state.State
	peers *Peers
}

// Open returns this package's three parts for a transaction. Before that commits, the caller must call [Peers.Save].
func Open(l *ledger.Ledger, s *state.State, queue *files.Queue, sh *shelf.Shelf) (*Peers, *Exchanges, *Parts) {
	ps := &Peers{Ledger: l, state: s, shelf: sh, loaded: map[wire.NodeID]*Peer{}}
	exchanges := &Exchanges{Ledger: l, state: s, peers: ps, queue: queue}
	parts := &Parts{Ledger: l, state: s, peers: ps}
	return ps, exchanges, parts
}

func peerKey(id wire.NodeID) string { return state.KeyPeer + state.Num(id) }

// Get returns a peer, or nil.
func (ps *Peers) Get(id wire.NodeID) *Peer {
	if ps.loaded[id] == nil {
		if p := state.Decode[Peer](ps.state, ps.state.Get(peerKey(id))); p != nil {
			ps.loaded[id] = p
		}
	}
	return ps.loaded[id]
}

// All returns the peers in the order of their names.
func (ps *Peers) All() (all []*Peer) {
	for id := range ps.state.Pairs(state.KeyPeer) {
		all = append(all, ps.Get(nodeID(id)))
	}
	slices.SortFunc(all, func(a, b *Peer) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func nodeID(key string) wire.NodeID { return wire.NodeID(binary.BigEndian.Uint64([]byte(key))) }

// Count returns how many peers there are.
func (ps *Peers) Count() (n int64) {
	for pairs := range ps.state.Scan(state.KeyName) {
		n += int64(len(pairs))
	}
	return n
}

// Add makes the owner of a chain a peer. If it was one, it starts afresh.
func (ps *Peers) Add(keys wire.Chain, recipient string) *Peer {
	owner := keys.Owner()
	p := ps.Get(owner.ID)
	if p == nil {
		p = new(Peer)
		ps.loaded[owner.ID] = p
		ps.state.Put(state.KeyName+owner.Name, state.Num(owner.ID))
	}
	*p = Peer{Unit: wire.Unit{Peer: owner}, Added: ps.Now.Unix()}
	p.setKeys(keys, recipient)
	state.Save(ps.state, peerKey(p.ID), p)
	return p
}

// Save writes the peers that have changed to the state.
func (ps *Peers) Save() {
	for id, p := range ps.loaded {
		state.Save(ps.state, peerKey(id), p)
	}
}

// Reload reads the peers again after a rollback to a savepoint. The caller must have called Save before it made the
// savepoint.
func (ps *Peers) Reload() {
	for id, p := range ps.loaded {
		if stored := state.Decode[Peer](ps.state, ps.state.Get(peerKey(id))); stored != nil {
			*p = *stored
		} else {
			delete(ps.loaded, id)
		}
	}
}

// AskAll has a restored node ask its peers where they stand, even those with nothing to say.
func (ps *Peers) AskAll() {
	for _, p := range ps.All() {
		p.Owed = true
		p.UnheardSinceRestore = ps.IsCentral()
	}
}

// Warning returns what a person should know about a peer, if anything.
func (ps *Peers) Warning(p *Peer) string {
	if ps.Now.Unix()-p.Warned > ledger.WarningDays*ledger.Day {
		return ""
	}
	return p.Warning
}

// NameOf returns the name of this node or a peer.
func (ps *Peers) NameOf(id wire.NodeID) string {
	if id == ps.Meta.Node.ID {
		return ps.Meta.Node.Name
	}
	if p := ps.Get(id); p != nil {
		return p.Name
	}
	return "another unit"
}

// Find returns the peer that a person named.
func (ps *Peers) Find(name string) (*Peer, error) {
	if id := ps.state.Get(state.KeyName + name); id != "" {
		return ps.Get(nodeID(id)), ps.Err()
	}
	peers := ps.All()
	names := make([]string, len(peers))
	for i, p := range peers {
		names[i] = p.Name
	}
	i, err := spelling.PickName("unit", name, names, "`satchel unit list` at central shows them")
	if err != nil {
		return nil, err
	}
	return peers[i], nil
}
