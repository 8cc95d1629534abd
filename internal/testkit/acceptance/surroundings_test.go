package acceptance

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestDeletedFilesOnAStickAreLeftAlone(t *testing.T) {
	n := geoPackages(t, points())
	for _, folder := range []string{".Trashes/501", "$RECYCLE.BIN/S-1", ".Trash-1000/files"} {
		parcel{content: []byte("no bundle")}.leave(t, filepath.Join(n.stick, folder), "old.satchel")
	}
	contains(t, n.c.satchel("import", n.stick), "found no bundle")
}

func TestTwoNetworksShareABox(t *testing.T) {
	first, second := geoPackages(t, points()), newNetwork(t, geoPackage, geoPackage, points())
	first.a.exec("UPDATE t SET n = 10")
	second.a.exec("UPDATE t SET n = 20")
	first.a.satchel("sync", first.stick)
	second.c.exits(0, "every bundle in the box belongs to another network", "import", first.stick)
	contains(t, second.depot("--from", first.stick, "--to", t.TempDir()).carry(0), "foreign")
	for _, s := range []*site{second.a, first.c, second.c, first.b, second.b, first.a, second.a, first.c, second.c} {
		s.satchel("sync", first.stick)
	}
	first.expect("SELECT sum(n) FROM t", "30")
	second.expect("SELECT sum(n) FROM t", "60")
	for _, s := range append(first.sites(), second.sites()...) {
		s.satchel("status", "--check")
	}
}

// A link to another file system stands in for a drive, since a test cannot mount one.
func TestTheMountPointOfAnUnpluggedStickIsRefused(t *testing.T) {
	n := geoPackages(t, points())
	point := filepath.Join(t.TempDir(), "usb")
	must(t, os.Symlink("/proc/sys/fs", point))
	n.a.satchel("remote", "add", "stick", point)
	must(t, errors.Join(os.Remove(point), os.Mkdir(point, 0o700)))
	n.a.exec("UPDATE t SET n = 9")
	n.a.exits(1, "is an empty mount point; plug the drive in", "sync")
	equal(t, "unsent", n.a.status().Unsent, 3)
	must(t, os.WriteFile(filepath.Join(point, "keep"), nil, 0o600))
	n.a.satchel("sync")
}

func TestAWaitingBundleOfFilesIsNotReadAtEachSync(t *testing.T) {
	n := geoPackages(t, photos())
	n.a.shoot("big", "DCIM/1.jpg", noise(2e6))
	n.a.visit(n.stick)
	n.a.visit(n.stick)
	// Only a reading would find this, since the file keeps its size and its time.
	waiting := filesOn(t, n.stick, "*.files.satchel")
	before, err := os.Stat(waiting[0])
	must(t, err)
	spoil(t, waiting[0], flipAt(1e6))
	must(t, os.Chtimes(waiting[0], time.Time{}, before.ModTime()))
	n.a.visit(n.stick)
	sameLines(t, "bundles of files", filesOn(t, n.stick, "*.files.satchel"), waiting)
	must(t, os.Chtimes(waiting[0], time.Time{}, before.ModTime().Add(time.Second)))
	equal(t, "files that are sent again", filesSent(n.a.visit(n.stick)), 1)
}

func TestAGeoPackageThatIsCutShortIsNamed(t *testing.T) {
	n := geoPackages(t, points())
	s, invite := n.newSite(geoPackage), filepath.Join(t.TempDir(), "c.invite")
	n.c.satchel("unit", "add", "c", "--invite", invite)
	must(t, os.WriteFile(s.db.Address(), []byte(contentOf(t, n.c.db.Address())[:10_000]), 0o600))
	s.exits(1, "map.gpkg is damaged or cut short", "join", invite, "--db", s.db.Address())
	s.satchel("join", invite, "--db", filepath.Join(s.home, "new.gpkg"))
}

func TestStatusKnowsARelaysFolder(t *testing.T) {
	n := geoPackages(t, points())
	relay := n.depot("--from", n.stick, "--to", t.TempDir())
	relay.carry(0)
	relay.exits(1, "is a relay's folder", "status")
}

func TestServeHangsUpOnABodyThatNeverEnds(t *testing.T) {
	n := geoPackages(t, points())
	server, box := n.c.serve("--plain", "--metrics", "127.0.0.1:0")
	var connections []net.Conn
	for _, url := range []string{box, server.await(`for=metrics url=(\S+)`)} {
		for _, request := range []string{"PUT /v1/file", "GET /v1/nonce"} {
			c, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
			must(t, err)
			_, err = fmt.Fprintf(c, "%s HTTP/1.1\r\nHost: x\r\nContent-Length: 1000\r\n\r\nonly this", request)
			must(t, errors.Join(err, c.SetDeadline(time.Now().Add(time.Minute))))
			connections = append(connections, c)
		}
	}
	for _, c := range connections {
		_, err := io.ReadAll(c)
		must(t, errors.Join(err, c.Close()))
	}
}

// listening serves each connection to a new port on loopback, and returns its address.
func listening(t *testing.T, serve func(net.Conn)) string {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		for c, err := socket.Accept(); err == nil; c, err = socket.Accept() {
			go func() {
				serve(c)
				_ = c.Close()
			}()
		}
	}()
	return socket.Addr().String()
}

func TestBrokerAddTriesTheLogin(t *testing.T) {
	n, m := geoPackages(t, points()), mosquitto(t)
	add := func(name, password string) ran {
		return n.a.exits(0, "", "broker", "add", name, "mqtts://satchel@"+m.addresses[0],
			"--password-file", password, "--ca-file", m.file("ca.pem"))
	}
	equal(t, "the warning", add("right", m.password(0)).stderr, "")
	contains(t, add("wrong", m.password(1)).stderr, "it refused the login")

	// A broker of 3.1.1 answers so to a later version.
	old := listening(t, func(c net.Conn) {
		_, _ = c.Read(make([]byte, 1000))
		_, _ = c.Write([]byte{0x20, 2, 0, 1})
		time.Sleep(100 * time.Millisecond)
	})
	n.a.exits(0, "satchel needs MQTT 5", "broker", "add", "old", "mqtt://"+old)

	// This proxy agrees to any SOCKS 5 request, and leads to the broker.
	used := make(chan bool, 1)
	proxy := listening(t, func(c net.Conn) {
		for _, reply := range [][]byte{{5, 0}, {5, 0, 0, 1, 0, 0, 0, 0, 0, 0}} {
			_, _ = c.Read(make([]byte, 1000))
			_, _ = c.Write(reply)
		}
		if broker, err := net.Dial("tcp", m.addresses[0]); err == nil {
			used <- true
			go func() { _, _ = io.Copy(c, broker) }()
			_, _ = io.Copy(broker, c)
			_ = broker.Close()
		}
	})
	n.a.env = []string{"all_proxy=socks5://" + proxy}
	equal(t, "the warning through a proxy", add("proxied", m.password(0)).stderr, "")
	equal(t, "uses of the proxy", len(used), 1)
}
