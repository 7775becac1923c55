"""Each page and control, in chromium, against a real scheduler."""

import signal
from pathlib import Path

from playwright.sync_api import expect

from tests.cluster.etcd import Etcd
from tests.cluster.nodes import Nodes
from tests.support.harness import free_port, until
from tests.web.site import Site


def visit(page, site, path=""):
    page.goto(f"{site.url}{path}{'&' if '?' in path else '?'}token={site.token}")


def press(page, *names):
    for name in names:
        page.get_by_role("button", name=name, exact=True).click()


def test_overview_puts_trouble_first_and_searches_and_filters(page, site):
    visit(page, site)
    trouble = page.get_by_role("region", name="Needs attention")
    expect(trouble).to_contain_text("noisy")
    expect(trouble).to_contain_text("undelivered")
    assert page.url == site.url
    expect(page.locator(".jobs")).to_contain_text("<img src=x onerror=alert(1)> is text")
    expect(page.locator(".jobs")).to_contain_text("At 02:30, every day")
    names = page.locator(".jobs .name")
    page.keyboard.type("/extr")
    expect(names).to_have_text(["extract"])
    page.get_by_label("Tag").select_option("quick")
    expect(page.locator(".empty")).to_contain_text("No job matches")
    visit(page, site, "?state=failing")
    expect(names).to_have_text(["noisy"])


def test_a_run_shows_its_attempts_and_its_output_as_coloured_text(page, site):
    visit(page, site)
    page.get_by_role("link", name="Last run").click()
    rows = page.locator(".row")
    expect(rows).to_have_text(["<script>alert(1)</script>", "red plain", "100%", "try 2"])
    expect(rows.get_by_text("red", exact=True)).to_have_css("color", "rgb(255, 123, 130)")
    page.get_by_role("link", name="Attempt 1").click()
    expect(rows.last).to_have_text("try 1")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert b"\x1b[31mred" in Path(download.value.path()).read_bytes()


def test_trigger_streams_live_and_cancel_asks_first(page, site):
    visit(page, site, "jobs/live")
    press(page, "Trigger", "Go back", "Trigger", "Run it")
    expect(page.locator(".row")).to_have_text(["first"])
    (site.pycron.folder / "go").touch()
    expect(page.locator(".row")).to_have_text(["first", "second"])
    press(page, "Cancel", "Cancel it")
    expect(page.locator(".heading .badge")).to_contain_text("cancelled")
    assert [each["outcome"] for each in site.pycron.records("finish", job="live")] == ["cancelled"]


def test_long_output_is_searched_with_few_rows_drawn(page, site):
    run = site.request("/api/jobs/big/trigger", "POST").json()[0]["run"]
    visit(page, site, f"jobs/big/runs/{run}")
    expect(page.locator(".progress")).to_have_text("1,000,000 lines")
    expect(page.locator(".row").last).to_have_text("1000000")
    page.get_by_label("Search output").fill("654321")
    expect(page.locator(".row.current mark")).to_have_text("654321")
    assert page.locator(".row").count() < 100


def test_a_job_has_settings_a_plot_pages_and_holds(page, site):
    site.pycron.wait_for("finish", 22, job="tick")
    visit(page, site, "jobs/tick")
    expect(page.locator(".settings")).to_contain_text("200ms")
    assert page.locator(".point").count() > 20
    page.get_by_role("link", name="Older").click()
    expect(page.get_by_role("link", name="Newest")).to_be_visible()
    for action, opposite in (("Pause", "Resume"), ("Mute", "Unmute")):
        press(page, action)
        page.get_by_label("How long").fill("ever")
        press(page, f"{action} it")
        expect(page.locator("dialog .bad")).to_contain_text("For: ")
        page.get_by_label("How long").fill("2h")
        page.get_by_label("Reason").fill("<b>disk</b>")
        press(page, f"{action} it")
        expect(page.locator(".notes")).to_contain_text("by pycron web: <b>disk</b>")
        assert site.pycron.job_status("tick")[action.lower()]["reason"] == "<b>disk</b>"
        press(page, opposite)
        until(lambda action=action: not site.pycron.job_status("tick")[action.lower()])


def test_a_workflow_shows_a_chosen_slot_and_reruns_its_failure(page, site):
    site.pycron("rerun", "extract", "yesterday", "02:30", "--wait-all", status=1)
    visit(page, site, "workflows")
    expect(page.locator(".workflows")).to_contain_text("At 02:30, every day")
    page.get_by_role("link", name="extract").click()
    page.get_by_label("Slot", exact=True).fill("yesterday 02:30")
    page.keyboard.press("Enter")
    expect(page.locator(".step")).to_contain_text(["failed", "did not run"])
    page.locator(".step", has_text="load").click()
    expect(page.locator(".why")).to_contain_text("failed with exit code 1")
    (site.pycron.folder / "mended").touch()
    page.get_by_role("button", name="Rerun").last.click()
    press(page, "Run it again")
    page.wait_for_url("**/runs/*")
    page.go_back()
    expect(page.locator(".step")).to_contain_text(["succeeded", "succeeded"])


def test_the_timeline_explains_past_and_future_slots_and_a_clock_change(page, site):
    visit(page, site, "timeline?span=10m")
    wait = page.locator("[data-job=second] .waiting")
    assert "for pool db" in wait.get_attribute("title")
    page.locator("[data-job=noisy] .failed").first.click()
    expect(page.locator(".why")).to_contain_text("failed with exit code 3")
    press(page, "7d")
    expect(page.locator("[data-job=tick] .unknown")).to_be_visible()
    page.locator("[data-job=extract] .forecast").nth(1).click()
    expect(page.locator(".why")).to_contain_text("It is still to come")
    chosen = page.url
    page.locator("[data-job=extract]").press("ArrowLeft")
    expect(page).not_to_have_url(chosen)
    visit(page, site, "timeline?at=2040-03-25T01:00:00Z&q=extract")
    expect(page.locator(".shift")).to_have_text("Europe/Berlin: clocks go forward 1h")
    page.locator(".marks .dst").dispatch_event("click")
    expect(page.locator(".why")).to_contain_text("clocks skip 02:30, so it runs at 03:00")


def test_each_page_fits_a_phone(page, site):
    page.set_viewport_size({"width": 360, "height": 700})
    run = site.pycron.records("finish", job="noisy")[0]["run"]
    for path in f"? timeline jobs/noisy jobs/noisy/runs/{run} workflows workflows/load".split():
        visit(page, site, path)
        page.wait_for_selector(".page .card")
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path


def test_under_a_prefix_it_tells_of_a_scheduler_or_server_that_stops_and_returns(page, pycron):
    pycron.env["PYCRON_WEB_TOKEN"] = "a-token-for-a-service"
    scheduler, port = pycron.run('[jobs.a]\nevery = "1s"\ncommand = "true"'), free_port()
    banners = page.locator(".banners")
    with Site(pycron, "--prefix", "/ops/cron", port=port) as site:
        visit(page, site, "jobs/a")
        expect(page.locator(".health")).to_contain_text("Scheduler running")
        assert page.get_by_role("button", name="Trigger").count() == 0
        page.get_by_role("link", name="Timeline").first.click()
        scheduler.terminate()
        expect(banners).to_contain_text("No scheduler is running.")
        page.wait_for_selector(".marks .missed", state="attached")
        pycron.run()
        expect(banners).to_be_empty()
        expect(page.locator(".outage")).to_have_count(1)
    expect(banners).to_contain_text("Disconnected.")
    with Site(pycron, "--prefix", "/ops/cron", port=port):
        expect(banners).to_be_empty()


def test_nodes_show_and_a_frozen_one_makes_the_answer_partial(page, tmp_path):
    with Etcd(tmp_path) as etcd, Nodes(tmp_path, etcd, 2) as nodes:
        nodes.start('[jobs.boot]\non_start = true\ncommand = "echo on $PYCRON_NODE"')
        run = nodes[1].wait_for("finish")["run"]
        with Site(nodes[0]) as site:
            visit(page, site, f"jobs/boot/runs/{run}")
            expect(page.locator(".row")).to_have_text(["on n1"])
            page.get_by_role("link", name="Nodes").click()
            expect(page.locator(".nodes h2")).to_have_text(["n0", "n1"])
            nodes.processes[1].send_signal(signal.SIGSTOP)
            assert site.request("/api/history").headers["Pycron-Unreached"] == "n1"
            expect(page.locator(".banners")).to_contain_text("There was no answer from n1")
            expect(page.get_by_role("region", name="n1")).to_contain_text("not answering")
