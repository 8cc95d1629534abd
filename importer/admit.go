package importer

import (
	"cmp"
	"fmt"
	"io"

	"filippo.io/age"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/wire"
)

// refusal is why a bundle with a good signature is not taken all the same.
type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) Unwrap() error   { return wire.ErrInvalid }

// claim is a refusal that a person can overrule, by trusting the key.
type claim struct {
	refusal
	ledger.Claim
}

// apply takes one verified bundle.
func apply(l *ledger.Ledger, keys *nodedir.Keys, file io.Reader, label wire.Label, sum [32]byte, result *Result) (err error) {
	// A unit may be faulty in ways that no check foresees, and the other bundles must go on.
	defer func() {
		if cause := recover(); cause != nil {
			err = refusal(fmt.Sprintf("%s: %v", crashed, cause))
		}
	}()
	peer, standing, err := sender(l, label)
	if err != nil {
		return err
	}
	before, seen := l.Seen(sum)
	// The unit has since sent all that it has, so a parent that is still missing was lost at both ends.
	orphaned := before.Gap && peer != nil && !peer.Gap && peer.Serial > label.Serial && !l.Lost(peer.Report.Position)
	if seen && peer != nil && !orphaned {
		// The sender would not repeat itself if it had the answer.
		result.Outcome, peer.Owed = Repeat, peer.Owed || before.Asked
		heard(l, peer)
		return nil
	}
	r, err := wire.NewReader(file, keys.Decrypters())
	if err != nil {
		return err
	}
	defer r.Close()
	in := &stream{Reader: r}
	if _, err := age.ParseX25519Recipient(r.Head.Recipient); err != nil {
		return refusal("it announces a key that is not an age key")
	}
	receipt := l.NewReceipt()
	each(in, receipt.Add)
	switch {
	case standing == ledger.Superseded && overtaken(l, peer, in):
		result.Outcome, result.Reason = Outdated, "its sender has changed its key since, and has said all of this again"
		// It may have been refused while it was ahead of the bundle that says it again.
		l.DropClaim(peer.ID)
		return nil
	case standing != ledger.Admitted:
		why := objection(l, standing, label)
		return claim{why, ledger.Claim{Keys: label.Keys, Recipient: r.Head.Recipient, Reason: string(why)}}
	case label.Keys.Len() > peer.KeyCount && !l.Abandoned(peer, label.Keys):
		peer.SetKeys(label.Keys, r.Head.Recipient)
		peer.Keyed, peer.KeyedSerial = r.Head.Made, label.Serial
	}
	// An older bundle may be from before an upgrade.
	if r.Head.Reads > peer.Reads && peer.Sent.Serial != 0 && l.IsCentral() {
		l.Retell(peer)
	}
	if label.Serial >= peer.Serial || r.Head.Reads > peer.Reads {
		peer.Reads = r.Head.Reads
	}
	l.PutPeer(peer)
	if err := takeRevocations(l, keys, r.Head); err != nil {
		return err
	}
	peer = l.Peer(peer.ID)
	var asked bool
	in.watch = func(s wire.Section) { l.Receiving(peer.ID, s) }
	if l.IsCentral() {
		asked, err = takeRevisions(l, peer, in, orphaned, result)
	} else {
		asked, err = takeAnswer(l, peer, in, result)
	}
	if err != nil {
		return err
	}
	if peer.Owed = peer.Owed || asked; result.Outcome == Applied {
		// An older bundle's list would ask for files that have come since.
		if label.Serial > peer.Serial || r.Head.Made > peer.Report.Made {
			receipt.Settle(peer.ID, reached(l, r.Head))
		}
		if peer.Heard != 0 {
			peer.Interval = l.Now.Unix() - peer.Heard
		}
		peer.Report, peer.Serial, peer.Heard = r.Head, label.Serial, l.Now.Unix()
		peer.Report.Revocations = nil
		l.MarkSeen(sum, ledger.Sighting{Asked: asked, Gap: peer.Gap && !orphaned})
	}
	// Central has taken up the key that this unit was left with.
	if !l.IsCentral() && r.Head.KnownKeys == keys.Chain.Len() {
		l.Meta.KeyCount = keys.Chain.Len()
	}
	heard(l, peer)
	return nil
}

// takeRevocations has a unit keep central's, and a restored central take back those that it signed.
func takeRevocations(l *ledger.Ledger, keys *nodedir.Keys, head wire.Head) error {
	if !l.IsCentral() {
		l.KeepRevocations(head.Revocations)
		return nil
	}
	var signed [][]byte
	for _, r := range head.Revocations {
		if !l.HasEnded(r.Key) && keys.Chain.EverSigned(wire.ForRevocation, r.Key, r.Signature) {
			signed = append(signed, r.Key)
		}
	}
	if signed == nil {
		return nil
	}
	l.NoticeLostPosition(true)
	return orders.RevokeAgain(l, signed)
}

// sender refuses a bundle that is not for this node, or whose sender cannot even make a claim.
func sender(l *ledger.Ledger, label wire.Label) (*ledger.Peer, ledger.Standing, error) {
	peer, standing := l.Standing(label.Keys)
	if label.Keys.Network() != l.Meta.Network || label.To != l.Meta.Node {
		return nil, standing, refusal(fmt.Sprintf("it is for another node that is also called %s", label.To.Name))
	} else if standing != ledger.Admitted && !standing.Claims() {
		return nil, standing, objection(l, standing, label)
	}
	return peer, standing, nil
}

const crashed = "satchel failed on its contents, which is a fault to report"

// reached returns the last of this node's revisions that the sender of an applied bundle has.
func reached(l *ledger.Ledger, head wire.Head) uint64 {
	if !l.IsCentral() {
		return l.Meta.Acked
	} else if l.Has(head.Position) {
		return head.Position.Seq
	}
	return 0
}

func heard(l *ledger.Ledger, peer *ledger.Peer) {
	if peer.Aside {
		peer.Aside, peer.Warning = false, ""
	}
	l.PutPeer(peer)
}

// clockSlack is how far apart, in seconds, two clocks can be that are both about right.
const clockSlack = 24 * 60 * 60

// overtaken reports whether a bundle under an older key was on the road when its
// sender rotated. Nothing of it is applied either way, so a clock may have a say. The serial has one
// too, or a date that was far ahead would have a restored sender's bundles passed over for good.
func overtaken(l *ledger.Ledger, peer *ledger.Peer, in *stream) bool {
	late := in.Head.Made <= peer.Keyed && in.Label.Serial <= cmp.Or(peer.KeyedSerial, peer.Serial)
	// A rotation that is dated in the future says nothing of a bundle that is dated today.
	if now := l.Now.Unix(); peer.Keyed > now+clockSlack && max(in.Head.Made-now, now-in.Head.Made) < clockSlack {
		late = false
	}
	// What a restored central has lost comes again, once the unit has its restart.
	again := peer.Gap || l.IsCentral() && l.Lost(peer.Report.Position)
	each(in, func(r *wire.Revision) error {
		judged, _ := l.Judged(peer, r.ID)
		late = late && (judged || again)
		return in.skipRevision()
	})
	return late
}

func objection(l *ledger.Ledger, standing ledger.Standing, label wire.Label) refusal {
	var text string
	switch standing {
	case ledger.Unknown:
		text = "its sender, %s, is not known here; if an admin unit added it, import that unit's bundle first; if central was restored, run `satchel key trust %[1]s`"
	case ledger.Revoked:
		text = "its sender, %s, is revoked"
	case ledger.Replaced:
		text = "it is from a machine that %s had before it was reinvited"
	case ledger.Uninvited:
		text = "it is signed with the key in the invite of %s, which no unit uses"
	case ledger.Expired:
		text = "the invite of %s expired long before this, its first bundle, came; if it is truly that unit's, run `satchel key trust %[1]s`"
	case ledger.Superseded:
		text = "it is signed with a key that %s has rotated away; if that node was restored from a backup, run `satchel key restore` there, " +
			"or `satchel key trust %[1]s` here; if not, someone else has the old key"
	default:
		if text = "it is signed with a key that %s is not known to use; if it was restored from a backup, run `satchel key trust %[1]s`"; l.IsCentral() {
			text = "its invite was used a second time, and only the first machine to answer is this unit; give the other an invite of its own " +
				"with `satchel unit add`, or run `satchel key trust %s` to make this one the unit"
		}
	}
	return refusal(fmt.Sprintf(text, label.Keys.Owner().Name))
}
