"""A writer's flows, in real browsers, against a real server with the toy models."""

import json

import pytest
import toy
from browsers import PHONE
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from serving import ARTICLE, FUTURE, OPINION, PAST, Server


def sentences(browser, within="#plans"):
    return browser.run("return [...document.querySelectorAll(arguments[0])].map(each => each.value)", f"{within} .line textarea")  # fmt: skip


def shows(browser, expected, within="#plans"):
    browser.wait(lambda: sentences(browser, within) == expected)


def chord(browser, *keys):
    actions = ActionChains(browser.driver)
    for key in keys[:-1]:
        actions.key_down(key)
    actions.send_keys(keys[-1])
    for key in keys[:-1]:
        actions.key_up(key)
    actions.perform()


def has_focus(browser, selector):
    browser.wait(lambda: browser.run("return document.activeElement.matches(arguments[0])", selector))


def choose(browser, kind, name):
    browser.click("#open-pipeline")
    Select(browser.find(f"#choices [name={kind}]")).select_by_value(name)
    browser.click("#pipeline-apply")
    browser.wait(lambda: not browser.find_all("dialog[open]"))


@pytest.fixture
def draft(server, browser):
    draft = server.open()
    browser.open(draft.url)
    shows(browser, [PAST, OPINION, FUTURE])
    return draft


def test_an_article_is_pasted_labelled_dragged_and_exported(server, browser):
    browser.open(server.url)
    browser.find("#new-schema option")
    browser.find("#pasted").send_keys(ARTICLE)
    browser.click("#paste-form .primary")
    browser.wait(lambda: browser.texts(".line .name") == ["Past", "Opinion", "Future"])
    assert browser.texts(".line .badge") == ["Pa", "Op", "Fu"]
    assert all("%" in text for text in browser.texts(".sure"))
    grips = browser.find_all(".grip")
    ActionChains(browser.driver, 0).click_and_hold(grips[2]).move_to_element_with_offset(grips[0], 0, -12).release().perform()  # fmt: skip
    shows(browser, [FUTURE, PAST, OPINION])
    browser.click("#undo")
    shows(browser, [PAST, OPINION, FUTURE])
    browser.click("#open-export")
    assert browser.download(lambda: browser.click("[value=markdown]")).read_text() == f"# {ARTICLE}"


def test_a_file_is_opened_and_its_text_stays_text_with_doubts_shown(server, browser, tmp_path):
    markup = '<img src=x onerror="throw 1"> </textarea><b>bold</b>.'
    record = {"headline": markup, "labels": ["Opinion", "Past"], "sentences": [PAST, markup], "left_over": [{"sentence": markup}]}  # fmt: skip
    (tmp_path / "draft.jsonl").write_text(json.dumps(record))
    browser.open(server.url)
    browser.find("#new-schema option")
    browser.run("document.querySelector('#file').hidden = false")
    browser.find("#file").send_keys(str(tmp_path / "draft.jsonl"))
    shows(browser, [PAST, markup])
    assert (browser.text(".aside p"), browser.find_all("main img")) == (markup, [])
    browser.wait(lambda: browser.text(".line:first-child .rival").startswith("or Past"))
    browser.click(".line:first-child .rival")
    browser.wait(lambda: browser.text(".line .name") == "Past")
    browser.click(".brand")
    browser.wait(lambda: markup in browser.texts("#cards b"))


def test_the_keyboard_alone_moves_relabels_adds_locks_and_undoes(browser, draft):
    browser.wait(lambda: browser.press(Keys.TAB) or browser.run("return document.activeElement.matches('.grip')"))
    chord(browser, Keys.ALT, Keys.DOWN)
    shows(browser, [OPINION, PAST, FUTURE])
    browser.press("r", "N", Keys.ESCAPE, "n")
    has_focus(browser, ".is-gap textarea")
    browser.press(f"{FUTURE} {OPINION}", Keys.ESCAPE)
    browser.wait(lambda: draft.column("label") == ["Opinion", "Note", "Future", "Opinion", "Future"])
    browser.press("l", Keys.DELETE)
    browser.wait(lambda: "locked" in browser.text("#toast"))
    browser.press(Keys.UP, Keys.DELETE)
    shows(browser, [OPINION, FUTURE, OPINION, FUTURE])
    assert browser.texts(".aside p") == [PAST]
    chord(browser, Keys.CONTROL, "z")
    shows(browser, [OPINION, PAST, FUTURE, OPINION, FUTURE])


def test_a_version_is_marked_as_the_models_and_the_writers_sentence_is_kept(browser, draft):
    browser.click(".line:nth-child(2) .grip")
    browser.press("v")
    browser.find(".versions .use")
    version = browser.text(".versions li p")
    browser.click(".versions .use")
    shows(browser, [PAST, version, FUTURE])
    assert "Model" in browser.text(".is-model .marks") and "supports it" in browser.text(".is-model .warning")
    assert (len(browser.find_all(".is-model")), browser.texts(".aside p")) == (1, [OPINION])


def test_two_plans_stand_side_by_side_and_a_gap_is_filled(browser, draft):
    browser.click(".new-plan")
    browser.click("[data-preset=empty]")
    for label in ("Future", "Future", "Past"):
        browser.click(f"#palette [value={label}]")
    assert len(browser.find_all("#planned .gap")) == 1
    browser.click("#plan-beside")
    shows(browser, [FUTURE, "", PAST], ".plan:nth-child(2)")
    first, second = (sheet.rect for sheet in browser.find_all(".sheet"))
    assert first["y"] == second["y"] and first["x"] + first["width"] < second["x"]
    browser.click(".plan:nth-child(2) .fill")
    browser.wait(lambda: browser.find_all(".is-model:not(.is-streaming)"))
    for dark in (False, True):
        browser.resize(PHONE)
        browser.set_dark(dark)
        assert not browser.scrolls_sideways()
        browser.screenshot(f"workbench-phone-{'dark' if dark else 'light'}")
    browser.run("document.querySelector('.plan:nth-child(2) .keep').click()")
    browser.wait(lambda: len(browser.find_all(".plan")) == 1)
    assert (draft.column("generated"), draft.column("text", "aside")) == ([False, True, False], [OPINION])


def test_a_plugins_text_streams_in_and_can_be_stopped(browser, draft):
    choose(browser, "generator", "dawdler")
    browser.click(".add")
    has_focus(browser, ".is-gap textarea")
    browser.click(".fill")
    browser.wait(lambda: browser.find_all(".is-streaming.is-model") and sentences(browser)[3])
    browser.click("#stop")
    shows(browser, [PAST, OPINION, FUTURE, ""])
    choose(browser, "generator", "downloader")
    browser.click(".fill")
    browser.wait(lambda: "some/model, once: 250 of 1,000 MB" in browser.text("#activity"))
    browser.wait(lambda: "'downloader' failed" in browser.text("#toast"))


def test_two_tabs_see_each_others_edits_and_a_closed_one_loses_nothing(browser, draft):
    first = browser.driver.current_window_handle
    browser.driver.switch_to.new_window("tab")
    browser.open(draft.url)
    shows(browser, [PAST, OPINION, FUTURE])
    draft.do("move", line=draft.column("id")[0], to=2)
    shows(browser, [OPINION, FUTURE, PAST])
    browser.find("#headline").send_keys(" again")
    browser.driver.close()
    browser.driver.switch_to.window(first)
    browser.reload()
    shows(browser, [OPINION, FUTURE, PAST])
    browser.wait(lambda: draft.state["draft"]["headline"] == "Oslo bank weighs bridge again")


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_a_draft_from_facts_is_flagged_and_survives_a_killed_server(browser, world, tmp_path):
    spec = world.spec | {
        "model": {"name": str(world.root / "chat"), "precision": "fp32"},
        "discriminator": {"use": "sequential", "reader": str(world.root / "gpt2")},
        "layout": "instruct",
        "generator": {"use": "naive", "max_tokens": 8, "retries": 0},
    }
    server = Server(toy.save_json(tmp_path / "spec.json", spec), tmp_path).start()
    try:
        browser.open(server.url)
        browser.find("#new-schema option")
        browser.find("#new-headline").send_keys("Oslo bank weighs bridge")
        browser.find("#new-facts").send_keys(f"- {PAST}\n- {FUTURE}")
        browser.click("#new-written")
        browser.wait(lambda: len(browser.find_all(".is-model .warning")) == 2, seconds=60)
        assert sorted(browser.texts(".source")) == [f"From: {PAST}", f"From: {FUTURE}"]
        written = sentences(browser)
        server.kill()
        browser.find("#headline").send_keys(" offline")
        browser.wait(lambda: "Offline" in browser.text("#saved"))
        server.start()
        browser.reload()
        shows(browser, written)
        browser.wait(lambda: server.http.get("drafts").json()["drafts"][0]["title"].endswith("bridge offline"))
    finally:
        server.kill()
