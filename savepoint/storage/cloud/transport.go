package cloud

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/stateinspect/stateinspect/savepoint/storage/internal/remote"
)

const idleConnections = 128

func newTransport() *http.Transport {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	tuneTransport(transport)
	return transport
}

func tuneTransport(t *http.Transport) {
	t.DialContext = remote.Dial
	t.MaxIdleConns, t.MaxIdleConnsPerHost = idleConnections, idleConnections
	t.DisableCompression = true
	// HTTP/2 would squeeze the parallel requests through one connection.
	t.Protocols = new(http.Protocols)
	t.Protocols.SetHTTP1(true)
	if t.TLSClientConfig != nil {
		t.TLSClientConfig.NextProtos = nil
	}
}

// endpointURL checks an endpoint. As in Flink's configuration, a bare host means HTTPS.
func endpointURL(endpoint string) (string, error) {
	if endpoint == "" {
		return "", nil
	}
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", &remote.Error{Problem: "the endpoint is not valid", Remedy: "write it as https://HOST:PORT, with no credentials in it"}
	}
	return strings.TrimSuffix(u.String(), "/"), nil
}
