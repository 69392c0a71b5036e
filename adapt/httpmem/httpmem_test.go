package httpmem_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/adapt/httpmem"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/internal/testkit"
)

func serve(ctx context.Context, h http.Handler) {
	h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
}

func TestAnOrdinaryRequestIsPooled(t *testing.T) {
	type key struct{}
	m := httpmem.NewWithUnsafeReuse(arena.Options{})
	var lent *arena.Arena
	var kept context.Context
	serve(context.WithValue(t.Context(), key{}, 1), m.Handler(http.TimeoutHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		kept, lent = r.Context(), httpmem.FromContext(r.Context())
		w.Header().Set("X-Name", strings.Clone(lent.CloneString("copied out")))
		if httpmem.FromContext(kept) != lent || kept.Value(key{}) != 1 || m.Stats().InUse != 1 {
			t.Error("the context gives another arena, or has lost its parent")
		}
	}), time.Hour, "")))
	if s := m.Stats(); s.Gets != 1 || s.InUse != 0 || s.Abandoned != 0 {
		t.Errorf("%+v", s)
	}
	for _, ctx := range []context.Context{kept, t.Context()} {
		httpmem.Abandon(ctx)
		if a := httpmem.FromContext(ctx); a == lent || a.CloneString("usable") != "usable" {
			t.Error("outside a request, FromContext must give a new arena")
		}
	}
}

func TestAnArenaThatMayBeInUseIsAbandoned(t *testing.T) {
	type request struct {
		w      http.ResponseWriter
		ctx    context.Context
		cancel func()
		text   string
	}
	timeout := func(h http.Handler) http.Handler { return http.TimeoutHandler(h, time.Second, "") }
	straggle := func(request) { time.Sleep(time.Minute) }
	for name, c := range map[string]struct {
		inside, outside func(http.Handler) http.Handler
		act             func(request)
	}{
		"panic":           {act: func(request) { panic(http.ErrAbortHandler) }},
		"cancellation":    {act: func(r request) { r.cancel() }},
		"timeout inside":  {inside: timeout, act: straggle},
		"timeout outside": {outside: timeout, act: straggle},
		"Abandon":         {act: func(r request) { httpmem.Abandon(r.ctx) }},
		"header value":    {act: func(r request) { r.w.Header().Add("X-Name", r.text[1:]) }},
		"header name":     {act: func(r request) { r.w.Header()[r.text] = nil }},
		"header slice":    {act: func(r request) { r.w.Header()["X"] = arena.Append(httpmem.FromContext(r.ctx), nil, "v") }},
	} {
		t.Run(name, func(t *testing.T) {
			m := httpmem.NewWithUnsafeReuse(arena.Options{})
			defer m.Close()
			texts := make(chan string, 1)
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var h http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					text := httpmem.FromContext(r.Context()).CloneString("mine")
					texts <- text
					c.act(request{w, r.Context(), cancel, text})
				})
				for _, wrap := range []func(http.Handler) http.Handler{c.inside, m.Handler, c.outside} {
					if wrap != nil {
						h = wrap(h)
					}
				}
				if name == "panic" {
					testkit.PanicsWith(t, http.ErrAbortHandler, func() { serve(ctx, h) })
				} else {
					serve(ctx, h)
				}
				time.Sleep(time.Hour)
			})
			serve(t.Context(), m.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				httpmem.FromContext(r.Context()).CloneString("next")
			})))
			if text, s := <-texts, m.Stats(); text != "mine" || s.Abandoned != 1 || s.InUse != 0 {
				t.Errorf("the text is %q; %+v", text, s)
			}
		})
	}
}

func TestLateUsesSeeAnotherRequestOnlyWithReuse(t *testing.T) {
	uses := map[string]func(w http.ResponseWriter, r *http.Request, text string) (readLater func() string){
		"a timeout that the middleware cannot see": func(w http.ResponseWriter, r *http.Request, text string) func() string {
			resume, read := make(chan struct{}), make(chan string)
			http.TimeoutHandler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				<-resume
				read <- strings.Clone(text)
			}), 0, "").ServeHTTP(w, r)
			return func() string { close(resume); return <-read }
		},
		"a header that is deleted after WriteHeader": func(w http.ResponseWriter, _ *http.Request, text string) func() string {
			w.Header().Set("X-Name", text)
			w.WriteHeader(http.StatusOK)
			w.Header().Del("X-Name")
			return func() string { return w.(*httptest.ResponseRecorder).Result().Header.Get("X-Name") } //nolint:bodyclose // a recorder's needs no closing
		},
	}
	for name, use := range uses {
		seesAnother := func(m *httpmem.Middleware) (sees bool) {
			for range 50 { // a sync.Pool may drop an arena
				var readLater func() string
				serve(t.Context(), m.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					readLater = use(w, r, httpmem.FromContext(r.Context()).CloneString("mine"))
				})))
				serve(t.Context(), m.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
					httpmem.FromContext(r.Context()).CloneString("next")
				})))
				sees = readLater() != "mine" || sees
			}
			return sees
		}
		if seesAnother(new(httpmem.Middleware)) || seesAnother(httpmem.New(arena.Options{})) {
			t.Errorf("%s shows the bytes of another request", name)
		}
		if !seesAnother(httpmem.NewWithUnsafeReuse(arena.Options{Debug: memyard.Debug{GuardEvery: -1}})) {
			t.Errorf("%s: no memory was reused on request", name)
		}
	}
}

func TestAGoroutineMayOutliveTheRequest(t *testing.T) {
	m := httpmem.New(arena.Options{})
	var stragglers sync.WaitGroup
	for range 20 {
		serve(t.Context(), m.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			a := httpmem.FromContext(r.Context())
			text := a.CloneString("mine")
			w.Header().Set("X-Name", text)
			stragglers.Go(func() {
				for range 100 {
					testkit.Fill(a.Alloc(100), 1)
				}
				if text != "mine" {
					t.Errorf("the text is now %q", text)
				}
			})
		})))
	}
	if stragglers.Wait(); m.Stats().InUse != 0 || m.Stats().Abandoned != 0 {
		t.Errorf("%+v", m.Stats())
	}
}

func TestABackingIsRefused(t *testing.T) {
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { httpmem.New(arena.Options{Backing: memyard.GoHeap{}}) })
}

func TestEachClientGetsItsOwnBytes(t *testing.T) {
	server := httptest.NewServer(httpmem.NewWithUnsafeReuse(arena.Options{}).Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := httpmem.FromContext(r.Context()).NewWriter()
		if _, err := body.ReadFrom(r.Body); err != nil {
			t.Error(err)
		}
		if body.Len()%2 == 0 {
			w.Header().Set("X-Echo", body.String())
		}
		_, _ = w.Write(body.Bytes())
	})))
	defer server.Close()
	var wg sync.WaitGroup
	for g := range 8 {
		wg.Go(func() {
			for i := range 50 {
				sent := strings.Repeat(fmt.Sprint(g), i+1)
				got, header, err := post(server, sent)
				if err != nil || got != sent || len(sent)%2 == 0 && header.Get("X-Echo") != sent {
					t.Errorf("sent %q, got %q and %v: %v", sent, got, header, err)
				}
			}
		})
	}
	wg.Wait()
}

func post(server *httptest.Server, body string) (string, http.Header, error) {
	response, err := server.Client().Post(server.URL, "text/plain", strings.NewReader(body))
	if err != nil {
		return "", nil, err
	}
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	return string(got), response.Header, err
}

func TestTheFilesOfAMultipartFormAreRemovedByWhoeverParsedIt(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
	files := func() int {
		entries, err := os.ReadDir(dir)
		if err != nil {
			t.Fatal(err)
		}
		return len(entries)
	}
	parse := func(r *http.Request) {
		if err := r.ParseMultipartForm(0); err != nil || files() != 1 {
			t.Fatalf("%d files: %v", files(), err)
		}
	}
	upload := func() *http.Request {
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(
			"--b\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\ncontents\r\n--b--\r\n"))
		r.Header.Set("Content-Type", "multipart/form-data; boundary=b")
		return r
	}
	h := new(httpmem.Middleware).Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if parse(r); r.Method == http.MethodPut {
			panic(http.ErrAbortHandler)
		}
	}))

	if h.ServeHTTP(httptest.NewRecorder(), upload()); files() != 0 {
		t.Fatal("a file is left that net/http does not know of")
	}
	r := upload()
	r.Method = http.MethodPut
	testkit.PanicsWith(t, http.ErrAbortHandler, func() { h.ServeHTTP(httptest.NewRecorder(), r) })
	if files() != 0 {
		t.Fatal("a file is left after a panic")
	}
	r = upload()
	parse(r)
	if h.ServeHTTP(httptest.NewRecorder(), r); files() != 1 {
		t.Error("a file of outer middleware was removed")
	}
}
