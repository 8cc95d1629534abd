package acceptance

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/export"
)

// brokers are the two that scripts/mosquitto starts.
type brokers struct {
	t         testing.TB
	addresses []string
}

func mosquitto(t testing.TB) brokers {
	t.Helper()
	if os.Getenv("SATCHEL_TEST_MQTT") == "" {
		t.Skip("needs Mosquitto; run scripts/test")
	}
	return brokers{t, strings.Fields(os.Getenv("SATCHEL_TEST_MQTT"))}
}

func (brokers) file(name string) string {
	return filepath.Join(os.Getenv("SATCHEL_TEST_MQTT_FILES"), name)
}

func (m brokers) password(i int) string { return m.file(fmt.Sprintf("password-%d.txt", i)) }

func (m brokers) add(s *site, which ...int) {
	for _, i := range which {
		s.satchel("broker", "add", fmt.Sprint("b", i), "mqtts://satchel@"+m.addresses[i],
			"--password-file", m.password(i), "--ca-file", m.file("ca.pem"))
	}
}

// publish speaks as another program would.
func (m brokers) publish(topic, payload string) {
	m.t.Helper()
	host, port, _ := strings.Cut(m.addresses[0], ":")
	password, err := os.ReadFile(m.password(0))
	must(m.t, err)
	out, err := exec.Command("mosquitto_pub", "-h", host, "-p", port, "--cafile", m.file("ca.pem"),
		"-u", "satchel", "-P", strings.TrimSpace(string(password)),
		"-q", "1", "-t", topic, "-m", payload).CombinedOutput()
	if err != nil {
		m.t.Fatalf("%v: %s", err, out)
	}
}

// listen starts a server whose schedule is too slow to deliver anything.
func (s *site) listen(args ...string) (*process, string) {
	s.t.Helper()
	p := s.start(append([]string{"serve", "--every", "24h", "--metrics", "127.0.0.1:0"}, args...)...)
	p.await(`msg=subscribed`)
	return p, p.await(`for=metrics url=(\S+)`) + "/metrics"
}

func notified(outcome string, n int) string {
	return fmt.Sprintf("satchel_notifications_total{outcome=%q} %d", outcome, n)
}

// connected sets a network up so that only notifications bring a's edits to b.
var connected = map[string]func(*network, brokers){
	"https": func(n *network, _ brokers) {
		p, _ := n.c.listen("--listen", "127.0.0.1:0")
		n.addRemote(p.await(`for=listen url=(\S+)`), n.a, n.b)
	},
	"bucket": func(n *network, _ brokers) {
		n.addRemote(n.byBucket().unit, n.sites()...)
		n.c.listen("--listen", "none")
	},
	"relay": func(n *network, m brokers) {
		bucket := n.byBucket().central
		n.addRemote(bucket, n.c)
		n.addRemote(n.stick, n.a, n.b)
		o := n.depot("--from", n.stick, "--to", bucket)
		o.carry(0)
		m.add(o.site, 0, 1)
		p, _ := o.run("--every", "24h")
		p.await(`msg=subscribed`)
		n.c.listen("--listen", "none")
	},
}

func (n *network) addRemote(box string, sites ...*site) {
	for _, s := range sites {
		s.satchel("remote", "add", "box", box)
	}
}

func (n *network) connect(way string) {
	m := mosquitto(n.t)
	for _, s := range n.sites() {
		m.add(s, 0, 1)
	}
	connected[way](n, m)
	n.a.listen()
	n.b.listen()
}

// spread returns how long after the start of its export an edit of a's is at b.
func (n *network) spread(value int) time.Duration {
	n.a.exec(fmt.Sprint("UPDATE t SET n = ", value, " WHERE fid = 1"))
	start := time.Now()
	n.a.satchel("export", "box")
	n.b.soon("SELECT n FROM t WHERE fid = 1", fmt.Sprint(value))
	return time.Since(start)
}

func TestNotificationsBringAnEditToAnotherUnit(t *testing.T) {
	t.Parallel()
	for way := range connected {
		t.Run(way, func(t *testing.T) {
			n := geoPackages(t, points())
			n.connect(way)
			for value := range 4 {
				n.spread(10 + value)
			}
		})
	}
}

func BenchmarkNotification(b *testing.B) {
	for way := range connected {
		b.Run(way, func(b *testing.B) {
			n := newNetwork(b, geoPackage, geoPackage, points())
			n.connect(way)
			var sum, most time.Duration
			for value := 10; b.Loop(); value++ {
				time.Sleep(2 * time.Second) // so that each edit finds the network at rest
				took := n.spread(value)
				sum, most = sum+took, max(most, took)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(sum.Seconds()/float64(b.N), "s-mean")
			b.ReportMetric(most.Seconds(), "s-worst")
		})
	}
}

func TestANotificationIsOnlyAHint(t *testing.T) {
	n := geoPackages(t, points())
	m := mosquitto(t)
	bucket := n.byBucket().unit
	n.addRemote(bucket, n.c, n.a)
	m.add(n.c, 0, 1)
	central, metrics := n.c.listen("--listen", "none")
	central.await(`(?s)subscribed.*subscribed`)

	hint := func(from, link string) string {
		return fmt.Sprintf(`{"format":1,"network":%q,"from":%q,"to":"central","link":%q,"size":1000,"sha256":%q}`,
			n.c.Network(), from, link, strings.Repeat("0", 64))
	}
	topic := "origin/satchel/" + n.c.Network() + "/a/central"
	m.publish(topic, "not JSON")
	m.publish(topic, hint("b", bucket+"/b/up/b-to-central-1.satchel"))
	m.publish(topic, hint("a", bucket+"/b/up/a-to-central-1.satchel"))
	bait, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = bait.Close() }()
	m.publish(topic, hint("a", "http://"+bait.Addr().String()+"/a/up/a-to-central-1.satchel"))
	m.publish(topic, hint("a", bucket+"-other/a/up/a-to-central-1.satchel"))
	counts(t, metrics, notified("dropped", 3), notified("elsewhere", 2), notified("followed", 0))

	m.add(n.a, 0, 1)
	n.a.exec("INSERT INTO t (name) VALUES ('new')")
	n.a.satchel("export", "box")
	counts(t, metrics, notified("followed", 1), notified("duplicate", 1))
	n.c.soon(added, "new")
	must(t, bait.(*net.TCPListener).SetDeadline(time.Now().Add(10*time.Millisecond)))
	if _, err := bait.Accept(); err == nil {
		t.Fatal("a link was followed out of the configured boxes")
	}
}

func TestTheScheduleDeliversWithEveryBrokerDown(t *testing.T) {
	n := geoPackages(t, points())
	m := mosquitto(t)
	// It takes connections, and never answers.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = silent.Close() }()
	n.addRemote(n.stick, n.sites()...)
	for _, s := range n.sites() {
		s.satchel("broker", "add", "silent", "mqtts://"+silent.Addr().String())
		s.satchel("broker", "add", "untrusted", "mqtts://"+m.addresses[0])
		s.satchel("broker", "add", "denied", "mqtts://"+m.addresses[0], "--user", "satchel",
			"--password-file", m.password(1), "--ca-file", m.file("ca.pem"))
	}
	central := n.c.start("serve", "--listen", "none", "--every", "1s")
	n.b.start("serve", "--every", "1s")
	n.a.exec("INSERT INTO t (name) VALUES ('new')")
	said := n.a.exits(0, "did not answer", "sync").stderr
	contains(t, said, "--ca-file", "refused the login")
	n.b.soon(added, "new")
	password, err := os.ReadFile(m.password(1))
	must(t, err)
	equal(t, "the password is shown",
		strings.Contains(said+central.output()+n.a.satchel("broker", "list", "--json"), strings.TrimSpace(string(password))), false)
}

func TestAServerCatchesUpWhenItsBrokerReturns(t *testing.T) {
	n := geoPackages(t, points())
	m := mosquitto(t)
	link := newCutter(t, m.addresses[0], 1<<40)
	link.down.Store(-1)
	m.addresses[0] = link.address
	n.addRemote(n.stick, n.b)
	m.add(n.b, 0)
	p := n.b.start("serve", "--every", "24h")
	p.await(`a broker failed`)
	p.await(`msg=exported`)
	n.a.exec("INSERT INTO t (name) VALUES ('new')")
	n.a.push()
	n.c.export(export.Options{Unit: "b"}).leave(t, n.stick, "news.satchel")
	link.down.Store(0)
	n.b.soon(added, "new")
}

func TestBrokersAsPeopleTypeThem(t *testing.T) {
	n := geoPackages(t, points())
	m := mosquitto(t)
	password, err := os.ReadFile(m.password(0))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(n.a.home, "notepad.txt"), []byte("\ufeff"+strings.TrimSpace(string(password))+"\r\n\r\n"), 0o600))
	n.a.satchel("broker", "add", "hq", " SSL://"+m.addresses[0]+"/", "--user", "satchel",
		"--password-file", "notepad.txt", "--ca-file", m.file("ca.pem"))
	equal(t, "warnings", n.a.exits(0, "", "export", n.stick).stderr, "")
	contains(t, n.a.satchel("broker", "list"), "mqtts://"+m.addresses[0])
	n.a.exits(1, "already", "broker", "add", "HQ", "mqtts://127.0.0.1")
	n.a.exits(1, "mqtts://HOST", "broker", "add", "x", "127.0.0.1")
	n.a.exits(1, "reading the password", "broker", "add", "x", "mqtts://127.0.0.1", "--password-file", "missing.txt")
	equal(t, "the password is shown",
		strings.Contains(n.a.exits(1, "--password-file", "broker", "add", "x", "mqtts://me:hunter2@127.0.0.1").stderr, "hunter2"), false)
	n.depot().exits(1, "no node and no relay", "broker", "list")
	n.a.satchel("broker", "remove", "HQ")
	contains(t, n.a.satchel("broker", "list"), "no brokers yet")
}
