package transport_test

import (
	"context"
	"fmt"
	"io"

	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/testkit/sample"
	"github.com/satchel-sync/satchel/transport"
	"github.com/satchel-sync/satchel/transport/dir"
)

// logged is a box of one's own, here around another.
type logged struct{ transport.Box }

func (b logged) Put(ctx context.Context, name string, content *io.SectionReader) error {
	fmt.Println("a bundle leaves")
	return b.Box.Put(ctx, name, content)
}

func ExampleBox() {
	ctx := context.Background()
	network := sample.NewNetwork(ctx)
	defer network.Remove()
	folder, err := dir.Open(network.Stick)
	sample.Check(err)

	_, err = export.Run(ctx, network.Central, logged{folder}, export.Options{})
	sample.Check(err)
	results, err := importer.Run(ctx, network.North, logged{folder}, importer.Options{})
	sample.Check(err)
	fmt.Println(results[0].Outcome)
	// Output:
	// a bundle leaves
	// applied
}
