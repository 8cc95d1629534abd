package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// pair is a table at headquarters and its copy in the field.
type pair struct {
	source, copy database
	// base is the state that geodiff compares with.
	base       database
	table, dir string
}

func (p *pair) path(name string) string { return filepath.Join(p.dir, name) }

func (p *pair) check(t tool) {
	if a, b := p.source.fingerprint(p.table), p.copy.fingerprint(p.table); a != b {
		must(fmt.Errorf("after %s, the two tables differ: %q and %q", t.name(), a, b))
	}
}

func (p *pair) drop() {
	for _, db := range []database{p.source, p.copy, p.base} {
		if db != nil {
			db.drop()
		}
	}
	must(os.RemoveAll(p.dir))
}

// tool is a way to carry rows in a file. Its cost is that of writing the file and of applying it.
type tool interface {
	name() string
	// load makes the copy.
	load(*pair) cost
	// send brings an edit of the copy to the source.
	send(*pair, edit) cost
}

type satchel struct{}

func (satchel) name() string { return "satchel" }

func (s satchel) load(p *pair) cost {
	p.copy = p.source.blank()
	run("satchel", "-C", p.path("hq"), "init", "--db", p.source.address())
	setUp := run("satchel", "-C", p.path("hq"), "layer", "add", p.table)
	run("satchel", "-C", p.path("hq"), "unit", "add", "north", "--invite", p.path("invite"))
	run("satchel", "-C", p.path("north"), "join", p.path("invite"), "--db", p.copy.address())
	if db, ok := p.source.(postGIS); ok {
		db.exec("VACUUM (ANALYZE, SKIP_LOCKED)")
	}
	took := s.carry(p, "hq", "north")
	s.carry(p, "north", "hq")
	return took.plus(cost{memory: setUp.memory})
}

// send leaves the answer out of the time, since the others have none.
func (s satchel) send(p *pair, _ edit) cost {
	sent := s.carry(p, "north", "hq")
	answer := s.carry(p, "hq", "north")
	return sent.plus(cost{memory: answer.memory})
}

func (satchel) carry(p *pair, from, to string, options ...string) cost {
	stick := folder()
	took := run("satchel", append([]string{"-C", p.path(from), "export", stick}, options...)...)
	took = took.plus(run("satchel", "-C", p.path(to), "import", stick))
	bundles, err := filepath.Glob(filepath.Join(stick, "*.satchel*"))
	must(err)
	for _, b := range bundles {
		took = took.plus(sizeOf(b))
	}
	must(os.RemoveAll(stick))
	return took
}

// floor is the least that any tool could do: COPY BINARY through zstd and age, and back. It is told
// which rows changed, and merges nothing.
type floor struct{}

func (floor) name() string { return "floor" }

func (f floor) load(p *pair) cost {
	p.copy = p.source.emptied(p.table)
	run("age-keygen", "-o", p.path("key"))
	return f.carry(p, p.source, p.copy, p.table, "COPY "+p.table+" FROM STDIN BINARY")
}

func (f floor) send(p *pair, e edit) cost {
	columns := "SELECT fid, " + e.column + " FROM " + p.table
	apply := fmt.Sprintf("CREATE TEMP TABLE changed AS %s LIMIT 0; COPY changed FROM STDIN BINARY; ANALYZE changed; "+
		"UPDATE %s AS t SET %s = c.%[3]s FROM changed AS c WHERE t.fid = c.fid", columns, p.table, e.column)
	return f.carry(p, p.copy, p.source, "("+columns+" WHERE "+e.where+")", apply)
}

func (floor) carry(p *pair, from, to database, rows, apply string) cost {
	file := p.path("rows")
	recipient := strings.TrimSpace(output("age-keygen", "-y", p.path("key")))
	took := pipeline(`psql -qX "$1" -c "COPY $2 TO STDOUT BINARY" | zstd -q | age -r "$3" >"$4"`, from.address(), rows, recipient, file)
	took = took.plus(sizeOf(file))
	return took.plus(pipeline(`age -d -i "$1" "$2" | zstd -qd | psql -qX "$3" -c "$4"`, p.path("key"), file, to.address(), apply))
}

// geodiff's time leaves out compression and bringing its base up to date. Its bytes are after zstd -3.
type geodiff struct{}

func (geodiff) name() string { return "geodiff" }

func (g geodiff) load(p *pair) cost {
	p.copy = p.source.emptied(p.table)
	changes := p.path("changes")
	took := run("geodiff", "dump", p.source.address(), changes)
	took = took.plus(run("geodiff", "apply", p.copy.address(), changes))
	p.base = p.copy.clone()
	return took.plus(g.size(p))
}

func (g geodiff) send(p *pair, _ edit) cost {
	changes := p.path("changes")
	took := run("geodiff", "diff", p.base.address(), p.copy.address(), changes)
	took = took.plus(run("geodiff", "apply", p.source.address(), changes))
	run("geodiff", "apply", p.base.address(), changes)
	return took.plus(g.size(p))
}

func (geodiff) size(p *pair) cost {
	run("zstd", "-qf3", p.path("changes"))
	return sizeOf(p.path("changes.zst"))
}
