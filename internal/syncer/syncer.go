// Package syncer is one visit to a box: import, export, and clear up.
package syncer

import (
	"context"
	"errors"
	"log/slog"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/site"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/node"
	"github.com/satchel-sync/satchel/transport"
)

// Visit is what one sync did.
type Visit struct {
	Imported []importer.Result `json:"imported"`
	Exported []export.Result   `json:"exported"`
	Cleared  []string          `json:"cleared"`
}

// Run imports, exports if there is anything to say, and deletes the bundles that
// are of no more use. unit, if set, limits central to one unit.
func Run(ctx context.Context, n *node.Node, box transport.Box, unit string) (v Visit, err error) {
	s := (*site.Site)(n)
	ctx, release, err := s.Lock(ctx)
	if err != nil {
		return v, err
	}
	defer release()
	// The edits here must leave even if nothing can come in.
	var importErr error
	v.Imported, importErr = importer.Run(ctx, n, box, importer.Options{Unit: unit})
	if v.Exported, err = export.Run(ctx, n, box, export.Options{Unit: unit, IfNeeded: true}); err != nil {
		if importErr != nil {
			return v, importErr
		}
		return v, err
	}
	spent, err := findSpent(ctx, s, box, v)
	for _, name := range spent {
		if err := box.Delete(ctx, name); err != nil {
			slog.WarnContext(ctx, "a spent bundle could not be deleted", "file", name, "error", err)
		} else {
			v.Cleared = append(v.Cleared, name)
		}
	}
	return v, errors.Join(importErr, err)
}

// findSpent lists the bundles that this node has consumed, and those of its own
// that are superseded or acknowledged.
func findSpent(ctx context.Context, s *site.Site, box transport.Box, v Visit) (spent []string, err error) {
	entries, err := box.List(ctx)
	if err != nil {
		return nil, err
	}
	err = s.Do(ctx, store.Read, func(l *ledger.Ledger) error {
		spent = nil
		for _, r := range v.Imported {
			if r.Outcome != importer.Refused && r.Outcome != importer.Postponed {
				spent = append(spent, r.File)
			}
		}
		current := map[bundle.NodeID]string{}
		for _, r := range v.Exported {
			if !r.Recovered {
				current[l.Wrote(r.File).To] = r.File
			}
		}
		for _, e := range entries {
			if w := l.Wrote(e.Name); w != nil && current[w.To] != e.Name && (current[w.To] != "" || acknowledged(l, w)) {
				spent = append(spent, e.Name)
			}
		}
		return nil
	})
	return spent, err
}

func acknowledged(l *ledger.Ledger, w *ledger.Written) bool {
	if !l.IsCentral() {
		return w.Carried && l.Meta.Acked >= w.Head
	}
	at := l.Peer(w.To).Report.Position
	return w.Carried && at.Seq >= w.Head && l.Has(at)
}
