package importer

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// stream reads a bundle's sections with one of look-ahead. Its first error sticks.
type stream struct {
	*wire.Reader
	ahead wire.Section
	err   error
	// watch, if set, sees each section that is taken.
	watch func(wire.Section)
}

// one gives fn the next section if it is a T, and reports whether that went well.
func one[T wire.Section](in *stream, fn func(T) error) bool {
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
func each[T wire.Section](in *stream, fn func(T) error) (n int) {
	for one(in, fn) {
		n++
	}
	return n
}

// skipRevision passes over what follows a revision's head.
func (in *stream) skipRevision() error {
	each(in, func(*wire.Moves) error { return nil })
	each(in, func(*wire.Meanings) error { return nil })
	each(in, func(*wire.Block) error { return nil })
	each(in, func(*wire.Conflict) error { return nil })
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
func layerOf(l *ledger.Ledger, id wire.LayerID) (*ledger.Layer, error) {
	if ly := l.Layer(id); ly != nil {
		return ly, nil
	}
	return nil, refusal(fmt.Sprintf("it names a layer, %08x, that is not known here", uint32(id)))
}

// conform checks a block against its layer, and widens rows that were made
// before columns were added.
func conform(l *ledger.Ledger, b *wire.Block) (*ledger.Layer, error) {
	ly, err := layerOf(l, b.Layer)
	if err != nil {
		return nil, err
	}
	for i := range b.Changes {
		c := &b.Changes[i]
		if !fits(ly, c.New, c.Op == wire.Update) || c.Op == wire.Insert && slices.Contains(c.New, wire.Value{}) || slices.ContainsFunc(c.Old, wire.Value.IsSplice) {
			return nil, refusal(fmt.Sprintf("a row of %s does not match the layer's columns", ly.Name))
		}
		if c.Op == wire.Remove && l.IsCentral() {
			return nil, refusal("it holds a removal, which only central sends")
		}
		if c.Op == wire.Insert {
			c.New = ly.Whole(c.New)
		}
		c.New = append(c.New, make(wire.Row, len(ly.Columns)-len(c.New))...)
		if c.Op == wire.Update && l.IsCentral() {
			c.Old = append(c.Old, make(wire.Row, len(ly.Columns)-len(c.Old))...)
		}
	}
	return ly, nil
}

// fits reports whether row has the layer's key, and only values that can be stored, or in a patch, splices.
func fits(ly *ledger.Layer, row wire.Row, patch bool) bool {
	if len(row) > len(ly.Columns) {
		return false
	}
	for i, v := range row {
		if v.Kind == wire.Digest || v.Kind == wire.Birth && ly.Columns[i].Numbers == 0 {
			return false
		}
		if v.IsSplice() && (!patch || ly.IsKey(i) || ly.Columns[i].Spatial == nil) {
			return false
		}
		if v.Kind == wire.File && (ly.IsKey(i) || ly.Columns[i].Numbers != 0 || ly.Columns[i].Spatial != nil || ly.Mode == policy.Backup && i == ly.Owner) {
			return false
		}
	}
	return !slices.ContainsFunc(ly.Key, func(i int) bool {
		return i >= len(row) || row[i].Kind == wire.Unset || ly.Numbered && row[i].Kind != wire.Int && row[i].Kind != wire.Birth
	})
}

// conformConflict checks a record against its layer.
func conformConflict(l *ledger.Ledger, c *wire.Conflict) (*ledger.Layer, error) {
	ly, err := layerOf(l, c.Layer)
	if err != nil {
		return nil, err
	}
	misfit := func(row wire.Row) bool { return row != nil && !fits(ly, row, false) }
	if c.Base == nil && c.Unit == nil || misfit(c.Base) || misfit(c.Unit) || misfit(c.Central) ||
		max(len(c.OverBase), len(c.OverUnit)) > len(ly.Columns) {
		return nil, refusal(fmt.Sprintf("a conflict in %s does not match the layer's columns", ly.Name))
	}
	c.Base, c.Unit, c.Central = ly.Whole(c.Base), ly.Whole(c.Unit), ly.Whole(c.Central)
	c.Cause, c.Reason = reason.Of(c), ""
	return ly, nil
}
