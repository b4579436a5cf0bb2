"""The agent's networks against the official DEBiT's outputs, and the reading of official files."""

import argparse
import collections
import sys
import types

import debit
import numpy as np
import pytest
import torch
from torch.nn import functional

from rana_ros.core.architecture import Architecture, CrocoShape
from rana_ros.core.bundle import Bundle
from rana_ros.core.errors import RanaError
from rana_ros.core.settings import ModelSettings
from rana_ros.networks.agent import Agent
from rana_ros.networks.checkpoints import read_checkpoint
from rana_ros.networks.context import GumbelSelector
from rana_ros.networks.croco import Croco, Heads, sine_cosine
from rana_ros.networks.export_agent import export_agent
from rana_ros.networks.pixels import shrink
from rana_ros.perception.runtime import Network

torch.set_num_threads(1)
SMALL = {"img_size": 64, "enc_embed_dim": 32, "enc_depth": 1, "enc_num_heads": 2}
SMALL |= {"dec_embed_dim": 32, "dec_depth": 2, "dec_num_heads": 2}


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize("size", ["tiny", "base"])
def test_debit_gives_the_official_outputs_in_pytorch_and_exported(shared, tmp_path, size):
    official, state = np.load(shared / "debit" / f"debit_{size}.npz"), debit.state_dict(size)
    assert sorted(state) == sorted(official["keys"])
    torch.save({"state_dict": state}, tmp_path / "debit.pth")
    checkpoint = read_checkpoint(tmp_path / "debit.pth")
    agent, untrained = checkpoint.agent()
    assert not untrained
    images = np.stack([debit.image(1, 24 * step) for step in range(3)] + [debit.image(2)])
    frames, goal, previous = torch.from_numpy(images[:3]), torch.from_numpy(images[3:]), [0, 2, 4]
    np.testing.assert_array_equal(shrink(torch.from_numpy(images), 112), official["resized"])
    with torch.no_grad():
        monocular, binocular = agent.net.monocular_encoder(frames), agent.net.binocular_encoder(frames, goal)
        inputs = {"monocular": monocular, "goal": binocular, "previous": torch.tensor(previous)}
        outputs = agent({name: value[:, None] for name, value in inputs.items()}, torch.zeros(1, 512))
    names = "monocular", "binocular", "logits", "value", "state"
    for name, ours in zip(names, (monocular, binocular, *outputs), strict=True):
        np.testing.assert_allclose(ours.squeeze(), official[name], atol=1e-4, rtol=0, err_msg=name)
    if size != "tiny":  # A larger one has only more of the same layers, and is slow to export.
        return

    export_agent(agent, checkpoint, tmp_path)
    see, encode, remember, compare, core = (
        Network(Bundle(tmp_path, ""), f"{name}.onnx", ModelSettings())
        for name in ("monocular", "encode", "remember", "compare", "core")
    )
    memory, state = remember(tokens=encode(image=images[3:])[0])[0], np.zeros(512, np.float32)
    for step, image in enumerate(images[:3, None]):
        monocular, binocular = see(image=image)[0][0], compare(tokens=encode(image=image)[0], memory=memory)[0][0]
        logits, value, state = core(
            state=state, monocular=monocular, goal=binocular, previous=np.array(previous[step], np.float32)
        )
        for name, ours in zip(names, (monocular, binocular, logits, value, state), strict=True):
            np.testing.assert_allclose(ours, official[name][step], atol=1e-4, rtol=0, err_msg=name)


@pytest.mark.parametrize(
    ("size", "parameters"),
    [("tiny", 27_303_045), ("small", 34_400_901), ("base", 66_048_901), ("large", 130_302_469)],
)
def test_each_size_has_debits_parameters(size, parameters):
    with torch.device("meta"):
        assert count(Agent(Architecture(binocular=size, camera_px=224, context="none"))) == parameters


@pytest.mark.parametrize(("fusion", "millions"), [("gumbel", 32.1), ("attention", 33.7)])
def test_rana_t_has_the_size_in_the_papers_table_4(fusion, millions):
    with torch.device("meta"):
        agent = Agent(Architecture(binocular="tiny", camera_px=224, context="dynamic", fusion=fusion))
    assert round(count(agent) / 1e6, 1) == millions


def test_positions_put_the_column_first_and_rotary_ones_are_relative():
    np.testing.assert_allclose(sine_cosine(7, 384)[1, ::96], [0.84147, 0.54030, 0, 1], atol=1e-5)
    turned = Heads(CrocoShape(img_size=64, pos_embed="RoPE100"), 8, 1).placed(torch.eye(8)[0].expand(16, 8))[0]
    np.testing.assert_allclose(turned[4], [np.cos(1), 0, np.sin(1), 0, 0, 0, 0, 0], atol=1e-6)
    np.testing.assert_allclose(turned[1], turned[0], atol=1e-6)


def test_any_camera_size_is_shrunk_as_pytorch_antialiases():
    images = torch.randint(256, (1, 150, 150, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    expected = functional.interpolate(images.permute(0, 3, 1, 2).float(), 64, mode="bilinear", antialias=True)
    assert (shrink(images, 64) - expected.permute(0, 2, 3, 1)).abs().max() < 0.501


def test_new_adapters_change_nothing():
    plain, adapted = Croco(CrocoShape(**SMALL)), Croco(CrocoShape(**SMALL), adapters=4)
    adapted.load_state_dict(adapted.state_dict() | plain.state_dict())
    images = torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8)
    torch.testing.assert_close(adapted(images, images.flip(0)), plain(images, images.flip(0)))
    assert count(adapted) > count(plain)


def test_the_gumbel_selector_passes_one_item_whole_and_learns():
    selector, passed, noise = GumbelSelector(5, 3), torch.randn(4, 5), torch.tensor([0, 0, 6.0, 0])
    chosen = selector(passed, torch.randn(4, 3), noise)
    torch.testing.assert_close(chosen, passed[2])
    assert torch.autograd.grad(chosen.sum(), selector.score.weight)[0].abs().sum() > 0


def test_the_gru_grows_for_a_context_and_keeps_debits_columns(debit_file):
    checkpoint = read_checkpoint(debit_file)
    agent, untrained = checkpoint.agent(checkpoint.shape.model_copy(update={"context": "dynamic"}))
    grown = agent.net.state_encoder["rnn"].weight_ih_l0
    assert grown.shape == (1536, 6816)
    assert torch.equal(grown[:, :3680], checkpoint.tensors["net.state_encoder.rnn.weight_ih_l0"])
    assert grown[:, 3680:].std() > 0
    assert {name.split(".")[1] for name in untrained} == {"context_encoder"}


@pytest.mark.parametrize("kind", [pytest.param("kwargs", marks=pytest.mark.slow), "args"])
def test_a_croco_file_is_exported_with_its_licence(rana, tmp_path, kind):
    options = {**SMALL, "pos_embed": "RoPE100"}
    model = {name: value for name, value in Croco(CrocoShape(**options)).state_dict().items() if "head." not in name}
    model |= {"mask_token": torch.zeros(1, 1, 32), "prediction_head.weight": torch.zeros(768, 32)}
    call = f"CroCoNet(mask_ratio=0.9, {', '.join(f'{name}={value!r}' for name, value in options.items())})"
    shape = {"croco_kwargs": options} if kind == "kwargs" else {"args": argparse.Namespace(model=call)}
    torch.save({"model": model, **shape}, tmp_path / "croco.pth")
    assert read_checkpoint(tmp_path / "croco.pth").shape.croco == CrocoShape(**options)
    if kind == "kwargs":
        result = rana("export", tmp_path / "croco.pth", "--out", tmp_path / "out", "--context", "static", "--int8")
        assert "non-commercial" in result.stdout
        assert "Untrained" in result.stdout
        assert b"MatMulInteger" in (tmp_path / "out" / "compare.onnx").read_bytes()
        assert "non-commercial" in Bundle(tmp_path / "out", "").manifest.licence


def test_nothing_that_a_file_names_is_run(debit_file, tmp_path, monkeypatch):
    module = types.ModuleType("made_up")
    exec("class Config: pass\ndef mark(path): open(path, 'w')", vars(module))
    monkeypatch.setitem(sys.modules, "made_up", module)

    class Call:
        def __reduce__(self):
            return module.mark, (str(tmp_path / "ran"),)

    config = module.Config()
    vars(config).update(cache=collections.defaultdict(dict, a={}), parent=config, kind=dict, call=Call())
    torch.save({**torch.load(debit_file), "config": config}, tmp_path / "debit.pth")
    assert read_checkpoint(tmp_path / "debit.pth").shape.croco.enc_depth == 8
    assert not (tmp_path / "ran").exists()


def test_a_file_that_is_cut_short_incomplete_or_foreign_is_named(debit_file, tmp_path):
    path, state = tmp_path / "bad.pth", torch.load(debit_file)["state_dict"]
    path.write_bytes(debit_file.read_bytes()[:100_000])
    with pytest.raises(RanaError, match="not a whole PyTorch checkpoint"):
        read_checkpoint(path)
    del state["actor_critic.critic.fc.bias"]
    for content, message in (({"state_dict": state}, "critic.fc.bias"), (torch.zeros(1), "not a DEBiT")):
        torch.save(content, path)
        with pytest.raises(RanaError, match=message):
            read_checkpoint(path)
