"""Login, cross-origin protection and escaping of peer text, in a real browser."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from actions import VIEWS, click_button, find_rows, open_view

MARKUP = "<b id=x>hi</b><img src=x onerror=alert(1)>"
SIGN_IN_HEADING = "Sign in from your terminal"


@pytest.fixture
def other_site():
    """An empty page on another port of the same host. It records its requests in `received_headers`."""

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            server.received_headers.append(str(self.headers))
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.received_headers = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_login_link_is_single_use_and_sign_out_ends_the_login(gateway, blank_page):
    link = gateway.read_login_link()
    origin = link.split("#")[0]
    blank_page.goto(origin)
    expect(blank_page.locator("h1")).to_have_text(SIGN_IN_HEADING)
    blank_page.goto(link)
    expect(blank_page.locator("h1")).to_have_text("Overview")
    assert blank_page.url == origin
    blank_page.reload()
    click_button(blank_page, "Sign out")
    expect(blank_page.locator("h1")).to_have_text(SIGN_IN_HEADING)
    blank_page.goto(link)
    expect(blank_page.locator("main")).to_contain_text("This link has been used")
    blank_page.goto(gateway.read_login_link())
    expect(blank_page.locator("h1")).to_have_text("Overview")


def test_another_origin_cannot_call_or_frame_the_console_or_receive_the_key(gateway, page, other_site):
    key, site = page.evaluate("localStorage['doorkeep.key']"), page.context.new_page()
    site.goto(f"http://127.0.0.1:{other_site.server_port}/")
    attempt = """async ([console, key]) => {
        const [url, body] = [console + "api/trust/SetMode", '{"mode": "off"}'];
        const headers = {"content-type": "application/json", authorization: `Bearer ${key}`};
        await Promise.allSettled([
            fetch(url, {method: "POST", body, mode: "no-cors", credentials: "include"}),
            fetch(url, {method: "POST", body, headers}),
        ]);
        const frame = Object.assign(document.createElement("iframe"), {src: console});
        await new Promise((loaded) => { frame.onload = loaded; document.body.append(frame) });
    }"""
    site.evaluate(attempt, [page.url, key])
    assert gateway.run_command("mode") == {"mode": "enforce"}
    assert site.frames[1].url.startswith("chrome-error:")
    assert other_site.received_headers and key not in "".join(other_site.received_headers)


def test_dns_rebinding_is_refused(gateway, blank_page):
    assert blank_page.goto(gateway.read_login_link().replace("127.0.0.1", "rebound.test")).status == 403


def test_peer_text_is_not_parsed_as_markup(gateway, page):
    peer = gateway.grant_new_peer("--label", MARKUP, "--reason", f"{MARKUP}\u202egnp.exe")
    gateway.submit_message(peer, MARKUP, thread_id=MARKUP)
    unknown_peer = gateway.submit_message(type=MARKUP, message_id=MARKUP)
    for view in VIEWS:
        open_view(page, view)
        if view not in ("Invites", "Mode"):
            expect(page.locator("main")).to_contain_text(MARKUP[:14])
        expect(page.locator("main b, main img")).to_have_count(0)
    expect(find_rows(page)).to_contain_text("\\u{202e}gnp.exe")
    open_view(page, "Overview")
    find_rows(page, unknown_peer).click()
    expect(page.locator("dialog")).to_contain_text(MARKUP)
    expect(page.locator("#x")).to_have_count(0)


def test_the_browser_refuses_markup_even_from_the_pages_own_code(gateway, blank_page):
    blank_page.goto(gateway.read_login_link())
    refusal = blank_page.evaluate(
        "() => { try { document.body.innerHTML = '<b>' } catch (e) { return e.name } }"
    )
    assert refusal == "TypeError"
