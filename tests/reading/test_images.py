import io
import struct
import zipfile
import zlib

import pytest
from PIL import Image, ImageCms, PngImagePlugin

from annotation import limits
from annotation.errors import CasebenchError
from annotation.reading.images import encoding, unpacking


def picture(kind="PNG", *, size=(4, 2), colour="red", mode="RGB", **options):
    file = io.BytesIO()
    Image.new(mode, size, colour).save(file, kind, **options)
    return file.getvalue()


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def stored(content):
    return Image.open(io.BytesIO(encoding.reencode("a", content).content))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_an_image_is_turned_upright_and_keeps_no_metadata(kind):
    image = Image.new("RGB", (32, 16), "white")
    image.paste("black", (0, 0, 16, 16))
    exif, text, file = Image.Exif(), PngImagePlugin.PngInfo(), io.BytesIO()
    # Orientation 6 says that the stored left edge is the top.
    exif.update({0x0112: 6, 0x013B: "SECRET"})
    text.add_text("Author", "SECRET")
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    extras = {"comment": "SECRET", "xmp": b"SECRET", "pnginfo": text, "icc_profile": profile}
    image.save(file, kind, exif=exif, **extras)

    result = encoding.reencode("a", file.getvalue() + b"SECRET")

    upright = Image.open(io.BytesIO(result.content))
    assert upright.size == (result.width, result.height) == (16, 32)
    assert upright.getpixel((8, 4))[0] < 20 < 235 < upright.getpixel((8, 28))[0]
    assert b"SECRET" not in result.content
    assert not upright.getexif()
    assert "icc_profile" not in upright.info
    assert encoding.describe_stored("a", result.content) == result


@pytest.mark.parametrize(
    ("mode", "colour", "seen"),
    [
        ("RGBA", (0, 0, 0, 0), (255, 255, 255)),
        ("I;16", 257 * 100, (100, 100, 100)),
        ("1", 1, (255, 255, 255)),
    ],
)
def test_colours_are_those_that_a_viewer_sees_on_white(mode, colour, seen):
    assert stored(picture(mode=mode, colour=colour)).getpixel((0, 0)) == seen


def test_a_large_image_is_scaled_down_in_proportion(monkeypatch):
    monkeypatch.setattr(encoding, "STORED_PIXELS", 200)

    assert stored(picture("JPEG", size=(200, 100))).size == (20, 10)


def claiming(side):
    """Make a small PNG whose header says that it is huge."""
    content = bytearray(picture())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: b"<svg/>", "is damaged, or is not an image"),
        (lambda: picture(size=(300, 300))[:-200], "is damaged"),
        (lambda: claiming(8000), "has over 50 megapixels"),
        (lambda: claiming(100_000), "has over 50 megapixels"),
        (lambda: bytes(20 * 2**20 + 1), "is over 20 MB"),
        (
            lambda: picture("GIF", append_images=[Image.new("RGB", (4, 2))], save_all=True),
            "is anim",
        ),
    ],
)
def test_a_bad_image_is_refused_by_name(make, words):
    with pytest.raises(CasebenchError, match=f'"fern.png" {words}'):
        encoding.reencode("fern.png", make())


def matches(paths, names):
    files = unpacking.files_in("a.zip", zipped(dict.fromkeys(paths, b"")))
    return {name: file.path for name, file in unpacking.match_files(files, names).items()}


def test_files_fit_names_whatever_their_outer_folder_case_or_accents():
    paths = ["z/a.png", "z/new/a.png", "B.JPG", "cafe\u0301.png", "__MACOSX/z/a.png", "c.png"]

    assert matches(paths, ["a.png", "new/a.png", "pics/b.jpg", "café.png"]) == {
        "a.png": "z/a.png",
        "new/a.png": "z/new/a.png",
        "pics/b.jpg": "B.JPG",
        "café.png": "café.png",
    }


@pytest.mark.parametrize(
    ("paths", "names"),
    [(["x/a.png", "y/a.png"], ["a.png"]), (["a.png"], ["x/a.png", "y/a.png"])],
)
def test_a_file_is_never_matched_by_a_guess(paths, names):
    with pytest.raises(CasebenchError, match=r'"x/a.png".* "y/a.png"'):
        matches(paths, names)


def test_a_damaged_or_swollen_zip_is_refused_before_it_is_unpacked(monkeypatch):
    content = zipped({"a.png": bytes(2000)})
    monkeypatch.setattr(limits.UNPACKED, "most", 1999)

    with pytest.raises(CasebenchError, match=r'"a.zip". It has over .* once unpacked'):
        unpacking.files_in("a.zip", content)
    with pytest.raises(CasebenchError, match=r'"a.zip". It is damaged'):
        unpacking.files_in("a.zip", content[:-30])
