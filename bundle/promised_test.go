package bundle_test

import "github.com/satchel-sync/satchel/bundle"

// The compiler checks that the fields and methods which the comments promise are still there.
var (
	_ = bundle.Label{Keys: bundle.Chain{}, To: bundle.Peer{ID: 1, Name: "north"}, Serial: 1, Files: true}
	_ = bundle.Unit{Peer: bundle.Peer{}, Admin: true}
	_ = bundle.Value{Kind: bundle.Text, Num: int64(0), Data: ""}
	_ = bundle.Layer{Name: "", Columns: []bundle.Column{{Name: "", Type: bundle.TypeText, Latest: true}}, Key: []int{0}, ByFeature: true}
	_ = bundle.Change{Op: bundle.Update, New: bundle.Row{}, Old: bundle.Row{}}
	_ = bundle.Cause{Code: "", Fields: []string{}}
	_ = bundle.Reader{Label: bundle.Label{}}

	_, _, _ = bundle.Chain.Network, bundle.Chain.Owner, bundle.Value.Float
	_, _    = (*bundle.Reader).Next, (*bundle.Reader).Close
)
