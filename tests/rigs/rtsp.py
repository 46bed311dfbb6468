"""GStreamer's RTSP server on loopback, sending a Matroska file's H.264 and its sound in real time."""

import signal
import subprocess

from rigs.waiting import free_port, listening, wait_for

PASSWORD = "hunter2"
# GStreamer's bindings come from apt, so this runs under the system's Python.
SERVER = """
import sys, gi
gi.require_versions({"Gst": "1.0", "GstRtspServer": "1.0"})
from gi.repository import GLib, Gst, GstRtspServer as Rtsp
Gst.init(None)
file, port, password = sys.argv[1:]
factory, server, auth, token = Rtsp.RTSPMediaFactory(), Rtsp.RTSPServer(), Rtsp.RTSPAuth(), Rtsp.RTSPToken()
factory.set_launch(
    f"( filesrc location={file} ! matroskademux name=file "
    "file.video_0 ! queue ! rtph264pay name=pay0 pt=96 config-interval=-1 "
    "file.audio_0 ! queue ! flacparse ! flacdec ! audioconvert ! rtpL16pay name=pay1 pt=97 )"
)
factory.add_role_from_structure(
    Gst.Structure.new_from_string("user, media.factory.access=true, media.factory.construct=true")
)
token.set_string("media.factory.role", "user")
auth.add_basic(Rtsp.RTSPAuth.make_basic("ana", password), token)
server.set_auth(auth)
server.set_address("127.0.0.1")
server.set_service(port)
server.get_mount_points().add_factory("/room", factory)
server.attach(None)
GLib.MainLoop().run()
"""


class RtspServer:
    def __init__(self, file):
        self.file, self.port, self.process = file, free_port(), None
        self.url = f"rtsp://ana:{PASSWORD}@127.0.0.1:{self.port}/room"

    def start(self):
        self.process = subprocess.Popen(
            ["/usr/bin/python3", "-c", SERVER, self.file, str(self.port), PASSWORD]
        )
        wait_for(lambda: listening(self.port), "the RTSP server to listen")

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def freeze(self, frozen=True):
        self.process.send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
