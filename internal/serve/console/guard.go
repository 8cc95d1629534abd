package console

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// maxForm has room for the ids of a page of conflicts, and for a layer's columns.
const maxForm = 1 << 20

var tileOrigin = regexp.MustCompile(`^(https?://)(\{s\}\.)?([\w.-]+(?::\d+)?)/`)

// contentPolicy lets a page load only the console's own files, and the tiles.
func contentPolicy(tiles string) (string, error) {
	images := "'self' data:"
	if tiles != "" {
		m := tileOrigin.FindStringSubmatch(tiles)
		if m == nil || !strings.Contains(tiles, "{z}") {
			return "", errors.New("write the tiles' URL as https://HOST/{z}/{x}/{y}.png")
		}
		images += " " + m[1] + strings.Replace(m[2], "{s}", "*", 1) + m[3]
	}
	return "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src " + images +
		"; form-action 'self'; base-uri 'none'; frame-ancestors 'none'", nil
}

// ServeHTTP implements [http.Handler].
func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", c.policy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "strict-origin")
	h.Set("Cache-Control", "no-store")
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	switch {
	case !c.knows(r.Host):
		// Another site's name may have been made to point here.
		http.Error(w, "the console does not answer to this host name; use 127.0.0.1, or name it with --console-host", http.StatusMisdirectedRequest)
	case !sameOrigin(r):
		http.Error(w, "the request comes from another site", http.StatusForbidden)
	case strings.HasPrefix(r.URL.Path, "/static/") || strings.HasPrefix(r.URL.Path, "/leaflet/"):
		http.ServeFileFS(w, r, files, r.URL.Path[1:])
	case r.URL.Path == "/" && r.FormValue("token") != "":
		c.admit(w, r)
	case !c.admitted(r):
		c.askForToken(w, false)
	default:
		c.routes.ServeHTTP(w, r)
	}
}

func (c *Console) knows(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return slices.ContainsFunc(append([]string{"127.0.0.1", "::1", "localhost"}, c.opts.Hosts...), func(known string) bool {
		return strings.EqualFold(name, known) || strings.EqualFold(host, known)
	})
}

// sameOrigin demands an Origin of whatever changes anything. A page on another port of this machine is another site.
func sameOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if origin == "" {
		return r.Method == http.MethodGet || r.Method == http.MethodHead
	}
	u, err := url.Parse(origin)
	return err == nil && strings.EqualFold(u.Host, r.Host)
}

func same(a, b string) bool { return b != "" && subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// cookieName differs by port, since a browser keeps one jar for all of a host's.
func cookieName(r *http.Request) string {
	return fmt.Sprintf("satchel-%x", sha256.Sum256([]byte(r.Host)))[:16]
}

func (c *Console) admitted(r *http.Request) bool {
	cookie, err := r.Cookie(cookieName(r))
	return err == nil && same(cookie.Value, c.opts.Token)
}

// admit trades a token for a cookie, and takes the token out of the address bar.
func (c *Console) admit(w http.ResponseWriter, r *http.Request) {
	given := strings.TrimSpace(r.FormValue("token"))
	ok := same(given, c.opts.Token)
	if same(given, c.opts.Launch) {
		c.launch.Do(func() { ok = true })
	}
	if !ok && !c.admitted(r) {
		c.askForToken(w, true)
		return
	}
	secure := r.TLS != nil || strings.HasPrefix(cmp.Or(r.Header.Get("Origin"), r.Header.Get("X-Forwarded-Proto")), "https")
	http.SetCookie(w, &http.Cookie{Name: cookieName(r), Value: c.opts.Token, HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode})
	_ = redirect(w, "./", nil)
}

func (c *Console) askForToken(w http.ResponseWriter, wrong bool) {
	page := struct {
		Hint  string
		Wrong bool
	}{c.opts.TokenHint, wrong}
	if execute(w, http.StatusUnauthorized, "token.html", page) != nil {
		http.Error(w, "a token is needed", http.StatusUnauthorized)
	}
}
