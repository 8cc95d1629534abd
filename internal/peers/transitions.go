package peers

import (
	"cmp"
	"time"

	"github.com/satchel-sync/satchel/internal/wire"
)

// These are the ways in which a peer's record changes from outside this package.

// Owe records that the peer waits for a bundle, whether or not there is news.
func (p *Peer) Owe() { p.Owed = true }

// HeardFrom records that a bundle of the peer's has been read, which ends a warning about one that was set aside.
func (p *Peer) HeardFrom() {
	if p.WarningIsSetAside {
		p.WarningIsSetAside = false
		p.Warning = ""
	}
}

// Rotated takes up the newer keys that a bundle has announced.
func (p *Peer) Rotated(label wire.Label, head wire.Head) {
	p.setKeys(label.Keys, head.Recipient)
	p.KeyFirstUsed = head.Made
	p.KeyFirstSerial = label.Serial
}

// SaysItReads records the format that a bundle's sender reads. An older bundle may be from before an upgrade, and
// cannot lower it.
func (p *Peer) SaysItReads(format int, serial uint64) {
	if serial >= p.Serial || format > p.Reads {
		p.Reads = format
	}
}

// StartImport counts one more bundle from the peer.
func (p *Peer) StartImport() { p.Imports++ }

// Applied records the head of a bundle that has been applied.
func (p *Peer) Applied(head wire.Head, serial uint64, now time.Time) {
	if p.Heard != 0 {
		p.Interval = now.Unix() - p.Heard
	}
	head.Revocations = nil
	p.Report = head
	p.Serial = serial
	p.Heard = now.Unix()
}

// Located records that a unit has told a restored central where it stands.
func (p *Peer) Located() { p.UnheardSinceRestore = false }

// SetGap records whether the unit's last bundle built on something that central lacks.
func (p *Peer) SetGap(gap bool) { p.Gap = gap }

// Judged records the unit's revision that central's revision seq has judged. It reports whether that
// has left the line of revisions which the unit was on, as after a restore or with a copy.
// Only with a copy does the old line go on afterwards. The clocks decide no more than the warning of that.
func (p *Peer) Judged(r *wire.Revision, seq uint64, now time.Time) (forked bool) {
	if r.Parent != p.Tip {
		backOnOldLine := r.Parent == p.OldTip && r.Seq > 1 && p.OldTipMade <= p.Forked && p.Forked <= r.Made
		if backOnOldLine {
			p.warn("two copies of it are in use; no edit is lost, but each takes the other's answers; "+
				"give one an invite of its own (this warning ends 30 days after the last sign of it)", now)
		}
		forked = p.Tip != wire.RevisionID{}
		p.OldTip, p.OldTipMade = p.Tip, p.TipMade
		p.Forked = r.Made
		p.LineFrom = seq
	}
	p.Tip, p.TipMade = r.ID, r.Made
	return forked
}

func (p *Peer) warn(text string, now time.Time) {
	p.Warning = text
	p.Warned = now.Unix()
}

// BundleSetAside warns of a bundle that a server could not take, until it takes another.
func (p *Peer) BundleSetAside(warning string, now time.Time) {
	p.warn(warning, now)
	p.WarningIsSetAside = true
}

// JobEnded records why a server's last job for the unit failed, or with "" that it did not.
func (p *Peer) JobEnded(failure string) { p.Failure = failure }

// HasAllUpTo records that the unit lacks no rows as of central's revision seq, though it may report an earlier one.
func (p *Peer) HasAllUpTo(seq uint64) { p.UpToDateAt = seq }

// Dispatched records that a bundle of rows is in a box. imports is what Imports was when it was
// planned: another process may have imported a bundle since, which is still to be answered.
func (p *Peer) Dispatched(w Written, imports uint64) {
	p.Owed = p.Owed && p.Imports != imports
	p.Sent = w
	p.LacksSent = cmp.Or(w.Lacks, p.LacksSent)
}

// DoubtPart has every row tested again for the unit's part.
func (p *Peer) DoubtPart() { p.Rescope = true }

// Subscribe adds a layer to those that a unit is given by name.
func (p *Peer) Subscribe(layer wire.LayerID) { p.Layers = append(p.Layers, layer) }

// Readmitted records that the last key of the unit's chain is its own and no invite's, so that it counts as joined.
func (p *Peer) Readmitted() { p.Invited-- }

// Enrol carries out, at central, an order about a unit. settings are the unit's once the order has changed them.
func (ps *Peers) Enrol(settings wire.Unit, o *wire.UnitOrder) {
	p := ps.Get(settings.ID)
	if p != nil && (o.Revoke || o.Keys != nil) {
		ps.Revoke(p)
		ps.shelf.Unlink(p.ID)
	}
	if o.Keys != nil {
		p = ps.invite(p, o)
	}
	p.Unit = settings
	p.Rescope = p.Rescope || o.Area != nil
	ps.Meta.RosterChanged(ps.Log.Open().Seq)
}

// invite records a unit's new machine, which starts from nothing. Of the record before, if there was one, it keeps
// only the shares and the count of imports.
func (ps *Peers) invite(before *Peer, o *wire.UnitOrder) *Peer {
	old := *cmp.Or(before, &Peer{})
	p := ps.Add(*o.Keys, o.Recipient)
	p.Invited = p.KeyCount
	p.InvitedAt = ps.Log.Open().Seq
	p.Expires = o.Expires
	p.Reads = o.Reads
	p.Shares = old.Shares
	p.Scoped = old.Scoped
	p.Rescope = old.Rescope
	p.Imports = old.Imports
	p.Reinvited = before != nil
	return p
}
