import io
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from service.support import photo, service
from web.browser import PHONE, chromium

import unrain

expect.set_options(timeout=60_000)
WIDE = photo("PNG", (600, 400))


@pytest.fixture(scope="module")
def browser(program):
    with chromium(program) as browser:
        yield browser


@contextmanager
def opened(browser, client, **options):
    """The page, which must raise no error, break no policy and ask no other server for anything."""
    with browser.new_context(**options) as context:
        page, faults, urls = context.new_page(), [], []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))
        page.goto(str(client.base_url))
        yield page
        assert not faults
        assert all(url.startswith(str(client.base_url)) for url in urls)


def give(page, files, how="drop"):
    expect(page.locator("#model option").first).to_be_attached()
    page.evaluate(
        """([files, how]) => {
            const data = new DataTransfer();
            for (const [name, hex] of files) {
                const bytes = Uint8Array.from(hex.match(/../g), (pair) => parseInt(pair, 16));
                data.items.add(new File([bytes], name, {type: name.endsWith(".png") ? "image/png" : ""}));
            }
            document.body.dispatchEvent(how === "drop"
                ? new DragEvent(how, {dataTransfer: data, bubbles: true})
                : new ClipboardEvent(how, {clipboardData: data, bubbles: true}));
        }""",
        [[(name, data.hex()) for name, data in files.items()], how],
    )


def done(page, name=""):
    expect(page.locator("#status")).to_contain_text(f"{name}: ")
    expect(page.locator("#download")).to_be_enabled()


def download(page):
    done(page)
    with page.expect_download() as saved:
        page.locator("#download").press("Enter")
    return saved.value.suggested_filename, saved.value.path().read_bytes()


def colours(page):
    """What is on the screen near the viewer's middle, left and right of it."""
    page.evaluate("Promise.all([...document.images].map((image) => image.decode()))")
    screen = np.asarray(Image.open(io.BytesIO(page.locator("#viewer").screenshot())).convert("RGB"))
    return [screen[len(screen) // 3, int(screen.shape[1] * share)].tolist() for share in (0.4, 0.6)]


def test_dropped_photos_are_derained_with_the_chosen_settings(browser, client, toy):
    odd = "<img src=x> é.png"
    with opened(browser, client) as page:
        give(page, {"a.png": photo(), odd: photo(size=(50, 70))})
        assert download(page) == ("a.unrain.png", unrain.remove(photo(), model=toy))
        page.get_by_role("button", name=odd).click()
        page.get_by_label("Model").select_option("other")
        page.locator("#strength").fill("0.5")
        assert download(page)[1] == unrain.remove(photo(size=(50, 70)), model=toy.with_name("other.onnx"), strength=0.5)
        for _ in range(2):
            page.get_by_role("button", name="Close this photo").click()
        expect(page.get_by_role("button", name="Choose photos")).to_be_focused()


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_the_divider_shows_before_after_and_mask(browser, client, kind):
    file = io.BytesIO()
    Image.new("RGB", (120, 80), (20, 20, 20)).save(file, kind)
    with opened(browser, client) as page:
        give(page, {"flat": file.getvalue()}, "paste")
        page.get_by_label("Model").select_option("other")  # It doubles a flat colour.
        assert download(page)[0] == ("flat.unrain.png" if kind == "PNG" else "flat.unrain.tif")
        assert colours(page) == [[20] * 3, [40] * 3]
        page.get_by_role("button", name="Rain mask").click()
        assert colours(page) == [[20] * 3, [160] * 3]
        page.locator("#divider").drag_to(page.locator("#viewer"), target_position={"x": 50, "y": 200})
        assert colours(page) == [[160] * 3, [160] * 3]


def test_it_works_by_keyboard_alone(browser, client):
    with opened(browser, client) as page:

        def tab_to(name):
            for _ in range(20):
                if page.evaluate("document.activeElement.id") == name:
                    return
                page.keyboard.press("Tab")
            pytest.fail(f"Tab never reaches {name}")

        expect(page.locator("#choose")).to_be_visible()
        with page.expect_file_chooser() as chooser:
            tab_to("choose")
            page.keyboard.press("Enter")
        chooser.value.set_files({"name": "a.png", "mimeType": "image/png", "buffer": WIDE})
        done(page, "a.png")
        tab_to("viewer")
        fitted = page.locator("#after").bounding_box()
        page.keyboard.type("++")
        zoomed = page.locator("#after").bounding_box()
        assert zoomed["width"] == pytest.approx(2.25 * fitted["width"], abs=1)
        page.keyboard.press("ArrowRight")
        assert page.locator("#after").bounding_box()["x"] < zoomed["x"]
        assert page.locator("#after").bounding_box() == page.locator("#before").bounding_box()
        page.keyboard.press("0")
        assert page.locator("#after").bounding_box() == fitted
        tab_to("divider")
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#divider")).to_have_attribute("aria-valuenow", "48")
        for name in ("zoom-in", "mask", "model", "strength", "download"):
            tab_to(name)


def test_it_fits_a_phone_and_follows_fingers(browser, client):
    with opened(browser, client, **PHONE) as page:
        give(page, {f"{'long' * 40}.png": WIDE})
        done(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]
        session = page.context.new_cdp_session(page)
        box = page.locator("#viewer").bounding_box()

        def touch(*steps):
            for kind, xs in zip(
                ("touchStart", *["touchMove"] * (len(steps) - 1), "touchEnd"), (*steps, ()), strict=True
            ):
                points = [{"x": x, "y": box["y"] + 50, "id": index} for index, x in enumerate(xs)]
                session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

        touch([187], [150], [box["x"] + box["width"] / 4])
        expect(page.locator("#divider")).to_have_attribute("aria-valuenow", "25")
        touch([160, 220], [130, 250], [100, 280])
        expect(page.locator("#viewer")).to_contain_class("zoomed")


def test_a_refusal_is_shown_and_the_page_goes_on(browser, client):
    with opened(browser, client) as page:
        give(page, {"notes.png": b"no picture"})
        expect(page.get_by_role("alert")).to_contain_text("not a picture")
        expect(page.locator("#download")).to_be_disabled()
        give(page, {"a.png": photo()})
        done(page, "a.png")
        expect(page.get_by_role("alert")).to_be_hidden()


def test_the_page_asks_for_the_token(browser, toy):
    with service(toy, token="sesame") as client, opened(browser, client) as page:
        for token in ("wrong", "sesame"):
            page.get_by_label("token").fill(token)
            page.keyboard.press("Enter")
            if token == "wrong":
                expect(page.get_by_role("alert")).to_contain_text("not this server's token")
        give(page, {"a.png": photo()})
        done(page, "a.png")
