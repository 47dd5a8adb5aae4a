"""Checks krpc-probe-server's status pages with promtool and in Chromium. Its path is the first argument."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
import urllib.request
from html.parser import HTMLParser

import krpc_wire as wire
from probe_client import Connection, call

SERVER = sys.argv.pop(1)
PATIENCE = 120
CHROMIUM = os.environ.get("KRPC_CHROMIUM", "chromium")

USER = b"<img src=x onerror=\"document.title='run'\">&amp;\xff</td>"
USER_SHOWN = USER.decode(errors="backslashreplace")
METHOD = b"<script>document.title='run'</script>"
ERROR = b'</table><h2>"forged"\n\xc0\xbcb>'


class Document(HTMLParser):
    """The tags, the links, and the text of each section's cells, in the tree that a browser has built."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.links, self.cells, self.title = set(), [], {}, ""
        self.section = self.tag = None
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.tag = tag
        if tag == "section":
            self.section = self.cells.setdefault(dict(attrs)["id"], [])
        elif tag == "a":
            self.links.append(dict(attrs)["href"])

    def handle_endtag(self, tag):
        self.tag = None

    def handle_data(self, data):
        if self.tag == "td":
            self.section.append(data)
        elif self.tag == "title":
            self.title = data


def open_in_chromium(url):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [
            *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"),
            *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--user-data-dir={profile}",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),  # Its sandbox does not work for root.
        ]
        command = [CHROMIUM, *flags, "--dump-dom", url]
        return Document(subprocess.run(command, capture_output=True, timeout=PATIENCE, check=True).stdout.decode())


class PagesTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        process, port = cls.enterClassContext(wire.probe_server([SERVER, "--status_port=0"]))
        cls.status_port = int(process.stdout.readline().removeprefix("STATUS_PORT "))
        cls.url = f"http://127.0.0.1:{cls.status_port}/"
        stream = cls.enterClassContext(wire.connect(port, PATIENCE))
        Connection(stream, user=USER)
        stream.sendall(call(0, b"Sleep", wire.field(1, 600_000)))
        for method, body in (b"Sleep", wire.field(1, 100)), (b"Fail", wire.field(1, ERROR)), (METHOD, b""):
            stream.sendall(call(1, method, body))
            wire.read_response(stream)

    def get(self, path):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.url + path, timeout=PATIENCE) as page:
            return page.read().decode()

    def test_promtool_accepts_the_metrics(self):
        def check(text):
            command = ["promtool", "check", "metrics"]
            result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=PATIENCE, check=False)
            return result.returncode, result.stdout + result.stderr

        metrics = self.get("metrics")
        self.assertEqual(check(metrics), (0, ""))
        self.assertNotEqual(check(metrics.replace("calls_total", "calls"))[0], 0)
        for line in [
            'krpc_server_calls_total{method="Sleep",service="krpc.probe.Probe"} 1',
            'krpc_server_calls_in_flight{method="Sleep",service="krpc.probe.Probe"} 1',
            'krpc_server_handler_seconds_bucket{method="Sleep",service="krpc.probe.Probe",le="0.05"} 0',
            'krpc_server_errors_total{kind="application",method="Fail",service="krpc.probe.Probe"} 1',
            'krpc_server_errors_total{kind="no_such_method",method="(other)",service="(other)"} 1',
        ]:
            self.assertIn(line, metrics.splitlines())
        self.assertNotIn("script", metrics)

    def test_rpcz_as_json(self):
        rpcz = json.loads(self.get("rpcz?format=json"))
        self.assertEqual([row["method"] for row in rpcz["methods"]], ["Fail", "Sleep", "(other)"])
        self.assertEqual(rpcz["methods"][0]["errors"], [{"count": 1, "kind": "application"}])
        self.assertEqual([(row["user"], row["calls"]) for row in rpcz["connections"]], [(USER_SHOWN, 3)])
        self.assertEqual([row["trace"][0]["text"] for row in rpcz["calls_in_flight"]], ["sleeping for 600000 ms"])
        (slow,) = (row for row in rpcz["slow_calls"] if row["method"] == "Sleep")
        self.assertEqual([line["text"] for line in slow["trace"]], ["sleeping for 100 ms", "awake"])
        self.assertGreaterEqual(slow["handler_time"], 0.1)

    def test_rpcz_shows_the_messages_of_an_open_stream(self):
        process, port = self.enterContext(wire.probe_server([SERVER, "--status_port=0"]))
        self.url = f"http://127.0.0.1:{int(process.stdout.readline().removeprefix('STATUS_PORT '))}/"
        stream = self.enterContext(wire.connect(port, PATIENCE))
        Connection(stream)
        names = wire.field(1, b"krpc.probe.Streams") + wire.field(2, b"Mirror")
        stream.sendall(wire.frame(wire.field(3, 0) + wire.field(6, names) + wire.field(1010, 3), b""))
        wire.read_response(stream)
        for _ in range(2):
            stream.sendall(wire.frame(wire.field(3, 0) + wire.field(1011, 0), bytes(5)))  # An empty message.
            wire.read_response(stream)
        (row,) = json.loads(self.get("rpcz?format=json"))["calls_in_flight"]
        self.assertEqual([row[key] for key in ("method", "messages_read", "messages_written")], ["Mirror", 2, 2])

    def test_what_peers_send_stays_text_in_a_browser(self):
        page = open_in_chromium(self.url + "rpcz")
        self.assertEqual(page.title, "rpcz - krpc-probe-server")
        self.assertEqual(page.tags & {"img", "script", "b"}, set())
        self.assertEqual(list(page.cells), ["methods", "calls_in_flight", "slow_calls", "connections"])
        for section in "calls_in_flight", "slow_calls", "connections":
            self.assertIn(USER_SHOWN, page.cells[section])
        self.assertIn("awake", page.cells["slow_calls"])
        methods = "\n".join(page.cells["methods"])
        self.assertIn(METHOD.decode(), methods)
        self.assertIn(ERROR.decode(errors="backslashreplace"), methods)

    def test_the_links_of_the_index_work(self):
        links = set(open_in_chromium(self.url).links)
        self.assertEqual(links, {"./", "metrics", "rpcz"})
        for link in links:
            self.assertIn("krpc", self.get(link.removeprefix("./")))

    def test_a_status_port_in_use_is_named(self):
        command = [SERVER, f"--status_port={self.status_port}"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertRegex(result.stderr, f"--status_port: .*{self.status_port}: Address already in use")


if __name__ == "__main__":
    unittest.main()
