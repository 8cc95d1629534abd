package peers

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/box/revoked"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A revocation must outlive a restore of central's database. So central's folder
// has them too, and so has every unit, with central's signature.

// maxRevocations keeps the revocations that a bundle's head carries within the head's limit.
const maxRevocations = 5000

// keptRevocation is how a unit stores a revocation. The invite's key is in the entry's key.
// Central stores only [state.Present], since it can sign them again.
type keptRevocation struct {
	// aged is the unit's age when it got the revocation.
	aged      int64
	signature string
}

func (r keptRevocation) encode() string {
	signature := wire.Value{Kind: wire.Blob, Data: r.signature}
	return state.Tuple{Nums: []uint64{uint64(r.aged)}, Rows: []wire.Row{{signature}}}.Encode()
}

func decodeKeptRevocation(s *state.State, value string) keptRevocation {
	t := s.Tuple(value, 1, 1)
	r := keptRevocation{aged: int64(t.Nums[0])}
	if len(t.Rows[0]) > 0 {
		r.signature = t.Rows[0][0].Data
	}
	return r
}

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

// ended reports whether the invite that a chain comes from has ended.
func (ps *Peers) ended(keys wire.Chain) bool { return ps.HasEnded([]byte(inviteKey(keys))) }

// Revoke ends the invite that p's keys come from, for good.
func (ps *Peers) Revoke(p *Peer) { ps.endInvite(inviteKey(ps.Keys(p)), state.Present) }

// endInvite stores value for an invite's key, unless the invite has ended already.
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

// KeepRevocations stores, at a unit, the revocations that central has sent.
func (ps *Peers) KeepRevocations(list []wire.Revocation) {
	for _, r := range list {
		kept := keptRevocation{aged: ps.Meta.Age, signature: string(r.Signature)}
		ps.endInvite(string(r.Key), kept.encode())
	}
}

// RevocationsFor returns the revocations that a peer may lack. At central they are yet to be signed.
// A unit repeats the recent ones unasked, so that a restored central has them from its first bundle.
func (ps *Peers) RevocationsFor(p *Peer) (list []wire.Revocation) {
	lacks := p.Report.Revoked != ps.Meta.Revoked
	if ps.Meta.Revoked == 0 || !p.ReadsFormat2() || ps.IsCentral() && !lacks {
		return nil
	}
	for key, value := range ps.state.Pairs(state.KeyRevoked) {
		if ps.IsCentral() {
			list = append(list, wire.Revocation{Key: []byte(key)})
		} else if kept := decodeKeptRevocation(ps.state, value); lacks || !ps.PastKeeping(kept.aged) {
			list = append(list, wire.Revocation{Key: []byte(key), Signature: []byte(kept.signature)})
		}
	}
	return list[:min(len(list), maxRevocations)]
}

// Revocations returns the list that central gives to relays: the invites that have ended, and those of the live units
// that the list would otherwise stop.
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
