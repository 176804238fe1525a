import re
import shutil

import pytest

from quant.data.dataset import Image
from quant.report.page import Picture, most_changed, render_page
from quant.report.record import read_report
from tests.support import detections, write_image


def test_the_images_that_changed_most_come_first(tmp_path):
    images = [Image(write_image(tmp_path / name)) for name in ("same.jpg", "lost.jpg", "moved.jpg")]
    found = detections([[5, 5, 20, 10]], [0.9], [0])
    after = [found, detections([], [], []), detections([[6, 5, 20, 10]], [0.85], [0])]
    pictures = most_changed(images, [found] * 3, after, {})
    assert [(x.name, x.fp32 == x.int8) for x in pictures] == [
        ("lost.jpg", False),
        ("moved.jpg", False),
        ("same.jpg", True),
    ]


def test_the_page_in_a_browser(tuned, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium")
    report = read_report(tuned.parent / "int8_run/report.json")
    kinds = ("class", "node", "float", "model", "image", "note")
    names = {kind: f'</table>"><img id=injected src=absent.png>{kind}{"x" * 150}' for kind in kinds}
    report.classes[0].name, report.sensitivity[0].layers[0] = names["class"], names["node"]
    report.floats["a reason"], report.fp32.file, report.notes = [names["float"]], names["model"], [names["note"]]
    jpeg = re.search(r'base64,([^"]+)', (tuned.parent / "int8_run/report.html").read_text())[1]
    (path := tmp_path / "report.html").write_bytes(render_page(report, [Picture(names["image"], jpeg, jpeg)]))

    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        page, requests = browser.new_page(viewport={"width": 360, "height": 800}, offline=True), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert "Goal met" in page.locator("section").first.inner_text()
        assert page.locator("#injected").count() == 0
        assert all(name in page.locator("body").text_content() for name in names.values())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
