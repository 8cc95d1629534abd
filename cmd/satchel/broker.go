package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/internal/box/relay"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/serve/notify"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/wire"
)

// brokerCommands makes `satchel broker` and the commands under it.
type brokerCommands struct{ *app }

func (a brokerCommands) broker() *cobra.Command {
	return group("broker", "Name the MQTT brokers that tell of new bundles", a.brokerAdd(), a.brokerList(), a.brokerRemove())
}

// announce tells the brokers of new bundles. It only warns of a failure, since the next scheduled visit finds the
// bundles anyway.
func (a *app) announce(ctx context.Context, hints []notify.Hint) {
	brokers, err := nodedir.Brokers(a.dir)
	if err != nil {
		a.warn(err.Error())
	}
	notify.Send(ctx, brokers, hints, func(broker string, err error) {
		a.warn(fmt.Sprintf("broker %s was not told: %v; the next visit finds the bundles all the same", broker, err))
	})
}

// onBrokers is like do, for a body that needs the brokers of the node or relay in the -C folder.
func (a *app) onBrokers(body func(ctx context.Context, brokers []nodedir.Broker, args []string) error) runFunc {
	return a.do(func(ctx context.Context, args []string) error {
		if !nodedir.Exists(a.dir) && !relay.Exists(filepath.Join(a.dir, relay.Folder)) {
			return fmt.Errorf("%s holds no node and no relay; "+
				"name the folder with -C, or run `satchel relay --once` there first", a.dir)
		}
		brokers, err := nodedir.Brokers(a.dir)
		if err != nil {
			return err
		}
		return body(ctx, brokers, args)
	})
}

const restartNote = "; a running `serve` or `relay` needs a restart"

func (a brokerCommands) brokerAdd() *cobra.Command {
	var b nodedir.Broker
	c := &cobra.Command{
		Use:   "add NAME URL",
		Short: "Name a broker",
		Args:  takes(2, 2),
		Long: "Names an MQTT 5 broker. `sync`, `export`, `serve` and `relay` then announce each new bundle there,\n" +
			"and `serve` and `relay` visit a box as soon as they hear of one.",
		Example: "  satchel broker add hq mqtts://mqtt.example.org --user north --password-file mqtt.txt",
		RunE: a.onBrokers(func(ctx context.Context, brokers []nodedir.Broker, args []string) error {
			b.Name = args[0]
			b.URL = args[1]
			if wire.CheckName(b.Name) != nil {
				return errors.New("a broker's name has up to 48 letters, digits, dots, " +
					"hyphens and underscores, and comes before its URL")
			}
			if slices.ContainsFunc(brokers, func(o nodedir.Broker) bool { return strings.EqualFold(o.Name, b.Name) }) {
				return fmt.Errorf("there is a broker %s already; remove it first, or choose another name", b.Name)
			}
			if err := normalizeBroker(&b); err != nil {
				return err
			}
			if err := nodedir.SetBrokers(a.dir, append(brokers, b)); err != nil {
				return err
			}
			report(a.printer, named{Name: b.Name}, func() { a.say("added broker " + b.Name + restartNote) })
			// A site may be set up while it has no link.
			if err := notify.Try(ctx, b); err != nil {
				a.warn(fmt.Sprintf("could not log in at %s now: %v; to correct its settings, remove it and add it again", b.Name, err))
			}
			return nil
		}),
	}
	f := c.Flags()
	f.StringVar(&b.User, "user", "", "the `name` to log in with")
	f.StringVar(&b.PasswordFile, "password-file", "", "a `file` with the password on its first line")
	f.StringVar(&b.CAFile, "ca-file", "", "a PEM `file` of further certificate authorities to trust")
	f.StringVar(&b.Cert, "tls-cert", "", "a certificate `file` to log in with")
	f.StringVar(&b.Key, "tls-key", "", "that certificate's key `file`")
	c.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return c
}

// normalizeBroker checks a broker's settings. It completes the URL and makes the paths absolute, so that they work
// from any folder.
func normalizeBroker(b *nodedir.Broker) error {
	u, user, err := notify.ParseURL(b.URL)
	if err != nil {
		return err
	}
	b.URL = u.String()
	b.User = cmp.Or(b.User, user)
	for _, path := range []*string{&b.PasswordFile, &b.CAFile, &b.Cert, &b.Key} {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return cmp.Or(err, notify.Check(*b))
}

func (a brokerCommands) brokerList() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the brokers",
		Args:    takes(0, 0),
		Example: "  satchel broker list --json",
		RunE: a.onBrokers(func(_ context.Context, brokers []nodedir.Broker, _ []string) error {
			report(a.printer, orEmpty(brokers), func() {
				rows := [][]string{{"BROKER", "URL", "USER"}}
				for _, b := range brokers {
					rows = append(rows, []string{b.Name, b.URL, b.User})
				}
				if len(brokers) == 0 {
					rows = [][]string{{"no brokers yet; add one with `satchel broker add`"}}
				}
				a.table(rows)
			})
			return nil
		}),
	}
}

func (a brokerCommands) brokerRemove() *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Short:   "Forget a broker",
		Args:    takes(1, 1),
		Example: "  satchel broker remove hq",
		RunE: a.onBrokers(func(_ context.Context, brokers []nodedir.Broker, args []string) error {
			names := make([]string, len(brokers))
			for i, b := range brokers {
				names[i] = b.Name
			}
			i, err := spelling.PickName("broker", args[0], names, "`satchel broker list` shows them")
			if err == nil {
				err = nodedir.SetBrokers(a.dir, slices.Delete(brokers, i, i+1))
			}
			if err == nil {
				report(a.printer, named{Name: names[i]}, func() { a.say("removed broker " + names[i] + restartNote) })
			}
			return err
		}),
	}
}
