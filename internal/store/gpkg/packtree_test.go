package gpkg

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/wire"
)

// TestPackedTreeIsSound has a stock SQLite check the index, use it and go on changing it.
func TestPackedTreeIsSound(t *testing.T) {
	const fanOut = 51
	for _, rows := range []int{0, 1, fanOut, fanOut + 1, fanOut * fanOut, fanOut*fanOut + 1, 6000} {
		// The extent is only a hint: a point has none, and rows may lie outside it.
		for _, extent := range []geom.Box{{MinX: -180, MaxX: 180, MinY: -90, MaxY: 90}, {}, geom.NoBox} {
			path := filepath.Join(t.TempDir(), "test.gpkg")
			packPoints(t, path, rows, extent)
			out, err := exec.Command("sqlite3", path, `
				SELECT rtreecheck('r'), count(*) FROM r;
				SELECT count(*) FROM t WHERE fid IN (SELECT id FROM r WHERE minx <= x AND maxx >= x AND miny <= y AND maxy >= y);
				DELETE FROM r WHERE id % 3 = 0;
				INSERT INTO r SELECT -fid, y, y, x, x FROM t WHERE fid % 3 = 0 AND geom NOT NULL;
				SELECT rtreecheck('r'), count(*) FROM r`).CombinedOutput()
			if want := fmt.Sprintf("ok|%d %[1]d ok|%[1]d", rows); err != nil || strings.Join(strings.Fields(string(out)), " ") != want {
				t.Errorf("%d rows in %v: got %q and %v, want %q", rows, extent, out, err, want)
			}
		}
	}
}

func packPoints(t *testing.T, path string, rows int, extent geom.Box) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s, err := Create(path)
	must(err)
	must(s.conn.Exec(`BEGIN; CREATE TABLE t (fid INTEGER PRIMARY KEY, x, y, geom); INSERT INTO t (fid) VALUES (1);
		CREATE VIRTUAL TABLE r USING rtree(id, minx, maxx, miny, maxy)`))
	random := rand.New(rand.NewPCG(1, 1))
	for range rows {
		x, y := wire.FloatValue(random.Float64()*360-180), wire.FloatValue(random.Float64()*180-90)
		blob := binary.LittleEndian.AppendUint64([]byte("GP\x00\x01\xe6\x10\x00\x00\x01\x01\x00\x00\x00"), uint64(x.Num))
		blob = binary.LittleEndian.AppendUint64(blob, uint64(y.Num))
		must(s.conn.Run("INSERT INTO t (x, y, geom) VALUES (?, ?, ?)", x, y, wire.Value{Kind: wire.Blob, Data: string(blob)}))
	}
	must(registrar{&tx{conn: s.conn}}.packRtree("r", &table{name: "t", geometry: "geom"}, extent))
	must(s.conn.Exec("COMMIT"))
	must(s.Close())
}
