"""The page in a real browser."""

import json

import pytest

from tests.support.browser import Browser, find_chromium

pytestmark = pytest.mark.skipif(
    find_chromium() is None, reason="needs Chromium on the PATH: apt-get install chromium"
)
SHOWN = """[...document.querySelectorAll('.card')].filter(card => card.checkVisibility())
    .map(card => card.querySelector('.id').textContent)"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    started = Browser(tmp_path_factory.mktemp("profile"))
    yield started
    started.close()


def enter(browser, control, text):
    """Set a control as a reader would, and give the corrections that are then shown."""
    browser.value(
        f"""{{
            const control = document.getElementById('{control}');
            control.value = {json.dumps(text)};
            control.dispatchEvent(new Event('input', {{bubbles: true}}));
        }}"""
    )
    return browser.value(SHOWN)


@pytest.mark.parametrize(("page", "width"), [("full", 1300), ("full", 340), ("hostile", 340)])
def test_it_fits_the_screen_with_no_error_and_no_request(browser, request, page, width):
    path = request.getfixturevalue(page)
    browser.open(path, width)
    browser.value("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert browser.value("document.documentElement.scrollWidth") <= width
    assert browser.value("typeof hacked") == "undefined"
    assert len(browser.value(SHOWN)) == 3
    assert browser.seen("Runtime.exceptionThrown") == browser.seen("Log.entryAdded") == []
    asked = [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")]
    assert asked == [path.as_uri()]


def test_search_and_filters_narrow_the_corrections(browser, full):
    browser.open(full)
    browser.value("document.getElementById('more').click()")
    assert len(browser.value(SHOWN)) == 13
    assert sorted(enter(browser, "search", "no ROOM")) == ["rollback1", "rollback2"]
    assert enter(browser, "search", "(.*") == []
    assert len(enter(browser, "search", r"\frac{7}")) == 3
    enter(browser, "method", "intervention")
    assert enter(browser, "search", "intervention5") == ["intervention5"]
    assert enter(browser, "method", "reflection") == []


def test_a_hostile_name_is_text_in_charts_and_still_works_as_a_filter(browser, hostile):
    browser.open(hostile)
    labels = browser.value("[...document.querySelectorAll('svg text')].map(t => t.textContent)")
    assert any(label.startswith("<u>$\\x{$") for label in labels)
    method = browser.value("document.getElementById('method').options[1].value")
    assert {name[:-1] for name in enter(browser, "method", method)} == {"intervention"}
    pointing = "new Event('pointerover', {bubbles: true})"
    browser.value(f"document.querySelector('#map use').dispatchEvent({pointing})")
    assert "<script>hacked=1</script>" in browser.value("pointed.textContent")


def test_the_policy_stops_a_script_that_got_in(browser, full, tmp_path):
    page = tmp_path / "tampered.html"
    page.write_text(full.read_text().replace("<main>", "<main><script>hacked=1</script>"))
    browser.open(page)
    assert browser.value("typeof hacked") == "undefined"
    assert "Content Security Policy" in browser.seen("Log.entryAdded")[0]["entry"]["text"]


def test_a_fraction_is_stacked_and_its_source_can_be_shown(browser, full):
    browser.open(full)
    edges = "[...document.querySelector('mfrac').children].map(n => n.getBoundingClientRect().top)"
    numerator, denominator = browser.value(edges)
    assert numerator < denominator
    assert "for $3 or $4." in browser.value("document.querySelector('.card').innerText")
    browser.value("document.getElementById('source').click()")
    assert r"$\frac{7}{2}$" in browser.value("document.querySelector('.card').innerText")
