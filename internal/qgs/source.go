package qgs

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// Kind is the sort of place that a layer's data is in.
type Kind int

// The kinds of source.
const (
	// Inline needs nothing but the project, as a scratch layer does, or names a place that each machine sets itself.
	Inline Kind = iota
	// Online is a web service.
	Online
	// File is a file, or a table in one.
	File
	// Postgres is a table of PostgreSQL.
	Postgres
	// Foreign is another kind of database, a query, or a layer that is borrowed from another project.
	Foreign
	// Synced is one of satchel's layers, in a project that is on its way to a unit.
	Synced
)

// Source is where a layer's data is.
type Source struct {
	// Provider and Text are the source as QGIS has it.
	Provider, Text string
	Kind           Kind

	// Path is a file's, with slashes. before and after are the text around it, and escaped says that it is part of a URL.
	Path          string
	before, after string
	escaped       bool

	// Database and Schema are those of a table in PostgreSQL. Table is also set for one in a file, and is a synced layer's id.
	Database, Schema, Table string
	View
	// IsQuery says that a file's filter is a whole query, and ByNumber that its table is named by a place other than the first.
	IsQuery, ByNumber bool
}

// View says which part of a table a layer shows.
type View struct {
	// Geometry names a column, Shape keeps to one type of geometry, and Filter is a condition in SQL. Any may be empty.
	Geometry, Shape, Filter string
}

const syncedProvider = "satchel"

var (
	onlineProviders = []string{
		"wms", "wfs", "wcs", "oapif", "arcgismapserver", "arcgisfeatureserver", "arcgisvectortileservice",
		"vectortile", "xyzvectortiles", "sensorthings", "cesiumtiles", "quantizedmesh",
	}
	foreignProviders = []string{"mssql", "oracle", "hana", "db2", "postgresraster", "virtualraster"}
	foreignDriver    = lazy.Regexp(`(?i)^(PG|MySQL|OCI|ODBC|MSSQL|HANA|georaster|mongodbv3):`)
	onlineAddress    = lazy.Regexp(`(?i)/vsi(curl|s3|gs|az|adls|oss|swift)|\b(https?|ftp)(:|%3A)(//|%2F%2F)`)
	wholeQuery       = lazy.Regexp(`(?i)^\s*(select|with)\s`)
	embeddedInQuery  = lazy.Regexp(`(^|[?&])layer=`)

	// Each of these has three groups: the text before a path, the path, and the text after it.
	tileFile   = lazy.Regexp(`(?is)^((?:.*&)?url=)((?:file(?::|%3A))?[^&]*\.(?:mbtiles|vtpk))(&.*|)$`)
	textFile   = lazy.Regexp(`(?s)^()([^?]*)(.*)$`)
	liteFile   = lazy.Regexp(`(?s)^(.*?dbname=')((?:[^'\\]|\\.)*)('.*)$`)
	tileTable  = lazy.Regexp(`(?is)^(GPKG:)(.*)(:[^:\\/]*)$`)
	quotedFile = lazy.Regexp(`(?s)^([\w ]+:")([^"]*)(".*)$`)
	zippedFile = lazy.Regexp(`(?is)^(/vsi(?:zip|gzip|tar)/)(.*?\.(?:zip|gz|tgz|tar|kmz))([/\\|].*|)$`)
	plainFile  = lazy.Regexp(`(?s)^()([^|]*)(.*)$`)
)

// ParseSource reads a source as a project has it.
func ParseSource(provider, text string) Source {
	s := Source{Provider: provider, Text: text}
	provider = strings.ToLower(provider)
	address, _, _ := strings.Cut(text, "|")
	switch {
	case provider == syncedProvider:
		s.parseSynced()
	case provider == "postgres":
		s.parsePostgres()
	case slices.Contains(foreignProviders, provider) || foreignDriver().MatchString(text):
		s.Kind = Foreign
	case provider == "virtual" && embeddedInQuery().MatchString(text):
		s.Kind = Foreign
	case text == "" || provider == "memory" || provider == "virtual":
	case strings.HasPrefix(text, "localized:") || s.IsAttached():
	case onlineAddress().MatchString(address):
		s.Kind = Online
	case tileFile().MatchString(text):
		s.parseFile(tileFile())
	case slices.Contains(onlineProviders, provider):
		s.Kind = Online
	case provider == "delimitedtext":
		s.parseFile(textFile())
	case provider == "spatialite":
		s.parseFile(liteFile(), plainFile())
	default:
		s.parseFile(tileTable(), quotedFile(), zippedFile(), plainFile())
		s.parseTable()
	}
	return s
}

// driveAfterSlash matches the slash that a URL has before a Windows drive.
var driveAfterSlash = lazy.Regexp(`^/([A-Za-z]:)`)

// parseFile finds the path by the first of the forms that fits.
func (s *Source) parseFile(forms ...*regexp.Regexp) {
	at := slices.IndexFunc(forms, func(form *regexp.Regexp) bool { return form.MatchString(s.Text) })
	parts := forms[at].FindStringSubmatch(s.Text)
	s.Kind, s.before, s.Path, s.after = File, parts[1], parts[2], parts[3]
	s.escaped = forms[at] == tileFile() || strings.HasPrefix(s.Path, "file:")
	if plain, err := url.PathUnescape(s.Path); s.escaped && err == nil {
		s.Path = plain
	}
	if rest, isURL := strings.CutPrefix(s.Path, "file:"); isURL {
		s.before += "file:"
		s.Path = driveAfterSlash().ReplaceAllString(strings.TrimPrefix(rest, "//"), "$1")
	}
	if forms[at] == liteFile() {
		s.Path = unescape(s.Path)
	}
	s.Path = strings.ReplaceAll(s.Path, `\`, "/")
}

// parseTable reads what follows the path in a source of GDAL's.
func (s *Source) parseTable() {
	if strings.EqualFold(s.before, "GPKG:") {
		s.Table = s.after[1:]
		return
	}
	// A filter comes last, and may have a bar in it.
	options, filter, _ := strings.Cut(s.after, "|subset=")
	s.Filter = filter
	s.IsQuery = wholeQuery().MatchString(filter)
	for option := range strings.SplitSeq(options, "|") {
		switch name, value, _ := strings.Cut(option, "="); name {
		case "layername":
			s.Table = value
		case "layerid":
			s.ByNumber = value != "0"
		case "geometrytype":
			s.Shape = value
		}
	}
}

// At returns the source of a file that is at a path relative to the project.
func (s Source) At(path string) Source {
	path = "./" + path
	switch {
	case s.escaped:
		path = strings.ReplaceAll((&url.URL{Path: path}).EscapedPath(), "&", "%26")
	case strings.HasSuffix(s.before, "'"):
		path = escape(path)
	}
	return ParseSource(s.Provider, s.before+path+s.after)
}

// IsAttached reports whether the data is in the project's own archive.
func (s Source) IsAttached() bool { return strings.HasPrefix(s.Text, "attachment:") }

// IsVector reports whether the source is drawn from features, and not from pixels.
func (s Source) IsVector() bool { return s.Provider != "gdal" && s.Provider != "wms" }

var (
	postgresTable = lazy.Regexp(`(?s)\btable=(?:"((?:[^"\\]|\\.)*)"\.)?"((?:[^"\\]|\\.)*)"` +
		`(?:\s*\(((?:[^)\\]|\\.)*)\))?(?:.*?\bsql=(.*))?`)
	postgresSetting  = lazy.Regexp(`(\w+)=(?:'((?:[^'\\]|\\.)*)'|(\S*))`)
	postgresSettings = lazy.Regexp(`^(?:\s*\w+=(?:'(?:[^'\\]|\\.)*'|[^\s"']+))*`)
	escapedChar      = lazy.Regexp(`\\(.)`)
)

func unescape(s string) string { return escapedChar().ReplaceAllString(s, "$1") }

var escape = strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace

func (s *Source) parsePostgres() {
	// A setting's value may look like anything.
	start := postgresSettings().FindString(s.Text)
	m := postgresTable().FindStringSubmatch(s.Text[len(start):])
	if m == nil || strings.HasPrefix(m[2], "(") {
		s.Kind = Foreign
		return
	}
	s.Kind = Postgres
	s.Schema, s.Table = cmp.Or(unescape(m[1]), "public"), unescape(m[2])
	s.Geometry, s.Filter = unescape(m[3]), strings.TrimSpace(m[4])
	for _, setting := range postgresSetting().FindAllStringSubmatch(strings.TrimSuffix(s.Text, m[4]), -1) {
		switch value := unescape(setting[2]) + setting[3]; setting[1] {
		case "dbname":
			s.Database = value
		case "type":
			s.Shape = value
		}
	}
}

// SyncedSource returns the source by which a project in transit names a layer. It says nothing of any database.
func SyncedSource(layer string, v View) Source {
	values := url.Values{"layer": {layer}, "geometry": {v.Geometry}, "shape": {v.Shape}, "filter": {v.Filter}}
	return ParseSource(syncedProvider, values.Encode())
}

func (s *Source) parseSynced() {
	values, _ := url.ParseQuery(s.Text) // a malformed one names no layer
	s.Kind, s.Table = Synced, values.Get("layer")
	s.View = View{Geometry: values.Get("geometry"), Shape: values.Get("shape"), Filter: values.Get("filter")}
}

// postgresOnly matches a quoted text or name, and outside of those the words of PostgreSQL that SQLite can do without.
var postgresOnly = lazy.Regexp(`(?i)'[^']*'|"[^"]*"|\bilike\b|::(?:text|varchar|integer|int[248]?|bigint)\b`)

// forSQLite translates those words in a filter. SQLite's LIKE ignores case.
func forSQLite(filter string) string {
	return postgresOnly().ReplaceAllStringFunc(filter, func(word string) string {
		switch word[0] {
		case '\'', '"':
			return word
		case ':':
			return ""
		}
		return "LIKE"
	})
}

var stillPostgres = lazy.Regexp(`(?i)::|~|\b(now\(|interval\b|any\s*\(|select\b)`)

// IsPortable reports whether a filter is likely to mean the same in both engines.
func (v View) IsPortable() bool { return !stillPostgres().MatchString(forSQLite(v.Filter)) }

// GeoPackageSource returns the source of a table in a GeoPackage.
func GeoPackageSource(path, table string, v View) Source {
	text := path + "|layername=" + table
	if v.Shape != "" {
		text += "|geometrytype=" + v.Shape
	}
	if v.Filter != "" {
		text += "|subset=" + forSQLite(v.Filter)
	}
	return ParseSource("ogr", text)
}

// Setting is one of those that lead QGIS to a table of PostgreSQL, such as its host or its key.
type Setting struct{ Name, Value string }

// PostgresSource returns the source of a table in PostgreSQL. It leaves out the settings that are empty.
func PostgresSource(settings []Setting, schema, table string, v View) Source {
	var text strings.Builder
	for _, s := range append(slices.Clip(settings), Setting{Name: "type", Value: v.Shape}) {
		if s.Value != "" {
			text.WriteString(s.Name + "='" + escape(s.Value) + "' ")
		}
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	text.WriteString(`table="` + quote(schema) + `"."` + quote(table) + `"`)
	if v.Geometry != "" {
		text.WriteString(" (" + strings.NewReplacer(`\`, `\\`, ")", `\)`).Replace(v.Geometry) + ")")
	}
	if v.Filter != "" {
		text.WriteString(" sql=" + v.Filter)
	}
	return ParseSource("postgres", text.String())
}
