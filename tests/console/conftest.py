"""Fixtures: a real Doorkeep in a temporary home, its console, and Chromium signed in to it."""

import json
import os
import random
import secrets
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

BINARIES = Path(__file__).parents[2] / "target/debug"
TIMEOUT_MS = 30_000
SETTINGS = """
name = "echo"
relay.listen = "{host}:7400"
ingress.listen = "{host}:7401"
trust.listen = "{host}:7402"
session.listen = "{host}:7403"
"""

expect.set_options(timeout=TIMEOUT_MS)


class Gateway:
    def __init__(self, home):
        # A loopback address of its own, so that it never races another for a port.
        self.host = "127." + ".".join(str(random.randrange(1, 255)) for _ in range(3))
        self.home = Path(home)
        self.env = {**os.environ, "DOORKEEP_HOME": home}
        (self.home / "doorkeep.toml").write_text(SETTINGS.format(host=self.host))

    @contextmanager
    def spawn_command(self, *args, **env):
        command = [BINARIES / "doorkeep", "--json", *args]
        with subprocess.Popen(command, env=self.env | env, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.terminate()

    def start_services(self, processes, **env):
        self.services = processes.enter_context(self.spawn_command("up", **env))
        self.services.stdout.readline()

    def stop_services(self):
        self.services.terminate()
        self.services.wait()

    def kill_sessions(self):
        """Waits for each supervisor too, since it writes an exit record into the home."""
        tmux = ["tmux", "-S", self.home / "session/tmux.sock"]
        list_panes = [*tmux, "list-panes", "-a", "-F", "#{pane_pid}"]
        pids = subprocess.run(list_panes, check=False, capture_output=True, text=True).stdout.split()
        subprocess.run([*tmux, "kill-server"], check=False, capture_output=True)
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        # A zombie process has no `exe` link.
        while any(os.path.exists(f"/proc/{pid}/exe") for pid in pids):
            assert time.monotonic() < deadline, f"supervisors {pids} are still running"
            time.sleep(0.01)

    def read_login_link(self):
        return json.loads(self.console.stdout.readline())["url"]

    def run_command(self, *args, stdin=None):
        command = [BINARIES / "doorkeep", "--json", *args]
        return json.loads(subprocess.check_output(command, env=self.env, text=True, input=stdin))

    def call_rpc(self, port, method, request):
        bearer = f"authorization: Bearer {self.run_command('token', 'operator')['token']}"
        command = ["grpcurl", "-plaintext", "-H", bearer, "-d", "@", f"{self.host}:{port}", method]
        return json.loads(subprocess.check_output(command, input=json.dumps(request), text=True))

    def submit_message(self, sender=None, text="hello", **fields):
        """Submits a plaintext message to ingress, and returns its sender."""
        message = {"from": sender or secrets.token_hex(16), "text": text, **fields}
        self.call_rpc(7401, "doorkeep.ingress.v1.IngressService/Submit", {"plaintext": message})
        return message["from"]

    def add_pending_peers(self, senders):
        requests = [
            {"sender": sender, "operation": "message", "route": "ROUTE_PLAINTEXT"} for sender in senders
        ]
        self.call_rpc(7402, "doorkeep.trust.v1.TrustService/Judge", {"asks": requests})

    def grant_new_peer(self, *options, level="verified"):
        peer = secrets.token_hex(16)
        self.run_command("trust", "grant", peer, "--level", level, *options)
        return peer

    def get_levels(self):
        return {profile["fingerprint"]: profile["level"] for profile in self.run_command("trust", "list")}


@pytest.fixture
def processes():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def gateway_factory(processes):
    def start_gateway(relay=None):
        gateway = Gateway(processes.enter_context(tempfile.TemporaryDirectory(prefix="dk")))
        if relay:
            with (gateway.home / "doorkeep.toml").open("a") as settings:
                settings.write(f'relay.url = "ws://{relay.host}:7400/v1/connect"\n')
        processes.callback(gateway.kill_sessions)
        gateway.start_services(processes)
        return gateway

    return start_gateway


@pytest.fixture
def gateway(gateway_factory, processes):
    gateway = gateway_factory()
    gateway.console = processes.enter_context(gateway.spawn_command("console"))
    return gateway


@pytest.fixture(scope="session")
def browser():
    # rebound.test resolves to loopback, as after DNS rebinding. No other name resolves.
    resolver_rules = "--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[resolver_rules])


@pytest.fixture
def blank_page(browser):
    """A page in a browser that is not signed in."""
    with browser.new_context(reduced_motion="reduce") as context:
        context.set_default_timeout(TIMEOUT_MS)
        yield context.new_page()


@pytest.fixture
def page(gateway, blank_page):
    """The console, signed in. Fails the test on a script error, a CSP violation or a cross-origin request."""
    link, errors = gateway.read_login_link(), []
    origin = link.split("#")[0]
    blank_page.on("pageerror", lambda error: errors.append(error))
    blank_page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
    blank_page.on("request", lambda request: request.url.startswith(origin) or errors.append(request.url))
    blank_page.goto(link)
    expect(blank_page.locator("h1")).to_have_text("Overview")
    yield blank_page
    assert errors == []
