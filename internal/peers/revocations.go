package peers

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/box/revoked"
	"github.com/satchel-sync/satchel/internal/state"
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
func (ps *Peers) HasEnded(key []byte) bool { return ps.state.Get(state.KeyRevoked+string(key)) != "" }

func (ps *Peers) ended(keys wire.Chain) bool { return ps.HasEnded([]byte(inviteKey(keys))) }

// Revoke ends the invite that p's keys come from, for good.
func (ps *Peers) Revoke(p *Peer) { ps.endInvite(inviteKey(ps.Keys(p)), state.Present) }

func (ps *Peers) endInvite(key, value string) (isNew bool) {
	if key == "" || ps.state.Get(state.KeyRevoked+key) != "" {
		return false
	}
	ps.state.Put(state.KeyRevoked+key, value)
	ps.Meta.InviteEnded()
	return true
}

// RestoreRevocations ends, at central, the invites with these keys. It returns the units that must now be revoked again.
func (ps *Peers) RestoreRevocations(keys [][]byte) (units []*Peer) {
	news := false
	for _, key := range keys {
		news = ps.endInvite(string(key), state.Present) || news
	}
	if !news {
		return nil
	}
	units = slices.DeleteFunc(ps.All(), func(p *Peer) bool { return p.Revoked || !ps.ended(ps.Keys(p)) })
	for _, p := range units {
		p.Reinstated = true
	}
	return units
}

// KeepRevocations stores, at a unit, those that central has sent.
func (ps *Peers) KeepRevocations(list []wire.Revocation) {
	for _, r := range list {
		signature := wire.Value{Kind: wire.Blob, Data: string(r.Signature)}
		ps.endInvite(string(r.Key), state.Tuple{Nums: []uint64{uint64(ps.Meta.Age)}, Rows: []wire.Row{{signature}}}.Encode())
	}
}

// RevocationsFor returns those that a peer may lack. At central they are yet to be signed.
// A unit repeats the recent ones unasked, so that a restored central has them from its first bundle.
func (ps *Peers) RevocationsFor(p *Peer) (list []wire.Revocation) {
	lacks := p.Report.Revoked != ps.Meta.Revoked
	if ps.Meta.Revoked == 0 || !p.ReadsFormat2() || ps.IsCentral() && !lacks {
		return nil
	}
	for key, value := range ps.state.Pairs(state.KeyRevoked) {
		if ps.IsCentral() {
			list = append(list, wire.Revocation{Key: []byte(key)})
		} else if t := ps.state.Tuple(value, 1, 1); lacks || !ps.PastKeeping(int64(t.Nums[0])) {
			list = append(list, wire.Revocation{Key: []byte(key), Signature: []byte(t.Rows[0][0].Data)})
		}
	}
	return list[:min(len(list), maxRevocations)]
}

// Revocations returns central's word to relays.
func (ps *Peers) Revocations() (list revoked.List) {
	for key := range ps.state.Pairs(state.KeyRevoked) {
		list.Revoked = append(list.Revoked, []byte(key))
	}
	if list.Revoked == nil {
		return list
	}
	for _, p := range ps.All() {
		if invites := ps.Keys(p).Invites(); !p.Revoked && list.Stops(invites) {
			list.Kept = append(list.Kept, invites[len(invites)-1])
		}
	}
	return list
}
