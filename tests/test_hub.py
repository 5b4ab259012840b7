import hashlib

import huggingface_hub
import pytest

from zvos import hub
from zvos.errors import ZvosError


@pytest.fixture
def weights(tmp_path, monkeypatch):
    """The weights' file of a known repository, in a hub cache of its own."""
    release = hub.Release("a" * 40, hashlib.sha256(b"right").hexdigest())
    snapshot = tmp_path / "hub/models--some--model/snapshots" / release.revision
    snapshot.mkdir(parents=True)
    for file in hub.FILES:
        (snapshot / file).write_bytes(b"right")
    monkeypatch.setitem(hub.KNOWN, "some/model", release)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    return snapshot / "model.safetensors"


def test_known_weights_are_hashed_once_and_again_when_they_change(weights, monkeypatch):
    assert hub.fetch("some/model") == weights.parent
    with monkeypatch.context() as patch:
        patch.setattr(hashlib, "file_digest", lambda *_: pytest.fail("hashed again"))
        hub.fetch("some/model")
    weights.write_bytes(b"altered")
    with pytest.raises(ZvosError, match=r"damaged or altered.*model\.safetensors"):
        hub.fetch("some/model")


def test_a_users_own_folder_is_taken_as_it_is(weights):
    weights.write_bytes(b"fine-tuned")
    assert hub.fetch(str(weights.parent)) == weights.parent
