import json
import shutil

import pytest

from rana_ros.core.settings import ModelSettings
from rana_ros.store.store import Store


def assert_refused(result, cause):
    assert result.returncode == 1
    assert not result.stdout
    (line,) = result.stderr.splitlines()
    assert cause in line


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_ingest_query_check_and_report(rana, photos, tmp_path):
    store, odd = tmp_path / "store", photos / "13 <script>é.PNG"
    shutil.copy(photos / "12.png", odd)
    (photos / "._1.png").write_text("a Mac's leavings")
    (photos / "notes.txt").write_text("not a picture")
    assert "Added 13 of 13" in rana("ingest", "--store", store, photos, "--hfov", 90).stdout
    assert [view.source for view in Store(store).views().values()] == [
        *(f"{photos}/{n}.png" for n in range(1, 13)),
        str(odd),
    ]
    assert "Added 0 of 13" in rana("ingest", "--store", store, shutil.copytree(photos, tmp_path / "copy")).stdout
    assert json.loads(rana("store", "info", "--store", store, "--json").stdout)["views"] == 13
    assert rana("store", "check", "--store", store).returncode == 0

    query = "query", "--store", store, "--json", photos / "3.png", photos / "7.png"
    lines = [json.loads(line) for line in rana(*query).stdout.splitlines()]
    assert (
        [line["matches"][0]["source"] for line in lines]
        == [line["query"] for line in lines]
        == list(map(str, query[-2:]))
    )
    for derived in (store / "derived").iterdir():
        derived.write_bytes(b"damaged" * 1000)
    assert [json.loads(line) for line in rana(*query).stdout.splitlines()] == lines

    rana("report", "--store", store, "--out", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "13 &lt;script&gt;é.PNG" in page
    assert "<script" not in page
    assert "no link joins" in page


def test_pictures_of_unknown_lens_are_searchable_but_not_laid_out(rana, photos, tmp_path):
    assert "not driven by" in rana("ingest", "--store", tmp_path / "store", photos).stderr
    assert f"{photos}/5.png" in rana("query", "--store", tmp_path / "store", photos / "5.png").stdout.splitlines()[1]
    rana("report", "--store", tmp_path / "store", "--out", tmp_path / "page.html")
    assert "leaves out 12 views" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--set", "robot.nmae=a"], "did you mean robot.name"),
        (["--set", "models.encoder=nowhere"], "rana export"),
        (["--hfov", "500"], "camera.hfov_deg is 500"),
        (["--calibration", "nowhere.yaml"], "nowhere.yaml"),
        (["nowhere"], "nowhere does not exist"),
    ],
)
def test_a_bad_ingest_makes_no_store(rana, photos, tmp_path, options, cause):
    assert_refused(rana("ingest", "--store", tmp_path / "store", photos, *options), cause)
    assert not (tmp_path / "store").exists()


def test_one_unreadable_image_adds_none(rana, photos, tmp_path):
    Store(tmp_path / "store", create=True)
    (photos / "9.png").write_text("not a picture")
    before = contents(tmp_path)
    assert_refused(rana("ingest", "--store", tmp_path / "store", photos), "9.png")
    assert contents(tmp_path) == before


def test_an_empty_store_and_a_folder_that_is_none_are_named_and_unchanged(rana, photos, tmp_path):
    Store(tmp_path / "empty", create=True)
    before = contents(tmp_path)
    assert_refused(rana("query", "--store", tmp_path / "empty", photos / "1.png"), "is empty")
    for verb in (["query", photos / "1.png"], ["ingest", photos], ["store", "info"], ["store", "check"], ["report"]):
        assert_refused(rana(*verb, "--store", photos), "is not a store")
    assert contents(tmp_path) == before


def test_eval_prints_its_figures_and_draws_its_failures(rana, tmp_path):
    options = (
        "--scene",
        "house:9000",
        "--episodes",
        2,
        "--views",
        60,
        "--max-steps",
        3,
        "--json",
        "--out",
        tmp_path / "out",
    )
    summary = json.loads(
        rana(
            "eval", *options, "--set", f"models.encoder={ModelSettings().encoder}", XDG_CACHE_HOME=str(tmp_path)
        ).stdout
    )
    assert (summary["episodes"], summary["success"], summary["spl"], summary["false_arrivals"]) == (2, 0, 0, 0)
    assert summary["step_ms"] > 0
    assert len(list(tmp_path.glob("out/*/*.jpg"))) == 2
    assert len(json.loads((tmp_path / "out" / "episode_0001.json").read_text())["path"]) <= 4
    assert_refused(rana("eval", "--scene", "house:9000", "--scene", "nowhere.glb"), "nowhere.glb")
