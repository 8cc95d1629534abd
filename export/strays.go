package export

import (
	"context"
	"fmt"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport"
)

// stray is a bundle of edits that only the node's folder still has, with its name in a box.
type stray struct {
	nodedir.Stray
	name string
}

// findStrays returns the journal's bundles that the database has lost. It also moves the serial number past
// theirs: central answers the bundle that it takes last, and that must be the database's own.
func (r *run) findStrays(db *replica.DB) (strays []stray) {
	sound, _ := r.dir.Journal().Strays(db)
	for _, s := range sound {
		db.Meta.SkipSerials(s.Serial)
		stem := layout.Stem(db.Meta.Node.Name, wire.CentralName)
		strays = append(strays, stray{Stray: s, name: fmt.Sprintf("%s%s%x%s", stem, layout.Recovered, s.Last.ID[:4], transport.Suffix)})
	}
	return strays
}

func (r *run) sendStray(ctx context.Context, s stray) error {
	name := r.box.Path(r.dir.Outward(wire.CentralName), s.name)
	size, err := r.sendFile(ctx, name, s.Path)
	if err == nil {
		r.results = append(r.results, Result{
			File:      name,
			To:        wire.CentralName,
			Bytes:     size,
			Recovered: true,
			SHA256:    s.SHA256,
			Link:      r.box.Link(name),
		})
	}
	return err
}
