package wire

import (
	"github.com/satchel-sync/satchel/internal/geo/geom"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

func allocated(fn func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestDeclaredLengthsAreNotBelieved(t *testing.T) {
	const huge = "\x7f\xff\xff\xff"
	for name, value := range map[string]string{
		"array":       "\xdd" + huge,
		"map":         "\xdf" + huge,
		"string":      "\xdb" + huge,
		"bytes":       "\xc6" + huge,
		"extension":   "\xc9" + huge + "\x01",
		"nesting":     strings.Repeat("\x91", 100000) + "\x00",
		"many items":  "\xdd\x00\x04\x00\x00" + strings.Repeat("\xc0", 1<<18),
		"stray bytes": "\x90\x00",
	} {
		for _, field := range []string{"columns", "unknown"} {
			body := []byte("\x81\xa7" + field + value)
			var err error
			n := allocated(func() { err = unmarshal(body, new(Layer)) })
			if err == nil || n > 64<<10 {
				t.Errorf("%s in %s: allocated %d bytes, error %v", name, field, n, err)
			}
		}
	}
}

func TestBadFramesAreRefused(t *testing.T) {
	for _, c := range []struct{ frame, reason string }{
		{"\x92\x12\xc6\x7f\xff\xff\xff", "over the limit"},
		{"\x92\x12\xc6\x08\x00\x00\x00", "payload cannot be read"},
		{"\x93\x12\xc4\x00\x00", "not a tag and a body"},
		{"\x92\x12\xc0", "payload cannot be read"},
		{"\x92", "payload cannot be read"},
	} {
		file := build(t, Head{}, func(w *Writer) error {
			_, err := w.compressor.Write([]byte(c.frame))
			return err
		})
		var err error
		n := allocated(func() { _, _, err = read(file) })
		if n > 2*maxWindow {
			t.Errorf("%q allocated %d bytes", c.frame, n)
		}
		wantInvalid(t, err, c.reason)
	}
}

func TestImpossibleSectionsAreRefused(t *testing.T) {
	cell := func(v Value) []column { return []column{must(encodeColumn(1, func(int) Value { return v }, nil))} }
	one := cell(IntValue(1))
	place := cell(Value{Kind: Geometry, Data: point})
	conflict := func(wkb string) []byte {
		return must(encodeSection(&Conflict{Unit: Row{{Kind: Geometry, Data: wkb}}}, nil)).Bytes()
	}
	numbers := func(rows, width int) []byte {
		c := columnar{Ops: strings.Repeat("\x00", rows), New: make([]column, width)}
		return must(c.encode()).Bytes()
	}
	block := func(c columnar) []byte { return must(c.encode()).Bytes() }
	row := func(size int, c []column) []byte { return block(columnar{Ops: "\x01", Size: size, New: c}) }
	layer := func(change func(*Layer)) []byte {
		l := Layer{ID: 1, Name: "a", Key: []int{0}, Columns: []Column{{Name: "k", Type: TypeInt64}}}
		change(&l)
		return must(encodeSection(&l, nil)).Bytes()
	}
	for name, c := range map[string]struct {
		tag    uint64
		body   []byte
		reason string
	}{
		"too many rows":      {tagNumbers, numbers(maxRows+1, 2), "over the limit"},
		"too many cells":     {tagNumbers, numbers(maxRows, 17), "over the limit"},
		"too many columns":   {tagBlock, row(0, make([]column, MaxColumns+1)), "over the limit"},
		"too much data":      {tagBlock, row(1<<30, one), "over the limit"},
		"negative data":      {tagBlock, row(-1, one), "over the limit"},
		"undeclared text":    {tagBlock, row(2, cell(TextValue("yew"))), "larger than it declares"},
		"undeclared points":  {tagBlock, row(len(point)-1, place), "larger than its block declares"},
		"other old columns":  {tagBlock, block(columnar{Ops: "\x02", New: one, Old: make([]column, 2)}), "differ in length"},
		"unknown operation":  {tagBlock, block(columnar{Ops: "\x05", New: one}), "operation 5"},
		"unknown kind":       {tagBlock, row(0, []column{{"\x0f\x00"}}), "garbled"},
		"unknown grid":       {tagBlock, row(0, []column{{"\x01\x12"}}), "garbled"},
		"unknown text":       {tagBlock, row(9, []column{{"\x11\x00", "\x00"}}), "garbled"},
		"a short column":     {tagBlock, block(columnar{Ops: "\x01\x01", New: one}), "garbled"},
		"a long column":      {tagBlock, row(0, []column{{one[0][formStream], one[0][numberStream], "x"}}), "garbled"},
		"a short birth":      {tagBlock, row(9, cell(Value{Kind: Birth, Num: 1, Data: "abc"})), "garbled"},
		"cut geometry":       {tagBlock, row(99, []column{place[0][:geometryStreams+1]}), "geometry"},
		"conflict geometry":  {tagConflict, conflict("x"), "geometry"},
		"another byte order": {tagConflict, conflict("\x00\x00\x00\x00\x01" + point[5:]), "little-endian"},
		"numbers, no births": {tagNumbers, row(0, append(one, one...)), "not pairs"},
		"no key":             {tagLayer, layer(func(l *Layer) { l.Key = nil }), "lacks"},
		"a key outside":      {tagLayer, layer(func(l *Layer) { l.Key = []int{1} }), "column that it lacks"},
		"an index outside":   {tagLayer, layer(func(l *Layer) { l.Indexes = []Index{{Columns: []int{-1}}} }), "column that it lacks"},
		"half a reference":   {tagLayer, layer(func(l *Layer) { l.References = []Reference{{Columns: []int{0}}} }), "reference"},
		"geometry, no CRS":   {tagLayer, layer(func(l *Layer) { l.Columns[0].Type = TypeGeometry }), "does not match its type"},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := read(build(t, Head{}, func(w *Writer) error { return raw(w, c.tag, c.body) }))
			wantInvalid(t, err, c.reason)
		})
	}
}

func TestRowEncoding(t *testing.T) {
	for _, row := range []Row{nil, {}, everyValue} {
		data := must(row.MarshalBinary())
		var got Row
		if err := got.UnmarshalBinary(data); err != nil || !reflect.DeepEqual(got, row) {
			t.Errorf("got %v, %v; want %v", got, err, row)
		}
		if got.UnmarshalBinary(append(data, 0)) == nil {
			t.Error("a stray byte is accepted")
		}
		for n := range data {
			if got.UnmarshalBinary(data[:n]) == nil {
				t.Errorf("a row cut to %d bytes is accepted", n)
			}
		}
	}
}

// What a reader accepts, a writer can say again with the same meaning.
func FuzzSection(f *testing.F) {
	for _, s := range append(everySection(), &Head{}) {
		f.Add(s.tag(), must(encodeSection(s, nil)).Bytes())
	}
	f.Add(tagLinkedBlock, must(encodeSection(linkedBlocks()[0], new(geom.Memory))).Bytes())
	f.Fuzz(func(t *testing.T, tag uint64, body []byte) {
		memory := func() *geom.Memory {
			if tag == tagLinkedBlock {
				return new(geom.Memory)
			}
			return nil
		}
		s, again := newSection(tag), newSection(tag)
		if s == nil || decodeSection(body, s, memory()) != nil {
			return
		}
		if b, ok := s.(*Block); ok && len(b.Changes) == 0 {
			return // a writer leaves it out
		}
		first := must(encodeSection(s, memory())).Bytes()
		if err := decodeSection(first, again, memory()); err != nil || must(encodeSection(again, memory())).String() != string(first) {
			t.Errorf("%+v came back as %+v, %v", s, again, err)
		}
	})
}
