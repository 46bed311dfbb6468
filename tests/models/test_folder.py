"""Loading and converting the real models, from folders in any state."""

import hashlib
import shutil
import subprocess
import sys
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rigs.demo_truth import CLIP
from whotalks.base.errors import UserError
from whotalks.base.signals import Sound
from whotalks.cues.mouth.lip_network import FRAMES, VISUAL
from whotalks.devices.media import Recording
from whotalks.models import conversions, folder
from whotalks.models.folder import GAVE_UP, Models, open_models
from whotalks.models.manifest import MANIFEST
from whotalks.models.runtimes import interpreter
from whotalks.seeing.detectors import CLOSE_SIDE_PX

GRAPHS = [role for role in MANIFEST if role != "lips"]


@pytest.fixture
def by_hand(models, tmp_path):
    def fill(*roles):
        for role in roles:
            shutil.copy(models.path(role), tmp_path)
        return Models(tmp_path)

    return fill


@pytest.fixture(scope="module")
def frame():
    with Recording(CLIP) as clip:
        return next(item for item in clip if not isinstance(item, Sound))


def outputs(model, frame, scale, left=0, top=0):
    """Smallest first."""
    [source] = model.get_input_details()
    _, height, width, _ = source["shape"]
    crop = frame.rgb(np.array([[1.0, 0, -left], [0, 1, -top]]) * scale, (width, height))
    model.set_tensor(source["index"], crop[None] / np.float32(127.5) - 1)
    model.invoke()
    return sorted((model.get_tensor(each["index"])[0] for each in model.get_output_details()), key=np.size)


def published(models, role):
    return interpreter(models.path(role).read_bytes())


def test_int8_weights_find_what_float_finds(models, frame):
    model = models.tflite("faces")
    assert sum(tensor["dtype"] == np.int8 for tensor in model.get_tensor_details()) > 70
    (logits, boxes), (float_logits, float_boxes) = (
        outputs(each, frame, 0.15) for each in (model, published(models, "faces"))
    )
    found = float_logits[:, 0] > 0.5
    assert found.any() and (logits[found] > 0).all()
    assert np.abs(boxes - float_boxes)[found, :4].max() < 2


@pytest.mark.parametrize(("width", "height"), [(64, 64), (192, 128)])
def test_the_detector_takes_other_sizes(models, frame, width, height):
    logits, _ = outputs(models.tflite("faces", (width, height)), frame, 0.2, left=500, top=100)
    # Cells are 20 of the frame's pixels wide, and the first face in the window is the middle one.
    rows, columns = np.nonzero(logits.reshape(height // 4, width // 4)[:, :16] > 0)
    assert (500 + columns.mean() * 20, 100 + rows.mean() * 20) == pytest.approx((640, 290), abs=35)


def test_the_mesh_is_unchanged_but_for_its_face_map(models, frame):
    *kept, face_map = outputs(models.tflite("mesh"), frame, 1, 544, 190)
    for new, old in zip(kept, outputs(published(models, "mesh"), frame, 1, 544, 190), strict=True):
        np.testing.assert_allclose(new, old, atol=1e-3)
    assert face_map.shape == (6, 6, 128) and face_map.std() > 0.1


def test_a_model_is_converted_once_and_again_if_the_copy_is_damaged(by_hand, tmp_path, monkeypatch):
    by_hand("mesh").tflite("mesh")
    built = tmp_path / "built/mesh.tflite"
    whole = built.read_bytes()
    built.write_bytes(whole[:5000] + bytes(len(whole) - 5000))
    Models(tmp_path).tflite("mesh")
    assert built.read_bytes() == whole
    monkeypatch.delattr(conversions, "mesh_with_face_map")
    assert len(Models(tmp_path).tflite("mesh").get_output_details()) == 3


def test_a_hand_filled_folder_is_converted_when_it_is_opened(by_hand, tmp_path, monkeypatch):
    by_hand(*GRAPHS)
    (tmp_path / GAVE_UP).write_text("lips")
    monkeypatch.setenv("WHOTALKS_MODELS", str(tmp_path))
    open_models()
    assert {path.stem for path in tmp_path.glob("built/*.tflite")} == {*GRAPHS, "faces-96-96"}


def test_a_model_that_cannot_be_converted_is_done_without_or_refused_by_name(
    by_hand, tmp_path, monkeypatch, caplog
):
    by_hand("mesh", "faceprint")
    monkeypatch.setenv("WHOTALKS_MODELS", str(tmp_path))
    monkeypatch.setattr(Models, "check", lambda *_: None)
    (tmp_path / GAVE_UP).write_text(" ".join(MANIFEST))
    broken = replace(MANIFEST["faceprint"], recipe="conversions.small_segmenter")
    monkeypatch.setitem(MANIFEST, "faceprint", broken)
    opened = open_models()
    assert (opened.has("mesh"), opened.has("faceprint")) == (True, False)
    assert "cannot be converted" in caplog.text and "so names are off" in caplog.text
    monkeypatch.setitem(MANIFEST, "faceprint", replace(broken, without=None))
    with pytest.raises(UserError, match=f"{broken.file} cannot be converted"):
        open_models()


def test_new_weights_in_the_package_replace_the_converted_copy_ahead(by_hand, tmp_path, monkeypatch):
    models, built = by_hand("speech"), tmp_path / "built/speech.tflite"
    package = shutil.copytree(Path(folder.__file__).parent, tmp_path / "package")
    monkeypatch.setattr(folder, "__file__", str(package / "folder.py"))
    monkeypatch.setattr(folder, "_recipes_crc", folder._recipes_crc.__wrapped__)
    models.convert_ahead()
    before = built.read_bytes()
    (package / "speech_weights.npz").write_bytes(b"others")
    models.convert_ahead()
    assert built.read_bytes() != before


def test_networks_are_shared_across_reloads_and_released_when_their_file_changes(
    by_hand, tmp_path, monkeypatch
):
    by_hand(*GRAPHS)
    (tmp_path / GAVE_UP).write_text("lips")
    monkeypatch.setenv("WHOTALKS_MODELS", str(tmp_path))
    loaded = weakref.ref(open_models().network("mesh"))
    assert open_models().network("mesh") is loaded()
    Models(tmp_path).path("mesh").touch()
    open_models()
    assert loaded() is None


def test_a_folder_that_takes_no_writes_still_works(by_hand, tmp_path):
    (tmp_path / "built").touch()  # Stops root too, as a mode would not.
    assert len(by_hand("mesh").tflite("mesh").get_output_details()) == 3


@pytest.mark.parametrize("role", GRAPHS)
def test_a_working_file_with_another_hash_is_taken(by_hand, role):
    models = by_hand(role)
    before = models.digest(role)
    with models.path(role).open("ab") as file:
        file.write(b"\x32\x01!")  # In ONNX a doc string, and in TFLite nothing.
    assert before != models.digest(role) == hashlib.sha256(models.path(role).read_bytes()).hexdigest()


@pytest.mark.parametrize("role", GRAPHS)
@pytest.mark.parametrize("fault", ["empty", "half", "page", "another model"])
def test_a_corrupt_model_gets_one_clear_message(models, tmp_path, role, fault, capfd):
    whole = models.path(role).read_bytes()
    other = models.path(
        {"faces": "mesh", "mesh": "faces", "bodies": "faces", "speech": "faceprint"}.get(role, "speech")
    )
    content = {"empty": b"", "half": whole[: len(whole) // 2], "page": b"<html>403</html>"}
    broken = Models(tmp_path)
    broken.path(role).write_bytes(content.get(fault, other.read_bytes()))
    with pytest.raises(UserError, match=r"is damaged.*whotalks models fetch"):
        broken.digest(role)
    assert capfd.readouterr() == ("", "")


@pytest.mark.usefixtures("lip_models")
def test_loading_prints_nothing_and_leaves_stderr_working(models):
    program = (
        "from whotalks.models.folder import open_models; import os; models = open_models(); "
        "models.tflite('faces'); models.tflite('mesh'); models.network('speech'); os.write(2, b'ours')"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("", "ours")


def test_the_variants_that_are_converted_ahead_are_those_in_use():
    assert folder.USUAL_VARIANTS == {
        "faces": [(), ((CLOSE_SIDE_PX, CLOSE_SIDE_PX),)],
        "lips": [VISUAL, ("audio", FRAMES), ("detector", FRAMES)],
    }
