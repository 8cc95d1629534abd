// Satchel keeps PostGIS and GeoPackage layers in step between sites that are
// rarely or never online.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/system/heap"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/system/version"
	"github.com/satchel-sync/satchel/node"
)

// The exit statuses.
const (
	exitFailed    = 1
	exitUsage     = 2
	exitRefused   = 3
	exitAttention = 4
)

func main() {
	heap.Pace()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// app is one run of the command line.
type app struct {
	*printer
	dir string
	// status is the exit status of a command that otherwise succeeds.
	status int
	// started says that cobra accepted the arguments. Any error before that is wrong usage.
	started bool
}

// run runs one command line, and returns its exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{printer: newPrinter(stdout, stderr)}
	slog.SetDefault(slog.New(warnings{printer: a.printer}))
	root := a.root()
	root.SetArgs(withSQLAsText(args))
	cmd, err := root.ExecuteContextC(progress.With(ctx, a.bar))
	a.bar.clear()
	err = cmp.Or(err, a.failure)
	if err == nil {
		return a.status
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted; the step that was under way is undone")
	}
	a.complain(err)
	if _, wrong := errors.AsType[usageError](err); wrong || !a.started {
		a.complain(fmt.Errorf("see `%s --help`", cmd.CommandPath()))
		return exitUsage
	}
	return exitFailed
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "satchel",
		Short: "Keep map layers in step between sites that are rarely online",
		Long: `satchel keeps map layers in step between sites that are rarely or never online.
Units edit their own copy, and changes travel to and from central as signed,
encrypted bundles. Try "satchel demo".

Exit status: 0 done; 1 failed; 2 wrong usage; 3 a bundle was refused, and the
rest is done; 4 something needs a person.`,
		Example: `  satchel -C hq init --db survey.gpkg
  satchel -C hq layer add --all
  satchel -C hq unit add north --invite north.invite
  satchel -C hq export /media/stick

  satchel -C north join north.invite --db north.gpkg
  satchel -C north sync /media/stick`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.StringVarP(&a.dir, "node", "C", cmp.Or(os.Getenv("SATCHEL_NODE"), "."), "the node's `folder`, or set SATCHEL_NODE")
	flags.BoolVar(&a.json, "json", false, "report in JSON")
	flags.BoolVar(&a.supervised, "supervised", false, "for programs: progress and messages as JSON lines; stop when input ends")
	_ = root.MarkPersistentFlagDirname("node")
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, c := range commands {
			c.GroupID = title
			root.AddCommand(c)
		}
	}
	layer, unit := layerCommands{a}.layer(), unitCommands{a}.unit()
	section("Setting up:", a.demo(), a.init(), layer, unit, publishCommands{a}.project(), publishCommands{a}.file(),
		a.join(), a.config(), a.detach())
	section("Exchanging bundles:", a.sync(), a.export(), a.importing(), a.find(), remoteCommands{a}.remote(), a.serve(),
		a.relay(), brokerCommands{a}.broker())
	section("Keeping watch:", a.statusCommand(), a.console(), conflictsCommands{a}.conflicts(), a.log(), diffCommands{a}.diff(),
		diffCommands{a}.snapshot(), a.revert(), a.inspect(), queryCommands{a}.query())
	section("Keeping safe:", a.verify(), a.repair(), keyCommands{a}.key())
	root.AddCommand(a.version(), a.worker(), a.manual())
	rejectUnknownCommands(root)
	return root
}

type runFunc = func(*cobra.Command, []string) error

// do turns a command's body into cobra's RunE. Every command must go through it, so that a failure is not taken for
// wrong usage.
func (a *app) do(body func(ctx context.Context, args []string) error) runFunc {
	return func(c *cobra.Command, args []string) error {
		a.started = true
		ctx := c.Context()
		if a.supervised {
			ctx = progress.With(supervise(ctx), &progressEvents{out: a.stderr})
		}
		return body(ctx, args)
	}
}

// onNode is like do, and keeps the node open while the body runs.
func (a *app) onNode(body func(ctx context.Context, n *node.Node, args []string) error) runFunc {
	return a.do(func(ctx context.Context, args []string) error {
		n, err := node.Open(a.dir)
		if err != nil {
			return err
		}
		return errors.Join(body(ctx, n, args), n.Close())
	})
}

// dirOf returns the Dir that a node is built on, for the internal packages that need more than the public API.
func dirOf(n *node.Node) *nodedir.Dir { return (*nodedir.Dir)(n) }

// openNode opens the node that -C names, for the server and the console, which open it as often as they need.
func (a *app) openNode() (*node.Node, *nodedir.Dir, error) {
	n, err := node.Open(a.dir)
	return n, dirOf(n), err
}

// complete offers names from the node to the shell.
func (a *app) complete(names func(context.Context, *node.Node) []string) cobra.CompletionFunc {
	return func(c *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		n, err := node.Open(a.dir)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer func() { _ = n.Close() }()
		// The shell prints what it is given, so a name with control characters is not offered.
		// The first tab only separates a name from its description.
		unsafe := func(s string) bool { return strings.ContainsFunc(strings.Replace(s, "\t", "", 1), isControl) }
		return slices.DeleteFunc(names(c.Context(), n), unsafe), cobra.ShellCompDirectiveNoFileComp
	}
}

// choices offers a flag's values to the shell's completion.
func choices(c *cobra.Command, flag string, values ...string) {
	_ = c.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print satchel's version",
		Args:  takes(0, 0),
		RunE: a.do(func(context.Context, []string) error {
			v := struct {
				Version     string `json:"version"`
				Supervision int    `json:"supervision"`
			}{Version: version.String(), Supervision: supervisionVersion}
			report(a.printer, v, func() { a.say("satchel " + v.Version) })
			return nil
		}),
	}
}
