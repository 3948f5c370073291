"""The reports in headless Chromium."""

import base64
import io
import re
import shutil
import subprocess

import numpy as np
import pytest
from cohorts import drawn_cohort, write_cohort
from PIL import Image
from playwright.sync_api import sync_playwright
from support import app, needs_data, read_json, read_tsv, tool, verdict, write

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
FLAGS = ["--disable-background-networking", "--disable-component-update", "--enable-unsafe-swiftshader"]
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a report, and fails the test on any request or console error."""
    page, trouble = browser.new_page(viewport={"width": 1300, "height": 900}), []
    page.on("request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or trouble.append(r.url))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))

    def go(path):
        page.goto(path.as_uri())
        return page

    yield go
    page.close()
    assert not trouble


def pixels(content):
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGB")).astype(int)


def warm(rgb):
    return rgb[..., 0] - rgb[..., 2] > 120


def looks_like_l(rgb):
    """Of the white letter in this patch: an L has an empty top right quarter, and an R has not."""
    ink = rgb.min(axis=2) > 150
    rows, columns = np.nonzero(ink)
    letter = ink[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    return not letter[: len(letter) // 2, letter.shape[1] // 2 :].any()


def test_a_left_focus_is_on_the_side_marked_l_in_the_still_pictures(study, visit):
    page = visit(study / "out/sub-01.html")
    for selector, panels in (("img.focus", (213, 180, 180)), (".candidate[open] img.map", (213, 180, 180, 180))):
        rgb = pixels(base64.b64decode(page.locator(selector).get_attribute("src").partition(",")[2]))
        for panel in np.split(rgb, np.cumsum(panels)[:-1] * rgb.shape[1] // sum(panels), axis=1)[1:]:
            corner = len(panel) // 8
            assert looks_like_l(panel[:corner, :corner]) and not looks_like_l(panel[:corner, -corner:])
            assert np.median(np.nonzero(warm(panel))[1]) < 0.3 * panel.shape[1]


@pytest.mark.parametrize("plane", ["Axial", "Coronal"])
def test_a_left_focus_is_on_the_side_marked_l_in_the_viewer(study, visit, plane):
    page = visit(study / "out/sub-01.html")
    page.wait_for_selector("#viewer[data-shown]")
    page.select_option("#viewer-plane", label=plane)
    rgb = pixels(page.locator("canvas").screenshot())
    level = rgb[len(rgb) // 2 - 20 :][:40]
    assert looks_like_l(level[:, :30]) and not looks_like_l(level[:, -30:])
    assert np.median(np.nonzero(warm(rgb))[1]) < 0.45 * rgb.shape[1]
    assert page.inner_text("#viewer-position").endswith("(left)")


def test_the_viewer_and_the_candidates_follow_each_other(study, visit):
    page = visit(study / "out/sub-01.html")
    page.wait_for_selector("#viewer[data-shown=epiloc-1]")
    page.select_option("#viewer-candidate", "epiloc-4")
    page.wait_for_selector("#candidate-epiloc-4[open] #viewer[data-shown=epiloc-4]")
    assert page.locator(".candidate[open]").count() == 1 and "not a finding" in page.inner_text(
        ".candidate[open] summary"
    )
    page.click("#candidate-hunyadi-2 summary")
    page.wait_for_selector("#candidate-hunyadi-2[open] #viewer[data-shown=hunyadi-2]")
    peak = verdict(study / "out", method="hunyadi")["Candidates"][1]["PeakMNI"]
    assert page.input_value("#viewer-candidate") == "hunyadi-2"
    assert page.inner_text("#viewer-position").startswith(f"MNI {', '.join(map(str, peak))}")


def test_the_viewers_threshold_background_and_orientation(study, visit):
    page = visit(study / "out/sub-01.html")
    page.wait_for_selector("#viewer[data-shown]")
    page.select_option("#viewer-plane", label="Axial")
    first = pixels(page.locator("canvas").screenshot())
    page.locator("#viewer-threshold").press("End")
    assert warm(pixels(page.locator("canvas").screenshot())).sum() < warm(first).sum() / 2
    page.select_option("#viewer-under", "bold")
    page.wait_for_selector("#viewer[data-under=bold]")
    page.locator("#viewer-threshold").press("Home")
    page.check("#radiological")
    rgb = pixels(page.locator("canvas").screenshot())
    level = rgb[len(rgb) // 2 - 20 :][:40]
    assert looks_like_l(level[:, -30:]) and np.median(np.nonzero(warm(rgb))[1]) > 0.55 * rgb.shape[1]
    still = pixels(base64.b64decode(page.locator("img.focus").get_attribute("src").partition(",")[2]))
    axial, corner = still[:, -still.shape[1] * 180 // 573 :], len(still) // 8
    assert looks_like_l(axial[:corner, -corner:]) and np.median(np.nonzero(warm(axial))[1]) > 0.7 * axial.shape[1]


@needs_data
@pytest.mark.parametrize("side", ["left", "right"])
def test_contacts_are_listed_and_drawn_and_the_caption_is_the_t1ws(raw_focus, visit, side):
    out = raw_focus(side) / "out"
    page, focus = visit(out / "sub-01.html"), verdict(out)["Focus"]
    caption = page.inner_text("#summary figcaption")
    assert f"{focus['VolumeT1wMM3'] / 1000:.1f} cm³" in caption and "in the template" not in caption
    assert f"the BOLD lies {focus['Displacement']['DistanceMM']} mm from the T1w" in caption
    last = read_tsv(next(out.rglob("*_contacts.tsv"))).iloc[-1]
    cells = page.locator("table.contacts tbody tr").last.locator("td").all_inner_texts()
    assert [cells[0], *cells[2:4]] == ["A5", f"{last['candidate1_distance_mm']:.1f}", f"{last['candidate1_z']:.1f}"]

    page.wait_for_selector("#viewer[data-shown]")
    page.select_option("#viewer-plane", label="Coronal")
    page.click("table.contacts a:text('A3')")
    assert page.inner_text("#viewer-position").endswith(f"({side}), contact A3")
    rgb = pixels(page.locator("canvas").screenshot())
    columns = np.nonzero(rgb[..., 2] - rgb[..., 1] > 120)[1]
    assert len(columns) > 20 and ((columns < rgb.shape[1] / 2) == (side == "left")).all()
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 1


def saved(page, path):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path)
    return read_tsv(path).query("reviewed == 'yes'")["label"].tolist()


def test_a_review_is_resumed_after_a_reload_and_from_its_file(study, visit, tmp_path):
    page = visit(study / "out/sub-02.html")
    page.on("dialog", lambda dialog: dialog.accept())
    rows = page.locator("tr[data-index]")
    rows.nth(0).click()
    page.keyboard.press("e")
    assert saved(page, tmp_path / "first.tsv") == ["soz"]
    page.reload()
    rows.nth(1).click()
    page.keyboard.press("n")
    assert saved(page, tmp_path / "second.tsv") == ["soz", "noise"]
    page.evaluate("sessionStorage.clear()")
    page.reload()
    page.set_input_files("#load-file", tmp_path / "second.tsv")
    page.wait_for_selector("#review-status:has-text('Loaded 2')")
    assert saved(page, tmp_path / "third.tsv") == ["soz", "noise"]
    visit(study / "out/sub-01.html").set_input_files("#load-file", tmp_path / "second.tsv")
    page.wait_for_selector("#review-status:has-text('2 more do not fit')")


def test_keys_label_only_a_row_in_sight_and_leave_menus_alone(study, visit):
    page = visit(study / "out/sub-02.html")
    rows, labelled = page.locator("tr[data-index]"), page.locator("td[data-label=soz]")
    rows.first.click()
    rows.last.scroll_into_view_if_needed()
    page.keyboard.press("e")
    heading = page.locator("#component-table th").first.bounding_box()
    assert labelled.count() == 0 and 0 < heading["y"] < 200
    rows.first.click()
    page.fill("#filter-text", "ica_")
    page.focus("#filter-class")
    page.keyboard.press("e")
    assert labelled.count() == 0 and page.input_value("#filter-class") == ""


def test_page_one_gives_the_date_the_age_and_each_methods_own_record(own_study, visit):
    data, out = own_study
    path = out / "sub-02/func/sub-02_desc-hunyadi_verdict.json"
    claim = read_json(path)
    write(path, claim | {"Verdict": "localized", "Focus": claim["Candidates"][0]})
    app(data, out, "participant", "--reports-only", "--participant-label", "02")
    page = visit(out / "sub-02.html")
    assert "age 44; analysed 2027-01-15" in page.inner_text("header")
    figures = claim["Models"]["hunyadi"]["Card"]["Figures"]
    line = page.inner_text("#summary li:has-text('Possible focus')")
    assert f"right for {figures['Correct']} and wrong for {figures['Misleading']}" in line


def test_the_table_sorts_and_filters(study, visit):
    page = visit(study / "out/sub-01.html")
    page.get_by_role("columnheader", name="hunyadi").click()
    scores = page.eval_on_selector_all("td[data-method=hunyadi]", "cells => cells.map(cell => +cell.dataset.value)")
    assert len(scores) > 30 and scores == sorted(scores, reverse=True)
    page.select_option("#filter-class", "soz")
    tables = map(read_tsv, (study / "out").glob("sub-01/func/*epiloc_metrics.tsv"))
    assert page.locator("tr[data-index]:visible").count() == sum((table["class"] == "soz").sum() for table in tables)


def test_a_review_is_saved_and_fed_back(own_study, visit, tmp_path, no_ica):
    data, out = own_study
    place = verdict(out, "sub-02")["Candidates"][0]
    page, (run, component) = visit(out / "sub-02.html"), place["Components"][0].values()
    page.click(f"#{run}_{component}")
    for key in ("ArrowDown", "e", "u", "ArrowUp", "e"):
        page.keyboard.press(key)
    assert "1 relabelled" in page.inner_text("#review-status")
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(labels := tmp_path / download.value.suggested_filename)
    app(data, out, "participant", "--participant-label", "02", "--labels", labels)
    reviewed = verdict(out, "sub-02")
    assert reviewed["Overridden"] and reviewed["Automatic"]["Verdict"] == "none"
    assert reviewed["Focus"]["PeakMNI"] == place["PeakMNI"]
    assert list(out.glob(f"sub-02/func/*label-{component.replace('_', '')}_desc-epiloc_mask.nii.gz"))
    assert "A reviewer's labels gave this verdict" in visit(out / "sub-02.html").inner_text("#summary")
    app(data, out, "group")
    assert [read_json(out / f"group/desc-{d}_performance.json")["FP"] for d in ("epiloc", "epilocReviewed")] == [0, 1]
    app(data, out, "participant", "--participant-label", "02")
    assert verdict(out, "sub-02")["Overridden"]


def test_saved_reviews_train_a_model(site, visit, tmp_path):
    people = ["planted01", "planted02", "planted03"]
    for label in people:
        page = visit(site / f"out/sub-{label}.html")
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(tmp_path / label)
    files = [tmp_path / label for label in people]
    tool("train", "epiloc", "--derivatives", site / "out", "--labels", *files, "-o", tmp_path / "model.json")
    card = read_json(tmp_path / "model.json")["Card"]
    assert card["Participants"] == people and card["Figures"]["Patients"] == 3


def test_the_group_report_sorts_and_links_to_each_participant(study, visit):
    page = visit(study / "out/group/report.html")
    page.select_option("[name=method]", "epiloc")
    links = page.locator("#results tbody a:visible")
    page.get_by_role("columnheader", name="Person").click()
    assert links.all_inner_texts() == ["sub-01", "sub-02", "sub-03"]
    page.get_by_role("columnheader", name="Person").click()
    links.first.click()
    assert page.url.endswith("sub-03.html#method-epiloc")
    assert "could not be assessed" in page.inner_text("h1") and page.locator("#quality img").count() == 2


def test_the_table_of_150_people_filters_and_keeps_its_headings(visit, tmp_path):
    data, out = write_cohort(tmp_path, *drawn_cohort(150, ["epiloc"], masks=False))
    app(data, out, "group")
    page, results = visit(out / "group/report.html"), read_tsv(out / "group/results.tsv")
    page.locator("#results tbody tr").last.scroll_into_view_if_needed()
    heading, filters = (page.locator(name).first.bounding_box() for name in ("#results th", "#filters"))
    assert filters["y"] > 0 and heading["y"] == pytest.approx(filters["y"] + filters["height"], abs=2)
    if shutil.which("pdftotext"):
        printed = subprocess.run(["pdftotext", "-", "-"], input=page.pdf(), capture_output=True).stdout.split(b"\f")
        with_rows = [sheet for sheet in printed if b"sub-" in sheet]
        assert len(with_rows) > 1 and all(b"Person" in sheet for sheet in with_rows)
    page.select_option("[name=outcome]", "FN")
    page.fill("[name=text]", "Wrong Side")
    expected = results.query("why.str.contains('wrong side', na=False)")["participant_id"].tolist()
    assert expected and page.locator("#results tbody a:visible").all_inner_texts() == expected
    assert page.inner_text("#shown").startswith(f"{len(expected)} of 150 rows")


@pytest.mark.parametrize("stem", ["sub-01", "sub-02", "sub-03"])
def test_the_summary_prints_as_one_page(study, visit, stem):
    assert len(re.findall(rb"/Type /Page\b", visit(study / f"out/{stem}.html").pdf(format="Letter"))) == 1


def test_without_webgl_the_pictures_remain(study, visit):
    page = visit(study / "out/sub-03.html")
    page.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    visit(study / "out/sub-01.html")
    assert page.is_visible("#no-viewer") and page.is_visible(".candidate[open] img.map") and page.is_hidden("canvas")
    assert (study / "out/sub-01.html").stat().st_size < 15e6 * 3 / 4


def test_hypotheses_stand_apart_and_the_summary_is_still_one_page(asked, visit):
    page = visit(asked / "out/sub-01.html")
    assert page.locator("#asked .tag").all_inner_texts() == ["supported", "elsewhere"]
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 1
    page.click("#asked >> text=right <b>.nii.gz")
    second = page.locator("#hypothesis-2")
    assert 0 <= second.bounding_box()["y"] < 900 and "lies outside it (left" in second.inner_text()

    def outline_side():
        """Say how far across the axial slice the blue outline lies, from 0 to 1."""
        rgb = pixels(base64.b64decode(second.locator("img").get_attribute("src").partition(",")[2]))
        axial = rgb[:, -rgb.shape[1] * 180 // 573 :]
        return np.median(np.nonzero(axial[..., 2] - axial[..., 0] > 100)[1]) / axial.shape[1]

    assert outline_side() > 0.7
    page.check("#radiological")
    assert outline_side() < 0.3
