package sim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/internal/testkit/pgtest"
	"github.com/satchel-sync/satchel/node"
)

// Central makes or replaces the key of every new row here. A row's tag names it for life, and meant is the tag of
// the row that its editor pointed it at. Each node writes only its own column, so no edit may ever conflict.
// Nothing declares that a memo refers to a pipe.
const madeKeysSchema = `
CREATE SEQUENCE codes;
CREATE FUNCTION code() RETURNS text LANGUAGE sql AS $$ SELECT 'P' || nextval('codes') $$;
CREATE FUNCTION rekey() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.k := md5(NEW.tag)::uuid; RETURN NEW; END $$;
CREATE TABLE pipe (k text PRIMARY KEY DEFAULT code(), parent text REFERENCES pipe, {columns});
CREATE TABLE valve (k bigint PRIMARY KEY, parent text REFERENCES pipe, {columns});
CREATE TABLE part (k uuid PRIMARY KEY DEFAULT gen_random_uuid(), parent bigint REFERENCES valve, {columns});
CREATE TRIGGER rekey BEFORE INSERT ON part FOR EACH ROW EXECUTE FUNCTION rekey();
CREATE TABLE reading (parent uuid REFERENCES part, {columns}, PRIMARY KEY (parent, tag));
CREATE TABLE memo (k uuid PRIMARY KEY DEFAULT gen_random_uuid(), parent text, {columns});`

var (
	keyedTables = []string{"pipe", "valve", "part", "reading", "memo"}
	keyedParent = map[string]string{"pipe": "pipe", "valve": "pipe", "part": "valve", "reading": "part", "memo": "pipe"}
)

// keyWorld is a network of that schema, with the rows that it is to end with.
type keyWorld struct {
	*world
	// rows holds, by tag, the columns that editors have written.
	rows map[string]map[string]string
	// restorable lists the units that have made no edit since their backup.
	restorable map[*member]bool
}

func TestKeysThatCentralMakes(t *testing.T) {
	pgtest.Need(t)
	cases := []string{"edit before the key is known", "repeat", "outdated", "deleted", "repointed", "unit restored"}
	eachSeed(t, *mixedSeeds, cases, runKeys)
}

func TestDeletesOfRowsThatCentralHasFilled(t *testing.T) {
	pgtest.Need(t)
	eachStory(t, map[string]uint64{"in two revisions": 42, "for two copies": 60}, runKeys)
}

func TestARestoredUnitMeetsAnAnswerFromBeforeItsEdits(t *testing.T) {
	pgtest.Need(t)
	eachStory(t, map[string]uint64{"with a new child of one": 45}, runKeys)
}

func runKeys(t *testing.T, seed uint64, total *tally) {
	w := keyWorld{rows: map[string]map[string]string{}, restorable: map[*member]bool{}, world: &world{
		t: t, rand: rand.New(rand.NewPCG(seed, 1)), ids: rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}),
		tally: total, now: time.Unix(1_800_000_000, 0),
	}}
	w.found()
	w.run()
}

func (w keyWorld) found() {
	t, dir, place := w.t, w.t.TempDir(), pgtest.Plain(w.t).URL()
	const columns = "tag text NOT NULL, meant text, u1 text, u2 text, u3 text, made date DEFAULT current_date"
	pgtest.Exec(t, place, strings.ReplaceAll(madeKeysSchema, "{columns}", columns))
	central, err := node.Init(t.Context(), dir, place, node.InitOptions{AllowEdits: true})
	must(t, err)
	w.enrol(&member{name: "central", central: true, engine: postGIS{}}, central, dir, place)
	_, err = central.AddLayers(t.Context(), node.LayerOptions{All: true})
	must(t, err)
	for _, m := range []*member{{name: "u1", engine: geoPackage{}}, {name: "u2", engine: geoPackage{}}, {name: "u3", engine: postGIS{}}} {
		dir := t.TempDir()
		invite, place := filepath.Join(dir, "invite"), filepath.Join(dir, "data.gpkg")
		if m.engine == (postGIS{}) {
			place = pgtest.Plain(t).URL()
		}
		must(t, central.AddUnit(t.Context(), m.name, node.UnitOptions{Invite: invite, Life: century}))
		n, err := node.Join(t.Context(), dir, invite, place, node.JoinOptions{})
		must(t, err)
		w.enrol(m, n, dir, place)
		w.exchange(m)
	}
}

func (w keyWorld) run() {
	central := w.members[0]
	for range steps {
		w.now = w.now.Add(time.Hour)
		m := w.members[1+w.rand.IntN(3)]
		switch n := w.rand.IntN(20); {
		case n < 7:
			for range 1 + w.rand.IntN(4) {
				w.edit(m)
			}
		case n < 10:
			w.send(m, central)
		case n < 13:
			w.take(central, w.handful(central, min(len(central.inbox), 3)))
		case n < 15:
			w.send(central, m)
		case n < 18:
			w.take(m, w.handful(m, 1))
		default:
			w.backUpOrRestore(m)
		}
	}
	for range 4 {
		for _, m := range w.members[1:] {
			w.exchange(m)
		}
	}
	for _, m := range w.members {
		w.checkEnd(m)
	}
}

func (w keyWorld) take(m *member, box stick) {
	w.takeStrictly(m, box)
	w.checkLinks(m)
}

func (w keyWorld) exchange(m *member) {
	central := w.members[0]
	if len(m.inbox) > 0 {
		w.take(central, w.send(m, central))
	}
	w.take(m, w.send(central, m))
}

// pick returns the tag of a random row that meets a condition, or "".
func (w keyWorld) pick(m *member, table, where string) string {
	rows := query(w.t, m.db, "SELECT tag FROM "+table+" WHERE "+where+" ORDER BY tag")
	if rows == nil {
		return ""
	}
	// The newest rows are the likeliest to have no key of central's yet.
	return rows[w.choose(len(rows)-1, w.rand.IntN(len(rows)))][0]
}

// edit makes one edit. A row whose tag ends in an x is its maker's alone, who may delete it.
func (w keyWorld) edit(m *member) {
	table := keyedTables[w.rand.IntN(len(keyedTables))]
	w.tokens++
	token := fmt.Sprintf("%04d%s", w.tokens, m.name)
	own := "tag LIKE '%" + m.name + "%'"
	parent := w.pick(m, keyedParent[table], "tag NOT LIKE '%x'")
	parentKey := fmt.Sprintf("(SELECT k FROM %s WHERE tag = '%s')", keyedParent[table], parent)
	var sql, tag string
	switch n := w.rand.IntN(10); {
	case n < 4 && (parent != "" || table == "pipe"):
		tag = token + []string{"", "", "x"}[w.rand.IntN(3)]
		sql = fmt.Sprintf("INSERT INTO %s (tag, parent, meant) VALUES ('%s', %s, '%s')", table, tag, parentKey, parent)
		w.rows[tag] = map[string]string{"meant": parent}
	case n < 7:
		tag = w.pick(m, table, "tag NOT LIKE '%x' OR "+own)
		sql = fmt.Sprintf("UPDATE %s SET %s = '%s' WHERE tag = '%s'", table, m.name, token, tag)
		w.write(tag, m.name, token)
	case n < 9 && parent != "" && table != "reading":
		tag = w.pick(m, table, own)
		sql = fmt.Sprintf("UPDATE %s SET parent = %s, meant = '%s' WHERE tag = '%s'", table, parentKey, parent, tag)
		w.write(tag, "meant", parent)
		w.tally.add("repointed", 1)
	default:
		tag = w.pick(m, table, own+" AND tag LIKE '%x'")
		sql = fmt.Sprintf("DELETE FROM %s WHERE tag = '%s'", table, tag)
		delete(w.rows, tag)
		w.tally.add("deleted", 1)
	}
	if table == "pipe" && w.pick(m, table, "k LIKE '~%' AND tag = '"+tag+"'") != "" {
		w.tally.add("edit before the key is known", 1)
	}
	w.log(m.name, ": ", sql)
	_, err := m.db.Exec(sql)
	must(w.t, err)
	delete(w.restorable, m)
}

func (w keyWorld) write(tag, column, value string) {
	if tag != "" {
		w.rows[tag][column] = value
	}
}

// backUpOrRestore puts back a copy of a unit's file, and half of the time of its folder. The copy has every edit, but
// may lack what was sealed, sent and answered since.
func (w keyWorld) backUpOrRestore(m *member) {
	if m.engine == (postGIS{}) {
		return
	}
	if !w.restorable[m] {
		w.log(m.name, ": back up")
		m.saved, w.restorable[m] = w.t.TempDir(), true
		w.reopen(m, func() { must(w.t, os.CopyFS(m.saved, os.DirFS(m.dir))) })
		return
	}
	whole := w.rand.IntN(2) == 0
	w.log(m.name, ": restore, whole=", whole)
	w.tally.add("unit restored", 1)
	w.reopen(m, func() {
		if whole {
			must(w.t, os.RemoveAll(m.dir))
			must(w.t, os.CopyFS(m.dir, os.DirFS(m.saved)))
			return
		}
		content, err := os.ReadFile(filepath.Join(m.saved, "data.gpkg"))
		must(w.t, err)
		must(w.t, os.WriteFile(m.place, content, 0o600))
	})
}

// checkLinks demands that each row refers to the one that was meant, and that none is doubled.
func (w keyWorld) checkLinks(m *member) {
	for _, table := range keyedTables {
		wrong := query(w.t, m.db, fmt.Sprintf(`SELECT c.tag FROM %s c LEFT JOIN %s p ON p.k = c.parent WHERE coalesce(p.tag, '') != c.meant
			UNION ALL SELECT tag FROM %[1]s GROUP BY tag HAVING count(*) > 1`, table, keyedParent[table]))
		if wrong != nil {
			w.t.Fatalf("%s: these rows of %s are doubled, or refer to another than was meant: %q", m.name, table, wrong)
		}
	}
}

func (w keyWorld) checkEnd(m *member) {
	open, err := m.node.Conflicts(w.t.Context(), node.ConflictFilter{})
	must(w.t, err)
	if len(open) > 0 {
		w.t.Fatalf("%s has conflicts: %+v", m.name, open)
	}
	var got, want []string
	for _, table := range keyedTables {
		const written = "SELECT tag, meant, coalesce(u1, ''), coalesce(u2, ''), coalesce(u3, '') FROM "
		for _, row := range query(w.t, m.db, written+table) {
			got = append(got, strings.Join(row, " "))
		}
		keys := "SELECT tag, k FROM " + table + " ORDER BY tag"
		if table != "reading" && fmt.Sprint(query(w.t, m.db, keys)) != fmt.Sprint(query(w.t, w.members[0].db, keys)) {
			w.t.Fatalf("%s has other keys in %s than central", m.name, table)
		}
	}
	for _, tag := range slices.Sorted(maps.Keys(w.rows)) {
		row := w.rows[tag]
		want = append(want, strings.Join([]string{tag, row["meant"], row["u1"], row["u2"], row["u3"]}, " "))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		w.t.Fatalf("%s ends with\n%q\nand not\n%q", m.name, got, want)
	}
}
