package bundle_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/internal/testkit/sample"
	"github.com/satchel-sync/satchel/transport/dir"
)

// Anyone can check a bundle, with no key.
func ExampleVerify() {
	ctx := context.Background()
	network := sample.NewNetwork(ctx)
	defer network.Remove()
	box, err := dir.Open(network.Stick)
	sample.Check(err)
	written, err := export.Run(ctx, network.Central, box, export.Options{})
	sample.Check(err)
	file, err := os.ReadFile(filepath.Join(network.Stick, written[0].File))
	sample.Check(err)

	label, _, err := bundle.Verify(bytes.NewReader(file))
	sample.Check(err)
	// Compare the network with your own, since anyone can found one.
	fmt.Println(label.Keys.Owner().Name, "to", label.To.Name, label.Keys.Network() == network.North.Network())

	_, _, err = bundle.Verify(bytes.NewReader(file[:len(file)-1]))
	fmt.Println("damaged if cut short:", errors.Is(err, bundle.ErrDamaged))
	// Output:
	// central to north true
	// damaged if cut short: true
}
