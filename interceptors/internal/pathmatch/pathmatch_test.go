package pathmatch

import (
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// createProject makes a directory with glob characters in its name, and returns it and its parent.
func createProject(t testing.TB) (dir, root string) {
	if windows {
		t.Skip("needs symbolic links")
	}
	root = t.TempDir()
	dir = root + "/p[1]{a}"
	for _, name := range []string{dir + "/src", dir + "/private/deep", root + "/out/sub", root + "/home/.ssh"} {
		require.NoError(t, os.MkdirAll(name, 0o700))
	}
	require.NoError(t, os.WriteFile(dir+"/src/main.go", nil, 0o600))
	for name, target := range map[string]string{
		"short": "private", "chain": "short", "deep": "private/deep", "dangling": "private/new", "exit": root + "/out/sub",
		"private/exit": "../../out", "loop": "loop", "src/.env": "main.go", "../alias": dir, "../out/in": dir + "/src",
		"long": strings.Repeat("./", 200) + "private",
	} {
		require.NoError(t, os.Symlink(target, dir+"/"+name))
	}
	t.Setenv("HOME", root+"/home")
	return dir, root
}

func mustCompile(t testing.TB, pattern, dir string, restrictive bool) *Set {
	set, err := Compile([]string{pattern}, dir, restrictive)
	require.NoError(t, err)
	return set
}

// A row lists, with spaces between, the paths that a pattern does and does not match.
type matchCase struct{ pattern, yes, no string }

func (tt matchCase) check(t *testing.T, resolve func(string) (Path, error), match func(Path) bool) {
	t.Helper()
	for texts, expected := range map[string]bool{tt.yes: true, tt.no: false} {
		for text := range strings.FieldsSeq(texts) {
			p, err := resolve(text)
			assert.NoError(t, err, text)
			assert.Equal(t, expected, match(p), "%s against %s", text, tt.pattern)
		}
	}
}

func TestTouches(t *testing.T) {
	dir, root := createProject(t)
	for _, tt := range []matchCase{
		{"private/**", "private private/ private/a ./private//a src/../private/a no/such/../../private/a", "src/main.go private-notes/a . src/private/a private/../a"},
		{"private/**", "short/a chain/new/a dangling long/a deep/../a exit/../private/a no/../short/a short/exit/a ../alias/private/a ~+/private", "exit/a"},
		{"private/**", "file://" + dir + "/%70rivate/a FILE://LocalHost" + dir + "/private?x file:" + dir + "/private#x file:private/a", "file://" + dir + "/src file:"},
		{"private", "private private/a/b", "privates src/main.go/x " + strings.Repeat("n", 300)},
		{"short/*", "short/a private/a", "private/a/b"},
		{"pri*/", "private/a/b", "src"},
		{"**/.env", ".env src/.env /elsewhere/.env ~/.env", ".envy a.env"},
		{"./**/.env", "a/b/.env", "/elsewhere/.env"},
		{"{**/*.{pem,key},src/[a-m]?in.go}", "/a/.b.pem c.key src/main.go", "a.pem/b src/rain.go"},
		{"~/.ssh/**", "~/.ssh/id ~/x/../.ssh " + root + "/home/.ssh/id", "~ .ssh/id ~no-such-user/.ssh/id"},
		{"../out/**", "exit/a private/exit", "src"},
		{`a\*b`, "a*b", "axb"},
		{"/", "/ /a .", ""},
	} {
		for _, base := range []string{dir, root + "/alias"} {
			for _, work := range []string{dir, root + "/alias"} {
				tt.check(t, NewResolver(work).Resolve, mustCompile(t, tt.pattern, base, true).Touches)
			}
		}
	}
}

func TestCovers(t *testing.T) {
	dir, root := createProject(t)
	for _, tt := range []matchCase{
		{"**", ". src/main.go private-notes/a new/file short/a src/../a ../alias/a ../out/in/a", "../outside.txt exit exit/a exit/../a deep/../../a /etc ~/a"},
		{"src/**", "src src/.env", "src/../a srcs file://" + dir + "/a?/../src/a"},
		{"**/*.go", "a.go src/main.go", "/elsewhere/a.go"},
		{"exit", "exit/a ../out/sub/a", "../out/a"},
	} {
		for _, base := range []string{dir, root + "/alias"} {
			tt.check(t, NewResolver(dir).Resolve, mustCompile(t, tt.pattern, base, false).Covers)
		}
	}
	matchCase{"**", `src/a {a,b} a\*`, "*.go src/** {a,../b}"}.check(t, NewResolver(dir).ResolveGlob, mustCompile(t, "**", dir, false).Covers)
	matchCase{"/**", "*.go **", ""}.check(t, NewResolver(dir).ResolveGlob, mustCompile(t, "/**", dir, false).Covers)
	assert.False(t, mustCompile(t, "/**", dir, false).Covers(Path{}))
}

func TestGlobs(t *testing.T) {
	dir, _ := createProject(t)
	for _, tt := range []matchCase{
		{"private/**", "priv*/a * */a p?ivate [o-q]rivate/* short/* {src,private}/a s*/../private/a [[:alpha:]]rivate ../*/private", "*.go src/* [!p]*/a priv*x/a [ ../*/src"},
		{"private/**", "** **/a **.go src/** pr**te .*/private/a " + strings.Repeat("{a,b}", 40), `src/\*\* .*`},
		{"**/.env", `.* .e* */.en? \.en* ** a/** **nv **/.env **. **/a/../.env`, "*.go * *env ?env */* **.go **/a **/*"},
		{"**/*.pem", "* a* *m *.p[a-f]? .*", "*.go a*.pe *.p[x-z]m"},
		{"~/.ssh/**", "~/.s*/id **/.ssh/id ~/.*", `~/* \~/.s*/id`},
		{"/etc/*.conf", "/*/* /e*/a* **.conf", "/* /*/*/* **.go"},
	} {
		tt.check(t, NewResolver(dir).ResolveGlob, mustCompile(t, tt.pattern, dir, true).Touches)
	}
}

func TestUnknownWorkDir(t *testing.T) {
	dir, _ := createProject(t)
	r := NewResolver("")
	for _, tt := range []matchCase{
		{"/p/private/**", "private/a p/private/a ../private/a a/../private /p/private/a", "a src/main.go x/private/a p . .."},
		{"/p/private/*", "private/a", "a"},
		{"/p/**/*.pem", "k.pem a/k.pem", "a"},
		{"**/.env", ".env ../a/.env", "a"},
		{"**", "a ../a", "/a"},
	} {
		tt.check(t, r.Resolve, mustCompile(t, tt.pattern, dir, true).Touches)
	}
	matchCase{"/p/private/**", "priv*/a", "*.go"}.check(t, r.ResolveGlob, mustCompile(t, "/p/private/**", dir, true).Touches)
	for _, tt := range []matchCase{{"**", dir + "/a", "a . a/../b ..a .. ../a a/../../b /a"}, {"/**", "a /a", "../a"}, {"src/**", dir + "/src/a", "src/a"}} {
		tt.check(t, r.Resolve, mustCompile(t, tt.pattern, dir, false).Covers)
	}
}

func TestAnotherUsersHome(t *testing.T) {
	dir, _ := createProject(t)
	me, err := user.Current()
	require.NoError(t, err)
	matchCase{"home", "~" + me.Username + "/a", "~/a"}.check(t, NewResolver(dir).Resolve, mustCompile(t, me.HomeDir+"/a", dir, true).Touches)
}

// caseInsensitiveDisk ignores case in the directories under one, and counts look-ups.
type caseInsensitiveDisk struct {
	disk
	under   string
	lookUps int
}

func (d *caseInsensitiveDisk) lookUp(name string) entry {
	d.lookUps++
	return d.disk.lookUp(name)
}

func (*caseInsensitiveDisk) isLinkFree(string) bool { return false }

func (d *caseInsensitiveDisk) sameFile(a, b string) bool {
	return strings.HasPrefix(a, d.under+"/") && strings.EqualFold(a, b)
}

func TestCaseSensitivityIsPerDirectory(t *testing.T) {
	dir, root := createProject(t)
	for under, tt := range map[string]matchCase{
		root:             {"private/{ss,ssh,é*}", "PRIVATE/SS private/ßh private/ſs Private/E\u0301a", "private/e"},
		dir + "/private": {"private/deep/Key", "private/DEEP/kEY", "PRIVATE/deep/Key"},
		dir:              {"**/*.pem", "new/A.PEM", "../out/A.PEM"},
		"/none":          {"private/**", "private/a", "Private/a"},
	} {
		r := NewResolver(dir)
		r.fs = &caseInsensitiveDisk{under: under}
		tt.check(t, r.Resolve, mustCompile(t, tt.pattern, dir, true).Touches)
		tt.check(t, r.Resolve, mustCompile(t, tt.pattern, dir, false).Covers)
		tt.check(t, func(text string) (Path, error) {
			return r.ResolveGlob(text[:len(text)-1] + "[" + text[len(text)-1:] + "]")
		}, mustCompile(t, tt.pattern, dir, true).Touches)
	}
	_, err := os.Stat(dir + "/PRIVATE")
	p, _ := NewResolver(dir).Resolve("PRIVATE/a")
	assert.Equal(t, err == nil, mustCompile(t, "private", dir, true).Touches(p), "the real file system")
}

func TestEachNameIsLookedUpOnce(t *testing.T) {
	dir, _ := createProject(t)
	dir, err := filepath.EvalSymlinks(dir)
	require.NoError(t, err)
	r, counter := NewResolver(dir), &caseInsensitiveDisk{}
	r.fs = counter
	for _, text := range []string{"src/a", "src/b", "src/a/b/c"} {
		_, err := r.Resolve(text)
		require.NoError(t, err)
	}
	assert.Equal(t, strings.Count(dir, "/")+3, counter.lookUps)
}

func TestErrors(t *testing.T) {
	dir, _ := createProject(t)
	t.Setenv("HOME", "")
	for text, expected := range map[string]error{
		"": errEmpty, "a\x00": errNUL, "file:///a%00": errNUL, "loop/a": errLoop, "file://other.test/a": errRemote, "~/a": errHome,
		"file:///a%zz": errFileURL, "file:///a\tb": errFileURL, strings.Repeat("a/", maxText): errLong,
	} {
		_, err := NewResolver(dir).Resolve(text)
		assert.ErrorIs(t, err, expected, "%.40q", text)
	}
	_, err := NewResolver("relative").Resolve("a")
	assert.ErrorIs(t, err, errWorkDir)
	if _, err := os.Readlink("/proc/self/cwd"); err == nil {
		_, err = NewResolver(dir).Resolve("/proc/self/cwd/private")
		assert.ErrorIs(t, err, errProcess)
	}
	for _, pattern := range []string{"", "[a", "{a", `a\`, "*/../a", "!a", "$HOME/a", "[a/b]", "[[:alpha:]]", "loop/*", "{a,}", strings.Repeat("{a,b}", 11)} {
		_, err := Compile([]string{pattern}, dir, true)
		assert.ErrorContains(t, err, "path pattern", pattern)
	}
}

func TestPathTooLongToLookUpIsRejected(t *testing.T) {
	dir, _ := createProject(t)
	root, err := os.OpenRoot(dir)
	require.NoError(t, err)
	defer root.Close()
	deep := strings.Repeat(strings.Repeat("d", 200)+"/", 22)
	require.NoError(t, root.MkdirAll(deep, 0o700))
	_, err = NewResolver(dir).Resolve(deep)
	assert.ErrorIs(t, err, errLong)
}

func TestWindowsPathForms(t *testing.T) {
	for text, expected := range map[string]string{
		`c:\a\b`: "/C:/a/b", `C:\`: "/C:/", `\\?\C:\a`: "/C:/a", `\\.\C:\a`: "/C:/a", "/c:/a": "/C:/a", `\a`: "/D:/a", `d:a`: "a",
		`a. \b::$DATA`: "a/b", `C:\..\a`: "/C:/a", `..\a`: "../a", `...\a`: "./a",
		`c:a`: "", `\\server\share`: "", `\\?\UNC\server\share`: "", `\\.\pipe\a`: "",
	} {
		got, err := fromWindows(text, "/D:/work")
		assert.Equal(t, expected, got, text)
		assert.Equal(t, expected == "", err != nil, text)
	}
}

func BenchmarkDecision(b *testing.B) {
	dir, _ := createProject(b)
	set, err := Compile([]string{"private/**", "**/.env", "~/.ssh/**"}, dir, true)
	require.NoError(b, err)
	b.Run("floor=lstat", func(b *testing.B) {
		for b.Loop() {
			_, _ = os.Lstat(dir)
		}
	})
	for _, tt := range []struct {
		name    string
		resolve func(*Resolver, string) (Path, error)
		words   []string
	}{
		{"one", (*Resolver).Resolve, []string{"src/main.go"}},
		{"four", (*Resolver).Resolve, []string{"src", "src/main.go", "./...", "out.txt"}},
		{"glob", (*Resolver).ResolveGlob, []string{"src/*.go"}},
		{"1KB", (*Resolver).Resolve, []string{strings.Repeat("a/", 500)}},
		{"100KB", (*Resolver).Resolve, []string{strings.Repeat("a/", 50000)}},
	} {
		b.Run(tt.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				r := NewResolver(dir)
				for _, word := range tt.words {
					if p, err := tt.resolve(r, word); err != nil || set.Touches(p) {
						b.Fatal(word, err)
					}
				}
			}
		})
	}
}
