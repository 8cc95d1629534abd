package policy_test

import (
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/policy"
)

func TestForbids(t *testing.T) {
	of := func(owner string) bundle.Row { return bundle.Row{bundle.IntValue(1), {Kind: bundle.Text, Data: owner}} }
	own, other, unowned := of("évora"), of("faro"), bundle.Row{bundle.IntValue(1), {Kind: bundle.Null}}
	for _, c := range []struct {
		name, mode    string
		admin         bool
		before, after bundle.Row
		want          string
	}{
		{"any row", policy.Sync, false, other, unowned, ""},
		{"insert", policy.Publish, false, nil, own, "published"},
		{"delete", policy.Publish, false, own, nil, "published"},
		{"admin", policy.Publish, true, other, own, ""},
		{"insert", policy.Backup, false, nil, own, ""},
		{"delete", policy.Backup, false, own, nil, ""},
		{"letter case", policy.Backup, false, own, of("ÉVORA"), ""},
		{"give away", policy.Backup, false, own, other, "office must be évora"},
		{"no owner", policy.Backup, false, nil, unowned, "office must be évora"},
		{"take", policy.Backup, false, other, own, "not évora's"},
		{"claim", policy.Backup, false, unowned, own, "not évora's"},
		{"admin", policy.Backup, true, other, nil, "not évora's"},
	} {
		l := &bundle.Layer{Name: "t", Mode: c.mode, Owner: 1, Columns: []bundle.Column{{Name: "id"}, {Name: "office"}}}
		got := policy.Forbids(l, bundle.Unit{Peer: bundle.Peer{Name: "évora"}, Admin: c.admin}, c.before, c.after)
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) || strings.Contains(got, "faro") {
			t.Errorf("%s, %s: got %q, want %q", c.mode, c.name, got, c.want)
		}
	}
}
