package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/box/revoked"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A revocation must outlive a restore of central's database. So central's folder
// has them too, and so has every unit, with central's signature.

// maxRevocations keeps those that a head carries within its limit.
const maxRevocations = 5000

// inviteKey returns the key of the invite that a unit's chain comes from, or "" for central's.
func inviteKey(keys wire.Chain) string {
	invites := keys.Invites()
	if invites == nil {
		return ""
	}
	return string(invites[len(invites)-1])
}

// HasEnded reports whether the invite with a key is revoked or replaced.
func (l *Ledger) HasEnded(key []byte) bool { return l.state.get(keyRevoked+string(key)) != "" }

func (l *Ledger) ended(keys wire.Chain) bool { return l.HasEnded([]byte(inviteKey(keys))) }

// Revoke ends the invite that p's keys come from, for good.
func (l *Ledger) Revoke(p *Peer) { l.endInvite(inviteKey(l.Keys(p)), present) }

func (l *Ledger) endInvite(key, value string) (isNew bool) {
	if key == "" || l.state.get(keyRevoked+key) != "" {
		return false
	}
	l.state.put(keyRevoked+key, value)
	l.Meta.Revoked++
	return true
}

// RestoreRevocations ends, at central, the invites with these keys. It returns the units that must now be revoked again.
func (l *Ledger) RestoreRevocations(keys [][]byte) (units []*Peer) {
	news := false
	for _, key := range keys {
		news = l.endInvite(string(key), present) || news
	}
	if !news {
		return nil
	}
	return slices.DeleteFunc(l.Peers(), func(p *Peer) bool { return p.Revoked || !l.ended(l.Keys(p)) })
}

// KeepRevocations stores, at a unit, those that central has sent.
func (l *Ledger) KeepRevocations(list []wire.Revocation) {
	for _, r := range list {
		signature := wire.Value{Kind: wire.Blob, Data: string(r.Signature)}
		l.endInvite(string(r.Key), Tuple{[]uint64{uint64(l.Meta.Age)}, []wire.Row{{signature}}}.encode())
	}
}

// RevocationsFor returns those that a peer may lack. At central they are yet to be signed.
// A unit repeats the recent ones unasked, so that a restored central has them from its first bundle.
func (l *Ledger) RevocationsFor(p *Peer) (list []wire.Revocation) {
	lacks := p.Report.Revoked != l.Meta.Revoked
	if l.Meta.Revoked == 0 || !p.ReadsFormat2() || l.IsCentral() && !lacks {
		return nil
	}
	for key, value := range l.state.pairs(keyRevoked) {
		if l.IsCentral() {
			list = append(list, wire.Revocation{Key: []byte(key)})
		} else if t := l.tuple(value, 1, 1); lacks || !l.pastKeeping(int64(t.Nums[0])) {
			list = append(list, wire.Revocation{Key: []byte(key), Signature: []byte(t.Rows[0][0].Data)})
		}
	}
	return list[:min(len(list), maxRevocations)]
}

// Revocations returns central's word to relays.
func (l *Ledger) Revocations() (list revoked.List) {
	for key := range l.state.pairs(keyRevoked) {
		list.Revoked = append(list.Revoked, []byte(key))
	}
	if list.Revoked == nil {
		return list
	}
	for _, p := range l.Peers() {
		if invites := l.Keys(p).Invites(); !p.Revoked && list.Stops(invites) {
			list.Kept = append(list.Kept, invites[len(invites)-1])
		}
	}
	return list
}
