package policy_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/policy"
)

func TestMergeLaws(t *testing.T) {
	for seed := range uint64(20000) {
		r := rand.New(rand.NewPCG(seed, 0))
		l := &bundle.Layer{Key: []int{0}, ByFeature: r.IntN(4) == 0, Columns: make([]bundle.Column, 4)}
		// Few values, so that edits meet. The long one travels as its hash.
		long := bundle.TextValue(strings.Repeat("long", 9))
		values := []bundle.Value{{Kind: bundle.Null}, bundle.TextValue(""), bundle.IntValue(7), long}
		vary := func(row bundle.Row) bundle.Row {
			if r.IntN(6) == 0 {
				return nil
			}
			out := bundle.Row{bundle.IntValue(1), values[0], values[0], values[0]}.Patched(row)
			for i := 1; i < len(out); i++ {
				if r.IntN(3) == 0 {
					out[i] = values[r.IntN(len(values))]
				}
			}
			return out
		}
		base := vary(nil)
		a, b := vary(base), vary(base)
		if l.Same(base, a) || l.Same(base, b) {
			continue
		}
		law := func(name string, holds bool) {
			if !holds {
				t.Fatalf("seed %d: not so that %s; base %v, a %v, b %v", seed, name, base, a, b)
			}
		}
		editA, editB := policy.Edit(l, base, a), policy.Edit(l, base, b)
		alone, twice := policy.Merge(l, base, editA), policy.Merge(l, a, editA)
		law("an edit alone goes in", alone.Conflict == "" && l.Same(alone.Row, a))
		law("an edit twice is as once", twice.Conflict == "" && twice.Redundant && l.Same(twice.Row, a))
		ab, ba := policy.Merge(l, a, editB), policy.Merge(l, b, editA)
		if ab.Conflict != "" {
			law("a conflict changes nothing", l.Same(ab.Row, a))
			law("a conflict is one in either order", ba.Conflict != "" || l.ByFeature)
			continue
		}
		law("the order does not matter", l.Same(ab.Row, ba.Row) || l.ByFeature)
		law("a delete takes no edit with it", (ab.Row == nil) == (a == nil) && (a == nil) == (b == nil))
		for i := 1; base != nil && ab.Row != nil && i < len(base); i++ {
			law("each changed cell is kept", (a[i] == base[i] || ab.Row[i] == a[i]) && (b[i] == base[i] || ab.Row[i] == b[i]))
			law("no cell is made up", ab.Row[i] == a[i] || ab.Row[i] == b[i])
		}
	}
}
