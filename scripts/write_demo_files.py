"""Run the demo, and refresh test_data_set/ and the picture of its report. Needs Playwright and Chromium."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import quant
from quant.demo.inputs import demo_inputs
from quant.report.folder import PAGE, run_folder_of

ROOT = Path(__file__).resolve().parents[1]
FIRST_SET = "test_data_set_0"

with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
    quant.tune(*demo_inputs(Path(scratch)), model := Path(scratch, "shapes_yolov4-int8.onnx"))
    shutil.copytree(run_folder_of(model) / FIRST_SET, ROOT / "test_data_set" / FIRST_SET, dirs_exist_ok=True)
    shutil.copy(model, ROOT / "test_data_set")
    with driver.chromium.launch(executable_path=shutil.which("chromium")) as browser:
        page = browser.new_page(viewport={"width": 1000, "height": 760})
        page.goto((run_folder_of(model) / PAGE).as_uri())
        page.screenshot(path=ROOT / "docs/report.png")
