"""Use the report in a browser as a reader does, with keys, wheel and fingers, and read the labels that it paints."""

import itertools
import re
import shutil

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--no-first-run"]
OFFLINE += ["--disable-gpu"]  # emulating one is slow
LAPTOP = {"viewport": {"width": 1366, "height": 650}}
PHONE = {"viewport": {"width": 375, "height": 667}, "is_mobile": True, "has_touch": True}

# A canvas has no text to read back, so its labels are noted as they are painted. Each painting begins with `scale`.
_NOTE_LABELS = """
const pen = CanvasRenderingContext2D.prototype, { fillText, scale } = pen;
pen.scale = function (...factors) {
  if (this.getTransform().isIdentity && factors[0] === devicePixelRatio) window.painted = [];
  scale.apply(this, factors);
};
pen.fillText = function (text, x, y) {
  const { width } = this.measureText(text);
  if (this.canvas.id === "map") painted.push({ text, x, y, width, bold: /bold/.test(this.font) });
  fillText.call(this, text, x, y);
};
"""
# Firefox reports no request that the page's policy has blocked.
_NOTE_BLOCKED = """
window.blocked = [];
addEventListener("securitypolicyviolation", (event) => blocked.push(event.blockedURI));
"""
# The page's clock is a fake one, but an observer is called in a real frame.
_LABELS_AFTER_A_FRAME = """() => new Promise((resolve) => {
  const observer = new ResizeObserver(() => (observer.disconnect(), resolve(painted)));
  observer.observe(document.body);
})"""
_FINGER_STEPS = 8
_visits = itertools.count()


class Chromium:
    """This is a running Chromium."""

    scrolls_by_touch = True

    def __init__(self, playwright):
        self.browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)

    def touch(self, page, fingers):
        """Put fingers down together, move each through its points, and lift them."""
        session = page.context.new_cdp_session(page)
        for step, places in enumerate(zip(*fingers, strict=True)):
            points = [{"x": x, "y": y} for x, y in places]
            session.send(
                "Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points}
            )
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


class Reader:
    """This is one tab. Opening a tab takes longer than most tests, so it is used for many."""

    def __init__(self, program, device):
        self.program = program
        self.page = program.browser.new_page(offline=True, **device)
        self._problems = []  # requests and errors
        self.page.on("request", lambda request: self._problems.append(request.url))
        self.page.on("pageerror", lambda error: self._problems.append(error))
        self.page.set_default_timeout(15_000)
        self.page.add_init_script(_NOTE_LABELS + _NOTE_BLOCKED)
        self.page.clock.install()

    def open(self, url):
        """Load a page afresh. A new query makes sure of that, where only the fragment has changed."""
        url = re.sub(r"\.html[^#]*", f".html?{next(_visits)}", url, count=1)
        self.page.bring_to_front()  # in Firefox, only one window has the keyboard
        self.page.goto(url)
        own = url.partition("#")[0]  # any other request is one too many; Firefox does not report this one
        self._problems = [problem for problem in self._problems if problem != own]
        return self

    def reopen(self):
        """Load the page's current address afresh, as a link to it would."""
        assert self.take_problems() == []
        return self.open(self.page.url)

    def take_problems(self):
        """Return and forget the page's requests and errors, any elements that words made, and a sideways scroll."""
        problems, self._problems = self._problems + self.page.locator("img, b").all(), []
        problems += self.page.evaluate("blocked.splice(0)")
        is_too_wide = self.page.evaluate("document.documentElement.scrollWidth") > self.page.viewport_size["width"]
        return problems + ["too wide"] * is_too_wide

    def search(self, text, box="#search"):
        self.page.fill(box, text)
        self.page.clock.run_for(1000)

    def text(self, selector):
        return self.page.inner_text(selector)

    def words(self, selector):
        return self.page.locator(f"{selector} button").all_text_contents()

    def labels(self):
        """Return the labels by their text, with their places in the canvas's pixels."""
        return {label["text"]: label for label in self.page.evaluate(_LABELS_AFTER_A_FRAME)}

    def marked(self):
        return {text for text, label in self.labels().items() if label["bold"]}

    def on_screen(self, x, y):
        box = self.page.locator("#map").bounding_box()
        return box["x"] + x, box["y"] + y

    def middle(self):
        box = self.page.locator("#map").bounding_box()
        return self.on_screen(box["width"] / 2, box["height"] / 2)

    def sees(self, selector):
        box, window = self.page.locator(selector).bounding_box(), self.page.viewport_size
        return box["y"] >= 0 and box["y"] + box["height"] <= window["height"] and box["width"] <= window["width"]

    def scrolled(self):
        return self.page.evaluate("scrollY")

    def move_fingers(self, *paths):
        """Each path is a start and an end, in pixels from the middle of the map."""
        x, y = self.middle()
        shares = [step / _FINGER_STEPS for step in range(_FINGER_STEPS + 1)]
        fingers = [[(x + a + (c - a) * t, y + b + (d - b) * t) for t in shares] for (a, b), (c, d) in paths]
        self.program.touch(self.page, fingers)

    def tap_at(self, x, y):
        self.program.touch(self.page, [[(x, y)]])

    def tap(self, selector):
        """Tap the first match. Playwright's own `tap` does nothing in Firefox."""
        target = self.page.locator(selector).first
        target.evaluate("(target) => target.scrollIntoView({ block: 'nearest' })")
        box = target.bounding_box()
        self.tap_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
