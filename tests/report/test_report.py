"""What report.html shows, and that it stays small and safe."""

import re
import shutil

import h5py
import numpy as np
import pytest

from harness import ROOT
from report.pages import Page, assert_shows
from runs import STOPPED, mpirun

HOSTILE = '<script>document.title="hacked"</script><img src=x onerror="alert(1)">&amp;'
EVERYTHING = {
    "description": HOSTILE,
    "params": {"remark": HOSTILE},
    "variables": {"x": {"init": 1, "shape": [20, 24, 28]}},
    "graph": {"target": "normal(size=[20, 24, 28])", "misfit": "mean((x - target)^2)"},
    "stages": [{"name": "<b>fit", "minimize": "misfit", "optimizer": "adam", "steps": 30, "log": {"<i>top": "max(x)"}}],
    "outputs": {
        "misfit": "misfit",
        "x": "x",
        "wave": "complex(x[0], target[0])",
        "globe": {"value": "target[:2]", "show": "map"},
        "table": {"value": "reshape(target, [-1, 28])[:30, :3]", "headings": "['<u>a', 'b', 'c']"},
        "line": "target[0, 0]",
    },
}


@pytest.mark.gpu
@pytest.mark.parametrize("debug", ["poison", "stream"])
@pytest.mark.parametrize("file", [None, "v.mrc", "v#.png"])
def test_a_volume_shows_its_central_slices_even_if_it_is_streamed(gp, debug, file):
    volume = np.random.default_rng(0).normal(size=(21, 30, 17)).astype("f4")
    recipe = {"inputs": gp.save(v=volume), "outputs": {"v": {"value": "collect(v[item], arange(21), 4)", "file": file}}}
    page = Page(gp.run(recipe, debug=debug))
    pictures, slides = page.pictures, page.levels("slide")
    assert list(slides) == [f"[{z}, :, :]" for z in range(21)]
    assert_shows(np.array(list(slides.values())), volume)
    assert list(pictures) == ["[10, :, :]", "[:, 15, :]", "[:, :, 8]"]
    for levels, values in zip(pictures.values(), (volume[10], volume[:, 15], volume[:, :, 8]), strict=True):
        assert_shows(levels, values)


def test_a_complex_image_shows_amplitude_and_phase(gp):
    wave = np.random.default_rng(1).normal(size=(1, 30, 40, 2)) @ [1, 1j]
    pictures = Page(gp.run({"inputs": gp.save(w=wave), "outputs": {"w": "w"}})).pictures
    assert_shows(pictures["amplitude [0, :, :]"], abs(wave[0]))
    assert np.abs(pictures["phase [0, :, :]"] - (np.angle(wave[0]) / np.pi + 1) * 126.5).max() < 0.51


def test_the_limits_ignore_outliers_and_what_is_not_finite(gp):
    image = np.random.default_rng(2).uniform(size=(60, 60))
    image[0, :3] = 1e30, np.nan, -np.inf
    page = Page(gp.run({"inputs": gp.save(a=image), "outputs": {"a": "a"}}))
    assert np.allclose([float(text) for text in page.after("[:, :]", 2)], [0.005, 0.995], atol=0.004)
    assert list(page.pictures["[:, :]"][0, :3]) == [253, 254, 254]


def test_a_map_has_north_at_the_top_and_longitude_zero_in_the_middle(gp):
    outputs = {
        "north": {"value": "linspace(2, 1, 40)[:, None] * ones([80])", "show": "map"},
        "east": {"value": "sin(arange(80) * pi / 40) * ones([1, 40, 1])", "show": "map"},
    }
    north, east = (levels.astype(int) for levels in Page(gp.run({"outputs": outputs})).pictures.values())
    height, width = north.shape
    assert width == 2 * height and north[0, 0] == 255 and np.all(np.diff(north[:, width // 2]) <= 0)
    assert np.allclose(east[height // 2, [width // 4, width // 2, 3 * width // 4]], [0, 126, 253], atol=6)


def test_it_has_every_section_and_the_users_text_stays_text(gp):
    done = gp.run(EVERYTHING, "--profile")
    page = Page(done)
    for heading in ["Results", "Outputs", "Stages", "Graph", "Where the time went", "Provenance"]:
        assert heading in page.texts
    assert np.float32(page.after("misfit")[0]) == done.outputs["misfit"]
    assert page.after("<u>a", 4)[:3] == ["b", "c", "0"] and "The first 24 of 30 rows." in page.texts
    assert page.texts.count(HOSTILE) == 2 and "<b>fit" in page.texts and "<b>fit: steps" in page.texts
    assert any("<b>fit: update: optimiser" in text for text in page.texts)
    assert [box["class"] for box in page.all("g")].count("output") == 6 and len(page.all("polyline")) == 3
    assert not page.all("script") + page.all("b") + page.all("u")
    links = [value for _, attributes in page.elements for key, value in attributes.items() if key in ("src", "href")]
    assert all(link.startswith("data:") for link in links) and "url(" not in page.path.read_text()


# Where k is 1, `notice` gives a note, and a warning that one step cannot solve for two different eigenvalues.
NOTICING = {
    "blocks": {
        "scaled": {"args": ["u"], "result": "u * [1, 2]"},
        "notice": {
            "args": ["k"],
            "graph": {"rough": "solve(scaled, [1.0, 0.0] + (k == 1), steps=1, tolerance=1e-3)"},
            "result": "tally(k + (sum(rough) > 9), k == 1, '{} view is <dark>')",
        },
    },
    "variables": {"x": {"init": [1.0]}},
    "stages": [{"assign": {"x": "notice(x)"}, "steps": 3}, {"assign": {"x": "x + 1"}, "steps": 3}],
    "outputs": {"x": "x"},
}


def notices_in(done):
    texts = Page(done).texts
    return texts.count("1 view is <dark>"), "".join(texts).count("did not reach the tolerance")


def test_a_warning_is_in_the_report_of_the_run_that_had_it(gp):
    recipe = {"params": {"level": {"type": "float", "each": True}}, "outputs": {"y": "notice(level)"}}
    done = gp.run(recipe | {"blocks": NOTICING["blocks"]}, "--set", "level=1,2")
    warned = [">Warnings<" in path.read_text() for path in sorted(done.directory.glob("*/report.html"))]
    assert "warning" in done.stderr and warned == [True, False]


@pytest.mark.parametrize("chance", [2, 4, 5])
def test_it_has_the_notes_and_warnings_of_earlier_attempts(gp, chance):
    gp.run(NOTICING, directory="out", debug=f"stop={chance}", status=STOPPED)
    assert notices_in(gp.run(NOTICING, "--resume", directory="out")) == (1, 1)


def test_it_has_those_of_the_parts_of_other_ranks(gp):
    part = {"split": "rows", "batch": 1, "stages": [{"assign": {"x": "notice(rows)"}}], "keep": {"x": "x"}}
    recipe = NOTICING | {"graph": {"rows": "arange(2)"}, "stages": [part]}
    assert notices_in(gp.run(recipe, prefix=mpirun(2))) == (1, 1)


@pytest.mark.heavy
def test_it_stays_small_whatever_the_outputs(gp):
    outputs = {f"noise_{i}": "complex(normal(size=[6, 200, 200]), 1)" for i in range(20)}
    outputs |= {f"volume_{i}": "normal(size=[30, 200, 200])" for i in range(3)}
    outputs |= {f"line_{i}": "uniform(size=[3, 50000])" for i in range(60)}
    outputs |= {"large": "uniform(size=[3000, 3000])"} | {f"number_{i}": i for i in range(500)}
    assert Page(gp.run({"outputs": outputs})).path.stat().st_size < 4e6


def test_odd_shapes_and_values_are_drawn(gp):
    shapes = ["[0, 20]", "[1, 1]", "[2]", "[2, 3, 4, 5]", "[9, 1, 9, 1, 9]", "[1, 700]", "[9, 2000]", "[9, 9, 9, 9]"]
    values = [
        "zeros({})",
        "ones({}) > 0",
        "full({}, nan)",
        "astype(ones({}), 'int64')",
        "sign(normal(size={})) * 1.7e308",
    ]
    for value in values:
        outputs = {f"x{i}": value.format(shape) for i, shape in enumerate(shapes)}
        page = Page(gp.run({"outputs": outputs}, "--precision", "float64"))
        assert len(page.all("img")) == 10
        assert all(re.fullmatch(r"[\d, ]*", line["points"]) for line in page.all("polyline"))


def test_a_view_that_does_not_fit_is_refused(gp):
    gp.refuses({"outputs": {"x": {"value": "ones([4, 4])", "show": "volume"}}}, "too few axes to show as volume")
    gp.refuses({"outputs": {"x": {"value": "ones([4, 4])", "show": "tabel"}}}, "did you mean 'table'")
    gp.refuses({"outputs": {"x": {"value": "ones([4])", "file": "report.html", "format": "hdf5"}}}, "other than")


def test_a_report_of_the_users_is_not_replaced(gp):
    theirs = gp.write("out/report.html", "mine")
    assert "in the way" in gp.run({"outputs": {"x": 1}}, "--force", directory="out", status=2).stderr
    assert theirs.read_text() == "mine"


def test_viewers_can_follow_the_nexus_attributes_to_a_plot(gp):
    def default_signal(recipe):
        with h5py.File(gp.run(recipe).directory / "result.h5") as group:
            for kind in ["NXroot", "NXentry"]:
                assert group.attrs["NX_class"] == kind
                group = group[group.attrs["default"]]
            assert group.attrs["NX_class"] == "NXdata"
            return group[group.attrs["signal"]].shape

    assert default_signal(EVERYTHING | {"outputs": {"line": "x[0, 0]", "x": "x"}}) == (20, 24, 28)
    assert default_signal(EVERYTHING | {"outputs": {"misfit": "misfit"}}) == (30,)


@pytest.fixture
def browser():
    if not shutil.which("chromedriver"):
        pytest.skip("needs chromium and chromedriver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    for flag in ["--headless=new", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking"]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.mark.heavy
def test_a_browser_shows_it_wide_and_narrow(gp, browser):
    phantom = gp.run(ROOT / "examples" / "phantom.yaml", "--set", "side=32", "--set", "iterations=5")
    for done, width in [(done, width) for done in (phantom, gp.run(EVERYTHING)) for width in (1280, 360)]:
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        browser.get((done.directory / "report.html").as_uri())
        images = browser.execute_script("return [...document.images].map(i => [i.naturalWidth, i.width])")
        assert len(images) >= 6 and all(natural > 0 and 100 < shown <= width for natural, shown in images)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
        assert browser.title in ("phantom", "recipe") and not browser.get_log("browser")


@pytest.mark.heavy
def test_a_browser_shows_the_notes_and_the_warnings_above_the_outputs(gp, browser):
    unfinished = {"name": "climb", "assign": {"x": "x + 1"}, "steps": 2, "until": "x[0] < 0"}
    recipe = NOTICING | {"stages": [*NOTICING["stages"], unfinished], "outputs": {"x": "x * ones([9, 9])"}}
    browser.get((gp.run(recipe).directory / "report.html").as_uri())
    visible = browser.find_element("tag name", "body").text
    wanted = ["Notes", "1 view is <dark>", "climb: took all its steps", "Warnings", "did not reach", "Outputs"]
    places = [visible.index(text) for text in wanted]
    assert places == sorted(places) and not browser.get_log("browser")


@pytest.mark.heavy
def test_the_slider_follows_the_pointer_and_the_keys(gp, browser):
    from selenium.webdriver import ActionChains, Keys

    done = gp.run({"outputs": {"tall": "normal(size=[97, 12, 12])", "short": "normal(size=[9, 12, 12])"}})
    browser.get((done.directory / "report.html").as_uri())
    tall, short = browser.find_elements("class name", "slider")
    stops = tall.find_elements("tag name", "input")

    def shown(slider):
        on_top = (
            "const box = arguments[0].getBoundingClientRect(); return document.elementFromPoint(box.x + 9, box.y + 40)"
        )
        return (
            browser.execute_script(f"arguments[0].scrollIntoView({{block: 'nearest'}}); {on_top}", slider)
            .get_attribute("alt")
            .strip()
        )

    assert (shown(tall), shown(short)) == ("[48, :, :]", "[4, :, :]")
    ActionChains(browser).move_to_element(stops[-1]).perform()
    assert shown(tall) == "[96, :, :]"
    ActionChains(browser).click(stops[0]).move_by_offset(0, -100).send_keys(Keys.ARROW_RIGHT).perform()
    assert (shown(tall), shown(short)) == ("[4, :, :]", "[4, :, :]")
    assert not browser.get_log("browser")
