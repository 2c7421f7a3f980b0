"""Weights travel to and from PyTorch through safetensors."""

import pytest
import safetensors.torch
import torch

import tinygrad_like as tg
from ops.record import ALL


def weights(lib):
    values = lib.tensor([[0.0, 1.1, 2.7], [3.3, 100.9, 0.001]], dtype=lib.float64)
    tensors = {name: values.to(getattr(lib, name)) for name in ALL}
    return tensors | {"0-d": lib.tensor(2.5).to(lib.bfloat16), "empty": lib.zeros(0, 2)}


def described(tensors):
    return {k: (str(v.dtype).split(".")[1], tuple(v.shape), v.tolist()) for k, v in tensors.items()}


def test_ours_opens_there(tmp_path):
    tg.save(weights(tg), tmp_path / "weights")
    assert described(safetensors.torch.load_file(tmp_path / "weights")) == described(weights(torch))


def test_theirs_opens_here(tmp_path):
    safetensors.torch.save_file(weights(torch), tmp_path / "weights", metadata={"format": "pt"})
    assert described(tg.load(tmp_path / "weights")) == described(weights(torch))


def test_a_tied_model_loads_strictly_into_pytorch(tmp_path):
    def tied(lib):
        model = lib.nn.Sequential(lib.nn.Embedding(7, 4), lib.nn.Linear(4, 7))
        model[1].weight = model[0].weight
        return model

    ours, theirs = tied(tg), tied(torch)
    tg.save(ours.state_dict(), tmp_path / "weights")
    theirs.load_state_dict(safetensors.torch.load_file(tmp_path / "weights"), strict=True)
    assert described(theirs.state_dict()) == described(ours.state_dict())


@pytest.mark.parametrize("zipped", [True, False])
def test_a_file_of_torch_save_is_refused_with_the_way_to_convert_it(zipped, tmp_path):
    torch.save(weights(torch), tmp_path / "model.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(tg.serialization.FormatError, match=r"pickle.*safetensors\.torch"):
        tg.load(tmp_path / "model.pt")
