package node

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Together is what else a choice in a conflict decides.
type Together struct {
	// Edits are the first of the other conflicts in its group, and Count is how many there are.
	Edits []TiedEdit `json:"edits"`
	Count int        `json:"count"`
	// Undoes lists the first of the changes that keeping the unit's side makes to further features, by taking out edits
	// which go together with central's side. UndoCount is how many there are.
	Undoes    []Change `json:"undoes"`
	UndoCount int      `json:"undo_count"`
	// Followers lists the first of the unit's edits that have gone in, and have snapped further features to its side. Keeping
	// central's side leaves those where they are. FollowerCount is how many there are.
	Followers     []Change `json:"followers"`
	FollowerCount int      `json:"follower_count"`
}

// TiedEdit is the unit's edit in another conflict of a group, with the feature as it is now.
type TiedEdit struct {
	Change
	Current Row `json:"current"`
	// Text says what the unit did to the feature, and what others have done to its values.
	Text string `json:"text"`
}

func (e TiedEdit) tell() string {
	values := func(row Row) (set []string) {
		for _, cell := range row {
			i := slices.IndexFunc(e.Before, func(was Cell) bool { return was.Column == cell.Column })
			if i >= 0 && cell.of != wire.TypeGeometry && cell.Value != e.Before[i].Value {
				set = append(set, fmt.Sprintf("%s = %.60s", cell.Column, cell))
			}
		}
		return set
	}
	text := strings.Join(append([]string{e.Summary()}, values(e.After)...), ", ")
	if elsewhere := values(e.Current); elsewhere != nil {
		text += "; central has " + strings.Join(elsewhere, ", ")
	}
	return text
}

const maxTogether = 200

// together returns nil if a conflict concerns only its own feature.
func (g group) together(db *replica.DB) *Together {
	t := Together{Edits: []TiedEdit{}, Count: len(g) - 1, Undoes: []Change{}, Followers: []Change{}}
	var listed []*ledger.Conflict
	for _, m := range g[:min(len(g), maxTogether+1)] {
		listed = append(listed, db.Conflicts.Get(m.id))
	}
	for _, c := range listed[1:] {
		ly := db.Layers.Get(c.Layer)
		edit := TiedEdit{Change: describeVersions(db, ly, ledger.Versions{Before: c.Base, After: c.Unit})}
		edit.Conflict, edit.ConflictID = c.Words(), c.ID
		edit.Current = newRow(db.Ledger, ly, db.Files.Versions(ly, db.Conflicts.Current(c))[0])
		edit.Text = edit.tell()
		t.Edits = append(t.Edits, edit)
	}
	// If the unit's side cannot be kept, the attempt will say why.
	if overruling, err := g.amend(db, newAmendment(db), true); err == nil {
		for other := range overruling.Others() {
			if t.UndoCount++; t.UndoCount <= maxTogether {
				t.Undoes = append(t.Undoes, describeVersions(db, other.Layer, other.Versions))
			}
		}
	}
	judge.EachFollower(db, listed, func(ly *ledger.Layer, edit ledger.Versions) {
		if t.FollowerCount++; t.FollowerCount <= maxTogether {
			t.Followers = append(t.Followers, describeVersions(db, ly, edit))
		}
	})
	if t.Count+t.UndoCount+t.FollowerCount == 0 {
		return nil
	}
	return &t
}
