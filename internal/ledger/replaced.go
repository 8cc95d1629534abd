package ledger

import (
	"iter"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A mend that a person confirms can replace what an import did to an edge. The log keeps those edges with the revision, so that
// central can make conflicts of the edits that are lost.

// NoteReplaced adds an edge, by its hash, to the open revision.
func (lg *Log) NoteReplaced(ly *Layer, edge uint64) {
	lg.state.Put(state.KeyReplaced+state.Num(lg.open.Seq)+ly.Prefix+state.Num(edge), state.Present)
}

// WriteReplaced gives write the edges of a unit's revision.
func (lg *Log) WriteReplaced(seq uint64, write func(wire.Section)) {
	for _, ly := range lg.layers.Synced() {
		if ly.Geometry() < 0 {
			continue
		}
		for edges := range lg.state.Suffixes(state.KeyReplaced + state.Num(seq) + ly.Prefix) {
			section := &wire.Replaced{Layer: ly.ID}
			for _, edge := range edges {
				section.Edges = append(section.Edges, uint64(state.NumOf(edge)))
			}
			write(section)
		}
	}
}

// TakeReplaced adds a unit's edges to the open revision, which judges its edits.
func (lg *Log) TakeReplaced(section *wire.Replaced) {
	ly := lg.layers.Get(section.Layer)
	if ly == nil {
		return
	}
	for _, edge := range section.Edges {
		lg.NoteReplaced(ly, edge)
	}
}

// ReplacedIn marks the edges of one of central's revisions. If that has taken in edits which had waited or been rejected, it
// also marks those that their authors have named since they made them.
func (l *Ledger) ReplacedIn(r *Revision) *Marks {
	marks := l.Layers.NewMarks()
	if !l.state.Any(state.KeyReplaced) {
		return marks
	}
	since := map[wire.NodeID]uint64{r.Author: r.Seq - 1}
	for c := range l.Conflicts.Mentioned(r) {
		if seq, known := since[c.Author]; (c.Resolution == KeptUnit || c.Resolution == TookColumns) && (!known || c.Seen < seq) {
			since[c.Author] = c.Seen
		}
	}
	for author, seq := range since {
		l.Log.markReplaced(marks, author, seq)
	}
	return marks
}

// markReplaced adds the edges of an author's revisions after seq.
func (lg *Log) markReplaced(marks *Marks, author wire.NodeID, seq uint64) {
	var last *Revision
	for pairs := range lg.state.Spans(state.SpanFrom(state.KeyReplaced, seq)) {
		for _, p := range pairs {
			in, layer, edge := splitNumberedKey(p.Key[len(state.KeyReplaced)-1:])
			if last == nil || last.Seq != in {
				last = lg.Get(in)
			}
			if ly := lg.layers.Get(layer); ly != nil && last != nil && last.Author == author {
				marks.Add(ly, edge)
			}
		}
	}
}

// MarkedEdges returns those of some edges that are among the marks.
func MarkedEdges(marks *Marks, ly *Layer, edges iter.Seq[uint64]) map[uint64]bool {
	found := map[uint64]bool{}
	for edge := range edges {
		if marks.Contains(ly, state.Num(edge)) {
			found[edge] = true
		}
	}
	return found
}
