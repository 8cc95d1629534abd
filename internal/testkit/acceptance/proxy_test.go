package acceptance

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// cutter is a bad link on loopback: it resets each connection once that has carried every bytes.
type cutter struct {
	address string
	// sent counts both ways, as far as the bytes got into the link.
	sent, cuts atomic.Int64
	// down is the count at which the link fails altogether, unless it is 0.
	down atomic.Int64
}

func newCutter(t testing.TB, to string, every int64) *cutter {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	c := &cutter{address: socket.Addr().String()}
	go func() {
		for {
			near, err := socket.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", to); err == nil {
				go c.join(near.(*net.TCPConn), far.(*net.TCPConn), every)
			} else {
				_ = near.Close()
			}
		}
	}()
	return c
}

func (c *cutter) isDown() bool { return c.down.Load() != 0 && c.sent.Load() >= c.down.Load() }

func (c *cutter) join(near, far *net.TCPConn, every int64) {
	var carried atomic.Int64
	cut := sync.OnceFunc(func() {
		c.cuts.Add(1)
		_, _, _, _ = near.SetLinger(0), far.SetLinger(0), near.Close(), far.Close()
	})
	pass := func(from io.Reader, to *net.TCPConn) {
		defer func() { _ = to.CloseWrite() }()
		for buffer := make([]byte, 16<<10); ; {
			n, err := from.Read(buffer)
			c.sent.Add(int64(n))
			if carried.Add(int64(n)) > every || c.isDown() {
				cut()
				return
			}
			if _, failure := to.Write(buffer[:n]); err != nil || failure != nil {
				return
			}
		}
	}
	var both sync.WaitGroup
	both.Go(func() { pass(near, far) })
	both.Go(func() { pass(far, near) })
	both.Wait()
	_, _ = near.Close(), far.Close()
}
