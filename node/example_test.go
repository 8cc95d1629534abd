package node_test

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/satchel-sync/satchel/internal/testkit/sample"
	"github.com/satchel-sync/satchel/node"
)

// Central takes a GeoPackage under sync, and invites a unit.
func Example() {
	ctx := context.Background()
	home, remove := sample.Folder()
	defer remove()
	survey := filepath.Join(home, "survey.gpkg")
	invite := filepath.Join(home, "north.invite")
	sample.Check(sample.Wells(ctx, survey))

	central, err := node.Init(ctx, filepath.Join(home, "hq"), survey, node.InitOptions{})
	sample.Check(err)
	_, err = central.AddLayers(ctx, node.LayerOptions{All: true})
	sample.Check(err)
	sample.Check(central.AddUnit(ctx, "north", node.UnitOptions{Invite: invite}))
	layers, err := central.Layers(ctx)
	sample.Check(err)
	fmt.Println(central.Name(), "has", layers[0].Rows, layers[0].Name)

	north, err := node.Join(ctx, filepath.Join(home, "north"), invite, filepath.Join(home, "north.gpkg"), node.JoinOptions{})
	sample.Check(err)
	fmt.Println(north.Name(), "is in its network:", north.Network() == central.Network())

	sample.Check(north.Close())
	sample.Check(central.Close())
	// Output:
	// central has 40 wells
	// north is in its network: true
}
