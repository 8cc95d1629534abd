package export

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport"
)

// stray is a bundle of edits that only the node's folder still has.
type stray struct{ path, name, sum string }

// findStrays returns the journal's bundles that the database has lost. It also moves the serial number past
// theirs: central answers the bundle that it takes last, and that must be the database's own.
func (r *run) findStrays(db *replica.DB) (strays []stray) {
	for _, s := range r.dir.Strays(db) {
		f, err := os.Open(s.Path)
		if err != nil {
			db.Fail(err)
			continue
		}
		sum := sha256.New()
		label, _, err := wire.Verify(io.TeeReader(f, sum))
		if errors.Join(err, f.Close()) == nil {
			db.Meta.SkipSerials(label.Serial)
			stem := layout.Stem(db.Meta.Node.Name, wire.CentralName)
			name := fmt.Sprintf("%s%s%x%s", stem, layout.Recovered, s.Last.ID[:4], transport.Suffix)
			strays = append(strays, stray{path: s.Path, name: name, sum: hex.EncodeToString(sum.Sum(nil))})
		}
	}
	return strays
}

func (r *run) sendStray(ctx context.Context, s stray) error {
	name := r.box.Path(r.dir.Outward(wire.CentralName), s.name)
	size, err := r.sendFile(ctx, name, s.path)
	if err == nil {
		r.results = append(r.results, Result{
			File:      name,
			To:        wire.CentralName,
			Bytes:     size,
			Recovered: true,
			SHA256:    s.sum,
			Link:      r.box.Link(name),
		})
	}
	return err
}
