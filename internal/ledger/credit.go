package ledger

import (
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// This file is about who made a revision's edits, when, and what they said of them.

func clip(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}

// Remark records what a person has said of the open revision.
func (lg *Log) Remark(text string) { lg.open.Remark = text }

// RemarkOnLast gives the last revision a remark. The caller must know that no peer has been sent it.
func (lg *Log) RemarkOnLast(text string) {
	r := lg.Get(lg.Meta.Head.Seq)
	r.Remark = text
	state.Save(lg.state, state.KeyRevision+state.Num(r.Seq), r)
}

// Credit gives central's open revision the times, names and remark of the unit's that it judges.
func (lg *Log) Credit(r *wire.Revision) {
	lg.open.Edited = r.Made
	lg.open.Login = clip(r.Login, wire.MaxLogin)
	lg.open.Remark = clip(r.Remark, wire.MaxRemark)
	for _, notes := range r.Notes {
		kept := wire.Notes{Layer: notes.Layer, Runs: notes.Runs}
		for _, role := range notes.Roles {
			kept.Roles = append(kept.Roles, clip(role, wire.MaxLogin))
		}
		lg.AddNotes(kept)
	}
}

// Credit is when some edits were saved, and by which database roles.
type Credit struct {
	// First and Last are Unix seconds by the editor's clock. They are when the edits were sealed if no save is on record.
	First, Last int64
	Roles       []string
}

// Credit returns that of the revision's edits of a layer, or with 0 of all. Unless saves is zero, it keeps to those.
func (r *Revision) Credit(layer wire.LayerID, saves Saves) Credit {
	c := Credit{First: r.Edited, Last: r.Edited}
	found := false
	for _, notes := range r.Notes {
		var end int64
		for i := range len(notes.Runs) / 2 {
			start := end + notes.Runs[2*i]
			end = start + notes.Runs[2*i+1]
			// The runs between a row's first and its last may have been of other rows.
			run := uint64(i + 1)
			if layer != 0 && notes.Layer != layer || saves != (Saves{}) && run != saves.First && run != saves.Last {
				continue
			}
			if !found {
				c.First, c.Last, found = start/1000, end/1000, true
			}
			c.First, c.Last = min(c.First, start/1000), max(c.Last, end/1000)
			if i < len(notes.Roles) && notes.Roles[i] != "" && !slices.Contains(c.Roles, notes.Roles[i]) {
				c.Roles = append(c.Roles, notes.Roles[i])
			}
		}
	}
	return c
}
