"""Media files as they really come, made by ffmpeg, and the bad ones."""

import socket
import struct
import subprocess
import wave
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest

from whotalks.base.errors import UserError
from whotalks.base.frames import BgrFrame
from whotalks.base.signals import RATE_HZ, Sound
from whotalks.config import places
from whotalks.config.schema import Config
from whotalks.devices.media import Recording
from whotalks.devices.orientation import Orientation
from whotalks.devices.rig_fit import config_for_file

# A flash and a beep together from 1 s, and a white corner at the top left.
PICTURE = (
    "-f lavfi -i color=0x804020:s=96x64:r=25:d=4,drawbox=0:0:32:16:white:fill,"
    r"drawbox=48:32:48:32:white:fill:enable=gte(t\,1)"
)
SOUND = r"-f lavfi -i aevalsrc=0.5*sin(2*PI*500*t)*gte(t\,1)|0.1*sin(2*PI*900*t):s=48000:d=4"


@pytest.fixture
def make(tmp_path):
    def make(name, arguments):
        subprocess.run(["ffmpeg", "-v", "error", "-nostdin", *arguments.split(), tmp_path / name], check=True)
        return tmp_path / name

    return make


def play(path, **config):
    with Recording(path, Config.model_validate(config)) as recording:
        items = list(recording)
    times = [item.t_s for item in items]
    assert times == sorted(times) and times[0] >= 0
    sounds = [item for item in items if isinstance(item, Sound)]
    assert all(0 < len(sound.samples) <= 512 and sound.samples.dtype == np.float32 for sound in sounds)
    return recording, sounds, [item for item in items if not isinstance(item, Sound)]


def beep_s(sounds):
    sound = next(sound for sound in sounds if abs(sound.samples[:, 0]).max() > 0.25)
    return sound.t_s - (len(sound.samples) - np.argmax(abs(sound.samples[:, 0]) > 0.25)) / RATE_HZ


def flash_s(frames):
    return next(frame.t_s for frame in frames if frame.gray()[-8, -8] > 200)


def white_corner(frame):
    crop = frame.rgb(np.eye(2, 3), frame.size)
    corners = {"top left": (4, 4), "top right": (4, -5), "bottom left": (-5, 4), "bottom right": (-5, -5)}
    [name] = [name for name, at in corners.items() if crop[at].min() > 200]
    assert frame.gray()[corners[name]] > 200 and frame.bgr()[corners[name]].min() > 200
    return name


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.mov", "a.avi", "a.mpg", "a.webm", "a.ts"])
def test_sound_and_picture_share_one_clock(make, name, caplog):
    recording, sounds, frames = play(make(name, f"{PICTURE} {SOUND}"))
    assert (recording.channels, recording.has_picture, recording.cut_off) == (2, True, False)
    assert recording.duration_s == pytest.approx(4, abs=0.2)
    assert len(frames) == 100
    assert beep_s(sounds) == pytest.approx(1, abs=0.05)
    assert flash_s(frames) == pytest.approx(beep_s(sounds), abs=0.03)
    assert not caplog.text


def test_avi_with_reordered_frames_loses_none(make):
    _, _, frames = play(make("a.avi", f"{PICTURE} -c:v libx264 -bf 3"))
    assert np.diff([frame.t_s for frame in frames]) == pytest.approx([0.04] * 99)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.opus", "a.mp3", "a.m4a"])
def test_sound_only(make, name):
    recording, sounds, frames = play(make(name, SOUND))
    assert not (recording.has_picture or frames or recording.cut_off)
    assert beep_s(sounds) == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize(
    ("channels", "rate_hz", "name"),
    [(1, 8000, "a.wav"), (2, 16000, "a.wav"), (3, 44100, "a.flac"), (6, 96000, "a.wav"),
     (8, 22050, "a.flac"), (11, 48000, "a.wav")],
)  # fmt: skip
def test_channels_are_never_mixed_or_reordered(make, channels, rate_hz, name):
    levels = [(channel + 1) / 20 for channel in range(channels)]
    source = f"-f lavfi -i aevalsrc={'|'.join(map(str, levels))}:s={rate_hz}:d=1"
    _, sounds, _ = play(make(name, source))
    assert sounds[5].samples[0] == pytest.approx(levels, abs=1e-3)
    assert sounds[-1].t_s == pytest.approx(1, abs=1e-3)


def test_float_sound_is_kept_finite_and_in_range(make):
    _, sounds, _ = play(make("a.wav", "-f lavfi -i aevalsrc=3|sqrt(-1):s=16000:d=0.2 -c:a pcm_f32le"))
    assert sounds[1].samples[0].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("inputs", "beep", "flash"),
    [(f"{PICTURE} -itsoffset 0.6 {SOUND}", 1.6, 1), (f"-itsoffset 0.6 {PICTURE} {SOUND}", 1, 1.6)],
)
def test_streams_that_start_apart(make, inputs, beep, flash):
    recording, sounds, frames = play(make("a.mkv", f"{inputs} -c:a flac -output_ts_offset 7"))
    assert (beep_s(sounds), flash_s(frames)) == pytest.approx((beep, flash), abs=0.002)
    assert not recording.cut_off


def test_gaps_and_a_variable_frame_rate_keep_their_times(make):
    gaps = r"-af aselect=not(between(t\,0.3\,0.7)) -vf select=gte(t\,1)+not(mod(n\,7)) -fps_mode vfr"
    _, sounds, frames = play(make("a.mkv", f"{PICTURE} {SOUND} {gaps} -c:a pcm_s16le"))
    assert [frame.t_s for frame in frames[:5]] == pytest.approx([0, 0.28, 0.56, 0.84, 1])
    assert beep_s(sounds) == pytest.approx(1, abs=0.002)
    assert sum(len(sound.samples) for sound in sounds) / RATE_HZ == pytest.approx(3.6, abs=0.03)


def test_joined_recordings_play_one_after_the_other(make, tmp_path):
    (tmp_path / "two.mpg").write_bytes(make("a.mpg", f"{PICTURE} {SOUND}").read_bytes() * 2)
    _, sounds, frames = play(tmp_path / "two.mpg")
    assert (sounds[-1].t_s, frames[-1].t_s) == pytest.approx((8, 8), abs=0.15)


def test_the_cameras_delay_is_taken_off(make):
    _, sounds, frames = play(make("a.mkv", f"{PICTURE} {SOUND} -c:a flac"), camera={"delay_s": 0.2})
    assert (beep_s(sounds), flash_s(frames)) == pytest.approx((1, 0.8), abs=0.002)


def test_a_sense_that_is_turned_off_is_not_played(make):
    path = make("a.mkv", f"{PICTURE} {SOUND}")
    assert not play(path, camera={"enabled": False})[2]
    assert not play(path, microphones={"enabled": False})[1]


def test_cover_art_is_no_picture(make):
    cover = make("cover.png", f"{PICTURE} -frames:v 1")
    path = make("a.flac", f"{SOUND} -i {cover} -map 0 -map 1 -c:v copy -disposition:v attached_pic")
    recording, sounds, frames = play(path)
    assert sounds and not frames and not recording.has_picture


@pytest.mark.parametrize(
    "encoding",
    ["", "-pix_fmt yuvj420p", "-pix_fmt yuv420p10le", "-pix_fmt yuv444p", "-c:v mjpeg", "-c:v png",
     "-c:v ffv1 -vf scale=out_range=pc -color_range pc", "-c:v ffv1 -vf scale=95:63",
     "-c:v mjpeg -pix_fmt yuvj422p", "-pix_fmt yuv422p10le"],
)  # fmt: skip
def test_any_pixel_format_gives_the_same_colours(make, encoding):
    _, _, [frame] = play(make("a.mkv", f"{PICTURE} -frames:v 1 {encoding}"))
    assert frame.rgb(np.eye(2, 3), frame.size)[40, 10] == pytest.approx([0x80, 0x40, 0x20], abs=5)
    assert white_corner(frame) == "top left"


def test_pixels_that_are_not_square_are_made_so(make):
    _, _, [frame] = play(make("a.mp4", f"{PICTURE} -frames:v 1 -vf setsar=2"))
    assert frame.size == frame.gray().shape[::-1] == (192, 64)


@pytest.mark.parametrize(
    ("matrix", "corner"),
    [((0, 1, -1, 0), "top right"), ((-1, 0, 0, -1), "bottom right"), ((0, -1, 1, 0), "bottom left")],
)
def test_a_phones_rotation(make, matrix, corner):
    def packed(a, b, c, d):
        return struct.pack(">9i", a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30)

    path = make("a.mp4", f"{PICTURE} -frames:v 1")
    before, track = path.read_bytes().split(b"tkhd")
    path.write_bytes(before + b"tkhd" + track.replace(packed(1, 0, 0, 1), packed(*matrix), 1))
    assert white_corner(play(path)[2][0]) == corner


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_as_its_exif_says(make, orientation):
    path = make("photo.jpg", f"{PICTURE} -frames:v 1")
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 274, 3, 1, orientation, 0, 0)
    jpeg = path.read_bytes()
    path = path.with_name("100%d: me.jpg")
    path.write_bytes(jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:])
    recording, _, [frame] = play(path, camera={"delay_s": 0.1})
    assert not recording.cut_off
    assert np.abs(frame.bgr() - cv2.imread(str(path)).astype(int)).mean() < 4


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("rotation_deg", [0, 90, 180, 270])
def test_turned_frames_agree_with_turned_pixels(rotation_deg, mirror):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    expected = np.rot90(pixels, -rotation_deg // 90)[:, :: -1 if mirror else 1]
    frame = Orientation.of(rotation_deg, mirror).apply(BgrFrame(0, pixels))
    assert np.array_equal(frame.bgr(), expected)
    assert np.array_equal(frame.rgb(np.array([[1.0, 0, -3], [0, 1, -5]]), (8, 6)), expected[5:11, 3:11, ::-1])


def test_the_configs_rotation(make):
    _, _, [frame] = play(make("a.mp4", f"{PICTURE} -frames:v 1"), camera={"rotation_deg": 90})
    assert (frame.size, white_corner(frame)) == ((64, 96), "top right")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("a.mkv", f"{PICTURE} {SOUND} -c:a flac"), ("a.mp4", f"{PICTURE} {SOUND} -movflags faststart"),
     ("a.avi", f"{PICTURE} {SOUND}"), ("a.mpg", f"{PICTURE} {SOUND} -vf noise=alls=60:allf=t"),
     ("a.wav", SOUND), ("a.flac", SOUND), ("a.opus", SOUND)],
)  # fmt: skip
def test_a_file_cut_in_half_plays_its_first_half_and_says_so(make, name, arguments, caplog):
    path = make(name, arguments)
    _, all_sounds, all_frames = play(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 101])
    recording, sounds, frames = play(path)
    assert recording.cut_off and caplog.text.count("is cut off at") == 1
    assert 0.9 < sounds[-1].t_s < 3
    for cut, whole in zip(sounds[:-2], all_sounds, strict=False):
        assert cut.t_s == whole.t_s and np.array_equal(cut.samples, whole.samples)
    for cut, whole in zip(frames[:-3], all_frames, strict=False):
        assert cut.t_s == whole.t_s and np.array_equal(cut.gray(), whole.gray())


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.mpg", "a.avi"])
def test_random_damage_is_played_or_refused(make, name):
    path = make(name, f"{PICTURE} {SOUND} -t 1")
    whole, rng, played = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0), 0
    for _ in range(25):
        damaged = whole.copy()
        damaged[rng.integers(0, len(whole), 20)] = rng.integers(0, 256, 20)
        path.write_bytes(damaged.tobytes())
        try:
            played += bool([frame.gray() for frame in play(path)[2]])
        except UserError as error:
            assert name in str(error)
    assert played > 5


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [header, b"IDAT" + zlib.compress(bytes(999)), b"IEND"]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mp4", None, "no such file"),
        (".", None, "is not a file"),
        ("a.mp4", b"", "is empty"),
        ("a.mp4", b"minutes of the meeting\n" * 200, "is not a video"),
        ("a.txt", b"minutes of the meeting\n" * 200, "is not a video"),
        ("a.jpg", b"minutes of the meeting\n" * 200, "damaged"),
        ("a.srt", b"1\n00:00:01,000 --> 00:00:02,000\nhello\n\n", "no sound or picture"),
        ("a.heic", b"\0\0\0\x18ftypheic" + bytes(99), "cut off or damaged"),
        ("a.png", png_header(15000, 15000), "64 megapixels"),
        ("a.png", png_header(2, 2), "is 2x2 pixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_get_one_clear_message(tmp_path, name, content, message, capfd):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        Recording(tmp_path / name)
    assert capfd.readouterr() == ("", "")


def test_an_mp4_that_lost_its_index(make):
    path = make("a.mp4", f"{PICTURE} {SOUND}")
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(UserError, match="cut off"):
        Recording(path)


def test_an_absurd_sample_rate(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, 1, 0, "NONE", ""))
        file.writeframes(bytes(100_000))
    with pytest.raises(UserError, match="at 1 Hz"):
        Recording(tmp_path / "a.wav")


def test_fewer_channels_than_configured(make):
    with pytest.raises(UserError, match=r"has 2 sound channels, but .* needs 4"):
        play(make("a.wav", SOUND), microphones={"channels": [0, 3]})


def test_an_unfinished_playlist_is_played_from_its_start_as_far_as_it_goes(make, monkeypatch):
    monkeypatch.setattr("whotalks.devices.containers.PLAYLIST_WAIT_S", 0.5)
    playlist = make(
        "a.m3u8", f"{PICTURE} {SOUND} -g 10 -hls_time 0.4 -hls_list_size 0 -hls_flags omit_endlist"
    )
    playlist.write_text(playlist.read_text().replace("TARGETDURATION:0", "TARGETDURATION:600"))
    recording, _, frames = play(playlist)
    assert recording.cut_off and len(frames) >= 99


@pytest.mark.parametrize(
    ("arguments", "named", "rotation_deg", "placed"),
    [
        ("-c:a aac", False, 0, False),
        ("-c:a flac", False, 0, True),
        ("-c:a flac -ac 1", False, 0, False),
        ("-c:a pcm_f32le -ar 16000", False, 180, True),
        ("-c:a aac", True, 180, True),
        ("-c:a flac -ac 1", True, 180, False),
    ],
)
def test_the_devices_rig_describes_only_its_own_recordings(
    make, tmp_path, monkeypatch, arguments, named, rotation_deg, placed
):
    rig = tmp_path / "config.toml"
    rig.write_text('microphones.preset = "respeaker-2mic-v1"\ncamera.rotation_deg = 180')
    monkeypatch.setattr(places, "SERVICE_CONFIG", rig)
    config = config_for_file(make("a.mkv", f"{PICTURE} {SOUND} -t 0.2 {arguments}"), rig if named else None)
    assert (config.camera.rotation_deg, bool(config.microphones.positions_mm)) == (rotation_deg, placed)


def test_a_recording_that_was_saved_upright_is_not_turned_again(make):
    path = make("a.mkv", f"{PICTURE} -frames:v 1 -metadata WHOTALKS=upright")
    assert white_corner(play(path, camera={"rotation_deg": 90})[2][0]) == "top left"


def test_a_playlist_reaches_no_server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        playlist = tmp_path / "a.m3u8"
        playlist.write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n")
        for source in (playlist, url):
            with pytest.raises(UserError):
                Recording(source)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_gaps_in_the_sound_start_no_threads(make):
    path = make("a.mka", r"-f lavfi -i sine=r=48000:d=4 -af asetpts=PTS*4 -c:a pcm_s16le")
    before = len(list(Path("/proc/self/task").iterdir()))
    with Recording(path) as recording:
        assert max(len(list(Path("/proc/self/task").iterdir())) for _ in recording) <= before


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "ac3"), ("a.mp4", "aac"), ("a.mkv", "flac")])
def test_a_films_dialogue_is_heard_from_its_centre_channel(make, name, codec):
    path = make(name, f"{SOUND} -af pan=5.1|FC=c0|FL=c1|FR=c1 -c:a {codec}")
    assert abs(play(path)[1][-20].samples[:, 0]).max() > 0.4
    assert abs(play(path, microphones={"channels": [0, 1]})[1][-20].samples[:, 0]).max() < 0.15


def test_the_default_track_is_played(make):
    tracks = "-map 0 -map 1 -disposition:a:0 0 -disposition:a:1 default -t 2 -c:a flac"
    _, sounds, _ = play(make("a.mkv", f"-f lavfi -i anullsrc {SOUND} {tracks}"))
    assert beep_s(sounds) == pytest.approx(1, abs=0.002)


def test_the_channels_the_rate_and_the_shape_may_change(make, tmp_path, caplog):
    first = make("a.ts", f"{PICTURE} {SOUND} -c:v libx264 -c:a aac -ac 1 -ar 32000")
    second = make("b.ts", f"{PICTURE} {SOUND} -c:v libx264 -c:a aac -vf scale=32:96,setsar=2")
    (tmp_path / "c.ts").write_bytes(first.read_bytes() + second.read_bytes())
    recording, sounds, frames = play(tmp_path / "c.ts")
    assert [each.samples.shape[1] for each in (sounds[0], sounds[-1])] == [1, 2]
    assert [each.size for each in (frames[0], frames[-1])] == [(96, 64), (64, 96)]
    assert len(frames) == 200 and sum(len(each.samples) for each in sounds) / RATE_HZ > 8
    beep_then_s = beep_s([each for each in sounds if each.t_s > 4.5])
    assert flash_s(frames[100:]) == pytest.approx(beep_then_s, abs=0.03)
    assert {each.samples.shape[1] for each in recording.soundtrack(48000)} == {1}


@pytest.mark.parametrize("picture", ["-bf 0", "-bf 3"])
def test_a_recording_that_was_paused_for_hours_stays_in_step(make, picture):
    """Its picture resumes later than its sound."""
    pause = (
        r"-af asetpts=PTS+gte(T\,0.5)*8000/TB -vf select=lt(t\,0.4)+gt(t\,0.9),setpts=PTS+gte(T\,0.5)*8000/TB"
    )
    options = f"-fps_mode passthrough -c:a pcm_s16le -c:v libx264 {picture}"
    _, sounds, frames = play(make("a.mkv", f"{PICTURE} {SOUND} {pause} {options}"))
    assert flash_s(frames) == pytest.approx(beep_s(sounds), abs=0.01) and sounds[-1].t_s < 5


@pytest.mark.parametrize("transfer", ["arib-std-b67", "smpte2084"])
def test_hdr_has_the_colours_of_the_plain_picture(make, transfer):
    to_hdr = f"zscale=tin=bt709:pin=bt709:min=170m:rin=tv:t={transfer}:p=bt2020:m=bt2020nc:r=tv:npl=203"
    tags = f"-color_trc {transfer} -color_primaries bt2020 -colorspace bt2020nc"
    _, _, [frame] = play(make("a.mkv", f"{PICTURE} -frames:v 1 -vf {to_hdr},format=yuv420p10le {tags}"))
    assert frame.rgb(np.eye(2, 3), frame.size)[40, 10] == pytest.approx([0x80, 0x40, 0x20], abs=8)
    assert white_corner(frame) == "top left"


@pytest.mark.parametrize(
    ("encoding", "share"), [("libx264 -b_strategy 0", 0.5), ("mpeg2video -bf 2", 0.67), ("libx264 -bf 0", 1)]
)
def test_frames_that_are_not_wanted_are_spared_but_never_two_in_a_row(make, encoding, share):
    path = make("a.mkv", f"-f lavfi -i testsrc=s=96x64:r=25:d=4 -c:v {encoding}")
    whole = {round(frame.t_s, 3): frame.gray() for frame in play(path)[2]}
    with Recording(path) as recording:
        recording.wants_every_frame = lambda: False
        frames = list(recording)
    assert len(frames) == pytest.approx(100 * share, abs=4) and not recording.cut_off
    assert np.diff([frame.t_s for frame in frames]).max() < 0.081
    assert all(np.array_equal(frame.gray(), whole[round(frame.t_s, 3)]) for frame in frames)
