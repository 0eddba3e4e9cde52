"""Encode an image afresh, so that nothing but its pixels is kept."""

import hashlib
import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from PIL import ExifTags, Image, ImageCms, ImageOps

from annotation import limits
from annotation.errors import CasebenchError
from annotation.limits import STORED_BYTES, STORED_PIXELS, STORED_SIDE
from annotation.text.words import quote

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "BMP")
MEDIA_TYPES = {"JPEG": "image/jpeg", "PNG": "image/png"}
# Pillow calls a phone's JPEG "MPO" if a second picture, such as a depth map, follows the first.
PHOTOS = ("JPEG", "MPO")
ORIENTATION = ExifTags.Base.Orientation
JPEG_QUALITIES = (90, 75, 50)


@dataclass(frozen=True, slots=True)
class Picture:
    media_type: str
    width: int
    height: int
    content: bytes
    is_scaled_down: bool = False

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


def check_header(name: str, content: bytes) -> None:
    """Refuse what can be refused without decoding the pixels."""
    with _opened(name, content, FORMATS):
        pass


def reencode(name: str, content: bytes) -> Picture:
    """Return the image upright, in sRGB, on white, and within the size that is stored."""
    with _opened(name, content, FORMATS) as source:
        is_photo = source.format in PHOTOS
        width, height = source.size
        scale = min(math.sqrt(STORED_PIXELS / (width * height)), STORED_SIDE / max(width, height))
        size = (max(1, int(width * scale)), max(1, int(height * scale)))
        if scale < 1:
            # A JPEG is then decoded at a smaller size, which is several times quicker.
            source.draft(None, size)
        image = _in_plain_colours(source)
        if scale < 1:
            image = image.resize(size, Image.Resampling.LANCZOS)
        upright = Image.Exif()
        # Damaged metadata is no reason to refuse the pixels.
        with suppress(Exception):
            upright[ORIENTATION] = int(source.getexif()[ORIENTATION]) % 2**16
    image = Image.frombytes("RGB", image.size, image.tobytes())
    image.info["exif"] = upright.tobytes()
    ImageOps.exif_transpose(image, in_place=True)
    # Pillow would write some of this into the new file.
    image.info = {}
    kind, encoded = _encode(image, is_photo=is_photo)
    return Picture(MEDIA_TYPES[kind], image.width, image.height, encoded, scale < 1)


def describe_stored(name: str, content: bytes) -> Picture:
    """Check an image that was stored before, such as in an archive, whose hash must not change."""
    with _opened(name, content, tuple(MEDIA_TYPES)) as image:
        image.load()
        media_type = MEDIA_TYPES.get(str(image.format), MEDIA_TYPES["JPEG"])
        return Picture(media_type, image.width, image.height, content)


@contextmanager
def _opened(name: str, content: bytes, formats: tuple[str, ...]) -> Iterator[Image.Image]:
    limits.IMAGE.check(len(content), quote(name))
    try:
        # Pillow warns of damaged metadata, which is dropped, and of sizes that are refused here.
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(content), formats=formats) as image,
        ):
            if image.width * image.height > limits.PIXELS.most:
                raise Image.DecompressionBombError
            if image.format not in PHOTOS and getattr(image, "is_animated", False):
                raise CasebenchError(f"{quote(name)} is animated. Save the frame to be rated.")
            yield image
    except CasebenchError:
        raise
    except Image.DecompressionBombError:
        raise CasebenchError(limits.PIXELS.message(quote(name))) from None
    # Each of Pillow's decoders has its own errors for a damaged file.
    except Exception:
        raise CasebenchError(
            f"{quote(name)} is damaged, or is not an image in one of the formats "
            f"{', '.join(formats)}. Save it again as JPEG or PNG."
        ) from None


def _in_plain_colours(source: Image.Image) -> Image.Image:
    image = source
    if image.mode.startswith("I"):
        # Converting 16-bit grey directly would turn all but its darkest shades white.
        image = image.convert("I").point(lambda shade: shade / 257).convert("L")
    elif image.has_transparency_data:
        # Otherwise each worker and judge would see it against a background of their own.
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if profile := source.info.get("icc_profile"):
        # A browser, too, ignores a profile that it cannot use.
        with suppress(ImageCms.PyCMSError):
            standard = ImageCms.createProfile("sRGB")
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), standard, outputMode="RGB")
                or image
            )
    return image.convert("RGB")


def _encode(image: Image.Image, *, is_photo: bool) -> tuple[str, bytes]:
    """Use PNG, which keeps text sharp, unless the image was a JPEG or would be too large."""
    lossless = [] if is_photo else [("PNG", 0)]
    for kind, quality in [*lossless, *(("JPEG", each) for each in JPEG_QUALITIES)]:
        file = io.BytesIO()
        image.save(file, kind, quality=quality)
        if file.tell() <= STORED_BYTES:
            break
    return kind, file.getvalue()
