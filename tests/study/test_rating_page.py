"""The rating page, used as a rater would, in each browser."""

import json

import pytest
from browsers import DESKTOP, PHONE
from selenium.webdriver import ActionChains, Keys

from sctg.core import Document
from sctg.study import export_pages, import_ratings
from sctg.study.agreement import rating_tables
from sctg.study.folder import RunFolder

HOSTILE = "</script><img src=x onerror=\"document.title='hacked'\"> =1+1"
WHOLE_DOCUMENT = "1110543"
"""The keys that answer four sentences and three scales."""

each_size = pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])


@pytest.fixture
def page(news_run):
    return export_pages(news_run, ["Ana"])[0]


def highlighted(browser):
    """The highlighted question's place in its document, having checked that the focus is there too."""
    place, focused = browser.run(
        """const rows = [...document.querySelectorAll('.question')];
        return [document.querySelector('[aria-current]'), document.activeElement].map(row => rows.indexOf(row))"""
    )
    assert place == focused
    return None if place < 0 else place


def chosen(browser):
    return browser.run("return [...document.querySelectorAll('[aria-pressed=true]')].map(b => b.lastChild.data)")


def in_view(browser, selector):
    """Whether the element lies wholly between the two bars."""
    return browser.run(
        """const [box, top, bottom] = [...arguments].map(each => document.querySelector(each).getBoundingClientRect());
        return box.top >= top.bottom && box.bottom <= bottom.top""",
        selector,
        "header",
        "footer",
    )


def choice(browser, question, name):
    """A question's button, scrolled into view."""
    row = browser.find_all(".question")[question]
    button = row.find_element("xpath", f".//button[text()='{name}']")
    browser.run("arguments[0].scrollIntoView({block: 'center'})", button)
    return button


def means(run, file):
    import_ratings(run, [file])
    return rating_tables(RunFolder(run))[0].rows[0][1:]


def test_rate_by_keyboard_reload_save_and_import(news_run, page, browser):
    browser.open(page)
    browser.press("17110")  # 7 is no answer here
    browser.reload()
    assert (chosen(browser), highlighted(browser)) == (["Yes", "Yes", "Yes", "No"], 4)
    browser.press("543", Keys.ENTER, WHOLE_DOCUMENT, Keys.ENTER, WHOLE_DOCUMENT)
    assert browser.text("#status").startswith("3 finished")
    file = browser.download(lambda: browser.press(Keys.ENTER))
    assert file.name == "ratings-Ana.json"
    assert "ratings-Ana.json in your downloads, and send it back. It holds 21 of 21" in browser.text("#saved")
    assert means(news_run, file) == ["3", "0.75", "5.00", "4.00", "3.00"]


@each_size
def test_pick_roles_blind_by_key_and_by_pointer(news_run, browser, size):
    browser.open(export_pages(news_run, ["Ana"], blind=True)[0], size)
    browser.press("10")
    choice(browser, 2, "Evaluation").click()
    choice(browser, 3, "Expectation").click()
    assert chosen(browser) == ["Main Event", "None of these", "Evaluation", "Expectation"]
    if size == PHONE:
        browser.click("#open-guide")
        browser.screenshot("guide")
    assert "An opinion or comment on the events." in browser.text("#guide")
    browser.press(Keys.ESCAPE, "s")
    assert means(news_run, browser.download(lambda: browser.click("#save-anyway"))) == ["1", "0.75"]


def test_a_changed_answer_wins_when_the_older_save_is_imported_last(news_run, page, browser):
    browser.open(page)
    saves = []
    for keys in ["1"], [Keys.ARROW_UP, "0"]:
        browser.press(*keys, "s")
        saves.append(browser.download(lambda: browser.click("#save-anyway")))
        browser.press(Keys.ENTER)
    older, newer = saves
    older.touch()
    import_ratings(news_run, [newer])
    assert means(news_run, older) == ["1", "0.00"]


@each_size
def test_a_doubled_last_score_rates_nothing_else_and_the_next_document_opens_at_its_top(page, browser, size):
    browser.open(page, size)
    browser.press(WHOLE_DOCUMENT[:-1], "11")
    ActionChains(browser.driver, duration=0).double_click(choice(browser, 6, "5")).perform()
    assert browser.text("#place") == "1 of 3"
    assert chosen(browser) == ["Yes", "Yes", "Yes", "No", "5", "4", "5"]
    assert browser.run("return scrollY") > 0
    browser.click("#next")
    assert (browser.text("#place"), chosen(browser), highlighted(browser)) == ("2 of 3", [], 0)
    assert browser.run("return scrollY") == 0
    assert in_view(browser, "h1")


@each_size
def test_skipped_questions_are_found_and_an_unfinished_save_warns(page, browser, size):
    browser.open(page, size)
    browser.press("11105", Keys.ARROW_DOWN, "3", Keys.ENTER, Keys.ARROW_DOWN, "1")
    assert browser.text("#skipped") == "2 skipped"
    browser.click("#skipped")
    assert (browser.text("#place"), highlighted(browser)) == ("1 of 3", 5)
    assert in_view(browser, ".skipped")
    browser.screenshot(f"skipped-{size[0]}")
    browser.press("n")
    assert (browser.text("#place"), highlighted(browser)) == ("2 of 3", 0)
    browser.click("#save")
    assert "14 questions in 3 documents have no answer" in browser.text("#unfinished")
    browser.screenshot(f"unfinished-{size[0]}")
    browser.press("1")  # no key answers a question behind a dialog
    browser.click("#find-first")
    assert (browser.text("#place"), highlighted(browser)) == ("1 of 3", 5)
    browser.press("4")
    assert browser.text("#skipped") == "1 skipped"
    assert not list(browser.downloads.iterdir())


def test_tab_and_the_highlight_agree(page, browser):
    browser.open(page)
    browser.press(Keys.TAB, Keys.TAB)
    assert highlighted(browser) == 2
    browser.press("0")
    ActionChains(browser.driver).key_down(Keys.SHIFT).send_keys(Keys.TAB * 2).key_up(Keys.SHIFT).perform()
    assert highlighted(browser) == 1
    browser.press("1")
    assert chosen(browser) == ["Yes", "No"]
    browser.press(Keys.TAB * 5)
    assert highlighted(browser) is None
    browser.press(Keys.ARROW_UP)
    assert highlighted(browser) == 6


def test_number_keys_work_when_a_plan_starts_with_any_role_and_text_stays_text(copy_run, browser):
    sentences = [f"It said {HOSTILE}.", "The port shut.", None, f"See {'long' * 40}."]
    run = copy_run([Document(HOSTILE, ["*", "Main Event", "Evaluation", "Evaluation"], sentences, "a")])
    browser.open(export_pages(run, ["Ana"])[0], PHONE)
    assert browser.text("h1") == HOSTILE
    assert browser.texts("#sentences p") == [text for text in sentences if text]
    assert (browser.driver.title, browser.find_all("img")) == ("Rate documents: Ana", [])
    assert not browser.scrolls_sideways()
    browser.press("10543")
    (answer,) = json.loads(browser.download(lambda: browser.press("s")).read_text())["answers"].values()
    assert answer["accuracy"] == [None, 1, 0]


@pytest.mark.parametrize(
    "refusal",
    [
        "Object.defineProperty(window, 'localStorage', {get() { throw new DOMException('', 'SecurityError') }})",
        "Storage.prototype.setItem = () => { throw new DOMException('', 'QuotaExceededError') }",
    ],
    ids=["blocked", "full"],
)
def test_without_storage_the_page_says_so_and_still_saves(news_run, page, browser, refusal):
    page.write_text(page.read_text("utf-8").replace("<header>", f"<script>{refusal}</script><header>"), "utf-8")
    browser.open(page, PHONE)
    assert "will not keep your answers" in browser.text("#no-storage")
    browser.screenshot("no-storage")
    browser.press(WHOLE_DOCUMENT, "s")
    leaving_is_free = "return dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    assert not browser.run(leaving_is_free)
    file = browser.download(lambda: browser.click("#save-anyway"))
    assert browser.run(leaving_is_free)
    assert means(news_run, file) == ["1", "0.75", "5.00", "4.00", "3.00"]


def test_two_tabs_keep_each_others_answers(page, browser):
    browser.open(page)
    first_tab = browser.driver.current_window_handle
    browser.driver.switch_to.new_window("tab")
    browser.open(page)
    browser.press(Keys.ARROW_DOWN, "0")
    browser.driver.switch_to.window(first_tab)
    browser.wait(lambda: chosen(browser) == ["No"])
    browser.press("1")
    browser.reload()
    assert chosen(browser) == ["Yes", "No"]


@each_size
@pytest.mark.parametrize("blind", [False, True], ids=["shown", "blind"])
def test_the_page_fits_the_screen_in_light_and_dark(news_run, browser, size, blind):
    browser.open(export_pages(news_run, ["Ana"], blind=blind)[0], size)
    assert not browser.scrolls_sideways()
    assert in_view(browser, ".question")
    buttons = "[...document.querySelectorAll('.choices button')].map(each => each.getBoundingClientRect())"
    assert browser.run(f"return Math.min(...{buttons}.flatMap(box => [box.width, box.height]))") >= 40
    if size == PHONE:
        assert browser.find(".words p").size["width"] > 0.8 * size[0]
    browser.press("1")
    for dark in False, True:
        browser.set_dark(dark)
        red = browser.run("return parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
        assert (red < 128) == dark
        browser.screenshot(f"{'blind' if blind else 'shown'}-{size[0]}-{'dark' if dark else 'light'}")
