"""Downloads from a stand-in for the hub, on loopback."""

import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from whatwhere.networks.hub import REVISIONS

pytestmark = pytest.mark.slow

SMALL = "facebook/dinov2-small"
FETCH = """
import sys, time
time.sleep = lambda seconds: None
from whatwhere.networks.hub import HubError, fetch
try:
    fetch(sys.argv[1])
except HubError as error:
    print(error)
"""


def reason(port, tmp_path):
    own = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    own |= {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HOME": str(tmp_path), "NO_PROXY": "*"}
    command = [sys.executable, "-c", FETCH, SMALL]
    return subprocess.run(command, env=own, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("status", "words"),
    [(401, "refused"), (403, "refused"), (429, "limiting requests"), (503, "out of order")],
)
def test_each_kind_of_answer_has_its_own_remedy(status, words, tmp_path):
    asked = []

    class Refusing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(status)

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert words in reason(server.server_port, tmp_path)
        server.shutdown()
    assert any(REVISIONS[SMALL] in path for path in asked)


def test_no_answer_is_called_offline(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "offline" in reason(closed.getsockname()[1], tmp_path)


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
