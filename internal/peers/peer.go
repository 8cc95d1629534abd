package peers

import "github.com/satchel-sync/satchel/internal/wire"

// Peer is the stored record of a node that this one exchanges bundles with: a unit at central, or central at a unit.
// Times are in Unix seconds, by this node's clock unless a field says otherwise. Other packages change it through its
// methods.
type Peer struct {
	// Unit is the peer's id and name and, for a unit, its settings.
	wire.Unit `msgpack:",inline"`

	// Shares says which of each layer's rows the unit gets. [Parts.Update] keeps it.
	Shares []*Share `msgpack:"Shares"`
	// Scoped is central's revision that Shares has been brought up to.
	Scoped uint64 `msgpack:"Scoped"`
	// Rescope says that the unit's area has changed since then, so every row must be tested again.
	Rescope bool `msgpack:"Rescope"`
	// UpToDateAt is central's last revision at which an answer for the unit would have had no rows. The unit lacks none up
	// to there, even if it reports an earlier position, so the census counts what it is owed from there.
	UpToDateAt uint64 `msgpack:"Clear"`

	// Chain is the longest key chain that the peer has signed with, or else its invite's. It is kept as text, since
	// parsing checks every signature; [Peers.Keys] parses it.
	Chain []byte `msgpack:"Chain"`
	// KeyCount is the number of keys in Chain.
	KeyCount int `msgpack:"KeyCount"`
	// Recipient is the age public key to which bundles for the peer are encrypted.
	Recipient string `msgpack:"Recipient"`
	// Invited is the length of the chain in the unit's invite. The unit has joined once KeyCount is greater.
	Invited int `msgpack:"Invited"`
	// Reinvited says that the unit had another machine, with other keys, before its last invite.
	Reinvited bool `msgpack:"Reinvited"`
	// InvitedAt is the revision of its last invite, plus one for each key trusted since. It is part of
	// [Exchanges.Basis], so a change gives up the bundles that were encrypted to the old key.
	InvitedAt uint64 `msgpack:"InvitedAt"`
	// Expires is when the invite expires, or 0 for never.
	Expires int64 `msgpack:"Expires"`
	// KeyFirstUsed is when, by its own clock, the peer first signed with its present key. It helps to tell a late bundle
	// under an older key from a later use of that key.
	KeyFirstUsed int64 `msgpack:"Keyed"`
	// KeyFirstSerial is the serial of that first bundle, for the same purpose.
	KeyFirstSerial uint64 `msgpack:"KeyedSerial,omitempty"`
	// Abandoned is the chain that the peer had before a restore took its last keys, or nil. What it signed with those
	// is still accepted.
	Abandoned []byte `msgpack:"Abandoned"`
	// FirstLostKey is the number, counted from 1, of the first key in Abandoned that the peer has lost.
	FirstLostKey int `msgpack:"Forsaken"`
	// Reads is the newest format of bundles that the peer reads, or 0 if it has not said, which means the first.
	Reads int `msgpack:"Reads,omitempty"`
	// Reinstated says that the unit's revocation was put back after a restore of central. That restore may have lost a
	// later invite too, so a person may trust an unknown key of the unit's.
	Reinstated bool `msgpack:"Reinstated,omitempty"`
	// Added is when the peer was made known to this node.
	Added int64 `msgpack:"Added"`

	// Report is the head of the peer's last bundle to be applied, and so says where the peer stands.
	Report wire.Head `msgpack:"Report"`
	// Heard is when that bundle was applied, or 0 if none has been.
	Heard int64 `msgpack:"Heard"`
	// Interval is the seconds between its last two bundles, from which central guesses how long a block of numbers
	// must last.
	Interval int64 `msgpack:"Interval,omitempty"`
	// Imports counts the peer's bundles that were imported. It serves as the id of the last import.
	Imports uint64 `msgpack:"Imports"`
	// Owed says that the peer waits for a bundle, whether or not there is news.
	Owed bool `msgpack:"Owed"`
	// UnheardSinceRestore says that central was restored and has not heard from the unit since, so its answers ask where the unit
	// stands.
	UnheardSinceRestore bool `msgpack:"Doubt"`
	// Proof is the last position at which the unit's counts and sums were equal to central's.
	Proof Proof `msgpack:"Proof"`
	// Proven says that this is also the position that the unit last reported.
	Proven bool `msgpack:"Proven"`
	// Gap says that the unit's last bundle built on a revision that central lacks, so the next answer is a restart.
	Gap bool `msgpack:"Gap"`

	// Tip is the unit's revision that central judged last. One with another parent starts a new line of revisions, as
	// after a restore or with a copy of the unit.
	Tip wire.RevisionID `msgpack:"Tip"`
	// OldTip is the tip of the line that the unit last forked from. If that line goes on, two copies are in use.
	OldTip wire.RevisionID `msgpack:"Left"`
	// Forked is when the first revision of the present line was made, by the unit's clock.
	Forked int64 `msgpack:"Forked"`
	// LineFrom is central's first revision to judge the present line. Conflicts from before it are another line's.
	LineFrom uint64 `msgpack:"LineFrom,omitempty"`
	// TipMade is when Tip was made, by the unit's clock.
	TipMade int64 `msgpack:"TipMade"`
	// OldTipMade is when OldTip was made, by the unit's clock.
	OldTipMade int64 `msgpack:"LeftMade"`

	// Warning is something about the peer that a person should know. Read it through [Peers.Warning], which lets it
	// expire.
	Warning string `msgpack:"Warning"`
	// Warned is when the warning was last given.
	Warned int64 `msgpack:"Warned"`
	// WarningIsSetAside says that the warning is of a bundle that was set aside, and ends with the next that is taken.
	WarningIsSetAside bool `msgpack:"Aside"`
	// Failure is why a server's last job for the unit failed, or empty if it did not.
	Failure string `msgpack:"Failure"`

	// Serial is that of the bundle that Report came in. A bundle with a lower one is older.
	Serial uint64 `msgpack:"Serial"`

	// Sent describes the last bundle of rows that was put in a box for the peer. The next is compared with it, to tell
	// whether there is news.
	Sent Written `msgpack:"Sent"`
	// Recent lists the last bundles of rows that were made for the peer, so that a new one can tell relays which it
	// replaces.
	Recent []Recent `msgpack:"Recent"`
	// LacksSent is a hash of the last list of lacking files that the peer was sent. Only another list is news.
	LacksSent uint64 `msgpack:"Told"`
}

// setKeys replaces the peer's public keys.
func (p *Peer) setKeys(keys wire.Chain, recipient string) {
	p.Chain, _ = keys.MarshalText()
	p.KeyCount = keys.Len()
	p.Recipient = recipient
	p.Admin = keys.Admin()
}

// ReadsFormat2 reports whether a peer has said, or its invite ensures, that it reads bundles of format 2.
func (p *Peer) ReadsFormat2() bool { return p.Reads >= 2 }
