"""Page actions and locators that the tests share."""

from playwright.sync_api import expect

VIEWS = ["Overview", "Pending", "Peers", "Invites", "Sessions", "Mode", "Audit"]


def open_view(page, view):
    page.get_by_role("navigation", name="Views").get_by_role("link", name=view).click()
    expect(page.locator("h1")).to_have_text(view)


def find_rows(page, text=None):
    return page.locator("tbody tr", has_text=text)


def click_button(container, name):
    container.get_by_role("button", name=name, exact=True).click()


def select_peers(page, *peers):
    for peer in peers:
        page.get_by_label(f"Select {peer}").check()


def confirm_dialog(page, submit_label, expected_toast):
    click_button(page.locator("dialog.modal"), submit_label)
    expect(page.locator(".toast")).to_contain_text(expected_toast)
