"""Read the cells that hold a task's conversation and name its images."""

import json
import re
import unicodedata
from typing import Any

from annotation import limits
from annotation.errors import CasebenchError
from annotation.reading.basics import values
from annotation.reading.basics.messages import RowError
from annotation.reading.basics.records import NamedImage, Turn
from annotation.text.words import count, quote

MAX_IMAGE_NAME = 255
MAX_ALT_CHARACTERS = 1_000
ROLES = {
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["user", "human"], "user"),
    "assistant": "assistant",
}
TEXT_PARTS = ("text", "input_text", "output_text")
IMAGE_PARTS = ("image", "image_url", "input_image")
# The keys under which an object names its image.
IMAGE_KEYS = ("name", "image", "image_url", "url", "path")
ADDRESS = re.compile(r"[a-z][a-z0-9+.\-]+://|data:", re.IGNORECASE)
EXAMPLE = '[{"role": "user", "content": "Hello"}]'


def read_turns(cell: Any, unread: set[str]) -> tuple[list[Turn], list[NamedImage]]:
    """Return a conversation and the images among its parts. Other keys are added to `unread`."""
    items = _parsed(cell, "messages") if isinstance(cell, str) else cell
    if not isinstance(items, list):
        raise RowError(f"the conversation is not a list. Write it as {EXAMPLE}.", "messages")
    turns: list[Turn] = []
    images: list[NamedImage] = []
    for index, item in enumerate(items):
        try:
            turn, shown = _read_turn(item)
        except RowError as error:
            raise RowError(f"in turn {index + 1}, {error}", "messages") from None
        turns.append(turn)
        images += [{**image, "turn": index} for image in shown]
        unread.update(key for key in item.keys() - {"role", "content"} if item[key] is not None)
    if turns and (turns[-1]["role"] == "system" or not last_user_text(turns)):
        raise RowError(
            "the last user turn is the query, so a conversation needs one with text, and must end "
            "with it or with the assistant's reply.",
            "messages",
        )
    # An export has all of it in one cell, which must be short enough to read back.
    values.check_text(json.dumps(turns, ensure_ascii=False), "messages")
    return turns, images


def last_user_text(turns: list[Turn]) -> str:
    return next((turn["content"].strip() for turn in turns[::-1] if turn["role"] == "user"), "")


def _parsed(text: str, role: str) -> Any:
    if not text.strip():
        return []
    try:
        return values.clean_json(values.parse_whole_json(text.strip()), role)
    except json.JSONDecodeError as error:
        raise RowError(
            f"this is not JSON, from character {error.pos + 1} ({values.describe_syntax(error)}). "
            "Write a list with double quotes, as json.dumps does.",
            role,
        ) from None


def _read_turn(item: Any) -> tuple[Turn, list[NamedImage]]:
    if not isinstance(item, dict) or not {"role", "content"} <= item.keys():
        raise RowError(f'"role" or "content" is missing. Write the turns as {EXAMPLE}.')
    role = ROLES.get(str(item["role"]).strip().casefold())
    if role is None:
        raise RowError(f"the role is {quote(item['role'])}. Use system, user or assistant.")
    if item.get("tool_calls") or item.get("function_call"):
        raise RowError("a tool is called, which cannot be shown. Describe the call in the content.")
    texts, images = [], []
    for part in item["content"] if isinstance(item["content"], list) else [item["content"]]:
        kind = part.get("type", "text") if isinstance(part, dict) else None
        text = part.get("text") if kind in TEXT_PARTS else part
        if kind in IMAGE_PARTS:
            images.append(_named_image(part))
        elif isinstance(text, str):
            texts.append(text)
        elif isinstance(text, int | float):
            texts.append(json.dumps(text))
        elif text is not None:
            raise RowError(f"the part {quote(kind or part)} is neither text nor an image.")
    return Turn(role=role, content="\n\n".join(texts)), images


def read_images(cell: Any, alts: Any, in_turns: list[NamedImage]) -> list[NamedImage]:
    """Return a task's images: those that its turns have, and those in a cell of names.

    `alts` has one alternative text for each, or is empty.
    """
    images = [*in_turns, *map(_named_image, as_list(cell, "images"))]
    if len(images) > limits.TASK_IMAGES.most:
        raise RowError(limits.TASK_IMAGES.message("it"))
    if texts := as_list(alts, "alt"):
        if len(texts) != len(images):
            raise RowError(
                f"the task has {count(len(images), 'image')} but "
                f"{count(len(texts), 'alternative text')}. Give one for each, as a JSON list if "
                "there are several.",
                "alt",
            )
        for image, text in zip(images, map(read_alt, texts), strict=True):
            if text and image["alt"] not in ("", text):
                raise RowError(f"{quote(image['name'])} has two alternative texts. Keep one.")
            image["alt"] = text or image["alt"]
    return images


def as_list(cell: Any, role: str) -> list[Any]:
    if isinstance(cell, str):
        cell = cell.strip()
        if cell == "[]" or values.LIKE_JSON_LIST.match(cell) or cell.startswith("['"):
            cell = _parsed(cell, role)
    if isinstance(cell, list):
        return cell
    return [] if cell == "" else [cell]


def _named_image(item: Any) -> NamedImage:
    fields = item if isinstance(item, dict) else {}
    name = item
    while isinstance(name, dict):
        name = next((name[key] for key in IMAGE_KEYS if name.get(key)), None)
    if not isinstance(name, str) or not plain_path(name):
        raise RowError('an image has no file name. Give one, as in {"name": "map.png"}.')
    if ADDRESS.match(name.strip()):
        raise RowError(
            f"the image {quote(name)} is an address, and nothing is fetched. Give a file's name "
            "and upload that file, or give the column the role ignore."
        )
    if len(plain_path(name)) > MAX_IMAGE_NAME:
        raise RowError(f"the image's name {quote(name)} has over {MAX_IMAGE_NAME} characters.")
    image = NamedImage(name=plain_path(name), alt=read_alt(fields.get("alt")))
    if fields.get("turn") is not None:
        image["turn"] = fields["turn"]
    return image


def read_alt(cell: Any) -> str:
    text = "" if cell is None else values.as_text(cell, "alt")
    values.check_text(text, "alt")
    if len(text) > MAX_ALT_CHARACTERS:
        raise RowError(f"an alternative text has over {MAX_ALT_CHARACTERS:,} characters.")
    return text


def plain_path(name: str) -> str:
    """Spell a file's name alike, whether Windows, macOS or Linux wrote it."""
    return unicodedata.normalize("NFC", name.strip()).replace("\\", "/").removeprefix("./")


def check_turns(turns: list[Turn], images: list[NamedImage]) -> None:
    """Refuse an image in a turn that does not exist, and a turn with nothing in it."""
    for image in images:
        turn = image.get("turn", 0)
        if "turn" in image and (type(turn) is not int or not 0 <= turn < len(turns)):
            raise RowError(
                f"{quote(image['name'])} is in turn {quote(turn)}, but the task has "
                f"{count(len(turns), 'turn')}, counted from 0."
            )
    with_image = {image.get("turn") for image in images}
    for index, each in enumerate(turns):
        if not each["content"].strip() and index not in with_image:
            raise RowError(f"turn {index + 1} is empty. Fill it in or remove it.", "messages")


def check_stored(messages: Any, images: Any) -> None:
    """Refuse a task's conversation and images unless they are as an import stores them."""
    try:
        turns, shown = read_turns(messages, set())[0], read_images(images, "", [])
        check_turns(turns, shown)
    except RowError as error:
        raise CasebenchError(f"A task's conversation or images are damaged: {error}") from None
    if (turns, shown) != (messages, images):
        raise CasebenchError("A task's conversation or images are not in the form that is stored.")
