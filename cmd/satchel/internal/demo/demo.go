// Package demo takes a small network through a round of edits, with the same
// commands that a person would type.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/satchel-sync/satchel/node"
)

// Options say where the demo runs and how it speaks.
type Options struct {
	// Source is a GeoPackage to copy, or empty for made-up data.
	Source string
	// Dir is the folder to make, or empty for a temporary one.
	Dir string
	Say func(line string)
	// Satchel runs a command line.
	Satchel func(args ...string) error
}

// show is a demo under way. Once a step has failed, err is set and the later steps do nothing.
type show struct {
	Options
	err error
}

// Run runs the demo. It changes the working directory while it does.
func Run(ctx context.Context, opts Options) (err error) {
	opts.Dir, err = makeFolder(opts.Dir)
	if err != nil {
		return err
	}
	if err := prepare(ctx, opts.Source, filepath.Join(opts.Dir, "central.gpkg")); err != nil {
		return errors.Join(err, os.RemoveAll(opts.Dir))
	}
	home, err := os.Getwd()
	if err != nil {
		return err
	}
	if err := os.Chdir(opts.Dir); err != nil {
		return err
	}
	s := &show{Options: opts}
	s.do(func() error { return os.Mkdir("stick", 0o777) })
	s.play(ctx)
	return errors.Join(s.err, os.Chdir(home))
}

func makeFolder(dir string) (string, error) {
	if dir == "" {
		return os.MkdirTemp("", "satchel-demo-")
	}
	if err := os.Mkdir(dir, 0o777); err != nil {
		return "", fmt.Errorf("%w; name a folder that does not exist yet", err)
	}
	return filepath.Abs(dir)
}

func (s *show) say(lines ...string) {
	for _, line := range lines {
		if s.err == nil {
			s.Say(line)
		}
	}
}

func (s *show) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

func (s *show) run(lines ...string) {
	for _, line := range lines {
		s.say("$ satchel " + line)
		s.do(func() error { return s.Satchel(strings.Fields(line)...) })
	}
}

func (s *show) play(ctx context.Context) {
	s.say("# Headquarters starts a network, and puts the layers for two units on a stick.")
	s.run("-C hq init --db central.gpkg", "-C hq layer add --all")
	s.run("-C hq unit add north --invite north.invite", "-C hq unit add south --invite south.invite")
	s.do(func() error { return divide(ctx, "hq") })
	s.run("-C hq export stick")
	s.say("", "# Each unit joins, and takes its layers from the stick.")
	s.run("-C north join north.invite --db north.gpkg", "-C north sync stick")
	s.run("-C south join south.invite --db south.gpkg", "-C south sync stick")

	s.say("", "# No project is published, so each unit has made its own, with forms and relations.")
	s.run("-C north project list")

	var p *plan
	s.do(func() (err error) {
		p, err = makePlan(ctx, "hq")
		return err
	})
	s.say("", "# Both edit, with no connection between them.")
	for i, unit := range []string{"north", "south"} {
		s.do(func() error { return p.edit(ctx, unit, i, s.Say) })
	}
	s.say("", "# North's first stick is lost on the road. Its next bundle holds the same edits.")
	s.do(func() error { return os.Mkdir("lost", 0o777) })
	s.run("-C north export lost")
	lost, _ := filepath.Glob(filepath.Join("lost", "*"))
	for _, path := range append(lost, "lost") {
		s.do(func() error { return os.Remove(path) })
	}
	s.run("-C north sync stick", "-C south sync stick")
	s.say("", "# Central merges, and the answers go back.")
	s.run("-C hq sync stick", "-C north sync stick", "-C south sync stick", "-C hq sync stick")

	s.say("", "# The merge: edits of different columns of one feature both went in, everywhere.")
	for _, dir := range []string{"hq", "north", "south"} {
		s.do(func() error { return p.showMerge(ctx, dir, s.Say) })
	}
	s.say("", "# The conflict: both changed one column. The first to arrive stands, and the other is kept.")
	var id string
	s.do(func() (err error) {
		id, err = firstConflict(ctx, "south")
		return err
	})
	s.run("-C south conflicts list", "-C south conflicts show "+id)
	s.run("-C south remote add stick stick")
	s.say("", "# The network is in "+s.Dir+". Open north.qgs or south/conflicts.gpkg in QGIS,",
		"# or settle the conflict from that folder:",
		"#   satchel -C south conflicts resolve "+id+" --keep unit",
		"#   satchel -C south sync",
		"# To see the network's map and the conflict in a browser:",
		"#   satchel -C "+quoted(filepath.Join(s.Dir, "hq"))+" console")
}

// quoted quotes a path, if it needs that, in a way that both sh and PowerShell read.
func quoted(path string) string {
	if strings.ContainsAny(path, " &;()$") {
		return "'" + path + "'"
	}
	return path
}

func firstConflict(ctx context.Context, dir string) (string, error) {
	n, err := node.Open(dir)
	if err != nil {
		return "", err
	}
	list, err := n.Conflicts(ctx, node.ConflictFilter{})
	err = errors.Join(err, n.Close())
	if err != nil {
		return "", err
	}
	if len(list) == 0 {
		return "", errors.New("the demo's conflict did not come about")
	}
	return list[0].ID, nil
}
