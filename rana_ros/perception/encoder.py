"""DINOv2 on one image."""

from rana_ros.camera.images import square
from rana_ros.core.bundle import Bundle
from rana_ros.core.geometry import Array
from rana_ros.core.settings import ModelSettings
from rana_ros.core.shapes import IMAGE_PX
from rana_ros.perception.runtime import Network, precision


def encoder_graph(settings: ModelSettings) -> tuple[Bundle, str]:
    bundle = Bundle(settings.encoder)
    return bundle, precision(settings)


class Encoder:
    def __init__(self, settings: ModelSettings) -> None:
        self._network = Network(*encoder_graph(settings), settings)
        self.checksum = self._network.checksum

    def __call__(self, image: Array) -> tuple[Array, Array]:
        """RGB bytes to the unit descriptor (DESCRIPTOR,) and the tokens (PATCHES, TOKEN)."""
        descriptor, tokens = self._network(image=square(image, IMAGE_PX))
        return descriptor[0], tokens[0]
