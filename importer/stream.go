package importer

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/reason"
	"github.com/satchel-sync/satchel/policy"
)

// stream reads a bundle's sections with one of look-ahead. Its first error sticks.
type stream struct {
	*bundle.Reader
	ahead bundle.Section
	err   error
	// watch, if set, sees each section that is taken.
	watch func(bundle.Section)
}

// one gives fn the next section if it is a T, and reports whether that went well.
func one[T bundle.Section](in *stream, fn func(T) error) bool {
	if in.ahead == nil && in.err == nil {
		in.ahead, in.err = in.Next()
	}
	section, ok := in.ahead.(T)
	if !ok || in.err != nil {
		return false
	}
	if in.ahead = nil; in.watch != nil {
		in.watch(section)
	}
	if err := fn(section); err != nil {
		in.err = err
		return false
	}
	return true
}

// each gives fn the sections up to the first that is not a T.
func each[T bundle.Section](in *stream, fn func(T) error) (n int) {
	for one(in, fn) {
		n++
	}
	return n
}

// skipRevision passes over what follows a revision's head.
func (in *stream) skipRevision() error {
	each(in, func(*bundle.Moves) error { return nil })
	each(in, func(*bundle.Meanings) error { return nil })
	each(in, func(*bundle.Block) error { return nil })
	each(in, func(*bundle.Conflict) error { return nil })
	return in.failure()
}

// failure returns the first error, if it is not the end of the bundle.
func (in *stream) failure() error {
	if errors.Is(in.err, io.EOF) {
		return nil
	}
	return in.err
}

// end checks that all was read.
func (in *stream) end() error {
	if in.err == nil {
		return refusal("its sections are out of order")
	}
	return in.failure()
}

// layerOf finds the layer that a section names.
func layerOf(l *ledger.Ledger, id bundle.LayerID) (*ledger.Layer, error) {
	if ly := l.Layer(id); ly != nil {
		return ly, nil
	}
	return nil, refusal(fmt.Sprintf("it names a layer, %08x, that is not known here", uint32(id)))
}

// conform checks a block against its layer, and widens rows that were made
// before columns were added.
func conform(l *ledger.Ledger, b *bundle.Block) (*ledger.Layer, error) {
	ly, err := layerOf(l, b.Layer)
	if err != nil {
		return nil, err
	}
	for i := range b.Changes {
		c := &b.Changes[i]
		if !fits(ly, c.New, c.Op == bundle.Update) || c.Op == bundle.Insert && slices.Contains(c.New, bundle.Value{}) || slices.ContainsFunc(c.Old, bundle.Value.IsSplice) {
			return nil, refusal(fmt.Sprintf("a row of %s does not match the layer's columns", ly.Name))
		}
		if c.Op == bundle.Remove && l.IsCentral() {
			return nil, refusal("it holds a removal, which only central sends")
		}
		if c.Op == bundle.Insert {
			c.New = ly.Whole(c.New)
		}
		c.New = append(c.New, make(bundle.Row, len(ly.Columns)-len(c.New))...)
		if c.Op == bundle.Update && l.IsCentral() {
			c.Old = append(c.Old, make(bundle.Row, len(ly.Columns)-len(c.Old))...)
		}
	}
	return ly, nil
}

// fits reports whether row has the layer's key, and only values that can be stored, or in a patch, splices.
func fits(ly *ledger.Layer, row bundle.Row, patch bool) bool {
	if len(row) > len(ly.Columns) {
		return false
	}
	for i, v := range row {
		if v.Kind == bundle.Digest || v.Kind == bundle.Birth && ly.Columns[i].Numbers == 0 {
			return false
		}
		if v.IsSplice() && (!patch || ly.IsKey(i) || ly.Columns[i].Spatial == nil) {
			return false
		}
		if v.Kind == bundle.File && (ly.IsKey(i) || ly.Columns[i].Numbers != 0 || ly.Columns[i].Spatial != nil || ly.Mode == policy.Backup && i == ly.Owner) {
			return false
		}
	}
	return !slices.ContainsFunc(ly.Key, func(i int) bool {
		return i >= len(row) || row[i].Kind == bundle.Unset || ly.Numbered && row[i].Kind != bundle.Int && row[i].Kind != bundle.Birth
	})
}

// conformConflict checks a record against its layer.
func conformConflict(l *ledger.Ledger, c *bundle.Conflict) (*ledger.Layer, error) {
	ly, err := layerOf(l, c.Layer)
	if err != nil {
		return nil, err
	}
	misfit := func(row bundle.Row) bool { return row != nil && !fits(ly, row, false) }
	if c.Base == nil && c.Unit == nil || misfit(c.Base) || misfit(c.Unit) || misfit(c.Central) ||
		max(len(c.OverBase), len(c.OverUnit)) > len(ly.Columns) {
		return nil, refusal(fmt.Sprintf("a conflict in %s does not match the layer's columns", ly.Name))
	}
	c.Base, c.Unit, c.Central = ly.Whole(c.Base), ly.Whole(c.Unit), ly.Whole(c.Central)
	c.Cause, c.Reason = reason.Of(c), ""
	return ly, nil
}
