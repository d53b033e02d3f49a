"""The `browser` fixture, which runs a test in headless Chromium and again in headless Firefox.

    from browsers import browser  # noqa: F401  (in a conftest.py)

    def test_the_page_fits_a_phone(browser):
        browser.open(path_or_url, size=PHONE, dark=True)
        browser.click("#save")
        assert browser.text("#status") == "Saved"
        assert not browser.scrolls_sideways()
        browser.screenshot("saved")

A browser is skipped unless it and its driver are on PATH; nothing is downloaded. A test fails if its page throws an
error, or loads anything from another machine. Screenshots go to the folder that SCTG_SCREENSHOTS names, or else to
the test's temporary folder.
"""

import contextlib
import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from selenium import webdriver
from selenium.common.exceptions import TimeoutException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

DESKTOP = (1280, 800)
PHONE = (360, 640)

_LOCAL_HOSTS = ("127.0.0.1", "localhost")


class Browser:
    """One tab. Elements are named by CSS selectors, and `driver` is Selenium's own, for anything else."""

    def __init__(self, name, driver, downloads, screenshots):
        self.name = name
        self.driver = driver
        self.downloads = downloads
        self.screenshots = screenshots

    def open(self, page, size=DESKTOP, dark=False):
        """Load a `Path` or a URL."""
        self.resize(size)
        self.set_dark(dark)
        self.driver.get(page.as_uri() if isinstance(page, Path) else page)

    def reload(self):
        self.driver.refresh()

    def resize(self, size):
        """Set the size of the page itself, since neither browser lets a window be as narrow as a phone."""
        viewport = {"width": size[0], "height": size[1]}
        self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=viewport)

    def set_dark(self, dark):
        if self.name == "chromium":
            scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
            self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})
        else:
            with self.driver.context(self.driver.CONTEXT_CHROME):
                preference = "layout.css.prefers-color-scheme.content-override"
                self.run("Services.prefs.setIntPref(...arguments)", preference, 0 if dark else 1)
        self.wait(lambda: self.run("return matchMedia('(prefers-color-scheme: dark)').matches") == dark)

    def run(self, script, *arguments):
        """Run the body of a JavaScript function, and give what it returns."""
        return self.driver.execute_script(script, *arguments)

    def wait(self, condition, seconds=20):
        """The first true value that `condition()` returns."""
        return WebDriverWait(self.driver, seconds, poll_frequency=0.05).until(lambda _: condition())

    def find_all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector):
        """The first match, once there is one."""
        try:
            return self.wait(lambda: self.find_all(selector))[0]
        except TimeoutException:
            pytest.fail(f"nothing on the page matches {selector}")

    def text(self, selector):
        return self.find(selector).text

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(each => each.innerText)", selector)

    def click(self, selector):
        self.find(selector).click()

    def press(self, *keys):
        """Type wherever the focus is. Selenium's `Keys` names the keys that are not characters."""
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def scrolls_sideways(self):
        return self.run("return document.documentElement.scrollWidth > document.documentElement.clientWidth")

    def download(self, action):
        """The file that `action()` makes the page save."""
        before = set(self.downloads.iterdir())
        action()

        def finished():
            new = list(set(self.downloads.iterdir()) - before)
            if len(new) != 1 or new[0].suffix in (".part", ".crdownload") or new[0].name.startswith("."):
                return None
            with contextlib.suppress(FileNotFoundError):
                return new[0].stat().st_size > 0 and new[0]

        return self.wait(finished)

    def screenshot(self, name):
        self.screenshots.mkdir(parents=True, exist_ok=True)
        path = self.screenshots / f"{name}-{self.name}.png"
        path.write_bytes(self.driver.get_screenshot_as_png())
        return path


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]} on PATH")


def _start_chromium(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = _program("chromium", "chromium-browser", "google-chrome")
    options.enable_bidi = True
    for flag in (
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--no-proxy-server",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-dev-shm-usage",
        "--host-resolver-rules=MAP * ~NOTFOUND, " + ", ".join(f"EXCLUDE {host}" for host in _LOCAL_HOSTS),
    ):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root with its sandbox
    preferences = {
        "download.default_directory": str(downloads),
        "profile.default_content_setting_values.automatic_downloads": 1,
    }
    options.add_experimental_option("prefs", preferences)
    return webdriver.Chrome(options, webdriver.ChromeService(_program("chromedriver")))


def _start_firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = _program("firefox", "firefox-esr")
    options.enable_bidi = True
    options.add_argument("--headless")
    for name, value in {
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
        "datareporting.healthreport.uploadEnabled": False,
        "datareporting.policy.dataSubmissionEnabled": False,
        "datareporting.usage.uploadEnabled": False,
        "toolkit.telemetry.enabled": False,
        "network.dns.disabled": True,
        "network.proxy.type": 0,
    }.items():
        options.set_preference(name, value)
    # `set_dark` changes a preference while Firefox runs, which takes system access.
    service = webdriver.FirefoxService(_program("geckodriver"), service_args=["--allow-system-access"])
    return webdriver.Firefox(options, service)


_STARTERS = {"chromium": _start_chromium, "firefox": _start_firefox}

# A session fixture would start each browser again for every conftest.py that imports it.
_running = {}


@pytest.fixture(params=list(_STARTERS))
def browser(request, tmp_path, tmp_path_factory):
    name = request.param
    if name not in _running:
        downloads = tmp_path_factory.mktemp(f"{name}-downloads")
        driver, errors = _STARTERS[name](downloads), []
        request.config.add_cleanup(driver.quit)
        driver.script.add_javascript_error_handler(errors.append)
        _running[name] = driver, downloads, errors, driver.current_window_handle
    driver, downloads, errors, first_tab = _running[name]
    errors.clear()
    driver.switch_to.new_window("tab")
    if name == "chromium":  # else a headless tab may lose the focus, and with it `:focus` and its events
        driver.execute_cdp_cmd("Emulation.setFocusEmulationEnabled", {"enabled": True})
    yield Browser(name, driver, downloads, Path(os.environ.get("SCTG_SCREENSHOTS", tmp_path)))
    loaded = []
    for tab in set(driver.window_handles) - {first_tab}:
        driver.switch_to.window(tab)
        loaded += driver.execute_script("return performance.getEntriesByType('resource').map(each => each.name)")
        driver.close()
    driver.switch_to.window(first_tab)
    for file in downloads.iterdir():
        file.unlink()
    outside = [url for url in loaded if urlsplit(url).hostname not in (None, *_LOCAL_HOSTS)]
    assert not errors, f"the page threw {errors}"
    assert not outside, f"the page loaded {outside}"
