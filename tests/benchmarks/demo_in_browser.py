"""python3 tests/benchmarks/demo_in_browser.py POPCORN_BOT CHROMIUM

Checks in a browser, at a phone's width and a desktop's, what the demo adds to simcord's page.
Run it after changing that, or simcord's version. It needs only Playwright.
"""

import os
import re
import subprocess
import sys

from playwright.sync_api import expect, sync_playwright

NOWHERE = "http://127.0.0.1:9"


def walk(page):
    def button(label):
        return page.get_by_role("button", name=label, exact=True).last

    def result(number):
        return page.locator(".embed-title", has_text=f"Run #{number} ·").first

    def seen(locator):
        expect(locator).to_be_in_viewport(ratio=0.99)

    def command(name):
        page.locator("#channel-composer-input").fill(f"/{name}")
        page.locator(".command-entry", has_text=name).first.click()

    def pick(menu, entry):
        page.wait_for_timeout(1000)  # for the page to come to rest on the last result
        page.get_by_role("combobox", name=menu).last.click()
        page.wait_for_timeout(500)  # a jump of the page would have closed it by now
        page.get_by_role("option", name=entry).first.click()

    expect(page.locator(".preview-toolbar")).to_be_hidden()
    for number in (1, 2):  # the same example twice, and each time the page is at its start
        pick("More examples", "Profile a naive matmul")
        seen(result(number))
        expect(page.get_by_role("link", name="Open the result")).to_have_count(number)
    page.get_by_role("link", name="Open the result").first.click()
    seen(result(1))

    button("Brief").scroll_into_view_if_needed()
    page.wait_for_timeout(2000)  # the chart arrives after the tables, and moves the buttons
    button("Brief").scroll_into_view_if_needed()
    for box in [button(label).bounding_box() for label in ("Brief", "Share")]:
        page.mouse.click(box["x"] + 9, box["y"] + 9)  # the second while the page is busy
    expect(page.locator(".message-content", has_text="The brief")).to_have_count(1)
    pick("member", "member-2")  # as every menu from here on, it is under a chart
    expect(page.locator(".message-content", has_text="has the whole run")).to_have_count(1)

    command("runs")
    page.locator("#send-message").click()
    pick("Show a run again", "#1")
    expect(page.locator(".embed-title", has_text="Run #1 ·")).to_have_count(2)
    command("submissions")
    page.locator("#send-message").click()
    pick("Open one", "101")
    seen(page.locator(".embed-title", has_text="Submission 101"))

    page.locator("#channel-composer-input").fill("a remark")
    page.keyboard.press("Enter")
    seen(page.locator(".message-content", has_text="a remark"))

    command("help")
    page.locator("#send-message").click()
    button("Stall reasons").click()
    seen(page.locator(".embed-title", has_text="Stall reasons"))

    command("analyze")
    seen(page.locator("#send-message"))
    large = {"name": "large.txt", "mimeType": "text/plain", "buffer": b"no report\n" * 2_000_000}
    page.locator(".command-pill input[type=file]").set_input_files(large)
    expect(page.locator(".command-pill")).to_contain_text("large.txt.gz")
    page.locator("#send-message").click()
    seen(result(3))


def check(bot, browser, width):
    env = os.environ | {"POPCORN_API_URL": NOWHERE, "DISCORD_API_URL": NOWHERE}
    arguments = [bot, "demo", "--no-browser"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, env=env) as demo:
        try:
            page = browser.new_page(viewport={"width": width, "height": 844})
            page.goto(re.search(r"http\S+", demo.stdout.readline())[0])
            page.wait_for_timeout(2000)  # it tells the server its size, and is then drawn afresh
            walk(page)
            page.close()
        finally:
            demo.terminate()
    print(f"The page works at {width} px.")


if __name__ == "__main__":
    bot, chromium = sys.argv[1:]
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        for width in (390, 1280):
            check(bot, browser, width)
