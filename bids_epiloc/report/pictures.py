"""Still pictures. Slices are cut in world coordinates, and each is marked with its sides."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import t1_image, template
from bids_epiloc.anatomy.warp import Volume, move
from bids_epiloc.preprocess.scan import Scan

# Orange against blue, which all kinds of colour vision can tell apart (Okabe and Ito).
WARM = np.array([[213, 94, 0], [255, 225, 80]])
COOL = np.array([[0, 114, 178], [140, 215, 255]])
SKY = (86, 180, 233)
LESION, CAVITY = 1, 2  # in an image of damage
DAMAGE_COLOURS = {LESION: (0, 220, 160), CAVITY: (230, 140, 200)}
BOX_MM = np.array([[-78, -111, -66], [78, 78, 87]])
# For each plane: the world axes that run to the right and upwards, and the marks at its left and right.
PLANES = {"sagittal": (1, 2, "PA"), "coronal": (0, 2, "LR"), "axial": (0, 1, "LR")}


@dataclass(frozen=True, eq=False)
class Backdrop:
    volume: Volume
    centre_mm: Sequence[float] | np.ndarray = tuple(BOX_MM.mean(axis=0))
    damage: Volume | None = None  # lesions and cavities, in the same space

    @cached_property
    def white(self) -> float:
        values = self.volume.data[self.volume.data > 0]
        return float(np.quantile(values, 0.99)) if len(values) else 1.0

    @classmethod
    def centred(cls, volume: Volume) -> Backdrop:
        xyz = move(volume.affine, np.argwhere(volume.data[::3, ::3, ::3] > 0) * 3)
        return cls(volume, (xyz.min(axis=0) + xyz.max(axis=0)) / 2)

    def points(self, plane: str, through: Sequence[float], pixel_mm: float) -> np.ndarray:
        """Give a slice's (rows, columns, 3) world positions. All planes are equally high, to sit in one row."""
        across, up, _ = PLANES[plane]
        width, height = np.ptp(BOX_MM[:, across]) + 24, np.ptp(BOX_MM[:, 1]) + 3
        xyz = np.empty((int(height / pixel_mm), int(width / pixel_mm), 3))
        xyz[:] = through
        xyz[..., across] = self.centre_mm[across] + (np.arange(xyz.shape[1]) - (xyz.shape[1] - 1) / 2) * pixel_mm
        xyz[..., up] = self.centre_mm[up] - (np.arange(xyz.shape[0])[:, None] - (xyz.shape[0] - 1) / 2) * pixel_mm
        return xyz

    def grey(self, xyz: np.ndarray) -> np.ndarray:
        levels = (_cut(self.volume, xyz) * (215 / self.white)).clip(0, 255).astype(np.uint8)
        return np.stack([levels] * 3, axis=-1)

    def outline_damage(self, rgb: np.ndarray, xyz: np.ndarray) -> None:
        """Draw the edges of lesions and cavities on a slice."""
        for label, colour in DAMAGE_COLOURS.items():
            if self.damage and (own := self.damage.data == label).any():
                inside = _cut(Volume(own.astype(np.float32), self.damage.affine), xyz) > 0.5
                rgb[inside & ~ndimage.binary_erosion(inside, iterations=1 + len(xyz) // 200)] = colour


@cache
def template_backdrop() -> Backdrop:
    return Backdrop(Volume(*t1_image()))


@lru_cache(maxsize=32)
def _line_weights(first: float, last: float, count: int, length: int) -> np.ndarray:
    """Give the (count, length) weights that interpolate evenly spaced points on an axis. Beyond its ends they are 0."""
    positions = np.linspace(first, last, count)
    weights = np.maximum(1 - np.abs(positions[:, None] - np.arange(length)), 0).astype(np.float32)
    return weights * ((positions >= 0) & (positions <= length - 1))[:, None]


def _cut(volume: Volume, xyz: np.ndarray) -> np.ndarray:
    """Interpolate a volume on a slice. One that is stored along the world's axes needs only two matrix products."""
    linear = volume.affine[:3, :3]
    if np.count_nonzero(linear - np.diag(np.diag(linear))):
        ijk = np.moveaxis(volume.indices(xyz), -1, 0)
        return ndimage.map_coordinates(volume.data, ijk, order=1, output=np.float32)
    corner, below, beside = volume.indices(xyz[[0, -1, 0], [0, 0, -1]])
    up, across = np.abs(below - corner).argmax(), np.abs(beside - corner).argmax()
    through = 3 - up - across
    data = volume.data.transpose(through, up, across)
    (depth,) = _line_weights(corner[through], corner[through], 1, len(data))
    plane = np.tensordot(depth[depth > 0], data[depth > 0], 1)
    rows = _line_weights(corner[up], below[up], xyz.shape[0], plane.shape[0])
    return rows @ plane @ _line_weights(corner[across], beside[across], xyz.shape[1], plane.shape[1]).T


def _paint(rgb: np.ndarray, values: np.ndarray, low: float, high: float) -> None:
    for signed, colours in ((-values, COOL), (values, WARM)):
        shown = signed > low
        share = ((signed[shown] - low) / max(high - low, 1e-6)).clip(0, 1)[:, None]
        rgb[shown] = colours[0] + share * (colours[1] - colours[0])


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@cache
def _marks(shape: tuple[int, int], marks: str, caption: str) -> np.ndarray:
    layer = Image.new("L", shape[::-1])
    draw, size = ImageDraw.Draw(layer), max(shape[0] // 15, 11)
    draw.line([(shape[1] - 1, 0), (shape[1] - 1, shape[0])], 130, size // 8)  # or one R and the next L read as a pair
    draw.text((size * 0.7, size), marks[0], 255, _font(size), "lm")
    draw.text((shape[1] - size * 0.7, size), marks[1], 255, _font(size), "rm")
    draw.text((shape[1] / 2, shape[0] - 2), caption.replace(" ", "  "), 220, _font(max(size * 3 // 4, 11)), "md")
    return np.asarray(layer.convert("RGB"))


@dataclass(frozen=True, eq=False)
class Slices:
    """Slices to set side by side: each one's pixels, plane and caption."""

    panels: list[tuple[np.ndarray, str, str]]

    def image(self, radiological: bool = False) -> Image.Image:
        """Draw them with the participant's left on the left or, if `radiological`, on the right."""
        marked = []
        for rgb, plane, caption in self.panels:
            step = -1 if radiological and plane != "sagittal" else 1
            marked.append(np.maximum(rgb[:, ::step], _marks(rgb.shape[:2], PLANES[plane][2][::step], caption)))
        return Image.fromarray(np.hstack(marked))

    def both_ways(self, quality: int = 88) -> tuple[str, str]:
        """Give them as data URIs: in neurological, and in radiological orientation."""
        return data_uri(self.image(), quality), data_uri(self.image(radiological=True), quality)


def _side(plane: str, mni_x: float) -> str:
    return "" if plane != "sagittal" else "midline" if abs(mni_x) < 2 else "left side" if mni_x < 0 else "right side"


def focus_slices(
    backdrop: Backdrop, mask: Volume, through: Sequence[float], mni_x: float, tint: float = 0.45
) -> Slices:
    """Show a place by an outline and a tint, so that the anatomy under it stays visible."""
    panels = []
    for plane in PLANES:
        xyz = backdrop.points(plane, through, 0.6)
        rgb, inside = backdrop.grey(xyz), ndimage.gaussian_filter(_cut(mask, xyz), 1.5) > 0.5
        rgb[inside] = (1 - tint) * rgb[inside] + tint * np.array([255, 110, 0])
        backdrop.outline_damage(rgb, xyz)
        rgb[inside & ~ndimage.binary_erosion(inside, iterations=2)] = (255, 130, 0)
        panels.append((rgb, plane, _side(plane, mni_x)))
    return Slices(panels)


def region_slices(
    backdrop: Backdrop, region: Volume, values: Volume, through: Sequence[float], limits: tuple[float, float]
) -> Slices:
    """Show a map under the outline of a region, with a ring about the point at which the slices meet."""
    panels = []
    for plane in PLANES:
        xyz = backdrop.points(plane, through, 0.8)
        rgb, inside = backdrop.grey(xyz), ndimage.gaussian_filter(_cut(region, xyz), 1.5) > 0.5
        _paint(rgb, _cut(values, xyz), *limits)
        rgb[inside & ~ndimage.binary_erosion(inside, iterations=2)] = SKY
        rgb[np.abs(np.linalg.norm(xyz - through, axis=-1) - 9) < 0.6] = 255
        panels.append((rgb, plane, _side(plane, through[0])))
    return Slices(panels)


@cache
def _silhouette(plane: str, pixel_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """The brain as seen through a plane, and where each pixel lies in a projection of the grid."""
    across, up, _ = PLANES[plane]
    xyz = template_backdrop().points(plane, (0, 0, 0), pixel_mm)
    ij = np.moveaxis((xyz - grid.ORIGIN_MM)[..., [across, up]] / grid.VOXEL_MM, -1, 0)
    depth = ndimage.map_coordinates(template().brain.sum(axis=3 - across - up) * 1.0, ij, order=1)
    return np.stack([((depth > 2) * (45 + depth)).astype(np.uint8)] * 3, axis=-1), ij


def map_slices(
    backdrop: Backdrop, volume: np.ndarray, peak: Sequence[float], limits: tuple[float, float], pixel_mm: float
) -> Slices:
    """Show three planes through a map's peak, and all of it as seen from above. `limits` span the colours."""
    glass, ij = _silhouette("axial", pixel_mm)
    top, bottom = volume.max(axis=2), volume.min(axis=2)
    glass = glass.copy()
    _paint(glass, ndimage.map_coordinates(np.where(top > -bottom, top, bottom), ij, order=1), *limits)
    panels, values = [], Volume(volume, grid.AFFINE)
    for plane in PLANES:
        xyz = backdrop.points(plane, peak, pixel_mm)
        rgb = backdrop.grey(xyz)
        _paint(rgb, _cut(values, xyz), *limits)
        backdrop.outline_damage(rgb, xyz)
        panels.append((rgb, plane, _side(plane, peak[0])))
    return Slices([*panels, (glass, "axial", "from above")])


def alignment_picture(image: Volume) -> Image.Image:
    """An image in template space, under the template's outlines of the brain and of its white matter."""
    backdrop, panels = Backdrop(image), []
    outlines = [(template().white, SKY), (template().brain.astype(np.float32), WARM[0])]
    for plane, at in (("sagittal", -27), ("sagittal", 27), ("coronal", -16), ("axial", -14), ("axial", 20)):
        xyz = backdrop.points(plane, (at, at, at), 0.9)
        rgb = backdrop.grey(xyz)
        for tissue, colour in outlines:
            inside = _cut(Volume(tissue, grid.AFFINE), xyz) > 0.5
            rgb[inside & ~ndimage.binary_erosion(inside)] = colour
        panels.append((rgb, plane, _side(plane, at)))
    return Slices(panels).image()


def carpet(scan: Scan) -> Image.Image:
    """Draw voxels against time: grey matter, then white, then the rest, each with its linear drift removed."""
    tissue = np.select([template().grey > 0.5, template().white > 0.5], [0, 1], 2)[scan.mask]
    rows = np.argsort(tissue, kind="stable")[:: max(len(tissue) // 160, 1)]
    data = scan.data[:, rows].astype(np.float64)
    trend = np.linalg.qr(np.vander(np.arange(len(data)), 2))[0]
    data -= trend @ (trend.T @ data)
    levels = (128 + 50 * data / np.maximum(data.std(axis=0), 1e-9)).clip(0, 255).T.astype(np.uint8)
    levels[np.flatnonzero(np.diff(tissue[rows]))] = 255
    return Image.fromarray(levels).resize((min(len(data), 900), len(rows))) if len(rows) else Image.new("L", (1, 1))


def titled(picture: Image.Image, title: str) -> Image.Image:
    """Put a line of text above a picture."""
    framed = ImageOps.expand(picture, (0, 34, 0, 0))
    ImageDraw.Draw(framed).text((12, 17), title, "white", _font(20), "lm")
    return framed


def data_uri(image: Image.Image, quality: int = 88) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality, optimize=True, subsampling=0 if quality > 80 else 2)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
