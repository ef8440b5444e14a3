"""Drives headless Chromium over its debugging pipe, so the tests need no driver and no port."""

import base64
import json
import os
import select
import shutil
import signal
import subprocess

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",
    "--no-first-run",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
CTRL, SHIFT = 2, 8
KEY_CODES = {"Enter": 13, "Tab": 9, "Escape": 27}


class Browser:
    def __init__(self, profile):
        # It reads descriptor 3 and writes descriptor 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", CHROMIUM]
        self.process = subprocess.Popen(
            [*command, *FLAGS, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self.unread, self.calls, self.events = b"", 0, []

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "Chromium hangs"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, session=None, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params}
        if session:
            request["sessionId"] = session
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in reply, reply
        return reply["result"]


class Tab:
    def __init__(self, browser, path, width=1280, height=1000, dark=False, scale=1, fragment=""):
        self.browser, self.url = browser, path.as_uri()
        self.target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        attached = browser.call("Target.attachToTarget", targetId=self.target, flatten=True)
        self.session = attached["sessionId"]
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[scheme])
        self.resize(width, height, scale)
        self.load("Page.navigate", url=self.url + fragment)

    def load(self, method, **params):
        before = len(self.events("Page.loadEventFired"))
        self.call(method, **params)
        while len(self.events("Page.loadEventFired")) == before:
            self.browser.receive()
        self.settle()

    def reload(self):
        self.load("Page.reload")

    def back(self, button=None, key=None):
        """Goes back by a button of the page, by a key, or else as the browser's own button does."""
        self.run("void (window.popped = new Promise((go) => addEventListener('popstate', go)))")
        if button:
            self.click(button)
        elif key:
            self.press(key)
        else:
            self.run("history.back()")
        self.run("popped.then(() => null)")

    def close(self):
        self.browser.call("Target.closeTarget", targetId=self.target)

    def call(self, method, **params):
        return self.browser.call(method, self.session, **params)

    def events(self, method):
        mine = (e for e in self.browser.events if e.get("sessionId") == self.session)
        return [e["params"] for e in mine if e["method"] == method]

    def complaints(self):
        """Exceptions, console output, dialogs, refusals by the policy, and other requests."""
        self.settle()
        kinds = "Runtime.exceptionThrown Runtime.consoleAPICalled Log.entryAdded"
        found = [e for kind in kinds.split() for e in self.events(kind)]
        urls = [e["request"]["url"] for e in self.events("Network.requestWillBeSent")]
        return found + [url for url in urls if url != self.url]

    def run(self, code):
        reply = self.call(
            "Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, (reply, self.events("Runtime.exceptionThrown"))
        return reply["result"].get("value")

    def settle(self):
        self.run("new Promise((go) => requestAnimationFrame(() => requestAnimationFrame(go)))")

    def resize(self, width, height, scale=1):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=scale,
            mobile=False,
        )
        self.settle()

    def each(self, selector, code):
        """`code` for every visible element `e` that matches."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.run(f"{found}.filter((e) => e.checkVisibility()).map((e) => {code})")

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def text(self, selector):
        return " ".join(self.texts(selector))

    def table(self, name):
        """Rows by column title. The first column is `name`, without its note."""
        titles = ["name", *self.texts(f"#top-{name} th")[1:]]
        cells = "[...e.cells].map((cell) => cell.firstChild.textContent)"
        return [dict(zip(titles, row)) for row in self.each(f"#top-{name} tbody tr", cells)]

    def tip(self):
        if not self.texts("#tip"):
            return None
        pairs = zip(self.texts("#tip dt"), self.texts("#tip dd"))
        return {"title": self.text("#tip strong"), **dict(pairs)}

    def box(self, selector, text=""):
        """Scrolls to the first element that matches and starts with `text`, and gives its box."""
        place = "(e.scrollIntoView({block: 'nearest'}), e.getBoundingClientRect().toJSON())"
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        first = f"{found}.find((e) => e.textContent.startsWith({json.dumps(text)}))"
        box = self.run(f"((e) => {place})({first})")
        self.settle()
        return box

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **more)

    def hover(self, x, y):
        self.mouse("Moved", x, y)
        return self.tip()

    def drag(self, start, end, modifiers=0):
        self.mouse("Moved", *start)
        self.mouse("Pressed", *start, button="left", clickCount=1, modifiers=modifiers)
        self.mouse("Moved", *end, button="left", buttons=1, modifiers=modifiers)
        self.mouse("Released", *end, button="left", clickCount=1, modifiers=modifiers)

    def click(self, selector, text=""):
        middle = point(self.box(selector, text), 0.5, 0.5)
        self.drag(middle, middle)

    def press(self, *keys):
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            code = KEY_CODES.get(key, 0)
            for kind in ("keyDown", "keyUp"):
                self.call(
                    "Input.dispatchKeyEvent",
                    type=kind,
                    key=key,
                    text=text,
                    windowsVirtualKeyCode=code,
                )

    def choose(self, selector, index):
        self.each(selector, f"(e.selectedIndex = {index}, e.dispatchEvent(new Event('change')))")

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


def point(box, across, down):
    return box["x"] + across * box["width"], box["y"] + down * box["height"]
