"""Each view and action, checked against the output of the command line."""

import re
import socket

from playwright.sync_api import expect

from actions import click_button, confirm_dialog, find_rows, open_view, select_peers


def test_each_view_has_an_empty_state_with_a_hint(page):
    expect(page.locator(".tiles")).to_contain_text(re.compile("Enforce.*Connected"))
    for view, hint in {
        "Overview": "doorkeep peer send",
        "Pending": "grant, dismiss or block",
        "Peers": "send an invite",
        "Invites": "Create one",
        "Sessions": "doorkeep session start",
        "Mode": "refuses no peers",
        "Audit": "Nothing has been changed",
    }.items():
        open_view(page, view)
        expect(page.locator(".empty")).to_contain_text(hint)


def test_feed_and_chart_update_and_the_message_panel_matches_why(gateway, page):
    gateway.submit_message(gateway.grant_new_peer("--label", "Build farm"), message_id="same")
    unknown_peer = gateway.submit_message(message_id="same")
    expect(find_rows(page)).to_contain_text([unknown_peer, "Build farm"])
    expect(page.locator("figcaption strong")).to_have_text(["1", "0", "1"])
    expect(page.locator(".chart rect[data-name=refused]")).to_have_count(1)

    click_button(page, "Pause feed")
    gateway.submit_message()
    expect(page.locator("figcaption strong")).to_have_text(["1", "0", "2"])
    expect(find_rows(page)).to_have_count(2)

    find_rows(page, unknown_peer).click()
    why = gateway.run_command("why", "same", "--from", unknown_peer)
    for expected in [why["summary"], why["grant"], *why["events"], why["remedy"], why["trace_id"]]:
        expect(page.locator("dialog")).to_contain_text(expected, ignore_case=True)
    click_button(page, "Grant…")
    confirm_dialog(page, "Grant", "Granted verified to 1 peer")
    assert gateway.get_levels()[unknown_peer] == "verified"
    click_button(page, "Close")
    click_button(page, "Allowed")
    expect(find_rows(page)).to_have_text([re.compile("Build farm")])


def test_outage_alert_clears_and_a_traced_message_has_a_link(gateway, page, processes):
    gateway.stop_services()
    expect(page.get_by_role("alert").first).to_contain_text("doorkeep up")
    # A port that refuses connections is enough: the gateway still marks messages as traced.
    collector = processes.enter_context(socket.socket())
    collector.bind((gateway.host, 0))
    _, port = collector.getsockname()
    gateway.start_services(processes, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"http://{gateway.host}:{port}")
    expect(page.get_by_role("alert")).to_have_count(0)
    find_rows(page, gateway.submit_message(message_id="traced")).click()
    trace = f"http://127.0.0.1:16686/trace/{gateway.run_command('why', 'traced')['trace_id']}"
    expect(page.get_by_role("link", name="Open the trace")).to_have_attribute("href", trace)


def test_delivery_is_paused_and_resumed(gateway, page):
    for label, outcome, paused in [("Pause", "is paused", True), ("Resume", "is resumed", False)]:
        click_button(page, f"{label} delivery")
        expect(page.locator(".toast")).to_contain_text(outcome)
        assert gateway.run_command("status")["inbox"]["paused"] == paused


def test_pending_peers_are_granted_dismissed_or_blocked(gateway, page):
    first, second, dismissed, blocked, undecided = (gateway.submit_message(type="spawn") for _ in range(5))
    open_view(page, "Pending")
    select_peers(page, first, second)
    click_button(page, "Grant…")
    expect(page.locator(".peer-list li")).to_have_text([first, second])
    # The requested operation must not change the default level.
    expect(page.get_by_role("radio", name="verified")).to_be_checked()
    page.get_by_role("radio", name="trusted").check()
    confirm_dialog(page, "Grant", "Granted trusted to 2 peers")
    select_peers(page, dismissed)
    click_button(page, "Dismiss")
    expect(find_rows(page)).to_have_count(2)
    select_peers(page, blocked)
    click_button(page, "Block…")
    confirm_dialog(page, "Block", "Blocked 1 peer")

    assert gateway.get_levels() == {first: "trusted", second: "trusted", blocked: "untrusted"}
    gateway.submit_message(blocked)
    assert [peer["fingerprint"] for peer in gateway.run_command("trust", "pending")] == [undecided]


def test_grant_does_not_undo_a_concurrent_block(gateway, page):
    peer = gateway.submit_message()
    open_view(page, "Pending")
    select_peers(page, peer)
    click_button(page, "Grant…")
    gateway.run_command("trust", "block", peer)
    click_button(page.locator("dialog"), "Grant")
    expect(page.locator("dialog").get_by_role("alert")).to_be_visible()
    assert gateway.get_levels() == {peer: "untrusted"}


def test_a_peer_is_added_found_changed_and_revoked_and_all_is_audited(gateway, page):
    peer, other = "ab" * 16, gateway.grant_new_peer()
    open_view(page, "Peers")
    click_button(page, "Grant a peer")
    page.get_by_label("Fingerprint or public key").fill(peer[1:])
    page.keyboard.press("Enter")
    expect(page.locator("dialog").get_by_role("alert")).to_contain_text("hex digits")
    page.get_by_label("Fingerprint or public key").fill(peer)
    page.get_by_role("radio", name="trusted").check()
    page.get_by_label("Duration").select_option("7 days")
    page.get_by_label("Label", exact=True).fill("Docs agent")
    confirm_dialog(page, "Grant", "Granted trusted")
    page.get_by_role("searchbox").fill("docs")
    expect(find_rows(page)).to_have_text([re.compile("Docs agent.*in 7 days")])

    def get_expiry():
        return next(
            row["expires_at"] for row in gateway.run_command("trust", "list") if row["label"] == "Docs agent"
        )

    before = get_expiry()
    find_rows(page).click()
    click_button(page, "Change grant…")
    page.get_by_role("radio", name="verified").check()
    expect(page.locator("dialog.modal")).to_contain_text("This lowers 1 peer")
    confirm_dialog(page, "Grant", "Granted verified")
    assert get_expiry() == before
    click_button(page, "Revoke…")
    page.get_by_label("Reason").fill("The work is done")
    confirm_dialog(page, "Revoke", "Revoked 1 peer")
    assert gateway.get_levels() == {peer: "untrusted", other: "verified"}

    click_button(page, "Close")
    open_view(page, "Audit")
    expect(find_rows(page)).to_contain_text(["The work is done", peer, peer, other])
    page.get_by_role("searchbox").fill("Docs agent")
    expect(find_rows(page)).to_have_count(3)


def test_invites_are_created_accepted_and_revoked(gateway, gateway_factory, page):
    guest, host = gateway_factory(relay=gateway), gateway_factory(relay=gateway)
    open_view(page, "Invites")
    click_button(page, "Create an invite")
    page.get_by_label("Uses").fill("2")
    confirm_dialog(page, "Create", "open")
    guest.run_command("invite", "accept", page.locator(".copyable code").inner_text(), "--level", "verified")
    click_button(page, "Close")
    expect(find_rows(page)).to_contain_text("1 of 2")
    click_button(page, "Revoke…")
    confirm_dialog(page, "Revoke", "revoked")
    assert gateway.run_command("invite", "list")[0]["state"] == "revoked"

    click_button(page, "Accept an invite")
    page.get_by_label("Code").fill(host.run_command("invite", "create", "--level", "verified")["code"])
    page.get_by_role("radio", name="trusted").check()
    confirm_dialog(page, "Accept", "Accepted")
    expect(find_rows(page, "paired")).to_be_visible()
    fingerprints = [other.run_command("id")["fingerprint"] for other in (guest, host)]
    assert gateway.get_levels() == dict(zip(fingerprints, ["verified", "trusted"]))


def test_the_rollout_goes_from_dry_run_to_enforce(gateway, page):
    open_view(page, "Mode")
    page.get_by_role("button", name=re.compile("^Dry-run")).click()
    confirm_dialog(page, "Switch", "The mode is dry-run")
    granted, refused = gateway.submit_message(), gateway.submit_message(type="task-request")
    page.reload()
    expect(find_rows(page, refused)).to_contain_text("trusted")
    select_peers(page, granted)
    click_button(page, "Grant…")
    confirm_dialog(page, "Grant", "Granted")
    expect(find_rows(page)).to_have_count(1)
    page.get_by_role("button", name=re.compile("^Enforce")).click()
    expect(page.locator("dialog")).to_contain_text("refuses the 1 peer")
    confirm_dialog(page, "Switch", "It now refuses 1 peer")
    assert gateway.run_command("mode") == {"mode": "enforce"}


def test_a_session_shows_its_screen_and_a_refusal_before_the_refresh(gateway, page):
    gateway.run_command("session", "start", "Ops", "--profile", "echo", "--slack-channel", "C1")
    peer = gateway.submit_message(gateway.grant_new_peer(), "a line for the screen")
    open_view(page, "Sessions")
    refresh = page.get_by_role("button", name="Refresh", exact=True)

    page.get_by_role("button", name="Ops").click()
    expect(page.locator(".refresh-controls")).to_contain_text("slack_respawner_unwired")
    expect(refresh).to_be_disabled()
    click_button(page, "Stop…")
    confirm_dialog(page, "Stop", "echo-ops is stopped")

    page.get_by_role("searchbox").fill(peer)
    expect(page.locator(".sessions li")).to_have_count(1)
    page.locator(".sessions button").click()
    expect(page.get_by_role("region", name="Screen")).to_contain_text("a line for the screen")
    expect(page.locator(".description-list")).to_contain_text(peer)
    ops, before = gateway.run_command("session", "list")
    page.get_by_label("New conversation").check()
    refresh.click()
    expect(page.locator(".toast")).to_contain_text("is refreshed")
    assert ops["status"] == "stopped"
    assert gateway.run_command("session", "list")[1]["resume_id"] != before["resume_id"]
