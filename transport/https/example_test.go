package https_test

import (
	"context"
	"fmt"
	"net/http/httptest"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/internal/testkit/sample"
	"github.com/satchel-sync/satchel/node"
	"github.com/satchel-sync/satchel/transport/dir"
	"github.com/satchel-sync/satchel/transport/https"
)

// A server of one's own needs no key: only the id of the network.
func ExampleHandler() {
	ctx := context.Background()
	network := sample.NewNetwork(ctx)
	defer network.Remove()
	spool, remove := sample.Folder()
	defer remove()
	files, err := dir.Open(network.Stick)
	sample.Check(err)

	server := httptest.NewServer(&https.Handler{
		Box: files, Spool: spool, Network: network.Central.Network(),
		Admit: func(_ context.Context, keys bundle.Chain) (refusal string, err error) {
			if keys.Owner().Name != "north" {
				return "only north may use this box", nil
			}
			return "", nil
		},
		Arrived: func(unit string) { fmt.Println("a bundle has come from", unit) },
	})
	defer server.Close()

	box, err := network.North.OpenBox(ctx, server.URL, node.BoxOptions{})
	sample.Check(err)
	_, err = export.Run(ctx, network.North, box, export.Options{})
	sample.Check(err)
	// Output: a bundle has come from north
}
