package filedir

import (
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/wire"
)

func TestEverySpellingOfAPathIsOneName(t *testing.T) {
	want := Path{Dir: "DCIM", Name: "caf\u00e9/1.jpg"}.Key()
	for _, text := range []string{
		"DCIM/caf\u00e9/1.jpg",
		"dcim\\CAF\u00c9\\1.JPG",
		"./DCIM//cafe\u0301/1.jpg",
		" DCIM/./caf\u00e9/1.jpg\r\n",
	} {
		if p, err := Parse([]string{"DCIM"}, text); err != nil || p.Key() != want {
			t.Errorf("%q: got %v, %v", text, p, err)
		}
	}
}

func TestPathsThatCannotBeUsed(t *testing.T) {
	for text, cause := range map[string]string{
		"/etc/passwd":                      "relative",
		`C:\DCIM\1.jpg`:                    "relative",
		`\\host\DCIM\1.jpg`:                "relative",
		"https://host/DCIM/1.jpg":          "relative",
		"DCIM/../x":                        "..",
		"other/1.jpg":                      "not inside",
		"DCIM":                             "not inside",
		"DCIM2/1.jpg":                      "not inside",
		"DCIM/con.jpg":                     "Windows",
		"DCIM/LPT1":                        "Windows",
		"DCIM/a:b.jpg":                     "Windows",
		"DCIM/a./1.jpg":                    "Windows",
		"DCIM/a\x00.jpg":                   "Windows",
		"DCIM/.satchel-arriving.tmp":       "itself",
		"DCIM/\xff.jpg":                    "UTF-8",
		"DCIM/" + strings.Repeat("x", 256): "limit",
	} {
		if _, err := Parse([]string{"DCIM"}, text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q", text, err, cause)
		}
	}
}

func TestAnAliasKeepsTheSpellingAndFitsAName(t *testing.T) {
	sum := wire.Sum{0xab, 0xcd, 0xef, 1}
	if got := Alias(`DCIM\a.b\1.JPG`, sum); got != `DCIM\a.b\1-abcdef01.JPG` {
		t.Error(got)
	}
	if _, err := Parse([]string{"DCIM"}, Alias("DCIM/"+strings.Repeat("\u00e9", 125)+".jpg", sum)); err != nil {
		t.Error(err)
	}
}
