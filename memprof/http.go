package memprof

import (
	"net/http"
	"strconv"
	"time"
)

// Handler serves [WriteProfile], or [WriteText] if the query has debug=1. With
// seconds=N it waits that long and serves what has changed meanwhile. Mount it where
// only operators can reach it, as with net/http/pprof:
//
//	mux.Handle("/debug/pprof/offheap", memprof.Handler())
func Handler() http.Handler { return http.HandlerFunc(serve) }

// Writes fail only if the client has gone, so their errors are dropped.
func serve(w http.ResponseWriter, r *http.Request) {
	// Allocators' names are users' text, and must not be taken for HTML.
	w.Header().Set("X-Content-Type-Options", "nosniff")
	query := r.URL.Query()
	asText, seconds := query.Get("debug") != "" && query.Get("debug") != "0", query.Get("seconds")
	switch {
	case asText && seconds != "":
		refuse(w, http.StatusBadRequest, "seconds and debug cannot be used together")
	case asText:
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_ = WriteText(w)
	case seconds != "":
		serveDelta(w, r, seconds)
	default:
		markAsFile(w, "offheap")
		_ = WriteProfile(w)
	}
}

func serveDelta(w http.ResponseWriter, r *http.Request, seconds string) {
	n, err := strconv.ParseInt(seconds, 10, 32)
	if err != nil || n <= 0 {
		refuse(w, http.StatusBadRequest, "seconds must be a positive whole number")
		return
	}
	wait := time.Duration(n) * time.Second
	if server, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok && server.WriteTimeout > 0 {
		// A writer that cannot move its deadline keeps the server's.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(wait + server.WriteTimeout))
	}
	before := collect()
	select {
	case <-r.Context().Done():
		refuse(w, http.StatusRequestTimeout, r.Context().Err().Error())
		return
	case <-time.After(wait):
	}
	delta, err := difference(before, collect())
	if err != nil {
		refuse(w, http.StatusInternalServerError, err.Error())
		return
	}
	markAsFile(w, "offheap-delta")
	_ = delta.Write(w)
}

func markAsFile(w http.ResponseWriter, name string) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
}

func refuse(w http.ResponseWriter, status int, why string) {
	w.Header().Set("X-Go-Pprof", "1") // makes go tool pprof show the text
	http.Error(w, why, status)
}
