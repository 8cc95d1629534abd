// Package shelf is the state of published projects and files: what a node publishes, what it lists for each peer, what
// each peer holds of that, and where a unit has put what it got. It touches no file; package publish does.
//
// docs/protocol.md explains the rules.
package shelf

import (
	"cmp"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/shelf/pieces"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Shelf is that state, within one transaction.
type Shelf struct {
	*ledger.Ledger
	state *state.State
}

// Open returns the shelf of a transaction.
func Open(l *ledger.Ledger, s *state.State) *Shelf { return &Shelf{Ledger: l, state: s} }

// Entry is something that this node publishes. Central has one for each of its admin units' too.
type Entry struct {
	wire.Publication `msgpack:",inline"`
	Author           wire.NodeID `msgpack:"Author"`
	// Rank is higher for an entry that was added later. That one wins if two have a file at one path.
	Rank uint64 `msgpack:"Rank"`
	// Confirmed names, in order, the sets of files that a person here has cleared for units with a restricted part.
	Confirmed []string `msgpack:"Confirmed,omitempty"`
	// Plain names those of them that count as cleared only while they hold no features.
	Plain []string `msgpack:"Plain,omitempty"`
	// Earlier holds the last versions of its files, whose pieces are kept to make patches from.
	Earlier []wire.PublishedFile `msgpack:"Earlier,omitempty"`
	// Origin is empty for another node's.
	Origin Origin `msgpack:"Origin"`
	// Notes say what was left out of it, and Fault why its present version cannot be read.
	Notes []string `msgpack:"Notes,omitempty"`
	Fault string   `msgpack:"Fault,omitempty"`
}

// Origin says where an entry is read from, and what was there at the last reading.
type Origin struct {
	// Path is a file or a folder, relative to the node's files if it is among them. With Stored it names a project in the database.
	Path   string `msgpack:"Path,omitempty"`
	Stored bool   `msgpack:"Stored,omitempty"`
	// Code and Secrets say that a project keeps its macros, and the logins of its online layers.
	Code    bool `msgpack:"Code,omitempty"`
	Secrets bool `msgpack:"Secrets,omitempty"`
	// Setup is a hash of the layers and of a stored project's version.
	Setup uint64 `msgpack:"Setup,omitempty"`
	Seen  []Seen `msgpack:"Seen,omitempty"`
	// Taught names the attachment columns that the project has declared, so that one which a person turns off stays off.
	Taught []string `msgpack:"Taught,omitempty"`
}

// Seen is a file, a folder or a table of tiles that a reading has looked at.
type Seen struct {
	Path  string `msgpack:"Path"`
	Tiles string `msgpack:"Tiles,omitempty"`
	// Stamp changes when it does. It is empty if that cannot be relied on.
	Stamp string `msgpack:"Stamp"`
	// File is its content, if that was read, and Vector says that it holds features.
	File   *wire.PublishedFile `msgpack:"File,omitempty"`
	Vector bool                `msgpack:"Vector,omitempty"`
}

// IsConfirmed reports whether one of the entry's files may go to units with a restricted part.
func (e *Entry) IsConfirmed(f wire.PublishedFile) bool {
	_, confirmed := slices.BinarySearch(e.Confirmed, f.Set())
	return confirmed || f.Confirmed || e.Project && f.Path == e.Name
}

// IsFor reports whether a unit is to get the entry.
func (e *Entry) IsFor(unit wire.NodeID) bool {
	return e.Author != unit && (len(e.Units) == 0 || slices.Contains(e.Units, unit))
}

// Entries returns the entries, the last added first.
func (sh *Shelf) Entries() (all []*Entry) {
	if !sh.Meta.Shelf {
		return nil
	}
	for _, value := range sh.state.Pairs(state.KeyPublished) {
		all = append(all, state.Decode[Entry](sh.state, value))
	}
	slices.SortStableFunc(all, func(a, b *Entry) int { return cmp.Compare(b.Rank, a.Rank) })
	return all
}

// Windows takes two names that differ only in case for one.
func entryKey(name string) string { return state.KeyPublished + strings.ToLower(name) }

// Entry returns the entry of that name, or nil.
func (sh *Shelf) Entry(name string) *Entry {
	return state.Decode[Entry](sh.state, sh.state.Get(entryKey(name)))
}

// earlierVersions is how many of each file are kept for patches, besides those that a peer is known to have.
const earlierVersions = 3

// Put adds or replaces an entry, and reports whether that changes what peers get.
func (sh *Shelf) Put(e *Entry) (changed bool) {
	sh.Meta.ShelfUsed()
	old := cmp.Or(sh.Entry(e.Name), &Entry{})
	e.Rank = old.Rank
	if e.Added != old.Added {
		e.Rank = 1
		if all := sh.Entries(); all != nil {
			e.Rank += all[0].Rank
		}
	}
	now := map[string]wire.Sum{}
	for _, f := range e.Files {
		now[f.Path] = f.Sum
	}
	e.Earlier = nil
	count := map[string]int{}
	for _, f := range slices.Concat(old.Files, old.Earlier) {
		if sum, ok := now[f.Path]; ok && sum != f.Sum && f.Size > pieces.MinSize && count[f.Path] < earlierVersions {
			count[f.Path]++
			e.Earlier = append(e.Earlier, f)
		}
	}
	state.Save(sh.state, entryKey(e.Name), e)
	return e.Added != old.Added || !slices.Equal(e.Files, old.Files) || !slices.Equal(e.Confirmed, old.Confirmed)
}

// Remove ends a publication.
func (sh *Shelf) Remove(name string) { sh.state.Put(entryKey(name), "") }

// Announce makes, at central, a revision that tells of a change. The log shows it, and a server takes it for news.
func (sh *Shelf) Announce(author wire.NodeID, note string) {
	if sh.IsCentral() {
		sh.Log.Begin(author, wire.Position{})
		sh.Log.Describe(note)
		sh.Log.End(true)
	}
}

// Content is the stored list of a file's pieces.
type Content struct {
	Pieces []byte `msgpack:"Pieces"`
	// Aged is the node's age when it was stored.
	Aged int64 `msgpack:"Aged"`
}

// PutPieces records the pieces of a file.
func (sh *Shelf) PutPieces(list pieces.List) {
	sum := list.Sum()
	if key := state.KeyPieces + string(sum[:]); list.Size() > pieces.MinSize && sh.state.Get(key) == "" {
		state.Save(sh.state, key, &Content{Pieces: list.Encode(), Aged: sh.Meta.Age})
	}
}

// Pieces returns those of a file. known is false if the node has no list of them.
func (sh *Shelf) Pieces(f wire.PublishedFile) (list pieces.List, known bool) {
	if list, ok := pieces.Whole(f); ok {
		return list, true
	}
	c := state.Decode[Content](sh.state, sh.state.Get(state.KeyPieces+string(f.Sum[:])))
	if c == nil {
		return nil, false
	}
	return pieces.Decode(c.Pieces), true
}

// Variant is a project as some units get it.
type Variant struct {
	File wire.PublishedFile `msgpack:"File"`
	// Uses names the sets of files that are left in it.
	Uses []string `msgpack:"Uses,omitempty"`
	Aged int64    `msgpack:"Aged"`
}

// Variant returns the one that was stored under a hash of what it was made from, or nil.
func (sh *Shelf) Variant(hash uint64) *Variant {
	return state.Decode[Variant](sh.state, sh.state.Get(state.KeyVariant+state.Num(hash)))
}

// PutVariant stores a variant, so that the project need not be parsed for each answer.
func (sh *Shelf) PutVariant(hash uint64, v *Variant) {
	v.Aged = sh.Meta.Age
	state.Save(sh.state, state.KeyVariant+state.Num(hash), v)
}

// Placed is a path at which a unit has put a published file, or is to.
type Placed struct {
	// Published is the version that was put there. Its Sum is zero before the first.
	Published wire.PublishedFile `msgpack:"Published"`
	// Made says that it is the project which the unit has made for itself.
	Made bool `msgpack:"Made,omitempty"`
	// Setup is, for a project, the [ledger.Meta.ProjectSetup] that it was written for.
	Setup uint64 `msgpack:"Setup,omitempty"`
	// Written holds the sums of the last contents that satchel has written there, the latest first. Any other is a person's.
	Written []wire.Sum `msgpack:"Written,omitempty"`
	// Found is what was last seen there, or nil, and Stamp changes when that does.
	Found *wire.PublishedFile `msgpack:"Found,omitempty"`
	Stamp string              `msgpack:"Stamp,omitempty"`
	// Spare holds replaced versions on which central may still build patches.
	Spare []wire.PublishedFile `msgpack:"Spare,omitempty"`
	// Fault is why the present version cannot be put there.
	Fault string `msgpack:"Fault,omitempty"`
}

// Changed reports whether the file there is a person's, and not one that satchel has written.
func (p *Placed) Changed() bool { return p.Found != nil && !slices.Contains(p.Written, p.Found.Sum) }

// AllPlaced returns the records by their paths.
func (sh *Shelf) AllPlaced() map[string]*Placed {
	all := map[string]*Placed{}
	for path, value := range sh.state.Pairs(state.KeyPlaced) {
		all[path] = state.Decode[Placed](sh.state, value)
	}
	return all
}

// PutPlaced stores a record, or with nil deletes it.
func (sh *Shelf) PutPlaced(path string, p *Placed) {
	if p == nil {
		sh.state.Put(state.KeyPlaced+path, "")
		return
	}
	state.Save(sh.state, state.KeyPlaced+path, p)
}
