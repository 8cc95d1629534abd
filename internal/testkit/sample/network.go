package sample

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/satchel-sync/satchel/node"
)

// Check panics if err is not nil, which ends an example that has failed.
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

// Network is a central that has the layer of [Wells], a unit that has joined but has received nothing yet, and an
// empty folder to use as a stick.
type Network struct {
	Central, North *node.Node
	Stick          string
	remove         func()
}

// NewNetwork makes a Network in a temporary folder. The caller must call Remove.
func NewNetwork(ctx context.Context) Network {
	home, remove := Folder()
	at := func(name string) string { return filepath.Join(home, name) }
	Check(Wells(ctx, at("survey.gpkg")))
	Check(os.Mkdir(at("stick"), 0o700))
	central, err := node.Init(ctx, at("hq"), at("survey.gpkg"), node.InitOptions{})
	Check(err)
	_, err = central.AddLayers(ctx, node.LayerOptions{All: true})
	Check(err)
	Check(central.AddUnit(ctx, "north", node.UnitOptions{Invite: at("invite")}))
	north, err := node.Join(ctx, at("north"), at("invite"), at("north.gpkg"), node.JoinOptions{})
	Check(err)
	return Network{Central: central, North: north, Stick: at("stick"), remove: remove}
}

// Remove closes the nodes, and deletes everything.
func (n Network) Remove() {
	Check(errors.Join(n.Central.Close(), n.North.Close()))
	n.remove()
}
