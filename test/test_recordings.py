"""Videos and bags of a simulated drive, and real bags."""

import shutil
import sqlite3
from contextlib import closing
from itertools import islice

import cv2
import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from test_cli import assert_refused, contents

from rana_ros.camera.calibration import Lens
from rana_ros.camera.keyframes import odom_at
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2, compose, length
from rana_ros.core.settings import CameraSettings, IngestSettings, ModelSettings
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.ingesting import ingest_files
from rana_ros.store.recording import Reading
from rana_ros.store.store import Store
from sim_bridge.simulators.expert import tour

VISION = Vision(ModelSettings())


@pytest.fixture(scope="module")
def drive(simulator):
    """Images and poses. The robot stands still for the first ten."""
    rng = np.random.default_rng(0)
    simulator.place(simulator.floor.random_pose(rng), rng)
    frames = [(simulator.photo(simulator.pose), simulator.pose)] * 10
    for action, _ in islice(tour(simulator), 25):
        for _ in range(2):
            simulator.move(action.value.x / 2, action.value.yaw / 2)
            frames.append((simulator.photo(simulator.pose), simulator.pose))
    return frames


def write_bag(path, drive, kind, cameras=("/cam",), odoms=("/odom",), lag_s=0, compression=None):
    ros1 = kind == "ros1"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    writer = (
        rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[kind])
    )
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    connections = {}

    def make(name, *values):
        return store.types[name.replace("/", "/msg/")](*values)

    def write(topic, name, time_s, *values):
        stamp = make("builtin_interfaces/Time", int(time_s), round(time_s % 1 * 1e9))
        message = make(name, make("std_msgs/Header", *[0] * ros1, stamp, "frame"), *values)
        if topic not in connections:
            connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
        serialise = store.serialize_ros1 if ros1 else store.serialize_cdr
        writer.write(connections[topic], round(time_s * 1e9), serialise(message, message.__msgtype__))

    k, still = np.array([112, 0, 111.5, 0, 112, 111.5, 0, 0, 1]), make("geometry_msgs/Vector3", 0, 0, 0)
    twist = make("geometry_msgs/TwistWithCovariance", make("geometry_msgs/Twist", still, still), np.zeros(36))
    whole = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    with writer:
        for number, (image, (x, y, yaw)) in enumerate(drive):
            time_s = 100 + number / 4
            turn = make("geometry_msgs/Quaternion", 0, 0, np.sin(yaw / 2), np.cos(yaw / 2))
            pose = make("geometry_msgs/Pose", make("geometry_msgs/Point", x, y, 0), turn)
            for topic in odoms:
                placed = make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
                write(topic, "nav_msgs/Odometry", time_s + lag_s, "base", placed, twist)
            for camera in cameras:
                lens = np.zeros(5), k, np.zeros(9), np.zeros(12), 0, 0, whole
                write(f"{camera}/camera_info", "sensor_msgs/CameraInfo", time_s, 224, 224, "plumb_bob", *lens)
                write(f"{camera}/image_raw", "sensor_msgs/Image", time_s, 224, 224, "rgb8", 0, 672, image.ravel())
    return path


def ingest(store, source, **options):
    notes = []
    reading = Reading(
        Lens(CameraSettings(height_m=1.25)), IngestSettings(skip_covered=False), note=notes.append, **options
    )
    result = ingest_files(store, [source], reading, "test", VISION, lambda _: lambda *_: None)
    return result.views, result.added, notes


@pytest.mark.parametrize(
    ("kind", "compression"),
    [("ros1", None), ("MCAP", None), ("SQLITE3", None), ("SQLITE3", "FILE"), ("MCAP", "MESSAGE")],
)
def test_a_bag_gives_keyframes_with_its_calibration_and_odometry(drive, tmp_path, kind, compression):
    bag = write_bag(tmp_path / ("a.bag" if kind == "ros1" else "a"), drive, kind, compression=compression)
    views, added, notes = ingest(tmp_path / "store", bag)
    assert 10 < added == len(views) < 26
    assert not notes
    assert [view.position for view in views] == [*range(added)]
    for view in views:
        assert view.odom == pytest.approx(drive[round((view.time_s - 100) * 4)][1])
        assert (view.camera.hfov_deg, view.lens_known, view.trail) == (pytest.approx(90), True, views[0].trail)
    assert ingest(tmp_path / "store", bag)[1] == 0


def test_the_command_lays_a_bag_out_and_lists_several_cameras(rana, drive, tmp_path):
    bag, store = write_bag(tmp_path / "a", drive, "MCAP", cameras=("/left", "/right")), tmp_path / "store"
    assert_refused(rana("ingest", "--store", store, bag), "one of /left/image_raw, /right/image_raw")
    assert not store.exists()
    result = rana("ingest", "--store", store, bag, "--topic", "left/image_raw")
    assert (result.returncode, result.stdout.split()[0]) == (0, "Added")
    assert "not driven by" not in result.stderr


@pytest.mark.parametrize("kind", ["MCAP", "SQLITE3"])
def test_a_bag_cut_short_is_read_as_far_as_it_goes_and_left_alone(drive, tmp_path, kind):
    bag = write_bag(tmp_path / "a", drive, kind)
    whole = ingest(tmp_path / "whole", bag)[0]
    (bag / "metadata.yaml").unlink()
    (file,) = bag.iterdir()
    if kind == "MCAP":  # Chunks of the size that rosbag2 writes.
        with file.open("rb") as old, (tmp_path / "new").open("wb") as new:
            writer, channels = McapWriter(new, chunk_size=768 * 1024), {}
            writer.start("ros2")
            for schema, channel, message in make_reader(old).iter_messages():
                if channel.id not in channels:
                    number = writer.register_schema(schema.name, schema.encoding, schema.data)
                    channels[channel.id] = writer.register_channel(channel.topic, "cdr", number)
                writer.add_message(channels[channel.id], message.log_time, message.data, message.publish_time)
            writer.finish()
        shutil.move(tmp_path / "new", file)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    before = contents(bag)
    views, _, (note,) = ingest(tmp_path / "cut", bag)
    assert "cut short" in note
    assert len(whole) / 3 < len(views) < len(whole)
    assert views == whole[: len(views)]
    assert contents(bag) == before


def test_messages_that_a_crash_left_in_sqlites_log_are_read(drive, tmp_path):
    bag = write_bag(tmp_path / "a", drive, "SQLITE3")
    whole = ingest(tmp_path / "whole", bag)[0]
    with closing(sqlite3.connect(bag / "a.db3", isolation_level=None)) as database:
        rows = database.execute("SELECT * FROM messages").fetchall()
        database.executescript("DELETE FROM messages; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        crashed = shutil.copytree(bag, tmp_path / "crashed", ignore=shutil.ignore_patterns("*.yaml"))
    assert [view.id for view in ingest(tmp_path / "cut", crashed)[0]] == [view.id for view in whole]


def test_a_jump_in_odometry_starts_a_new_trail(drive, tmp_path):
    reset = [(image, Pose2.of(compose((9, 9, 1), pose))) for image, pose in drive[30:]]
    views = ingest(tmp_path / "store", write_bag(tmp_path / "a", drive[:30] + reset, "SQLITE3"))[0]
    assert len({view.trail for view in views}) == sum(view.position == 0 for view in views) == 2
    assert length(odom_at(np.array([0, 0.1]), np.array([[9.0, 9, 0], [0, 0, 0]]), 0.06)) == 0


def test_odometry_that_is_ambiguous_or_on_another_clock_is_named(drive, tmp_path):
    bag = write_bag(tmp_path / "a", drive, "SQLITE3", odoms=("/wheels", "/filtered"), lag_s=1000)
    with pytest.raises(RanaError, match="one of /filtered, /wheels, none"):
        ingest(tmp_path / "store", bag)
    with pytest.raises(RanaError, match="no odometry has the same stamp"):
        ingest(tmp_path / "store", bag, odom_topic="wheels")
    assert {view.odom for view in ingest(tmp_path / "store", bag, odom_topic="none")[0]} == {None}


def test_a_video_keeps_frames_as_the_camera_moves(drive, tmp_path):
    path = tmp_path / "drive.MP4"
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 5, (224, 224))
    for image, _ in drive:
        video.write(image[..., ::-1].copy())
    video.release()
    views, added, _ = ingest(tmp_path / "store", path)
    assert 8 < added < 40
    assert views[1].time_s - views[0].time_s > 1.9
    stored = cv2.imdecode(np.frombuffer(Store(tmp_path / "store").image(views[0].id), np.uint8), cv2.IMREAD_COLOR_RGB)
    assert np.abs(stored - drive[0][0].astype(int)).mean() < 6
    assert ingest(tmp_path / "store", shutil.copy(path, tmp_path / "copy.mp4"))[1] == 0


@pytest.mark.parametrize("name", ["a.mp4", "a.bag", "a.mcap", "a.db3"])
@pytest.mark.parametrize("data", [b"", b"\xff not a recording " * 50])
def test_a_file_that_is_no_recording_is_refused_in_one_line(rana, tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert_refused(rana("ingest", "--store", tmp_path / "store", tmp_path / name), name)
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize(("name", "end"), [("raw", ""), ("compressed", "/compressed")])
def test_each_camera_of_a_real_bag_is_read_and_its_depth_refused(shared, tmp_path, name, end):
    bag = shared / "camera" / "bags" / f"ctu_{name}.bag"
    for camera, colour in (("frontleft", False), ("hand_mono", False), ("hand_color", True)):
        (view,), _, _ = ingest(tmp_path, bag, topic=f"/spot/camera/{camera}/image{end}")
        image = cv2.imdecode(np.frombuffer(Store(tmp_path).image(view.id), np.uint8), cv2.IMREAD_COLOR)
        assert (np.ptp(image, axis=2).mean() > 2) == colour
    with pytest.raises(RanaError, match="holds depth images"):
        ingest(tmp_path, bag, topic=f"/spot/depth/frontleft/image{end}")
    with pytest.raises(RanaError, match="holds depth"):
        ingest(tmp_path, bag.with_name("ctu_compressedDepth.bag"))
