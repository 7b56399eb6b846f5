"""A report in Chromium or Firefox, used as a reader would use it."""

import base64
import shutil
import subprocess

import pytest
from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

BROWSERS = {
    "chromium": (("chromium", "chromium-browser"), "chromedriver"),
    "firefox": (("firefox-esr", "firefox"), "geckodriver"),
}


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not on PATH")


def _start(kind, downloads, scripts):
    names, driver = BROWSERS[kind]
    options = webdriver.ChromeOptions() if kind == "chromium" else webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = _program(*names), True
    options.add_argument("--headless")
    if kind == "chromium":
        options.add_argument("--no-sandbox")  # which cannot start as root
        options.add_argument("--disable-dev-shm-usage")
        preferences = {"download.default_directory": str(downloads)}
        preferences["profile.default_content_setting_values.javascript"] = 1 if scripts else 2
        options.add_experimental_option("prefs", preferences)
        return webdriver.Chrome(options, webdriver.ChromeService(_program(driver)))
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    return webdriver.Firefox(options, webdriver.FirefoxService(_program(driver)))


class Reader:
    def __init__(self, kind, report, folder, scripts=True):
        self.folder, self.address = folder, report.as_uri()
        self.driver = _start(kind, folder, scripts)
        self.complaints, self.requests = [], []
        self.driver.script.add_console_message_handler(lambda entry: self.complaints.append(entry.text))
        self.driver.script.add_javascript_error_handler(lambda entry: self.complaints.append(entry.text))
        self.driver.network.add_event_handler("before_request_sent", self.requests.append)
        self.resize(1280)
        self.driver.get(self.address)
        if scripts:
            self.wait(lambda: self.all("body[data-ready]"))

    def resize(self, width):
        size = {"width": width, "height": 900}
        self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=size)

    def wait(self, condition):
        return WebDriverWait(self.driver, 30, 0.15).until(lambda _: condition())

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def see(self, selector):
        """Scrolls to the element, and waits for it if it is still to be drawn."""
        element = self.wait(lambda: self.all(selector))[0]
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(own => own.textContent)", selector)

    def search(self, table, query):
        """The rows on show, each by its columns' headings."""
        field = self.see(f".table[data-name='{table}'] [type=search]")
        self.run("arguments[0].value = arguments[1]", field, f"{query}?")  # only the last stroke is typed, for speed
        field.send_keys(Keys.END, Keys.BACKSPACE)
        return self.rows(table)

    def rows(self, table):
        headings = self.texts(f".table[data-name='{table}'] .explore th")
        cells = self.texts(f".table[data-name='{table}'] .explore td:not(.dt-empty)")
        return [dict(zip(headings, cells[at:], strict=False)) for at in range(0, len(cells), len(headings))]

    def download(self, table):
        before = set(self.folder.glob("*.tsv"))
        self.see(f".table[data-name='{table}'] .download").click()
        return self.wait(lambda: [path for path in set(self.folder.glob("*.tsv")) - before if path.stat().st_size])[0]

    def plot(self, figure, panel=0):
        selector = f"figure[data-name='{figure}'] .panel:nth-child({panel + 1}) .plot"
        self.see(selector)
        self.wait(lambda: self.all(f"{selector} .xtick"))
        return self.see(selector)

    def point_at(self, plot, words):
        """Moves the mouse to the point whose tip has these words, and gives the lines of the tip that appears."""
        x, y = self.run(
            """const [plot, words] = arguments, { xaxis, yaxis } = plot._fullLayout, box = plot.getBoundingClientRect();
            const has = (tip) => words.every((word) => tip.includes(word));
            const trace = plot.data.find((own) => own.hovertext?.some(has)), at = trace.hovertext.findIndex(has);
            return [box.x + xaxis._offset + xaxis.l2p(trace.x[at]), box.y + yaxis._offset + yaxis.l2p(trace.y[at])];""",
            plot,
            words,
        )
        actions = ActionBuilder(self.driver, duration=0)
        actions.pointer_action.move_to_location(round(x), round(y) + 1).move_to_location(round(x), round(y))
        actions.perform()
        tip = "return [...arguments[0].querySelectorAll('.hovertext tspan.line')].map(line => line.textContent)"
        return self.wait(lambda: self.run(tip, plot))

    def click_here(self):
        actions = ActionBuilder(self.driver)
        actions.pointer_action.click()
        actions.perform()

    def printed(self, *options):
        """What pdftotext reads from the printed report."""
        path = self.folder / "printed.pdf"
        if not path.exists():
            path.write_bytes(base64.b64decode(self.driver.print_page()))
        return subprocess.run([_program("pdftotext"), *options, path, "-"], capture_output=True, text=True).stdout
