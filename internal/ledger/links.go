package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// The ledger indexes references itself. Users' tables often have no index on a
// foreign key, and a scan for each deleted parent would cost as much as the table.

// Link is one reference, with both of its ends. A target is the values of the parent's columns that it refers to,
// spelt as an identity. A child row refers to a target, and a parent row offers one.
type Link struct {
	wire.Reference
	Child, Parent *Layer
	// Prefix stands for the link in the state's keys: the child's prefix, then the reference's place in it.
	Prefix string
	// numbers is set for a pointer, whose cells hold the parent's number and not its birth id.
	numbers *Numbers
}

// Outbound lists the references of ly to layers that this node has.
func (ls *Layers) Outbound(ly *Layer) []Link { return ls.links(ly, ly.References, 0) }

// Pointers lists the pointers of ly to layers that this node has.
func (ls *Layers) Pointers(ly *Layer) []Link {
	// Their places follow any that a reference can have.
	links := ls.links(ly, ly.Pointers, 1<<15)
	for i := range links {
		links[i].numbers = ls.numbers
	}
	return links
}

// Enforced lists the references of ly, and those of its pointers that the database declares.
func (ls *Layers) Enforced(ly *Layer) []Link {
	if ly.Pointers == nil {
		return ls.Outbound(ly)
	}
	return append(ls.Outbound(ly), slices.DeleteFunc(ls.Pointers(ly), func(k Link) bool { return !k.Declared })...)
}

func (ls *Layers) links(ly *Layer, references []wire.Reference, firstPlace int) []Link {
	var links []Link
	for i, r := range references {
		parent := ls.byID[r.Layer]
		if parent == nil || parent.Retired || ly.Retired {
			continue
		}
		parentHasColumns := slices.Max(r.To) < len(parent.Columns) && slices.Min(r.To) >= 0
		if !parentHasColumns || ly.Columns[r.Columns[0]].Dropped {
			continue
		}
		// The place takes two bytes.
		place := state.Num32(uint32(firstPlace + i))[2:]
		links = append(links, Link{Reference: r, Child: ly, Parent: parent, Prefix: ly.Prefix + place})
	}
	return links
}

// ToKey reports whether the link refers to its parent's key, so that a target is a row's id.
func (k Link) ToKey() bool { return slices.Equal(k.To, k.Parent.Key) }

// Refers returns the target that a child row refers to, or "" for none.
func (k Link) Refers(child wire.Row) string { return k.target(child, k.Columns) }

// Offers returns the target by which a parent row is referred to, or "" for none.
func (k Link) Offers(parent wire.Row) string {
	if k.numbers != nil {
		parent = k.numbers.Local(k.Parent, parent)[0]
	}
	return k.target(parent, k.To)
}

func (k Link) target(row wire.Row, at []int) string {
	if row == nil || slices.ContainsFunc(at, func(i int) bool { return row[i].Kind <= wire.Null }) {
		return ""
	}
	return k.Parent.IdentityOf(k.To, row, at)
}
