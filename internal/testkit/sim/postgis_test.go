package sim

import (
	"database/sql"
	"flag"
	"fmt"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/satchel-sync/satchel/internal/testkit/pgtest"
)

var mixedSeeds = flag.Uint64("mixed-seeds", 12, "how many seeds to run on mixed engines")

func TestMixedEngines(t *testing.T) {
	pgtest.Plain(t) // which skips the test if there is no server
	runSeeds(t, *mixedSeeds, eitherEngine)
}

func TestHistoryOnMixedEngines(t *testing.T) {
	pgtest.Plain(t)
	runHistory(t, max(*mixedSeeds/6, 1), eitherEngine)
}

func eitherEngine(w *world) engine {
	if w.rand.IntN(2) == 0 {
		return postGIS{}
	}
	return geoPackage{}
}

type postGIS struct{}

const postGISSchema = `
CREATE TABLE species (fid serial PRIMARY KEY, tag text, a text, b text, code text UNIQUE);
CREATE TABLE tree (fid int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, geom geometry(Point, 4326), tag text, a text, b text,
	species_id int REFERENCES species, species_tag text);
CREATE TABLE visit (fid bigserial PRIMARY KEY, tag text, a text, b text, tree_id int REFERENCES tree ON DELETE CASCADE, tree_tag text);
CREATE TABLE plot (name text PRIMARY KEY, tag text, a text, b text, rank int NOT NULL UNIQUE,
	border geometry(LineString, 4326), drawn text);
CREATE TABLE link (species_id int REFERENCES species ON DELETE CASCADE, tree_id int, tag text, a text, b text,
	species_tag text, tree_tag text,
	PRIMARY KEY (species_id, tree_id));
CREATE TABLE notice (fid serial PRIMARY KEY, tag text, a text, b text);
CREATE TABLE diary (fid serial PRIMARY KEY, tag text, a text, b text, owner text);
CREATE TABLE memo (fid serial PRIMARY KEY, tag text, a text, b text, species_id int, species_tag text);
CREATE TABLE audit (n serial, old_tag text, old_a text, old_b text, new_tag text, new_a text, new_b text, parent text);
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	INSERT INTO audit VALUES (DEFAULT, OLD.tag, OLD.a, OLD.b, NEW.tag, NEW.a, NEW.b, to_jsonb(OLD) ->> TG_ARGV[0]);
	RETURN NULL;
END $$;`

func (postGIS) place(t *testing.T, _ string, central bool) string {
	url := pgtest.New(t).URL()
	schema := `CREATE FUNCTION place(geometry) RETURNS text LANGUAGE sql AS $$ SELECT ST_X($1) || ' ' || ST_Y($1) $$;
		CREATE FUNCTION outline(geometry) RETURNS text LANGUAGE sql AS $$
			SELECT string_agg(ST_Y(geom)::text, '' ORDER BY path) FROM ST_DumpPoints($1) $$;`
	if central {
		schema += postGISSchema
		for _, tb := range tables {
			schema += "ALTER TABLE " + tb.name + " ADD COLUMN spare text;"
			schema += fmt.Sprintf("CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON %s "+
				"FOR EACH ROW EXECUTE FUNCTION audit('%s_tag');", tb.name, tb.cascade)
		}
	}
	pgtest.Exec(t, url, schema)
	return url
}

func (postGIS) connect(t *testing.T, url string, _ bool) *sql.DB {
	db, err := sql.Open("pgx", url+"&default_query_exec_mode=simple_protocol")
	must(t, err)
	db.SetMaxOpenConns(1)
	return db
}

func (postGIS) adapt(query string) string { return strings.ReplaceAll(query, "ROWID", "fid") }

func (postGIS) point(x, y int) string { return fmt.Sprintf("ST_Point(%d, %d, 4326)", x, y) }

func (postGIS) line(digits string) string {
	return fmt.Sprintf("ST_GeomFromWKB(decode('%x', 'hex'), 4326)", lineWKB(digits))
}

func (postGIS) unsealed() string { return "SELECT count(*) FROM satchel_sync.notes" }
