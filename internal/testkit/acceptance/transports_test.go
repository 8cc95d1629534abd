package acceptance

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/satchel-sync/satchel"
	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/internal/testkit/s3test"
	"github.com/satchel-sync/satchel/node"
	"github.com/satchel-sync/satchel/transport"
)

// way is a kind of box. central is empty where a server does central's part.
type way struct{ unit, central, host string }

func (n *network) byFolder() way { return way{unit: n.stick, central: n.stick} }

func (n *network) byBucket() way {
	b := s3test.New(n.t)
	n.env = b.Env(b.Host)
	return way{b.URL(), b.URL(), b.Host}
}

func (n *network) byServer() way {
	_, url := n.c.serve()
	return way{unit: url, host: strings.TrimPrefix(url, "https://")}
}

func (n *network) turn(w way, args ...string) {
	n.t.Helper()
	if w.central != "" {
		n.c.satchel(append([]string{"sync", w.central}, args...)...)
	}
}

func TestTheSameRoundTripByEveryBox(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*network) way{
		"folder": (*network).byFolder, "s3": (*network).byBucket, "https": (*network).byServer,
	} {
		t.Run(name, func(t *testing.T) {
			n := geoPackages(t, points().dense())
			w := open(n)
			n.c.satchel("unit", "add", "süd", "--invite", "süd.invite")
			late := n.newSite(geoPackage)
			late.satchel("join", filepath.Join(n.c.home, "süd.invite"), "--db", late.db.Address())
			n.a.exec("UPDATE t SET name = 'a' WHERE fid IN (1, 2); INSERT INTO t (name) VALUES ('new at a')")
			n.b.exec("UPDATE t SET n = 10 WHERE fid = 1; UPDATE t SET name = 'b' WHERE fid = 2; INSERT INTO t (name) VALUES ('new at b')")
			for range 4 {
				for _, u := range []*site{n.a, n.b, late} {
					u.satchel("sync", w.unit)
					n.turn(w)
				}
			}
			for _, s := range append(n.sites(), late) {
				s.expect("SELECT fid, name, n FROM t ORDER BY 1", "1|a|10", "2|a|2", "3|three|3", "4|new at a|∅", "5|new at b|∅")
			}
			n.b.conflicts(1)
			// cron mails whatever is printed.
			equal(t, "an idle sync", n.a.exits(0, "", "sync", w.unit), ran{})
		})
	}
}

func TestOneSyncAtTheServerBringsTheAnswer(t *testing.T) {
	portable(t, points().dense(), func(t *testing.T, n *network) {
		w := n.byServer()
		n.b.exec("INSERT INTO t (name) VALUES ('b')")
		n.b.satchel("sync", w.unit)
		n.a.exec("INSERT INTO t (name) VALUES ('a')")
		n.a.satchel("sync", w.unit)
		n.a.expect("SELECT fid, name FROM t WHERE fid > 3 ORDER BY 1", "4|b", "5|a")
		equal(t, "unacknowledged", n.a.status().Unacknowledged, 0)
		contains(t, n.b.satchel("import", w.unit), "1 row added")
	})
}

func TestOneBundleByThreeBoxesAtOnce(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		b := s3test.New(t)
		n.env = b.Env(b.Host)
		_, url := n.c.serve()
		n.a.exec("INSERT INTO t (name) VALUES ('once'); UPDATE t SET n = n + 1")
		p := n.a.send()
		must(t, os.WriteFile(filepath.Join(n.stick, p.File), p.content, 0o600))
		_, err := b.Client.FPutObject(t.Context(), b.Name, "sync/copied by hand.satchel",
			filepath.Join(n.stick, p.File), minio.PutObjectOptions{})
		must(t, err)
		var all sync.WaitGroup
		for s, boxes := range map[*site][]string{n.c: {n.stick, b.URL()}, n.a: {url}} {
			for _, box := range boxes {
				c := s.command("sync", box)
				all.Go(func() {
					if r := finish(t, c); r.status != 0 {
						t.Errorf("%s: %+v", box, r)
					}
				})
			}
		}
		all.Wait()
		n.a.satchel("sync", b.URL())
		n.converge()
		n.expect("SELECT name, n FROM t ORDER BY fid", "one|2", "two|3", "three|4", "once|∅")
	})
}

func blobs() setup { return setup{tables: []table{{"t", "fid {serial}, b BLOB", ""}}} }

func (s *site) addBlobs(megabytes int) {
	s.exec(fmt.Sprintf("WITH RECURSIVE i(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM i WHERE n < %d) "+
		"INSERT INTO t (b) SELECT randomblob(100000) FROM i", 10*megabytes))
}

// Each way, the link also fails for good halfway, and the process is killed.
func TestFiftyMegabytesThroughALinkThatCuts(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*network) way{"s3": (*network).byBucket, "https": (*network).byServer} {
		t.Run(name, func(t *testing.T) {
			const size = 50e6
			n := geoPackages(t, blobs())
			w := open(n)
			n.a.addBlobs(50)
			for _, u := range []*site{n.a, n.b} {
				link := newCutter(t, w.host, 2e6)
				u.env = []string{"AWS_ENDPOINT_URL=http://" + link.address}
				box := strings.Replace(w.unit, w.host, link.address, 1)
				link.down.Store(size / 2)
				p := u.start("sync", box)
				eventually(t, "half is sent", func() bool { return link.isDown() || p.over() })
				p.kill()
				link.down.Store(0)
				// What happens meanwhile must not make it start again.
				n.c.satchel("unit", "set", "b", "--every", fmt.Sprint(1+len(u.query("SELECT 1 FROM t")), "h"))
				n.turn(w)
				u.satchel("sync", box)
				n.turn(w)
				ratio := float64(link.sent.Load()) / size
				t.Logf("%s: %.3f times the bundle's bytes, with %d cuts", u.Name(), ratio, link.cuts.Load())
				if ratio < 1 || ratio >= 1.5 || link.cuts.Load() < 24 {
					t.Errorf("%s sent %.2f times the bundle's bytes, with %d cuts", u.Name(), ratio, link.cuts.Load())
				}
			}
			for _, s := range n.sites() {
				s.expect("SELECT count(*), sum(length(b)) FROM t", "500|50000000")
				equal(t, "the last row",
					s.query("SELECT hex(b) FROM t WHERE fid = 500")[0] == n.a.query("SELECT hex(b) FROM t WHERE fid = 500")[0], true)
			}
		})
	}
}

func TestALargeAnswerIsNotWrittenAgain(t *testing.T) {
	s := blobs()
	s.allowEdits = true
	n := geoPackages(t, s)
	n.c.addBlobs(2)
	first := n.c.visit(n.stick, "--unit", "a", "--max-size", "500kB").Exported[0]
	parts, err := filepath.Glob(filepath.Join(n.stick, first.File+".*"))
	must(t, err)
	equal(t, "parts", len(parts), 5)
	for range 2 {
		n.c.exec("INSERT INTO t (b) VALUES (x'00')")
		var got []export.Result
		must(t, json.Unmarshal([]byte(n.c.satchel("export", n.stick, "--unit", "a", "--json")), &got))
		if len(got) != 2 || !got[0].Waiting || got[0].File != first.File || got[1].Bytes > 2000 {
			t.Fatalf("the next export: %+v", got)
		}
	}

	away := filepath.Join(t.TempDir(), filepath.Base(parts[2]))
	must(t, os.Rename(parts[2], away))
	n.a.exits(4, "its part from byte 1000000 of", "import", n.stick)
	n.a.satchel("import", n.stick, away)
	n.a.expect("SELECT count(*) FROM t", "22")

	// With a part gone, it is of no use any more.
	if again := n.c.visit(n.stick, "--unit", "a"); len(again.Exported) != 1 || again.Exported[0].Rows != 22 || len(again.Cleared) != 3 {
		t.Fatalf("after the loss of a part: %+v", again)
	}
	n.converge()
}

func TestCatRejoinsParts(t *testing.T) {
	n := geoPackages(t, blobs())
	n.a.addBlobs(1)
	n.a.satchel("export", n.stick, "--max-size", "64k")
	run(t, "sh", "-c", `cd "$0" && cat *.satchel.* > whole.satchel && rm *.satchel.*`, n.stick)
	contains(t, n.c.satchel("import", n.stick), "10 rows added")
}

// Not even root can make a file in /proc.
func TestADriveThatTakesNothing(t *testing.T) {
	n := geoPackages(t, points())
	n.a.exec("UPDATE t SET n = 9")
	n.a.exits(1, "nothing is lost: make room, or make it writable", "export", "/proc/sys/fs")
	equal(t, "unsent", n.a.status().Unsent, 3)
	n.converge()
	n.expect("SELECT sum(n) FROM t", "27")
}

func TestADamagedBundleInABucketIsReplaced(t *testing.T) {
	n := geoPackages(t, points())
	b := s3test.New(t)
	n.env = b.Env(b.Host)
	n.a.exec("UPDATE t SET n = 9")
	sent := n.a.visit(b.URL()).Exported[0]
	for key, text := range map[string]string{sent.File: strings.Repeat("x", int(sent.Bytes)), "notes.txt": "junk", "junk.satchel": "junk"} {
		_, err := b.Client.PutObject(t.Context(), b.Name, "sync/"+key, strings.NewReader(text), int64(len(text)), minio.PutObjectOptions{})
		must(t, err)
	}
	contains(t, n.c.exits(3, "refused junk.satchel", "sync", b.URL()).stderr, "refused "+sent.File)
	equal(t, "the next run", n.c.exits(0, "", "sync", b.URL()), ran{})
	n.a.satchel("sync", b.URL())
	n.c.satchel("sync", b.URL())
	n.c.expect("SELECT sum(n) FROM t", "27")
	contains(t, strings.Join(b.Keys(t), " "), "sync/notes.txt", "sync/junk.satchel")
}

// The policy is the one in the manual.
func TestABucketPolicyConfinesAUnit(t *testing.T) {
	if !s3test.Real() {
		t.Skip("needs MinIO")
	}
	n := geoPackages(t, points())
	b := s3test.New(t)
	n.env = b.Env(b.Host)
	manual, err := os.ReadFile("../../../docs/transports.md")
	must(t, err)
	policy := regexp.MustCompile("(?s)```json\n(.*?)```").FindStringSubmatch(string(manual))[1]
	role, err := credentials.NewSTSAssumeRole("http://"+b.Host, credentials.STSAssumeRoleOptions{
		Location:  "us-east-1",
		AccessKey: b.Key, SecretKey: b.Secret, Policy: strings.NewReplacer("survey", b.Name, "north", "a").Replace(policy),
	})
	must(t, err)
	keys, err := role.GetWithContext(nil)
	must(t, err)
	n.a.env = []string{
		"AWS_ACCESS_KEY_ID=" + keys.AccessKeyID,
		"AWS_SECRET_ACCESS_KEY=" + keys.SecretAccessKey,
		"AWS_SESSION_TOKEN=" + keys.SessionToken,
	}
	n.a.exec("UPDATE t SET n = 9")
	for _, s := range []*site{n.a, n.c, n.a} {
		equal(t, "warnings", s.exits(0, "", "sync", b.URL()).stderr, "")
	}
	equal(t, "unacknowledged", n.a.status().Unacknowledged, 0)

	n.b.env = n.a.env
	n.b.exits(1, "check the bucket's policy", "sync", b.URL())
	client, err := minio.New(b.Host, &minio.Options{Creds: role})
	must(t, err)
	theirs := b.Keys(t)[0]
	contains(t, theirs, "sync/b/down/")
	_, unread := client.StatObject(t.Context(), b.Name, theirs, minio.StatObjectOptions{})
	_, unwritten := client.PutObject(t.Context(), b.Name, "sync/a/down/x.satchel", strings.NewReader("x"), 1, minio.PutObjectOptions{})
	for _, err := range []error{unread, unwritten, client.RemoveObject(t.Context(), b.Name, theirs, minio.RemoveObjectOptions{})} {
		equal(t, "the answer", minio.ToErrorResponse(err).Code, "AccessDenied")
	}
}

func TestThroughAProxy(t *testing.T) {
	n := geoPackages(t, points())
	w := n.byServer()
	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		far, err := net.Dial("tcp", w.host)
		if err != nil || r.Method != http.MethodConnect || r.Host != "central.invalid:443" {
			http.Error(out, "no", http.StatusBadGateway)
			return
		}
		tunnels.Add(1)
		near, _, _ := http.NewResponseController(out).Hijack()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
		_, _ = io.Copy(near, far)
		_ = near.Close()
	}))
	defer proxy.Close()
	n.a.env = []string{"HTTPS_PROXY=" + proxy.URL}
	n.a.exec("UPDATE t SET n = 9")
	n.a.satchel("sync", "https://central.invalid")
	n.c.expect("SELECT sum(n) FROM t", "27")
	equal(t, "it went by the proxy", tunnels.Load() > 0, true)
}

// The limit can only make a transfer longer, so a slow machine cannot fail this.
func TestLimitRate(t *testing.T) {
	n := geoPackages(t, blobs())
	w := n.byServer()
	n.a.addBlobs(1)
	for _, u := range []*site{n.a, n.b} {
		start := time.Now()
		u.satchel("sync", w.unit, "--limit-rate", "500kB/s")
		if time.Since(start) < 1800*time.Millisecond {
			t.Errorf("%s moved 1 MB in %v", u.Name(), time.Since(start))
		}
	}
	n.b.expect("SELECT count(*) FROM t", "10")
}

// measured is a program's own box around one that a node has opened.
type measured struct {
	transport.Box
	sizes *[]int64
}

func (b measured) Put(ctx context.Context, name string, content *io.SectionReader) error {
	*b.sizes = append(*b.sizes, content.Size())
	return b.Box.Put(ctx, name, content)
}

func TestAWrappedBoxKeepsItsLimits(t *testing.T) {
	n := geoPackages(t, points())
	n.a.exec("INSERT INTO t (name) SELECT hex(randomblob(100)) FROM " + series(1000))
	box, err := n.a.OpenBox(t.Context(), n.stick, node.BoxOptions{MaxSize: 32_000})
	must(t, err)
	var sizes []int64
	_, err = satchel.Sync(t.Context(), n.a.Node, measured{box, &sizes}, satchel.SyncOptions{})
	must(t, err)
	equal(t, "the largest file", slices.Max(sizes), 32_000)
	n.c.sync()
	n.c.expect("SELECT count(*) FROM t", "1003")
}
