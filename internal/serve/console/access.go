package console

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// maxForm has room for the ids of a page of conflicts, and for a layer's columns.
const maxForm = 1 << 20

var tileOrigin = lazy.Regexp(`^(https?://)(\{s\}\.)?([\w.-]+(?::\d+)?)/`)

// contentPolicy lets a page load only the console's own files, and the tiles.
func contentPolicy(tiles string) (string, error) {
	images := "'self' data:"
	if tiles != "" {
		match := tileOrigin().FindStringSubmatch(tiles)
		if match == nil || !strings.Contains(tiles, "{z}") {
			return "", errors.New("write the tiles' URL as https://HOST/{z}/{x}/{y}.png")
		}
		scheme, subdomain, host := match[1], match[2], match[3]
		images += " " + scheme + strings.Replace(subdomain, "{s}", "*", 1) + host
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
	case !c.answersTo(r.Host):
		// This stops DNS rebinding, in which another site's name is made to point at this machine.
		http.Error(w, "the console does not answer to this host name; use 127.0.0.1, or name it with --console-host",
			http.StatusMisdirectedRequest)
	case !sameOrigin(r):
		http.Error(w, "the request comes from another site", http.StatusForbidden)
	case strings.HasPrefix(r.URL.Path, "/static/") || strings.HasPrefix(r.URL.Path, "/leaflet/"):
		http.ServeFileFS(w, r, files, r.URL.Path[1:])
	case r.URL.Path == "/" && r.FormValue("token") != "":
		c.logIn(w, r)
	case !c.hasCookie(r):
		c.askForToken(w, false)
	default:
		c.routes.ServeHTTP(w, r)
	}
}

func (c *Console) answersTo(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return slices.ContainsFunc(append([]string{"127.0.0.1", "::1", "localhost"}, c.opts.Hosts...), func(known string) bool {
		return strings.EqualFold(name, known) || strings.EqualFold(host, known)
	})
}

// sameOrigin reports whether a request comes from the console's own pages. Only a GET or a HEAD may lack an Origin
// header. A page on another port of this machine counts as another site.
func sameOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if origin == "" {
		return r.Method == http.MethodGet || r.Method == http.MethodHead
	}
	u, err := url.Parse(origin)
	return err == nil && strings.EqualFold(u.Host, r.Host)
}

// tokenMatches compares in constant time. Nothing matches an empty token.
func tokenMatches(given, token string) bool {
	return token != "" && subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1
}

// cookieName differs by port, since a browser shares cookies between all the ports of a host.
func cookieName(r *http.Request) string {
	return fmt.Sprintf("satchel-%x", sha256.Sum256([]byte(r.Host)))[:16]
}

func (c *Console) hasCookie(r *http.Request) bool {
	cookie, err := r.Cookie(cookieName(r))
	return err == nil && tokenMatches(cookie.Value, c.opts.Token)
}

// logIn trades a token for a cookie, and takes the token out of the address bar.
func (c *Console) logIn(w http.ResponseWriter, r *http.Request) {
	given := strings.TrimSpace(r.FormValue("token"))
	ok := tokenMatches(given, c.opts.Token)
	if tokenMatches(given, c.opts.Launch) {
		c.launch.Do(func() { ok = true })
	}
	if !ok && !c.hasCookie(r) {
		c.askForToken(w, true)
		return
	}
	secure := r.TLS != nil || strings.HasPrefix(cmp.Or(r.Header.Get("Origin"), r.Header.Get("X-Forwarded-Proto")), "https")
	http.SetCookie(w, &http.Cookie{
		Name:     cookieName(r),
		Value:    c.opts.Token,
		HttpOnly: true,
		Secure:   secure,
		SameSite: http.SameSiteLaxMode,
	})
	_ = redirect(w, "./", nil)
}

func (c *Console) askForToken(w http.ResponseWriter, wrong bool) {
	page := struct {
		Hint  string
		Wrong bool
	}{Hint: c.opts.TokenHint, Wrong: wrong}
	if err := execute(w, http.StatusUnauthorized, "token.html", page); err != nil {
		http.Error(w, "a token is needed", http.StatusUnauthorized)
	}
}
