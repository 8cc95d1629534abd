package ledger

import (
	"cmp"
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Peer is a node that this one exchanges bundles with.
type Peer struct {
	wire.Unit `msgpack:",inline"`
	// Shares are its parts in the layers, as of the revision Scoped. Rescope
	// says that its area has changed since.
	Shares  []*Share `msgpack:"Shares"`
	Scoped  uint64   `msgpack:"Scoped"`
	Rescope bool     `msgpack:"Rescope"`
	// Clear is the last revision at which there were no rows to send it.
	Clear uint64 `msgpack:"Clear"`
	// Chain is the longest that the peer has signed with, or its invite's, and
	// has KeyCount keys. It is kept as text, since parsing checks every signature.
	Chain     []byte `msgpack:"Chain"`
	KeyCount  int    `msgpack:"KeyCount"`
	Recipient string `msgpack:"Recipient"`
	// Invited is the length of the chain in its invite.
	Invited int `msgpack:"Invited"`
	// Reinvited says that it had other keys before. InvitedAt is the revision of its last invite.
	Reinvited bool   `msgpack:"Reinvited"`
	InvitedAt uint64 `msgpack:"InvitedAt"`
	// Expires is when that invite does, or 0.
	Expires int64 `msgpack:"Expires"`
	// Keyed is when, by its own clock, the peer first signed with its present key.
	Keyed int64 `msgpack:"Keyed"`
	// KeyedSerial is the serial of that bundle.
	KeyedSerial uint64 `msgpack:"KeyedSerial,omitempty"`
	// Abandoned is a chain whose keys from number Forsaken on the peer has lost in a restore.
	Abandoned []byte `msgpack:"Abandoned"`
	Forsaken  int    `msgpack:"Forsaken"`
	// Reads is the format of bundles that it reads, or 0 for the first.
	Reads int `msgpack:"Reads,omitempty"`
	// Reinstated says that its revocation came back after a restore, which may have lost a later invite too.
	Reinstated bool `msgpack:"Reinstated,omitempty"`
	// Added is when the peer was made known, in Unix seconds.
	Added int64 `msgpack:"Added"`

	// Report is the head of its bundle that was imported last, and Heard is when.
	Report wire.Head `msgpack:"Report"`
	Heard  int64     `msgpack:"Heard"`
	// Interval is the seconds between its last two bundles.
	Interval int64 `msgpack:"Interval,omitempty"`
	// Imports counts its bundles.
	Imports uint64 `msgpack:"Imports"`
	// Owed says that it waits for an answer, whether or not there is news.
	Owed bool `msgpack:"Owed"`
	// Doubt says that central was restored, and has not heard from it since.
	Doubt bool `msgpack:"Doubt"`
	// Proof is the last state in which its rows were shown to be central's; Proven, that this is the one it last reported.
	Proof  Proof `msgpack:"Proof"`
	Proven bool  `msgpack:"Proven"`
	// Gap says that its last bundle built on a revision that central lacks.
	Gap bool `msgpack:"Gap"`
	// Tip is the unit's revision that was judged last. Left is the tip of the
	// line that it last forked from, with a revision made at Forked.
	Tip    wire.RevisionID `msgpack:"Tip"`
	Left   wire.RevisionID `msgpack:"Left"`
	Forked int64           `msgpack:"Forked"`
	// LineFrom is central's first revision to judge the present line.
	LineFrom uint64 `msgpack:"LineFrom,omitempty"`
	// TipMade and LeftMade are when those two were made.
	TipMade  int64 `msgpack:"TipMade"`
	LeftMade int64 `msgpack:"LeftMade"`
	// Warning is something about the peer that a person should know, since Warned.
	Warning string `msgpack:"Warning"`
	Warned  int64  `msgpack:"Warned"`
	// Aside says that the warning is of a bundle that was set aside, and ends with the next that is taken.
	Aside bool `msgpack:"Aside"`
	// Failure is why a server's last job for it failed.
	Failure string `msgpack:"Failure"`

	// Serial is that of the bundle that Report came in.
	Serial uint64 `msgpack:"Serial"`

	// Sent describes the last bundle of rows that was put in a box for it.
	Sent Written `msgpack:"Sent"`
	// Recent lists the last bundles of rows that were made for it.
	Recent []Recent `msgpack:"Recent"`
	// Told is a hash of the last list of lacking files that it was sent.
	Told uint64 `msgpack:"Told"`
}

// warningDays is how long a warning stands if its cause does not come again.
const warningDays = 30

// Warning returns what a person should know about a peer, if anything.
func (l *Ledger) Warning(p *Peer) string {
	if l.Now.Unix()-p.Warned > warningDays*24*60*60 {
		return ""
	}
	return p.Warning
}

// NewPeer returns the owner of a chain as a peer.
func (l *Ledger) NewPeer(keys wire.Chain, recipient string) *Peer {
	p := &Peer{Unit: wire.Unit{Peer: keys.Owner()}, Added: l.Now.Unix()}
	p.SetKeys(keys, recipient)
	return p
}

// SetKeys replaces the peer's public keys.
func (p *Peer) SetKeys(keys wire.Chain, recipient string) {
	p.Chain, _ = keys.MarshalText()
	p.KeyCount, p.Recipient, p.Admin = keys.Len(), recipient, keys.Admin()
}

// Peer returns a peer, or nil.
func (l *Ledger) Peer(id wire.NodeID) *Peer { return decode[Peer](l, l.state.get(keyPeer+be64(id))) }

// PutPeer stores a peer.
func (l *Ledger) PutPeer(p *Peer) {
	if l.state.get(keyPeer+be64(p.ID)) == "" {
		l.state.put(keyName+p.Name, be64(p.ID))
	}
	save(l, keyPeer+be64(p.ID), p)
}

// Peers returns central's units by name, or a unit's central.
func (l *Ledger) Peers() (peers []*Peer) {
	for _, value := range l.state.pairs(keyPeer) {
		peers = append(peers, decode[Peer](l, value))
	}
	slices.SortFunc(peers, func(a, b *Peer) int { return cmp.Compare(a.Name, b.Name) })
	return peers
}

func judgedKey(unit *Peer, id wire.RevisionID) string {
	return keyJudged + be64(unit.ID) + string(id[:])
}

// Judged reports whether central has judged a revision, and if so whether the
// unit's last bundle held it.
func (l *Ledger) Judged(unit *Peer, id wire.RevisionID) (judged, inLast bool) {
	s := l.state.get(judgedKey(unit, id))
	return s != "", s != "" && l.tuple(s, 2, 0).Nums[1] == unit.Imports
}

func revisionIDRow(id wire.RevisionID) wire.Row {
	return wire.Row{{Kind: wire.Blob, Data: string(id[:])}}
}

func revisionIDOf(row wire.Row) (id wire.RevisionID) {
	if row != nil {
		copy(id[:], row[0].Data)
	}
	return id
}

// MarkJudged records that a revision is judged, and was in the bundle being imported.
func (l *Ledger) MarkJudged(unit *Peer, r wire.Position, parent wire.RevisionID) {
	l.state.put(judgedKey(unit, r.ID), Tuple{Nums: []uint64{r.Seq, unit.Imports}, Rows: []wire.Row{revisionIDRow(parent)}}.encode())
}

// Ancestry returns a test of whether a revision that central has judged leads to r. Where that is not on record, it says yes.
func (l *Ledger) Ancestry(unit *Peer, r *wire.Revision) func(wire.Position) bool {
	// line[i] is the id of the revision i before r.
	line := []wire.RevisionID{r.ID, r.Parent}
	return func(p wire.Position) bool {
		for uint64(len(line)) <= r.Seq-p.Seq {
			link := l.tuple(l.state.get(judgedKey(unit, line[len(line)-1])), 0, 1).Rows[0]
			if link == nil {
				return true
			}
			line = append(line, revisionIDOf(link))
		}
		return line[r.Seq-p.Seq] == p.ID
	}
}

// AllJudged yields every revision of a unit that central has judged.
func (l *Ledger) AllJudged(unit *Peer) iter.Seq[wire.Position] {
	return func(yield func(wire.Position) bool) {
		for id, value := range l.state.pairs(keyJudged + be64(unit.ID)) {
			if !yield(wire.Position{Seq: l.tuple(value, 2, 0).Nums[0], ID: wire.RevisionID([]byte(id))}) {
				return
			}
		}
	}
}

// Offers yields the positions from seq on that a unit was ever sent, and so may have.
func (l *Ledger) Offers(unit *Peer, seq uint64) iter.Seq[[]wire.RevisionID] {
	stem := keyOffer + be64(unit.ID)
	return func(yield func([]wire.RevisionID) bool) {
		for pairs := range l.state.spans([]store.Span{{From: stem + be64(seq), To: spanOf(stem).To}}) {
			ids := make([]wire.RevisionID, len(pairs))
			for i, p := range pairs {
				copy(ids[i][:], p.Value)
			}
			if !yield(ids) {
				return
			}
		}
	}
}

// Sighting is what is remembered of a bundle that was imported.
type Sighting struct {
	// Asked says that it asked for an answer; Gap, that it held revisions that had to wait for a parent.
	Asked, Gap bool
}

// Seen reports whether a bundle was imported before.
func (l *Ledger) Seen(sum [32]byte) (_ Sighting, seen bool) {
	s := l.state.get(keySeen + string(sum[:]))
	t := l.tuple(s, 3, 0)
	return Sighting{t.Nums[1] != 0, t.Nums[2] != 0}, s != ""
}

// MarkSeen records that a bundle is imported.
func (l *Ledger) MarkSeen(sum [32]byte, s Sighting) {
	l.state.put(keySeen+string(sum[:]), Tuple{Nums: []uint64{uint64(l.Meta.Age), flag(s.Asked), flag(s.Gap)}}.encode())
}

// NameOf returns the name of this node or a peer.
func (l *Ledger) NameOf(id wire.NodeID) string {
	if id == l.Meta.Node.ID {
		return l.Meta.Node.Name
	}
	if l.names[id] == "" {
		if p := l.Peer(id); p != nil {
			l.names[id] = p.Name
		}
	}
	return cmp.Or(l.names[id], "another unit")
}

// FindPeer returns the peer that a person named.
func (l *Ledger) FindPeer(name string) (*Peer, error) {
	if id := l.state.get(keyName + name); id != "" {
		return decode[Peer](l, l.state.get(keyPeer+id)), l.err
	}
	peers := l.Peers()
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

// Units returns the network's units by name: as central has them, or as an admin unit last heard.
func (l *Ledger) Units() (units []wire.Unit) {
	if l.IsCentral() {
		for _, p := range l.Peers() {
			units = append(units, p.Unit)
		}
		return units
	}
	for _, value := range l.state.pairs(keyRoster) {
		units = append(units, *decode[wire.Unit](l, value))
	}
	slices.SortFunc(units, func(a, b wire.Unit) int { return cmp.Compare(a.Name, b.Name) })
	return units
}

// ClearRoster makes an admin unit forget the units.
func (l *Ledger) ClearRoster() { l.state.clear(keyRoster) }

// Enrol adds a unit to what an admin unit knows.
func (l *Ledger) Enrol(u wire.Unit) { save(l, keyRoster+be64(u.ID), &u) }
