package node

import (
	"encoding/hex"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/changes"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Change is what became of one feature, net.
type Change struct {
	Layer string `json:"layer"`
	// Key is the row's key at this node, with commas between several columns.
	Key string `json:"key"`
	// Op is "insert", "update" or "delete".
	Op string `json:"op"`
	// Before and After are whole rows. Before is nil for an insert, and After for a delete.
	Before Row `json:"before"`
	After  Row `json:"after"`
	// Shapes says in words, by column, how geometries have changed.
	Shapes map[string]string `json:"shapes,omitempty"`
	// MergedFrom names the nodes whose edits the shape holds, if satchel has merged those. Shapes says so too.
	MergedFrom []string `json:"merged_from,omitempty"`
	// Conflict says why the edit does not go in, and ConflictID names its record. Such a change has not changed the layer.
	Conflict   string `json:"conflict,omitempty"`
	ConflictID string `json:"conflict_id,omitempty"`
	// Removed says that the feature has only left the unit's part, and lives on at central.
	Removed bool `json:"removed,omitempty"`
	// Bundle and From name the file and its sender, if the change is a bundle's.
	Bundle string `json:"bundle,omitempty"`
	From   string `json:"from,omitempty"`
	// Feature names it for [LogFilter], whatever its key.
	Feature string `json:"-"`
}

// Verb tells the change in a word or a few, for people.
func (c Change) Verb() string {
	if c.Removed {
		return "moved out (kept at central)"
	}
	return map[string]string{"insert": "added", "update": "changed", "delete": "deleted"}[c.Op]
}

// Summary tells the feature and its change in a line, such as "plots 7: changed, 2 vertices added".
func (c Change) Summary() string {
	words := append([]string{c.Verb()}, slices.Sorted(maps.Values(c.Shapes))...)
	return fmt.Sprintf("%s %s: %s", c.Layer, c.Key, strings.Join(words, ", "))
}

func featureName(ly *ledger.Layer, id string) string {
	return hex.EncodeToString([]byte(ly.Prefix + id))
}

// namedFeature undoes featureName. The layer is nil if the name is none.
func namedFeature(l *ledger.Ledger, name string) (ly *ledger.Layer, id string) {
	key, err := hex.DecodeString(name)
	if err != nil || len(key) <= state.LayerIDSize {
		return nil, ""
	}
	return l.Layers.Get(state.LayerID(string(key))), string(key[state.LayerIDSize:])
}

// shapeTeller tells in words how the geometries of a layer's rows have changed.
type shapeTeller map[int]changes.Ruler

func newShapeTeller(ly *ledger.Layer) shapeTeller {
	teller := shapeTeller{}
	for i, c := range ly.Columns {
		if c.Spatial != nil && !c.Dropped {
			teller[i] = changes.NewRuler(c.Spatial.CRS)
		}
	}
	return teller
}

// tell returns the words by column, or nil if no geometry has changed.
func (t shapeTeller) tell(ly *ledger.Layer, before, after wire.Row) (shapes map[string]string) {
	for i, ruler := range t {
		if before == nil || after == nil || ly.Columns[i].Same(before[i], after[i]) {
			continue
		}
		if words := ruler.Words(before[i], after[i]); words != "" {
			if shapes == nil {
				shapes = map[string]string{}
			}
			shapes[ly.Columns[i].Name] = words
		}
	}
	return shapes
}

// withAuthors returns the words for some shapes, with whose edits were merged in them, if any.
func withAuthors(shapes map[string]string, from []string) map[string]string {
	for column, words := range shapes {
		if n := len(from); n > 1 {
			shapes[column] = fmt.Sprintf("%s; merged from the edits of %s and %s", words, strings.Join(from[:n-1], ", "), from[n-1])
		}
	}
	return shapes
}

// describeVersions returns the change between two rows in wire form.
func describeVersions(db *replica.DB, ly *ledger.Layer, v ledger.Versions) Change {
	rows, c := db.Files.Versions(ly, v.Before, v.After), changes.Change{Versions: v}
	return Change{
		Layer:   ly.Name,
		Key:     db.Numbers.KeyText(ly, c.Row()),
		Op:      c.Op(),
		Before:  newRow(db.Ledger, ly, rows[0]),
		After:   newRow(db.Ledger, ly, rows[1]),
		Shapes:  newShapeTeller(ly).tell(ly, v.Before, v.After),
		Feature: featureName(ly, ly.Identity(c.Row())),
	}
}

func describeChanges(l *ledger.Ledger, ly *ledger.Layer, set *changes.Set) iter.Seq[Change] {
	teller := newShapeTeller(ly)
	return func(yield func(Change) bool) {
		for batch := range changes.Shown(l, set, ly) {
			for _, local := range batch {
				c := Change{
					Layer:      ly.Name,
					Key:        l.Numbers.KeyText(ly, local.Key),
					Op:         local.Op(),
					Before:     newRow(l, ly, local.Before),
					After:      newRow(l, ly, local.After),
					Shapes:     withAuthors(teller.tell(ly, local.Before, local.After), local.MergedFrom),
					MergedFrom: local.MergedFrom,
					Conflict:   changes.Reason(l, local.Change),
					ConflictID: local.Conflict,
					Removed:    local.Removed,
					Feature:    featureName(ly, ly.Identity(local.Key)),
				}
				if !yield(c) {
					return
				}
			}
		}
	}
}
