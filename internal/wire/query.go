package wire

import (
	"bytes"
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// The limits on queries.
const (
	// MaxSQL is the most bytes in a query's text.
	MaxSQL = 64 << 10
	// MaxSheets is the most [Row.Weight] in a query's result, in the inputs that go with it, and in the features that
	// it is sent instead.
	MaxSheets = 64 << 20
	// MaxQuestions is the most queries of one unit that wait for central.
	MaxQuestions = 16
	// MaxFetches is the most fetches that a unit keeps, and MaxFetched the most features in them all.
	MaxFetches = 64
	MaxFetched = 200_000
)

// Weight is about what a row takes in memory.
func (r Row) Weight() int { return r.Size() + 32*len(r) }

// Catalog tells a unit how far its queries may reach. It leaves out the layers that the unit has whole, and those that
// are closed to it.
type Catalog struct {
	Layers []Askable `msgpack:"layers,omitempty"`
	// Area is the unit's own.
	Area *Area `msgpack:"area,omitempty"`
}

// Askable is a layer of which a unit has only some rows, or none.
type Askable struct {
	// Sheet has only the layer's id, unless the unit lacks its definition.
	Sheet `msgpack:",inline"`
	// Open says that the unit may ask about all its rows.
	Open bool `msgpack:"open,omitempty"`
}

// Sum returns what a [Head] has to stand for the catalog. It is 0 for one that says nothing.
func (c *Catalog) Sum() uint64 {
	if c.Layers == nil && c.Area == nil {
		return 0
	}
	var text bytes.Buffer
	_ = marshalTo(&text, c) // it cannot fail
	return xxhash.Sum64(text.Bytes()) | 1
}

// Sheet is a table that is no layer, or rows of a layer outside of the sync. Its rows follow it as blocks of inserts
// with no layer, in local form.
type Sheet struct {
	Name    string   `msgpack:"name,omitempty"`
	Layer   LayerID  `msgpack:"layer,omitempty"`
	Columns []Column `msgpack:"columns,omitempty"`
	// Gone says that the rows hold only the ids of features which the unit must no longer use.
	Gone bool  `msgpack:"gone,omitempty"`
	Rows []Row `msgpack:"-"`
}

// Question is a unit's query. The sheets that follow it are its inputs from the unit.
type Question struct {
	ID  string `msgpack:"id"`
	SQL string `msgpack:"sql"`
	// Asked is when, in Unix seconds by the asker's clock, and Zone is that of its editors. They give the SQL its times.
	Asked int64  `msgpack:"asked"`
	Zone  string `msgpack:"zone,omitempty"`
	// Holds names the fetches that the unit has.
	Holds []string `msgpack:"holds,omitempty"`
	// WantsResult says that the unit cannot work the result out from features.
	WantsResult bool `msgpack:"result,omitempty"`
}

// Reply answers a question. Unless it refuses, the sheet that follows is the result. With a Fetch, the sheets are
// instead the features that the unit lacks, with the row's identity before each.
type Reply struct {
	ID      string `msgpack:"id"`
	Refused string `msgpack:"refused,omitempty"`
	// Revision is central's when the query ran.
	Revision uint64 `msgpack:"revision"`
	// Partial names the layers of which the query saw only the unit's part.
	Partial []string `msgpack:"partial,omitempty"`
	// Saved is how many more bytes the other kind of reply would have taken.
	Saved int64 `msgpack:"saved,omitempty"`
	// Fetch names these features, and Uses the earlier fetches that the result also needs.
	Fetch string   `msgpack:"fetch,omitempty"`
	Uses  []string `msgpack:"uses,omitempty"`
	// Counts has the number of rows in each of the query's tables at central, and Sum the [Sheet.Sum] of its result.
	Counts []int64 `msgpack:"counts,omitempty"`
	Sum    uint64  `msgpack:"sum,omitempty"`
}

// QueryIDSize is the length of the id of a query or a fetch, which is hexadecimal.
const QueryIDSize = 8

var queryID = lazy.Regexp(`^[0-9a-f]{8}$`)

func checkQueryIDs(ids ...string) error {
	if len(ids) > MaxFetches+MaxQuestions+2 || slices.ContainsFunc(ids, func(id string) bool { return !queryID().MatchString(id) }) {
		return errors.New("it has too many ids, or one that is malformed")
	}
	return nil
}

// Weight is that of all its rows.
func (s *Sheet) Weight() (weight int) {
	for _, row := range s.Rows {
		weight += row.Weight()
	}
	return weight
}

// Sum returns a hash of the rows, in their order.
func (s *Sheet) Sum() uint64 {
	h := xxhash.New()
	var encoded []byte
	for _, row := range s.Rows {
		encoded, _ = row.AppendBinary(encoded[:0]) // it cannot fail
		_, _ = h.Write(encoded)                    // nor can this
	}
	return h.Sum64()
}

// Sections passes a sheet and its rows to write.
func (s *Sheet) Sections(write func(Section)) {
	write(s)
	for rest := s.Rows; len(rest) > 0; {
		block, size := &Block{}, 0
		for len(rest) > 0 && len(block.Changes) < min(maxRows, maxCells/max(1, len(rest[0]))) && size < blockBytes {
			block.Changes = append(block.Changes, Change{Op: Insert, New: rest[0]})
			size += rest[0].Size()
			rest = rest[1:]
		}
		write(block)
	}
}

// PackedSize returns about how many bytes some sheets add to a bundle.
func PackedSize(sheets ...*Sheet) (int64, error) {
	var size counter
	compressor, err := zstd.NewWriter(&size, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(2*blockBytes),
		zstd.WithLowerEncoderMem(true), zstd.WithAllLitEntropyCompression(true))
	if err != nil {
		return 0, err
	}
	w := &Writer{compressor: compressor, payload: msgpack.NewEncoder(compressor)}
	for _, s := range sheets {
		s.Sections(func(section Section) { err = errors.Join(err, w.section(section)) })
	}
	err = errors.Join(err, compressor.Close())
	return int64(size), err
}
