import asyncio
import http.client
import json
import socket
import subprocess
import sys
import threading
from types import SimpleNamespace
from urllib.parse import quote, urlsplit

import pytest

from rigs.page import Room, serving
from rigs.views import grey_frame
from whotalks.base.errors import UserError
from whotalks.config.schema import Config
from whotalks.web.access import TOKEN_FILE, saved_token
from whotalks.web.listening import serve_page
from whotalks.web.pictures import Pictures

LOOKS = ["/metrics", "/api/state", "/api/picture", "/api/angles?left=0&top=0&right=1&bottom=1"]
CHANGE = json.dumps({"person": "p0001", "name": "Bo"})


def fetch(address, path, body=None, headers=None):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)
    connection.request("GET" if body is None else "POST", path, body, headers or {})
    with connection.getresponse() as response:
        response.content = response.read()
    connection.close()
    return response


@pytest.fixture
def site(tmp_path):
    room = Room()
    with serving(room, tmp_path, web={"names": ["Robot.example"]}) as address:
        yield SimpleNamespace(
            room=room,
            address=address,
            key={"Authorization": f"Bearer {saved_token(tmp_path)}"},
            status=lambda *arguments, **options: fetch(address, *arguments, **options).status,
        )


def test_it_listens_on_loopback_and_every_answer_has_the_policy(site):
    assert urlsplit(site.address).hostname == "127.0.0.1"
    for path, status in [("/", 200), ("/main.js", 200), ("/api/state", 401), ("/..%2Fserver.py", 404)]:
        response = fetch(site.address, path)
        assert (response.status, response.headers["Cache-Control"]) == (status, "no-store")
        assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")


def test_healthz_needs_no_token_and_says_only_whether_all_is_well(site):
    for ok, status in ((True, 200), (False, 503)):
        site.room.state["ok"] = ok
        response = fetch(site.address, "/healthz")
        assert (response.status, response.content) == (status, b"")


def test_metrics_are_in_base_units_and_hold_no_name_or_id(site):
    private = {"problems": ["Ana's file is damaged"], "camera_name": "rtsp://ana.lan", "run": "ana"}
    site.room.state |= private | {"memory_mb": 273, "latency_ms": 41.5, "frames_dropped": 3, "fps": None}
    text = fetch(site.address, "/metrics", None, site.key).content.decode()
    assert "ana" not in text.lower() and "frames_per_second" not in text
    assert {
        'whotalks_build_info{version="9.9"} 1',
        'whotalks_state{part="camera",state="ok"} 1',
        "whotalks_ok 1",
        "whotalks_problems 1",
        "whotalks_memory_bytes 273000000",
        "whotalks_latency_seconds 0.0415",
        "# TYPE whotalks_frames_dropped_total counter",
    } <= set(text.splitlines())


@pytest.mark.parametrize("path", LOOKS)
def test_nothing_is_seen_without_the_token_from_this_computer_or_through_a_proxy(site, path):
    for place in ({}, {"Host": "robot.example:80"}, {"X-Forwarded-For": "192.0.2.7"}):
        assert site.status(path, None, place) == 401
    assert site.room.asked == 0
    assert site.status(path, None, site.key) == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "localhost.other.example"},
        {"Host": "["},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_sites_are_refused_even_with_the_token(site, headers):
    assert site.status("/api/picture", None, headers | site.key) == 403
    assert site.status("/api/forget", CHANGE, headers | site.key) == 403
    assert site.room.names[0] == "Ana"


@pytest.mark.parametrize("path", ["/api/name", "/api/rename", "/api/forget"])
def test_a_change_needs_the_token(site, path):
    for wrong in ("", "Bearer ", "Bearer é", site.key["Authorization"][:-1]):
        assert site.status(path, CHANGE, {"Authorization": wrong}) == 401
    assert site.room.names[0] == "Ana"
    assert site.status(path, CHANGE, site.key) in (200, 204)
    assert site.room.names[0] != "Ana"


def test_bad_input_is_refused_and_not_logged(site, caplog):
    for body in ("", "[" * 4000, b"\xff", '{"person": 1}', '{"person": "p0001", "name": " "}'):
        assert site.status("/api/rename", body, site.key) == 400
    assert site.status("/api/rename", " " * 5000, site.key) == 413
    for zone in (
        "[",
        '{"bearing_deg": [0, 999]}',
        '{"bearing_deg": [-200, 200]}',
        '{"bearing_deg": [0, NaN]}',
    ):
        assert site.status("/api/state?draft=" + quote(zone), None, site.key) == 400
        assert site.status("/api/zone", f'{{"new": {zone}}}', site.key) == 400
    assert site.status("/api/zone", '{"new": {"bearing_deg": [0, 9]}}') == 401
    assert site.room.ignored == ()
    assert site.status("/api/angles?left=nan&top=0&right=1&bottom=1", None, site.key) == 400
    assert site.status("/", None, {"Authorization": "x" * 9000}) == 400
    assert not caplog.text


def test_the_token_is_private_lasts_and_can_be_replaced_at_once(site, tmp_path):
    def printed(*options):
        (tmp_path / "config.toml").write_text("")
        command = ["page", "--state-dir", tmp_path, "--config", tmp_path / "config.toml", *options]
        return subprocess.check_output([sys.executable, "-m", "whotalks", *command], text=True).strip()

    assert printed() == "http://127.0.0.1:8765/#token=" + site.key["Authorization"].split()[1]
    renewed = {"Authorization": "Bearer " + printed("--new-token").split("=")[1]}
    assert (tmp_path / TOKEN_FILE).stat().st_mode & 0o777 == 0o600
    assert [site.status("/api/forget", CHANGE, key) for key in (site.key, renewed)] == [401, 204]


def test_an_emptied_token_file_unlocks_nothing(site, tmp_path):
    (tmp_path / TOKEN_FILE).write_text("")
    assert site.status("/api/forget", CHANGE, {"Authorization": "Bearer "}) == 401


def test_with_nowhere_to_save_a_token_there_is_no_page(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="cannot save the page's token"):
        asyncio.run(serve_page(Config(web={"port": 0}), tmp_path / "file/state", Room()))


def test_a_taken_port_is_said_plainly(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="in use"):
        asyncio.run(serve_page(Config(web={"port": taken.getsockname()[1]}), tmp_path, Room()))


def test_viewers_share_one_picture_made_off_the_loop():
    threads, whole = [], grey_frame(0, (1921, 1081))

    def planes():
        threads.append(threading.current_thread())
        return whole.planes()

    async def three_viewers():
        pictures = Pictures(10)
        return await asyncio.gather(
            *(pictures.jpeg(SimpleNamespace(size=whole.size, planes=planes)) for _ in "abc")
        )

    assert [jpeg[:2] for jpeg in asyncio.run(three_viewers())] == [b"\xff\xd8"] * 3
    assert len(threads) == 1
    assert threads[0] is not threading.current_thread()


@pytest.mark.parametrize("web", [{"host": "127.0.0..1"}, {"names": ["https://robot.lan"]}])
def test_a_host_that_could_never_be_served_is_refused_by_the_config(web):
    with pytest.raises(ValueError, match="must be only a host name"):
        Config(web=web)
