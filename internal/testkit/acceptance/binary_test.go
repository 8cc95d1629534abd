package acceptance

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/satchel-sync/satchel"
)

var buildDir string

func TestMain(m *testing.M) {
	// Each collection empties the pools of compressors, and little is live.
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(1 << 30)
	status := m.Run()
	if buildDir != "" {
		_ = os.RemoveAll(buildDir)
	}
	os.Exit(status)
}

// executable builds the command as it is released.
var executable = sync.OnceValues(func() (path string, err error) {
	// The usual temporary folder may be memory that nothing can be run from.
	buildDir, err = os.MkdirTemp("/tmp", "satchel-build-")
	if err != nil {
		return "", err
	}
	path = filepath.Join(buildDir, "satchel")
	build := exec.Command("go", "build", "-o", path, "../../../cmd/satchel")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return path, nil
})

// command is satchel at this site, with no way out of the machine but env's.
func (s *site) command(args ...string) *exec.Cmd {
	s.t.Helper()
	path, err := executable()
	must(s.t, err)
	c := exec.Command(cmp.Or(s.binary, path), append([]string{"-C", s.folder()}, args...)...)
	c.Dir, c.Env = s.home, slices.Concat([]string{"HOME=" + s.home, "TZ=UTC"}, s.net.env, s.env)
	return c
}

// ran is how a command ended.
type ran struct {
	status         int
	stdout, stderr string
}

func finish(t testing.TB, c *exec.Cmd) ran {
	var stdout, stderr bytes.Buffer
	c.Stdout, c.Stderr = &stdout, &stderr
	if err := c.Run(); c.ProcessState == nil {
		t.Error(err)
		return ran{status: -1}
	}
	return ran{c.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// satchel runs a command that must succeed, and returns its output.
func (s *site) satchel(args ...string) string { s.t.Helper(); return s.exits(0, "", args...).stdout }

// exits runs a command that must end with this status, and say these words on standard error.
func (s *site) exits(status int, words string, args ...string) ran {
	s.t.Helper()
	r := finish(s.t, s.command(args...))
	if r.status != status || !strings.Contains(r.stderr, words) {
		s.t.Fatalf("satchel %q: want status %d and %q, got %d:\n%s%s", args, status, words, r.status, r.stdout, r.stderr)
	}
	return r
}

func (s *site) visit(args ...string) (v satchel.Visit) {
	s.t.Helper()
	must(s.t, json.Unmarshal([]byte(s.satchel(append([]string{"sync", "--json"}, args...)...)), &v))
	return v
}

// process is a satchel in the background, in a process group of its own.
type process struct {
	*exec.Cmd
	t     testing.TB
	mu    sync.Mutex
	log   bytes.Buffer
	ended chan struct{}
}

func (s *site) start(args ...string) *process {
	s.t.Helper()
	p := &process{Cmd: s.command(args...), t: s.t, ended: make(chan struct{})}
	p.Stdout, p.Stderr, p.SysProcAttr = p, p, &syscall.SysProcAttr{Setpgid: true}
	must(s.t, p.Start())
	go func() {
		_ = p.Wait()
		close(p.ended)
	}()
	s.t.Cleanup(func() {
		p.kill()
		if s.t.Failed() {
			out := p.output()
			s.t.Logf("satchel %q said:\n%s", args, out[max(0, len(out)-6000):])
		}
	})
	return p
}

func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(b)
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

func (p *process) over() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// kill is a power cut: the process and its workers get no say.
func (p *process) kill() {
	if !p.over() {
		_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
	}
	<-p.ended
}

// await returns the first group of a pattern, once the process has said that.
func (p *process) await(pattern string) string {
	p.t.Helper()
	var m []string
	eventually(p.t, "satchel says "+pattern, func() bool {
		over := p.over()
		m = regexp.MustCompile(pattern).FindStringSubmatch(p.output())
		if m == nil && over {
			p.t.Fatalf("satchel ended without saying %s", pattern)
		}
		return m != nil
	})
	return m[len(m)-1]
}

// serve starts central's server on a free port of this machine, and returns its URL.
func (s *site) serve(args ...string) (*process, string) {
	s.t.Helper()
	p := s.start(append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	return p, p.await(`for=listen url=(\S+)`)
}

// eventually waits far longer than anything should take, so that it measures nothing.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("never: %s", what)
		}
	}
}

func get(t testing.TB, url string) (status int, body string) {
	t.Helper()
	response, err := http.Get(url)
	must(t, err)
	text, err := io.ReadAll(response.Body)
	must(t, errors.Join(err, response.Body.Close()))
	return response.StatusCode, string(text)
}

func contains(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, w := range words {
		if !strings.Contains(text, w) {
			t.Fatalf("%q is not in:\n%s", w, text)
		}
	}
}
