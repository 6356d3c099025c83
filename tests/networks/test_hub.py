"""Downloads from a stand-in for the hub, on loopback."""

import hashlib
import os
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from whatwhere.networks.hub import REVISIONS

pytestmark = pytest.mark.slow

SMALL = "facebook/dinov2-small"
FETCH = """
import sys, time
time.sleep = lambda seconds: None
from whatwhere.networks.hub import HubError, fetch
try:
    print("fetched", fetch(sys.argv[1]).name)
except HubError as error:
    print(error)
"""


def reason(port, tmp_path, scheme="http", before="", **settings):
    own = {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith("HF_") or name.upper().endswith("_PROXY"))
    }
    own |= {"HF_ENDPOINT": f"{scheme}://127.0.0.1:{port}", "HF_HOME": str(tmp_path)}
    # With no proxy variable at all, the system's own settings would apply.
    own |= {"NO_PROXY": "nowhere.invalid"} | settings
    command = [sys.executable, "-c", before + FETCH, SMALL]
    return subprocess.run(command, env=own, capture_output=True, text=True, check=True).stdout


@contextmanager
def serving(handler, certificate=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if certificate:
            (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def closed():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


def answering(status, asked):
    class Answering(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(status)

        do_GET = do_CONNECT = do_HEAD

    return Answering


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("X-Repo-Commit", REVISIONS[SMALL])
        self.send_header("ETag", hashlib.sha256(self.path.encode()).hexdigest())
        self.send_header("Content-Length", "2")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"{}")


class HubBehindSocks(Hub):
    """It answers SOCKS 5's greeting and request, and is then the hub itself."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        self.rfile.read(10)
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        super().handle()


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (200, "login page"),
        (401, "refused"),
        (403, "refused"),
        (407, "name and password"),
        (429, "limiting requests"),
        (503, "out of order"),
    ],
)
def test_each_kind_of_answer_has_its_own_remedy(status, words, tmp_path):
    with serving(answering(status, asked := [])) as port:
        assert words in reason(port, tmp_path)
    assert any(REVISIONS[SMALL] in path for path in asked)


def test_no_answer_is_called_offline(tmp_path, closed):
    assert "offline" in reason(closed, tmp_path)
    assert "HF_HUB_OFFLINE is set" in reason(closed, tmp_path, HF_HUB_OFFLINE="1")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_an_untrusted_certificate_is_named_and_the_remedy_works(tmp_path):
    files = certificate, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=a -addext"
    command += " subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-out", certificate, "-keyout", key], check=True)
    with serving(Hub, files) as port:
        assert "is not trusted" in reason(port, tmp_path, "https")
        trust = {"SSL_CERT_FILE": certificate, "REQUESTS_CA_BUNDLE": certificate}
        assert "fetched" in reason(port, tmp_path, "https", **trust)


@pytest.mark.parametrize(("status", "words"), [(407, "name and password"), (403, "gave no way")])
def test_a_proxy_that_refuses_is_named_without_its_password(tmp_path, closed, status, words):
    with serving(answering(status, [])) as port:
        said = reason(closed, tmp_path, "https", HTTPS_PROXY=f"http://me:secret@127.0.0.1:{port}")
    assert words in said and "secret" not in said and "offline" not in said


@pytest.mark.parametrize(
    ("scheme", "words"),
    [("http", "the proxy 127.0.0.1:"), ("socks5", "SOCKS proxy"), ("socks", "as socks5://")],
)
def test_a_proxy_that_is_not_there_or_of_another_kind_is_named(tmp_path, closed, scheme, words):
    said = reason(closed, tmp_path, "https", ALL_PROXY=f"{scheme}://me:secret@127.0.0.1:{closed}")
    assert words in said and "secret" not in said and "offline" not in said


def test_a_socks_proxy_is_used(tmp_path, closed):
    with serving(HubBehindSocks) as port:
        assert "fetched" in reason(closed, tmp_path, ALL_PROXY=f"socks5://127.0.0.1:{port}")


@pytest.mark.parametrize(
    "failure",
    ["OSError(errno.ENOSPC, 'full')", "RuntimeError('I/O: No space left on device (os error 28)')"],
)
def test_a_full_disk_is_named(tmp_path, failure):
    full = f"""
import errno, huggingface_hub.file_download
def write(*_, **__): raise {failure}
huggingface_hub.file_download.http_get = write"""
    with serving(Hub) as port:
        assert f"{tmp_path / 'hub'} is full" in reason(port, tmp_path, before=full)


def test_telemetry_is_off_before_the_runtime_is_imported():
    watch = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
class Watch:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
            os._exit(0)
sys.meta_path.insert(0, Watch())
import whatwhere.networks.dinov2, whatwhere.segmenters.sam2
"""
    assert subprocess.check_output([sys.executable, "-c", watch], text=True).split() == ["1"]
