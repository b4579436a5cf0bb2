import pytest
from conftest import ROOT

from rana_ros.core.errors import RanaError
from rana_ros.core.files import read_settings
from rana_ros.core.settings import fields, make_settings


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"robot.radius": 0.2}, "did you mean robot.radius_m"),
        ({"robot.radius_m": -1}, "robot.radius_m is -1"),
        ({"robot.speed_mps": "nan"}, "robot.speed_mps is 'nan'"),
        ({"context.kind": "best"}, "context.kind is 'best'"),
    ],
)
def test_a_bad_setting_is_named(values, message):
    with pytest.raises(RanaError, match=message):
        make_settings(values)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    clean, saved = ROOT / "config" / "robot.yaml", tmp_path / "robot.yaml"
    saved.write_text(clean.read_text(), encoding, newline="\r\n")
    assert read_settings(saved) == read_settings(clean)
    assert make_settings(read_settings(saved)).camera.height_m == 0.3


def test_the_defaults_are_the_papers_constants():
    context = make_settings({}).context
    assert (context.size, context.shortlist, context.beta, context.graph) == (8, 100, 0.5, "sparse_weighted")


def test_the_reference_page_is_up_to_date():
    page = (ROOT / "docs" / "settings.md").read_text("utf-8")
    for name, field in fields():
        default = "" if field.default_factory or field.default is None else f"`{str(field.default).lower()}`"
        assert f"| `{name}` | {default} | {field.description} |" in page


@pytest.mark.parametrize(
    ("values", "policy"),
    [
        ({}, "agent"),
        ({"context.kind": "static"}, "follower"),
        ({"context.kind": "static", "models.agent": "mine"}, "agent"),
        ({"context.kind": "random", "mission.policy": "agent"}, "agent"),
    ],
)
def test_the_agent_drives_unless_it_would_lack_its_context(values, policy):
    assert make_settings(values).policy == policy
