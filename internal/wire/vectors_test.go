package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/vmihailenco/msgpack/v5"
)

// vectorsDir holds the test vectors. Its README explains the lines of expected.txt.
const vectorsDir = "../../testdata/vectors"

func TestVectors(t *testing.T) {
	identities := must(age.ParseIdentities(bytes.NewReader(readVectorFile(t, "identity.txt"))))
	if *writeVectors {
		writeMissingVectors(t, identities[0].(*age.X25519Identity).Recipient())
	}
	expected := readExpected(t)
	for _, path := range must(filepath.Glob(filepath.Join(vectorsDir, "*.satchel"))) {
		if name := filepath.Base(path); expected[name] == nil {
			t.Errorf("expected.txt says nothing of %s", name)
		}
	}
	for name, want := range expected {
		t.Run(name, func(t *testing.T) {
			got := findings(readVectorFile(t, name), identities)
			if !slices.Equal(got, want) {
				t.Errorf("the reader found\n%s\nand should find\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
			}
		})
	}
}

func readVectorFile(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(vectorsDir, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// readExpected returns the lines that expected.txt has for each file.
func readExpected(t *testing.T) map[string][]string {
	t.Helper()
	expected := map[string][]string{}
	name := ""
	for line := range strings.Lines(string(readVectorFile(t, "expected.txt"))) {
		line = strings.TrimSpace(line)
		if next, ok := strings.CutPrefix(line, "file "); ok {
			name = next
		} else if line != "" && !strings.HasPrefix(line, "#") {
			expected[name] = append(expected[name], line)
		}
	}
	if len(expected) == 0 {
		t.Fatal("expected.txt names no file")
	}
	return expected
}

// findings sends a file through every step of reading, even after one has
// failed, and returns the results as lines of expected.txt.
func findings(file []byte, identities []age.Identity) []string {
	label, err := ReadLabel(bytes.NewReader(file))
	lines := []string{"label " + outcome(describeLabel(label), err)}

	_, sum, err := Verify(bytes.NewReader(file))
	lines = append(lines, "verify "+outcome(fmt.Sprintf("ok %x", sum), err))

	_, err = Measure(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), identities)
	lines = append(lines, "measure "+outcome("ok", err))
	overLimit := err != nil && strings.Contains(err.Error(), "more than the limit")

	sections, err := readAllSections(file, identities)
	lines = append(lines, "read "+outcome(fmt.Sprintf("ok sections=%d", len(sections)), err))
	if overLimit {
		return lines // too many to list
	}
	for _, s := range sections {
		lines = append(lines, describeSection(s)...)
	}
	return lines
}

// outcome returns success if err is nil, and otherwise the class and the words of err.
func outcome(success string, err error) string {
	class := "unclassified"
	switch {
	case err == nil:
		return success
	case errors.Is(err, ErrDamaged):
		class = "damaged"
	case errors.Is(err, ErrNoKey):
		class = "no-key"
	case errors.Is(err, ErrInvalid):
		class = "invalid"
	}
	// The details after a colon can be a library's, and change with it.
	words := err.Error()
	if end := strings.IndexAny(words, ":;"); end >= 0 {
		words = words[:end]
	}
	return fmt.Sprintf("%s (%s)", class, words)
}

// readAllSections returns the head and the sections that follow it, or nothing if any cannot be read.
func readAllSections(file []byte, identities []age.Identity) ([]Section, error) {
	r, err := NewReader(bytes.NewReader(file), identities)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	sections := []Section{&r.Head}
	for {
		s, err := r.Next()
		if errors.Is(err, io.EOF) {
			return sections, nil
		}
		if err != nil {
			return nil, err
		}
		sections = append(sections, s)
	}
}

func describeLabel(l Label) string {
	return fmt.Sprintf("ok network=%s from=%s to=%s recipient=%x serial=%d files=%t replaces=%x keys=%d",
		l.Keys.Network(), l.Keys.Owner().Name, l.To.Name, uint64(l.To.ID), l.Serial, l.Files, l.Replaces, l.Keys.Len())
}

func describeSection(s Section) []string {
	title := fmt.Sprintf("section %d %s", s.tag(), reflect.TypeOf(s).Elem().Name())
	switch s := s.(type) {
	case *Block:
		lines := []string{fmt.Sprintf("%s layer=%d", title, s.Layer)}
		for _, c := range s.Changes {
			lines = append(lines, fmt.Sprintf("row op=%d new=%s old=%s base=%x", c.Op, describeRow(c.New), describeRow(c.Old), c.Base))
		}
		return lines
	case *Numbers:
		return []string{fmt.Sprintf("%s layer=%d births=%s keys=%d", title, s.Layer, describeRow(s.Births), s.Keys)}
	}
	// Going through MessagePack gives the fields the names that the format has for them.
	var fields any
	if err := msgpack.Unmarshal(must(encodeSection(s, nil)).Bytes(), &fields); err != nil {
		panic(err)
	}
	return []string{title + " " + describeItem(fields)}
}

// describeItem writes a decoded MessagePack item, with a map's keys in order.
func describeItem(item any) string {
	var parts []string
	switch item := item.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(item)) {
			parts = append(parts, key+"="+describeItem(item[key]))
		}
		return "{" + strings.Join(parts, " ") + "}"
	case []any:
		for _, member := range item {
			parts = append(parts, describeItem(member))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case []byte:
		return fmt.Sprintf("0x%x", item)
	case string:
		return strconv.Quote(item)
	}
	return fmt.Sprint(item)
}

func describeRow(row Row) string {
	var cells []string
	for _, v := range row {
		cells = append(cells, describeValue(v))
	}
	return "[" + strings.Join(cells, " ") + "]"
}

func describeValue(v Value) string {
	switch v.Kind {
	case Unset:
		return "unset"
	case Null:
		return "null"
	case Int:
		return fmt.Sprintf("int(%d)", v.Num)
	case Float:
		return fmt.Sprintf("float(%g)", v.Float())
	case Text:
		return strconv.Quote(v.Data)
	case Geometry:
		return fmt.Sprintf("geometry(%d,0x%x)", v.Num, v.Data)
	case Birth:
		return fmt.Sprintf("birth(%d,0x%x)", v.Num, v.Data)
	}
	return fmt.Sprintf("kind%d(%d,0x%x)", v.Kind, v.Num, v.Data)
}
