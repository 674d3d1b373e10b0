"""The gateway's page, in Chromium."""

import json
import re
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

from consortium import HOLDERS, SITES, Consortium
from driver import PATIENCE, Driver, model
from gateway.servers import free_port, serving
from playwright.sync_api import Locator, Page, expect

from fedstream import Client, Connection

MARKUP = '<img src=x onerror="alert(1)">/&amp;#?'


def press(within: Page | Locator, name: str) -> None:
    within.get_by_role("button", name=name, exact=True).click()


def confirm(page: Page, name: str) -> None:
    press(page.get_by_role("dialog"), name)
    expect(page.get_by_role("dialog")).to_have_count(0)


def round_card(page: Page) -> Locator:
    return page.get_by_role("region", name="Round", exact=True)


def site_row(page: Page, site: str) -> Locator:
    name = page.get_by_role("button", name=site, exact=True)
    return page.get_by_role("region", name="Sites").get_by_role("row").filter(has=name)


def download(page: Page, name: str) -> tuple[str, bytes]:
    with page.expect_download() as started:
        press(page, f"Download {name}")
    assert "fs_" not in started.value.url
    return started.value.suggested_filename, started.value.path().read_bytes()


def test_the_operator_follows_a_study_to_its_end(page: Page, driver: Driver) -> None:
    requests: list[str] = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(driver.link())
    expect(round_card(page)).to_contain_text("Not started")
    assert "fs_" not in page.url
    dashboard = page.get_by_role("link", name="Flink dashboard")
    expect(dashboard).to_have_attribute("href", re.compile(r"http://127\.0\.0\.1:\d+"))

    repeat = {"lastRound": 3, "metric": "accuracy"}
    driver.start(roster=["a", "b", "c"], deadline="1h", repeat=repeat)
    driver.send("a", 1, model(1), loss=0.5)
    driver.send("b", 1, model(1, size=3), expect=422)
    expect(round_card(page)).to_contain_text(
        re.compile("Round 1 of 3.*deadline in.*1 of 3 updatesWaiting for bc")
    )
    expect(site_row(page, "a")).to_contain_text("Sent")
    expect(site_row(page, "b")).to_contain_text(re.compile("Rejected.*WRONG_SHAPE, round 1"))

    driver.send("b", 1, model(1), loss=0.5)
    driver.send("c", 1, model(1), loss=0.5)
    for number, accuracy in [(2, 0.5), (3, 0.75), (4, 0.625)]:
        expect(round_card(page)).to_contain_text(f"Round {number}")
        for site, value in {"a": number, "b": number + 0.125, "c": 50 * number}.items():
            driver.score(site, number, accuracy=accuracy)
            if number < 4:
                driver.send(site, number, model(value if number == 3 else number), loss=1 / 4)
    expect(round_card(page)).to_contain_text("FinishedReached its last round")
    expect(page.get_by_text("Best accuracy").locator("xpath=../..")).to_contain_text(
        "0.75from round 2"
    )
    curve = "accuracy, rounds 1 to 3: score from 0.5 to 0.625; round 2 is best"
    expect(page.get_by_role("img", name=curve)).to_be_visible()
    expect(page.get_by_role("img", name="training from 0.5 to 0.25")).to_be_visible()
    expect(page.get_by_text("outliers: c (1 round)")).to_be_visible()
    expect(site_row(page, "c")).to_contain_text(re.compile(r"0\.625.*0\.25.*Outlier"))
    expect(site_row(page, "b")).to_contain_text("WRONG_SHAPE")
    expect(site_row(page, "b")).not_to_contain_text("Outlier")

    press(page, "Change")
    page.keyboard.press("Enter")  # The heading was drawn anew, and has kept the focus.
    expect(page.get_by_role("region", name="Sites").get_by_role("rowheader")).to_have_text(
        ["c", "b", "a"]
    )
    press(page, "c")
    expect(page.get_by_role("img", name="c score from 0.5")).to_be_visible()

    newest = driver.ask("GET", "rounds/3/result").content
    best = driver.ask("GET", "best").content
    assert download(page, "Best model") == (f"{driver.task}-2.safetensors", best)
    assert download(page, "Newest model") == (f"{driver.task}-3.safetensors", newest)
    history = driver.ask("GET", "history?sites=true").json()
    assert json.loads(download(page, "History")[1]) == history

    assert len([url for url in requests if url.endswith("history?from=0")]) == 1
    events = driver.ask("GET", "events").json()["events"]
    assert "status" not in {event["type"] for event in events}

    page.set_viewport_size({"width": 360, "height": 700})
    page.reload()
    expect(site_row(page, "c")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("link", name="All tasks").click()
    listed = page.get_by_role("row").filter(has_text=driver.task)
    expect(listed).to_contain_text("Reached its last round")


def test_sizes_of_any_scale_are_drawn_and_added_clients_are_awaited(
    page: Page, driver: Driver
) -> None:
    driver.start(clients=3, repeat={"lastRound": 5})
    for site, norm in enumerate([0.145, 0.2, 10]):
        driver.send(str(site), 1, model(norm / 2**0.5))
    driver.await_round(2)
    driver.ask("POST", "commands", json={"round": 2, "addClients": {"count": 2}})
    driver.send("typo", 2, model(1), expect=422)
    driver.send("1", 2, model(1))

    page.goto(driver.link())
    expect(page.get_by_text("outliers: 2 (1 round)")).to_be_visible()
    expect(round_card(page)).to_contain_text("1 of 5 updatesWaiting for 0234")


def test_a_coordinator_acts(page: Page, driver: Driver) -> None:
    driver.start(deadline="1h", repeat={"lastRound": 9})
    deadline = int(driver.state()["open"]["deadlineMs"])
    page.goto(driver.link("lead", "coordinator"))
    press(page, "Extend")
    page.get_by_label("Minutes").fill("120")
    confirm(page, "Extend")
    expect(round_card(page)).to_contain_text("deadline in 2 h")
    assert int(driver.state()["open"]["deadlineMs"]) == deadline + 7_200_000

    page.get_by_text("Invitations", exact=True).click()
    expect(page.get_by_label("Role").get_by_role("option")).to_have_text(
        ["site", "viewer", "holder"]
    )
    page.get_by_label("Client").fill("north")
    page.keyboard.press("Enter")
    token = page.get_by_label("New token").input_value()
    expect(round_card(page)).to_contain_text("Waiting for north")
    driver.ask("PUT", "rounds/1/update", token, data=model(1))
    page.get_by_label("Client").fill("north")
    press(page, "Invite")
    expect(page.get_by_text("has a valid token")).to_be_visible()
    press(page, "Revoke north")
    confirm(page, "Revoke")
    expect(page.get_by_role("button", name="Revoke")).to_have_count(0)
    driver.ask("GET", "state", token, expect=401)

    press(page, "Abort")
    page.keyboard.press("Escape")
    press(page, "Complete")
    confirm(page, "Complete")
    expect(round_card(page)).to_contain_text("Round 2 of 9")
    driver.send("south", 2, model(2))
    press(page, "Stop")
    confirm(page, "Stop")
    expect(round_card(page)).to_contain_text("Stopped by a coordinator")
    assert driver.state()["newestResult"]["round"] == "2"

    driver.start(3)
    press(page, "Abort")
    page.get_by_label("Reason").fill("bad data")
    confirm(page, "Abort")
    expect(round_card(page)).to_contain_text(re.compile("Round 3Aborted.*ad data"))

    driver.start(4, deadline="1h")
    press(page, "Extend")
    driver.ask("POST", "commands", json={"round": 4, "abort": {}})
    press(page.get_by_role("dialog"), "Extend")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("ound 4")


def test_each_role_sees_its_share_and_names_stay_text(page: Page, driver: Driver) -> None:
    driver.task += MARKUP
    privacy = {"clipNorm": 1, "noiseMultiplier": 2, "maxEpsilon": 50}
    site = f"<b>hidden</b>{MARKUP}"
    driver.start(goal=1, privacy=privacy, publishMetrics=True, repeat={"lastRound": 5})
    driver.send(site, 1, model(1), **{MARKUP: 0.5})
    driver.await_round(2)
    driver.send(site, 2, model(1).replace(b'"w"', b'"<"'), expect=422)

    page.goto(driver.link())
    expect(page.get_by_role("heading", level=1)).to_have_text(driver.task)
    expect(page.get_by_role("heading", level=3, name=MARKUP)).to_be_visible()
    expect(site_row(page, site)).to_contain_text("Rejected")
    press(page, site)
    expect(page.locator(".u-legend").first).to_contain_text(site)
    expect(page.locator("main img, main b")).to_have_count(0)
    epsilon = driver.state()["privacy"]["epsilon"]
    expect(page.get_by_text(f"{epsilon:.4g} of 50")).to_be_visible()

    press(page, "Sign out")
    page.get_by_label("Token").fill("fs_guess")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("not one that was made")

    for role, downloads, charts in [("viewer", 2, 2), ("holder", 1, 0), ("site", 1, 0)]:
        page.get_by_label("Token").fill(f" {driver.token(role, role)} ")
        page.keyboard.press("Enter")
        expect(round_card(page)).to_contain_text("Round 2 of 5")
        expect(page.locator("main").get_by_role("button")).to_have_count(downloads)
        expect(page.get_by_role("figure")).to_have_count(charts)
        expect(page.get_by_role("link")).to_have_count(0)
        expect(page.locator("main")).not_to_contain_text("hidden")
        driver.ask("DELETE", f"invitations/{role}")
        expect(page.get_by_role("alert")).to_have_text("The token was revoked.")


def test_behind_a_prefix_it_outlasts_outages(page: Page, driver: Driver, tmp_path: Path) -> None:
    port = free_port()
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {tmp_path}/pid; error_log {tmp_path}/log; events {{}}"
        f"http {{ access_log off; proxy_buffering off; server {{ listen 127.0.0.1:{port};"
        f" root {tmp_path}; location /a/b/ {{ proxy_pass {driver.url}/; }} }} }}"
    )

    def proxy() -> AbstractContextManager[None]:
        return serving(port, "/usr/sbin/nginx", "-c", tmp_path / "nginx.conf")

    offline = page.get_by_text("Offline.")
    driver.start(goal=1, repeat={"lastRound": 5})
    with proxy():
        page.goto(driver.link("guest", "viewer", f"http://127.0.0.1:{port}/a/b"))
        expect(round_card(page)).to_contain_text("Round 1 of 5")
    expect(offline).to_be_visible()
    driver.send("a", 1, model(7), loss=3)
    with proxy():
        expect(page.get_by_role("img", name="loss, rounds 1 to 1")).to_be_visible()
        expect(offline).to_be_hidden()
        assert download(page, "Newest model")[1] == driver.ask("GET", "rounds/1/result").content

        page.context.set_offline(True)
        expect(offline).to_be_visible()
        driver.send("a", 2, model(7), loss=2)
        page.context.set_offline(False)
        expect(page.get_by_role("img", name="training from 3 to 2")).to_be_visible()
        expect(offline).to_be_hidden()


def test_a_secure_round_names_the_holders_that_it_waits_for(
    page: Page, driver: Driver, cluster: Any, tmp_path: Path
) -> None:
    near, far = HOLDERS
    with closing(Consortium(tmp_path, driver.task)) as consortium:
        consortium.start_holder(near, "--bootstrap", cluster.bootstrap)
        driver.start(policy=consortium.content, goal=3)
        page.goto(driver.link())
        expect(round_card(page)).to_contain_text(re.compile(f"Waiting for the offer of {far}$"))

        consortium.start_holder(far, "--bootstrap", cluster.bootstrap)
        connection = Connection(cluster.bootstrap, timeout=PATIENCE, journal=tmp_path)
        for site in SITES[:3]:
            key, policy = consortium.keys[site], consortium.policy
            with Client(connection, site, key=key, policy=policy) as client:
                client.send_bytes(driver.task, 1, model(1), weight=7)
            consortium.close()  # Both have made their offers.
        consortium.start_holder(far, "--bootstrap", cluster.bootstrap)
        expect(round_card(page)).to_contain_text(
            re.compile(f"Closing.*3 of 3 updatesWaiting for the answer of {near}$")
        )

        consortium.start_holder(near, "--bootstrap", cluster.bootstrap)
        expect(round_card(page)).to_contain_text("Completed")
        expect(site_row(page, SITES[0])).to_be_visible()
        expect(page.get_by_role("columnheader", name="Weight")).to_have_count(0)
