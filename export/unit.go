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
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport"
)

// planRevisions plans a unit's bundle, and returns what sets its content apart.
func planRevisions(l *ledger.Ledger, m *message) string {
	m.written.Carried = l.Meta.Head.Seq > l.Meta.Acked
	m.head.Ask = l.Meta.Apart
	m.news = m.news || m.written.Carried
	m.body = func(out *output) { l.Unacknowledged(wire.MaxSpliced, out.write) }
	return fmt.Sprint(l.Meta.Head, l.Meta.Acked)
}

// reportLayers returns what central should hear of even if no row moved.
func reportLayers(l *ledger.Ledger, m *message) (housekeeping string) {
	for _, ly := range l.Layers() {
		report := wire.LayerReport{ID: ly.ID, Rows: ly.UpstreamRows, Sum: ly.UpstreamSum, Held: ly.Held, Want: ly.Stale && !ly.Frozen(), Drift: ly.Drift}
		report.Columns, report.Tag = ly.Lineage()
		if report.Held != "" || report.Drift {
			housekeeping += fmt.Sprint(ly.ID, report.Held, report.Drift)
		}
		m.news, m.head.Layers = m.news || report.Want, append(m.head.Layers, report)
	}
	// Edits may still be on their way in a layer that has ended.
	for _, ly := range l.AllLayers()[len(l.Layers()):] {
		if columns, tag := ly.Lineage(); tag != 0 && l.Meta.Head.Seq > l.Meta.Acked {
			m.head.Layers = append(m.head.Layers, wire.LayerReport{ID: ly.ID, Ended: true, Columns: columns, Tag: tag})
		}
	}
	return housekeeping
}

// stray is a bundle of edits that only the node's folder still has.
type stray struct{ path, name, sum string }

// findStrays also moves the serial past theirs, since central answers the bundle that it takes last.
func (r *run) findStrays(l *ledger.Ledger) (strays []stray) {
	for _, s := range r.site.Strays(l) {
		f, err := os.Open(s.Path)
		if err != nil {
			l.Fail(err)
			continue
		}
		sum := sha256.New()
		label, _, err := wire.Verify(io.TeeReader(f, sum))
		if errors.Join(err, f.Close()) == nil {
			l.Meta.Serial = max(l.Meta.Serial, label.Serial)
			name := fmt.Sprintf("%s%s%x%s", layout.Stem(l.Meta.Node.Name, wire.CentralName), layout.Recovered, s.Last.ID[:4], transport.Suffix)
			strays = append(strays, stray{s.Path, name, hex.EncodeToString(sum.Sum(nil))})
		}
	}
	return strays
}

func (r *run) sendStray(ctx context.Context, s stray) error {
	name := r.box.Path(r.site.Outward(wire.CentralName), s.name)
	size, err := r.sendFile(ctx, name, s.path)
	if err == nil {
		r.results = append(r.results, Result{File: name, To: wire.CentralName, Bytes: size, Recovered: true, SHA256: s.sum, Link: r.box.Link(name)})
	}
	return err
}
