"""Keyboard, themes, a narrow viewport, and long lists."""

import re

from playwright.sync_api import expect

from actions import VIEWS, click_button, find_rows, open_view


def test_grant_works_by_keyboard_and_focus_survives_an_update(gateway, page):
    second, first = gateway.submit_message(), gateway.submit_message()
    page.keyboard.press("2")
    expect(page.locator("h1")).to_have_text("Pending")
    expect(find_rows(page)).to_contain_text([first, second])
    page.keyboard.type("jj")
    gateway.submit_message()
    expect(find_rows(page)).to_have_count(3)
    page.keyboard.type("xa")
    page.keyboard.press("Enter")
    expect(page.get_by_role("radio", name="verified")).to_be_focused()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".toast")).to_contain_text("Granted")
    assert gateway.get_levels() == {second: "trusted"}

    page.keyboard.type(f"/{first[:8]}")
    expect(find_rows(page)).to_have_count(1)
    page.keyboard.press("Tab")
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog", name="Peer")).to_contain_text(first)
    page.keyboard.press("Escape")
    expect(find_rows(page).get_by_role("button")).to_be_focused()
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keyboard")).to_be_visible()


def test_the_theme_follows_the_system_until_it_is_switched(page):
    def is_dark():
        return (
            int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 99
        )

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    click_button(page, "Switch between light and dark")
    page.reload()
    assert not is_dark()


def test_no_view_overflows_a_narrow_viewport(gateway, page):
    gateway.run_command("mode", "dry-run")
    gateway.submit_message(
        gateway.grant_new_peer("--label", "W" * 64, "--for", "1d"), "W" * 300, thread_id="W" * 300
    )
    gateway.submit_message(type="W" * 60)
    gateway.run_command("invite", "create", "--level", "verified")
    page.set_viewport_size({"width": 360, "height": 740})
    find_overflowing = """[...document.querySelectorAll("body *")]
        .filter((node) => node.getBoundingClientRect().right > innerWidth)
        .map((node) => node.outerHTML.slice(0, 80))"""
    for view in VIEWS:
        open_view(page, view)
        expect(page.locator("[data-row]").first).to_be_visible()
        assert page.evaluate(find_overflowing) == [], view
    open_view(page, "Pending")
    page.get_by_label("Select all shown").check()
    count = page.locator(".selection strong")
    assert page.evaluate(find_overflowing) == []
    assert count.evaluate("(node) => node.scrollWidth <= node.clientWidth")


def test_a_hundred_thousand_peers_are_paginated(gateway, page):
    peers = "\n".join(f"{number:032x}" for number in range(1, 100_001))
    gateway.run_command("trust", "grant", "--file", "-", "--level", "verified", stdin=peers)
    gateway.run_command("trust", "set", f"{77_777:032x}", "--label", "Needle")
    gateway.add_pending_peers(f"f{number:031x}" for number in range(1000))
    sizes = []
    page.on("response", lambda response: sizes.append(int(response.headers["content-length"])))

    for view, expected_range in [("Pending", "51–100"), ("Audit", "51–100"), ("Peers", "51–100 of 100,000")]:
        open_view(page, view)
        first_page = find_rows(page).all_inner_texts()
        click_button(page, "Next")
        expect(page.locator(".pager")).to_contain_text(expected_range)
        assert len(set(first_page + find_rows(page).all_inner_texts())) == 100
    page.get_by_role("searchbox").fill("needle")
    expect(find_rows(page)).to_have_text([re.compile(f"{77_777:032x}")])
    assert max(sizes) < 64 * 1024
