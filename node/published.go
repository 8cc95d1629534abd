package node

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/publish"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/shelf"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Published is a project, a file or a folder.
type Published struct {
	// Name is its path at the units, from the GeoPackage's folder or a PostGIS node's.
	Name string `json:"name"`
	// Kind is [KindProject] or [KindFile].
	Kind string `json:"kind"`
	// From names the node that publishes it, as far as this one knows.
	From string `json:"from"`
	// Path is where it is on this unit's disk, if the unit gets it.
	Path string `json:"path,omitempty"`
	// Made says that it is the project which a unit has made for itself.
	Made bool `json:"made,omitempty"`
	// Units names those that get it. It is empty if all do, and at a unit that gets it.
	Units []string        `json:"units,omitempty"`
	Files []PublishedFile `json:"files"`
	// Notes say what is left out, and Learned what [Publisher.AddProject] has changed about the layers.
	Notes   []string `json:"notes,omitempty"`
	Learned []string `json:"learned,omitempty"`
}

// PublishedFile is one of its files.
type PublishedFile struct {
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
	// State is "published" or "unconfirmed" at a publisher. At a unit it is "here", "changed" if a person has changed
	// it there, or "missing" until its present version is in place.
	State string `json:"state"`
}

func kindOf(p wire.Publication) string {
	if p.Project {
		return KindProject
	}
	return KindFile
}

func describePublished(d *nodedir.Dir, db *replica.DB) []Published {
	all := []Published{}
	units := orders.Units(db)
	for _, e := range db.Shelf.Entries() {
		p := Published{Name: e.Name, Kind: kindOf(e.Publication), From: db.Peers.NameOf(e.Author), Notes: publish.Remarks(e)}
		for _, u := range units {
			if slices.Contains(e.Units, u.ID) {
				p.Units = append(p.Units, u.Name)
			}
		}
		for _, f := range e.Files {
			state := "published"
			if !e.IsConfirmed(f) {
				state = "unconfirmed"
			}
			p.Files = append(p.Files, PublishedFile{Path: f.Path, Bytes: f.Size, State: state})
		}
		all = append(all, p)
	}
	if !db.IsCentral() {
		all = append(all, describeDelivered(d, db)...)
	}
	slices.SortStableFunc(all, func(a, b Published) int { return strings.Compare(a.Name, b.Name) })
	return all
}

func describeDelivered(d *nodedir.Dir, db *replica.DB) (all []Published) {
	placed := db.Shelf.AllPlaced()
	for _, listed := range listingFromCentral(db).Publications {
		p := Published{Name: listed.Name, Kind: kindOf(listed), From: wire.CentralName, Path: d.Place().Path(listed.Name)}
		for _, f := range listed.Files {
			p.Files = append(p.Files, PublishedFile{Path: f.Path, Bytes: f.Size, State: stateOf(placed[f.Path], f)})
		}
		all = append(all, p)
	}
	for path, p := range placed {
		if p.Made && p.Found != nil {
			file := PublishedFile{Path: path, Bytes: p.Found.Size, State: stateOf(p, p.Published)}
			all = append(all, Published{
				Name: path, Kind: KindProject, From: db.Meta.Node.Name, Path: d.Place().Path(path),
				Made: true, Files: []PublishedFile{file},
			})
		}
	}
	return all
}

func listingFromCentral(db *replica.DB) *shelf.Listing {
	if link := db.Shelf.Link(wire.CentralID); link != nil {
		return db.Shelf.Listing(link.Listed)
	}
	return &shelf.Listing{}
}

const (
	stateMissing = "missing"
	stateChanged = "changed"
)

func stateOf(p *shelf.Placed, f wire.PublishedFile) string {
	switch {
	case p == nil || p.Found == nil || p.Published.Sum != f.Sum:
		return stateMissing
	case p.Changed():
		return stateChanged
	}
	return "here"
}

// publishingProblems lists what cannot be read at its publisher, or put in place at a unit.
func publishingProblems(db *replica.DB) (problems []Problem) {
	for _, e := range db.Shelf.Entries() {
		if e.Fault != "" {
			text := fmt.Sprintf("%s cannot be read (%s), so the units keep its last good version; "+
				"put it right, or run `satchel %s remove %[1]s`",
				e.Name, e.Fault, kindOf(e.Publication))
			problems = append(problems, Problem{Kind: "file", Subject: e.Name, Text: text})
		}
	}
	if !db.Meta.Shelf {
		return problems
	}
	placed := db.Shelf.AllPlaced()
	for _, path := range slices.Sorted(maps.Keys(placed)) {
		if p := placed[path]; p.Fault != "" && !p.Made {
			text := fmt.Sprintf("%s cannot be put in place: %s", path, p.Fault)
			problems = append(problems, Problem{Kind: "file", Subject: path, Text: text})
		}
	}
	return problems
}

// describePublishing adds the projects and published files to a status.
func describePublishing(d *nodedir.Dir, db *replica.DB, s *Status) {
	s.Problems = append(s.Problems, publishingProblems(db)...)
	restricts := slices.ContainsFunc(orders.Units(db), func(u wire.Unit) bool { return !u.Revoked && publish.IsRestricted(u) })
	for _, e := range db.Shelf.Entries() {
		if remarks := publish.Remarks(e); restricts && len(remarks) > len(e.Notes) {
			s.Notes = append(s.Notes, remarks[len(remarks)-1])
		}
	}
	var counts Files
	if !db.IsCentral() {
		for _, p := range describeDelivered(d, db) {
			counts.Missing += describeArrival(p, s)
		}
	}
	for _, peer := range db.Peers.All() {
		waiting := map[string]bool{}
		for _, piece := range db.Shelf.Owed(peer.ID) {
			waiting[piece.Path] = true
		}
		counts.Waiting += int64(len(waiting))
	}
	if s.Files == nil && db.Meta.Shelf {
		s.Files = &Files{}
	}
	if s.Files != nil {
		s.Files.Missing += counts.Missing
		s.Files.Waiting += counts.Waiting
	}
}

// describeArrival tells a unit's status of one thing that it gets, and returns how many of its files are missing.
func describeArrival(p Published, s *Status) (missing int64) {
	for _, f := range p.Files {
		if f.State == stateMissing {
			missing++
		}
		if f.State == stateChanged && !p.Made {
			s.Notes = append(s.Notes, fmt.Sprintf("%s was changed here, and that does not sync; "+
				"to get the published one back, move it away and sync", f.Path))
		}
	}
	if missing > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("%d of the %d files of %s have not arrived yet", missing, len(p.Files), p.Name))
	}
	if p.Kind == KindProject && p.Files[0].State != stateMissing {
		s.Projects = append(s.Projects, p.Path)
	}
	return missing
}
