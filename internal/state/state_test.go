package state

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// database is a real one, which remembers the largest batch that it was given.
type database struct {
	*scratchFile
	largest int
}

func newDatabase(t *testing.T) *database {
	t.Helper()
	file, err := openScratch(t.TempDir())
	if err == nil {
		err = file.Conn.Exec("COMMIT; PRAGMA journal_mode = MEMORY; BEGIN")
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return &database{scratchFile: file}
}

func (d *database) Put(pairs []store.Pair) error {
	size := 0
	for _, pair := range pairs {
		size += len(pair.Value)
	}
	d.largest = max(d.largest, size)
	return d.scratchFile.Put(pairs)
}

func (d *database) number(t *testing.T, query string) int {
	t.Helper()
	v, err := d.Conn.One(query)
	if err != nil {
		t.Fatal(err)
	}
	return int(v.Num)
}

func (d *database) open(t *testing.T) *State {
	s := Open(d, t.TempDir())
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func noise(r *rand.Rand, size int) string {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(r.IntN(256)), byte(r.IntN(256))}).Read(b)
	return string(b)
}

func randomRow(r *rand.Rand, photos []string) wire.Row {
	line := binary.LittleEndian.AppendUint32([]byte{1, 2, 0, 0, 0}, uint32([]int{0, 2, 40, 40, 40, 3000}[r.IntN(6)]))
	for range 2 * binary.LittleEndian.Uint32(line[5:]) {
		line = binary.LittleEndian.AppendUint64(line, math.Float64bits(float64(r.IntN(1e6))/1e3))
	}
	row := wire.Row{wire.IntValue(r.Int64()), wire.TextValue(noise(r, r.IntN(50))), {Kind: wire.Geometry, Data: string(line)}}
	if r.IntN(20) == 0 {
		row = append(row, wire.Value{Kind: wire.Blob, Data: photos[r.IntN(len(photos))]})
	}
	return row
}

// The caches are made small, so that pages and cells keep leaving them.
func TestTheStateIsAnOrderedMapThroughRollbacksAndCommits(t *testing.T) {
	for seed := range uint64(4) {
		r, db := rand.New(rand.NewPCG(seed, 0)), newDatabase(t)
		var photos []string
		for range 30 {
			photos = append(photos, noise(r, LargeCell+r.IntN(pieceBytes+LargeCell)))
		}
		stored := map[string]wire.Row{}
		for range 4 {
			s, scratch := db.open(t), map[string]wire.Row{}
			s.pages.limit, s.pages.pageBytes, s.Scratch.pages.limit, s.Scratch.pages.pageBytes = 40<<10, 2<<10, 40<<10, 2<<10
			for range 6 {
				s.Flush()
				before := maps.Clone(stored)
				s.Fail(db.Conn.Exec("SAVEPOINT test"))
				for range 400 {
					step(t, r, s, stored, scratch, randomRow(r, photos))
				}
				if r.IntN(3) == 0 {
					s.Fail(db.Conn.Exec("ROLLBACK TO test"))
					s.Forget()
					stored = before
				}
				s.Fail(db.Conn.Exec("RELEASE test"))
				expect(t, s, "k", s.Pairs("k"), stored)
				expect(t, s, "k", s.Scratch.Pairs("k"), scratch)
			}
			s.Finish()
		}
		s := db.open(t)
		expect(t, s, "k", s.Pairs("k"), stored)
		s.Clear("k")
		if s.Finish(); s.Err() != nil || db.number(t, "SELECT count(*) FROM scratch") != 0 {
			t.Errorf("seed %d: an empty state still has rows, %v", seed, s.Err())
		}
	}
}

func step(t *testing.T, r *rand.Rand, s *State, stored, scratch map[string]wire.Row, row wire.Row) {
	t.Helper()
	key, other := fmt.Sprint("k", r.IntN(2000)), fmt.Sprint("k", r.IntN(2000))
	switch r.IntN(12) {
	case 0:
		s.Put(key, "")
		delete(stored, key)
	case 1:
		expect(t, s, key, s.Pairs(key), stored)
	case 2:
		s.Prefetch([]string{other, key})
		if got := s.Tuple(s.Get(key), 0, 1).Rows[0]; !reflect.DeepEqual(got, stored[key]) {
			t.Fatalf("%s is wrong, %v", key, s.Err())
		}
	case 3:
		if s.Scratch.Put(other, s.Get(key)); stored[key] == nil {
			delete(scratch, other)
		} else {
			scratch[other] = stored[key]
		}
	case 4:
		s.Scratch.Put(key, s.Pack(Tuple{Rows: []wire.Row{row}}))
		scratch[key] = row
	case 5:
		s.trim(0)
	case 6:
		s.Put(key, Tuple{Rows: []wire.Row{row}}.Encode())
		stored[key] = row
	default:
		s.Put(key, s.Pack(Tuple{Rows: []wire.Row{row}}))
		stored[key] = row
	}
}

func expect(t *testing.T, s *State, prefix string, pairs func(func(string, string) bool), want map[string]wire.Row) {
	t.Helper()
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
	for rest, value := range pairs {
		if len(keys) == 0 || prefix+rest != keys[0] || !reflect.DeepEqual(s.Tuple(value, 0, 1).Rows[0], want[keys[0]]) {
			t.Fatalf("%s is wrong or out of place, %v", prefix+rest, s.Err())
		}
		keys = keys[1:]
	}
	if len(keys) > 0 || s.Err() != nil {
		t.Fatalf("%d keys are missing, %v", len(keys), s.Err())
	}
}

func TestVersionsOfARowShareALargeCell(t *testing.T) {
	db := newDatabase(t)
	s, photo := db.open(t), wire.Value{Kind: wire.Blob, Data: noise(rand.New(rand.NewPCG(1, 0)), 3<<20)}
	for version := range int64(10) {
		s.Put(Num(1<<62+version), s.Pack(Tuple{Rows: []wire.Row{{wire.IntValue(version), photo}, {photo}}}))
	}
	s.Finish()
	if size := db.number(t, "SELECT sum(length(v)) FROM scratch"); size > len(photo.Data)+2000 {
		t.Errorf("they take %d bytes", size)
	}
}

func TestFlushPutsABatchAtATime(t *testing.T) {
	db, r := newDatabase(t), rand.New(rand.NewPCG(1, 0))
	s := db.open(t)
	for i := range 1000 {
		s.Put(fmt.Sprintf("k%04d", i), noise(r, 8000))
	}
	if s.Flush(); db.largest > store.BatchBytes+4*db.PageBytes() || db.number(t, "SELECT sum(length(v)) FROM scratch") < 8000*1000 {
		t.Errorf("one Put held %d bytes, or not all were written", db.largest)
	}
}

func TestADamagedPageIsAnError(t *testing.T) {
	db := newDatabase(t)
	s := db.open(t)
	s.Put("key", "value")
	s.Finish()
	s = db.open(t)
	s.Fail(db.Conn.Exec("UPDATE scratch SET v = substr(v, 1, length(v) - 2)"))
	if s.Get("key") != "" || s.Err() == nil || !strings.Contains(s.Err().Error(), "restore the database") {
		t.Errorf("the error is %v", s.Err())
	}
}
