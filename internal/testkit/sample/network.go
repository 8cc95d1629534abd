package sample

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/satchel-sync/satchel/node"
)

// Check ends an example that has failed.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Folder makes an empty folder, and returns a function that removes it.
func Folder() (path string, remove func()) {
	path, err := os.MkdirTemp("", "satchel-example")
	Check(err)
	return path, func() { Check(os.RemoveAll(path)) }
}

// Network is a central with the wells, a unit that has joined and has had nothing yet, and an empty folder.
type Network struct {
	Central, North *node.Node
	Stick          string
	remove         func()
}

// NewNetwork makes one in a temporary folder.
func NewNetwork(ctx context.Context) Network {
	home, remove := Folder()
	at := func(name string) string { return filepath.Join(home, name) }
	Check(errors.Join(Wells(ctx, at("survey.gpkg")), os.Mkdir(at("stick"), 0o700)))
	central, err := node.Init(ctx, at("hq"), at("survey.gpkg"), node.InitOptions{})
	Check(err)
	_, err = central.AddLayers(ctx, node.LayerOptions{All: true})
	Check(errors.Join(err, central.AddUnit(ctx, "north", node.UnitOptions{Invite: at("invite")})))
	north, err := node.Join(ctx, at("north"), at("invite"), at("north.gpkg"), node.JoinOptions{})
	Check(err)
	return Network{Central: central, North: north, Stick: at("stick"), remove: remove}
}

// Remove closes the nodes, and deletes everything.
func (n Network) Remove() {
	Check(errors.Join(n.Central.Close(), n.North.Close()))
	n.remove()
}
