package judge

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/policy"
)

func heldReason(l *ledger.Ledger, ly *ledger.Layer) string {
	return fmt.Sprintf("layer %s is held at %s; the edit is tried again when that ends", ly.Name, l.Meta.Node.Name)
}

// waiting is a conflict whose edit was turned away by a hold.
type waiting struct {
	id     string
	author bundle.NodeID
	seq    uint64
}

// Resume judges again the edits that central turned away only because their
// layer was held. Those that fit go in, and their conflicts close.
func Resume(l *ledger.Ledger) error {
	var queue []waiting
	for _, ly := range l.Layers() {
		if !ly.Waiting || ly.Held != "" {
			continue
		}
		ly.Waiting = false
		for c := range l.OpenConflicts(ly) {
			if c.Reason == heldReason(l, ly) {
				queue = append(queue, waiting{c.ID, c.Author, c.Revision.Seq})
			}
		}
	}
	if queue == nil {
		return nil
	}
	slices.SortFunc(queue, func(a, b waiting) int {
		return cmp.Or(cmp.Compare(a.author, b.author), cmp.Compare(a.seq, b.seq), cmp.Compare(a.id, b.id))
	})
	for failed := map[string]string{}; ; {
		if err := l.Try(func() error { return resume(l, queue, failed) }); !errors.Is(err, errRetry) {
			return err
		}
	}
}

var errRetry = errors.New("some of the edits do not go in")

func resume(l *ledger.Ledger, queue []waiting, failed map[string]string) error {
	l.Begin(l.Meta.Node.ID, bundle.Position{})
	l.Open().Note = "took in the edits that waited for a held layer"
	amendment := NewAmendment(l)
	for _, w := range queue {
		c := l.Conflict(w.id)
		ly := l.Layer(c.Layer)
		id := ly.Identity(c.Key())
		out := policy.Merge(&ly.Layer, amendment.Row(ly, id), policy.Edit(&ly.Layer, c.Base, c.Unit))
		if reason := cmp.Or(failed[c.ID], out.Conflict); reason != "" {
			c.Reason, c.Central = reason, amendment.Row(ly, id)
		} else {
			c.Resolution = "unit"
			amendment.Put(ly, id, out.Row, c.ID)
		}
		l.Mention(c)
	}
	rejected, err := amendment.Make()
	if err != nil {
		return err
	}
	for id, reason := range rejected {
		failed[id], err = reason, errRetry
	}
	l.End(false)
	return err
}
