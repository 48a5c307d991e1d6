"""Run the system's Firefox under Playwright, with fingers.

Playwright drives it through WebDriver BiDi, but sends no touches, and Firefox allows one session. So Playwright starts
this file as its browser. It starts Firefox and relays the session, to which a test can add commands by HTTP.
"""

import asyncio
import http.client
import itertools
import json
import os
import re
import shutil
import socket
import sys
from pathlib import Path

import aiohttp
from aiohttp import web

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
LOOPBACK = "127.0.0.1"
PREFERENCES = {
    # It starts offline. These keep its services from trying the network all the same.
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.manage-offline-status": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    # These save time.
    "browser.newtabpage.enabled": False,
    "browser.startup.page": 0,
    "dom.ipc.processPrelaunch.enabled": False,
    "general.smoothScroll": False,
    # These let both tabs paint, take touches, and have scroll bars of no width, as in headless Chromium.
    "layout.testing.top-level-always-active": True,
    "dom.w3c_touch_events.enabled": 1,
    "ui.useOverlayScrollbars": 1,
}
# Playwright sends this for every tab, and Firefox 153 does not know it. So `color_scheme` has no effect here.
_SET_COLOUR_SCHEME = "emulation.setMediaFeaturesOverride"
_FIRST_ID = 10**9  # above those of Playwright's commands


class Firefox:
    """This is a running Firefox, whose profile is in `folder`."""

    scrolls_by_touch = False  # its remote touches go straight to the page

    def __init__(self, playwright, folder):
        lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
        (folder / "user.js").write_text("".join(lines))
        self.browser = playwright.firefox.launch(
            channel="moz-firefox",
            executable_path=sys.executable,
            ignore_default_args=True,
            args=[__file__, str(folder)],
            env=os.environ | {"HOME": str(folder), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"},
        )
        self._port = int((folder / "port").read_text())

    def touch(self, page, fingers):
        """Put fingers down together, move each through its points, and lift them."""
        [context] = (tab for tab in self._send("browsingContext.getTree")["contexts"] if _is_tab_of(tab, page))
        sources = []
        for number, points in enumerate(fingers):
            first, *moves = ({"type": "pointerMove", "x": x, "y": y} for x, y in points)
            actions = [first, {"type": "pointerDown", "button": 0}, *moves, {"type": "pointerUp", "button": 0}]
            finger = {"type": "pointer", "id": f"finger {number}", "parameters": {"pointerType": "touch"}}
            sources.append(finger | {"actions": actions})
        self._send("input.performActions", context=context["context"], actions=sources)

    def _send(self, method, **params):
        connection = http.client.HTTPConnection(LOOPBACK, self._port, timeout=30)
        connection.request("POST", "/command", json.dumps({"method": method, "params": params}))
        answer = json.load(connection.getresponse())
        connection.close()
        assert answer["type"] == "success", answer
        return answer["result"]


def _is_tab_of(tab, page):
    return tab["url"].partition("#")[0] == page.url.partition("#")[0]


async def _relay(folder):
    arguments = [FIREFOX, "--headless", "--offline", "--remote-debugging-port=0", "--profile", folder]
    process = await asyncio.create_subprocess_exec(*arguments, stderr=asyncio.subprocess.PIPE)
    async for line in process.stderr:
        if listening := re.search(r"listening on ws://(?:127\.0\.0\.1|localhost):(\d+)", line.decode()):
            break
        sys.stderr.buffer.write(line)
    else:
        sys.exit("Firefox ended before it listened on the loopback address.")
    ended = asyncio.create_task(process.communicate())
    ids, answers, playwright = itertools.count(_FIRST_ID), {}, web.WebSocketResponse(max_msg_size=0)

    async def from_playwright(request):
        await playwright.prepare(request)
        async for message in playwright:
            command = message.json()
            if command["method"] == _SET_COLOUR_SCHEME:
                await playwright.send_json({"type": "success", "id": command["id"], "result": {}})
            else:
                await firefox.send_str(message.data)
        return playwright

    async def from_test(request):
        number = next(ids)
        answers[number] = asyncio.Future()
        await firefox.send_json(await request.json() | {"id": number})
        return web.Response(text=await answers[number])

    app = web.Application()
    app.add_routes([web.get("/session", from_playwright), web.post("/command", from_test)])
    runner = web.AppRunner(app)
    await runner.setup()
    async with aiohttp.ClientSession() as client:
        firefox = await client.ws_connect(f"ws://{LOOPBACK}:{listening[1]}/session", max_msg_size=0)
        server = socket.create_server((LOOPBACK, 0))
        await web.SockSite(runner, server).start()
        port = server.getsockname()[1]
        (folder / "port").write_text(str(port))
        print(f"WebDriver BiDi listening on ws://{LOOPBACK}:{port}", file=sys.stderr, flush=True)  # Playwright's cue
        async for message in firefox:
            if answer := answers.get(message.json().get("id")):
                answer.set_result(message.data)
            else:
                await playwright.send_str(message.data)
    await ended


if __name__ == "__main__":
    asyncio.run(_relay(Path(sys.argv[1])))
