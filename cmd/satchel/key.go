package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/node"
)

// keyCommands makes `satchel key` and the commands under it.
type keyCommands struct{ *app }

func (a keyCommands) key() *cobra.Command {
	return group("key", "Rotate, back up and restore this node's keys",
		a.keyRotate(), a.keyBackup(), a.keyRestore(), a.keyTrust())
}

func (a keyCommands) keyRotate() *cobra.Command {
	return &cobra.Command{
		Use:     "rotate",
		Short:   "Give this node new keys",
		Args:    takes(0, 0),
		Example: "  satchel key rotate",
		Long: `Gives this node new keys. Any later bundle tells its peers, which from then on apply nothing that is signed
with the old ones. Bundles that are on their way here still open.`,
		RunE: a.onNode(func(ctx context.Context, n *node.Node, _ []string) error {
			err := n.RotateKeys(ctx)
			if err == nil {
				report(a.printer, named{Name: n.Name()}, func() {
					a.say(fmt.Sprintf("rotated the keys of %s; its next bundle announces them", n.Name()))
					a.say("next: older backups lack the new keys, so run `satchel key backup FILE`")
				})
			}
			return err
		}),
	}
}

func (a keyCommands) keyBackup() *cobra.Command {
	return &cobra.Command{
		Use:     "backup FILE",
		Short:   "Write this node's keys to a sealed file",
		Args:    takes(1, 1),
		Example: "  satchel -C hq key backup /media/safe/hq.keys",
		Long:    "Writes this node's keys to a file that is sealed with a passphrase.\n" + passphraseHelp,
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			passphrase, err := a.passphrase(true)
			if err == nil {
				err = n.BackUpKeys(ctx, args[0], passphrase)
			}
			if err == nil {
				report(a.printer, named{Name: n.Name()}, func() {
					a.say(fmt.Sprintf("wrote the keys of %s to %s; keep it away from this machine", n.Name(), args[0]))
				})
			}
			return err
		}),
	}
}

func (a keyCommands) keyRestore() *cobra.Command {
	opts := node.RestoreOptions{Passphrase: a.knownPassphrase}
	c := &cobra.Command{
		Use:   "restore FILE",
		Short: "Put back the keys from a backup",
		Args:  takes(1, 1),
		Long: "Puts back the keys from a backup, and keeps any newer ones. " +
			"With --db it makes a lost folder again.\n" + passphraseHelp,
		Example: "  satchel -C hq key restore hq.keys\n  satchel -C hq key restore hq.keys --db survey.gpkg",
		RunE: a.do(func(ctx context.Context, args []string) error {
			n, err := node.RestoreKeys(ctx, a.dir, args[0], opts)
			if err != nil {
				_, statErr := os.Stat(args[0])
				return cmp.Or(explainMissing(args[0], statErr), err)
			}
			report(a.printer, identity{Network: n.Network(), Name: n.Name()}, func() {
				a.say(fmt.Sprintf("restored the keys of %s in %s", n.Name(), a.dir))
			})
			return n.Close()
		}),
	}
	c.Flags().StringVar(&opts.Database, "db", "", "the node's database, if its folder was lost")
	return c
}

func (a keyCommands) keyTrust() *cobra.Command {
	var s node.UnitSettings
	c := &cobra.Command{
		Use:   "trust NAME",
		Short: "Accept the key for which a node's bundle was refused",
		Long: `Accepts the key for which the last bundle of NAME was refused: one that it had rotated
away, or that of a unit which central lost in a restore. A thief's bundle looks the
same, so ask first whether that node was restored.`,
		Example: `  satchel -C hq key trust north
  satchel -C hq key trust coast --layers trees --area coast.geojson
  satchel -C north key trust central`,
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			err := n.TrustKey(ctx, args[0], s)
			if err == nil {
				report(a.printer, named{Name: args[0]}, func() {
					a.say(fmt.Sprintf("trusted the key of %s; the next `satchel sync` takes its bundle", args[0]))
				})
			}
			return err
		}),
	}
	c.Args = cobra.MatchAll(takes(1, 1), a.settingFlags(c, &s))
	return c
}
