import io
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from rana_ros.camera.calibration import Calibration, Lens, goal_photo
from rana_ros.camera.images import Photo, decode_photo, read_photo, to_jpeg
from rana_ros.camera.keyframes import ByOdometry
from rana_ros.camera.messages import message_calibration, message_photo
from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2
from rana_ros.core.settings import CameraSettings, IngestSettings

RGB = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)


def saved(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(("encoding", "order"), [("rgb8", [0, 1, 2]), ("bgr8", [2, 1, 0]), ("bgra8", [2, 1, 0, 0])])
def test_padded_rows_in_any_order_give_the_same_rgb(encoding, order):
    rows = np.pad(RGB[..., order].reshape(6, -1), ((0, 0), (0, 5)))
    message = SimpleNamespace(encoding=encoding, width=8, height=6, step=rows.shape[1], data=rows.tobytes())
    np.testing.assert_array_equal(message_photo(message).image, RGB)


def smooth():
    """Colour changes slowly, so that a mosaic or shared chroma loses little."""
    return cv2.resize(RGB[:2, :2] // 2 + 60, (64, 48))


def raw(encoding, pixels, big=False):
    rows = np.pad(np.frombuffer(pixels.tobytes(), np.uint8).reshape(len(pixels), -1), ((0, 0), (0, 6)))
    return SimpleNamespace(
        encoding=encoding, width=64, height=48, step=rows.shape[1], is_bigendian=big, data=rows.tobytes()
    )


def mosaic(pattern):
    y, x = np.indices((48, 64))
    return smooth()[y, x, np.array(["rgb".index(colour) for colour in pattern])[y % 2 * 2 + x % 2]]


def planar(order):
    grey, chroma = np.split(cv2.cvtColor(smooth(), cv2.COLOR_RGB2YUV_I420), [48])
    return np.vstack([grey, chroma.reshape(2, -1)[order].T.reshape(24, 64)])


def compressed(name, pixels):
    return SimpleNamespace(format=name, data=saved(Image.fromarray(pixels), "JPEG", quality=98))


FRAMES = {
    **{f"bayer_{p}8": raw(f"bayer_{p}8", mosaic(p)) for p in ("rggb", "bggr", "gbrg", "grbg")},
    "bayer_grbg16": raw("bayer_grbg16", mosaic("grbg").astype("<u2") * 256),
    "rgb16, big-endian": raw("rgb16", (smooth().astype(int) * 256).astype(">u2"), big=True),
    "bgr16": raw("bgr16", smooth()[..., ::-1].astype("<u2") * 256),
    "8UC3": raw("8UC3", smooth()[..., ::-1]),
    "yuyv": raw("yuv422_yuy2", cv2.cvtColor(smooth(), cv2.COLOR_RGB2YUV_YUY2)),
    "uyvy": raw("yuv422", cv2.cvtColor(smooth(), cv2.COLOR_RGB2YUV_UYVY)),
    "nv12": raw("nv12", planar([0, 1])),
    "nv21": raw("nv21", planar([1, 0])),
    **{f"format {name!r}": compressed(name, smooth()) for name in ("jpg", "", "rgb8; jpeg compressed bgr8")},
    "compressed mosaic": compressed("bayer_gbrg8; jpeg compressed ", mosaic("gbrg")),
}


@pytest.mark.parametrize("name", FRAMES)
def test_every_encoding_gives_what_rgb8_does(name):
    assert np.abs(message_photo(FRAMES[name]).image - smooth().astype(int)).mean() < 2


@pytest.mark.parametrize("big", [False, True])
def test_mono16_keeps_its_high_byte(big):
    pixels = np.full((48, 64), 0x8012, ">u2" if big else "<u2")
    assert (message_photo(raw("mono16", pixels, big)).image == 0x80).all()


@pytest.mark.parametrize(
    ("mode", "kind"), [("RGB", "HEIF"), ("RGBA", "PNG"), ("CMYK", "JPEG"), ("P", "PNG"), ("RGB", "WEBP")]
)
def test_a_photo_in_any_form_gives_the_same_picture(mode, kind):
    picture = Image.fromarray(smooth())
    data = saved(picture.quantize() if mode == "P" else picture.convert(mode), kind, quality=95)
    assert np.abs(decode_photo(data, "photo").image - smooth().astype(int)).mean() < 2
    with pytest.raises(RanaError, match="cannot read photo"):
        decode_photo(data[: len(data) * 2 // 3], "photo")


def test_fifty_megapixels_are_scaled_down():
    assert decode_photo(saved(Image.new("L", (8160, 6120), 90), "JPEG"), "photo").image.shape == (480, 640, 3)


@pytest.mark.parametrize(
    ("encoding", "size", "cause"), [("rgb8", 100, "100 bytes"), ("16UC1", 144, "depth image"), ("h264", 144, "h264")]
)
def test_a_cut_frame_and_a_depth_frame_are_refused(encoding, size, cause):
    with pytest.raises(RanaError, match=cause):
        message_photo(SimpleNamespace(encoding=encoding, width=8, height=6, step=24, data=bytes(size)))


@pytest.mark.parametrize("kind", ["JPEG", "HEIF"])
def test_exif_turns_a_photo_upright_and_gives_its_lens(kind):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 18
    photo = decode_photo(saved(Image.new("RGB", (200, 300)), kind, exif=exif.tobytes()), "photo")
    assert photo.image.shape == (200, 300, 3)
    assert photo.hfov_deg == pytest.approx(90, abs=0.1)


def test_sixteen_bit_grey_is_not_clipped_to_white():
    assert decode_photo(saved(Image.fromarray(np.full((4, 4), 0x8000, np.uint16))), "photo").image.max() == 128


def test_a_cut_file_and_a_huge_one_are_refused():
    with pytest.raises(RanaError, match=r"cannot read half\.jpg"):
        decode_photo(to_jpeg(cv2.resize(RGB, (400, 300)))[:3000], "half.jpg")
    with pytest.raises(RanaError, match="64 megapixels"):
        decode_photo(saved(Image.new("1", (9000, 8000))), "huge.png")


@pytest.mark.parametrize(("model", "d"), [("plumb_bob", [-0.3, 0.08, 0, 0, 0]), ("equidistant", [0.1, 0.01, 0, 0])])
def test_rectifying_puts_a_point_where_the_pinhole_says(model, d):
    k, point = np.array([[300.0, 0, 320], [0, 300, 240], [0, 0, 1]]), np.array([[[0.7, 0.4, 1.0]]])
    module = cv2.fisheye if model == "equidistant" else cv2
    seen = module.projectPoints(point, np.zeros(3), np.zeros(3), k, np.array(d))[0].ravel()
    raw = cv2.circle(np.zeros((480, 640, 3), np.uint8), np.rint(seen).astype(int), 3, (255, 255, 255), -1)
    image, _ = Lens(CameraSettings(), Calibration.of(640, 480, k.ravel(), model, d)).rectify(Photo(raw, "raw"))
    np.testing.assert_allclose(np.argwhere(image[..., 0] > 128).mean(0), [360, 530], atol=1.5)


def test_a_goal_of_another_shape_needs_its_field_of_view():
    lens, camera = Lens(CameraSettings(hfov_deg=90)), Camera.from_hfov(224, 224, 90, 1)
    with pytest.raises(RanaError, match="field of view"):
        goal_photo(Photo(RGB, "goal"), None, lens, camera)
    assert goal_photo(Photo(RGB, "goal"), 60, lens, camera)[1].hfov_deg == pytest.approx(60)


def test_real_photos_and_calibrations_are_read(shared):
    upright, *turned = (read_photo(path).image.astype(int) for path in sorted(shared.glob("camera/exif/*.jpg")))
    assert len(turned) == 3
    assert all(np.abs(upright - image).mean() < 3 for image in turned)
    assert [Calibration.read(path).width for path in sorted(shared.glob("camera/calibration/*.yaml"))] == [
        640,
        1280,
        410,
    ]


@pytest.mark.parametrize(("topic", "focal"), [("/a/image_rect_color/compressed", 200), ("/rect/image_corrected", 300)])
def test_only_a_rectified_topic_follows_the_projection_matrix(topic, focal):
    k, p = [300, 0, 320, 0, 300, 240, 0, 0, 1], [200, 0, 320, 0, 0, 200, 240, 0, 0, 0, 1, 0]
    info = SimpleNamespace(width=640, height=480, k=k, p=p, d=[-0.3, 0, 0, 0, 0], distortion_model="plumb_bob")
    calibration = message_calibration(info, topic)
    assert (calibration.k[0], any(calibration.d)) == (focal, focal == 300)


def test_a_robot_that_spins_on_the_spot_keeps_each_heading_once():
    keyframes, kept = ByOdometry(IngestSettings()), []
    for odom in [Pose2(0, 0, yaw) for yaw in np.arange(0, 30, 0.03)] + [Pose2(x) for x in np.arange(0, 1.1, 0.02)]:
        if keyframes.wants(odom):
            kept.append(odom)
            keyframes.kept = odom
    assert 20 <= sum(not odom.x for odom in kept) <= 24
    assert sum(odom.x > 0 for odom in kept) == 4


def test_a_portrait_cameras_calibration_turns_with_its_picture():
    image = np.zeros((30, 40, 3), np.uint8)
    image[8, 25] = 255
    calibration = Calibration.of(40, 30, [50, 0, 25, 0, 60, 8, 0, 0, 1], "plumb_bob", [])
    upright, camera = Lens(CameraSettings(rotation_deg=90), calibration).rectify(Photo(image, "a frame"))
    assert (camera.width, camera.height, camera.fx, camera.fy) == (30, 40, 60, 50)
    assert upright[round(camera.cy), round(camera.cx), 0] == 255
