package node

import (
	"context"
	"slices"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/publish"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/shelf"
)

// Publisher manages the QGIS projects and other files that go from central or an admin unit to the units.
type Publisher struct{ node *Node }

// Publisher returns the node's. At an ordinary unit it can only list, and make a project.
func (n *Node) Publisher() Publisher { return Publisher{node: n} }

func (p Publisher) dir() *nodedir.Dir { return p.node.dir() }

// ProjectOptions say who gets a project, and with what.
type ProjectOptions struct {
	// Units names those that get it, or is "all". If it is nil, a new project goes to all, and another keeps its units.
	Units []string
	// AllowCode keeps macros, actions and form code, which then run at the units.
	AllowCode bool
	// OnlineSecrets keeps the logins and keys of online layers. Those of databases never travel.
	OnlineSecrets bool
}

// AddProject publishes a .qgs or .qgz file, or a project that is stored in the node's database, with the files that it
// uses. From then on each export sends it again if it has changed.
func (p Publisher) AddProject(ctx context.Context, source string, opts ProjectOptions) (Published, error) {
	return p.add(ctx, publish.Request{Source: source, Project: true, Units: opts.Units, Code: opts.AllowCode, Secrets: opts.OnlineSecrets})
}

// AddFile publishes a file with its side files, or a folder. units is as in [ProjectOptions].
func (p Publisher) AddFile(ctx context.Context, path string, units []string) (Published, error) {
	return p.add(ctx, publish.Request{Source: path, Units: units})
}

func (p Publisher) add(ctx context.Context, req publish.Request) (Published, error) {
	name, learned, err := publish.Add(ctx, p.dir(), req)
	if err != nil {
		return Published{}, err
	}
	all, err := p.List(ctx)
	at := slices.IndexFunc(all, func(found Published) bool { return found.Name == name })
	if at < 0 {
		return Published{}, err
	}
	all[at].Learned = learned
	return all[at], nil
}

// The kinds of [Published].
const (
	KindProject = "project"
	KindFile    = "file"
)

// Remove stops publishing a project or a file, and returns its name. The units keep their copies.
func (p Publisher) Remove(ctx context.Context, kind, name string) (string, error) {
	return publish.Amend(ctx, p.dir(), name, kind == KindProject, publish.Remove)
}

// Confirm lets some files of a project or a folder, or with none all, go to units that have an area or a choice of
// layers. It returns their names.
func (p Publisher) Confirm(ctx context.Context, kind, name string, files ...string) (confirmed []string, err error) {
	if len(files) == 0 {
		files = nil
	}
	_, err = publish.Amend(ctx, p.dir(), name, kind == KindProject, func(db *replica.DB, e *shelf.Entry) (err error) {
		confirmed, err = publish.Confirm(db, e, files)
		return err
	})
	return confirmed, err
}

// MakeProject writes a new .qgs or .qgz file from the definitions of the layers, and returns how many that has.
func (p Publisher) MakeProject(ctx context.Context, path string) (layers int, err error) {
	return publish.Make(ctx, p.dir(), path)
}

// List returns what the node publishes, and at a unit what it gets too.
func (p Publisher) List(ctx context.Context) ([]Published, error) {
	return read(ctx, p.node, func(db *replica.DB) ([]Published, error) { return describePublished(p.dir(), db), nil })
}
