"""Headless Chromium, and what a reader does with a report."""

import json
import os
import shutil

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1400,1000"
)


def find_chromium():
    """The browser and its driver, each None if it is not on the PATH."""
    browsers = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    return next(filter(None, browsers), None), shutil.which("chromedriver")


class Browser(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location, driver = find_chromium()
        for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        super().__init__(options, webdriver.ChromeService(driver))

    def one(self, selector):
        return self.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.execute_script(script, selector)

    def wait_for(self, selector, text):
        WebDriverWait(self, 60, 0.05).until(
            lambda _: any(text in found for found in self.texts(selector)),
            f"{selector} never showed {text!r}",
        )

    def next_frame(self):
        self.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def choose(self, attempt):
        self.execute_script("location.hash = arguments[0]", attempt)
        self.wait_for("#details h2", f"Attempt {attempt} ")

    def chosen_place(self, chart):
        """Where in the window a chart's ring is."""
        self.next_frame()
        script = "return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()"
        ring = self.execute_script(script, f"{chart} .ring")
        return round(ring["x"] + ring["width"] / 2), round(ring["y"] + ring["height"] / 2)

    def emulate(self, width=0, theme="light"):
        """A phone of this width, or with 0 the window itself."""
        screen = {"width": width, "height": 2 * width, "deviceScaleFactor": 0, "mobile": width > 0}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def until(self, condition):
        """Wait for an expression in the page to be true."""
        wait = WebDriverWait(self, 60, 0.05)
        wait.until(lambda _: self.execute_script(f"return {condition}"), f"never: {condition}")

    def press(self, *keys):
        ActionChains(self, duration=0).send_keys(*keys).perform()

    def click_at(self, place):
        actions = ActionChains(self, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(*place).click()
        actions.perform()

    def requests(self):
        """The addresses asked for since the last call, other than inline data."""
        events = (json.loads(entry["message"])["message"] for entry in self.get_log("performance"))
        sent = (event["params"] for event in events if event["method"].endswith("WillBeSent"))
        urls = {request["request"]["url"] for request in sent}
        return {url for url in urls if not url.startswith(("data:", "chrome:"))}
