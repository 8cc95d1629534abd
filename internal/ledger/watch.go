package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Watch records what a transaction does to the base from some point on. Compare it with the base and the conflicts at the
// end, since an attempt that was undone stays in it.
type Watch struct {
	// Before holds the rows that were stored, as they were at first.
	Before *Set[wire.Row]
	// Departed holds those that central no longer sends to this unit.
	Departed *Marks
	// Opened holds the ids of the conflict records that were not open before.
	Opened *Marks
	// Blended holds, for the rows whose shapes were merged, each [Blend.From] as a [TextRow].
	Blended *Set[wire.Row]
	// shapes says that it takes only the rows whose shapes change.
	shapes bool
	// rows and bytes are how many more it takes, if it is brief.
	rows, bytes int
	brief       bool
}

// Watch starts one.
func (l *Ledger) Watch() *Watch {
	w := &Watch{Before: NewSet(l.Layers, RowCodec), Departed: l.Layers.NewMarks(), Opened: l.Layers.NewMarks()}
	w.Blended = NewSet(l.Layers, RowCodec)
	l.watches = append(l.watches, w)
	return w
}

// WatchBriefly starts one that takes only the first rows, and no conflicts, so that it costs a large import nothing.
func (l *Ledger) WatchBriefly(rows, bytes int) *Watch {
	w := l.Watch()
	w.rows, w.bytes, w.brief = rows, bytes, true
	return w
}

// Full reports whether a brief watch takes no more.
func (w *Watch) Full() bool { return w.brief && (w.rows <= 0 || w.bytes <= 0) }

func (w *Watch) stored(ly *Layer, id string, old, now wire.Row) {
	if w.shapes && ly.ShapeOf(old) == ly.ShapeOf(now) {
		return
	}
	if !w.Full() && !w.Before.Contains(ly, id) {
		w.Before.Put(ly, id, old)
		w.rows--
		w.bytes -= old.Size()
	}
}

// blended tells the watches whose edits a row's shape holds, unless that is nil.
func (n *Node) blended(ly *Layer, id string, from []string) {
	for _, w := range n.watches {
		if from != nil {
			earlier, _ := w.Blended.Get(ly, id)
			w.Blended.Put(ly, id, TextRow(Joined(Texts(earlier), from)))
		}
	}
}

// Joined returns the names in a list, followed by those in another that it lacks.
func Joined(names, more []string) []string {
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(slices.Clip(names), name)
		}
	}
	return names
}

func (w *Watch) departed(ly *Layer, id string) { w.Departed.Add(ly, id) }

func (w *Watch) recorded(cs *Conflicts, c *Conflict) {
	if w.brief || w.shapes || c.Resolution != "" {
		return
	}
	if old := cs.Get(c.ID); old == nil || old.Resolution != "" {
		w.Opened.Add(cs.layers.Get(c.Layer), c.ID)
	}
}
