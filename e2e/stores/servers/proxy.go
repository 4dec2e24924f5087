//go:build e2e

package servers

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stateinspect/stateinspect/internal/must"
)

// Faults say how a [Proxy] misbehaves. Each fault strikes every so many requests; zero is never.
type Faults struct {
	Delay    time.Duration // added to every request
	Throttle int           // answer 503
	Drop     int           // close the connection without passing the request on
	Cut      int           // close it halfway through the reply to a GET
	// Hold, if set, sees each request first, and may keep it waiting.
	Hold func(*http.Request)
}

// Traffic is what has passed through a [Proxy].
type Traffic struct {
	Requests       []string // the method and the path of each
	Sent, Received int64    // bytes of request bodies and of reply bodies
	Faults         int
}

// Proxy stands before an HTTP server, counts its traffic and disturbs it.
type Proxy struct {
	Endpoint string

	mutex   sync.Mutex
	faults  Faults
	traffic Traffic
}

// StartProxy returns a proxy for an endpoint.
func StartProxy(tb testing.TB, endpoint string, faults Faults) *Proxy {
	tb.Helper()
	target, err := url.Parse(endpoint)
	must.Succeed(tb, err)
	p := &Proxy{faults: faults}
	forward := &httputil.ReverseProxy{
		// The Host header stays as the client signed it.
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host },
		Transport:     &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true},
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ModifyResponse: func(reply *http.Response) error {
			if next := reply.Header.Get("Location"); next != "" { // A GCS upload goes on at this address.
				_, path, _ := strings.Cut(strings.TrimPrefix(next, "http://"), "/")
				reply.Header.Set("Location", "http://"+reply.Request.Host+"/"+path)
			}
			p.count(func(t *Traffic) {
				if t.Sent += max(reply.Request.ContentLength, 0); reply.Request.Method != http.MethodHead {
					t.Received += max(reply.ContentLength, 0)
				}
			})
			return nil
		},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.serve(w, r, forward) }))
	tb.Cleanup(server.Close)
	p.Endpoint = server.URL + target.Path
	return p
}

// Reset sets new faults, and returns the traffic since the last call.
func (p *Proxy) Reset(faults Faults) (traffic Traffic) {
	p.count(func(t *Traffic) { traffic, *t, p.faults = *t, Traffic{}, faults })
	return traffic
}

func (p *Proxy) count(update func(*Traffic)) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	update(&p.traffic)
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request, forward http.Handler) {
	var faults Faults
	var number int
	p.count(func(t *Traffic) {
		t.Requests = append(t.Requests, r.Method+" "+r.URL.Path)
		faults, number = p.faults, len(t.Requests)
	})
	strikes := func(every int) bool {
		due := every > 0 && number%every == 0
		if due {
			p.count(func(t *Traffic) { t.Faults++ })
		}
		return due
	}
	if time.Sleep(faults.Delay); faults.Hold != nil {
		faults.Hold(r)
	}
	switch {
	case strikes(faults.Throttle):
		_, _ = io.Copy(io.Discard, r.Body)
		http.Error(w, "<Error><Code>SlowDown</Code></Error>", http.StatusServiceUnavailable)
	case strikes(faults.Drop):
		panic(http.ErrAbortHandler)
	case r.Method == http.MethodGet && strikes(faults.Cut):
		forward.ServeHTTP(cutWriter{w}, r)
	default:
		forward.ServeHTTP(w, r)
	}
}

// cutWriter passes on half of the first write, and then closes the connection.
type cutWriter struct{ http.ResponseWriter }

func (w cutWriter) Write(p []byte) (int, error) {
	_, _ = w.ResponseWriter.Write(p[:len(p)/2])
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	panic(http.ErrAbortHandler)
}
