package wire

import (
	"crypto/ed25519"
	"errors"
	"regexp"
	"strings"
	"testing"
)

func TestALabelHasOneSpelling(t *testing.T) {
	good := Label{Keys: centralChain, To: north, Serial: 7}.String() + "\n"
	pattern := regexp.MustCompile(`^satchel/1 network=[a-z2-7]{32} from=central to=north recipient=ab serial=7 keys=[\w-]{43}\n$`)
	if !pattern.MatchString(good) {
		t.Fatalf("the label is %q", good)
	}
	l, err := ReadLabel(strings.NewReader(good + "more"))
	if err != nil || l.To != north || l.Serial != 7 || l.Keys.Owner() != central {
		t.Fatalf("got %v, %v", l, err)
	}
	// The last letter of the keys has two spare bits.
	end := good[len(good)-2:]
	for _, c := range []struct{ right, wrong string }{
		{"satchel/1", "satchel/01"}, {"satchel", "\ufeffsatchel"}, {" to=", "  to="}, {" to=", "\tto="}, {"network=", "network=a"},
		{"from=central", "from=south"}, {"to=north", "to=../north"}, {"to=north", "to=no\x1brth"}, {"to=north", "to="},
		{"recipient=ab", "recipient=AB"}, {"recipient=ab", "recipient=0ab"}, {"serial=7", "serial=07"}, {"serial=7", "serial=+7"},
		{"serial=7", "serial=18446744073709551616"}, {"\n", "=\n"}, {"\n", " more=1\n"}, {"\n", "\r\n"}, {"\n", ""},
		{end, string(end[0]+1) + "\n"}, {"keys=", "keys=" + strings.Repeat("A", maxLabel)},
	} {
		_, err := ReadLabel(strings.NewReader(strings.Replace(good, c.right, c.wrong, 1)))
		wantInvalid(t, err, "")
	}
}

func TestChains(t *testing.T) {
	next := must(northChain.Extend(northKey, north, public(signer(4))))
	twin := must(northChain.Extend(northKey, north, public(signer(5))))
	var parsed Chain
	err := parsed.UnmarshalText(must(next.MarshalText()))
	if err != nil || parsed.Owner() != north || parsed.Len() != 3 || parsed.Network() != centralChain.Network() {
		t.Fatalf("got %+v, %v", parsed, err)
	}
	foreign := NewChain(public(southKey))
	if foreign.Network() == centralChain.Network() {
		t.Error("two networks share an id")
	}
	for name, c := range map[string]struct {
		chain, base Chain
		want        bool
	}{
		"itself": {parsed, next, true}, "its start": {next, northChain, true}, "its root": {next, centralChain, true},
		"a longer one": {northChain, next, false}, "a second join": {twin, next, false},
		"another unit": {next, southChain, false}, "another network": {next, foreign, false},
	} {
		if got := c.chain.Extends(c.base); got != c.want {
			t.Errorf("extends %s: %v", name, got)
		}
	}
}

func TestOnlyCentralNamesNodes(t *testing.T) {
	for name, c := range map[string]struct {
		chain Chain
		key   ed25519.PrivateKey
		owner Peer
	}{
		"a unit names another":    {northChain, northKey, south},
		"a unit becomes central":  {northChain, northKey, central},
		"a unit renames itself":   {northChain, northKey, Peer{ID: north.ID, Name: "south"}},
		"a unit called central":   {centralChain, centralKey, Peer{ID: 1, Name: CentralName}},
		"a unit with id 0":        {centralChain, centralKey, Peer{ID: 0, Name: "north"}},
		"a name that is a path":   {centralChain, centralKey, Peer{ID: 1, Name: "../north"}},
		"signed by an older key":  {northChain, centralKey, north},
		"signed by another's key": {centralChain, southKey, north},
	} {
		l := link{owner: c.owner, key: public(signer(9))}
		if _, err := c.chain.Extend(c.key, l.owner, l.key); err == nil {
			t.Errorf("%s: made", name)
		}
		l.signature = ed25519.Sign(c.key, c.chain.statement(l))
		forged := Chain{root: c.chain.root, links: append(append([]link{}, c.chain.links...), l)}
		if new(Chain).UnmarshalText(must(forged.MarshalText())) == nil {
			t.Errorf("%s: read", name)
		}
	}
}

func TestCheckName(t *testing.T) {
	for name, want := range map[string]bool{
		"north": true, "7": true, "a.b-c_d": true, "北": true, "e\u0301": true, strings.Repeat("a", 48): true,
		"": false, strings.Repeat("a", 49): false, "-a": false, ".a": false, "a b": false, "a/b": false, "a\n": false, "a\u202e": false,
	} {
		if err := CheckName(name); (err == nil) != want {
			t.Errorf("%q: %v", name, err)
		}
	}
}

// A label that is accepted has one spelling, and keys that verify.
func FuzzLabel(f *testing.F) {
	f.Add(fromNorth.String() + "\n")
	f.Add(Label{Keys: centralChain, To: north}.String() + "\n")
	f.Add(Label{Keys: centralChain, To: north, Files: true, Replaces: []Tag{{1, 2, 3}, {255}}}.String() + "\n")
	f.Fuzz(func(t *testing.T, text string) {
		label, err := ReadLabel(strings.NewReader(text))
		if err == nil && !strings.HasPrefix(text, label.String()+"\n") || err != nil && !errors.Is(err, ErrInvalid) {
			t.Errorf("%q was read as %q, %v", text, label, err)
		}
		var chain Chain
		_, keys, _ := strings.Cut(strings.TrimSpace(text), "keys=")
		if chain.UnmarshalText([]byte(keys)) == nil && string(must(chain.MarshalText())) != keys {
			t.Errorf("the chain %q has two spellings", keys)
		}
	})
}
