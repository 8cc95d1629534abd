package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// network is central and the units a and b, all of one engine.
type network struct {
	pair
	databases map[string]database
}

// newNetwork makes central from a database, and returns what adding its layers and loading them into a took.
func newNetwork(central database, units ...string) (*network, cost) {
	n := &network{pair: pair{dir: folder()}, databases: map[string]database{"hq": central}}
	run("satchel", "-C", n.path("hq"), "init", "--db", central.address())
	took := run("satchel", "-C", n.path("hq"), "layer", "add", "--all")
	for i, name := range units {
		n.databases[name] = central.blank()
		run("satchel", "-C", n.path("hq"), "unit", "add", name, "--invite", n.path(name+".invite"))
		run("satchel", "-C", n.path(name), "join", n.path(name+".invite"), "--db", n.databases[name].address())
		if loaded := n.answer(name); i == 0 {
			took = took.plus(loaded)
		}
		n.send(name)
	}
	return n, took
}

func (n *network) send(unit string) cost { return satchel{}.carry(&n.pair, unit, "hq") }

func (n *network) answer(unit string) cost {
	return satchel{}.carry(&n.pair, "hq", unit, "--unit", unit)
}

// clash has b's edit go in first, and returns what the exchange of a's then takes.
func (n *network) clash(byA, byB string) cost {
	n.databases["a"].exec(byA)
	n.databases["b"].exec(byB)
	n.send("b")
	return n.send("a").plus(n.answer("a"))
}

// expect ends the run unless a query at central and at a has that result.
func (n *network) expect(query string, want int) {
	for _, name := range []string{"hq", "a"} {
		if got := n.databases[name].value(query); got != fmt.Sprint(want) {
			must(fmt.Errorf("at %s, %s is %s and not %d", name, query, got, want))
		}
	}
}

func (n *network) folderSize(name string) (size int64) {
	must(filepath.WalkDir(n.path(name), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			size += sizeOf(path).bytes
		}
		return err
	}))
	return size
}

func (n *network) drop() {
	for _, db := range n.databases {
		db.drop()
	}
	must(os.RemoveAll(n.dir))
}
