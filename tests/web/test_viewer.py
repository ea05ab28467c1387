"""The viewer, on jobs that were sent as file parts and whose inputs are gone."""

import io
import re

import numpy as np
import pytest
import rasterio
from PIL import Image
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def jobs(service, pair):
    """The whole pair, and its part from row 12 and column 32."""
    with rasterio.open(pair["hsi"]) as hsi:
        (left, top), (right, bottom) = hsi.transform @ (8, 3), hsi.transform @ (34, 30)
    outputs = ({}, {"bbox": [left, bottom, right, top]})
    ids = [service.submit(pair.form(pair.spec(output=output))) for output in outputs]
    assert [service.wait(job)["status"] for job in ids] == ["successful"] * 2
    return ids


def test_views_are_of_the_same_ground(service, jobs):
    def ask(name, **query):
        return service.http.get(f"/v1/jobs/{jobs[0]}/{name}", params=query)

    whole, part = map(service.cube, jobs)
    other = ask("spectrum", row=20, column=41, other=jobs[1]).json()
    np.testing.assert_array_equal(other["values"], part[:, 8, 9])
    coarse = ask("spectrum", row=21, column=42, image="coarse").json()
    np.testing.assert_allclose(coarse["values"], whole[:, 20:24, 40:44].mean((1, 2)), rtol=1e-5)
    green = np.asarray(Image.open(io.BytesIO(ask("rgb.png", bands="9,60,9").content)))[..., 1]
    assert np.corrcoef(green.ravel(), whole[59].ravel())[0, 1] > 0.97
    assert ask("rgb.png", bands="1,2,999").status_code == 422
    assert ask("rgb.png", other="0" * 32).status_code == 404


def test_the_address_holds_what_mouse_and_keys_choose(visit, service, jobs):
    page = visit(service, f"#fuse?job={jobs[0]}&row=70&column=60&zoom=2&bands=x&compare=gone")
    expect(page.locator("#pixel")).to_contain_text("row 70, column 60")
    expect(page.locator("#before-name")).to_have_text("Result, coarsened")
    for shown in ("#preview", "#no-compare", "#spectra polygon"):
        expect(page.locator(shown).first).to_be_visible()

    asked = []
    page.on("request", lambda request: "/spectrum" in request.url and asked.append(request.url))
    page.locator("#picture").focus()
    for _ in range(12):
        page.keyboard.down("ArrowDown")
    page.keyboard.up("ArrowDown")
    expect(page.locator("#pixel")).to_contain_text("row 82, column 60")
    assert asked and all("row=82" in url for url in asked)

    page.locator("#picture").hover(position={"x": 30, "y": 60})
    box = page.locator("#picture").bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + 30 + box["width"] / 6, box["y"] + 60)
    with page.expect_request(re.compile(r"rgb.png\?row=34&column=12&")):
        page.mouse.up()

    page.locator("#layer").select_option("uncertainty")
    page.locator("#red").select_option("60")
    page.locator("#compare").select_option(jobs[1])
    page.set_viewport_size({"width": 360, "height": 800})
    page.reload()
    expect(page.locator("#before-name")).to_have_text(f"Job {jobs[1][:8]}")
    expect(page.locator("#after-name")).to_have_text("Uncertainty")
    expect(page.locator("#blue")).to_have_value("60")
    expect(page.locator("#pixel")).to_contain_text("row 82, column 60")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_unused_bands_are_left_out_and_corrections_are_told(visit, service, jobs):
    report = service.http.get(f"/v1/jobs/{jobs[0]}/report").json() | {"unused_bands": [5]}
    report["sensor_model"]["corrections"] = [{"code": "stripes", "message": "<b>Rows.</b>"}]
    spectrum = {"wavelengths_nm": [None] * 5, "values": [1, 2, 3, 4, -9999], "good": [True] * 5}
    page = visit(service)
    page.route("**/report", lambda route: route.fulfill(json=report))
    page.route("**/spectrum?*", lambda route: route.fulfill(json=spectrum))
    page.evaluate("job => location.hash = `#fuse?job=${job}`", jobs[0])
    expect(page.locator("#spectra .ours circle")).to_have_count(4)
    expect(page.locator("#corrections")).to_have_text("Removed stripes. <b>Rows.</b>")


def test_the_inputs_return_with_their_job_while_anothers_are_on_the_way(visit, service, jobs):
    page = visit(service, f"#fuse?job={jobs[0]}")
    expect(page.locator("#preview")).to_have_attribute("src", re.compile("^blob:"))
    held = f"**/{jobs[1]}/preview.png"
    page.route(held, lambda route: None)
    with page.expect_request(held):
        page.evaluate("job => location.hash = `#fuse?job=${job}`", jobs[1])
    page.evaluate("job => location.hash = `#fuse?job=${job}`", jobs[0])
    expect(page.locator("#result")).to_be_visible()
    assert page.locator("#preview").get_attribute("src")


@pytest.mark.parametrize("width", [320, 360, 414, 450])
def test_the_header_is_one_line_on_a_phone(visit, service, width):
    page = visit(service)
    page.set_viewport_size({"width": width, "height": 800})
    name, key = (page.locator(part).bounding_box() for part in ("h1", "#key-control"))
    assert key["y"] < name["y"] + name["height"] and key["x"] + key["width"] <= width
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
